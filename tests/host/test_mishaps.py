"""Signals, full disks, failed downloads, two first runs at once, and awkward paths.

Each case has a cache and a TMPDIR of its own. The cache has links to those entries
of the real one that the case leaves alone.
"""

import contextlib
import fcntl
import os
import pty
import shutil
import socket
import subprocess
import sys
import termios
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

import pytest

import mirror as mock
from hfisim import CHECKOUT, folders
from hfisim.images import build, cache
from launcher import HFI_SIM, stock_file, wait_for
from users import LAST_WORDS, leave_free, small_disk

AWKWARD = """a b,c=d 'e' "f" $g é"""
ONE_NODE = ("run", "--nodes", 1)
# The mirror's kernel is empty, and so makes no snapshot.
SETUP = ("setup", "--cold")
RDMAVT = "kernel/drivers/infiniband/sw/rdmavt/rdmavt.ko"
long = pytest.mark.long


@pytest.fixture(scope="module")
def mirrored(tmp_path_factory):
    return mock.content(tmp_path_factory.mktemp("mirror"))


@pytest.fixture
def mirror(user, mirrored):
    """The user's next `setup` fetches a kernel from it."""
    user.forget("kernel")
    (user.home / "apt.conf").write_text(mock.APT_CONF)
    with mock.serving(mirrored) as server:
        user.env["HFI_SIM_MIRROR"] = server.url
        user.env["APT_CONFIG"] = str(user.home / "apt.conf")
        yield server


def assert_setup_works(user):
    assert user.run(*SETUP).endswith("hfi-sim: ready\n")
    assert [path.read_text() for path in user.cache.glob("kernel/*/release")] == [
        "6.99.0"
    ]
    user.assert_tidy()


def signals(*quick):
    """The others are for --long."""
    return pytest.mark.parametrize(
        "number",
        [
            pytest.param(each, id=each.name, marks=[] if each in quick else [long])
            for each in (*LAST_WORDS, SIGKILL)
        ],
    )


every_signal = signals(*LAST_WORDS, SIGKILL)


@every_signal
def test_signal_during_a_boot(user, number):
    launcher = user.start("perftest", "--cold", "ib_write_bw")
    user.await_process(launcher, "qemu-system", 2)
    user.end(launcher, number)
    user.run("run", "--dry-run", "--", "true")
    user.assert_tidy()


@signals(SIGTERM)
def test_signal_during_a_job(user, number):
    output = user.home / "out"
    job = ["sh", "-c", "while echo working; do sleep 0.01; done"]
    launcher = user.start(*ONE_NODE, "--output", output, "--", *job)
    user.await_(launcher, lambda: "working" in launcher.said())
    user.end(launcher, number)
    assert (output / "node1.counters.json").exists() == (number != SIGKILL)


@signals(SIGINT, SIGKILL)
def test_signal_during_check(user, number):
    options = ["--cold", "--jobs", 2, "--junit", user.home / "junit"]
    launcher = user.start("check", *options, "core")
    user.await_process(launcher, "qemu-system", 3)
    user.end(launcher, number)
    assert 'tests="0"' in (user.home / "junit").read_text()
    # After a kill, the next launcher clears up.
    user.run("run", "--dry-run", "--", "true")
    user.assert_tidy()


@signals(SIGTERM)
def test_signal_during_bench(user, number):
    # This QEMU never boots, so only the signal can end the run.
    qemu = user.home / "qemu-system"
    qemu.write_text('#!/bin/sh\n[ "$1" = --version ] || exec sleep 9999\n')
    qemu.chmod(0o755)
    launcher = user.start("bench", "--device", "hfi1", "--qemu", qemu)
    user.await_process(launcher, "sleep")
    assert "median" in user.end(launcher, number) or number == SIGKILL


