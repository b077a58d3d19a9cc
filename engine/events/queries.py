"""Reading the event log, and following it live."""

from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from operator import attrgetter
from typing import Any, TypeVar

from typing_extensions import TypeForm

from ..calls.session import Scope, arguments
from ..core import limits
from ..core.errors import BadInput
from ..core.inputs import EventFilter
from ..core.models import Activity, Event, Page, Violation
from ..core.paging import page
from ..core.values import Duration, parse
from .audience import Interest
from .tailer import read_event_cursor

T = TypeVar("T")
_cursor = attrgetter("cursor")


def _clean(filter: EventFilter | None) -> Any:
    try:
        return parse(EventFilter, filter or {})
    except BadInput as error:
        raise BadInput(*(Violation(["filter", *v.path], v.message) for v in error.violations)) from None


class Events(Scope):
    async def event_cursor(self) -> str:
        """The end of the log. Follow from here to get everything that a later read does not show."""
        return await self.services.feed.publish()

    async def events(
        self, filter: EventFilter | None = None, *, first: int = 50, after: str | None = None
    ) -> Page[Event]:
        """A page of events, newest first."""
        first = arguments({"first": first})["first"]
        events = await self._read_log(list[Event], "search_events", _clean(filter), first + 1, _place(after))
        return page(events, first, _cursor)

    async def count_events(self, filter: EventFilter | None = None) -> int:
        """How many kept events match."""
        return await self._read_log(int, "count_events", _clean(filter))

    async def histories(
        self, ids: Sequence[str], *, first: int = 100, after: str | None = None
    ) -> list[Page[Event]]:
        """A page of events for each of the rows `ids`, oldest first."""
        clean = arguments({"ids": ids, "first": first})
        lists = await self._read_log(
            list[list[Event]], "read_histories", clean["ids"], clean["first"] + 1, _place(after) or 0
        )
        return [page(events, clean["first"], _cursor) for events in lists]

    async def activity(
        self, filter: EventFilter | None = None, *, window: Duration, bucket: Duration
    ) -> list[Activity]:
        """Counts of events for each `bucket` of the last `window`, oldest first, empty ones included."""
        clean = arguments({"window": window, "bucket": bucket})
        if clean["bucket"] < 0.001 or clean["window"] / clean["bucket"] > limits.PAGE:
            raise BadInput(
                Violation(["bucket"], f"must be at least 1ms, and fit the window at most {limits.PAGE} times")
            )
        return await self._read_log(
            list[Activity], "activity", _clean(filter), clean["window"], clean["bucket"]
        )

    async def follow(
        self, filter: EventFilter | None = None, *, after: str | None = None
    ) -> AsyncGenerator[Event, None]:
        """Every matching event from now or from the cursor `after`, once, each row's in order."""
        async with aclosing(self.follow_batches(filter, after=after)) as batches:
            async for batch in batches:
                for event in batch:
                    yield event

    def follow_batches(
        self, filter: EventFilter | None = None, *, after: str | None = None
    ) -> AsyncGenerator[list[Event], None]:
        """As `follow`, in batches. The first is empty, and marks the moment that the stream is in place."""
        return self.services.feed.follow(Interest(self.caller, _clean(filter)), after)

    def changes(
        self,
        *,
        roles: Collection[str] | None = None,
        escalation_id: str | None = None,
        workflows: bool = False,
        tick: float | None = None,
    ) -> AsyncGenerator[None, None]:
        """Yields whenever a live query should run: at once, then after changes, at most four times a second.

        A change is an event on a visible row among `roles` or on `escalation_id`, any progress of
        `workflows`, or `tick` seconds passing. Run the query before asking for the next.
        """
        filter = {"roles": roles, "escalation_ids": [escalation_id] if escalation_id else None}
        return self.services.feed.changes(Interest(self.caller, _clean(filter)), workflows, tick)  # type: ignore[arg-type]

    async def _read_log(self, shape: TypeForm[T], routine: str, *args: object) -> T:
        await self.services.feed.publish()  # So that a caller reads their own writes.
        return await self._read(shape, routine, *args)


def _place(cursor: str | None) -> int | None:
    return None if cursor is None else read_event_cursor(cursor)
