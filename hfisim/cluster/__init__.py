"""A running cluster. Everything here but the classes below runs in its event loop."""

from .cluster import Cluster
from .node import Node
from .process import Process, Result

__all__ = ["Cluster", "Node", "Process", "Result"]
