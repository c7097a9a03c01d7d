"""What the launcher does without booting a guest."""

import shlex

import pytest

from hfisim.cluster import jobs
from launcher import hfi_sim


@pytest.mark.parametrize(
    "line, words",
    [
        ("run", "either -- COMMAND"),
        ("run --device mlx5 -- true", "'mlx5' is not one of hfi1"),
        ("run --device hfi1,rxe -- true", "cannot share a fabric"),
        ("run --device hns --guest latest -- true", "hns needs an arm64 build"),
        ("run --device hns --accel kvm -- true", "needs --accel tcg"),
        ("run --device irdma-gen3 --guest stable -- true", "rdma-core 64 or later"),
        ("run --nodes 65 -- true", "'65' is not a number from 1 to 64"),
        ("run --nodes 64 --adapters 2 -- true", "at most 64 adapters"),
        ("run --cpus node3:2 -- true", "'3' is not a number from 1 to 2"),
        ("run --memory lots -- true", "'lots' is not a size"),
        ("run --package=--purge -- true", "not a package name"),
        ("run --property node=2 -- true", "sets 'node' itself"),
        ("run --device rxe --fault drop -- true", "is rxe"),
        ("run --timeout nan -- true", "not a positive time"),
        ("run --ignore-log ( -- true", "--ignore-log"),
        ("run --script absent.sh", "No such file"),
        ("run --share absent -- true", "not a folder"),
        ("run --share . --share .. -- true", "--share can be given only once"),
        ("run --script a --script b", "--script can be given only once"),
        ("run --expect-guest-error ( -- true", "--expect-guest-error"),
        ("run --fault ; -- true", "holds no rule"),
        ("run --settle -1 -- true", "--settle"),
        ("perftest --nodes 1 ib_write_bw", "two nodes"),
        ("qemu --arch vax", "--arch"),
        ("run --fault drop,opcod=1 -- true", "'opcod' is not a key"),
        ("run --property colour=red -- true", "colour"),
    ],
)
def test_bad_usage(line, words):
    result = hfi_sim(*line.split(), status=2)
    assert words in result.stderr
    assert not result.stdout


def test_users_text_stays_one_qemu_value(tmp_path):
    share = tmp_path / "a,readonly=on b"
    share.mkdir()
    options = ["--share", share, "--fault", "node2:drop,nth=3", "--dry-run"]
    lines = hfi_sim("run", *options, "--", "true").stdout.splitlines()
    first, second = (" ".join(shlex.split(line)) for line in lines)
    assert "a,,readonly=on b,readonly=off" in first
    assert "add-fault" not in first
    assert second.endswith(",add-fault=drop,,nth=3")


@pytest.mark.parametrize(
    "saved", [b"a\r\nb\r\n", b"\xef\xbb\xbfa\nb", b"a\rb\r", b"a\r\r\nb\n"]
)
def test_scripts_as_editors_save_them(saved, tmp_path):
    (tmp_path / "job").write_bytes(saved)
    assert jobs.script(tmp_path / "job").script == b"a\nb\n"


@pytest.mark.parametrize(
    "saved, line, words",
    [
        (b"#!/bin/sh\r\n", "./job", "has CRLF"),
        (b"true\r\n", "bash -e /share/job", "has CRLF"),
        (b"\xef\xbb\xbftrue\n", "sh job", "has a byte order mark"),
        (b"#!/bin/sh\n", "./job", ""),
        (b"print()\r\n", "python3 job", ""),
    ],
)
def test_script_in_the_shared_folder(saved, line, words, tmp_path):
    (tmp_path / "job").write_bytes(saved)
    options = ["--share", tmp_path, "--dry-run"]
    said = hfi_sim("run", *options, "--", *line.split()).stderr
    assert words in said
    assert ("--script" in said) == bool(words)


def test_utf16_script(tmp_path):
    (tmp_path / "job").write_text("true\n", encoding="utf-16")
    assert "UTF-16" in hfi_sim("run", "--script", tmp_path / "job", status=2).stderr


def test_firmware(tmp_path):
    hfi_sim("firmware", tmp_path / "new")
    names = {path.name for path in (tmp_path / "new").iterdir()}
    assert names == {f"hfi1_{x}.fw" for x in ("dc8051", "fabric", "sbus", "pcie")}
