"""The launcher with real guests: its output, its verdicts and its clean-up."""

import json
import os
import re

import pytest

from launcher import hfi_sim, processes_naming

ONE_NODE = ("run", "--nodes", 1)


@pytest.mark.parametrize("guest", ["stable", "latest"])
def test_perftest(guest, tmp_path):
    options = ["--guest", guest, "--output", tmp_path]
    result = hfi_sim("perftest", *options, "ib_write_bw", "-F", "-n", 200)
    row = re.search(r"^ 65536 +200 +\S+ +(\S+) ", result.stdout, re.MULTILINE)
    # perftest has no figure if the host paused it while it timed its clock.
    assert float(row[1]) > 0 or "Correlation coefficient" in result.stderr
    counters = json.loads((tmp_path / "node2.counters.json").read_text())["rdma0"]
    assert counters["tx-sdma-packets"] >= 200 * 16


def test_latest_guests_libraries_suit_each_other():
    """The loader warns of one that is too old."""
    options = ["--device", "rxe", "--guest", "latest"]
    hfi_sim(*ONE_NODE, *options, "--", "sh", "-c", "! ldd /usr/bin/rping 2>&1 | grep :")


def test_output_share_and_failure(tmp_path):
    job = """
        printf '%s\\0' "$@" >/share/$HFI_SIM_NODE
        echo "$1"; exit $((HFI_SIM_NODE - 1))
    """
    text = "$(id) 'a'  b"
    words = [text, "", "--", "--nodes", 'a,b="c"', "*", "\\", "a\r\nb", "é\udcff"]
    command = ["bash", "-c", job, "job", *words]
    result = hfi_sim("run", "--share", tmp_path, "--", *command, status=1)
    assert sorted(result.stdout.splitlines()) == [f"node1: {text}", f"node2: {text}"]
    assert "failed on node2, with exit status 1" in result.stderr
    assert (tmp_path / "1").read_bytes() == os.fsencode("\0".join([*words, ""]))


def test_shell():
    typed = "ssh node2 'echo $(uname -n)-42' </dev/null\nexit\n"
    assert "node2-42" in hfi_sim("shell", stdin=typed).stdout


def test_panic(tmp_path):
    crash = ["bash", "-c", "echo c >/proc/sysrq-trigger"]
    result = hfi_sim(*ONE_NODE, "--output", tmp_path, "--", *crash, status=1)
    assert "Kernel panic - not syncing: sysrq" in result.stderr
    assert not processes_naming(tmp_path)


def test_hang(tmp_path):
    # The agent loses its port.
    unbind = "cd /sys/bus/virtio/drivers/virtio_console; echo virtio* >unbind"
    hang = ["bash", "-c", f"echo last words >/dev/kmsg; {unbind}; sleep 999"]
    result = hfi_sim(*ONE_NODE, "--output", tmp_path, "--", *hang, status=1)
    assert "node1 hung" in result.stderr
    assert "last words" in result.stderr
    assert not processes_naming(tmp_path)


def test_timeout(tmp_path):
    options = ["--output", tmp_path, "--timeout", 1]
    result = hfi_sim(*ONE_NODE, *options, "--", "sleep", 999, status=124)
    assert "node1 did not finish in 1 s" in result.stderr
    assert not processes_naming(tmp_path)


def test_memory_map_changes_under_another_cpu():
    """Without the graft's correction, QEMU aborts or the first CPU loses its timer."""
    job = """if True:
        import os, random, time
        from pathlib import Path

        card = Path("/sys/bus/pci/devices/0000:00:10.0")
        (card / "driver/unbind").write_text(card.name)
        if not os.fork():
            os.sched_setaffinity(0, {1})
            config = os.open(card / "config", os.O_WRONLY)
            for memory_enable in [0, 2] * 2500:
                os.pwrite(config, bytes([memory_enable]), 4)
            os._exit(0)

        # Each sleep writes to the APIC, at any point of the other CPU's change.
        os.sched_setaffinity(0, {0})
        while not (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG)):
            sum(range(random.randrange(1000)))
            time.sleep(1e-5)
        print("status", ended.si_status)
    """
    options = ["--device", "rxe", "--cpus", 2]
    assert "status 0" in hfi_sim(*ONE_NODE, *options, "--", "python3", "-c", job).stdout


def test_resources_count_memory_that_was_never_touched():
    ballast = "--qemu-arg=node2:-chardev", "--qemu-arg=node2:ringbuf,id=r,size=256M"
    job = 'hfi-sim-ctl resources | sed -n "s/^memory-kib //p" >&2'
    said = hfi_sim("run", "--cold", *ballast, "--", "sh", "-c", job).stderr
    kib = dict(re.findall(r"^(node\d): (\d+)$", said, re.M))
    assert 224 < (int(kib["node2"]) - int(kib["node1"])) >> 10 < 288
