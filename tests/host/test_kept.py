"""A cluster that stays up: up, exec, cp, ctl, reload, shell --name, ls and down."""

import contextlib
import filecmp
import os
import pty
import random
import re
import select
import signal
import socket
import subprocess
import termios

import pytest

from hfisim import folders
from launcher import (
    HFI_SIM,
    LIMIT_SECONDS,
    WAIT_SECONDS,
    hfi_sim,
    processes_naming,
    stock_file,
    wait_for,
)

NOBODY = 65534
STRAY_DOORBELL = """
import mmap
with open("/sys/bus/pci/devices/0000:00:10.0/resource0", "r+b") as bar:
    memoryview(mmap.mmap(bar.fileno(), 4096, offset=0x7F0000)).cast("I")[0] = 100
"""


class Kept:
    def __init__(self, folder):
        self.name = f"test-{os.getpid()}-{folder.name}"
        self.output = folder / "out"

    def __call__(self, command, *arguments, **options):
        return hfi_sim(command, "--name", self.name, *arguments, **options)

    def sh(self, script, *flags, **options):
        return self("exec", *flags, "--", "bash", "-c", script, **options)

    def words(self, command, *arguments):
        return [HFI_SIM, command, "--name", self.name, *arguments]

    def row(self):
        rows = map(str.split, hfi_sim("ls").stdout.splitlines())
        return next((row for row in rows if row[0] == self.name), None)

    def qemus(self):
        return processes_naming(f"{self.output}/node")


@contextlib.contextmanager
def up(folder, *options):
    kept = Kept(folder)
    kept("up", "--output", kept.output, "--timeout", 120, *options)
    supervisor = os.pidfd_open(int(kept.row()[1]))
    try:
        yield kept
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(supervisor, signal.SIGTERM)
        assert select.select([supervisor], [], [], WAIT_SECONDS)[0]
        os.close(supervisor)
        assert not kept.row()
    wait_for(lambda: not kept.qemus())


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """No test leaves anything wrong in it."""
    options = ["--device", "irdma-gen2", "--env", "node2:ALL=here"]
    with up(tmp_path_factory.mktemp("kept"), *options) as kept:
        yield kept
        kept("down")
        assert not kept.row()


def test_node_status_streams_and_variables(kept):
    script = 'uname -n; echo "$A|$ALL|$HOME|$HFI_SIM_IBDEV" >&2; exit 213'
    result = kept.sh(script, "--node", 2, "--env", "A=$(b) c", status=213)
    assert (result.stdout, result.stderr) == ("node2\n", "$(b) c|here|/root|irdma0\n")
    assert kept.sh("uname -n; echo $A$ALL").stdout == "node1\n\n"
    assert "No such file" in kept("exec", "--", "absent", status=127).stderr
    kept.sh("kill -9 $$", status=137)


def test_input_and_output_are_exact(kept):
    data = random.Random(1).randbytes(5 << 20)
    command = kept.words("exec", "--", "cat")
    assert subprocess.check_output(command, input=data, timeout=LIMIT_SECONDS) == data
    closed = ["sh", "-c", '"$@" <&-', "sh", *command]
    assert subprocess.check_output(closed, timeout=LIMIT_SECONDS) == b""


def test_slow_reader_holds_up_only_its_own_command(kept):
    script = "head -c 10000000 /dev/zero; touch /tmp/finished"
    with subprocess.Popen(
        kept.words("exec", "--", "sh", "-c", script), stdout=subprocess.PIPE
    ) as slow:
        first = slow.stdout.read(1)
        kept.sh("head -c 30000000 /dev/zero; ! test -e /tmp/finished")
        assert len(first + slow.stdout.read()) == 10_000_000
    assert slow.returncode == 0


def test_command_ends_with_its_client(kept):
    """Even if it has left its input unread."""
    command = kept.words(
        "exec", "--", "sh", "-c", "echo up; timeout 999 sleep 98765; :"
    )
    with (
        open("/dev/zero") as endless,
        subprocess.Popen(command, stdin=endless, stdout=subprocess.PIPE) as client,
    ):
        assert client.stdout.readline() == b"up\n"
        kept.sh("sleep 1; pgrep -xf 'sleep 98765'")
        client.kill()
    kept.sh("while pgrep -xf 'sleep 98765'; do sleep 0.1; done", "--timeout", 60)


def test_copy_ends_with_its_client(kept, tmp_path):
    with subprocess.Popen(kept.words("cp", "node1:/dev/urandom", tmp_path)) as client:
        wait_for((tmp_path / "urandom").exists)
        client.kill()
    kept.sh("while pgrep -x cat; do sleep 0.1; done", "--timeout", 60)


def test_background_process_stays(kept):
    kept.sh("(while echo more; do sleep 0.1; done) & echo $! >/tmp/pid")
    kept.sh("sleep 0.5; kill $(</tmp/pid)")


