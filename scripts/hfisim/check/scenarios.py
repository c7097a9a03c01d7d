"""Finds scenarios, reads their headers, and chooses among them."""

import fnmatch
import itertools
import operator
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import CHECKOUT, jobs
from ..devices import DEVICES
from ..errors import UsageError

OUR_FOLDER = CHECKOUT / "tests/guest/scenarios"
DEFAULT_SECONDS = 600
KEYS = (
    "devices",
    "options",
    "variant",
    "needs",
    "tags",
    "timeout",
    "known-fault",
    "says",
)
FIELD = re.compile(rf"#\s*({'|'.join(KEYS)})((?:\s+[^\s:]+)*)\s*:(.*)", re.IGNORECASE)
CONDITION = re.compile(r"(linux|rdma-core|perftest)(>=|<)(\d+(?:\.\d+)*)")
COMPARISONS = {">=": operator.ge, "<": operator.lt}


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]


@dataclass(frozen=True)
class KnownFault:
    conditions: Sequence[str]
    reason: str
    says: re.Pattern[str]

    def applies_to(self, versions: Mapping[str, str]) -> bool:
        return all(
            COMPARISONS[comparison](_numbers(versions[part]), _numbers(version))
            for part, comparison, version in CONDITION.findall(
                " ".join(self.conditions)
            )
        )

    def __str__(self) -> str:
        return f"{self.reason} ({' '.join(self.conditions) or 'any version'})"


@dataclass(frozen=True)
class Scenario:
    name: str
    script: Path
    summary: str
    options: Sequence[str]
    needs: Sequence[str]
    tags: Sequence[str]
    seconds: int
    known_fault: KnownFault | None


class Header:
    """The comments that open a script: "# KEY [QUALIFIER...]: VALUE"."""

    def __init__(self, script: Path, device: str) -> None:
        text = jobs.script(script).script.decode(errors="replace")
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        self._device = device
        self._fields = []
        prose = []
        for line in itertools.takewhile(lambda line: line.startswith("#"), lines):
            if match := FIELD.fullmatch(line):
                key, qualifiers, value = match.groups()
                self._fields.append(
                    (key.lower(), qualifiers.lower().split(), value.strip())
                )
            elif not line.startswith(("#!", "# shellcheck")):
                prose.append(line.lstrip("# "))
        self.summary = re.split(r"(?<=\.) ", " ".join(prose))[0]

    def fields(self, key: str) -> list[tuple[list[str], str]]:
        return [(words, value) for name, words, value in self._fields if name == key]

    def names_device(self, patterns: Sequence[str]) -> bool:
        for pattern in patterns:
            if not fnmatch.filter(DEVICES, pattern):
                raise ValueError(f"'{pattern}' is not one of {', '.join(DEVICES)}")
        return not patterns or any(fnmatch.fnmatch(self._device, p) for p in patterns)

    def words(self, key: str) -> list[str]:
        """Of the lines that name this device, or none."""
        values = [text for names, text in self.fields(key) if self.names_device(names)]
        return shlex.split(" ".join(values))

    def items(self, key: str) -> Sequence[str]:
        return " ".join(self.words(key)).replace(",", " ").split()


def _known_fault(header: Header) -> KnownFault | None:
    faults, patterns = header.fields("known-fault"), header.fields("says")
    if not faults:
        return None
    if len(faults) > 1 or len(patterns) != 1:
        raise ValueError("expected one 'known-fault' line, with one 'says' line")
    conditions, reason = faults[0]
    for condition in conditions:
        if not CONDITION.fullmatch(condition):
            raise ValueError(f"'{condition}' is not a condition such as linux>=6.12")
    return KnownFault(conditions, reason, re.compile(patterns[0][1]))


def _variants(header: Header) -> Iterator[tuple[str, list[str]]]:
    if not header.fields("variant"):
        yield "", []
    for words, options in header.fields("variant"):
        if not re.fullmatch(r"[\w-]+", "".join(words[:1])):
            raise ValueError("a variant needs a name, as in '# variant big: --nodes 4'")
        if header.names_device(words[1:]):
            yield f".{words[0]}", shlex.split(options)


def _read(script: Path, name: str, device: str) -> Iterator[Scenario]:
    header = Header(script, device)
    if not header.names_device([each.lower() for each in header.items("devices")]):
        return
    seconds = [str(DEFAULT_SECONDS), *header.words("timeout")][-1]
    if not re.fullmatch(r"[1-9][0-9]{0,6}", seconds):
        raise ValueError(f"timeout: '{seconds}' is not a number of seconds")
    needs = [each.partition("=") for each in header.items("needs")]
    for suffix, options in _variants(header):
        yield Scenario(
            name=name + suffix,
            script=script,
            summary=header.summary,
            options=header.words("options") + options,
            needs=[
                option.upper() + sign + value.lower() for option, sign, value in needs
            ],
            tags=[tag.lower() for tag in header.items("tags")],
            seconds=int(seconds),
            known_fault=_known_fault(header),
        )


def find(own_folders: Sequence[Path], device: str) -> list[Scenario]:
    """Those that apply to the device. A user's are named after their folder."""
    found: dict[str, Scenario] = {}
    for folder in dict.fromkeys(
        [OUR_FOLDER, *(each.resolve() for each in own_folders)]
    ):
        scripts = [path for path in folder.rglob("*.[sS][hH]") if path.is_file()]
        # Editors and macOS leave hidden files beside those that users mean.
        scripts = sorted(path for path in scripts if not path.name.startswith("."))
        if not scripts:
            raise UsageError(f"--scenarios: there is no *.sh file in {folder}")
        for script in scripts:
            top = folder if folder == OUR_FOLDER else folder.parent
            name = str(script.relative_to(top).with_suffix(""))
            try:
                for scenario in _read(script, name, device):
                    if found.setdefault(scenario.name, scenario) is not scenario:
                        raise ValueError(f"{scenario.name} is another scenario's name")
            except (ValueError, re.error) as error:
                raise UsageError(f"{script}: {error}") from error
    return list(found.values())


def choose(scenarios: Sequence[Scenario], patterns: Sequence[str]) -> list[Scenario]:
    """A pattern is a whole name, or else a tag or a wildcard for part of a name."""
    chosen: set[str] = set()
    for pattern in map(str.lower, patterns):
        names = [each.name for each in scenarios if each.name.lower() == pattern] or [
            each.name
            for each in scenarios
            if pattern in each.tags
            or fnmatch.fnmatch(each.name.lower(), f"*{pattern}*")
        ]
        if not names:
            raise UsageError(
                f"'{pattern}' matches no scenario of this device: try --list"
            )
        chosen.update(names)
    return [each for each in scenarios if each.name in chosen or not patterns]


def shard(scenarios: Sequence[Scenario], text: str) -> Sequence[Scenario]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard: '{text}' is not I/N, with I from 1 to N")
    return scenarios[int(match[1]) - 1 :: int(match[2])]
