"""The structured arguments of the engine: plain dicts, checked by pydantic.

Keys may be in snake case or in camel case. A null counts as absent, except in `Changes`.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Required

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, FiniteFloat, with_config
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from . import limits
from .exact_json import Misplaced
from .models import EventKind, Kind, OrderField, Status, WorkflowStatus
from .values import (
    NUMBER,
    Duration,
    Envelope,
    Facets,
    FacetValue,
    HoldFor,
    Integer,
    ItemKey,
    Json,
    Key,
    Metadata,
    Moment,
    Name,
    PageSize,
    Payload,
    RowId,
    Text,
    Version,
    parse,
)

CONFIG = ConfigDict(extra="forbid", alias_generator=to_camel, validate_by_name=True)
checked = with_config(CONFIG)

_FEW = Field(max_length=limits.CONDITIONS)
_MANY = Field(max_length=limits.PAGE)
Roles = Annotated[list[Key], _MANY]

# Choosing rows


@checked
class FacetSelector(TypedDict, total=False):
    key: Required[Name]
    value: Required[FacetValue]
    restrict_roles: Roles | None


@checked
class Selector(TypedDict, total=False):
    """Exactly one of these."""

    id: RowId
    signal_key: Name
    facet: FacetSelector


def _one_way(selector: object) -> object:
    given = selector.items() if isinstance(selector, Mapping) else ()
    ways = {way: value for way, value in given if value is not None}
    if len(ways) != 1:
        raise ValueError("needs exactly one of id, signalKey and facet")
    return ways


By = Annotated[Selector, BeforeValidator(_one_way)]


@checked
class Range(TypedDict, total=False):
    key: Required[Name]
    gt: FiniteFloat | None
    gte: FiniteFloat | None
    lt: FiniteFloat | None
    lte: FiniteFloat | None


@checked
class Filter(TypedDict, total=False):
    """A row matches when it meets every condition given."""

    roles: Roles | None
    statuses: Annotated[list[Status], _FEW] | None
    kinds: Annotated[list[Kind], _FEW] | None
    types: Annotated[list[Name], _MANY] | None
    subtypes: Annotated[list[Name], _MANY] | None
    entity: Name | None
    workflow_id: Name | None
    assigned_to: Name | None
    available: bool | None
    facets: Facets | None
    any_of: Annotated[list[Facets], _FEW] | None
    none_of: Annotated[list[Facets], _FEW] | None
    has_keys: Annotated[list[Name], _FEW] | None
    ranges: Annotated[list[Range], _FEW] | None
    created_after: Moment | None
    settled_after: Moment | None
    expires_within: Duration | None


@checked
class Order(TypedDict, total=False):
    field: Required[OrderField]
    descending: bool | None


@checked
class EventFilter(TypedDict, total=False):
    escalation_ids: Annotated[list[RowId], _MANY] | None
    roles: Roles | None
    kinds: Annotated[list[EventKind], _FEW] | None
    item_key: Key | None
    facets: Facets | None


# Declaring a wait


@checked
class Accumulate(TypedDict, total=False):
    max: Annotated[int, Field(ge=1, le=limits.ITEMS), NUMBER] | None
    resolve_at_max: bool | None
    unique: bool | None
    idle_timeout: Duration | None


@checked
class Filled(TypedDict, total=False):
    payload: Required[Payload]
    at: Required[Moment]
    actor: Name | None


@checked
class FilledItem(Filled, total=False):
    item_key: Required[ItemKey]


Lookup = TypedDict(
    "Lookup",
    {"domain": Required[Key], "key": Required[Key], "version": Version | None, "as": Name | None},
    total=False,
)


@checked
class WaitOptions(TypedDict, total=False):
    """The options of every wait."""

    role: Key | None
    type: Name | None
    subtype: Name | None
    priority: Integer | None
    description: Text | None
    entity: Name | None
    workflow_type: Name | None
    metadata: Metadata | None
    envelope: Envelope | None
    schema_version: Version | None
    lookups: Annotated[list[Lookup], _FEW] | None
    timeout: Duration | None
    assignee: Name | None
    duration_minutes: Annotated[int, Field(ge=1, le=limits.DURATION.days * 24 * 60), NUMBER] | None


@checked
class _Batch(WaitOptions, total=False):
    batch: Annotated[list[ItemKey], Field(min_length=1, max_length=limits.BATCH_KEYS)] | None
    partial_on_timeout: bool | None
    wake_on_flag: bool | None


class BatchOptions(_Batch, total=False):
    """The options of `conditional`."""

    filled: Mapping[str, Filled] | None


def _listed(filled: object) -> object:
    if not isinstance(filled, Mapping):
        return filled
    return [{"item_key": key, **item} if isinstance(item, Mapping) else item for key, item in filled.items()]


class EscalationOptions(BatchOptions, total=False):
    """The options of `create_escalation`."""

    signal_key: str | None
    accumulate: Accumulate | None


@checked
class Declaration(_Batch, total=False):
    """A new row's options once checked, with `filled` as a list."""

    signal_key: Name | None
    accumulate: Accumulate | None
    filled: Annotated[list[FilledItem] | None, BeforeValidator(_listed)]


