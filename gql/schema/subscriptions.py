"""The fields of Subscription."""

from functools import partial
from typing import Annotated, Any

from . import queries, records, types
from .arguments import Bucket, By, EventFilter, FacetKey, First, OrderBy, RowFilter, Window, WorkflowId
from .declare import Call, Root, argument
from .sources import PRUNING_SECONDS, TICK_SECONDS, Live, LiveRow, Log

subscription = Root(
    "Subscription",
    "`events` streams the log. Each other field is the query of the same name, kept live: it sends its "
    "value at once, and again whenever it differs.",
)


@subscription.field(types.Event)
async def events(
    call: Call,
    filter: EventFilter = None,
    after: Annotated[
        str | None, argument("An event's `cursor`, or `eventCursor`. The default is now.")
    ] = None,
) -> Log:
    """Every matching event, once, with each row's in order. With `after` it resumes on any server, with
    no gap."""
    return Log(filter, after)


@subscription.field(types.Escalation | None)
async def escalation(call: Call, by: By) -> Live:
    """One row, live. It is null until the row exists, stays with that row, and completes when it settles."""
    source = LiveRow(by)
    if "facet" in by:
        await source.read(call)  # Who may share the stream depends on the row that the facet picks now.
    return source


@subscription.field(types.EscalationConnection)
async def escalations(
    call: Call, filter: RowFilter = None, order_by: OrderBy = None, first: First = 50
) -> Live:
    """The first page of the rows that match, live. A row that stops matching leaves it."""
    return _over_rows(partial(queries.escalations, filter=filter, order_by=order_by, first=first), filter)


@subscription.field(list[records.FacetCount])
async def facet_counts(call: Call, key: FacetKey, filter: RowFilter = None, first: First = 50) -> Live:
    """How many matching rows have each value of a facet, live."""
    return _over_rows(partial(queries.facet_counts, key=key, filter=filter, first=first), filter)


@subscription.field(list[records.Queue])
async def queues(call: Call) -> Live:
    """The pending work of each role that the caller can see, live."""
    return Live(queries.queues, personal="available" in call.selection.names)


@subscription.field(list[records.Activity])
async def activity(call: Call, filter: EventFilter = None, *, window: Window, bucket: Bucket) -> Live:
    """Counts of events for each `bucket` of the last `window`, live."""
    resolver = partial(queries.activity, filter=filter, window=window, bucket=bucket)
    return Live(resolver, roles=(filter or {}).get("roles"), tick=TICK_SECONDS)


@subscription.field(types.Workflow | None)
async def workflow(call: Call, id: WorkflowId) -> Live:
    """One run, live. It is null until the run exists."""
    shows_rows = "escalations" in call.selection.deep_names
    return Live(partial(queries.workflow, id=id), roles=None if shows_rows else [], workflows=True)


def _over_rows(resolver: Any, filter: Any) -> Live:
    given = {name for name, value in (filter or {}).items() if value is not None}
    return Live(
        resolver,
        roles=filter["roles"] if "roles" in given else None,
        tick=TICK_SECONDS if "expiresWithin" in given else PRUNING_SECONDS,
        personal="available" in given,
    )
