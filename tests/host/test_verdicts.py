"""A run that went wrong fails and names the cause, and one that went right passes.

Each test drives the command line. Where it can, it gives each node a case of its own.
"""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from hfisim import folders
from launcher import HFI_SIM, LIMIT_SECONDS, hfi_sim, processes_naming, wait_for

ALONE = ("--device", "rxe", "--nodes", 1)
PAIR = ("--device", "rxe")
GEN2 = ("--device", "irdma-gen2")
# The adapter cannot fetch the packet's descriptor, and its Tx queue stops. So does its
# Rx queue, if a packet happens to arrive meanwhile.
MISTAKE = """
    setpci -s 00:10.0 COMMAND=0:4
    ping -q -c 1 -W 0.2 198.19.0.9 >/dev/null
    setpci -s 00:10.0 COMMAND=4:4
"""
# A busy kernel takes a leap of its clock for a lockup. It also charges the leap to the
# task that ran, which then waits as long behind any busy equal.
BUSY = """
    sysctl -q kernel.watchdog_thresh=4
    nice -n 19 cat /dev/urandom >/dev/null &
"""
long = pytest.mark.long


def job(*scripts):
    """One for each node."""
    cases = [f"{node}) {text}\n;;" for node, text in enumerate(scripts, 1)]
    return ["--", "bash", "-c", f"case $HFI_SIM_NODE in {' '.join(cases)} esac"]


def failures(output):
    result = json.loads((output / "result.json").read_text())
    return [(each["node"], each["kind"]) for each in result["failures"]]


