"""What is known of one boot of a node."""

import asyncio
import enum
import math
from dataclasses import dataclass, field

from . import clock
from .requests import Requests


class Phase(enum.IntEnum):
    STARTING = enum.auto()
    BOOTED = enum.auto()
    READY = enum.auto()
    # These two are a job's.
    RUNNING = enum.auto()
    DONE = enum.auto()
    ENDING = enum.auto()
    ENDED = enum.auto()
    SETTLING = enum.auto()
    SETTLED = enum.auto()
    STOPPING = enum.auto()


@dataclass(eq=False)
class Boot:
    """A node keeps them all, so that a reset erases no failure."""

    number: int
    began: float = field(default_factory=clock.now)
    phase: Phase = Phase.STARTING
    phase_began: float = field(default_factory=clock.now)
    job_status: int | None = None
    job_ended: float = math.inf
    # Of its part in what all nodes run together. It then reaches no more barriers.
    part_status: int | None = None
    # What went wrong between the launcher and the guest, other than the job.
    complaint: str = ""
    # It has panicked, hung or stopped, and the cause is on record.
    is_broken: bool = False
    was_loading: bool = False
    # The variables that name its first adapter.
    names: dict[str, str] = field(default_factory=dict)
    bringing_up: asyncio.Task[None] | None = None
    requests: Requests = field(default_factory=Requests)
