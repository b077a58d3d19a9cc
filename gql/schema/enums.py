"""The engine's enums, described."""

from enum import Enum

import strawberry

from waitrow.engine.core.models import EventKind, Kind, OrderField, Outcome, Status, Trigger, WorkflowStatus

__all__ = ["EventKind", "Kind", "OrderField", "Outcome", "Status", "Trigger", "WorkflowStatus"]


def _publish(enum: type[Enum], description: str, **values: str) -> None:
    strawberry.enum(enum, description=description)
    for value in enum.__strawberry_definition__.values:  # type: ignore[attr-defined]
        value.description = values[value.name]


_publish(
    Outcome,
    "How a write ended. `CREATED` to `HELD` are successes; the rest are refusals.",
    CREATED="The row, run, form or knowledge entry now exists.",
    ACCEPTED="The item landed, and the row is still pending.",
    COMPLETED="The write landed and completed the row.",
    RESOLVED="The row has its answer.",
    UPDATED="The row was changed, or the run continues.",
    REMOVED="The item was taken out.",
    FLAGGED="The key is flagged, and the row is still pending.",
    CANCELLED="The row was cancelled, or the run terminated.",
    CLAIMED="The caller holds the claim.",
    RELEASED="The claim has ended.",
    HELD="No row has the signal key yet. The write applies if one appears in time.",
    INVALID="The input is malformed or breaks the role's form. See `violations`.",
    NOT_FOUND="The caller can see nothing that matches.",
    FORBIDDEN="The caller may not make this write.",
    ALREADY_EXISTS="The signal key or id is taken, or the version is unchanged.",
    ALREADY_RESOLVED="The row was resolved before this write.",
    ALREADY_EXPIRED="The row's deadline passed before this write.",
    ALREADY_CANCELLED="The row was cancelled before this write.",
    NOT_BATCH="The row is not a batch.",
    NOT_ACCUMULATOR="The row is not an accumulator.",
    UNKNOWN_ITEM="The batch does not declare this key.",
    DUPLICATE_ITEM="The key has already landed.",
    ITEM_ABSENT="The row does not hold this key.",
    FULL="The row has no room for the item.",
    CLAIMED_BY_OTHER="Someone else holds a live claim on the row.",
    CLAIM_REQUIRED="The caller holds no live claim on the row.",
    RECIPROCAL_NOT_FOUND="The caller can see no row that `reciprocal` selects.",
    RECIPROCAL_NOT_ACCUMULATOR="The reciprocal row is not an accumulator.",
    RECIPROCAL_DUPLICATE="The reciprocal row already holds this row.",
    RECIPROCAL_TERMINAL="The reciprocal row has settled.",
    RECIPROCAL_FULL="The reciprocal row has no room.",
)
_publish(
    Status,
    "Where a row stands. Every status but `PENDING` is final.",
    PENDING="Waiting.",
    RESOLVED="Answered or completed.",
    EXPIRED="The deadline passed first.",
    CANCELLED="Ended with no answer.",
)
_publish(
    Kind,
    "What a row waits for.",
    SINGLE="One answer.",
    BATCH="One payload for each of its declared keys.",
    ACCUMULATOR="Items whose keys are not known in advance.",
)
_publish(
    Trigger,
    "What ended a wait.",
    COUNT="The last key was filled, or `max` was reached.",
    TIMEOUT="Its deadline or its idle timeout passed.",
    RESOLVE="Someone resolved the row.",
    FLAG="A key was flagged under `wakeOnFlag`.",
)
_publish(
    EventKind,
    "What happened to a row.",
    CREATED="It was created.",
    UPDATED="An item, a flag or a field changed, and it is still pending.",
    CLAIMED="It was claimed, or its claim was extended.",
    RELEASED="Its claim was given up or lapsed.",
    RESOLVED="It was answered or completed.",
    EXPIRED="Its deadline passed.",
    CANCELLED="It was cancelled.",
)
_publish(
    OrderField,
    "What rows can be sorted by.",
    PRIORITY="The priority. Lower is more urgent.",
    CREATED_AT="When the row was created.",
    EXPIRES_AT="The row's deadline.",
    SETTLED_AT="When the row settled.",
)
_publish(
    WorkflowStatus,
    "Where a run stands.",
    RUNNING="Running, or ready for a worker.",
    WAITING="Parked on a row, a timer or a child.",
    COMPLETED="It returned a result.",
    FAILED="It raised an error. `retryWorkflow` continues it.",
    TERMINATED="It was ended from outside.",
)