def _refuse_repeats(keys: list[str], option: str) -> None:
    for key, count in Counter(keys).most_common(1):
        if count > 1:
            raise Misplaced(f"names {key!r} twice", option)


def _coherent(wait: Declaration) -> Declaration:
    batch = wait.get("batch") or []
    filled = [item["item_key"] for item in wait.get("filled") or ()]
    _refuse_repeats(batch, "batch")
    _refuse_repeats(filled, "filled")
    _refuse_repeats([lookup.get("as") or lookup["key"] for lookup in wait.get("lookups") or ()], "lookups")
    if batch and wait.get("accumulate") is not None:
        raise Misplaced("cannot be combined with batch", "accumulate")
    for option, needed in _NEEDS.items():
        if wait.get(option) and not wait.get(needed):
            raise Misplaced(f"needs {needed}", to_camel(option))
    for key in sorted(set(filled) - set(batch)):
        raise Misplaced("is not declared in batch", "filled", key)
    if filled and len(filled) == len(batch):
        raise Misplaced("must leave a key open; when everything is filled, skip the wait", "filled")
    return wait


_NEEDS = {
    "filled": "batch",
    "partial_on_timeout": "batch",
    "wake_on_flag": "batch",
    "duration_minutes": "assignee",
    "schema_version": "role",
}
_CoherentDeclaration = Annotated[Declaration, AfterValidator(_coherent)]


def declare(options: Mapping[str, object]) -> Declaration:
    """A new row's options in their clean form, or `BadInput`."""
    declaration: Declaration = parse(_CoherentDeclaration, options)
    return declaration


# Changing rows


@checked
class Changes(TypedDict, total=False):
    """Only the fields given change. A null clears the assignee or the deadline, and nothing else."""

    role: Key | None
    assignee: Name | None
    priority: Integer | None
    timeout: Duration | None
    metadata: Metadata | None


@checked
class Add(TypedDict, total=False):
    """One add of a bulk write."""

    by: Required[By]
    item_key: Required[ItemKey]
    payload: Payload | None
    idempotency_key: Name | None


@checked
class Arguments(TypedDict, total=False):
    """Every argument of every engine method, so that each name has one rule."""

    by: By
    to: By
    reciprocal: By
    input: Json
    changes: Changes
    filter: Filter
    item_key: ItemKey
    label: Key
    payload: Payload
    reciprocal_payload: Payload
    metadata: Metadata
    assert_claim: bool
    hold_for: HoldFor
    duration: Duration
    idempotency_key: Name
    order_by: Annotated[list[Order], Field(max_length=len(OrderField))]
    first: PageSize
    ids: Annotated[list[RowId], _MANY]
    workflow_ids: Annotated[list[Name], _MANY]
    id: Name
    type: Name
    status: WorkflowStatus
    signal_key: Name
    role: Key
    version: Version
    schema: Json
    item_schema: Json
    domain: Key
    key: Key
    data: Json
    window: Duration
    bucket: Duration
    older_than: Duration
