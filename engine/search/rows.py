"""Reading rows and their items."""

from collections.abc import Collection, Sequence
from types import GenericAlias
from typing import Any, Literal, get_args

from pydantic.alias_generators import to_camel

from ..calls.session import Scope, arguments
from ..core.inputs import Filter, Order, Selector
from ..core.models import Escalation, FacetCount, FacetStats, HeldWrite, Item, OrderField, Page, Queue
from ..core.paging import page, read_cursor, write_cursor
from ..core.values import Integer, Moment, RowId

# The parts of a row that can be large, and so are read only on request.
Part = Literal["metadata", "envelope", "resolver_payload", "pending_keys", "flags", "form", "lookup"]
WHOLE: frozenset[Part] = frozenset(get_args(Part))
PARTS_BY_FIELD = {to_camel(part): part for part in get_args(Part)}

_SORT_VALUES: dict[str, Any] = {
    "priority": Integer,
    "created_at": Moment,
    "expires_at": Moment | None,
    "settled_at": Moment | None,
    "id": RowId,
}


def _sort_keys(order_by: list[Order] | None) -> dict[str, bool]:
    """Each column to sort on and whether it descends, ending in a tie-break that is unique."""
    keys: dict[str, bool] = {}
    for order in order_by or [{"field": OrderField.PRIORITY}]:
        keys.setdefault(order["field"].name.lower(), bool(order.get("descending")))
    keys["id"] = keys.setdefault("created_at", False)
    return keys


def _item_cursor(item: Item) -> str:
    return write_cursor("items", item.position)


class Reads(Scope):
    async def escalation(self, by: Selector, *, include: Collection[Part] = WHOLE) -> Escalation | None:
        """One row, or None if the caller can see none that `by` selects."""
        rows = await self._read(list[Escalation], "read_selected", arguments({"by": by})["by"], [*include])
        return rows[0] if rows else None

    async def escalations_by_id(
        self, ids: Sequence[str], *, include: Collection[Part] = WHOLE
    ) -> dict[str, Escalation]:
        """The visible rows among `ids`, in one statement."""
        rows = await self._read(list[Escalation], "read_rows", arguments({"ids": ids})["ids"], [*include])
        return {row.id: row for row in rows}

    async def escalations(
        self,
        filter: Filter | None = None,
        *,
        order_by: Sequence[Order] | None = None,
        first: int = 50,
        after: str | None = None,
        include: Collection[Part] = WHOLE,
    ) -> Page[Escalation]:
        """A page of the rows that match, by priority and then age unless ordered otherwise."""
        clean = arguments({"filter": filter or {}, "first": first}, order_by=order_by)
        keys = _sort_keys(clean.get("order_by"))
        listing = "rows by " + ", ".join(f"-{key}" if down else key for key, down in keys.items())
        place = read_cursor(listing, GenericAlias(tuple, tuple(_SORT_VALUES[key] for key in keys)), after)
        order = {"keys": [*keys], "descending": [*keys.values()], "after": place}
        rows = await self._read(
            list[Escalation], "search", clean["filter"], order, clean["first"] + 1, [*include]
        )
        return page(rows, clean["first"], lambda row: write_cursor(listing, [getattr(row, k) for k in keys]))

    async def count_escalations(self, filter: Filter | None = None) -> int:
        """How many rows match."""
        return await self._read(int, "count_rows", arguments({"filter": filter or {}})["filter"])

    async def items(self, by: Selector, *, first: int = 100, after: str | None = None) -> Page[Item] | None:
        """A page of a row's items in arrival order, or None if there is no such row."""
        row = await self.escalation(by, include=())
        return (await self.items_of([row.id], first=first, after=after))[0] if row else None

    async def items_of(
        self, ids: Sequence[str], *, first: int = 100, after: str | None = None
    ) -> list[Page[Item]]:
        """A page of items for each of `ids`, in one statement."""
        clean = arguments({"ids": ids, "first": first})
        place = read_cursor("items", Integer, after) or 0
        lists = await self._read(list[list[Item]], "read_items", clean["ids"], clean["first"] + 1, place)
        return [page(items, clean["first"], _item_cursor) for items in lists]

    async def facet_counts(
        self, key: str, filter: Filter | None = None, *, first: int = 50
    ) -> list[FacetCount]:
        """How many matching rows have each value of a facet, commonest first. Lists count by element."""
        clean = arguments({"key": key, "filter": filter or {}, "first": first})
        return await self._read(
            list[FacetCount], "facet_counts", clean["filter"], clean["key"], clean["first"]
        )

    async def facet_stats(self, key: str, filter: Filter | None = None) -> FacetStats:
        """Aggregates over the matching rows on which a facet is a number."""
        clean = arguments({"key": key, "filter": filter or {}})
        return await self._read(FacetStats, "facet_stats", clean["filter"], clean["key"])

    async def facet_keys(self, filter: Filter | None = None) -> list[str]:
        """The names of the facets on the matching rows."""
        return await self._read(list[str], "facet_keys", arguments({"filter": filter or {}})["filter"])

    async def queues(self) -> list[Queue]:
        """The pending work of each role that the caller can see."""
        return await self._read(list[Queue], "queues")

    async def held_writes(self, signal_key: str) -> list[HeldWrite]:
        """What became of the caller's early writes to a signal key, in arrival order."""
        clean = arguments({"signal_key": signal_key})
        return await self._read(list[HeldWrite], "read_held", clean["signal_key"])
