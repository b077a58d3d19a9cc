"""The fields of Query."""

from functools import partial
from typing import Annotated

from waitrow.engine import Caller
from waitrow.engine.core import models

from . import records, types
from .arguments import (
    After,
    Bucket,
    By,
    Domain,
    EntryKey,
    EventFilter,
    FacetKey,
    First,
    FormRole,
    OrderBy,
    RowFilter,
    Version,
    Window,
    WorkflowId,
)
from .declare import Call, Root, argument
from .enums import WorkflowStatus
from .pages import Connection
from .related import counted, page_of_rows, parts

query = Root("Query", "Reads. Whatever the caller may not see is absent from every list, count and link.")


@query.field(records.Caller)
async def me(call: Call) -> Caller:
    """The caller, as the token describes them."""
    return call.engine.caller


@query.field(types.Escalation | None)
async def escalation(call: Call, by: By) -> models.Escalation | None:
    """One row, or null if the caller can see none that `by` selects."""
    return await call.engine.escalation(by, include=parts(call))


@query.field(types.EscalationConnection)
async def escalations(
    call: Call, filter: RowFilter = None, order_by: OrderBy = None, first: First = 50, after: After = None
) -> Connection[models.Escalation]:
    """A page of the rows that match."""
    return await page_of_rows(call, filter, order_by, first, after)


@query.field(list[records.FacetCount])
async def facet_counts(
    call: Call, key: FacetKey, filter: RowFilter = None, first: First = 50
) -> list[models.FacetCount]:
    """How many matching rows have each value of a facet, commonest first. A list counts by element."""
    return await call.engine.facet_counts(key, filter, first=first)


@query.field(records.FacetStats)
async def facet_stats(call: Call, key: FacetKey, filter: RowFilter = None) -> models.FacetStats:
    """Aggregates over the matching rows on which a facet is a number."""
    return await call.engine.facet_stats(key, filter)


@query.field(list[str])
async def facet_keys(call: Call, filter: RowFilter = None) -> list[str]:
    """The names of the facets on the matching rows."""
    return await call.engine.facet_keys(filter)


@query.field(list[records.Queue])
async def queues(call: Call) -> list[models.Queue]:
    """The pending work of each role that the caller can see."""
    return await call.engine.queues()


@query.field(list[records.Activity])
async def activity(
    call: Call, filter: EventFilter = None, *, window: Window, bucket: Bucket
) -> list[models.Activity]:
    """Counts of events for each `bucket` of the last `window`, oldest first, empty ones included."""
    return await call.engine.activity(filter, window=window, bucket=bucket)


@query.field(types.EventConnection)
async def events(
    call: Call, filter: EventFilter = None, first: First = 50, after: After = None
) -> Connection[models.Event]:
    """A page of the last 7 days' events, newest first."""
    page = await call.engine.events(filter, first=first, after=after)
    return await counted(call, page, after, partial(call.engine.count_events, filter))


@query.field(str, batched=True)
async def event_cursor(call: Call) -> list[str]:
    """The end of the event log, taken before the query's other fields are read. Subscribe to `events`
    with it as `after` to get every change that they do not show."""
    return [await call.engine.event_cursor()]


@query.field(list[records.HeldWrite])
async def held_writes(
    call: Call, signal_key: Annotated[str, argument("The signal key that they were sent to.")]
) -> list[models.HeldWrite]:
    """What became of the caller's own early writes, in the order in which they arrived."""
    return await call.engine.held_writes(signal_key)


@query.field(records.Form | None)
async def form(call: Call, role: FormRole, version: Version = None) -> models.Form | None:
    """A version of a role's form."""
    return await call.engine.form(role, version)


@query.field(records.Knowledge | None)
async def knowledge(
    call: Call, domain: Domain, key: EntryKey, version: Version = None
) -> models.Knowledge | None:
    """A version of a knowledge entry. Only admins read these directly; others use `Escalation.lookup`."""
    return await call.engine.knowledge(domain, key, version)


@query.field(types.Workflow | None)
async def workflow(call: Call, id: WorkflowId) -> models.Workflow | None:
    """One run, or null if the caller can see none with this id."""
    return await call.engine.workflow(id)


@query.field(types.WorkflowConnection)
async def workflows(
    call: Call,
    type: Annotated[str | None, argument("Only runs of this workflow.")] = None,
    status: Annotated[WorkflowStatus | None, argument("Only runs with this status.")] = None,
    first: First = 50,
    after: After = None,
) -> Connection[models.Workflow]:
    """A page of runs, newest first."""
    page = await call.engine.workflows(type=type, status=status, first=first, after=after)
    return await counted(call, page, after, partial(call.engine.count_workflows, type=type, status=status))