@signals(SIGINT, SIGKILL)
def test_signal_during_bare_udp(user, number):
    program = """if True:
        import sys
        from hfisim.bench import command, udp
        from hfisim.cli.main import main
        udp.SECONDS = udp.LIFETIME_SECONDS = 9999
        command.run = lambda _: udp.measure()
        sys.argv[1:] = ["bench"]
        main()
    """
    user.program = [sys.executable, "-c", program]
    user.env["PYTHONPATH"] = str(CHECKOUT)
    launcher = user.start()
    user.await_process(launcher, "python", 4)
    user.end(launcher, number)


@every_signal
def test_signal_during_a_download(user, mirror, number):
    mirror.fault = "stall"
    launcher = user.start(*SETUP)
    user.await_(launcher, lambda: mirror.downloads)
    user.end(launcher, number)
    mirror.fault = None
    assert_setup_works(user)


# In place of QEMU's. Its compiler waits for a source that is a pipe.
CONFIGURE = """\
#!/bin/sh
cat >build.ninja <<END
rule cc
  command = gcc -xc $MISHAP/qemu.c -o \\$out
build qemu-system-x86_64: cc
END
"""


def stand_in_for_qemu(user):
    """Our own build files run as they are, on a tree that takes no time."""
    with build.workspace() as space:
        own = user.cache / "source" / space.inputs.name
        grafted = ("meson*", "[ht]*/**/meson.build", "hw/Kconfig", "accel/tcg/cputlb.c")
        for pattern in ("VERSION", *grafted):
            for path in space.qemu_source.glob(pattern):
                copy = own / path.relative_to(space.inputs)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy)
    (own / "qemu/configure").write_text(CONFIGURE)
    (own / "qemu/configure").chmod(0o755)
    user.borrow([space.inputs / "tools", *cache.root().glob("sysroot/*")])
    user.forget("build")


@signals(SIGKILL)
def test_signal_during_a_build(user, number):
    stand_in_for_qemu(user)
    source = user.home / "qemu.c"
    os.mkfifo(source)
    launcher = user.start(*SETUP)

    def is_read():
        with contextlib.suppress(OSError):
            return writers.append(os.open(source, os.O_WRONLY | os.O_NONBLOCK)) or True

    writers = []
    user.await_(launcher, is_read)
    assert list(user.processes().values()).count("ninja") == 2
    user.end(launcher, number)
    os.close(*writers)

    source.unlink()
    source.write_text("int main(void) { return 42; }\n")
    user.run("qemu", status=42)
    user.assert_tidy()


def test_closed_terminal(user):
    ours, theirs = pty.openpty()
    # The shell leads the session, and the launcher takes its place.
    user.program = ["sh", "-c", f'exec "$@" <>{os.ttyname(theirs)} >&0 2>&0', "sh"]
    launcher = user.start(HFI_SIM, "shell", "--cold")
    user.await_process(launcher, "qemu-system", 2)
    os.close(theirs)
    os.close(ours)
    user.finish(launcher, -SIGHUP)
    user.assert_tidy()


def test_nohup(user, mirror):
    mirror.fault = "stall"
    user.program = ["nohup", HFI_SIM]
    launcher = user.start(*SETUP)
    user.await_(launcher, lambda: mirror.downloads)
    os.killpg(launcher.pid, SIGHUP)
    mirror.released.set()
    assert "ready" in user.finish(launcher)


@long
def test_signal_while_nobody_reads(user):
    launcher = user.start(*ONE_NODE, "--", "yes", stdout=subprocess.PIPE)

    def is_full():
        unread = fcntl.ioctl(launcher.stdout, termios.FIONREAD, bytes(4))
        return int.from_bytes(unread, "little") > 60000

    user.await_(launcher, is_full)
    launcher.terminate()
    user.finish(launcher, -SIGTERM)
    wait_for(lambda: not user.processes())


