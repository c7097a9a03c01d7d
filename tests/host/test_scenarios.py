"""Each guest scenario, once for each of its "# run:" and "# long:" lines."""

import re
import shlex

import pytest

from hfisim import CHECKOUT
from launcher import hfi_sim

GUEST = CHECKOUT / "tests/guest"


def runs(folder):
    for script in sorted(folder.rglob("*.sh")):
        lines = re.findall(r"^# (run|long): (.*)$", script.read_text(), re.MULTILINE)
        assert lines, f"{script} has no '# run:' line"
        name = script.relative_to(folder).with_suffix("")
        for number, (kind, options) in enumerate(lines, 1):
            marks = [pytest.mark.long] if kind == "long" else []
            yield pytest.param(script, options, id=f"{name}-{number}", marks=marks)


def run(script, options, status):
    options = [*shlex.split(options), "--timeout", 1200, "--script", script]
    return hfi_sim("run", *options, status=status)


@pytest.mark.parametrize("script, options", runs(GUEST / "scenarios"))
def test_scenario(script, options):
    run(script, options, status=0)


@pytest.mark.parametrize("script, options", runs(GUEST / "stock-faults"))
def test_stock_fault(script, options):
    """Each reproducer still shows its fault, in the words of its "# says:" line."""
    (says,) = re.findall(r"^# says: (.*)$", script.read_text(), re.MULTILINE)
    assert re.search(says, run(script, options, status=1).stderr)
