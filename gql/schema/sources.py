"""What a subscription's resolver answers with: where its values come from."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from waitrow.engine import Engine
from waitrow.engine.core import inputs
from waitrow.engine.core.models import Escalation, Status

from ..execution.context import Call
from ..execution.selection import Selection
from . import queries

TICK_SECONDS = 1.0
_CATALOG_SECONDS = 5.0
PRUNING_SECONDS = 60.0  # Settled rows are pruned with no event.


@dataclass
class Log:
    """The events that match, from a cursor or from now."""

    filter: inputs.EventFilter | None
    after: str | None


@dataclass
class Live:
    """A query's resolver, and what can change its answer."""

    resolver: Callable[[Call], Awaitable[Any]]
    roles: Collection[str] | None = None
    escalation_id: str | None = None
    workflows: bool = False
    tick: float | None = None
    personal: bool = False  # The answer depends on who asks, beyond their rights.

    async def read(self, call: Call) -> Any:
        return await self.resolver(call)

    def is_final(self, value: Any) -> bool:
        return False

    def can_serve(self, other: "Live") -> bool:
        """Whether a subscriber with the same arguments, who would start `other`, may share this one."""
        return True

    def changes(self, engine: Engine, selection: Selection) -> AsyncGenerator[None, None]:
        names, tick = selection.deep_names, self.tick
        if names & {"form", "lookup"}:  # New versions of these come with no event.
            tick = min(tick or _CATALOG_SECONDS, _CATALOG_SECONDS)
        if "reciprocal" in names:  # Any row at all could be linked.
            return engine.changes(workflows=self.workflows, tick=tick)
        roles = None if self.escalation_id else self.roles
        return engine.changes(
            roles=roles, escalation_id=self.escalation_id, workflows=self.workflows, tick=tick
        )


class LiveRow(Live):
    """Waits for a selector's row, then follows that row alone until it settles."""

    def __init__(self, by: inputs.Selector) -> None:
        facet: Any = by.get("facet") or {}
        super().__init__(self._read_row, facet.get("restrictRoles"), by.get("id"))
        self._by = by

    async def _read_row(self, call: Call) -> Escalation | None:
        row = await queries.escalation(call, {"id": self.escalation_id} if self.escalation_id else self._by)
        if row:
            self.escalation_id = row.id
        return row

    def is_final(self, value: Escalation | None) -> bool:
        return value is not None and value.status is not Status.PENDING

    def can_serve(self, other: Live) -> bool:
        # An id or a signal key always names the same row. A facet moves on to the next.
        return "facet" not in self._by or self.escalation_id == other.escalation_id

    async def changes(self, engine: Engine, selection: Selection) -> AsyncGenerator[None, None]:
        while True:
            watched = self.escalation_id
            async with aclosing(super().changes(engine, selection)) as changes:
                async for _ in changes:
                    yield
                    if self.escalation_id != watched:
                        break
