"""The devices that users can choose."""

from dataclasses import dataclass

from .architectures import AARCH64, HOST, Architecture


@dataclass(frozen=True)
class Device:
    name: str
    # None for Soft-RoCE, which runs on a virtio network card.
    qemu_type: str | None
    link_layer: str
    guest: str
    # rdma-core's name for it.
    provider: str
    # What it needs of a guest, if its own is the only one that has that.
    needs: str = ""
    architecture: Architecture = HOST


DEVICES = {
    device.name: device
    for device in (
        Device("hfi1", "hfi-sim", "Omni-Path", "stable", "hfi1verbs"),
        Device("irdma-gen2", "irdma-gen2-sim", "Ethernet", "stable", "irdma"),
        Device(
            "irdma-gen3",
            "irdma-gen3-sim",
            "Ethernet",
            "latest",
            "irdma",
            needs="Linux 6.18 or later and rdma-core 64 or later",
        ),
        Device(
            "hns",
            "hns-sim",
            "Ethernet",
            "stable",
            "hns",
            architecture=AARCH64,
        ),
        Device("rxe", None, "Ethernet", "stable", "rxe"),
    )
}
MODELS = [name for name, device in DEVICES.items() if device.qemu_type]