def test_only_abandoned_folders_are_removed(user, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(user.tmp))
    (user.tmp / "hfi-sim-results").mkdir()
    with folders.temporary() as in_use:
        shutil.copytree(in_use, user.tmp / "hfi-sim-abandoned")
        user.run("run", "--dry-run", "--", "true")
        assert set(user.tmp.iterdir()) == {in_use, user.tmp / "hfi-sim-results"}


def test_pruning_leaves_no_half_entry(tmp_path, monkeypatch):
    for age, name in enumerate(["old", "new"]):
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (age, age))
    with monkeypatch.context() as killed, pytest.raises(SystemExit):
        killed.setattr(shutil, "rmtree", lambda *_, **__: sys.exit())
        cache.prune(tmp_path, 1)
    assert not (tmp_path / "old").exists()
    cache.prune(tmp_path, 1)
    assert os.listdir(tmp_path) == ["new"]


@pytest.mark.parametrize(
    "fault, victim, words",
    [
        ("lose", ".deb", "404"),
        ("truncate", ".deb", "Failed to fetch"),
        ("corrupt", ".deb", "Hash Sum mismatch"),
        ("corrupt", "Packages", "Hash Sum mismatch"),
    ],
)
def test_failed_download(user, mirror, fault, victim, words):
    mirror.fault, mirror.victim = fault, victim
    said = user.run(*SETUP, status=125)
    assert "set HFI_SIM_MIRROR" in said
    assert words in said
    assert words in (user.cache / "logs/apt-get.log").read_text()
    user.assert_tidy()
    mirror.fault = None
    assert_setup_works(user)


@pytest.fixture
def refusing_url():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def test_another_mirror_is_used_at_once(user, mirror, refusing_url):
    assert_setup_works(user)
    user.forget("kernel")
    user.env["HFI_SIM_MIRROR"] = refusing_url
    said = user.run(*SETUP, status=125)
    assert "Connection refused" in said
    assert "set HFI_SIM_MIRROR" in said
    user.env["HFI_SIM_MIRROR"] = mirror.url
    assert_setup_works(user)


@pytest.mark.parametrize("first_dies", [False, True])
def test_two_first_runs(user, mirror, first_dies):
    mirror.fault = "stall"
    first = user.start(*SETUP)
    user.await_(first, lambda: mirror.downloads)
    second = user.start(*SETUP)
    user.await_(second, lambda: "waiting for another hfi-sim" in second.said())
    if first_dies:
        first.kill()
        first.wait()
    mirror.released.set()
    assert ("fetching" in user.finish(second)) == first_dies
    user.finish(first, -SIGKILL if first_dies else 0)
    assert mirror.downloads == 1 + first_dies
    assert_setup_works(user)


# It runs out in the launcher, in a download, in apt itself, and in a copy.
@pytest.mark.parametrize("kibibytes", [0, 16, 1000, 3000])
def test_full_cache(user, entries, mirror, kibibytes):
    with small_disk(user, user.cache) as disk:
        user.borrow([each for each in entries if each.parent.name != "kernel"], disk)
        leave_free(disk, kibibytes)
        said = user.run(*SETUP, status=125)
        assert f"{user.cache} is full: make room, or change XDG_CACHE_HOME" in said
        assert "HFI_SIM_MIRROR" not in said
        user.cache = disk
        user.assert_tidy()
        (disk / "ballast").unlink()
        assert_setup_works(user)


def test_full_tmpdir(user):
    with small_disk(user, user.tmp) as disk:
        leave_free(disk, 16)
        said = user.run("run", "--", "true", status=125)
        assert f"{user.tmp} is full: make room, or change TMPDIR" in said
        assert len(said.splitlines()) == 2
        assert os.listdir(disk) == ["ballast"]


