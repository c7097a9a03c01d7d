"""docs/hosts.md, in network namespaces that have no way out."""

import json
import os
import re
import shlex
import subprocess

import pytest

from hfisim import CHECKOUT
from hfisim.images import build, host
from launcher import HFI_SIM, LIMIT_SECONDS

PAGE = (CHECKOUT / "docs/hosts.md").read_text()
FABRIC, NAMESPACES, BRIDGE, TAP = re.findall(r"```\w*\n(.*?)```", PAGE, re.DOTALL)
ISOLATED = ["unshare", "--map-root-user", "--mount", "--net"]
# In place of QEMU. The launcher's adapter is its last two arguments.
WRAPPER = """#!/bin/bash
[[ $* =~ -name\\ node([12]) ]] || exec {qemu} "$@"
node=${{BASH_REMATCH[1]}} places=({places}) cable={cable}
cable=${{cable/node=1/addr=0x10,node=$node}}
cable=${{cable/tap1/tap$node}}
exec ip netns exec ${{places[node - 1]}} {qemu} "${{@:1:$# - 2}}" $cable
"""
JOB = """
set -e
[[ $HFI_SIM_DEVICE == hfi1 ]] || ip link set "$HFI_SIM_NETDEV" mtu {mtu}
source /run/hfi-sim/lib/scenario.sh
await ping_peer
check_bytes -n 5
"""
pytestmark = pytest.mark.long


def run(folder, device, places, cable, mtu, before="", after=""):
    """Return what was printed, and node 1's counters."""
    host.require(["iproute2"])
    if subprocess.call([*ISOLATED, "true"]) != 0:
        pytest.skip("this host allows no user namespace")
    qemu = shlex.quote(str(build.products().qemu))
    wrapper = folder / "qemu"
    wrapper.write_text(
        WRAPPER.format(qemu=qemu, places=places, cable=shlex.quote(cable))
    )
    wrapper.chmod(0o755)
    (folder / "job").write_text(JOB.format(mtu=mtu))
    options = ["--device", device, "--qemu", wrapper, "--output", folder]
    script = f'mount -t tmpfs run /run\n{NAMESPACES}{before}\n"$@"\n{after}'
    launcher = [HFI_SIM, "run", *options, "--timeout=300", "--script", folder / "job"]
    subprocess.run([HFI_SIM, "setup", "--device", device], check=True)
    said = subprocess.check_output(
        [*ISOLATED, "bash", "-ec", script, "bash", *launcher],
        env=os.environ | host.SBIN_ENV | {"SUDO_USER": ""},
        text=True,
        timeout=LIMIT_SECONDS,
    )
    return said, json.loads((folder / "node1.counters.json").read_text())["rdma0"]


@pytest.mark.parametrize(
    "device, model", [("hfi1", "hfi-sim"), ("irdma-gen2", "irdma-gen2-sim")]
)
def test_fabric_at_1500_bytes(device, model, tmp_path):
    cable = FABRIC.replace("hfi-sim", model)
    after = "ip netns exec alpha nstat -asz IpFragCreates"
    said, counters = run(tmp_path, device, "alpha beta", cable, 4200, after=after)
    assert re.search(r"^IpFragCreates +0 ", said, re.M)
    assert counters["wire-tx-datagrams"] > counters["wire-tx-packets"] > 100
    assert counters["drop-send-error"] == counters["drop-datagram-stray"] == 0


def test_taps_on_a_bridge(tmp_path):
    if not os.access("/dev/net/tun", os.W_OK):
        pytest.skip("this user cannot open /dev/net/tun")
    before = f"ip netns exec alpha bash -ec {shlex.quote(BRIDGE)}"
    _, counters = run(tmp_path, "irdma-gen2", "alpha alpha", TAP, 1500, before)
    assert counters["rx-ipv4-packets"] > 100
    assert counters["wire-tx-datagrams"] == 0
