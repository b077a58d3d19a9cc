"""One thing that a run asked for, as people read it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from typing_extensions import Doc

from ..core.shapes import Uuid
from ..core.words import Word


class EntryKind(Word):
    """What a run asked for."""

    STEP = "A call of a step, with all its tries."
    WAIT = "A wait on a row."
    SLEEP = "A sleep."
    CHILD = "A run that it started."


@dataclass(slots=True, kw_only=True)
class Entry:
    """A step, wait, sleep or child of a run."""

    kind: Annotated[EntryKind, Doc("Which of those it is.")]
    name: Annotated[
        str, Doc("The step's name, the signal key, the sleep's length or end, or the child's id.")
    ]
    started_at: Annotated[datetime | None, Doc("When it began. Null only if 0.1.0 stored it.")]
    ended_at: Annotated[datetime | None, Doc("When it ended or was given up. Null while it is open.")]
    attempts: Annotated[int | None, Doc("How many tries of a step have begun.")]
    next_at: Annotated[datetime | None, Doc("The next try, the end of the sleep, or the wait's deadline.")]
    failed: Annotated[bool, Doc("Whether it ended in `error`.")]
    error: Annotated[str | None, Doc("The last error, even if a later try succeeded.")]
    traceback: Annotated[str | None, Doc("Where `error` was raised, with its causes. For admins.")]
    escalation_id: Annotated[Uuid | None, Doc("The id of a wait's row.")]
    child_id: str | None
    place: str
