"""Counts of events over time."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, cast

from typing_extensions import Doc

from ..calls.declare import query
from ..calls.selection import From
from ..core import limits
from ..core.errors import BadInput
from ..core.results import Violation
from ..core.values import Duration
from .event import WhichEvents


@dataclass(slots=True)
class Activity:
    """What happened in one interval."""

    at: Annotated[datetime, Doc("When the interval begins.")]
    created: Annotated[int, Doc("Rows created.")]
    added: Annotated[int, Doc("Items filled or added.")]
    removed: Annotated[int, Doc("Items removed.")]
    resolved: Annotated[int, Doc("Rows resolved or completed.")]
    expired: Annotated[int, Doc("Rows expired.")]
    cancelled: Annotated[int, Doc("Rows cancelled.")]


@query
def activity(
    filter: WhichEvents = None,
    *,
    window: Annotated[Duration, Doc("How far back to count.")],
    bucket: Annotated[Duration, Doc("The length of each interval. A window holds at most 1,000.")],
) -> From[list[Activity]]:
    """Counts of events for each `bucket` of the last `window`, oldest first, empty ones included."""
    span, width = cast(float, window), cast(float, bucket)
    if width < 0.001 or span / width > limits.PAGE:
        raise BadInput(
            Violation(["bucket"], f"must be at least 1ms, and fit the window at most {limits.PAGE} times")
        )
    return From(
        "waitrow.activity($who, $filter, $span, $width)",
        logged=True,
        filter=filter or {},
        span=span,
        width=width,
    )
