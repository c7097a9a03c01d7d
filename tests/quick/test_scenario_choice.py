"""Scenarios' headers, the choice among scenarios, and the reports' text."""

from xml.etree import ElementTree

import pytest

from hfisim.check import results, scenarios
from launcher import hfi_sim, write


def listed(*arguments):
    lines = hfi_sim("check", "--list", *arguments).stdout.splitlines()
    return [line.split()[0] for line in lines]


def test_shards_share_out_every_scenario():
    shards = [listed("--shard", f"{i}/3") for i in (1, 2, 3)]
    assert sorted(name for shard in shards for name in shard) == sorted(listed())
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


def test_patterns():
    assert listed("OPFN", "--device", "hfi1", "hfi1/ahg") == ["hfi1/ahg", "hfi1/opfn"]
    assert listed("high*low") == ["hfi1/high-lids.low"]
    assert "roce/errors" in listed("--device", "hns", "core")


@pytest.mark.parametrize(
    "line, words",
    [
        ("nonsense", "matches no scenario"),
        ("--shard 3/2", "not I/N"),
        ("--nodes 3", "each scenario sets"),
        ("--device irdma-gen2,rxe", "one --device"),
        ("--scenarios absent", "no *.sh file"),
        ("--kernel absent", "'absent' does not exist"),
    ],
)
def test_bad_usage(line, words):
    assert words in hfi_sim("check", *line.split(), status=2).stderr


@pytest.mark.parametrize(
    "header, words",
    [
        ("# devices: mlx5", ":1: devices: 'mlx5' is not one of"),
        ("# To be written.", ": it has no command"),
        ("# devices:", ":1: devices: expected a value"),
        ("# options: --colour", ":1: options: unrecognized arguments: --colour"),
        ("# options: '", ":1: options: No closing quotation"),
        ("# options: --cpus 0", ":1: --cpus"),
        ("# options: --dry-run", ":1: options: --dry-run is not for a scenario"),
        ("# options hfi: --cpus 2", ":1: options: 'hfi' is not one of"),
        ("# options mlx5: --cpus 2", ":1: options: 'mlx5' is not one of"),
        ("# devices: hns\n# options hns: --colour", ":2: options"),
        ("# options --fault drop", ":1: expected a colon"),
        ("# options hfi1 --fault node2:drop", ":1: expected a colon"),
        ("# variant big --nodes 3", ":1: expected a colon"),
        ("# timeout 30", ":1: expected a colon"),
        ("# needs CONFIG_SMP", ":1: expected a colon"),
        ("# optoins: --cpus 2", ":1: 'optoins' is no key: did you mean 'options'?"),
        ("# args: --fault drop", ":1: 'args' is no key"),
        ("# args: --nodes 3", ":1: 'args' is no key"),
        ("# timout: 5", ":1: 'timout' is no key"),
        (
            "# options: --cpus 2\n#   --fault drop",
            ":2: the 'options' line cannot go on",
        ),
        ("# options: --cpus 2 \\\n#   --fault drop", ":2: the 'options' line cannot"),
        ("# needs: CONFIG_A\n#   CONFIG_B", ":2: the 'needs' line cannot go on"),
        ("set -e\n\n# options: --fault drop", ":3: move this 'options' line above"),
        ("# Needs: a second node", ":1: needs: 'a' is not a kernel option"),
        ("# timeout: soon", ":1: timeout: 'soon' is not a number"),
        ("# timeout: 5 10", ":1: timeout: '5 10' is not a number"),
        ("# variant: --nodes 3", ":1: variant: it needs a name"),
        ("# known-fault: old", ":1: known-fault: expected one 'known-fault' line"),
        ("# says: ouch", ":1: says: expected one 'known-fault' line"),
        ("# known-fault linux=6: old\n# says: ouch", ":1: known-fault: 'linux=6' is"),
        ("# known-fault: old\n# says:", ":2: says: '' would match any failure"),
        ("# known-fault: old\n# says: ouch|", ":2: says: 'ouch|' would match any"),
    ],
)
def test_bad_header(header, words, tmp_path):
    mine = write(tmp_path / "mine", {"one": header})
    message = hfi_sim("check", "--list", "--scenarios", mine, status=2).stderr
    assert f"one.sh{words}" in message


def test_header_as_users_save_it(tmp_path):
    (tmp_path / "One.SH").write_bytes(
        b"\xef\xbb\xbf#!/bin/bash\r\n\r\n#Devices : HFI1, hns \r\n# TIMEOUT: 7\r\ntrue"
    )
    assert scenarios.find([tmp_path], "hns")[-1].seconds == 7
    assert scenarios.find([tmp_path], "rxe") == scenarios.find([], "rxe")


def test_junit_holds_any_character():
    text = "".join(map(chr, range(0x10010)))
    failure = results.Result(text, results.Verdict.FAIL, text, 1, text, text)
    document = ElementTree.fromstring(results.junit([failure], "hfi1", {text: text}))
    assert "ABC" in document.find("*/testcase/failure").text
