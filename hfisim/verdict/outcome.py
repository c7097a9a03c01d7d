"""What became of a run: for its exit status, for people, and as result.json."""

import enum
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..errors import ClusterError, JobError, JobTimeoutError, SetupError, UsageError

FILE_NAME = "result.json"
SKIP_STATUS = 77


class Kind(enum.StrEnum):
    KERNEL = "kernel"
    JOB = "job"
    # Still running, some time after another node's job had failed.
    UNFINISHED = "unfinished"
    # A guest or its QEMU hung, or stopped unasked.
    LOST = "lost"
    TIMEOUT = "timeout"
    GUEST_ERROR = "guest-error"
    # A fault rule or an expected guest error that never came about.
    UNMET = "unmet"
    SETUP = "setup"
    USAGE = "usage"


ERRORS: dict[Kind, type[ClusterError]] = {
    Kind.TIMEOUT: JobTimeoutError,
    Kind.SETUP: SetupError,
    Kind.USAGE: UsageError,
}


def section(title: str, lines: Sequence[str]) -> list[str]:
    return [f"--- {title} ---", *lines] if lines else []


@dataclass(frozen=True)
class Failure:
    kind: Kind
    summary: str
    node: str | None = None
    # The kernel's or the model's own words.
    report: Sequence[str] = ()
    # What else may help, such as the last lines of a console.
    context: Sequence[str] = ()
    job_status: int | None = None


@dataclass
class Outcome:
    # The first is the likeliest cause, and gives the exit status.
    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stalls: list[str] = field(default_factory=list)
    drops: list[str] = field(default_factory=list)
    # The state of the nodes when the failure was noticed.
    diagnosis: list[str] = field(default_factory=list)
    # The end of what each node's job printed.
    output: dict[str, str] = field(default_factory=dict)

    @property
    def error(self) -> type[ClusterError]:
        return ERRORS.get(self.failures[0].kind, JobError)

    @property
    def status(self) -> int:
        return self.error.status if self.failures else 0

    def explanation(self) -> list[str]:
        """Every cause by name, and then the details of each."""
        lines = [each.summary for each in self.failures] + self.stalls
        for each in self.failures:
            if each.kind == Kind.KERNEL:
                lines += section(f"{each.node}'s kernel log", each.report)
            lines += each.context
        return lines + section("dropped", self.drops) + self.diagnosis

    def save(self, folder: Path) -> None:
        fields = {"status": self.status} | asdict(self)
        (folder / FILE_NAME).write_text(json.dumps(fields, indent=1) + "\n")
