"""`check` passes a rebuilt driver, and catches past bugs that are put back in it."""

import functools
import re
from dataclasses import dataclass

import pytest

from launcher import hfi_sim

pytestmark = pytest.mark.long
SUITE_SECONDS = 4 * 3600


@dataclass
class Bug:
    device: str
    guest: str
    file: str
    # The edit: the first match after this function's definition begins.
    function: str
    pattern: str
    replacement: str
    scenario: str
    says: str


BUGS = {
    "send-one-4bb02e9572af": Bug(
        *("hfi1", "stable", "hw/hfi1/rc.c", "hfi1_rc_verbs_aborted"),
        *(r"qp->s_flags \|= RVT_S_SEND_ONE;", ""),
        *("hfi1/aborts", "hfi1_sendcomplete"),
    ),
    "receive-count-54a485e9ec08": Bug(
        *("hfi1", "stable", "sw/rdmavt/qp.c", "rvt_init_qp"),
        *(r"\n}", "\nif (qp->r_rq.kwq) qp->r_rq.kwq->count = qp->r_rq.size;\n}"),
        *("verbs-rules", "expected nothing"),
    ),
    "waiter-list-1afac08b39d8": Bug(
        *("hfi1", "stable", "hw/hfi1/pio.c", "sc_disable"),
        r"list_splice_init\(",
        "if (!list_empty(&sc->piowait)) list_move(",
        *("hfi1/waiters", "kernel reported a fault"),
    ),
    "dereg-error-6b227bd32db7": Bug(
        *("irdma-gen2", "stable", "hw/irdma/verbs.c", "irdma_dereg_mr"),
        *(r"return ret;", "ret = 0;"),
        *("roce/commands", "deregister_region succeeded"),
    ),
    "bound-window-ae463563b7a1": Bug(
        *("irdma-gen3", "latest", "hw/irdma/user.h", "irdma_ae_to_qp_err_code"),
        *(r"case IRDMA_AE_AMP_MWBIND_VALID_STAG:", ""),
        *("roce/errors", "wc.status is"),
    ),
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    @functools.cache
    def of(guest):
        tree = tmp_path_factory.mktemp(guest)
        hfi_sim("kernel-source", "--guest", guest, tree)
        return tree / "drivers/infiniband"

    return of


@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_regression(bug, source):
    path = source(bug.guest) / bug.file

    def check(status):
        module = hfi_sim(
            "build-module", "--guest", bug.guest, path.parent
        ).stdout.strip()
        options = ["--device", bug.device, "--guest", bug.guest, "--module", module]
        result = hfi_sim("check", *options, bug.scenario, status=status)
        assert f"loaded {module}" in result.stderr
        return result.stdout

    assert check(status=0).startswith("PASS")
    fixed = path.read_text()
    start = re.search(rf"\b{bug.function}\([^;{{]*\)\n{{", fixed).end()
    rest, edits = re.subn(bug.pattern, bug.replacement, fixed[start:], count=1)
    assert edits == 1
    try:
        path.write_text(fixed[:start] + rest)
        assert bug.says in check(status=1)
    finally:
        path.write_text(fixed)


@pytest.mark.parametrize(
    "device, guest, driver",
    [
        ("hfi1", "stable", "hw/hfi1"),
        ("irdma-gen2", "stable", "hw/irdma"),
        ("irdma-gen3", "latest", "hw/irdma"),
    ],
)
def test_unchanged_driver_passes_everything(device, guest, driver, source):
    built = hfi_sim("build-module", "--guest", guest, source(guest) / driver)
    module = built.stdout.strip()
    options = ["--device", device, "--guest", guest, "--module", module]
    result = hfi_sim("check", *options, seconds=SUITE_SECONDS)
    assert f"loaded {module}" in result.stderr
