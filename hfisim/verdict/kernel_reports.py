"""Finds the reports of faults among the lines of a kernel's log."""

import re
from collections.abc import Callable
from dataclasses import dataclass

# The time, and the caller of CONFIG_PRINTK_CALLER.
PREFIX = re.compile(r"(\[ *\d+\.\d+\])?(\[ *[TC]\d+\])? ?")
OOPS = re.compile(
    r"Oops|general protection fault|Internal error: |invalid opcode: |divide error: "
)
# These come a few lines before an oops or a warning, as part of it.
PREAMBLE = re.compile(
    r"BUG: (kernel NULL pointer|unable to handle)|Unable to handle kernel"
    r"|kernel BUG at |list_\w+ corruption"
)
PANIC = re.compile(r"Kernel panic")
PANIC_OF_AN_OOPS = re.compile(r"Kernel panic - not syncing: .*Fatal exception")
HUNG_TASK = re.compile(r"INFO: task .* (blocked .*|can't die )for more than")
# The kernel says these too if its clock leaps, and repeats them if they are true.
LOCKUP = re.compile(
    r"(watchdog: )?BUG: (soft|workqueue) lockup"
    r"|rcu: (INFO: .* stall|.* kthread starved)"
)
OTHER = re.compile(
    r"WARNING: |BUG: |watchdog: BUG: |UBSAN: |irq \d+: nobody cared"
    r"|BUG [\w-]+ \(.*\): |INFO: trying to register non-static key"
    r"|kmemleak: \d+ new suspected|DMAR: \[DMA |arm-smmu-v3 .*: event"
)
FATAL = (OOPS, PANIC, HUNG_TASK, LOCKUP)
START = re.compile("|".join(each.pattern for each in (*FATAL, PREAMBLE, OTHER)))
END = re.compile(r"---\[ end (trace|Kernel panic)")
LINES_KEPT = 60
LINES_MATCHED = 10
PREAMBLE_LINES = 25
LOCK_ORDER = r".*\n.*WARNING: possible circular locking dependency(.*\n)+"

# Reports that a stock driver makes in any ordinary use, and what to tell users.
# A pattern begins on the line before the report's first.
KNOWN = {
    re.compile(
        r".*Event hfi1_(txq|tx)_\w+ has double dereference in TP_printk: .*\n"
        r".*WARNING: .*test_double_dereference"
    ): "this kernel warns of hfi1's own trace events whenever the module loads",
    re.compile(
        LOCK_ORDER + r".*\(&qp->r_lock\).* at: rvt_ruc_loopback"
    ): "lockdep is off from here, after rdmavt's known lock order in loopback",
    re.compile(
        LOCK_ORDER + r".* at: hfi1_qp_wakeup(.*\n)+.*seqcount.* at: sdma_"
    ): "lockdep is off from here, after hfi1's known lock order in sdma_flush()",
}


def _text(line: str) -> str:
    return PREFIX.sub("", line, count=1)


def identity(line: str) -> str:
    """The same on the console as in the log."""
    return PREFIX.sub(r"\1", line, count=1)


@dataclass
class Report:
    line_before: str
    lines: list[str]
    # In the launcher's time.
    arrived: float
    complete: bool = False

    @property
    def title(self) -> str:
        return _text(self.lines[0])

    @property
    def identity(self) -> str:
        return identity(self.lines[0])

    def has(self, *patterns: re.Pattern[str]) -> bool:
        return any(each.match(_text(line)) for each in patterns for line in self.lines)

    @property
    def known_cause(self) -> str | None:
        context = "\n".join([self.line_before, *self.lines[:LINES_MATCHED]])
        return next((KNOWN[each] for each in KNOWN if each.match(context)), None)

    def is_continued_by(self, text: str) -> bool:
        if PANIC_OF_AN_OOPS.match(text):
            return self.has(OOPS) and not self.has(PANIC)
        if not PREAMBLE.match(self.title) or len(self.lines) > PREAMBLE_LINES:
            return False
        return not self.complete and not self.has(OOPS) and not PANIC.match(text)


class Scanner:
    """Takes a log line by line, and hands over each report once no more can join it."""

    def __init__(self, finished: Callable[[Report], None]) -> None:
        self.latest: Report | None = None
        self._finished = finished
        self._line_before = ""

    def feed(self, line: str, now: float) -> None:
        text, report = _text(line), self.latest
        if not START.match(text):
            if report and not report.complete:
                report.lines.append(line)
                report.complete = (
                    bool(END.match(text)) or len(report.lines) > LINES_KEPT
                )
        elif report and report.is_continued_by(text):
            report.lines.append(line)
        else:
            self.finish()
            self.latest = Report(self._line_before, [line], now)
        self._line_before = line

    def finish(self) -> None:
        if report := self.latest:
            self.latest = None
            self._finished(report)
