"""Judges a node's kernel by its log, its console and its taint flags.

The agent sends the log itself, which no console level hides. The console has what the
agent cannot send: a panic, a lockup with interrupts off, and the drivers' shutdown.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from . import kernel_reports
from .kernel_reports import Report, Scanner
from .outcome import Failure, Kind, section

# Documentation/ABI/testing/dev-kmsg: level, sequence number, microseconds and text.
RECORD = re.compile(rb"[0-9]+,([0-9]{1,20}),([0-9]{1,20}),[^;]*;(.*)")
MOST_REPORTS = 20
CONSOLE_BYTES_AT_ONCE = 1 << 20
# How long a fatal report may take to be printed whole.
PRINTING_SECONDS = 2
# How long a kernel may take to mistake a leap of its clock for a lockup.
LEAP_SECONDS = 5
# The flags that tell of a fault, by bit, and the reports that come with each.
TAINTS = {
    4: ("M, a machine check", re.compile("(?!)")),
    5: ("B, a bad page", re.compile("BUG")),
    7: ("D, an oops", kernel_reports.OOPS),
    9: ("W, a warning", kernel_reports.START),
    14: ("L, a soft lockup", kernel_reports.LOCKUP),
}


class ProtocolError(Exception):
    """A guest sent what its agent never does."""


class KernelLog:
    def __init__(
        self,
        node: str,
        path: Path,
        console: Path,
        ignore: Sequence[re.Pattern[str]],
        now: Callable[[], float],
    ) -> None:
        self._now = now
        self.known_causes: set[str] = set()
        self.write_error: OSError | None = None
        self._node = node
        self._path = path
        self._console = console
        self._ignore = ignore
        self._from_agent = Scanner(self._judge)
        self._from_console = Scanner(self._judge)
        self._console_read = 0
        self._console_partial = b""
        self._unsaved: list[str] = []
        self._reports: dict[str, Report] = {}
        self._last_of_the_rest: Report | None = None
        self._excused: set[str] = set()
        self._leaps: list[float] = []
        self._lost_records = 0
        self._bare_taints: set[int] = set()
        # Of the present boot.
        self._next_record = 0
        self._taint = 0
        self._explained_taints: set[int] = set()

    def _is_ignored(self, line: str) -> bool:
        return any(pattern.search(line) for pattern in self._ignore)

    def _is_excused(self, report: Report) -> bool:
        return self._is_ignored(report.lines[0]) or report.identity in self._excused

    def _excuse_if_of_a_leap(self, report: Report) -> None:
        """By its identity, since the agent's copy may come long after the console's."""
        if kernel_reports.LOCKUP.match(report.title) and any(
            abs(report.arrived - leap) < LEAP_SECONDS for leap in self._leaps
        ):
            self._excused.add(report.identity)

    def _judge(self, report: Report) -> None:
        """A report may come by both ways, and be cut short on either."""
        if cause := report.known_cause:
            self.known_causes.add(cause)
            self._excused.add(report.identity)
        self._excuse_if_of_a_leap(report)
        if self._is_excused(report):
            return
        twin = self._reports.get(report.identity)
        if twin and len(twin.lines) >= len(report.lines):
            return
        if twin or len(self._reports) < MOST_REPORTS:
            self._reports[report.identity] = report
        else:
            self._last_of_the_rest = report

    def add_record(self, record: bytes) -> None:
        if not (match := RECORD.match(record)):
            raise ProtocolError(ascii(record[:80]))
        self._lost_records += max(0, int(match[1]) - self._next_record)
        self._next_record = int(match[1]) + 1
        seconds, microseconds = divmod(int(match[2]), 1_000_000)
        text = match[3].decode("unicode_escape", "replace").encode("latin-1", "replace")
        for each in text.decode(errors="replace").split("\n"):
            line = f"[{seconds:5}.{microseconds:06}] {each}"
            self._unsaved.append(line + "\n")
            self._from_agent.feed(line, self._now())
            self._explained_taints |= {
                bit for bit, (_, report) in TAINTS.items() if report.match(each)
            }

    def set_taint(self, flags: int) -> None:
        self._taint = flags

    def note_leap(self) -> None:
        """The host did not run the node for so long that its kernel may complain."""
        self._leaps.append(self._now())

    @property
    def has_leapt(self) -> bool:
        return bool(self._leaps)

    def _unexplained_taints(self) -> set[int]:
        flagged = {bit for bit in TAINTS if self._taint >> bit & 1}
        return self._bare_taints | (flagged - self._explained_taints)

    def end_boot(self) -> None:
        self._from_agent.finish()
        self._bare_taints = self._unexplained_taints()
        self._next_record = self._taint = 0
        self._explained_taints.clear()

    def _save(self) -> None:
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.writelines(self._unsaved)
        except OSError as error:
            self.write_error = error
        self._unsaved.clear()

    def catch_up(self) -> None:
        """Save the log so far, and read what is new on the console."""
        if self._unsaved:
            self._save()
        with self._console.open("rb") as file:
            file.seek(self._console_read)
            while data := file.read(CONSOLE_BYTES_AT_ONCE):
                self._console_read += len(data)
                *lines, partial = (self._console_partial + data).split(b"\n")
                self._console_partial = partial[:CONSOLE_BYTES_AT_ONCE]
                for line in lines:
                    text = line.decode(errors="replace").strip("\r")
                    self._from_console.feed(text, self._now())

    def finish(self) -> None:
        """For when the node has stopped."""
        self.catch_up()
        self._from_console.feed(self._console_partial.decode(errors="replace"), 0)
        self._from_console.finish()
        self.end_boot()

    def _standing(self) -> list[Report]:
        by_identity = dict(self._reports)
        # More lines may yet join the latest ones.
        latest = (self._from_agent.latest, self._from_console.latest)
        for each in filter(None, (self._last_of_the_rest, *latest)):
            if each.known_cause:
                self._excused.add(each.identity)
            twin = by_identity.setdefault(each.identity, each)
            if len(twin.lines) < len(each.lines):
                by_identity[each.identity] = each
        reports = list(by_identity.values())
        for each in reports:
            self._excuse_if_of_a_leap(each)
        # A quiet console shows an oops without the lines that lead up to it.
        within = {
            kernel_reports.identity(line) for each in reports for line in each.lines[1:]
        }
        return [
            each
            for each in reports
            if not self._is_excused(each)
            and (each.identity not in within or each.has(kernel_reports.PANIC))
        ]

    def is_fatal(self, since: float) -> bool:
        return any(
            since <= each.arrived < self._now() - PRINTING_SECONDS
            and each.has(*kernel_reports.FATAL)
            for each in self._standing()
        )

    def has_panicked(self, since: float) -> bool:
        recent = (each for each in self._standing() if each.arrived >= since)
        return any(each.has(kernel_reports.PANIC) for each in recent)

    def failures(self) -> Iterator[Failure]:
        self.catch_up()
        node, reports = self._node, self._standing()
        for report in reports[:MOST_REPORTS]:
            summary = f"{node}'s kernel reported a fault: {report.title}"
            yield Failure(Kind.KERNEL, summary, node, report.lines)
        if len(reports) > MOST_REPORTS or self._last_of_the_rest:
            summary = f"{node}'s kernel reported more than {MOST_REPORTS} faults"
            last = [each.identity for each in reports[-1:]]
            context = section(f"the last of {node}'s reports", last)
            yield Failure(Kind.KERNEL, summary, node, context=context)
        for bit in sorted(self._unexplained_taints()):
            summary = f"{node}'s kernel is tainted ({TAINTS[bit][0]}) with no report"
            if not self._is_ignored(summary):
                yield Failure(Kind.KERNEL, summary, node)
        if self._lost_records:
            summary = (
                f"{node}'s kernel overwrote {self._lost_records} records of its log, "
                "so the run cannot be judged: try --append log_buf_len=64M"
            )
            yield Failure(Kind.SETUP, summary, node)
        if error := self.write_error:
            summary = f"cannot write {self._path}: {error.strerror}"
            yield Failure(Kind.SETUP, summary, node)
