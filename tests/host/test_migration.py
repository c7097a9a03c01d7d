"""Migration and snapshots are refused by name, and the guest runs on."""

import json
import socket
import subprocess

import pytest

from hfisim.adapters import DEVICES, MODELS
from launcher import HFI_SIM, LIMIT_SECONDS, hfi_sim

JOB = """
    source /run/hfi-sim/lib/life-cycle.sh
    start_check
    await_packets 50
    on 1 echo under way
    on 1 await eval '[[ $(hfi-sim-ctl fault) ]]'
    await_packets 50
    hfi-sim-ctl barrier
    finish_check
"""


def requests(folder):
    shell = "human-monitor-command"
    commands = [
        ("qmp_capabilities", {}),
        ("migrate", {"uri": f"file:{folder}/state"}),
        (shell, {"command-line": "savevm"}),
        ("query-status", {}),
    ]
    return [json.dumps({"execute": name, "arguments": each}) for name, each in commands]


def assert_refused(lines, device, status):
    replies = (json.loads(line) for line in lines)
    answers = (each for each in replies if "return" in each or "error" in each)
    _, migration, snapshot, state = (next(answers) for _ in range(4))
    for text in (migration["error"]["desc"], snapshot["return"]):
        assert "non-migratable device" in text
        assert DEVICES[device].qemu_type in text
    assert state["return"]["status"] == status


@pytest.mark.parametrize("device", MODELS)
def test_refusal(device, tmp_path):
    machine = "-machine q35 -nodefaults -display none -S -qmp stdio -device"
    typed = "\n".join([*requests(tmp_path), '{"execute": "quit"}\n'])
    result = hfi_sim("qemu", *machine.split(), DEVICES[device].qemu_type, stdin=typed)
    assert_refused(result.stdout.splitlines(), device, "prelaunch")
    assert not list(tmp_path.iterdir())


@pytest.mark.long
@pytest.mark.parametrize("device", MODELS)
def test_traffic_goes_on(device, tmp_path):
    path = tmp_path / "qmp"
    command = [HFI_SIM, "run", "--device", device, "--timeout=600"]
    command += ["--qemu-arg=node1:-qmp"]
    command += [f"--qemu-arg=node1:unix:{path},server=on,wait=off"]
    with (
        subprocess.Popen(
            [*command, "--", "bash", "-c", JOB], stdout=subprocess.PIPE, text=True
        ) as launcher,
        socket.socket(socket.AF_UNIX) as monitor,
    ):
        assert "node1: under way\n" in launcher.stdout
        monitor.settimeout(LIMIT_SECONDS)
        monitor.connect(str(path))
        monitor.sendall("\n".join([*requests(tmp_path), ""]).encode())
        assert_refused(monitor.makefile(), device, "running")
        # This tells the job. QEMU would name a shared folder as its reason instead.
        rule = {"path": "rdma0", "property": "add-fault", "value": "count"}
        monitor.sendall(json.dumps({"execute": "qom-set", "arguments": rule}).encode())
        assert launcher.wait(LIMIT_SECONDS) == 0
