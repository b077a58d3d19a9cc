"""The operations that only read. Their docstrings are what clients and agents read."""

from typing import Annotated, Any, Literal, cast

from msgspec import UNSET

from waitrow.engine import Engine
from waitrow.engine.core.errors import BadInput, WaitrowError
from waitrow.engine.core.models import Escalation, Kind, Status, Violation
from waitrow.engine.search.rows import PARTS_BY_FIELD, WHOLE, Part

from .answers import Answer, Item, Items, Row, Rows, shaped
from .operations import Operation
from .shapes import AnyCase, Duration, List, Object, Order, Range, Selecting, about

First = Annotated[int, about("The page's size, at most 1000.")]
After = Annotated[str, about("The `endCursor` of the previous page.")]
Include = Annotated[
    List[Literal["metadata", "envelope", "resolverPayload", "pendingKeys", "flags", "form", "lookup"]],
    about("Which of a row's large parts to return. They grow with its collection."),
]

_SINGULARS = {"role": "roles", "status": "statuses"}
_NOT_CONDITIONS = {"order_by", "first", "after", "include", "total", *_SINGULARS}


class NotFound(WaitrowError):
    """A read names a row that the caller cannot see."""

    code = "NOT_FOUND"


def _row(row: Escalation, parts: set[Part]) -> Row:
    answer = shaped(row, Row)
    for part in WHOLE - parts:
        setattr(answer, part, UNSET)
    return answer


class Read(Operation):
    def given(self, field: str) -> Any:
        """The field's value, where a null stands for its default."""
        value = getattr(self, field)
        return type(self).model_fields[field].default if value is None else value

    async def fetch(self, engine: Engine) -> Answer:
        raise NotImplementedError

    async def run(self, engine: Engine) -> Answer:
        try:
            return await self.fetch(engine)
        except BadInput as error:
            raise self.in_own_words(error.violations) from None


class RowRead(Read, Selecting):
    async def row(self, engine: Engine, include: set[Part]) -> Escalation:
        if row := await engine.escalation(self.selector(), include=include):
            return row
        raise NotFound("No row that you can see matches the selector.")


class GetRow(RowRead):
    """Read one row: its state, `metadata`, `envelope`, a batch's `pendingKeys`, and its `form`.

    The form holds the JSON Schemas that answers to this row must fit, so read it before you write.
    """

    answer = Row

    include: Include | None = cast(Include, [*PARTS_BY_FIELD])

    async def fetch(self, engine: Engine) -> Answer:
        parts = {PARTS_BY_FIELD[name] for name in self.given("include")}
        return _row(await self.row(engine, parts), parts)


class GetItems(RowRead):
    """List what an accumulator holds, or what a batch has been filled with, in arrival order."""

    answer = Items

    first: First | None = 100
    after: After | None = None

    async def fetch(self, engine: Engine) -> Answer:
        row = await self.row(engine, set())
        [page] = await engine.items_of([row.id], first=self.given("first"), after=self.after)
        # A write can land between the two reads, and the count should agree with a whole list.
        is_whole = row.count is not None and self.after is None and not page.has_next_page
        return Items(
            row.id,
            "accumulate" if row.kind is Kind.ACCUMULATOR else "batch" if row.kind is Kind.BATCH else "single",
            row.status,
            len(page.nodes) if is_whole else row.count,
            row.max,
            [shaped(item, Item) for item in page.nodes],
            page.has_next_page,
            page.end_cursor,
        )


class Search(Read):
    """Find the rows that meet every condition given, by priority and then age.

    For work to do, pass `available: true`. `facets: {"accumulate_keys": ["ORD-9"]}` finds the container
    that holds a key, and `facets: {"batch_pending": ["weld"]}` the batches that still lack one.
    """

    answer = Rows

    role: str | None = about("The queue.", default=None)
    roles: List[str] | None = about("Any of these queues, in place of `role`.", default=None)
    status: Annotated[Status, AnyCase] | None = about("By default, every status.", default=None)
    statuses: List[Annotated[Status, AnyCase]] | None = about("In place of `status`.", default=None)
    kinds: List[Annotated[Kind, AnyCase]] | None = about("Any of these kinds.", default=None)
    types: List[str] | None = about("Any of these categories.", default=None)
    subtypes: List[str] | None = about("Any of these finer categories.", default=None)
    entity: str | None = about("The entity tag.", default=None)
    workflow_id: str | None = about("The workflow that waits.", default=None)
    assigned_to: str | None = about("The id of the assignee or claimant.", default=None)
    available: bool | None = about("Pending, and not claimed by anyone else.", default=None)
    facets: Object | None = about("The row's metadata contains this object.", default=None)
    any_of: List[Object] | None = about("The metadata contains at least one of these.", default=None)
    none_of: List[Object] | None = about("The metadata contains none of these.", default=None)
    has_keys: List[str] | None = about("The metadata has all of these keys.", default=None)
    ranges: List[Range] | None = about("Bounds on numbers in the metadata.", default=None)
    created_after: str | None = about("ISO 8601, with a time zone.", default=None)
    settled_after: str | None = about("ISO 8601, with a time zone.", default=None)
    expires_within: Duration | None = about("The deadline is at most this far off, like 2h.", default=None)
    order_by: List[Order] | None = about("Another order.", default=None)
    first: First | None = 50
    after: After | None = None
    include: Include | None = ["metadata"]  # noqa: RUF012
    total: bool | None = about("Also count all the rows that match.", default=False)

    async def fetch(self, engine: Engine) -> Answer:
        conditions, parts = self._conditions(), {PARTS_BY_FIELD[name] for name in self.given("include")}
        page = await engine.escalations(
            conditions,
            order_by=self.given("order_by"),
            first=self.given("first"),
            after=self.after,
            include=parts,
        )
        total = await engine.count_escalations(conditions) if self.total else UNSET
        return Rows([_row(row, parts) for row in page.nodes], page.has_next_page, page.end_cursor, total)

    def _conditions(self) -> Any:
        given = {name: value for name, value in vars(self).items() if value is not None}
        for one, many in _SINGULARS.items():
            if one in given:
                if many in given:
                    raise BadInput(Violation([many], f"cannot be combined with {one}"))
                given[many] = [given[one]]
        return {name: value for name, value in given.items() if name not in _NOT_CONDITIONS}

    def field_at(self, path: list[str]) -> list[str]:
        if path[:2] == ["filter", "roles"] and self.role is not None:
            return ["role"]
        return path[1:] if path[:1] == ["filter"] else path