def test_timeout(kept):
    said = kept("exec", "--timeout", 1, "--", "sleep", 999, status=124).stderr
    assert re.search(r"S sleep 999, in \w*nanosleep", said)
    said = kept("exec", "--timeout", 1, "--", "yes", status=124).stderr
    assert "did not finish 'yes'" in said
    kept.sh("while pgrep -x 'sleep|yes'; do sleep 0.1; done", "--timeout", 60)
    assert "S sleep 999\n" in (kept.output / "node1.diagnosis.txt").read_text()


def test_copying(kept, tmp_path):
    tree = tmp_path / "a tree; $(x)"
    (tree / "empty").mkdir(parents=True)
    (tree / "-data").write_bytes(random.Random(2).randbytes(300_000))
    (tree / "program").write_text("#!/bin/sh\necho ran\n")
    (tree / "program").chmod(0o755)
    kept("cp", tree, "node2:/tmp")
    kept("cp", tree / "program", "node1:/tmp/other")
    assert kept("exec", "--", "/tmp/other").stdout == "ran\n"

    kept("cp", f"node2:/tmp/{tree.name}", back := tmp_path / "back")
    assert sorted(os.listdir(back)) == ["-data", "empty", "program"]
    assert filecmp.cmp(tree / "-data", back / "-data", shallow=False)
    assert os.access(back / "program", os.X_OK)
    # Its size is given as 0.
    kept("cp", "node2:/proc/sys/kernel/hostname", tmp_path)
    assert (tmp_path / "hostname").read_text() == "node2\n"

    assert "No such" in kept("cp", "node1:/absent", tmp_path, status=1).stderr
    assert not (tmp_path / "absent").exists()
    assert "cannot copy" in kept("cp", tree, "node1:/proc/x", status=1).stderr
    assert (
        "cannot copy" in kept("cp", tree / "-data", "node1:/dev/full", status=1).stderr
    )


def test_control(kept):
    kept("ctl", "--node", 2, "fault", "drop,opcode=0x77")
    assert kept.sh("hfi-sim-ctl fault", "--node", 2).stdout == "drop,opcode=0x77\n"
    assert kept("ctl", "counters", "guest-errors").stdout == "0\n"
    assert "there is no counter" in kept("ctl", "counters", "x", status=1).stderr
    assert "usage" in kept("ctl", "dance", status=2).stderr
    for verb, cure, state in (
        ("pause", "resume", "paused"),
        ("kill", "start", "killed"),
    ):
        kept("ctl", verb, 1)
        assert f"node1 is {state}" in kept.sh("true", status=125).stderr
        assert kept.row()[3] == f"1-{state},1-up"
        kept("ctl", cure, 1)
        kept.sh("ping -c 1 node2-rdma")


def test_unknown_node_and_taken_name(kept):
    assert "from 1 to 2" in kept.sh("true", "--node", 3, status=2).stderr
    assert "from 1 to 2" in kept("cp", "node3:a", ".", status=2).stderr
    assert "already up" in kept("up", status=2).stderr
    assert "another hfi-sim" in hfi_sim("clean", status=125).stderr


def test_shell_on_a_terminal(kept):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (33, 111))
    before = termios.tcgetattr(theirs)
    seen = b""

    def expect(text):
        nonlocal seen
        while text not in seen:
            assert select.select([ours], [], [], WAIT_SECONDS)[0], seen
            seen += os.read(ours, 4096)

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(kept.words("shell", "--node", "2"), **streams) as shell:
        expect(b"node2:/tmp# ")
        os.write(ours, b"stty size; sh -c 'echo a$((1 + 1)); exec sleep 999'\n")
        expect(b"33 111\r\na2")
        os.write(ours, b"\x03")
        expect(b"^C")
        os.write(ours, b"exit 9\n")
        assert shell.wait(WAIT_SECONDS) == 9
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)


def test_only_its_owner_reaches_it(kept):
    folder = folders.cache() / "clusters" / kept.name
    assert folder.stat().st_mode & 0o077 == 0
    if os.geteuid():
        pytest.skip("only root can be another user")
    # As if the folder and the socket had been opened to all.
    (folder / "socket").chmod(0o777)
    handle = os.open(folder / "socket", os.O_PATH)
    with socket.socket(socket.AF_UNIX) as stranger:
        os.seteuid(NOBODY)
        try:
            stranger.connect(f"/proc/self/fd/{handle}")
        finally:
            os.seteuid(0)
            os.close(handle)
        with contextlib.suppress(ConnectionError):
            stranger.sendall(b'{"verb": "about"}\n')
            assert stranger.recv(100) == b""


