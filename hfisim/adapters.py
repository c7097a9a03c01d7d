"""The devices that users can choose, each from its folder in adapters/."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import CHECKOUT
from .architectures import ARCHITECTURES, Architecture


@dataclass(frozen=True)
class Device:
    """docs/adding-a-device.md explains the manifest's fields."""

    folder: Path
    architecture: Architecture
    architectures: Sequence[str]
    link_layer: str
    guests: Sequence[str]
    provider: str
    drivers: Sequence[str]
    services: Sequence[str]
    qemu_type: str | None = None
    needs: str = ""
    unload_with: str = ""
    perftest_option: str = ""

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def guest(self) -> str:
        return self.guests[0]


def _read(manifest: Path) -> Device:
    entries = tomllib.loads(manifest.read_text())
    fields: dict[str, Any] = {
        key.replace("-", "_"): tuple(value) if isinstance(value, list) else value
        for key, value in entries.items()
    }
    return Device(manifest.parent, ARCHITECTURES[fields["architectures"][0]], **fields)


DEVICES = {
    manifest.parent.name: _read(manifest)
    for manifest in sorted(CHECKOUT.glob("adapters/*/adapter.toml"))
}
MODELS = [name for name, device in DEVICES.items() if device.qemu_type]
DEFAULT = DEVICES["hfi1"]


def modules_for(architecture: Architecture) -> list[str]:
    """All that a node of that processor may load before its job."""
    devices = [d for d in DEVICES.values() if architecture.name in d.architectures]
    return sorted({name for d in devices for name in (*d.drivers, *d.services)})
