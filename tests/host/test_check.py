"""`check` itself: choosing scenarios, judging them, and its reports."""

import fcntl
import re
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hfisim.check import results, scenarios
from launcher import LIMIT_SECONDS, hfi_sim, stock_file

ONE_NODE = "# options: --nodes 1\n"
KNOWN = "# known-fault: old\n# says: the old complaint\n"
OWN = {
    "a-panics": "echo c >/proc/sysrq-trigger",
    "b-passes": "ibv_devinfo | grep PORT_ACTIVE",
    "c-prints": r"printf '\0\033[1m\377]]><&\357\277\277\nok 9\n'; exit 3",
    "d-hangs": "# timeout: 1\nsleep 999",
    "e-skips": "source /run/hfi-sim/lib/scenario.sh; printf '...'; skip no moon",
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


def verdicts(folder, *options, status, device="rxe"):
    report = hfi_sim(
        *("check", "--device", device, "--jobs", 2, "--scenarios", folder),
        *(*options, f"{folder.name}/"),
        status=status,
    )
    lines = re.findall(r"^([A-Z]+) +\d+ s  \w+/([\w-]+):? ?(.*)", report.stdout, re.M)
    return {name: f"{verdict} {reason}" for verdict, name, reason in lines}


def test_known_fault_excuses_only_what_it_names(tmp_path):
    warn = "echo '<4>WARNING: {}' >/dev/kmsg\n".format
    named = warn("the old complaint")
    scripts = {
        "named": KNOWN + named,
        "then-panic": KNOWN + "echo the old complaint; echo c >/proc/sysrq-trigger",
        "then-more": KNOWN + named + warn("a new one") + "exit 4",
        "then-hang": KNOWN + "# timeout: 1\necho the old complaint; sleep 999",
        "its-own-panic": "# known-fault: old\n# says: sysrq_handle_crash\n"
        "echo c >/proc/sysrq-trigger",
    }
    mine = write(tmp_path / "mine", {k: ONE_NODE + v for k, v in scripts.items()})
    reported = "FAIL node1's kernel reported a fault: "
    assert verdicts(mine, "--output", tmp_path / "out", status=1) == {
        "named": "KNOWN old (any version)",
        "then-panic": reported + "Kernel panic - not syncing: sysrq triggered crash",
        "then-more": reported + "WARNING: a new one",
        "then-hang": "FAIL node1 did not finish in 1 s",
        "its-own-panic": "KNOWN old (any version)",
    }


# Rings the doorbell of 100 QPs that do not exist, and perhaps of such a CQ.
STRAY_DOORBELLS = """
# options: --nodes 1 --append iomem=relaxed
# known-fault: old
# says: there is no QP
python3 - <<END
import mmap
with open("/sys/bus/pci/devices/0000:00:10.0/resource0", "r+b") as bar:
    page = memoryview(mmap.mmap(bar.fileno(), 4096, offset=0x7F0000)).cast("I")
for number in range(100, 200):
    page[0] = number
{}
END
"""


def test_known_fault_among_many_guest_errors(tmp_path):
    scripts = {
        "alike": STRAY_DOORBELLS.format(""),
        "another": STRAY_DOORBELLS.format("page[0x10] = 999"),
    }
    mine = write(tmp_path / "mine", scripts)
    assert verdicts(mine, status=1, device="irdma-gen2") == {
        "alike": "KNOWN old (any version)",
        "another": "FAIL node1's rdma0 saw a guest error: CQARM: there is no CQ 999",
    }


def test_skip_hides_nothing(tmp_path):
    one_skips = "[[ $HFI_SIM_NODE == 1 ]] && exit 77\n"
    scripts = {
        "hang": one_skips + "sleep 999",
        "barrier": one_skips + "hfi-sim-ctl barrier",
        "warning": ONE_NODE + "echo '<4>WARNING: first' >/dev/kmsg; exit 77",
        "no-newline": ONE_NODE + "# needs: SMP\nprintf 'checking... ' >&2; exit 77",
    }
    assert verdicts(write(tmp_path / "mine", scripts), status=1) == {
        "hang": "FAIL node2 was still running, and was stopped",
        "barrier": "SKIP it exited with status 77",
        "warning": "FAIL node1's kernel reported a fault: WARNING: first",
        "no-newline": "SKIP it exited with status 77",
    }


def test_check_in_which_nothing_ran(tmp_path):
    mine = write(tmp_path / "mine", {"one": "# needs: CONFIG_UNHEARD_OF, KASAN\ntrue"})
    options = ["check", "--scenarios", mine, "mine/"]
    assert "nothing was tested" in hfi_sim(*options, status=125).stderr
    assert "shard 2/2 is empty" in hfi_sim(*options, "--shard", "2/2").stderr
    (mine / "one.sh").write_text("# needs: ROOT\ntrue\n")
    assert "one.sh:1: needs: if CONFIG_ROOT" in hfi_sim(*options, status=2).stderr


def test_report_has_one_writer(tmp_path):
    with (tmp_path / "junit").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        said = hfi_sim("check", "--junit", file.name, status=2).stderr
    assert "is already being written" in said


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


def test_headers_that_can_mean_only_one_thing(tmp_path):
    headers = {
        "# option: --fault drop": "--fault drop",
        "## options: --fault drop": "--fault drop",
        "# options = --fault node2:drop": "--fault node2:drop",
        "# variants x: --cpus 2": "--cpus 2",
        "# time-out: 7": "--timeout=7",
        "# options: --timeout 8": "--timeout=8",
        "# device: hns": None,
        "# Timeout handling: the peer waits.": "--timeout=600",
        "# Needs two nodes, and a cable.": "--timeout=600",
        "# Optional: run it twice.": "--timeout=600",
        "# Variant of the other test: it drops more.": "--timeout=600",
        "# Known faults of this driver: none.": "--timeout=600",
        "true\n# Timeout: this is where it waits.": "--timeout=600",
    }
    scripts = {f"{i:02}": f"{each}\ntrue" for i, each in enumerate(headers)}
    mine = write(tmp_path / "mine", scripts)
    lines = hfi_sim("check", "--dry-run", "--scenarios", mine, "mine/").stdout
    commands = {Path(line.split()[-1]).stem: line for line in lines.splitlines()}
    for number, (header, words) in enumerate(headers.items()):
        command = commands.get(f"{number:02}")
        assert words in command if words else not command, header


@pytest.mark.parametrize(
    "device, module, scenario",
    [
        ("hfi1", "hw/hfi1/hfi1.ko", "hfi1/probe"),
        ("irdma-gen2", "hw/irdma/irdma.ko", "roce/port"),
    ],
)
def test_module_from_outside_the_tree(device, module, scenario, tmp_path):
    """The kernel speaks of this one as of a rebuilt one, which takes minutes."""
    stock = stock_file("stable", f"kernel/drivers/infiniband/{module}")
    unsigned = stock.rpartition(b"~Module signature")[0]
    (tmp_path / "own.ko").write_bytes(unsigned.replace(b"intree=Y", b"nowhere="))
    options = ["--device", device, "--module", tmp_path / "own.ko"]
    result = hfi_sim("check", *options, "--output", tmp_path, scenario)
    assert result.stdout.startswith("PASS")
    log = (tmp_path / scenario / "node1.kernel.log").read_text()
    assert "loading out-of-tree module taints kernel" in log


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
