"""Judges a run by what its adapters counted and logged."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..options import NodeOptions, Scoped
from .outcome import Failure, Kind

# As hw/rdma/common/guest.c writes them.
LINE = re.compile(r"(rdma\d+): (guest error|not modelled): (.*)")
STOPPED_QP = re.compile(r"rdma\d+: QP \d+ failed at .*")
STOPPED_QPS_KEPT = 1000
NUMBER = re.compile(r"0x[0-9a-f]+|[0-9]+")
MOST_TOLD_APART = 8


class Reasons:
    """After the first few, those that differ only in their numbers count as one."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first_of_shape: dict[str, tuple[str, str]] = {}
        self._alike: Counter[tuple[str, str]] = Counter()

    def add(self, adapter: str, reason: str) -> None:
        entry = adapter, reason
        if entry in self._counts or len(self._counts) < MOST_TOLD_APART:
            self._counts[entry] += 1
        else:
            shape = NUMBER.sub("", reason)
            self._alike[self._first_of_shape.setdefault(shape, entry)] += 1

    def __iter__(self) -> Iterator[tuple[str, str, str]]:
        for (adapter, reason), count in self._counts.items():
            yield adapter, reason, f" ({count} times)" if count > 1 else ""
        for (adapter, reason), count in self._alike.items():
            yield adapter, reason, f" (and {count - 1} like it)" if count > 1 else ""


class ModelLog:
    """One node's. Its counters are recorded whenever they are about to be lost."""

    def __init__(self, node: NodeOptions, qemu_log: Path) -> None:
        self.expected = list(node.expected_errors)
        self.ignored = list(node.ignored_errors)
        self.met: set[Scoped] = set()
        self.rules = node.faults
        self.rules_that_acted: set[str] = set()
        self.stopped_qps: deque[str] = deque(maxlen=STOPPED_QPS_KEPT)
        self._path = qemu_log
        self._bytes_read = 0
        self._name = node.name
        self._errors = Reasons()
        self._not_modelled = Reasons()
        self._errors_logged = 0
        self._errors_counted = 0

    def record(self, rules: Sequence[str], counters: Mapping[str, int]) -> None:
        self._errors_counted = max(self._errors_counted, counters["guest-errors"])
        for number, rule in enumerate(rules, 1):
            words = [word.partition("=")[0].strip() for word in rule.lower().split(",")]
            by_chance = "probability" in words and counters[f"rule-{number}-matches"]
            if words[0] == "count" or by_chance or counters[f"rule-{number}-hits"]:
                self.rules_that_acted.add(rule)

    def _add_error(self, adapter: str, reason: str) -> None:
        self._errors_logged += 1
        met = {each for each in self.expected if re.search(each.text, reason)}
        self.met |= met
        if not met and not any(re.search(each.text, reason) for each in self.ignored):
            self._errors.add(adapter, reason)

    def _take(self, line: str) -> None:
        if stopped := STOPPED_QP.search(line):
            self.stopped_qps.append(stopped[0])
        if not (match := LINE.search(line)):
            return
        if match[2] == "guest error":
            self._add_error(match[1], match[3])
        else:
            self._not_modelled.add(match[1], match[3])

    def read(self) -> None:
        """What is new, by the patterns that are known by now."""
        with self._path.open("rb") as log:
            log.seek(self._bytes_read)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._bytes_read += len(line)
                self._take(line.decode(errors="replace"))

    def notes(self) -> Iterator[str]:
        for adapter, reason, times in self._not_modelled:
            yield f"{self._name}'s {adapter} does not model this: {reason}{times}"

    def failures(self) -> Iterator[Failure]:
        name = self._name
        for adapter, reason, times in self._errors:
            summary = f"{name}'s {adapter} saw a guest error: {reason}{times}"
            yield Failure(Kind.GUEST_ERROR, summary, name, [reason])
        if self._errors_counted > self._errors_logged:
            summary = (
                f"{name} counted {self._errors_counted} guest errors, and "
                f"{name}.qemu.log has the reasons for {self._errors_logged}"
            )
            yield Failure(Kind.GUEST_ERROR, summary, name)


def unmet(logs: Sequence[ModelLog]) -> Iterator[Failure]:
    """What was asked of all nodes is met if it came about on any of them."""
    acted = {
        rule for log in logs for rule in log.rules if rule.text in log.rules_that_acted
    }
    for rule in dict.fromkeys(rule for log in logs for rule in log.rules):
        if rule not in acted:
            yield Failure(Kind.UNMET, f"the fault rule '{rule}' never acted")
    met = {each for log in logs for each in log.met}
    for error in dict.fromkeys(each for log in logs for each in log.expected):
        if error not in met:
            yield Failure(Kind.UNMET, f"the expected guest error '{error}' never came")
