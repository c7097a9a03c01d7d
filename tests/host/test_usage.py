"""Users' text on its way to QEMU."""

import shlex

import pytest

from launcher import hfi_sim


@pytest.mark.parametrize(
    "line, words",
    [
        ("--fault drop,opcod=1", "'opcod' is not a key"),
        ("--property colour=red", "colour"),
    ],
)
def test_what_only_qemu_can_refuse(line, words):
    assert words in hfi_sim("run", *line.split(), "--", "true", status=2).stderr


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
