"""What SQL asks of Python in the middle of a write: a GS1 code's key, and a cron expression's next tick.

Like the verdicts of forms, the answers travel with the command. Those that a namespace has needed lately
are sent in advance, which saves the round trip.
"""

from datetime import datetime

from cachetools import LRUCache, TTLCache

from ..core import gs1
from ..core.cron import next_tick
from .commands import Command
from .verdicts import Unchecked

_TICKS = 16  # For each namespace.


def _read_code(command: Command, text: str) -> None:
    try:
        reading = {"key": gs1.key(text)}
    except gs1.Unreadable as fault:
        reading = {"fault": str(fault)}
    command.setdefault("verdicts", {})[f"gs1 {text}"] = reading


def _picks_by_key(command: Command) -> bool:
    """Whether the key may decide the row, which is before any row could ask for it to be read."""
    return command["verb"] in ("move", "correct") or "facet" in command.get("by", ())


class Readings:
    def __init__(self) -> None:
        self._scanning: TTLCache[str, bool] = TTLCache(1024, ttl=600)
        self._ticks: LRUCache[str, LRUCache[str, object]] = LRUCache(1024)

    def guess(self, command: Command) -> None:
        namespace, key = command["namespace"], command.get("item_key")
        if key and gs1.could_be_code(key) and (namespace in self._scanning or _picks_by_key(command)):
            _read_code(command, key)
        if "series" in command.get("by", ()) and (ticks := self._ticks.get(namespace)):
            command.setdefault("verdicts", {}).update(ticks)

    def answer(self, command: Command, question: Unchecked) -> None:
        namespace = command["namespace"]
        if question.part == "gs1":
            self._scanning[namespace] = True
            _read_code(command, question.payload)
            return
        now, zone, cron = question.payload.split(" ", 2)  # The database's clock decides, not this one.
        name = f"tick {zone} {cron}"
        tick = {"since": now, "until": next_tick(cron, zone, datetime.fromisoformat(now))}
        command.setdefault("verdicts", {})[name] = tick
        self._ticks.setdefault(namespace, LRUCache(_TICKS))[name] = tick
