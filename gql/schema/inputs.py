"""The input types."""

from datetime import datetime

import strawberry
from strawberry import ID

from .declare import field, input_type, optional
from .enums import EventKind, Kind, OrderField, Status
from .scalars import JSON, Duration

# Choosing rows


@input_type
class FacetSelector:
    """The first pending row, by priority and then age, whose metadata contains `{key: value}`."""

    key: str = field("The facet's name.")
    value: JSON = field("The value that the facet contains.")
    restrict_roles: list[str] | None = optional("Consider only the rows of these roles.")


@strawberry.input(one_of=True, description="One row, chosen in exactly one of these ways.")
class Selector:
    id: ID | None = optional("The row's id.")
    signal_key: str | None = optional("The key that the wait was declared with.")
    facet: FacetSelector | None = optional("A value in the row's metadata.")


@input_type
class Range:
    """Bounds on a numeric facet."""

    key: str = field("The facet's name.")
    gt: float | None = optional("Above this.")
    gte: float | None = optional("At least this.")
    lt: float | None = optional("Below this.")
    lte: float | None = optional("At most this.")


@input_type
class Filter:
    """A row matches when it meets every condition given."""

    roles: list[str] | None = optional("Belongs to one of these roles.")
    statuses: list[Status] | None = optional("Has one of these statuses.")
    kinds: list[Kind] | None = optional("Is of one of these kinds.")
    types: list[str] | None = optional("Has one of these types.")
    subtypes: list[str] | None = optional("Has one of these subtypes.")
    entity: str | None = optional("Concerns this entity.")
    workflow_id: ID | None = optional("Belongs to this run.")
    assigned_to: str | None = optional("Is assigned to this person.")
    available: bool | None = optional("Is pending, and under nobody else's live claim.")
    facets: JSON | None = optional("Its metadata contains this object.")
    any_of: list[JSON] | None = optional("Its metadata contains at least one of these objects.")
    none_of: list[JSON] | None = optional("Its metadata contains none of these objects.")
    has_keys: list[str] | None = optional("Its metadata has all of these keys.")
    ranges: list[Range] | None = optional("Its numeric facets are within all of these bounds.")
    created_after: datetime | None = optional("Was created after this time.")
    settled_after: datetime | None = optional("Settled after this time.")
    expires_within: Duration | None = optional("Its deadline is at most this far off.")


@input_type
class Order:
    """One sort key."""

    descending: bool = field("Put the largest or latest first.", default=False)
    field: OrderField = field("What to sort by.")


@input_type
class EventFilter:
    """An event matches when it meets every condition given."""

    escalation_ids: list[ID] | None = optional("Is on one of these rows.")
    roles: list[str] | None = optional("Is on a row of one of these roles.")
    kinds: list[EventKind] | None = optional("Is of one of these kinds.")
    item_key: str | None = optional("Concerns this item key.")
    facets: JSON | None = optional("Is on a row whose metadata contains this object.")


# Declaring and changing a wait


@input_type
class AccumulateInput:
    """How an accumulator collects."""

    max: int | None = optional("The most items that it holds. Without one, it is unbounded.")
    resolve_at_max: bool = field("Complete the row on reaching `max`.", default=True)
    unique: bool = field("Refuse a key that is already held, rather than replace its item.", default=True)
    idle_timeout: Duration | None = optional("Close the row this long after its latest add.")


@input_type
class FilledInput:
    """A batch key that was filled before the wait began."""

    item_key: str = field("One of the declared keys.")
    payload: JSON = field("What it was filled with.")
    at: datetime = field("When it was filled.")
    actor: str | None = optional("Who filled it.")


@input_type
class LookupInput:
    """A knowledge entry to show with a row. Only admins may declare these."""

    domain: str = field("The entry's domain.")
    key: str = field("The entry's key.")
    version: int | None = optional("The version to pin. Without one, the row follows the latest.")
    as_: str | None = optional("Its name in `Escalation.lookup`, by default `key`.", name="as")


@input_type
class EscalationInput:
    """A new row. With `batch` it is a batch, with `accumulate` an accumulator, and otherwise single."""

    signal_key: str | None = optional("A name to select it by, unique in the namespace.")
    role: str = field("Whose queue it joins.")
    type: str | None = optional("Your own category for it.")
    subtype: str | None = optional("Your own finer category.")
    priority: int | None = optional("Lower is more urgent. The default is 5.")
    description: str | None = optional("What is being asked, for people to read.")
    entity: str | None = optional("What it concerns.")
    workflow_type: str | None = optional("The kind of process that it belongs to.")
    metadata: JSON | None = optional("Facets to search and select by: an object of up to 64 KiB.")
    envelope: JSON | None = optional("Context that is not searched: an object of up to 1 MiB.")
    schema_version: int | None = optional("The version of the role's form to pin.")
    lookups: list[LookupInput] | None = optional("Knowledge entries to show with it.")
    timeout: Duration | None = optional("How long it waits. Without one, it waits forever.")
    assignee: str | None = optional("The person to assign it to.")
    duration_minutes: int | None = optional("Also claim it for `assignee`, for this many minutes.")
    batch: list[str] | None = optional("The keys that must each be filled.")
    filled: list[FilledInput] | None = optional("The keys of `batch` that are already filled.")
    partial_on_timeout: bool = field("On timeout, deliver the keys filled so far.", default=False)
    wake_on_flag: bool = field("Complete the batch as soon as a key is flagged.", default=False)
    accumulate: AccumulateInput | None = optional("Makes the row an accumulator.")


@input_type
class EscalationChanges:
    """Only the fields given change."""

    role: str | None = optional("Hand it to this role, which clears its claim, assignee and form pin.")
    assignee: str | None = optional("Assign it to this person. Null clears the assignee.")
    priority: int | None = optional("The new priority.")
    timeout: Duration | None = optional("The new deadline, counted from now. Null clears it.")
    metadata: JSON | None = optional("Facets to merge in, key by key.")


@input_type
class AddInput:
    """One add of `accumulateMany`."""

    by: Selector = field("The accumulator.")
    item_key: str = field("The item's key.")
    payload: JSON | None = optional("An object to keep with the item.")
    idempotency_key: str | None = optional("Makes this add safe to retry for 24 hours.")