class Run:
    """A launcher in the background, whose job makes `up` and then waits for `go`."""

    GATE = "touch up; until [[ -e go ]]; do sleep 0.1; done"

    def __init__(self, folder, arguments, **options):
        self.share = folder
        self.began = time.monotonic()
        self._said = folder / "said"
        with self._said.open("w") as said:
            self.launcher = subprocess.Popen(
                [HFI_SIM, "run", "--share", folder, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                **{"stdout": said, "stderr": said} | options,
            )

    def await_up(self):
        wait_for(
            lambda: (self.share / "up").exists() or self.launcher.poll() is not None
        )
        assert self.launcher.poll() is None, self._said.read_text()

    def qemu(self, node):
        ours = set(processes_naming(f"path={self.share},"))
        (pid,) = ours.intersection(processes_naming(f"node{node},debug-threads"))
        return pid

    def finish(self, status):
        (self.share / "go").touch()
        assert self.launcher.wait(LIMIT_SECONDS) == status, self._said.read_text()
        return self._said.read_text()


@pytest.fixture
def start(tmp_path):
    runs = []

    def start(*arguments, **options):
        runs.append(Run(tmp_path, arguments, **options))
        runs[-1].await_up()
        return runs[-1]

    yield start
    for run in runs:
        run.launcher.kill()
        run.launcher.wait()


def freeze(pids, seconds):
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(seconds)
    finally:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def test_warnings_behind_a_quiet_console_and_after_the_job(faulty, tmp_path):
    options = [*PAIR, *faulty, "--append", "node1:quiet", "--output", tmp_path]
    scripts = job(
        "insmod faulty.ko fault=warn; sleep 0.2; dmesg -C; hfi-sim-ctl barrier",
        "dmesg -n 1; hfi-sim-ctl barrier; insmod faulty.ko fault=warn delay_ms=1000",
    )
    said = hfi_sim("run", *options, *scripts, status=1).stderr
    assert failures(tmp_path) == [("node1", "kernel"), ("node2", "kernel")]
    for node in ("node1", "node2"):
        assert f"{node}'s kernel reported a fault: WARNING: " in said
        assert "go_wrong" in (tmp_path / f"{node}.kernel.log").read_text()
        assert "go_wrong" not in (tmp_path / f"{node}.console.log").read_text()


def test_taint_with_no_report_and_an_ignored_warning(faulty, tmp_path):
    options = [*PAIR, *faulty, "--ignore-log", "go_wrong", "--output", tmp_path]
    scripts = job("sysctl -q kernel.tainted=512", "insmod faulty.ko fault=warn")
    said = hfi_sim("run", *options, *scripts, status=1).stderr
    assert "node1's kernel is tainted (W, a warning) with no report" in said
    assert failures(tmp_path) == [("node1", "kernel")]


@pytest.mark.parametrize(
    "fault, words", [("hang", "blocked for more than"), ("oops", "kernel BUG at")]
)
def test_hung_task_or_oops_ends_the_job(fault, words, faulty, tmp_path):
    script = f"""
        dmesg -n 1
        sysctl -q kernel.panic_on_oops=0 kernel.hung_task_timeout_secs=1
        insmod faulty.ko fault={fault}; sleep 999
    """
    options = [*ALONE, *faulty, "--timeout", 300, "--output", tmp_path]
    said = hfi_sim("run", *options, *job(script), status=1).stderr
    assert words in next(line for line in said.splitlines() if "reported" in line)
    assert "go_wrong" in said
    assert set(failures(tmp_path)) == {("node1", "kernel")}


def test_log_that_overflowed_is_not_judged(start, tmp_path):
    # While nobody reads the job's output, the agent cannot send the log either.
    script = """
        dmesg -n 1; sysctl -q kernel.printk_devkmsg=on
        yes & sleep 2
        printf -v line %900s
        for i in {1..2000}; do echo "$line." >/dev/kmsg; done
        kill $!; touch up
    """
    run = start(*ALONE, *job(script), stdout=subprocess.PIPE)
    run.launcher.communicate(timeout=LIMIT_SECONDS)
    assert "records of its log, so the run cannot be judged" in run.finish(125)


def test_guest_errors_and_fault_rules(tmp_path):
    options = [*GEN2, "--output", tmp_path]
    options += ["--expect-guest-error", "node1:queue.*stops"]
    options += ["--expect-guest-error", "no such thing"]
    options += ["--fault", "count,opcode=0x77; drop,opcode=0x77,nth=3"]
    # Each node's ARP requests meet these, but only node 2 sends any later.
    options += ["--fault", "delay,probability=0.000001", "--fault", "node2:delay"]
    options += ["--property", "node1:faults=drop,opcode=0x78,probability=0.5"]
    later = "ping -c 1 node1-rdma; hfi-sim-ctl fault clear; hfi-sim-ctl barrier"
    scripts = job(f"hfi-sim-ctl barrier; {MISTAKE}", later + MISTAKE)
    said = hfi_sim("run", *options, *scripts, status=1).stderr
    lines = said.partition("\n--- ")[0].split("hfi-sim: ")[-1].splitlines()
    errors = [line for line in lines if "saw a guest error" in line]
    assert errors and all(line.startswith("node2's rdma0 ") for line in errors)
    assert any("descriptor" in line for line in errors)
    assert [line for line in lines if "never" in line] == [
        "the fault rule 'node1:drop,opcode=0x78,probability=0.5' never acted",
        "the fault rule 'drop,opcode=0x77,nth=3' never acted",
        "the expected guest error 'no such thing' never came",
    ]


def test_job_excuses_guest_errors(tmp_path):
    scripts = job(
        f"hfi-sim-ctl expect-guest-error 'queue.*stops'; {MISTAKE}",
        f"hfi-sim-ctl ignore-guest-error 'queue.*stops'; {MISTAKE}"
        "hfi-sim-ctl ignore-guest-error 'no such thing'",
    )
    hfi_sim("run", *GEN2, "--output", tmp_path, *scripts)
    for node in ("node1", "node2"):
        counters = json.loads((tmp_path / f"{node}.counters.json").read_text())
        assert counters["rdma0"]["guest-errors"] > 0


def test_what_is_not_modelled_is_only_noted(tmp_path):
    options = [*GEN2, "--nodes", 1, "--output", tmp_path]
    result = hfi_sim("run", *options, *job("! ethtool --identify $HFI_SIM_NETDEV 1"))
    note = "node1's rdma0 does not model this: admin command 0x06e9"
    assert note in result.stderr
    assert json.loads((tmp_path / "result.json").read_text())["notes"][0].startswith(
        note
    )


@pytest.mark.parametrize(
    "mishap",
    ["reset 2", pytest.param("kill 2; hfi-sim-ctl start 2", marks=long)],
)
def test_new_boot_erases_nothing(mishap, tmp_path):
    first_boot = f"""
        dmesg -n 1; echo '<4>WARNING: of the first boot' >/dev/kmsg; {MISTAKE}
        exit 3
    """
    scripts = job(
        f"hfi-sim-ctl barrier; hfi-sim-ctl {mishap}",
        f"if [[ $HFI_SIM_BOOT == 1 ]]; then {first_boot} fi",
    )
    said = hfi_sim("run", *GEN2, "--output", tmp_path, *scripts, status=1).stderr
    assert "the job failed on node2, with exit status 3, in its boot 1" in said
    assert "WARNING: of the first boot" in said
    assert ("node2", "guest-error") in failures(tmp_path)


def test_shell_gives_its_last_status():
    said = hfi_sim("shell", *ALONE, stdin="(exit 7)\nexit\n", status=1).stderr
    assert "with exit status 7" in said


def test_job_cannot_lose_its_output():
    script = r"""
        echo before; pkill -x cat; kill -9 -1; kill -STOP 1; kill -9 1
        /bin/echo complaint >/dev/stderr; printf 'a\\n\\\n\0\\'
    """
    result = hfi_sim("run", *ALONE, *job(script))
    assert result.stdout == "before\na\\n\\\n\0\\"
    assert result.stderr.endswith("\ncomplaint\n")


def test_output_folder_has_one_owner(start, tmp_path):
    options = [*ALONE, "--output", tmp_path / "out"]
    run = start(*options, *job(f"echo '<4>WARNING: mine' >/dev/kmsg; {Run.GATE}"))
    (tmp_path / "link").symlink_to("out")
    for line in (
        ["run", *options, "--", "true"],
        ["check", *PAIR, "--output", tmp_path / "link"],
    ):
        assert "another hfi-sim is using" in hfi_sim(*line, status=2).stderr
    assert "WARNING: mine" in run.finish(1)


def test_clock_is_right_without_being_calibrated(start, tmp_path):
    script = f"""
        read -r began _ </proc/uptime; {Run.GATE}
        read -r ended _ </proc/uptime; echo $began $ended >times
    """
    run = start(*ALONE, "--output", tmp_path / "out", *job(script))
    went = time.monotonic()
    time.sleep(2)
    least = time.monotonic() - went
    run.finish(0)
    began, ended = map(float, (tmp_path / "times").read_text().split())
    assert least * 0.99 < ended - began < time.monotonic() - run.began
    # Before there is any timer to compare with, which a busy host would disturb.
    log = (tmp_path / "out/node1.kernel.log").read_text()
    assert log.index("tsc: Detected") < log.index("Kernel command line")


@pytest.mark.parametrize("seconds", [11, pytest.param(50, marks=long)])
def test_frozen_with_its_guests(seconds, start):
    run = start(*ALONE, "--timeout", 10, *job(BUSY + Run.GATE))
    freeze([run.launcher.pid, run.qemu(1)], seconds)
    run.finish(0)


def test_lockup_of_a_leap_is_excused_when_the_agent_tells_of_it_late(start, tmp_path):
    script = f"""
        mkdir /tmp/groups; mount -t cgroup2 none /tmp/groups; mkdir /tmp/groups/agent
        echo 1 >/tmp/groups/agent/cgroup.procs
        echo 1 >/tmp/groups/agent/cgroup.freeze
        {BUSY} {Run.GATE}; sleep 6
        echo 0 >/tmp/groups/agent/cgroup.freeze
    """
    run = start(*ALONE, "--output", tmp_path / "out", *job(script))
    freeze([run.launcher.pid, run.qemu(1)], 11)
    run.finish(0)
    assert "soft lockup" in (tmp_path / "out/node1.kernel.log").read_text()


@long
@pytest.mark.parametrize("who", ["launcher", "qemu", "reader"])
def test_held_up_alone(who, start):
    script = f"(sleep 1; seq 200000) & {Run.GATE}; wait"
    run = start(*ALONE, "--timeout", 40, *job(script), stdout=subprocess.PIPE)
    pids = {"launcher": [run.launcher.pid], "qemu": [run.qemu(1)], "reader": []}
    freeze(pids[who], 50)
    (run.share / "go").touch()
    assert run.launcher.stdout.read().count(b"\n") == 200000
    run.finish(0)


@pytest.mark.parametrize(
    "device",
    [
        "hfi1",
        "irdma-gen2",
        *(pytest.param(each, marks=long) for each in ("hns", "rxe")),
    ],
)
def test_stalled_peer_uses_up_no_retries(device, start, tmp_path):
    traffic = "hfi-sim-pair verbs-check -n 1 -T -1 -u 14 -f /share/go"
    sent = (
        "awk '{ exit $1 < 300 }' /sys/class/infiniband/*/ports/1/hw_counters/sent_pkts"
    )
    if device != "rxe":
        sent = "(($(hfi-sim-ctl counters wire-tx-packets) > 300))"
    watch = f"(until {sent}; do sleep 0.1; done; touch up) &"
    # Node 2 fails on purpose, so that the stall is reported.
    scripts = job(traffic, f"{watch} {traffic} && exit 42")
    options = ["--device", device, "--output", tmp_path / "out"]
    if device == "irdma-gen2":
        options += ["--property", "ack-timeout=100"]
    run = start(*options, *scripts)
    for node in (1, 2):
        freeze([run.qemu(node)], 2)
        time.sleep(0.5)
    said = run.finish(1)
    assert failures(tmp_path / "out") == [("node2", "job")]
    assert "with exit status 42" in said
    for node in (1, 2):
        assert f"node{node}'s QEMU did not run for " in said


def test_cache_keeps_what_a_run_uses(start, tmp_path):
    own = tmp_path / "cache/hfi-sim"
    own.mkdir(parents=True)
    hfi_sim("setup", *ALONE)
    for kind in ("build", "kernel", "root", "package"):
        (own / kind).symlink_to(folders.cache() / kind)
    environment = os.environ | {"XDG_CACHE_HOME": str(own.parent)}
    run = start(*ALONE, *job(Run.GATE), env=environment)
    (in_use,) = (own / "runs").iterdir()
    abandoned = own / "runs/abandoned"
    for folder in [abandoned, *(own / f"runs/{number}" for number in range(60))]:
        folder.mkdir()
    for folder in (in_use, abandoned):
        os.utime(folder, (0, 0))
    # The quickest command that takes a folder for its logs.
    empty = ["check", *PAIR, "--shard", "999/999"]
    subprocess.run([HFI_SIM, *empty], env=environment, check=True)
    assert not abandoned.exists()

    # Builds and kernels go by the same function, and must not go either.
    qemu = Path(f"/proc/{run.qemu(1)}/exe").resolve()
    with (
        pytest.raises(BlockingIOError),
        folders.claimed(qemu.parents[1], fcntl.LOCK_NB),
    ):
        pass
    run.finish(0)
    assert (in_use / "node1.kernel.log").read_text()
