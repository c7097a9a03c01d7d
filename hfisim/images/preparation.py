"""From options to all that their nodes run."""

from .. import VERSION
from ..options import Options
from . import build, guests, stock

Prepared = list[tuple[guests.Guest, build.Products]]


def prepare(options: Options) -> Prepared:
    """Return what each node runs."""
    nodes = options.nodes
    # Guests first: a wrong package name then fails in seconds, not minutes.
    chosen = [guests.prepare(node, options.iommu) for node in nodes]
    kinds = [(node.device.architecture, node.sanitizer) for node in nodes]
    built = {kind: build.products(*kind) for kind in set(kinds)}
    return list(zip(chosen, map(built.__getitem__, kinds), strict=True))


def host_versions(options: Options, products: build.Products) -> dict[str, str]:
    return {"hfi-sim": VERSION, "qemu": stock.banner(options.qemu or products.qemu)}
