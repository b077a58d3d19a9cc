"""What writes on rows take: which row, and what to leave on it."""

from collections.abc import Mapping
from typing import Annotated, Required

from pydantic import BeforeValidator
from pydantic.alias_generators import to_camel
from typing_extensions import Doc, TypedDict

from ..core import values
from ..core.shapes import Mark
from ..core.values import FacetValue, Name, Roles, RowId, checked


@checked
class FacetSelector(TypedDict, total=False):
    """The first pending row, by priority and then age, whose metadata contains `{key: value}`."""

    key: Required[Annotated[Name, Doc("The facet's name.")]]
    value: Required[Annotated[FacetValue, Doc('The value that the facet contains. 7 and "7" differ.')]]
    restrict_roles: Annotated[Roles | None, Doc("Consider only the rows of these roles.")]


@checked
class Selector(TypedDict, total=False):
    """One row, chosen in exactly one of these ways."""

    id: Annotated[RowId, Doc("The row's id.")]
    signal_key: Annotated[Name, Doc("The key that the wait was declared with.")]
    facet: Annotated[FacetSelector, Doc("A value in the row's metadata.")]


def _one_way(selector: object) -> object:
    given = selector.items() if isinstance(selector, Mapping) else ()
    ways = {way: value for way, value in given if value is not None}
    if len(ways) != 1:
        *others, last = map(to_camel, Selector.__annotations__)
        raise ValueError(f"needs exactly one of {', '.join(others)} and {last}")
    return ways


OneRow = Annotated[Selector, BeforeValidator(_one_way), Mark.ONE_OF]
By = Annotated[OneRow, Doc("The row.")]
ItemKey = Annotated[values.ItemKey, Doc("The item's key: 1 to 128 characters, not beginning with $.")]
Answer = Annotated[values.Payload, Doc("An object, which must satisfy the role's form.")]
Payload = Annotated[values.Payload | None, Doc("An object to keep with it.")]
Patch = Annotated[values.Metadata | None, Doc("Facets to merge into the row, key by key.")]
AssertClaim = Annotated[bool, Doc("Refuse unless the caller holds a live claim on the row.")]
HoldFor = Annotated[
    values.HoldFor | None, Doc("How long to hold the write if no row has its signal key yet.")
]
