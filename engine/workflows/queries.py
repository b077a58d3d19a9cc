"""Reading runs."""

from typing import Annotated

from typing_extensions import Doc

from ..calls.declare import link, query
from ..calls.selection import From
from ..core.cursors import After, First, read_cursor
from ..core.paging import Page
from ..core.values import Name, Serial
from ..search.filter import OrderField
from ..search.rows import ordered
from ..waits.row import Escalation
from .run import Workflow, WorkflowId, WorkflowStatus


@query
def workflow(id: WorkflowId) -> From[Workflow | None]:
    """One run, if the caller can see one with this id: its status, input and result."""
    return From("waitrow.run_by_id($who, $id)", id=id)


@query
def workflows(
    *,
    type: Annotated[Name | None, Doc("Only runs of this workflow.")] = None,
    status: Annotated[WorkflowStatus | None, Doc("Only runs with this status.")] = None,
    first: First = 50,
    after: After = None,
) -> From[Page[Workflow]]:
    """A page of the runs that the caller can see, newest first."""
    return From(
        "waitrow.search_runs($who, $filter, $after, $most)",
        cursor="waitrow.page_cursor('workflows', to_json($number))",
        total="waitrow.count_runs($who, $filter)",
        filter={"type": type, "status": status},
        first=first,
        after=read_cursor("workflows", Serial, after),
    )


@link(Workflow, "parent")
def _parent() -> From[Workflow | None]:
    """The run that started it, if the caller may see that."""
    return From("waitrow.run_by_id($who, $parent_id)")


@link(Workflow, "escalations")
def _escalations(first: First = 50, after: After = None) -> From[Page[Escalation]]:
    """The rows of its waits, oldest first."""
    return From(
        "waitrow.rows_of_run($who, $id, $after, $most)",
        total="(select count(*) from waitrow.rows_of_run($who, $id, null, null))",
        first=first,
        **ordered([{"field": OrderField.CREATED_AT}], after),
    )
