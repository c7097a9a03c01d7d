"""Clusters of QEMU guests with simulated RDMA adapters. docs/python.md is the guide."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import (
    ClusterError,
    CommandError,
    JobError,
    JobTimeoutError,
    SetupError,
    UsageError,
)

if TYPE_CHECKING:
    from .cluster import Cluster, Node, Process, Result

__all__ = [
    "Cluster",
    "ClusterError",
    "CommandError",
    "JobError",
    "JobTimeoutError",
    "Node",
    "Process",
    "Result",
    "SetupError",
    "UsageError",
]

_PACKAGE = Path(__file__).resolve().parent
# Or an installed copy of it, which pip puts inside the package.
CHECKOUT = _PACKAGE / "tree" if (_PACKAGE / "tree").is_dir() else _PACKAGE.parent
VERSION = (CHECKOUT / "VERSION").read_text().strip()


def __getattr__(name: str) -> object:
    """On first use, since `hfi-sim exec` and most runs of pytest need none of them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(".cluster", __name__), name)
