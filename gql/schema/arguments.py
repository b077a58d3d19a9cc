"""Arguments that several fields take: the engine's type for Python, and an input type for GraphQL."""

from typing import Annotated, Any

from strawberry import ID

from waitrow.engine.core import inputs as engine

from . import inputs
from .declare import argument
from .scalars import JSON, Duration

By = Annotated[engine.Selector, argument("The row.", inputs.Selector)]
RowFilter = Annotated[engine.Filter | None, argument("Which rows.", inputs.Filter | None)]
EventFilter = Annotated[engine.EventFilter | None, argument("Which events.", inputs.EventFilter | None)]
OrderBy = Annotated[
    list[engine.Order] | None,
    argument("The sort keys. The default is priority, then age.", list[inputs.Order] | None),
]
First = Annotated[int, argument("The most to return, up to 1,000.")]
After = Annotated[str | None, argument("The `endCursor` of the page before.")]
FacetKey = Annotated[str, argument("The facet's name.")]
Window = Annotated[str, argument("How far back to count.", Duration)]
Bucket = Annotated[str, argument("The length of each interval. A window holds at most 1,000.", Duration)]
WorkflowId = Annotated[str, argument("The run's id.", ID)]
FormRole = Annotated[str, argument("The role that the form belongs to.")]
Domain = Annotated[str, argument("The entry's domain.")]
EntryKey = Annotated[str, argument("The entry's key within its domain.")]
Version = Annotated[int | None, argument("The version, by default the latest.")]

ItemKey = Annotated[str, argument("The item's key.")]
Answer = Annotated[Any, argument("An object, which must satisfy the role's form.", JSON)]
Payload = Annotated[Any, argument("An object to keep with it.", JSON | None)]
Metadata = Annotated[Any, argument("Facets to merge into the row, key by key.", JSON | None)]
AssertClaim = Annotated[bool, argument("Refuse unless the caller holds a live claim on the row.")]
HoldFor = Annotated[
    str | None, argument("How long to hold the write if no row has its signal key yet.", Duration | None)
]
ClaimFor = Annotated[
    str | None, argument("How long the claim lasts, by default 30 minutes.", Duration | None)
]
IdempotencyKey = Annotated[
    str | None,
    argument(
        "Makes the write safe to retry: for 24 hours, a repeat gets the first answer and changes nothing."
    ),
]
