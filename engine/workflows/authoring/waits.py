"""The waits. Their options and results are the same whichever host runs the workflow."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Literal, Protocol, TypeVar, Unpack, overload

from ...core.inputs import Accumulate, BatchOptions, WaitOptions, declare
from ...core.models import JsonObject, Status
from ..codec import fingerprint
from ..deliveries import Collection, Delivery
from ..errors import Unsupported, WaitRefused

T = TypeVar("T")
R = TypeVar("R")


class Host(Protocol):
    async def wait(self, declaration: Mapping[str, Any]) -> tuple[Status, JsonObject | None]:
        """Register the row, and return its status and delivered value once it settles."""


host: ContextVar[Host] = ContextVar("host")


def shape_of(declaration: Mapping[str, Any]) -> str:
    """What decides the form of a wait's answer. Its description, deadline and the like may change."""
    return fingerprint([{*(declaration.get("batch") or ())}, declaration.get("accumulate") is not None])


def waited_twice(signal_key: str) -> WaitRefused:
    return WaitRefused(
        f"This run has already waited on {signal_key!r}. In a loop, put the iteration in the signal key.",
        "already-exists",
    )


async def _wait(
    signal_key: str, unnamed: tuple[object, ...], options: Mapping[str, Any]
) -> tuple[Status, JsonObject | None]:
    if unnamed:
        raise Unsupported("A wait's options are keywords: write conditional(key, role=...), or **options.")
    if (current := host.get(None)) is None:
        raise Unsupported(
            "A wait works only in a running workflow, and not in a step. Use engine.start_workflow."
        )
    return await current.wait(declare({**options, "signal_key": "" if signal_key is None else signal_key}))


@overload
async def conditional(
    signal_key: str, /, *, model: type[T], **options: Unpack[BatchOptions]
) -> Delivery[T] | Literal[False] | None: ...
@overload
async def conditional(
    signal_key: str, /, **options: Unpack[BatchOptions]
) -> Delivery[JsonObject] | Literal[False] | None: ...
async def conditional(signal_key: str, /, *unnamed: object, model: Any = Any, **options: Any) -> Any:
    """Park on one answer, or on a `batch` of them. False means expired, and None cancelled."""
    status, value = await _wait(signal_key, unnamed, options)
    if value is None:
        return False if status == Status.EXPIRED else None
    return Delivery(value, model)


@overload
async def conditional_accumulator(
    signal_key: str,
    /,
    *,
    item: type[T],
    model: type[R],
    accumulate: Accumulate = ...,
    **options: Unpack[WaitOptions],
) -> Collection[T, R] | None: ...
@overload
async def conditional_accumulator(
    signal_key: str, /, *, item: type[T], accumulate: Accumulate = ..., **options: Unpack[WaitOptions]
) -> Collection[T, JsonObject] | None: ...
@overload
async def conditional_accumulator(
    signal_key: str, /, *, model: type[R], accumulate: Accumulate = ..., **options: Unpack[WaitOptions]
) -> Collection[JsonObject, R] | None: ...
@overload
async def conditional_accumulator(
    signal_key: str, /, *, accumulate: Accumulate = ..., **options: Unpack[WaitOptions]
) -> Collection[JsonObject, JsonObject] | None: ...
async def conditional_accumulator(
    signal_key: str,
    /,
    *unnamed: object,
    item: Any = Any,
    model: Any = Any,
    accumulate: Any = None,
    **options: Any,
) -> Any:
    """Park on an open container, whose collection arrives on every path. None means cancelled."""
    _, value = await _wait(
        signal_key, unnamed, {**options, "accumulate": {} if accumulate is None else accumulate}
    )
    return None if value is None else Collection(value, item, model)
