"""Hearing when someone comes to own a row, after which they see more than their roles show."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..core.caller import Caller
from .event import Event


class NewOwners:
    def __init__(self) -> None:
        self._awaited: defaultdict[tuple[str, str | None], set[Callable[[], None]]] = defaultdict(set)

    def __bool__(self) -> bool:
        return bool(self._awaited)

    @contextmanager
    def awaiting(self, caller: Caller, tell: Callable[[], None]) -> Iterator[None]:
        person = caller.namespace, caller.id
        self._awaited[person].add(tell)
        try:
            yield
        finally:
            self._awaited[person].discard(tell)
            if not self._awaited[person]:
                del self._awaited[person]

    def hear(self, events: list[Event]) -> None:
        for person in {(event.namespace, event.owner) for event in events if event.owner}:
            for tell in self._awaited.get(person, ()):
                tell()
