"""What a node boots: a stock guest, with the user's own parts in it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..options import NodeOptions
from . import kernel, kernel_config, own_kernel, own_rdma_core, rootfs


@dataclass(frozen=True)
class Guest:
    kernel: kernel.Kernel
    root: rootfs.Rootfs
    modules: Sequence[own_kernel.Module]
    rdma_core: own_rdma_core.RdmaCore | None

    @property
    def versions(self) -> dict[str, str]:
        stock = self.root.versions
        return {
            "linux": self.kernel.release,
            "rdma-core": self.rdma_core.version
            if self.rdma_core
            else stock["rdma-core"],
            "perftest": stock["perftest"],
        }


def _kernel(node: NodeOptions, iommu: bool) -> kernel.Kernel:
    architecture = node.device.architecture
    if not node.kernel:
        return kernel.prepare(node.guest, architecture)
    own = own_kernel.prepare(node.kernel, architecture)
    needed = kernel_config.required(node.device, iommu)
    own_kernel.require_options(own, needed, node.device.name)
    return own


def prepare(node: NodeOptions, iommu: bool) -> Guest:
    # The user's parts first, so that a mistake in one is refused at once.
    prefix = node.rdma_core
    rdma_core = own_rdma_core.inspect(prefix, node.device) if prefix else None
    linux = _kernel(node, iommu)
    modules = [own_kernel.module(path, linux) for path in node.modules]
    root = rootfs.prepare(
        node.packages, node.device.architecture, newest_rdma_core=node.guest == "latest"
    )
    last_of_each = {module.name: module for module in modules}
    return Guest(linux, root, list(last_of_each.values()), rdma_core)
