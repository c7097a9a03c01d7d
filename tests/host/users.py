"""A user with a cache and a TMPDIR of their own, whose processes can be told apart."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

import pytest

from hfisim.images import cache
from launcher import HFI_SIM, WAIT_SECONDS, wait_for

LAST_WORDS = {SIGINT: "interrupted", SIGTERM: "terminated", SIGHUP: "hung up"}


# Whoever runs the tests may ignore some. env takes no program with a "=" in its path.
WITH_SIGNALS = ("env", "--default-signal", "setpriv", "--")


class User:
    def __init__(self, home):
        self.home = home
        self.cache = home / "cache/hfi-sim"
        self.tmp = home / "tmp"
        self.program = [HFI_SIM]
        self.env = os.environ | {"XDG_CACHE_HOME": str(self.cache.parent)}
        self.env |= {"TMPDIR": str(self.tmp), "MISHAP": str(home)}
        self.env.pop("PYTHONUNBUFFERED", None)
        self.launchers = []
        self.tmp.mkdir()

    def borrow(self, entries, into=None):
        for entry in entries:
            link = (into or self.cache) / entry.relative_to(cache.root())
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(entry)

    def forget(self, kind):
        shutil.rmtree(self.cache / kind)

    def start(self, *arguments, **streams):
        """In a process group of its own, as a shell would start it."""
        path = self.home / f"said-{len(self.launchers)}"
        with path.open("w") as file:
            launcher = subprocess.Popen(
                [*WITH_SIGNALS, *self.program, *map(str, arguments)],
                env=self.env,
                start_new_session=True,
                **{"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
                | streams,
            )
        launcher.said = lambda: path.read_text(errors="surrogateescape")
        self.launchers.append(launcher)
        return launcher

    def await_(self, launcher, condition):
        wait_for(lambda: launcher.poll() is not None or condition())
        assert launcher.poll() is None, launcher.said()

    def finish(self, launcher, status=0):
        assert launcher.wait(WAIT_SECONDS) == status, launcher.said()
        for python in ("Traceback", "Exception", "Errno"):
            assert python not in launcher.said()
        return launcher.said()

    def run(self, *arguments, status=0, **streams):
        return self.finish(self.start(*arguments, **streams), status)

    def processes(self):
        """The name of each that descends from a launcher of ours, by its id."""
        found = {}
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"MISHAP={self.home}\0".encode() in path.read_bytes():
                    name = path.with_name("comm").read_text().strip()
                    found[int(path.parent.name)] = name
        return found

    def await_process(self, launcher, name, count=1):
        def are_there():
            return sum(name in each for each in self.processes().values()) >= count

        self.await_(launcher, are_there)

    def end(self, launcher, number):
        """A terminal signals the whole group, and `kill` only the launcher."""
        (os.killpg if number in (SIGINT, SIGHUP) else os.kill)(launcher.pid, number)
        said = self.finish(launcher, -number)
        wait_for(lambda: not self.processes())
        if number != SIGKILL:
            assert said.endswith(f"hfi-sim: {LAST_WORDS[number]}\n")
            self.assert_tidy()
        return said

    def assert_tidy(self):
        assert not self.processes()
        assert not list(self.tmp.iterdir())
        assert not list(self.cache.glob("*/partial"))
        assert not list(self.cache.glob("apt/**/*.deb"))


@contextlib.contextmanager
def small_disk(user, folder):
    """A tmpfs that only the user's launchers see. Yields our own way into it."""
    mount = 'mount -t tmpfs -o size=64m small "$0" && echo mounted && read _'
    folder.mkdir(exist_ok=True)
    with subprocess.Popen(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip("this host allows no private mount namespace")
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount"]
        user.program = [*enter, "--preserve-credentials", HFI_SIM]
        yield Path(f"/proc/{holder.pid}/root{folder}")


def leave_free(disk, kibibytes):
    size = shutil.disk_usage(disk).free - kibibytes * 1024
    with (disk / "ballast").open("w") as file:
        os.posix_fallocate(file.fileno(), 0, size)
