"""The replays of the runs that this worker parked last, so that waking one need not replay it."""

from collections import OrderedDict
from collections.abc import Callable

from ...core import limits
from .history import Lease
from .replay import Replay

MOST_RUNS = 1000
MOST_BYTES = 128 * limits.MIB
ENTRY_BYTES = limits.KIB  # What an entry takes besides its answer.


def _weight(replay: Replay) -> int:
    return replay.size + replay.length * ENTRY_BYTES


class Cache:
    def __init__(self, evict: Callable[[Replay], None]) -> None:
        self._evict = evict
        self._replays: OrderedDict[int, Replay] = OrderedDict()
        self._bytes = 0

    def take(self, run: Lease) -> Replay | None:
        """The run's replay, unless another worker or a retry has had the run since."""
        replay = self._remove(run.number)
        if replay and replay.run.lease != run.parked_by:
            self._evict(replay)
            return None
        return replay

    def put(self, replay: Replay) -> None:
        if _weight(replay) > MOST_BYTES:
            self._evict(replay)
            return
        if older := self._remove(replay.run.number):
            self._evict(older)
        self._replays[replay.run.number] = replay
        self._bytes += _weight(replay)
        self.shrink(MOST_RUNS)

    def shrink(self, runs: int) -> None:
        while len(self._replays) > runs or self._bytes > MOST_BYTES:
            if oldest := self._remove(next(iter(self._replays))):
                self._evict(oldest)

    def _remove(self, number: int) -> Replay | None:
        if replay := self._replays.pop(number, None):
            self._bytes -= _weight(replay)
        return replay
