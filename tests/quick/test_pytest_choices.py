"""Which devices the pytest plugin runs a test on."""

import re

import pytest

from launcher import pytest_in, python

TESTS = """
import pytest

def test_any(rdma_device): pass

@pytest.mark.cluster(devices=["irdma-gen2", "hns"])
def test_roce(rdma_device): pass

def test_plain(): pass
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    return tmp_path


@pytest.mark.parametrize(
    "line, passed, skipped",
    [
        ("", "any[hfi1] roce[irdma-gen2] roce[hns] plain", ""),
        ("--rdma-device HNS,hfi1", "any[hns] any[hfi1] roce[hns] plain", "roce[hfi1]"),
        (
            "--rdma-device all -k any",
            "any[hfi1] any[hns] any[irdma-gen2] any[irdma-gen3]",
            "",
        ),
    ],
)
def test_devices(folder, line, passed, skipped):
    report = pytest_in(folder, "-v", "--strict-markers", *line.split())
    assert re.findall(r"::test_(\S+) PASSED", report) == passed.split()
    assert re.findall(r"::test_(\S+) SKIPPED \(only for", report) == skipped.split()


@pytest.mark.parametrize(
    "option, words",
    [
        ("--rdma-device=mlx5", "'mlx5' is not one of"),
        ("--rdma-options=--colour", "--colour"),
        ("--rdma-options=--device hns", "cannot hold --device"),
        ("--rdma-options='", "No closing quotation"),
    ],
)
def test_bad_usage(folder, option, words):
    assert words in pytest_in(folder, option, status=pytest.ExitCode.USAGE_ERROR)


def test_mark_with_an_option_of_the_command_line(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\n@pytest.mark.cluster(repeat=9)\ndef test_it(cluster): pass\n"
    )
    report = pytest_in(tmp_path, status=pytest.ExitCode.TESTS_FAILED)
    assert "UsageError: repeat is only for the command line" in report


@pytest.mark.parametrize("module", ["hfisim.pytest_plugin", "hfisim.cli.main"])
def test_what_needs_no_cluster_imports_none(module):
    program = f"import sys, {module}; print('hfisim.cluster' in sys.modules)"
    assert python("-c", program) == "False\n"
