"""Starting from a snapshot: what is fresh, what still counts, and bad snapshots."""

import json
import os
import re
import subprocess
import time
from signal import SIGINT, SIGKILL

import pytest

from hfisim import Cluster
from hfisim.cluster import snapshot_files
from launcher import HFI_SIM, hfi_sim, stock_file, wait_for
from users import leave_free, small_disk

ALONE = ("run", "--nodes", 1)
RDMAVT = "kernel/drivers/infiniband/sw/rdmavt/rdmavt.ko"


def saves(said):
    return said.count("saving a snapshot")


def test_each_node_is_fresh():
    unique = """
        head -c 16 /dev/urandom | od -An -tx1; cat /proc/sys/kernel/random/boot_id
        python3 -c 'import os; print(os.getrandom(16).hex())'
    """
    own = "uname -n; cat /sys/class/net/eth0/address /sys/class/infiniband/*/node_guid"
    with Cluster(device="irdma-gen2") as cluster:
        first, second = cluster.nodes
        drawn = cluster.succeed(unique + own)
        first.ctl("kill", 2)
        first.ctl("start", 2)
        drawn.append(second.succeed(unique))
        before = time.time()
        now = float(second.succeed("date +%s.%N"))
        # Its clock was set a message's journey ago, and cannot be ahead.
        assert before - 5 < now < time.time() + 0.01
        log = (cluster.output / "node2.kernel.log").read_text()
    lines = "".join(drawn).splitlines()
    assert len(set(lines)) == len(lines) == 15
    # Each start has the boot's log, and a probe of its own.
    assert log.count("Linux version") == log.count("ice 0000:00:10.0: enabling") == 2


def test_generator_is_reseeded_before_the_probe():
    """The kernel soon does that itself, so the numbers that a job draws cannot tell."""
    probes = "kprobe_event=p,crng_reseed;p,pci_rescan_bus"
    job = ["--", "cat", "/sys/kernel/tracing/trace"]
    trace = hfi_sim(*ALONE, "--device", "rxe", "--append", probes, *job).stdout
    assert re.search(r"(?s)hfi-sim-agent-1 [^\n]*crng_reseed.*pci_rescan_bus", trace)


def test_module_and_its_options_cost_no_boot(user):
    assert saves(user.run("setup")) == 2
    (user.home / "vt.ko").write_bytes(stock_file("stable", RDMAVT))
    show = ["--", "cat", "/sys/module/hfi1/parameters/num_sdma"]
    for options, value in (
        ([], 0),
        (["--module-option", "hfi1.num_sdma=2"], 2),
        (["--module", user.home / "vt.ko"], 0),
    ):
        said = user.run(*ALONE, *options, *show)
        assert said.endswith(f"\n{value}\n") and not saves(said)
    assert "loaded " in said

    # These need another kernel command line, or another machine.
    assert saves(user.run("setup", "--module-option", "printk.time=1")) == 2
    assert saves(user.run("setup", "--memory", "512M")) == 2
    # The booted guest serves another device.
    assert saves(user.run("setup", "--device", "irdma-gen2")) == 1


def test_cold_start_uses_no_snapshot(user):
    user.run(*ALONE, "--cold", "--output", user.home, "--", "true")
    assert not (user.cache / "snapshots").exists()
    log = (user.home / "node1.kernel.log").read_text()
    assert log.index("pci 0000:00:10.0") < log.index("Run /init")


def test_log_of_the_boot_counts(user):
    # The kernel prints its command line.
    run = [*ALONE, "--device", "rxe", "--append", "a\nWARNING: of the boot"]
    said = user.run(*run, "--", "echo", "ran", status=1)
    assert "\nran\n" in said and "reported a fault: WARNING: of the boot" in said
    # It may have been a chance, which is not to fail every later run.
    assert not list(user.cache.glob("snapshots/*"))

    user.run(*run, "--ignore-log", "of the boot", "--", "true")
    said = user.run(*run, "--", "true", status=1)
    assert "reported a fault: WARNING: of the boot" in said and not saves(said)
    assert not list(user.cache.glob("snapshots/*"))


def test_guest_that_does_not_boot(user):
    said = user.run(*ALONE, "--append", "rdinit=/absent", "--", "true", status=125)
    assert "Kernel panic" in said
    assert not list(user.cache.glob("snapshots/*"))
    user.assert_tidy()


def test_bad_snapshot_is_made_anew(user):
    run = [*ALONE, "--device", "rxe", "--", "true"]
    user.run(*run)
    loaded = max(user.cache.glob("snapshots/*"), key=os.path.getmtime)
    os.truncate(loaded / "ram", 1 << 20)
    assert saves(user.run(*run)) == 1

    # One that looks whole, and that QEMU cannot load.
    os.truncate(loaded / "state", 4096)
    snapshot_files.seal(loaded, loaded.name)
    assert saves(user.run(*run)) == 2
    assert not saves(user.run(*run))

    # Likewise the one from which another is to be made.
    base = min(user.cache.glob("snapshots/*/state"), key=os.path.getmtime).parent
    os.truncate(base / "state", 4096)
    snapshot_files.seal(base, base.name)
    assert "once it has booted" in user.run("setup")
    user.assert_tidy()


@pytest.mark.parametrize("number", [SIGINT, SIGKILL], ids=lambda each: each.name)
def test_signal_while_one_is_made(user, number):
    run = [*ALONE, "--device", "rxe", "--", "true"]
    launcher = user.start(*run)
    user.await_process(launcher, "qemu-system")
    user.end(launcher, number)
    assert saves(user.run(*run))
    user.assert_tidy()


def test_no_room_for_one(user, entries):
    with small_disk(user, user.cache) as disk:
        user.borrow(entries, disk)
        leave_free(disk, 30_000)
        said = user.run(*ALONE, "--", "true", status=125)
        assert f"{user.cache} is full: make room, or change XDG_CACHE_HOME" in said
        user.cache = disk
        user.assert_tidy()
        assert not list(disk.glob("snapshots/*"))


def test_only_a_running_machine_skips_time():
    """SeaBIOS finds nothing to boot, and idles."""
    hfi_sim("qemu", "--version")
    machine = "-machine q35 -nodefaults -display none -S -qmp stdio -device hfi-sim"
    clock = ["-device", "rdma-sim-clock,id=clock,skip-ms=20000"]
    with subprocess.Popen(
        [HFI_SIM, "qemu", *machine.split(), *clock],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as qemu:

        def ask(command, **arguments):
            request = json.dumps({"execute": command, "arguments": arguments})
            print(request, file=qemu.stdin, flush=True)
            replies = (
                line for line in qemu.stdout if re.match('{"(return|error)', line)
            )
            return json.loads(next(replies))["return"]

        try:
            ask("qmp_capabilities")
            time.sleep(0.2)
            assert ask("qom-get", path="clock", property="skip-ms") == 20000
            ask("cont")
            # Only a leap uses any of it up.
            wait_for(lambda: not ask("qom-get", path="clock", property="skip-ms"))
        finally:
            qemu.kill()
