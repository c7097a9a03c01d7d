"""Reads the comments that open a scenario: "# KEY [QUALIFIER...]: VALUE".

A line that is meant as one of them is never dropped: it is taken if it can mean only
one thing, and otherwise refused. Prose may begin with the same words, so what tells
the two apart is mostly whether the value looks like one of that key's.
"""

import contextlib
import difflib
import fnmatch
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import options
from ..adapters import DEVICES
from ..cluster import jobs
from ..errors import UsageError

# Loose, so that a mistyped name is refused and not taken for prose.
DEVICE = rf"(?i:(?:{'|'.join(name[:3] for name in DEVICES)})\S*)"
OPTION = r"(?:(?i:CONFIG_\w+)|[A-Z0-9_]+)(?:=\w+)?"
# Each key's spellings, and what its values look like.
KEYS = {
    "devices": (r"devices?", rf"{DEVICE}([\s,]+{DEVICE})*"),
    "options": (r"options?", r"--\w.*"),
    "variant": (r"variants?", r"(--\w.*)?"),
    "needs": (r"needs?", rf"{OPTION}([\s,]+{OPTION})*"),
    "tags": (r"tags?", r"[a-z0-9-]+(,\s*[a-z0-9-]+)*"),
    "timeout": (r"time[-_ ]?outs?", r"[0-9.]+\s*[a-z]*"),
    "known-fault": (r"known[-_ ]?faults?", r"(?!)"),
    "says": (r"says?", r"(?!)"),
}
# Their values are free text, so only the word itself can tell.
FREE_TEXT_KEYS = ("known-fault", "says")
SPELLINGS = "|".join(f"({spelling})" for spelling, _ in KEYS.values())
KEY = re.compile(rf"(?:{SPELLINGS})(?![\w-])", re.IGNORECASE)
VERSION = re.compile(r"\S*[<>=]\S*")
NEAR_ENOUGH = 0.7


@dataclass(frozen=True, eq=False)
class Field:
    key: str
    qualifiers: Sequence[str]
    value: str
    # As FILE:LINE.
    place: str

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, re.error, UsageError) as error:
            raise UsageError(f"{self.place}: {self.key}: {error}") from error


def _looks_like(key: str, value: str) -> bool:
    return bool(re.fullmatch(KEYS[key][1], value.strip()))


def _is_qualifier(word: str) -> bool:
    if word.startswith("*") and fnmatch.filter(DEVICES, word):
        return True
    return bool(re.fullmatch(DEVICE, word) or VERSION.fullmatch(word))


def _field(text: str, place: str) -> Field | None:
    """For a comment that begins with a key. None if it is prose."""
    if not (match := KEY.match(text)):
        return None
    key, rest = list(KEYS)[(match.lastindex or 1) - 1], text[match.end() :].strip()
    if rest.startswith("="):
        return Field(key, [], rest[1:].strip(), place)
    before, colon, value = rest.partition(":")
    qualifiers = before.lower().replace(",", " ").split()
    # A variant's first word is its name.
    others = qualifiers[key == "variant" :]
    if colon and "--" not in before:
        if all(map(_is_qualifier, others)) or (value and _looks_like(key, value)):
            return Field(key, qualifiers, value.strip(), place)
        return None

    words = rest.split()
    if key == "variant" and words[1:] and not words[0].startswith("--"):
        del words[0]
    while words[1:] and _is_qualifier(words[0]) and not words[0].startswith("--"):
        del words[0]
    if match[0] == "known-fault" or (words and _looks_like(key, " ".join(words))):
        raise UsageError(f"{place}: expected a colon, as in '# {key}: VALUE'")
    return None


def _are_options(value: str) -> bool:
    try:
        options.parse_flags(shlex.split(value))
    except (ValueError, UsageError):
        return False
    return bool(value)


def _refuse_near_miss(text: str, place: str) -> None:
    if not (match := re.fullmatch(r"([\w-]+)((?:\s+[^\s:]+)*)\s*:(.*)", text)):
        return
    word, qualifiers, value = match[1].lower(), match[2].split(), match[3].strip()
    meant = difflib.get_close_matches(word, KEYS, cutoff=NEAR_ENOUGH)
    if not qualifiers and _are_options(value):
        meant.append("options")
    for key in meant:
        if not all(map(_is_qualifier, qualifiers[key == "variant" :])):
            continue
        if key == "known-fault" or (value and _looks_like(key, value)):
            raise UsageError(f"{place}: '{match[1]}' is no key: did you mean '{key}'?")


def _refuse_continuation(text: str, place: str, above: Field) -> None:
    key = above.key
    if key in ("options", "variant", "devices", "needs") and _looks_like(key, text):
        raise UsageError(
            f"{place}: the '{key}' line cannot go on in the next: join the two, or "
            "begin this one with its key too"
        )


def _refuse_late(field: Field, text: str) -> None:
    is_exact = field.key in FREE_TEXT_KEYS and text[0].islower()
    if is_exact or _looks_like(field.key, field.value):
        raise UsageError(
            f"{field.place}: move this '{field.key}' line above the first command"
        )


class Header:
    def __init__(self, script: Path) -> None:
        self._fields: list[Field] = []
        prose = []
        in_header = True
        above = None
        lines = jobs.script(script).script.decode(errors="replace").split("\n")
        for number, line in enumerate(map(str.strip, lines), 1):
            place, text = f"{script}:{number}", line.lstrip("#").strip()
            if line and not line.startswith("#"):
                in_header = False
            if not text or not line.startswith("#") or line.startswith("#!"):
                above = None
                continue
            if not (field := _field(text, place)):
                _refuse_near_miss(text, place)
                if above:
                    _refuse_continuation(text, place, above)
                if in_header and not text.startswith("shellcheck"):
                    prose.append(text)
            elif in_header:
                self._fields.append(field)
            else:
                _refuse_late(field, text)
            above = field
        self.has_commands = not in_header
        self.summary = re.split(r"(?<=\.) ", " ".join(prose))[0]

    def fields(self, key: str) -> list[Field]:
        return [each for each in self._fields if each.key == key]
