"""The table of routes, and the status code of each outcome."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated

from pydantic import Strict, field_validator

from waitrow.engine.core import limits

from . import reads, writes
from .answers import Answer, BulkCancelled
from .operations import Operation, choosing
from .shapes import ById, ByMetadata, BySignalKey

# The outcomes that are not here are 200 for a success, and 409 for a refusal.
STATUSES = {
    "held": 202,
    "invalid": 400,
    "not-batch": 400,
    "not-accumulator": 400,
    "unknown-item": 400,
    "reciprocal-not-accumulator": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not-found": 404,
    "item-absent": 404,
    "reciprocal-not-found": 404,
    "limit-exceeded": 413,
    "internal": 500,
    "unavailable": 503,
}


def status_of(answer: Answer) -> int:
    default = 200 if getattr(answer, "ok", True) else 409
    if isinstance(answer, BulkCancelled) and answer.results:
        return default
    return STATUSES.get(getattr(answer, "outcome", ""), default)


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    operation: type[Operation]


# A query string holds only text, so these two read a list and a number from it.


class ShowRow(reads.GetRow):
    __doc__ = reads.GetRow.__doc__

    @field_validator("include", mode="before")
    @classmethod
    def _split(cls, names: object) -> object:
        return names.replace(",", " ").split() if isinstance(names, str) else names


class ListItems(reads.GetItems):
    __doc__ = reads.GetItems.__doc__

    first: Annotated[reads.First, Strict(False)] | None = limits.PAGE


def _each_way(verb: str, write: type[Operation]) -> list[Route]:
    return [
        Route("POST", f"/escalations/{{id}}/{verb}", choosing(write, ById)),
        Route("POST", f"/escalations/{verb}-by-signal-key", choosing(write, BySignalKey)),
        Route("POST", f"/escalations/{verb}-by-metadata", choosing(write, ByMetadata)),
    ]


@cache
def routes() -> list[Route]:
    """The routes under /api. A name in braces is a field that the path gives."""
    return [
        Route("POST", "/escalations", writes.Create),
        Route("POST", "/escalations/search-by-facets", reads.Search),
        Route("GET", "/escalations/{id}", choosing(ShowRow, ById)),
        Route("GET", "/escalations/by-signal-key", choosing(ShowRow, BySignalKey)),
        Route("GET", "/escalations/{id}/items", choosing(ListItems, ById)),
        Route("GET", "/escalations/items-by-signal-key", choosing(ListItems, BySignalKey)),
        *_each_way("resolve", writes.Resolve),
        *_each_way("resolve-batch-item", writes.Fill),
        *_each_way("flag-batch-item", writes.Flag),
        *_each_way("accumulate", writes.Accumulate),
        *_each_way("remove-item", writes.Remove),
        *_each_way("claim", writes.Claim),
        *_each_way("release", writes.Release),
        *_each_way("cancel", writes.Cancel),
        Route("POST", "/escalations/bulk-cancel", writes.BulkCancel),
        Route("POST", "/workflows/{workflowId}/terminate", writes.Terminate),
    ]