@pytest.mark.parametrize(
    "kibibytes, line",
    [
        (0, "run -- true"),
        (0, "check core"),
        # Only QEMU meets the end of the disk, and says nothing of it.
        (8, "run --nodes 1 --device rxe -- true"),
        pytest.param(200, "perftest --pcap ib_write_bw -n 50", marks=long),
        pytest.param(24, "check core", marks=long),
    ],
)
def test_full_output(user, kibibytes, line):
    command, *rest = line.split()
    output = user.home / "out"
    with small_disk(user, output) as disk:
        leave_free(disk, kibibytes)
        said = user.run(command, "--output", output, *rest, status=125)
    assert f"{output} is full: make room, or change --output" in said
    user.assert_tidy()


@pytest.mark.parametrize("line", ["kernel-config", "run --nodes 1 -- yes"])
def test_full_standard_output(user, line):
    with open("/dev/full", "w") as full:
        said = user.run(*line.split(), status=125, stdout=full)
    assert "output: No space left on device" in said
    user.assert_tidy()


def test_awkward_paths(user, entries):
    top = user.home / AWKWARD
    share, output, script, module = (top / name for name in ("s", "o", "j", "m.ko"))
    user.tmp = user.home / "t ,'\""
    for folder in (share, user.tmp):
        folder.mkdir(parents=True)
    user.borrow(entries, top / "hfi-sim")
    user.env |= {"TMPDIR": str(user.tmp), "XDG_CACHE_HOME": str(top)}
    user.program = [copy_checkout(top / "checkout")]
    module.write_bytes(stock_file("stable", RDMAVT))
    (share / AWKWARD).write_text("shared\n")
    script.write_bytes(b"\xef\xbb\xbfcat \\\r\n  /share/*\r\nprintf 'a\rb' >cr\r\n")
    paths = ["--share", share, "--output", output, "--module", module, "--pcap"]
    said = user.run(*ONE_NODE, *paths, "--script", script)
    assert f"loaded {module}, " in said
    assert "\nshared\n" in said
    assert (share / "cr").read_bytes() == b"a\rb"
    assert {"node1.pcap", "node1.counters.json"} <= set(os.listdir(output))
    user.assert_tidy()


def copy_checkout(target):
    shutil.copytree(CHECKOUT, target, ignore=shutil.ignore_patterns(".git"))
    return target / "scripts/hfi-sim"


@long
def test_build_from_an_awkward_checkout(user):
    stand_in_for_qemu(user)
    (user.home / "qemu.c").write_text("int main(void) { return 42; }\n")
    user.program = [copy_checkout(user.home / AWKWARD)]
    user.run("qemu", status=42)


@long
def test_check_with_awkward_paths(user):
    top = user.home / (AWKWARD + "\udcff")
    (top / "mine").mkdir(parents=True)
    (top / "mine/a b.sh").write_text("# options: --nodes 1\necho ran >/share/proof\n")
    paths = ["--scenarios", top / "mine", "--share", top, "--output", top / "out"]
    user.run("check", *paths, "--junit", top / "junit", "--tap", top / "tap", "mine/")
    (top / "proof").unlink()
    user.program = ["sh", top / "out/mine/a b/repeat.sh"]
    user.run()
    assert (top / "proof").read_text() == "ran\n"


def test_download_with_an_awkward_tmpdir(user, mirror):
    user.tmp = user.home / "t ,'\""
    user.tmp.mkdir()
    user.env["TMPDIR"] = str(user.tmp)
    assert_setup_works(user)


def test_tmpdir_too_long_for_a_socket(user):
    user.tmp = user.home / ("x" * 100)
    user.tmp.mkdir()
    user.env["TMPDIR"] = str(user.tmp)
    launcher = user.start(*ONE_NODE, "--", "sleep", 999)
    user.await_process(launcher, "qemu-system")
    user.end(launcher, SIGTERM)


@pytest.mark.parametrize("character", " ,':")
def test_cache_in_which_qemu_cannot_be_built(user, mirror, character):
    user.env["XDG_CACHE_HOME"] = str(user.home / f"a{character}b")
    said = user.run(*SETUP, status=125)
    assert f"because of the {character!r} in that path: set XDG_CACHE_HOME" in said
    assert not mirror.downloads
