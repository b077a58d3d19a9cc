"""What the routes and tools answer with."""

from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from waitrow.engine.core.models import Kind, Outcome, Status, Trigger, WorkflowStatus

A = TypeVar("A", bound="Answer")
Object = dict[str, Any]

Count = Annotated[int | None, Meta(description="The items held. Null for a single wait.")]
Remaining = Annotated[int | None, Meta(description="Open keys or free slots. Null when unbounded.")]
EndCursor = Annotated[str | None, Meta(description="Pass it as `after` for the next page.")]


class Answer(Struct, rename="camel"):
    pass


def shaped(value: object, answer: type[A]) -> A:
    """One of the engine's models as the `answer` whose fields have the same names."""
    return msgspec.convert(value, answer, from_attributes=True)


class Violation(Answer):
    """One fault in a request. A form's paths start inside the payload."""

    path: list[str]
    message: str


class Failure(Answer):
    """A request that could not be served."""

    outcome: Literal["invalid", "not-found", "unauthenticated", "limit-exceeded", "unavailable", "internal"]
    ok: bool
    message: str
    violations: list[Violation]


class Result(Answer):
    outcome: Outcome
    ok: Annotated[bool, Meta(description="False for a refusal, which changed nothing.")]
    message: Annotated[str | None, Meta(description="Why the write was refused.")]
    violations: list[Violation]


class Side(Result):
    """What a write did to one row."""

    escalation_id: str | None = None
    count: Count = None
    remaining: Remaining = None
    signaled: Annotated[bool, Meta(description="Whether this write woke a workflow.")] = False
    workflow_id: str | None = None


class Written(Side):
    """How a write ended."""

    replayed: Annotated[bool, Meta(description="Whether an idempotency key gave the first answer.")] = False
    reciprocal: Annotated[Side | None, Meta(description="The other row of a reciprocal add.")] = None


class Cancellation(Answer):
    id: str
    outcome: Outcome
    message: str | None
    signaled: bool


class BulkCancelled(Result):
    """The outcome is `cancelled` if any row was, and otherwise that of the first id."""

    cancelled: int = 0
    results: list[Cancellation] = []


class Terminated(Result):
    """How terminating a workflow ended."""

    workflow_id: str | None = None
    status: WorkflowStatus | None = None


class Flag(Answer):
    item_key: str
    label: str
    payload: Object | None
    at: datetime
    actor: str | None


class Form(Answer):
    """JSON Schemas: `schema` for resolves and fills, `itemSchema` for an accumulator's payloads."""

    role: str
    version: int
    schema: Any
    item_schema: Any


class Row(Answer):
    """A wait. The fields from `metadata` on are there only if `include` names them."""

    id: str
    version: int
    signal_key: str | None
    kind: Kind
    status: Status
    trigger: Trigger | None
    role: str | None
    type: str | None
    subtype: str | None
    priority: int
    description: str | None
    entity: str | None
    workflow_type: str | None
    workflow_id: str | None
    count: Count
    max: int | None
    remaining: Remaining
    assigned_to: str | None
    claimed_until: datetime | None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None
    settled_at: datetime | None
    metadata: Object | UnsetType = UNSET
    envelope: Object | UnsetType = UNSET
    resolver_payload: Object | UnsetType | None = UNSET
    pending_keys: list[str] | UnsetType = UNSET
    flags: list[Flag] | UnsetType = UNSET
    form: Form | UnsetType | None = UNSET
    lookup: Object | UnsetType = UNSET


class Rows(Answer):
    """A page of rows."""

    escalations: list[Row]
    has_next_page: bool
    end_cursor: EndCursor
    total: Annotated[int, Meta(description="How many rows match, if asked for.")] | UnsetType = UNSET


class Item(Answer, omit_defaults=True):
    item_key: str
    at: datetime
    payload: Object | None = None
    actor: str | None = None
    reciprocal_id: str | None = None


class Items(Answer):
    """A page of a row's items, in arrival order."""

    escalation_id: str
    kind: Literal["accumulate", "batch", "single"]
    status: Status
    count: Count
    max: int | None
    items: list[Item]
    has_next_page: bool
    end_cursor: EndCursor
