"""Durable waits in Postgres, and the workflows that park on them."""

from .caller import Caller
from .engine import Engine
from .errors import WaitrowError
from .models import Outcome
from .workflows.control import changed, first, now, sleep, start_child, workflow_id
from .workflows.definitions import workflow
from .workflows.errors import ChildFailed, PermanentError, StepFailed, WaitRefused
from .workflows.steps import current_step, step
from .workflows.waits import conditional, conditional_accumulator
from .workflows.worker import Worker

__all__ = [
    "Caller",
    "ChildFailed",
    "Engine",
    "Outcome",
    "PermanentError",
    "StepFailed",
    "WaitRefused",
    "WaitrowError",
    "Worker",
    "changed",
    "conditional",
    "conditional_accumulator",
    "current_step",
    "first",
    "now",
    "sleep",
    "start_child",
    "step",
    "workflow",
    "workflow_id",
]
