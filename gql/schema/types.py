"""The object types that link to one another: rows, items, events, runs and their connections."""

from __future__ import annotations

from datetime import datetime

from strawberry import ID

from . import related
from .declare import batched, field, output
from .enums import EventKind, Kind, Status, Trigger, WorkflowStatus
from .records import Flag, Form
from .scalars import JSON


@output
class Escalation:
    """The row of one wait: what it asks for, what it has received, and how it ended."""

    id: ID = field("The row's id.")
    version: int = field("Rises by one with each change, which has one event.")
    signal_key: str | None = field("The key that the wait was declared with.")
    kind: Kind = field("What it waits for.")
    status: Status = field("Whether it is pending, or how it settled.")
    trigger: Trigger | None = field("What ended the wait. Null while it is pending, or if it was cancelled.")
    role: str | None = field("Whose queue it is in. Only admins see a row with no role.")
    type: str | None = field("The creator's category for it.")
    subtype: str | None = field("The creator's finer category.")
    priority: int = field("Lower is more urgent.")
    description: str | None = field("What is being asked, for people to read.", large=True)
    entity: str | None = field("What it concerns.")
    workflow_type: str | None = field("The type of the workflow that waits on it.")
    workflow_id: ID | None = field("The run that waits on it.")
    metadata: JSON = field("Its facets, along with the `batch_*` or `accumulate_*` keys of its collection.")
    envelope: JSON = field("Context that is not searched, along with a batch's payloads.")
    resolver_payload: JSON | None = field("The value that it delivered, less `$resolution`.")
    count: int | None = field("The items that it holds. Null for a single wait.")
    max: int | None = field("The most items that it can hold. Null when unbounded.")
    remaining: int | None = field("Its open keys or free slots. Null when unbounded.")
    pending_keys: list[str] = field("A batch's keys that are still open.", large=True)
    flags: list[Flag] = field("The flags on a batch's keys.")
    items: ItemConnection = batched(related.items, "Its items, in the order in which they arrived.")
    assigned_to: str | None = field("Who it is assigned to or claimed by.")
    claimed_until: datetime | None = field("When its claim lapses.")
    form: Form | None = field("The form that answers must satisfy: the pinned version, or else the latest.")
    lookup: JSON = field("The knowledge entries that it declared, by name.")
    history: EventConnection = batched(related.history, "Its events of the last 7 days, oldest first.")
    created_at: datetime = field("When it was created.")
    updated_at: datetime = field("When it last changed.")
    expires_at: datetime | None = field("Its deadline.")
    settled_at: datetime | None = field("When it was resolved, expired or cancelled.")


@output
class Item:
    """A filled key of a batch, or an entry of an accumulator."""

    id: ID = field("Unique across rows, for client caches.")
    item_key: str = field("Its key within the row.")
    payload: JSON | None = field("The object that came with it.")
    at: datetime = field("When it arrived.")
    actor: str | None = field("Who sent it.")
    reciprocal_id: ID | None = field("The row on the other side of a reciprocal add.")
    reciprocal: Escalation | None = batched(related.reciprocal, "That row, if the caller may see it.")


@output
class Event:
    """One change to one row. `(escalationId, version)` identifies it."""

    cursor: str = field("Pass this as `after` to continue from this event.")
    kind: EventKind = field("What happened.")
    topic: str = field("`system.escalation.{role}.{id}.{kind}`")
    at: datetime = field("When it happened.")
    escalation_id: ID = field("The row that changed.")
    version: int = field("The row's version after this event.")
    actor: str | None = field("Who made the change.")
    item_key: str | None = field("The item that was filled, flagged, added or removed.")
    removed: bool = field("Whether the item was removed.")
    count: int | None = field("The row's items after this event.")
    remaining: int | None = field("The row's open keys or free slots after this event.")
    reciprocal_id: ID | None = field("The row on the other side of a reciprocal add.")
    escalation: Escalation | None = batched(
        related.escalation, "The row as it stands at delivery: this version or a later one."
    )


@output
class Workflow:
    """One run of a workflow."""

    id: ID = field("The run's id.")
    type: str = field("The workflow's name.")
    status: WorkflowStatus = field("Where it stands.")
    input: JSON | None = field("What it was started with.")
    result: JSON | None = field("What it returned.")
    error: str | None = field("Why it failed.", large=True)
    parent: Workflow | None = batched(related.parent, "The run that started it, if the caller may see that.")
    escalations: EscalationConnection = batched(related.escalations, "The rows of its waits, oldest first.")


@output
class PageInfo:
    """Where a page stands in its listing."""

    has_next_page: bool = field("Whether more follow this page.")
    has_previous_page: bool = field("Whether this page was read with `after`.")
    start_cursor: str | None = field("The cursor of the first node.")
    end_cursor: str | None = field("The cursor of the last node. Pass it as `after` for the next page.")


_NODES = "The nodes of this page."
_EDGES = "The nodes of this page, each with its cursor."
_PAGE = "How to get the next page."
_TOTAL = "How many there are, on all pages together."
_CURSOR = "Pass this as `after` to continue from this node."


@output
class EscalationEdge:
    """A row and its place in a listing."""

    cursor: str = field(_CURSOR)
    node: Escalation = field("The row.")


@output
class EscalationConnection:
    """A page of rows."""

    nodes: list[Escalation] = field(_NODES)
    edges: list[EscalationEdge] = field(_EDGES)
    page_info: PageInfo = field(_PAGE)
    total_count: int = field(_TOTAL)


@output
class ItemEdge:
    """An item and its place in a listing."""

    cursor: str = field(_CURSOR)
    node: Item = field("The item.")


@output
class ItemConnection:
    """A page of items."""

    nodes: list[Item] = field(_NODES)
    edges: list[ItemEdge] = field(_EDGES)
    page_info: PageInfo = field(_PAGE)
    total_count: int = field(_TOTAL)


@output
class EventEdge:
    """An event and its place in a listing."""

    cursor: str = field(_CURSOR)
    node: Event = field("The event.")


@output
class EventConnection:
    """A page of events."""

    nodes: list[Event] = field(_NODES)
    edges: list[EventEdge] = field(_EDGES)
    page_info: PageInfo = field(_PAGE)
    total_count: int = field(_TOTAL)


@output
class WorkflowEdge:
    """A run and its place in a listing."""

    cursor: str = field(_CURSOR)
    node: Workflow = field("The run.")


@output
class WorkflowConnection:
    """A page of runs."""

    nodes: list[Workflow] = field(_NODES)
    edges: list[WorkflowEdge] = field(_EDGES)
    page_info: PageInfo = field(_PAGE)
    total_count: int = field(_TOTAL)
