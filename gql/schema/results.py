"""What writes answer with."""

from __future__ import annotations

import strawberry
from strawberry import ID

from . import related
from .declare import batched, field, output
from .enums import Outcome
from .records import Form, Knowledge
from .types import Escalation, Workflow


@output
class Violation:
    """One fault in an input."""

    path: list[str] = field(
        "Where it is: inside the payload for a form's faults, otherwise from the argument."
    )
    message: str = field("What is wrong.")


@strawberry.interface(description="How a write ended. A refusal is an outcome, never a GraphQL error.")
class Result:
    outcome: Outcome = field("What happened.")
    ok: bool = field("Whether the write succeeded.")
    message: str | None = field("Why it was refused.")
    violations: list[Violation] = field("Each fault in the input, when the outcome is `INVALID`.")


@output
class WriteResult(Result):
    """How a write on a row ended."""

    replayed: bool = field(
        "Whether this is the stored answer to an earlier write with the same idempotency key."
    )
    escalation_id: ID | None = field("The row that was selected.")
    count: int | None = field("The row's items after the write.")
    remaining: int | None = field("The row's open keys or free slots after the write. Null when unbounded.")
    signaled: bool = field("Whether this write woke a workflow.")
    workflow_id: ID | None = field("The run that waits on the row.")
    escalation: Escalation | None = batched(related.escalation, "The row, read just after the write.")
    reciprocal: WriteResult | None = field("The other side of a reciprocal add.")


@output
class FormResult(Result):
    """How saving a form ended."""

    form: Form | None = field("The new version, or the latest if nothing changed.")


@output
class KnowledgeResult(Result):
    """How saving a knowledge entry ended."""

    knowledge: Knowledge | None = field("The new version, or the latest if nothing changed.")


@output
class WorkflowResult(Result):
    """How a write on a run ended."""

    workflow: Workflow | None = field("The run.")
