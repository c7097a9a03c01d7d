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

# Reports that a stock kernel makes with no device at all, and what to tell users.
KNOWN = {
    re.compile(
        r"Event hfi1_(txq|tx)_\w+ has double dereference in TP_printk: .*\n"
        r".*WARNING: .*test_double_dereference"
    ): "this kernel warns of hfi1's own trace events whenever the module loads",
}


def _known_cause(lines: Sequence[str], index: int) -> str | None:
    context = "\n".join(lines[max(index - 1, 0) : index + 1])
    return next((KNOWN[each] for each in KNOWN if each.search(context)), None)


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
