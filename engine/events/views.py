"""The live queries whose filters need traits, seated so that an event meets only those that it may change."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .audience import Watcher
from .event import Event
from .traits import Needs, Trait, lost_with, traits

_Seats = defaultdict[tuple[str, Trait], set[Watcher]]


class Views:
    def __init__(self) -> None:
        self.needs: dict[Watcher, Needs] = {}
        self._fields = Counter[tuple[str, str]]()
        self._by_any: _Seats = defaultdict(set)
        self._by_rarest: _Seats = defaultdict(set)  # Under only the need that the fewest others share.

    @contextmanager
    def seating(self, watcher: Watcher, needs: Needs) -> Iterator[None]:
        namespace = watcher.interest.caller.namespace
        rarest = min(needs, key=lambda need: sum(len(self._by_any.get((namespace, t), ())) for t in need))
        wanted = frozenset[Trait]().union(*needs)
        seats = [(self._by_any, (namespace, trait)) for trait in wanted]
        seats += [(self._by_rarest, (namespace, trait)) for trait in rarest]
        fields = Counter({(namespace, field) for field, _ in wanted})
        self.needs[watcher] = needs
        self._fields += fields
        for index, seat in seats:
            index[seat].add(watcher)
        try:
            yield
        finally:
            del self.needs[watcher]
            self._fields -= fields
            for index, seat in seats:
                index[seat].discard(watcher)
                if not index[seat]:
                    del index[seat]

    def to_read(self, events: list[Event]) -> tuple[list[str], list[str]]:
        """The rows and fields that `deliver` needs. A view that comes later starts after these events."""
        namespaces = {namespace for namespace, _ in self._fields}
        ids = {event.escalation_id for event in events if event.namespace in namespaces}
        return [*ids], [*{field for _, field in self._fields}]

    def deliver(self, events: list[Event], rows: dict[str, dict[str, Any]]) -> None:
        holders: dict[str, list[Watcher]] = {}
        for event in events:
            if (id := event.escalation_id) not in holders:
                holders[id] = self._holding(event.namespace, rows.get(id, {}))
            losers = (self._by_any.get((event.namespace, trait), ()) for trait in {*lost_with(event)})
            for watchers in (holders[id], *losers):
                for watcher in watchers:
                    watcher.ring_for(event)

    def _holding(self, namespace: str, row: dict[str, Any]) -> list[Watcher]:
        held = {trait for field, value in row.items() for trait in traits(field, value)}
        return [
            watcher
            for trait in held
            for watcher in self._by_rarest.get((namespace, trait), ())
            if not any(map(held.isdisjoint, self.needs[watcher]))
        ]
