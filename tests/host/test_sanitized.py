"""Guests' traffic on a QEMU that is built with ThreadSanitizer."""

import pytest

from hfisim.adapters import MODELS
from launcher import hfi_sim

LIMIT_SECONDS = 9000


@pytest.mark.parametrize(
    "device",
    [
        pytest.param(name, marks=[] if name == "irdma-gen2" else [pytest.mark.long])
        for name in MODELS
    ],
)
def test_traffic_under_tsan(device):
    """Too slow for a scenario's waits. A race makes QEMU's exit status fail the run."""
    job = """
        set -e
        hfi-sim-ctl fault drop,every=500
        hfi-sim-pair verbs-check -n 5 -T -1 -u 19
        hfi-sim-ctl fault clear
        hfi-sim-pair ib_write_bw -F -b -n 300 -u 20
        hfi-sim-pair ib_send_bw -F -e -s 64 -n 1000 -u 20
    """
    options = ["--sanitize", "thread", "--device", device]
    result = hfi_sim("run", *options, "--", "bash", "-c", job, seconds=LIMIT_SECONDS)
    assert result.stdout.count("#bytes") == 2
