"""One run of a workflow."""

from dataclasses import dataclass
from typing import Annotated, Any

from typing_extensions import Doc

from ..core.results import Result
from ..core.shapes import ID, Id, Sql
from ..core.values import Name
from ..core.words import Word

WorkflowId = Annotated[Name, ID, Doc("The run's id.")]


class WorkflowStatus(Word):
    """Where a run stands."""

    RUNNING = "Running, or ready for a worker."
    WAITING = "Parked on a row, a timer or a child."
    COMPLETED = "It returned a result."
    FAILED = "It raised an error. `retryWorkflow` continues it."
    TERMINATED = "It was ended from outside."
    QUEUED = "It waits for a place under its workflow's `limit`."


@dataclass(slots=True, kw_only=True)
class Workflow:
    """One run of a workflow."""

    id: Annotated[Id, Doc("The run's id.")]
    type: Annotated[str, Doc("The workflow's name.")]
    status: Annotated[WorkflowStatus, Doc("Where it stands.")]
    input: Annotated[Any | None, Doc("What it was started with.")]
    result: Annotated[Any | None, Doc("What it returned.")]
    error: Annotated[str | None, Doc("Why it failed.")]
    parent_id: Annotated[str | None, Sql("waitrow.run_id($row.parent)")]
    number: int


@dataclass(slots=True)
class WorkflowResult(Result):
    """How a write on a run ended."""

    workflow: Annotated[Workflow | None, Doc("The run.")] = None
