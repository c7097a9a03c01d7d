"""The devices in a QEMU tree of the user's, as docs/install.md has it."""

import os
import re
import subprocess

import pytest

from hfisim import CHECKOUT, steps
from hfisim.images import cache, debian, host
from launcher import hfi_sim

BUILD_SECONDS = 7200
# Debian's source has no firmware and no wheels. Debug information only costs time.
OPTIONS = ["--disable-download", "--disable-install-blobs", "--disable-debug-info"]
TOOLS = ("meson", "python3-pycotap", "python3-qemu-qmp")
TOUCHED = ("VERSION", "meson.build", "hw/Kconfig", "hw/meson.build")
TOUCHED += ("accel/tcg/cputlb.c",)
TOUCHED += ("hw/net/meson.build", "tests/meson.build", "tests/qtest/fuzz/meson.build")


def state(tree):
    files = (path for path in tree.rglob("*") if path.is_file())
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in files}


@pytest.fixture
def small_tree(tmp_path):
    for name in TOUCHED:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("    'hw/pci',\n")
    (tmp_path / "VERSION").write_text("10.0.0\n")
    return tmp_path


def test_second_run_changes_nothing(small_tree):
    hfi_sim("graft", small_tree)
    assert "rdma/Kconfig" in (small_tree / "hw/Kconfig").read_text()
    before = state(small_tree)
    hfi_sim("graft", small_tree)
    assert state(small_tree) == before


@pytest.mark.parametrize(
    "name, text, status, words",
    [
        ("VERSION", "8.2.0\n", 2, "QEMU 8.2.0 is older than 10.0"),
        ("meson.build", "\n", 1, "no trace_events_subdirs"),
        ("hw/Kconfig", None, 2, "not a QEMU source tree"),
    ],
)
def test_refused_tree_is_left_alone(small_tree, name, text, status, words):
    path = small_tree / name
    path.write_text(text) if text else path.unlink()
    before = state(small_tree)
    assert words in hfi_sim("graft", small_tree, status=status).stderr
    assert state(small_tree) == before


def fetch(suite, folder):
    with steps.step(f"fetching {suite}'s QEMU") as step, debian.archive(step) as apt:
        apt.unpack_source(f"qemu/{suite}", folder / "qemu")
        apt.unpack(TOOLS, folder / "tools", dependencies=False)


@pytest.mark.long
@pytest.mark.parametrize("suite", [debian.SUITE, debian.BACKPORTS])
def test_default_configuration(suite):
    """Every target is configured, with every feature that the host has."""
    host.require([*host.BUILD_PACKAGES, "libfdt-dev"])
    folder = cache.entry("own-qemu", suite, lambda folder: fetch(suite, folder))
    tree, tools = folder / "qemu", folder / "tools/usr/lib/python3/dist-packages"
    hfi_sim("graft", tree)

    def run(*command):
        return subprocess.run(
            command,
            cwd=tree,
            env=os.environ | {"PYTHONPATH": str(tools)},
            stdout=subprocess.PIPE,
            text=True,
            timeout=BUILD_SECONDS,
        )

    if not (tree / "build/build.ninja").exists():
        configured = run("./configure", f"--python={host.PYTHON}", *OPTIONS)
        assert configured.returncode == 0, configured.stdout[-3000:]
    page = (CHECKOUT / "docs/install.md").read_text()
    tested = run("sh", "-c", re.search(r"^build/pyvenv/.*", page, re.M)[0])
    assert tested.returncode == 0, tested.stdout[-6000:]
    assert re.search(r"^Ok: +10 *$", tested.stdout, re.M)

    qemu = tree / "build/qemu-system-x86_64"
    for device in ("hfi1", "irdma-gen2", "irdma-gen3"):
        table = hfi_sim("perftest", "--qemu", qemu, "--device", device, "ib_write_bw")
        assert re.search(r"^ *65536 +5000 ", table.stdout, re.M)
