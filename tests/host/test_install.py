"""hfi-sim away from this checkout, run by a user who is not root."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from hfisim import CHECKOUT, VERSION
from hfisim.images import host
from launcher import LIMIT_SECONDS

NOBODY = 65534
pytestmark = pytest.mark.long


def run(*command, **options):
    result = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        timeout=LIMIT_SECONDS,
        **options,
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-6000:]
    return result.stdout


@pytest.fixture(scope="module")
def place():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def as_user(place):
    """One home for all cases, so that its guest is fetched once."""
    home = place / "home"
    home.mkdir()
    identity = {}
    if os.geteuid() == 0:
        os.chown(home, NOBODY, NOBODY)
        identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    env = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": ""}
    env["PATH"] = "/usr/local/bin:/usr/bin:/bin"
    return lambda *command: run(*command, cwd=home, env=env, **identity)


@pytest.fixture
def source(tmp_path):
    """The work tree as it is now, committed."""
    folder = tmp_path / "hfi-sim"
    listing = run("git", "ls-files", "-zco", "--exclude-standard", cwd=CHECKOUT)
    for name in listing.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *words, cwd=folder)
    return folder


def do_the_main_jobs(as_user, program):
    table = as_user(program, "perftest", "ib_write_bw")
    assert re.search(r"^ *65536 +5000 ", table, re.M)
    assert as_user(program, "check", "hfi1/probe").endswith("1 passed, 0 failed\n")
    assert "QEMU emulator version" in as_user(program, "--version")


def use_from_python(as_user, place, *python):
    """The guide's own example. Nothing tells pytest of the plugin."""
    example = shutil.copy(CHECKOUT / "docs/examples/test_rdma.py", place)
    report = as_user(*python, "-m", "pytest", "-p", "no:cacheprovider", example)
    assert " passed in " in report
    where = as_user(*python, "-c", "import hfisim; print(hfisim.CHECKOUT)")
    assert where.startswith(str(place))


def examine_prefix(as_user, place, prefix, site):
    program = prefix / "bin/hfi-sim"
    do_the_main_jobs(as_user, program)
    path = [f"PYTHONPATH={site}"] if site else []
    use_from_python(as_user, place, "env", *path, host.PYTHON)
    assert "missing" not in as_user(program, "doctor")
    assert not list(prefix.glob("bin/qemu*")) and not (prefix / "share/qemu").exists()

    for cpu in ("x86_64", "aarch64"):
        qemu = prefix / f"bin/hfi-sim-qemu-{cpu}"
        assert '"hns-sim"' in as_user(qemu, "-device", "help")
        folders = as_user(qemu, "-L", "help").splitlines()
        ours = [Path(each) for each in folders if each.startswith(str(prefix))]
        assert any((each / "bios-256k.bin").exists() for each in ours)

    (page,) = prefix.glob("share/man/man1/hfi-sim.1*")
    text = as_user("man", "--local-file", page)
    assert "EXIT STATUS" in text and "--junit FILE" in text

    def complete(*words):
        script = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); '
        script += '_hfi_sim "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"'
        file = prefix / "share/bash-completion/completions/hfi-sim"
        return as_user("bash", "-c", script, file, "hfi-sim", *words).split()

    assert complete("c") == ["check", "cp", "ctl", "clean"]
    assert complete("check", "--ju") == ["--junit"]
    assert complete("run", "--device", "ir") == ["irdma-gen2", "irdma-gen3"]


def test_meson_install(source, place, as_user):
    host.require(["man-db", "meson"])
    # Python looks there by itself.
    prefix = place / "home/.local"
    run("meson", "setup", "build", f"--prefix={prefix}", cwd=source)
    run("meson", "install", "-C", "build", cwd=source)
    shutil.rmtree(source)
    examine_prefix(as_user, place, prefix, None)
    shutil.rmtree(prefix)


def test_debian_package(source, place, as_user):
    """Unpacked, so that the host's own packages stay as they are."""
    host.require(["man-db", "meson", "debhelper", "dh-python", "build-essential"])
    run("dpkg-buildpackage", "--build=binary", "--no-sign", cwd=source)
    assert run("git", "status", "--short", cwd=source) == ""
    shutil.rmtree(source)
    package = source.with_name(f"hfi-sim_{VERSION}_amd64.deb")
    assert "libglib2.0" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, place / "package")
    prefix = place / "package/usr"
    examine_prefix(as_user, place, prefix, prefix / "lib/python3/dist-packages")


@pytest.fixture
def origin(source, place, as_user):
    """A git URL, which is the user's."""
    host.require(host.BUILD_PACKAGES)
    folder = Path(tempfile.mkdtemp(suffix=".git", dir=place))
    run("git", "clone", "--bare", source, folder)
    run("chown", "-R", f"--reference={place / 'home'}", folder)
    shutil.rmtree(source)
    return folder.as_uri()


def test_clone(origin, place, as_user):
    as_user("git", "clone", origin, "clone")
    do_the_main_jobs(as_user, place / "home/clone/scripts/hfi-sim")


@pytest.mark.parametrize("kind", ["checkout", "url"])
def test_pip(kind, origin, place, as_user):
    host.require(["python3-setuptools-whl", "python3-wheel-whl"])
    venv, checkout = place / f"home/venv-{kind}", place / "home/checkout"
    as_user(host.PYTHON, "-m", "venv", "--system-site-packages", venv)
    as_user("git", "clone", origin, checkout)
    offline = ["--no-index", "--find-links=/usr/share/python-wheels"]
    wanted = checkout if kind == "checkout" else f"git+{origin}"
    as_user(venv / "bin/pip", "install", *offline, wanted)
    assert as_user("git", "-C", checkout, "status", "--short") == ""
    shutil.rmtree(checkout)
    # Or the build of an earlier case would hide a file that the package lacks.
    shutil.rmtree(place / "home/.cache/hfi-sim/build", ignore_errors=True)
    do_the_main_jobs(as_user, venv / "bin/hfi-sim")
    use_from_python(as_user, place, venv / "bin/python")
