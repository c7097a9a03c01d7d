"""Each guest scenario, once for each of its "# run:" and "# long:" lines."""

import re
import shlex

import pytest

from hfisim import CHECKOUT
from launcher import hfi_sim

SCENARIOS = CHECKOUT / "tests/guest/scenarios"


def runs():
    for script in sorted(SCENARIOS.rglob("*.sh")):
        lines = re.findall(r"^# (run|long): (.*)$", script.read_text(), re.MULTILINE)
        assert lines, f"{script} has no '# run:' line"
        name = script.relative_to(SCENARIOS).with_suffix("")
        for number, (kind, options) in enumerate(lines, 1):
            marks = [pytest.mark.long] if kind == "long" else []
            yield pytest.param(script, options, id=f"{name}-{number}", marks=marks)


@pytest.mark.parametrize("script, options", runs())
def test_scenario(script, options):
    hfi_sim("run", *shlex.split(options), "--timeout", 1200, "--script", script)
