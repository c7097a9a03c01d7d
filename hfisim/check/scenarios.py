"""Finds scenarios, reads their headers, and chooses among them."""

import fnmatch
import operator
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import CHECKOUT, options
from ..adapters import DEVICES
from ..errors import UsageError
from ..options import NodeOptions
from .header import OPTION, Field, Header

OUR_FOLDER = CHECKOUT / "guest/scenarios"
DEFAULT_SECONDS = 600
# The run would test nothing, or its result would not be found.
FORBIDDEN_OPTIONS = ("--dry-run", "--gdb", "--output", "--shell-on-failure")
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
    nodes: Sequence[NodeOptions]
    needs: Sequence[str]
    # Those that were written without CONFIG_, and so may be mere words, by place.
    bare_needs: Mapping[str, str]
    tags: Sequence[str]
    seconds: float
    known_fault: KnownFault | None


def _names_device(patterns: Sequence[str], device: str) -> bool:
    for pattern in patterns:
        if not fnmatch.filter(DEVICES, pattern):
            raise ValueError(f"'{pattern}' is not one of {', '.join(DEVICES)}")
    return not patterns or any(fnmatch.fnmatch(device, each) for each in patterns)


def _items(field: Field) -> list[str]:
    if not (items := " ".join(shlex.split(field.value)).replace(",", " ").split()):
        raise ValueError("expected a value after the colon")
    return items


def _devices(field: Field) -> list[str]:
    patterns = [each.lower() for each in _items(field)]
    _names_device(patterns, "")
    return patterns


def _options(field: Field) -> list[str]:
    words = shlex.split(field.value)
    options.parse_flags(words)
    for word in words:
        if word.partition("=")[0] in FORBIDDEN_OPTIONS:
            raise ValueError(f"{word} is not for a scenario")
    return words


def _seconds(field: Field) -> list[str]:
    if not re.fullmatch(r"[1-9][0-9]{0,6}", field.value):
        raise ValueError(f"'{field.value}' is not a number of seconds")
    return [field.value]


def _needs(field: Field) -> list[str]:
    items = _items(field)
    for item in items:
        if not re.fullmatch(OPTION, item):
            raise ValueError(f"'{item}' is not a kernel option such as CONFIG_SMP")
    parts = [each.partition("=") for each in items]
    return [name.upper() + sign + value.lower() for name, sign, value in parts]


def _values(
    header: Header, key: str, parse: Callable[[Field], list[str]], device: str
) -> dict[Field, list[str]]:
    """Of the lines that name this device, or none. The others are checked too."""
    values = {}
    for field in header.fields(key):
        with field.blamed():
            parsed = parse(field)
            if _names_device(field.qualifiers, device):
                values[field] = parsed
    return values


def _joined(values: Mapping[Field, list[str]]) -> list[str]:
    return [word for words in values.values() for word in words]


def _known_fault(header: Header) -> KnownFault | None:
    faults, patterns = header.fields("known-fault"), header.fields("says")
    if not faults and not patterns:
        return None
    with [*faults, *patterns][-1].blamed():
        if len(faults) != 1 or len(patterns) != 1:
            raise ValueError("expected one 'known-fault' line, with one 'says' line")
    (fault,), (says,) = faults, patterns
    with fault.blamed():
        for word in fault.qualifiers:
            if not CONDITION.fullmatch(word):
                raise ValueError(f"'{word}' is not a condition such as linux>=6.12")
    with says.blamed():
        pattern = re.compile(says.value)
        if says.qualifiers:
            raise ValueError("nothing can come before the colon")
        if any(map(pattern.search, ("", " ", "x", "0"))):
            raise ValueError(f"'{says.value}' would match any failure")
    return KnownFault(fault.qualifiers, fault.value, pattern)


def _variants(
    header: Header, device: str
) -> Iterator[tuple[str, dict[Field, list[str]]]]:
    if not header.fields("variant"):
        yield "", {}
    for field in header.fields("variant"):
        with field.blamed():
            if not re.fullmatch(r"[\w-]+", "".join(field.qualifiers[:1])):
                raise ValueError("it needs a name, as in '# variant big: --nodes 4'")
            words = _options(field)
            applies = _names_device(field.qualifiers[1:], device)
        if applies:
            yield f".{field.qualifiers[0]}", {field: words}


def _resolve(lines: Mapping[Field, list[str]], device: str) -> options.Options:
    """Lines can be wrong together, so the blame goes to all of them."""
    try:
        return options.parse(["--device", device, *_joined(lines)])
    except UsageError as error:
        raise UsageError(f"{', '.join(f.place for f in lines)}: {error}") from error


def _read(script: Path, name: str, device: str) -> Iterator[Scenario]:
    header = Header(script)
    devices = _joined(_values(header, "devices", _devices, device))
    common = _values(header, "options", _options, device)
    seconds = _joined(_values(header, "timeout", _seconds, device))
    tags = _joined(_values(header, "tags", _items, device))
    known_fault = _known_fault(header)
    needs, bare_needs = [], {}
    for field, items in _values(header, "needs", _needs, device).items():
        for item in items:
            needs.append("CONFIG_" + item.removeprefix("CONFIG_"))
            if needs[-1] != item:
                bare_needs[needs[-1].partition("=")[0]] = field.place
    variants = list(_variants(header, device))
    if not _names_device(devices, device):
        return
    for suffix, own in variants:
        chosen = _resolve(common | own, device)
        if not header.has_commands:
            raise UsageError(f"{script}: it has no command, and so could only pass")
        yield Scenario(
            name=name + suffix,
            script=script,
            summary=header.summary,
            options=_joined(common | own),
            nodes=chosen.nodes,
            needs=needs,
            bare_needs=bare_needs,
            tags=[tag.lower() for tag in tags],
            seconds=chosen.timeout
            or (int(seconds[-1]) if seconds else DEFAULT_SECONDS),
            known_fault=known_fault,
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
            for scenario in _read(script, name, device):
                if found.setdefault(scenario.name, scenario) is not scenario:
                    raise UsageError(
                        f"{script}: {scenario.name} is another scenario's name"
                    )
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
