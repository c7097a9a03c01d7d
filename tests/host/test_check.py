"""`check` itself: choosing scenarios, judging them, and its reports."""

import fcntl
import re
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from launcher import LIMIT_SECONDS, hfi_sim, stock_file, write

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


def test_report_shows_the_node_that_failed_first(tmp_path):
    script = """
        if [[ $HFI_SIM_NODE == 2 ]]; then echo the cause; exit 3; fi
        hfi-sim-ctl barrier
    """
    mine = write(tmp_path / "mine", {"second": script})
    report = hfi_sim("check", "--scenarios", mine, "mine/", status=1).stdout
    assert "node2, with exit status 3" in report.splitlines()[0]
    assert "node2: the cause" in report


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


def test_a_peer_keeps_its_stock_software():
    options = ["--device", "irdma-gen2", "--guest", "latest", "--dry-run"]
    line = hfi_sim("check", *options, "mixed.rxe-server").stdout
    assert [word for word in line.split() if "latest" in word] == [
        "--guest=node2:latest"
    ]
