"""What became of each scenario, for a terminal, as TAP and as JUnit XML."""

import enum
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

# What XML 1.0 cannot hold, and the controls that a terminal would obey.
UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
MOST_OUTPUT = 200_000


class Verdict(enum.Enum):
    PASS = "passed"
    FAIL = "failed"
    SKIP = "skipped"
    KNOWN = "failed as known"
    FIXED = "no longer failing"


@dataclass(frozen=True)
class Result:
    name: str
    verdict: Verdict
    reason: str = ""
    seconds: float = 0
    # All that the run printed, and the lines of it that explain a failure.
    output: str = ""
    excerpt: str = ""
    folder: Path | None = None
    command: str = ""

    @property
    def explanation(self) -> str:
        return f"{self.excerpt}\nlogs: {self.folder}\nrepeat: {self.command}"


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def for_terminal(result: Result) -> str:
    line = f"{result.verdict.name:5} {result.seconds:4.0f} s  {result.name}"
    line += f": {_one_line(result.reason)}" if result.reason else ""
    if result.verdict == Verdict.FAIL:
        line += "\n    " + result.explanation.replace("\n", "\n    ")
    return printable(line)


def summary(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    always = (Verdict.PASS, Verdict.FAIL)
    totals = [f"{counts[v]} {v.value}" for v in Verdict if counts[v] or v in always]
    failed = [
        f"failed: {each.name}" for each in results if each.verdict == Verdict.FAIL
    ]
    return printable("\n".join([*failed, ", ".join(totals)]))


def _tap_lines(number: int, result: Result) -> Iterator[str]:
    name = re.sub(r"([\\#])", r"\\\1", _one_line(result.name))
    status, directive = {
        Verdict.PASS: ("ok", ""),
        Verdict.FAIL: ("not ok", ""),
        Verdict.SKIP: ("ok", "SKIP"),
        Verdict.KNOWN: ("not ok", "TODO"),
        Verdict.FIXED: ("ok", "TODO"),
    }[result.verdict]
    note = f" # {directive} {_one_line(result.reason)}" if directive else ""
    yield f"{status} {number} - {name}{note}"
    if result.verdict == Verdict.FAIL:
        yield from (f"# {line}" for line in printable(result.explanation).splitlines())


def tap(results: Sequence[Result], planned: int, versions: Mapping[str, str]) -> str:
    lines = ["TAP version 13", f"1..{planned}"]
    lines += [_one_line(f"# {name}: {version}") for name, version in versions.items()]
    for number, result in enumerate(results, 1):
        lines += _tap_lines(number, result)
    return "\n".join(lines) + "\n"


def junit(results: Sequence[Result], device: str, versions: Mapping[str, str]) -> bytes:
    def add(
        parent: ElementTree.Element, tag: str, text: str = "", /, **values: object
    ) -> ElementTree.Element:
        attributes = {name: printable(str(value)) for name, value in values.items()}
        element = ElementTree.SubElement(parent, tag, attributes)
        element.text = printable(text)
        return element

    counts = Counter(result.verdict for result in results)
    root = ElementTree.Element("testsuites")
    suite = add(
        root,
        "testsuite",
        name=f"hfi-sim {device}",
        tests=len(results),
        failures=counts[Verdict.FAIL],
        errors=0,
        skipped=counts[Verdict.SKIP] + counts[Verdict.KNOWN],
        time=f"{sum(result.seconds for result in results):.1f}",
    )
    properties = add(suite, "properties")
    for name, version in versions.items():
        add(properties, "property", name=name, value=version)
    for each in results:
        seconds = f"{each.seconds:.1f}"
        case = add(suite, "testcase", classname=device, name=each.name, time=seconds)
        if each.verdict == Verdict.FAIL:
            add(case, "failure", each.explanation, message=each.reason)
        elif each.verdict == Verdict.KNOWN:
            add(case, "skipped", message=f"known fault: {each.reason}")
        elif each.verdict == Verdict.SKIP:
            add(case, "skipped", message=each.reason)
        add(case, "system-out", each.output[-MOST_OUTPUT:])
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"
