"""The resolvers of nested fields. Each answers for all its parents at once, in their order."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from waitrow.engine.core import inputs, limits
from waitrow.engine.core.models import Escalation, Event, Item, Page, Workflow
from waitrow.engine.search.rows import PARTS_BY_FIELD, Part

from .arguments import After, First
from .declare import Call
from .pages import Connection

T = TypeVar("T")


def parts(call: Call) -> list[Part]:
    """The large parts of a row that the call selects."""
    return [part for name, part in PARTS_BY_FIELD.items() if name in call.selection.node_names]


async def page_of_rows(
    call: Call,
    filter: inputs.Filter | None,
    order_by: list[inputs.Order] | None,
    first: int,
    after: str | None,
) -> Connection[Escalation]:
    page = await call.engine.escalations(
        filter, order_by=order_by, first=first, after=after, include=parts(call)
    )
    return await counted(call, page, after, partial(call.engine.count_escalations, filter))


async def counted(
    call: Call, page: Page[T], after: str | None, count: Callable[[], Awaitable[int]]
) -> Connection[T]:
    """The page as a connection, counted only if that is asked for and the page cannot tell."""
    is_whole = after is None and not page.has_next_page
    must_count = "totalCount" in call.selection.names and not is_whole
    return Connection(page, after, await count() if must_count else len(page.nodes))


async def items(call: Call, first: First = 100, after: After = None) -> list[Connection[Item]]:
    ids = [row.id for row in call.parents]
    pages = await _pages(ids, partial(call.engine.items_of, first=first, after=after))
    return [Connection(pages[row.id], after, row.count or 0) for row in call.parents]


async def history(call: Call, first: First = 100, after: After = None) -> list[Connection[Event]]:
    ids = [row.id for row in call.parents]
    pages = await _pages(ids, partial(call.engine.histories, first=first, after=after))
    starts = pages
    if "totalCount" in call.selection.names and (after is not None or first == 0):
        starts = await _pages(ids, partial(call.engine.histories, first=1))
    return [Connection(pages[row.id], after, _events_kept(row, starts[row.id])) for row in call.parents]


def _events_kept(row: Escalation, start: Page[Event]) -> int:
    """Each version has one event, and the oldest are pruned first."""
    if not start.nodes:
        return 0
    return max(row.version, start.nodes[-1].version) - start.nodes[0].version + 1


async def escalation(call: Call) -> list[Escalation | None]:
    return await _rows(call, [parent.escalation_id for parent in call.parents])


async def reciprocal(call: Call) -> list[Escalation | None]:
    return await _rows(call, [item.reciprocal_id for item in call.parents])


async def parent(call: Call) -> list[Workflow | None]:
    return await _by_id([run.parent_id for run in call.parents], call.engine.workflows_by_id)


async def escalations(call: Call, first: First = 50, after: After = None) -> list[Connection[Escalation]]:
    by_age: Any = [{"field": "created-at"}]
    return [await page_of_rows(call, {"workflow_id": run.id}, by_age, first, after) for run in call.parents]


async def _rows(call: Call, ids: list[str | None]) -> list[Escalation | None]:
    return await _by_id(ids, partial(call.engine.escalations_by_id, include=parts(call)))


async def _by_id(
    ids: list[str | None], read: Callable[[Sequence[str]], Awaitable[dict[str, T]]]
) -> list[T | None]:
    found: dict[str, T] = {}
    for some in _by_the_page(ids):
        found |= await read(some)
    return [found.get(id) if id else None for id in ids]


async def _pages(ids: Iterable[str], read: Callable[[Sequence[str]], Awaitable[list[T]]]) -> dict[str, T]:
    return {id: page for some in _by_the_page(ids) for id, page in zip(some, await read(some), strict=True)}


def _by_the_page(ids: Iterable[str | None]) -> list[list[str]]:
    """The distinct ids, in lists as long as one read takes."""
    distinct = [id for id in dict.fromkeys(ids) if id]
    return [distinct[start : start + limits.PAGE] for start in range(0, len(distinct), limits.PAGE)]
