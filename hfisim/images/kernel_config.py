"""The options that a guest's kernel needs, from guest/kernel-config and adapters/."""

import re
from collections.abc import Iterable, Mapping

from .. import CHECKOUT
from ..adapters import Device

FRAGMENTS = CHECKOUT / "guest/kernel-config"


def parse(text: str) -> dict[str, str]:
    return dict(re.findall(r"^(CONFIG_\w+)=(\S*)", text, re.MULTILINE))


def _fragments(names: Iterable[str]) -> str:
    return "\n".join((FRAGMENTS / f"{name}.config").read_text() for name in names)


def required(device: Device, iommu: bool) -> str:
    machine = device.architecture.name
    own = (device.folder / "kernel.config").read_text()
    extra = [_fragments([f"{machine}-iommu"])] if iommu else []
    return "\n".join([_fragments([machine, "base"]), own, *extra])


def recommended(device: Device) -> str:
    return required(device, iommu=True) + "\n" + _fragments(["optional"])


def missing(config: Mapping[str, str], wanted: Iterable[str]) -> list[str]:
    """A bare name may be built in or a module. NAME=m must be a module."""

    def is_met(name: str, _: str, value: str) -> bool:
        return config.get(name) in ([value] if value else ["y", "m"])

    return [each for each in wanted if not is_met(*each.partition("="))]
