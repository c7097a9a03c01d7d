"""The project's own scripts."""

import os
import subprocess

import pytest

from hfisim import CHECKOUT
from hfisim.images import host


@pytest.mark.parametrize("script", ["coverage", "lint", "test"])
def test_failed_setup_is_one_message(script, tmp_path):
    (tmp_path / "file").touch()
    result = subprocess.run(
        [host.PYTHON, CHECKOUT / "scripts" / script, "--collect-only"],
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "file")},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 125
    (message,) = result.stderr.splitlines()
    assert message.startswith("hfi-sim: ") and "Not a directory" in message
