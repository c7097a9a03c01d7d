"""Runs scripts/hfi-sim as a user does."""

import os
import subprocess
import sys
import time
from pathlib import Path

from hfisim import CHECKOUT
from hfisim.architectures import HOST
from hfisim.images import host, kernel

HFI_SIM = CHECKOUT / "scripts/hfi-sim"
# Long enough for a first run, which builds everything.
LIMIT_SECONDS = 3000
WAIT_SECONDS = 600


def hfi_sim(*arguments, status=0, stdin="", seconds=LIMIT_SECONDS):
    result = subprocess.run(
        [HFI_SIM, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=seconds,
    )
    assert result.returncode == status, result.stdout[-3000:] + result.stderr[-6000:]
    return result


def wait_for(condition):
    deadline = time.monotonic() + WAIT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stock_file(guest, path):
    """From the folder of a stock kernel's modules."""
    stock = kernel.prepare(guest, HOST)
    command = ["debugfs", "-R", f"cat /{stock.release}/{path}", stock.modules]
    return subprocess.check_output(command, env=host.SBIN_ENV)


def processes_naming(text):
    """The ids of the processes whose command line holds the text."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if str(text).encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def write(folder, scripts):
    """A folder of scenarios."""
    folder.mkdir()
    for name, text in scripts.items():
        (folder / f"{name}.sh").write_text(text + "\n")
    return folder


def python(*arguments, status=0, **options):
    """One that finds this checkout's hfisim."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(CHECKOUT), "COLUMNS": "200"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=LIMIT_SECONDS,
        **options,
    )
    assert result.returncode == status, result.stdout[-9000:]
    return result.stdout


def pytest_in(folder, *arguments, status=0):
    plugin = ["-p", "hfisim.pytest_plugin", "-p", "no:cacheprovider"]
    return python("-m", "pytest", *plugin, *arguments, cwd=folder, status=status)
