"""`check` itself: choosing scenarios, judging them, and its reports."""

import shlex
import subprocess
from xml.etree import ElementTree

import pytest

from hfisim import kernel_log
from hfisim.check import results, scenarios
from launcher import LIMIT_SECONDS, hfi_sim

ONE_NODE = "# options: --nodes 1\n"
OWN = {
    "a-panics": "echo c >/proc/sysrq-trigger",
    "b-passes": "ibv_devinfo | grep PORT_ACTIVE",
    "c-prints": r"printf '\0\033[1m\377]]><&\357\277\277\nok 9\n'; exit 3",
    "d-hangs": "# timeout: 1\nsleep 999",
    "e-skips": "source /run/hfi-sim/lib/scenario.sh; skip no moon",
    "f-needs": "# needs: CONFIG_UNHEARD_OF\nfalse",
    "g-known": "# known-fault linux>=6: old\n# says: ouch\necho ouch; false",
    "h-was-known": "# known-fault linux<6: old\n# says: ouch\necho ouch; false",
}


def listed(*arguments):
    lines = hfi_sim("check", "--list", *arguments).stdout.splitlines()
    return [line.split()[0] for line in lines]


def write(folder, scripts):
    folder.mkdir()
    for name, text in scripts.items():
        (folder / f"{name}.sh").write_text(text + "\n")
    return folder


def test_verdicts_and_reports(tmp_path):
    mine = write(tmp_path / "my, own", {k: ONE_NODE + v for k, v in OWN.items()})
    junit, output = tmp_path / "new/report.xml", tmp_path / "out"
    options = ["--scenarios", mine, "--junit", junit, "--tap", "-", "--output", output]
    result = hfi_sim("check", *options, "--jobs", 2, "my, own/", status=1)

    assert "1 passed, 4 failed, 2 skipped, 1 failed as known" in result.stderr
    assert "\033" not in result.stderr
    cases = {
        case.get("name").removeprefix("my, own/"): case
        for case in ElementTree.parse(junit).iter("testcase")
    }
    assert {name: case[0].tag for name, case in cases.items()} == {
        "a-panics": "failure",
        "b-passes": "system-out",
        "c-prints": "failure",
        "d-hangs": "failure",
        "e-skips": "skipped",
        "f-needs": "skipped",
        "g-known": "skipped",
        "h-was-known": "failure",
    }
    assert "Kernel panic" in cases["a-panics"][0].text
    assert r"\x00\x1b[1m\xff]]><&\uffff" in cases["c-prints"][0].text
    assert cases["e-skips"][0].get("message") == "no moon"
    assert "CONFIG_UNHEARD_OF" in cases["f-needs"][0].get("message")

    tap = [line for line in result.stdout.splitlines() if not line.startswith("#")]
    assert tap[:2] == ["TAP version 13", "1..8"]
    assert sorted(line.startswith("ok") for line in tap[2:]) == [False] * 5 + [True] * 3

    kept = {path.name for path in (output / "my, own/a-panics").iterdir()}
    assert {"node1.console.log", "node1.counters.json", "repeat.sh"} <= kept
    command = cases["c-prints"][0].text.rpartition("repeat: ")[2]
    again = subprocess.run(
        shlex.split(command), capture_output=True, timeout=LIMIT_SECONDS
    )
    assert again.returncode == 1
    assert b"with exit status 3" in again.stderr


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
        ("# devices: mlx5", "'mlx5' is not one of"),
        ("# options: --colour", "--colour"),
        ("# options: '", "No closing quotation"),
        ("# timeout: soon", "'soon' is not a number"),
        ("# variant: --nodes 3", "needs a name"),
        ("# known-fault: old", "one 'says' line"),
        ("# known-fault linux=6: old\n# says: x", "'linux=6' is not a condition"),
    ],
)
def test_bad_header(header, words, tmp_path):
    mine = write(tmp_path / "mine", {"one": header})
    message = hfi_sim("check", "--list", "--scenarios", mine, status=2).stderr
    assert "one.sh" in message
    assert words in message


def test_header_as_users_save_it(tmp_path):
    (tmp_path / "One.SH").write_bytes(
        b"\xef\xbb\xbf#!/bin/bash\r\n\r\n#Devices : HFI1, hns \r\n# TIMEOUT: 7\r\ntrue"
    )
    assert scenarios.find([tmp_path], "hns")[-1].seconds == 7
    assert scenarios.find([tmp_path], "rxe") == scenarios.find([], "rxe")


def test_a_peer_keeps_its_stock_software():
    options = ["--device", "irdma-gen2", "--guest", "latest", "--dry-run"]
    line = hfi_sim("check", *options, "mixed.rxe-server").stdout
    assert [word for word in line.split() if "latest" in word] == [
        "--guest=node2:latest"
    ]


def test_junit_holds_any_character():
    text = "".join(map(chr, range(0x10010)))
    failure = results.Result(text, results.Verdict.FAIL, text, 1, text, text)
    document = ElementTree.fromstring(results.junit([failure], "hfi1", {text: text}))
    assert "ABC" in document.find("*/testcase/failure").text


def lock_order_report(wanted, held):
    return [
        "[    9.1] ======",
        "[    9.1] WARNING: possible circular locking dependency detected",
        *["[    9.1] ..."] * 3,
        f"[    9.1] ffff8880 {wanted}+0x1a/0x170",
        *["[    9.1] ..."] * 2,
        f"[    9.1] ffff8880 {held}+0x70/0xf0",
    ]


def test_only_the_known_lock_orders_are_excused():
    wakeup = "(&qp->s_lock){-.-.}-{2:2}, at: hfi1_qp_wakeup"
    known = lock_order_report(wakeup, "(&s->seqcount#6), at: sdma_sw_clean_up_task")
    new = lock_order_report(wakeup, "(&s->seqcount#6), at: sc_disable")
    assert len(kernel_log.known_causes(known)) == 1
    assert kernel_log.first_report(known, []) == []
    assert kernel_log.first_report(known + new, []) == new[1:]
