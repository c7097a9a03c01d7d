"""The devices that users can choose."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    name: str
    # None for Soft-RoCE, which runs on a virtio network card.
    qemu_type: str | None
    link_layer: str
    guest: str


DEVICES = {
    device.name: device
    for device in (
        Device("hfi1", "hfi-sim", "Omni-Path", "stable"),
        Device("rxe", None, "Ethernet", "stable"),
    )
}
