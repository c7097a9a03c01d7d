"""Finds the reports of a fault in a guest kernel's console output."""

import re
from collections.abc import Sequence

TIME = re.compile(r"^\[ *\d+\.\d+\] ")
REPORT = re.compile(
    r"WARNING: |BUG: |kernel BUG at |Oops|Kernel panic|UBSAN: "
    r"|INFO: task .* blocked for more than|watchdog: BUG: "
    r"|rcu: INFO: .* stall|irq \d+: nobody cared"
)
LINES_SHOWN = 40


def first_report(lines: Sequence[str], ignore: Sequence[re.Pattern[str]]) -> list[str]:
    """The first report that is not to be ignored, or an empty list."""
    for index, line in enumerate(lines):
        if REPORT.match(TIME.sub("", line)) and not any(
            pattern.search(line) for pattern in ignore
        ):
            return list(lines[index : index + LINES_SHOWN])
    return []
