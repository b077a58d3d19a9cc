"""`cutoff - now()` remembers its cut-off.

`now()` is when the latest answer came, which may be long before a worker gets to the run. Counted from
when it is registered, the difference would end late by just as much.
"""

from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any, Self

from ..core.errors import BadInput
from ..core.values import Delay, parse
from .hosts import host

_serials = count()
# The last few times that a task turned the time left into seconds: the present then, and the seconds.
_counted: ContextVar[tuple[tuple[datetime, float], ...]] = ContextVar("counted", default=())
_REMEMBERED = 8


def _is_now(moment: object) -> bool:
    return isinstance(moment, Now) and moment == getattr(host.get(None), "now", None)


class Now(datetime):
    serial = -1

    @classmethod
    def of(cls, moment: datetime) -> Self:
        made = cls.combine(moment.date(), moment.timetz())
        made.serial = next(_serials)
        return made

    def __sub__(self, other: Any) -> Any:
        return _between(self, other) if isinstance(other, datetime) else super().__sub__(other)

    def __rsub__(self, other: Any) -> Any:
        return _between(other, self) if isinstance(other, datetime) else NotImplemented

    def __repr__(self) -> str:
        return repr(ordinary(self))


def _between(later: datetime, earlier: datetime) -> timedelta:
    length: timedelta = ordinary(later) - ordinary(earlier)
    # In `now() - began`, both may still be the present. The one that was read last is meant as such.
    elapsed = _is_now(later) and getattr(later, "serial", -1) > getattr(earlier, "serial", -1)
    if _is_now(earlier) and not elapsed:
        return _Span.of(length, -1, ordinary(later).astimezone(UTC) - length)
    return _Span.of(length, 1, ordinary(later)) if _is_now(later) else length


class _Span(timedelta):
    """A length that had `now()` added to it (`sign` 1) or taken from it (-1), at the time `origin`."""

    sign = 0
    origin: datetime

    @classmethod
    def of(cls, length: timedelta, sign: int, origin: datetime) -> Self:
        span = cls(length.days, length.seconds, length.microseconds)
        span.sign, span.origin = sign, origin
        return span

    def __add__(self, other: Any) -> Any:
        if not (isinstance(other, timedelta) and self.sign):
            return super().__add__(other)
        return _Span.of(super().__add__(other), self.sign + getattr(other, "sign", 0), self.origin)

    __radd__ = __add__

    def total_seconds(self) -> float:
        seconds = super().total_seconds()
        if self.sign == -1:
            _counted.set(((self.origin, seconds), *_counted.get())[:_REMEMBERED])
        return seconds

    def __neg__(self) -> timedelta:
        return _Span.of(super().__neg__(), -self.sign, self.origin) if self.sign else super().__neg__()

    def __sub__(self, other: Any) -> Any:
        return self + -other if isinstance(other, timedelta) else NotImplemented

    def __rsub__(self, other: Any) -> Any:
        return -self + other if isinstance(other, timedelta) else NotImplemented

    def __repr__(self) -> str:
        return repr(ordinary(self))


def end_of(length: object) -> datetime | None:
    """The time that `length` runs until, if it was worked out as that time less `now()`."""
    if isinstance(length, _Span) and length.sign:
        return length.origin + ordinary(length) if length.sign == -1 else None
    for origin, left in _counted.get() if length is not None else ():
        with suppress(BadInput):  # Its caller says so.
            seconds = parse(Delay, length)
            if origin == getattr(host.get(None), "now", None) and abs(seconds - left) < 1:  # Rounded, maybe.
                return origin + timedelta(seconds=seconds)
    return None


def ordinary(value: Any) -> Any:
    """`value` as the standard library's own type, which is all that some libraries take."""
    if isinstance(value, Now):
        return datetime.combine(value.date(), value.timetz())
    if isinstance(value, _Span):
        return timedelta(value.days, value.seconds, value.microseconds)
    return value
