"""Fixtures that several files use."""

import contextlib
import os
import shutil
from signal import SIGKILL

import pytest

from hfisim import CHECKOUT, options
from hfisim.images import cache, preparation
from launcher import hfi_sim
from users import User


@pytest.fixture(scope="session")
def entries():
    ((guest, products), _) = preparation.prepare(options.parse([]))
    found = [guest.kernel.folder, guest.root.image.parent, products.folder]
    return found + list(cache.root().glob("package/busybox-static-*"))


@pytest.fixture
def user(tmp_path_factory, entries):
    # Short, for the sockets in its TMPDIR.
    user = User(tmp_path_factory.mktemp("u"))
    user.borrow(entries)
    yield user
    for pid in user.processes():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, SIGKILL)
    for launcher in user.launchers:
        launcher.wait()


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """Options that put faulty.ko in the job's folder."""
    folder = tmp_path_factory.mktemp("module") / "faulty"
    shutil.copytree(CHECKOUT / "tests/faulty", folder)
    hfi_sim("build-module", folder)
    return "--share", folder
