"""Starting, steering and reading workflow runs."""

from collections.abc import Sequence
from typing import Any, TypeVar, overload
from uuid import uuid4

from ..calls.commands import Commands, refused
from ..calls.session import arguments
from ..core.errors import BadInput
from ..core.models import Page, Workflow, WorkflowResult, WorkflowStatus
from ..core.paging import page, read_cursor, write_cursor
from ..core.values import Serial
from .definitions import WorkflowType

In = TypeVar("In")


class Runs(Commands):
    @overload
    async def start_workflow(
        self, type: str, input: Any = None, *, id: str | None = None
    ) -> WorkflowResult: ...
    @overload
    async def start_workflow(
        self, type: WorkflowType[None, Any], *, id: str | None = None
    ) -> WorkflowResult: ...
    @overload
    async def start_workflow(
        self, type: WorkflowType[In, Any], input: In, *, id: str | None = None
    ) -> WorkflowResult: ...
    async def start_workflow(
        self, type: str | WorkflowType[Any, Any], input: Any = None, *, id: str | None = None
    ) -> WorkflowResult:
        """Start a run. A type given by name must have been recorded by a worker."""
        id = str(uuid4()) if id is None else id
        try:
            if isinstance(type, WorkflowType):
                clean = arguments({"type": type.name, "id": id})
                clean |= {"input": type.store(input), "roles": type.roles}
            else:
                clean = arguments({"type": type, "input": input, "id": id})
        except BadInput as error:
            return refused(error).carrying(WorkflowResult, Workflow)
        return (await self._submit("start", {"detail": clean})).carrying(WorkflowResult, Workflow)

    async def terminate_workflow(self, id: str) -> WorkflowResult:
        """End a run, its pending rows and its children, in one commit."""
        return (await self._write("terminate", {"id": id})).carrying(WorkflowResult, Workflow)

    async def retry_workflow(self, id: str) -> WorkflowResult:
        """Continue a failed run from the step, wait or child that failed it."""
        return (await self._write("retry", {"id": id})).carrying(WorkflowResult, Workflow)

    async def workflow(self, id: str) -> Workflow | None:
        """One run, or None if the caller can see none with this id."""
        return (await self.workflows_by_id([arguments({"id": id})["id"]])).get(id)

    async def workflows_by_id(self, ids: Sequence[str]) -> dict[str, Workflow]:
        """The visible runs among `ids`, in one statement."""
        runs = await self._read(list[Workflow], "read_runs", arguments({"workflow_ids": ids})["workflow_ids"])
        return {run.id: run for run in runs}

    async def workflows(
        self,
        *,
        type: str | None = None,
        status: WorkflowStatus | None = None,
        first: int = 50,
        after: str | None = None,
    ) -> Page[Workflow]:
        """A page of runs, newest first."""
        first = arguments({"first": first})["first"]
        place = read_cursor("workflows", Serial, after)
        runs = await self._read(
            list[Workflow], "search_runs", arguments(type=type, status=status), first + 1, place
        )
        return page(runs, first, lambda run: write_cursor("workflows", run.number))

    async def count_workflows(self, *, type: str | None = None, status: WorkflowStatus | None = None) -> int:
        """How many runs `workflows` would list."""
        return await self._read(int, "count_runs", arguments(type=type, status=status))
