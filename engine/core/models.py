"""What the engine answers with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")
JsonObject = dict[str, Any]


class Word(StrEnum):
    """Valued in kebab case, and read in any case."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name.lower().replace("_", "-")

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(str(value).strip().upper().replace("-", "_"))


class Outcome(Word):
    CREATED = auto()
    ACCEPTED = auto()
    COMPLETED = auto()
    RESOLVED = auto()
    UPDATED = auto()
    REMOVED = auto()
    FLAGGED = auto()
    CANCELLED = auto()
    CLAIMED = auto()
    RELEASED = auto()
    HELD = auto()
    INVALID = auto()
    NOT_FOUND = auto()
    FORBIDDEN = auto()
    ALREADY_EXISTS = auto()
    ALREADY_RESOLVED = auto()
    ALREADY_EXPIRED = auto()
    ALREADY_CANCELLED = auto()
    NOT_BATCH = auto()
    NOT_ACCUMULATOR = auto()
    UNKNOWN_ITEM = auto()
    DUPLICATE_ITEM = auto()
    ITEM_ABSENT = auto()
    FULL = auto()
    CLAIMED_BY_OTHER = auto()
    CLAIM_REQUIRED = auto()
    RECIPROCAL_NOT_FOUND = auto()
    RECIPROCAL_NOT_ACCUMULATOR = auto()
    RECIPROCAL_DUPLICATE = auto()
    RECIPROCAL_TERMINAL = auto()
    RECIPROCAL_FULL = auto()


class Status(Word):
    PENDING = auto()
    RESOLVED = auto()
    EXPIRED = auto()
    CANCELLED = auto()


class Kind(Word):
    SINGLE = auto()
    BATCH = auto()
    ACCUMULATOR = auto()

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return super()._missing_("accumulator" if value == "accumulate" else value)  # As the option is named.


class Trigger(Word):
    COUNT = auto()
    TIMEOUT = auto()
    RESOLVE = auto()
    FLAG = auto()


class EventKind(Word):
    CREATED = auto()
    UPDATED = auto()
    CLAIMED = auto()
    RELEASED = auto()
    RESOLVED = auto()
    EXPIRED = auto()
    CANCELLED = auto()


class OrderField(Word):
    PRIORITY = auto()
    CREATED_AT = auto()
    EXPIRES_AT = auto()
    SETTLED_AT = auto()


class WorkflowStatus(Word):
    RUNNING = auto()
    WAITING = auto()
    COMPLETED = auto()
    FAILED = auto()
    TERMINATED = auto()


@dataclass(slots=True)
class Violation:
    """One fault in an input. A form's paths start inside the payload; others at the argument."""

    path: list[str]
    message: str

    def __str__(self) -> str:
        return f"{'.'.join(self.path)}: {self.message}" if self.path else self.message


@dataclass(slots=True)
class Flag:
    item_key: str
    label: str
    at: datetime
    payload: JsonObject | None = None
    actor: str | None = None


@dataclass(slots=True)
class Item:
    escalation_id: str
    item_key: str
    position: int
    at: datetime
    payload: JsonObject | None
    actor: str | None
    reciprocal_id: str | None

    @property
    def id(self) -> str:
        return f"{self.escalation_id}:{self.item_key}"


@dataclass(slots=True)
class Form:
    id: str
    role: str
    version: int
    schema: Any
    item_schema: Any


@dataclass(slots=True)
class Knowledge:
    id: str
    domain: str
    key: str
    version: int
    data: Any


@dataclass(slots=True)
class Escalation:
    """A wait's row. The fields from `metadata` on are empty unless the read included them."""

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
    count: int | None
    max: int | None
    remaining: int | None
    assigned_to: str | None
    claimed_until: datetime | None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None
    settled_at: datetime | None
    metadata: JsonObject
    envelope: JsonObject
    resolver_payload: JsonObject | None
    pending_keys: list[str]
    flags: list[Flag]
    form: Form | None
    lookup: JsonObject


@dataclass(slots=True)
class Event:
    """One change to one row. `role` is the row's just after it, `current_role` the row's now."""

    cursor: str
    position: int
    namespace: str
    kind: EventKind
    at: datetime
    escalation_id: str
    version: int
    role: str | None
    previous_role: str | None
    current_role: str | None
    actor: str | None
    item_key: str | None
    removed: bool
    count: int | None
    remaining: int | None
    reciprocal_id: str | None

    @property
    def topic(self) -> str:
        return f"system.escalation.{self.role or ''}.{self.escalation_id}.{self.kind}"


@dataclass(slots=True)
class Workflow:
    id: str
    number: int
    type: str
    status: WorkflowStatus
    input: Any
    result: Any
    error: str | None
    parent_id: str | None


@dataclass(slots=True)
class HeldWrite:
    item_key: str | None
    held_until: datetime
    outcome: Outcome


@dataclass(slots=True)
class FacetCount:
    value: Any
    count: int


@dataclass(slots=True)
class FacetStats:
    count: int
    min: float | None
    max: float | None
    sum: float | None
    average: float | None


@dataclass(slots=True)
class Activity:
    at: datetime
    created: int
    added: int
    removed: int
    resolved: int
    expired: int
    cancelled: int


@dataclass(slots=True)
class Queue:
    role: str
    pending: int
    available: int
    oldest_at: datetime | None

    @property
    def id(self) -> str:
        return self.role


@dataclass(slots=True)
class Health:
    """How far behind the database's work is, in seconds and runs, across every namespace."""

    timer_lag: float
    feed_lag: float
    runnable_workflows: int


@dataclass(slots=True)
class Page(Generic[T]):
    """A page of a keyset listing. Pass `end_cursor` as `after` for the next."""

    nodes: list[T]
    has_next_page: bool
    cursor_of: Callable[[T], str] = field(repr=False, compare=False)

    @property
    def end_cursor(self) -> str | None:
        return self.cursor_of(self.nodes[-1]) if self.nodes else None


@dataclass(slots=True)
class Result:
    """How a write ended. A refusal has `ok` false and a `message`, and changed nothing."""

    outcome: Outcome
    ok: bool = False
    message: str | None = None
    violations: list[Violation] = field(default_factory=list)


@dataclass(slots=True)
class WriteResult(Result):
    replayed: bool = False
    escalation_id: str | None = None
    count: int | None = None
    remaining: int | None = None
    signaled: bool = False
    workflow_id: str | None = None
    reciprocal: WriteResult | None = None


@dataclass(slots=True)
class FormResult(Result):
    form: Form | None = None


@dataclass(slots=True)
class KnowledgeResult(Result):
    knowledge: Knowledge | None = None


@dataclass(slots=True)
class WorkflowResult(Result):
    workflow: Workflow | None = None
