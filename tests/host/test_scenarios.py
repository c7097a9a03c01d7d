"""Each of `check`'s scenarios, on each stock guest that its device has."""

import fnmatch
import re

import pytest

from hfisim.adapters import DEVICES, MODELS
from hfisim.check import scenarios
from launcher import hfi_sim

# The longest scenario's own, and a first build.
LIMIT_SECONDS = 9000
STACKS = [(name, guest) for name in DEVICES for guest in DEVICES[name].guests]
# Beside the models' core scenarios, what fits CI's time. The rest run with --long.
QUICK = [
    "hfi1-stable-hfi1/recovery",
    "hfi1-stable-hfi1/tid-rdma",
    "hfi1-stable-hfi1/ipoib",
    "hfi1-stable-life-cycle/unplug",
    "irdma-gen2-stable-life-cycle/function-reset",
    "irdma-gen2-stable-life-cycle/pause",
    "irdma-gen2-stable-life-cycle/reboot",
    "irdma-gen2-stable-life-cycle/unload",
    "irdma-gen2-stable-roce/e810",
    "irdma-gen3-latest-life-cycle/restart",
    "irdma-gen3-latest-roce/faults",
]
SKIPPED = [
    # hfi1-ipoib-after-flap keeps these from their second half.
    "hfi1-latest-storage/*",
    # Its script gets no turn while the flush is held up.
    "irdma-gen2-latest-stock-faults/irdma-late-drain",
]
LIFE_CYCLE = fnmatch.filter(
    (each.name for each in scenarios.find([], "hfi1")), "life-cycle/*"
)


def matches(name, patterns):
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def runs():
    for device, guest in STACKS:
        for scenario in scenarios.find([], device):
            name = f"{device}-{guest}-{scenario.name}"
            is_core = "core" in scenario.tags and device in MODELS
            marks = [] if is_core or matches(name, QUICK) else [pytest.mark.long]
            options = ["--device", device, "--guest", guest, scenario.name]
            yield pytest.param(name, options, id=name, marks=marks)


@pytest.fixture
def check(pytestconfig):
    """None of what is chosen may be skipped."""
    kind = pytestconfig.option.sanitize
    common = ["--strict", f"--sanitize={kind}"] if kind else ["--strict"]

    def run(*options):
        report = hfi_sim("check", *common, *options, seconds=LIMIT_SECONDS).stdout
        verdicts = {line.split()[0] for line in report.splitlines()[:-1]}
        assert verdicts and verdicts <= {"PASS", "KNOWN"}, report

    return run


@pytest.mark.parametrize("name, options", runs())
def test_scenario(check, name, options):
    if matches(name, SKIPPED):
        pytest.skip(hfi_sim("check", *options, status=125).stdout.splitlines()[0])
    check(*options)


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        "--append thorough=1 hfi1/perftest-rc hfi1/traffic",
        "--append thorough=1 --guest latest hfi1/perftest-rc hfi1/traffic",
        "--append thorough=1 --device irdma-gen3 roce/traffic",
        "--cpus 2 --device irdma-gen3 roce/traffic",
        "--iommu --device hfi1 core",
        "--iommu --device irdma-gen2 core",
        "--iommu --device irdma-gen3 core",
        "--iommu --device hns core",
    ],
)
def test_other_settings(check, options):
    check(*options.split())


@pytest.mark.long
@pytest.mark.parametrize("device", MODELS)
def test_traffic_under_asan(check, device):
    check("--sanitize", "address", "--device", device, "life-cycle/soak")


@pytest.mark.parametrize("device", MODELS)
def test_part_of_rdma_cores_tests(device):
    """The scenario rdma-core has them all."""
    job = ["/run/hfi-sim/lib/rdma-core-tests", r"^test_(addr|cq|mr|pd|qp|qpex)\."]
    options = ["--device", device, "--nodes", 1, "--env", "hfi_sim_strict=1"]
    assert re.match(r"\d\d pass, ", hfi_sim("run", *options, "--", *job).stdout)


@pytest.mark.long
@pytest.mark.parametrize("device", MODELS)
@pytest.mark.parametrize("name", LIFE_CYCLE)
def test_thorough_life_cycle(check, name, device):
    check("--append", "thorough=1", "--device", device, name)
