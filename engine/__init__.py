"""Durable waits in Postgres, and the workflows that park on them."""

from .core.caller import Caller
from .core.errors import WaitrowError
from .core.models import Outcome
from .engine import Engine
from .workflows.authoring.control import changed, first, now, sleep, start_child, workflow_id
from .workflows.authoring.steps import current_step, step
from .workflows.authoring.waits import conditional, conditional_accumulator
from .workflows.definitions import workflow
from .workflows.errors import ChildFailed, PermanentError, StepFailed, WaitRefused
from .workflows.runtime.worker import Worker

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
