"""From what went wrong in a run to the verdict on its scenario."""

import re

from ..verdict.outcome import SKIP_STATUS, Failure, Kind, Outcome
from .results import Verdict
from .scenarios import KnownFault

SKIP_REASON = re.compile(r"skip: (.*)")
# These lines name code that has nothing to do with the report.
BYSTANDER = re.compile(r"Modules linked in|\] +\? ")


def _names(fault: KnownFault, failure: Failure, outcome: Outcome) -> bool:
    match failure.kind:
        case Kind.JOB:
            return any(map(fault.says.search, outcome.output.values()))
        case Kind.UNFINISHED:
            # It waited for a job that failed, which is judged for itself.
            return True
        case Kind.KERNEL | Kind.GUEST_ERROR:
            lines = [line for line in failure.report if not BYSTANDER.search(line)]
            return bool(fault.says.search("\n".join(lines)))
        case Kind.LOST | Kind.TIMEOUT:
            return bool(fault.says.search(failure.summary))
    return False


def _is_skip(failure: Failure) -> bool:
    return failure.job_status == SKIP_STATUS


def _skip_reason(outcome: Outcome) -> str:
    for failure in outcome.failures:
        if reasons := SKIP_REASON.findall(outcome.output[str(failure.node)]):
            return str(reasons[-1])
    return f"it exited with status {SKIP_STATUS}"


def judge(
    outcome: Outcome, fault: KnownFault | None, strict: bool
) -> tuple[Verdict, str]:
    if not outcome.failures:
        if fault and strict:
            return Verdict.FAIL, f"it passed, though listed as a known fault: {fault}"
        return (Verdict.FIXED, str(fault)) if fault else (Verdict.PASS, "")

    failures = [each for each in outcome.failures if not _is_skip(each)]
    if not failures:
        return Verdict.SKIP, _skip_reason(outcome)
    if fault and any(each.kind != Kind.UNFINISHED for each in failures):
        failures = [each for each in failures if not _names(fault, each, outcome)]
    if not failures:
        return Verdict.KNOWN, str(fault)
    return Verdict.FAIL, failures[0].summary