def test_reports_fail_one_command_and_the_end(tmp_path):
    with up(tmp_path, "--device", "irdma-gen2", "--append", "iomem=relaxed") as kept:
        warn = "echo '<4>WARNING: {}' >/dev/kmsg".format
        assert "WARNING: here" in kept.sh(warn("here"), status=1).stderr
        said = kept.sh(f'ssh node2 "{warn("there")}"', status=1).stderr
        assert "node2's kernel reported" in said and "WARNING: here" not in said
        kept.sh("true")
        # Past those that are shown, too.
        kept.sh("sysctl -q kernel.printk_devkmsg=on")
        kept.sh(f"for i in {{1..30}}; do {warn('x')}; done", status=1)
        assert "WARNING: last" in kept.sh(warn("last"), status=1).stderr

        ringing = kept("exec", "--", "python3", "-c", STRAY_DOORBELL, status=1)
        assert "saw a guest error" in ringing.stderr

        crash = "echo c >/proc/sysrq-trigger"
        assert "Kernel panic" in kept.sh(crash, "--node", 2, status=1).stderr
        assert "Kernel panic" in kept.sh("true", "--node", 2, status=1).stderr
        kept.sh("true")
        kept("ctl", "reset", 2)
        assert kept.sh("echo $HFI_SIM_BOOT", "--node", 2).stdout == "2\n"

        said = kept("down", status=1).stderr
        assert "WARNING: there" in said and "Kernel panic" in said
        assert not kept.qemus()


@pytest.mark.parametrize(
    "device, path, before",
    [
        ("hfi1", "sw/rdmavt/rdmavt.ko", b"RDMA Verbs Transport"),
        ("irdma-gen2", "hw/irdma/irdma.ko", b"Ethernet Protocol Driver"),
    ],
)
def test_reload(device, path, before, tmp_path):
    stock = stock_file("stable", f"kernel/drivers/infiniband/{path}")
    unsigned = stock.rpartition(b"~Module signature")[0]
    module, name = tmp_path / "my own.ko", path.rpartition("/")[2].removesuffix(".ko")
    module.write_bytes(unsigned.replace(before, before.upper()))
    taint = f"cat /sys/module/{name}/taint"
    with up(tmp_path, "--device", device) as kept:
        kept.sh("ibv_rc_pingpong & until ss -ltn | grep -q 18515; do :; done")
        said = kept("reload", "--module", module, status=1).stderr
        assert (
            "node1 could not reload: the adapter is in use by ibv_rc_pingpong" in said
        )
        kept.sh("pkill ibv_rc; while pgrep ibv_rc; do :; done")

        said = kept("reload", "--module", f"node2:{module}").stderr
        assert f"node2: loaded {module}, build id" in said
        assert [kept.sh(taint, "--node", k).stdout for k in (1, 2)] == ["\n", "E\n"]
        kept("reload", "--module", module)
        assert kept.sh(taint).stdout == "E\n"
        # The copy that is replaced does not stay in the guest's RAM.
        assert kept.sh(f"grep -c /{name}.ko /proc/mounts", "--node", 2).stdout == "1\n"
        pair = "hfi-sim-pair verbs-check -n 2"
        kept.sh(f"ssh node2 PATH=$PATH {pair} </dev/null & {pair} && wait $!")

        module.write_text("text")
        assert "is not an" in kept("reload", "--module", module, status=2).stderr
        kept("down")


def test_down_has_the_notes(tmp_path):
    with up(tmp_path, "--device", "hfi1", "--nodes", 1) as kept:
        kept.sh("cat /sys/class/infiniband/hfi1_0/tempsense")
        assert "does not model this: the thermal sensor" in kept("down").stderr


def test_it_outlives_its_terminal(tmp_path):
    kept = Kept(tmp_path)
    ours, theirs = pty.openpty()
    # The shell leads the session, so its group gets a hang-up when it ends.
    login = ["sh", "-c", f'exec "$@" <>{os.ttyname(theirs)} >&0 2>&0', "sh"]
    command = kept.words("up", "--device", "rxe", "--nodes", "1")
    subprocess.run([*login, *command], start_new_session=True, check=True)
    os.close(theirs)
    os.close(ours)
    try:
        kept.sh("true")
    finally:
        kept("down")


@pytest.mark.parametrize("victim", ["supervisor", "qemu"])
def test_dead_cluster_is_cleared(victim, tmp_path):
    with up(tmp_path, "--device", "rxe", "--nodes", 1) as kept:
        supervisor = int(kept.row()[1])
        command = kept.words("exec", "--", "sh", "-c", "echo up; sleep 999")
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, text=True, **pipes) as client:
            assert client.stdout.readline() == "up\n"
            pid = supervisor if victim == "supervisor" else kept.qemus()[0]
            os.kill(pid, signal.SIGKILL)
            assert client.wait(WAIT_SECONDS) in (1, 125)
            assert re.search("has died|stopped unasked", client.stderr.read())

        def is_cleared():
            hfi_sim("ls")
            return not (folders.cache() / "clusters" / kept.name).exists()

        wait_for(is_cleared)
    with up(tmp_path, "--device", "rxe", "--nodes", 1) as kept:
        kept("down")


def test_failed_start_leaves_nothing(user):
    assert "colour" in user.run("up", "--property", "colour=red", status=2)
    user.assert_tidy()
    launcher = user.start("up", "--cold")
    user.await_process(launcher, "qemu-system", 2)
    user.end(launcher, signal.SIGINT)
    assert not list(user.cache.glob("clusters/*"))
