"""The object types that stand alone."""

from datetime import datetime

from strawberry import ID

from .declare import field, output
from .enums import Outcome
from .scalars import JSON


@output
class Caller:
    """Who a token speaks for, and what it allows."""

    id: str = field("The token's `sub`.")
    email: str | None = field("The token's `email`.")
    roles: list[str] = field("The roles whose rows the caller may see, create and write.")
    watch: list[str] = field("The roles whose rows the caller may only see.")
    admin: bool = field("Whether the caller may do everything in the namespace.")


@output
class Flag:
    """A mark on a batch's key, such as a failed check."""

    item_key: str = field("The key that is flagged.")
    label: str = field("What the flag says.")
    payload: JSON | None = field("The object that came with it.")
    at: datetime = field("When it was raised.")
    actor: str | None = field("Who raised it.")


@output
class Form:
    """One immutable version of a role's form."""

    id: ID = field("Unique to this version, for client caches.")
    role: str = field("The role that it belongs to.")
    version: int = field("Counts from 1.")
    schema: JSON = field("The JSON Schema of resolves and fills.")
    item_schema: JSON | None = field("The JSON Schema of an accumulator's payloads.")


@output
class Knowledge:
    """One immutable version of reference data that rows can look up."""

    id: ID = field("Unique to this version, for client caches.")
    domain: str = field("The group that it belongs to.")
    key: str = field("Its name within the domain.")
    version: int = field("Counts from 1.")
    data: JSON = field("Its content.")


@output
class HeldWrite:
    """A write that arrived before its wait."""

    item_key: str | None = field("The key that it fills or adds. Null for a resolve.")
    held_until: datetime = field("When it lapses, if no row has taken the signal key.")
    outcome: Outcome = field("`HELD`, then its final outcome; `NOT_FOUND` if it lapsed.")


@output
class FacetCount:
    """How many rows have one value of a facet."""

    value: JSON | None = field("The value.")
    count: int = field("The rows that have it.")


@output
class FacetStats:
    """Aggregates of a numeric facet. All but `count` are null when no row has one."""

    count: int = field("The rows on which the facet is a number.")
    min: float | None = field("The least value.")
    max: float | None = field("The greatest value.")
    sum: float | None = field("The total.")
    average: float | None = field("The mean.")


@output
class Activity:
    """What happened in one interval."""

    at: datetime = field("When the interval begins.")
    created: int = field("Rows created.")
    added: int = field("Items filled or added.")
    removed: int = field("Items removed.")
    resolved: int = field("Rows resolved or completed.")
    expired: int = field("Rows expired.")
    cancelled: int = field("Rows cancelled.")


@output
class Queue:
    """One role's pending work."""

    id: ID = field("The role, for client caches.")
    role: str = field("The role.")
    pending: int = field("Its pending rows.")
    available: int = field("Those of them under nobody else's live claim.")
    oldest_at: datetime | None = field("When the oldest pending row was created.")
