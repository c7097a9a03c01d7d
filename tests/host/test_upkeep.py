"""doctor, clean, --version and --help."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest

from hfisim import CHECKOUT, VERSION, options
from hfisim.cli import usage
from hfisim.images import cache, preparation
from launcher import HFI_SIM, hfi_sim


@pytest.fixture(scope="module")
def prepared():
    (guest, products), _ = preparation.prepare(options.parse([]))
    entries = [guest.kernel.folder, guest.root.image.parent, products.folder]
    return [(entry, entry.relative_to(cache.root())) for entry in entries]


@pytest.fixture
def own_cache(prepared, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "hfi-sim"


@pytest.fixture
def filled(prepared, own_cache):
    """With links to the real cache's files."""
    for entry, name in prepared:
        shutil.copytree(entry, own_cache / name, copy_function=os.symlink)
    return own_cache


@pytest.mark.parametrize("command", ["", *usage.parsers()[1]])
def test_help_has_an_example(command):
    text = hfi_sim(*command.split(), "--help").stdout
    assert f"example: hfi-sim {command}" in " ".join(text.split())


def test_versions_are_those_of_a_run(filled, tmp_path):
    hfi_sim("run", "--nodes", 1, "--output", tmp_path / "out", "--", "true")
    saved = json.loads((tmp_path / "out/versions.json").read_text())
    shown = hfi_sim("--version").stdout
    assert shown.startswith(f"hfi-sim {VERSION}\n")
    node = saved["node1"]
    assert f"qemu-system-x86_64: {saved['qemu']}\n" in shown
    assert f"Linux {node['linux']}, rdma-core {node['rdma-core']}\n" in shown


def test_package_has_our_version():
    changelog = (CHECKOUT / "debian/changelog").read_text()
    assert changelog.startswith(f"hfi-sim ({VERSION})")


def test_new_host_is_left_alone(own_cache):
    assert "QEMU is not built yet" in hfi_sim("--version").stdout
    assert "first use\n         fix: hfi-sim setup\n" in hfi_sim("doctor").stdout
    assert "is empty" in hfi_sim("clean").stdout
    assert not own_cache.exists()


def test_doctor_finds_what_is_stale(filled):
    assert not re.search("^stale", hfi_sim("doctor").stdout, re.M)
    (built,) = filled.glob("build/*")
    built.rename(built.with_name("of-an-earlier-edit"))
    (disk,) = filled.glob("root/*/root.img")
    disk.unlink()
    disk.touch()
    os.utime(disk, (0, time.time() - 40 * 86400))
    report = hfi_sim("doctor").stdout
    assert re.search("^stale +QEMU: qemu-system-x86_64.*\n +fix: hfi", report, re.M)
    assert re.search("^stale +guest: .*40 days ago\n +fix: hfi-sim clean", report, re.M)


def test_doctor_finds_a_broken_qemu(filled):
    (qemu,) = filled.glob("build/*/bin/qemu-system-*")
    qemu.unlink()
    shutil.copy("/bin/sh", qemu)
    assert "does not start" in hfi_sim("doctor", status=1).stdout


def test_doctor_names_missing_packages(own_cache, tmp_path, monkeypatch):
    query = tmp_path / "dpkg-query"
    query.write_text('#!/bin/sh\n/usr/bin/dpkg-query "$@" | grep -v " flex$"\n')
    query.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert "apt-get install flex\n" in hfi_sim("doctor", status=1).stdout


@pytest.mark.parametrize("name, words", [("a b", "plainer"), ("file", "not a folder")])
def test_doctor_refuses_a_cache(name, words, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / name))
    assert words in hfi_sim("doctor", status=1).stdout


def test_clean(filled, prepared, tmp_path):
    (tmp_path / "neighbour").touch()
    (filled / "link").symlink_to(tmp_path)
    before = sorted(filled.rglob("*"))
    assert "would free" in hfi_sim("clean", "--dry-run").stdout
    assert sorted(filled.rglob("*")) == before
    assert "freed" in hfi_sim("clean").stdout
    assert not list(filled.iterdir())
    assert (tmp_path / "neighbour").exists()
    assert all(any(entry.iterdir()) for entry, _ in prepared)


def test_clean_spares_a_running_launcher(filled):
    job = "echo up; sleep 600"
    command = [sys.executable, HFI_SIM, "run", "--nodes=1", "--", "sh", "-c", job]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as launcher:
        try:
            assert launcher.stdout.readline() == "up\n"
            assert "another hfi-sim" in hfi_sim("clean", status=125).stderr
        finally:
            launcher.terminate()
    assert (filled / "build").exists()
