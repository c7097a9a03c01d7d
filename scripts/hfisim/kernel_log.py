"""Finds the reports of a fault in a guest kernel's console output."""

import re
from collections.abc import Sequence

# The time, and the caller of CONFIG_PRINTK_CALLER.
TIME = re.compile(r"^\[ *\d+\.\d+\](\[ *[TC]\d+\])? ")
REPORT = re.compile(
    r"WARNING: |BUG: |kernel BUG at |Oops|Kernel panic|UBSAN: "
    r"|INFO: task .* blocked for more than|watchdog: BUG: "
    r"|rcu: INFO: .* stall|irq \d+: nobody cared"
    r"|BUG [\w-]+ \(.*\): |general protection fault|Unable to handle kernel"
    r"|Internal error: |INFO: trying to register non-static key|list_\w+ corruption"
    r"|kmemleak: \d+ new suspected|DMAR: \[DMA |arm-smmu-v3 .*: event"
)
LINES_SHOWN = 40
LINES_MATCHED = 10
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


def _known_cause(lines: Sequence[str], index: int) -> str | None:
    if not REPORT.match(TIME.sub("", lines[index])):
        return None
    context = "\n".join(lines[max(index - 1, 0) : index + LINES_MATCHED])
    return next((KNOWN[each] for each in KNOWN if each.match(context)), None)


def known_causes(lines: Sequence[str]) -> set[str]:
    return {cause for i in range(len(lines)) if (cause := _known_cause(lines, i))}


def first_report(lines: Sequence[str], ignore: Sequence[re.Pattern[str]]) -> list[str]:
    """The first report that is neither known nor to be ignored, or an empty list."""
    for index, line in enumerate(lines):
        if (
            REPORT.match(TIME.sub("", line))
            and not any(pattern.search(line) for pattern in ignore)
            and not _known_cause(lines, index)
        ):
            return list(lines[index : index + LINES_SHOWN])
    return []
