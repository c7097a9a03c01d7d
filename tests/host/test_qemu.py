"""The devices on QEMU's own command line."""

import re
import socket

import pytest

from launcher import hfi_sim

MACHINE = ("qemu", "-machine", "q35", "-nodefaults", "-display", "none", "-S")
DEVICE_TYPES = ["hfi-sim", "hns-sim", "irdma-gen2-sim", "irdma-gen3-sim"]


def refusal(device):
    hfi_sim("qemu", "--version")
    (line,) = hfi_sim(*MACHINE, "-device", device, status=1).stderr.splitlines()
    return line.partition(f"{device}: ")[2]


@pytest.mark.parametrize(
    "options, name, cause",
    [
        ("fabric=127.0.0.1", "fabric", "HOST:PORT"),
        ("fabric=127.0.0.1:9-3", "fabric", "9-3"),
        ("fabric=127.0.0.1:70000", "fabric", "70000"),
        ("fabric=127.0.0.1:7001-7100", "fabric", "64"),
        ("fabric=127.0.0.1:7001-7002,node=3", "node", "3"),
        ("node=0", "node", "0"),
        ("topology=ring", "topology", "ring"),
        ("sm=off", "sm", "topology=direct"),
        ("faults=explode", "faults", "explode"),
        ("pcap=/absent/file", "pcap", "No such file"),
    ],
)
def test_bad_property(options, name, cause):
    message = refusal(f"hfi-sim,{options}")
    assert f"property '{name}'" in message
    assert cause in message


def test_port_in_use():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        port = taken.getsockname()[1]
        message = refusal(f"hfi-sim,fabric=127.0.0.1:{port}+127.0.0.2:{port}")
    assert "property 'fabric'" in message
    assert "Address already in use" in message


def properties(device):
    text = hfi_sim("qemu", "-device", f"{device},help").stdout
    return dict(re.findall(r"^  ([\w-]+)=<[^>]*> *(.*)$", text, re.MULTILINE))


@pytest.mark.parametrize("device", DEVICE_TYPES)
def test_help_describes_each_property(device):
    of_any_pci_device = properties("pcie-root-port")
    ours = {k: v for k, v in properties(device).items() if k not in of_any_pci_device}
    assert {"fabric", "node", "link", "faults", "pcap"} <= set(ours)
    assert [name for name, text in ours.items() if not text.startswith("- ")] == []
