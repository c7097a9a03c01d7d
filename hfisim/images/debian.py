"""Debian's packages, fetched and unpacked without root or the host's apt state."""

import contextlib
import os
import pwd
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..architectures import HOST, Architecture
from ..errors import SetupError
from ..steps import Command, Step
from . import cache, host

SUITE = "trixie"
BACKPORTS = f"{SUITE}-backports"
SOURCES = (
    f"deb MIRROR {SUITE} main non-free-firmware",
    f"deb-src MIRROR {SUITE} main",
    f"deb MIRROR {BACKPORTS} main",
    f"deb-src MIRROR {BACKPORTS} main",
)
# For the few programs that are too old in SUITE and its backports, or absent.
TESTING = "forky"
TESTING_SOURCES = (f"deb MIRROR {TESTING} main",)
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
HOST_SUITES = ("bookworm", "trixie", "forky", "oldstable", "stable", "testing", "sid")
LISTS_FRESH_SECONDS = 3600
# Not "doc": Debian keeps rdma-core's tests there.
UNUSED_FOLDERS = ("info", "locale", "man")

# The host's hooks would act on the host's own package state.
APT_CONF = """\
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Default-Release;
APT::Install-Recommends "false";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
"""


def mirror() -> str:
    if chosen := os.environ.get("HFI_SIM_MIRROR"):
        return chosen
    targets = host.output(
        ["apt-get", "indextargets", "--no-release-info"]
        + ["--format", "$(RELEASE) $(COMPONENT) $(REPO_URI)"]
    )
    for line in targets.splitlines():
        suite, component, uri = line.split(maxsplit=2)
        if suite in HOST_SUITES and component == "main" and "debian" in uri:
            return uri
    raise SetupError(
        "the host's apt sources name no Debian mirror: set HFI_SIM_MIRROR to one"
    )


class Archive:
    """apt, with private state in which no package is installed."""

    def __init__(self, step: Step, architecture: Architecture, testing: bool) -> None:
        state = cache.root() / "apt" / (architecture.debian + "-testing" * testing)
        self.sources = TESTING_SOURCES if testing else SOURCES
        self.step = step
        self.state = state
        self.stamp = state / "updated"
        self.downloads = state / "cache" / "archives"
        settings = {
            "Dir::State::Lists": state / "lists",
            "Dir::State::status": state / "status",
            "Dir::State::extended_states": state / "extended_states",
            "Dir::Cache": state / "cache",
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "empty",
            "Dir::Etc::Preferences": state / "empty" / "preferences",
            "Dir::Etc::PreferencesParts": state / "empty",
            "APT::Architecture": architecture.debian,
            "APT::Architectures": architecture.debian,
            "APT::Sandbox::User": pwd.getpwuid(os.geteuid()).pw_name,
        }
        self.options: Command = [
            "--config-file",
            state / "apt.conf",
            *(f"--option={name}={value}" for name, value in settings.items()),
        ]

    def update(self) -> None:
        wanted = cache.key(*self.sources, os.environ.get("HFI_SIM_MIRROR", ""))
        with contextlib.suppress(FileNotFoundError):
            age = time.time() - self.stamp.stat().st_mtime
            if age < LISTS_FRESH_SECONDS and self.stamp.read_text() == wanted:
                return
        self.stamp.unlink(missing_ok=True)
        for folder in ("lists/partial", "empty"):
            (self.state / folder).mkdir(parents=True, exist_ok=True)
        (self.state / "status").touch()
        (self.state / "apt.conf").write_text(APT_CONF)
        source = f"[signed-by={KEYRING}] {mirror()}"
        (self.state / "sources.list").write_text(
            "".join(line.replace("MIRROR", source) + "\n" for line in self.sources)
        )
        self._get(["update"])
        self.stamp.write_text(wanted)

    def _empty_downloads(self) -> None:
        shutil.rmtree(self.downloads, ignore_errors=True)
        (self.downloads / "partial").mkdir(parents=True)

    def _get(self, arguments: Command) -> None:
        self._empty_downloads()
        try:
            self.step.run(["apt-get", *self.options, *arguments], cwd=self.downloads)
        except SetupError as error:
            if "Failed to fetch" not in str(error) or "Error writing" in str(error):
                raise
            # The mirror may have moved on from our lists.
            self.stamp.unlink(missing_ok=True)
            raise SetupError(
                f"{error}\nA download failed: try again, or set HFI_SIM_MIRROR to "
                "another Debian mirror"
            ) from error

    def download(self, packages: Sequence[str]) -> list[Path]:
        """The files last until the archive's next use, or its end."""
        self._get(["download", "--", *packages])
        return sorted(self.downloads.glob("*.deb"))

    def unpack(
        self, packages: Sequence[str], root: Path, *, dependencies: bool
    ) -> dict[str, str]:
        """Unpack packages, without their scripts. Return their versions."""
        if dependencies:
            self._get(["install", "--download-only", "--yes", "--", *packages])
        else:
            self.download(packages)
        root.mkdir(parents=True, exist_ok=True)
        skip = [f"--exclude=./usr/share/{name}/*" for name in UNUSED_FOLDERS]
        unpack_one = (
            'echo "unpacking ${1##*/}"; '
            'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink "${@:2}"'
        )
        versions = {}
        # base-files goes first: it makes /bin and /lib links into /usr.
        for deb in sorted(
            self.downloads.glob("*.deb"),
            key=lambda deb: (not deb.name.startswith("base-files_"), deb.name),
        ):
            self.step.run(
                ["bash", "-o", "pipefail", "-c", unpack_one, "unpack", deb, *skip],
                cwd=root,
            )
            name, version, _ = deb.name.split("_")
            versions[name] = version.replace("%3a", ":")
        self._empty_downloads()
        return versions

    def unpack_source(self, package: str, target: Path) -> None:
        """Unpack a source package, with Debian's patches applied."""
        self._get(["source", "--download-only", package])
        (description,) = self.downloads.glob("*.dsc")
        self.step.run(["dpkg-source", "--no-copy", "-x", description, target])
        self._empty_downloads()

    def dependencies(self, package: str) -> list[str]:
        listing = self.step.run(
            ["apt-cache", *self.options, "depends", package], capture=True
        )
        return re.findall(r"^  Depends: (\S+)$", listing, re.MULTILINE)


@contextlib.contextmanager
def archive(
    step: Step, architecture: Architecture = HOST, *, testing: bool = False
) -> Iterator[Archive]:
    with cache.lock("apt"):
        opened = Archive(step, architecture, testing)
        try:
            opened.update()
            yield opened
        finally:
            shutil.rmtree(opened.downloads, ignore_errors=True)


def unpacked_program(root: Path, name: str) -> Command:
    """Runs a program of unpacked packages with their own libraries, not the host's."""
    libraries = root / "usr/lib/x86_64-linux-gnu"
    loader = libraries / "ld-linux-x86-64.so.2"
    return [loader, "--library-path", libraries, root / "usr/bin" / name]
