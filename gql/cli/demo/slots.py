"""Each slot has one live run, which bounds the demo and lets it restart on its own data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from waitrow.engine import Engine, Selector, WorkflowStatus
from waitrow.engine.interface import WorkflowType

Json = dict[str, Any]

VISITOR = "visitor"
YOURS = "yours"  # the slots that are left for the visitor to finish
NOTES = {"type": "string", "title": "Notes", "maxLength": 500}


@dataclass(frozen=True)
class Work:
    type: WorkflowType[Any, Any]
    slots: list[str]
    job: Callable[[str], Json]
    awaits_retry: bool = False  # A failed run keeps its slot.


async def fill(engine: Engine, all_work: list[Work]) -> None:
    for work in all_work:
        taken = await _taken(engine, work)
        if not taken.issuperset(work.slots):
            taken |= await _taken(engine, work)  # A run that changes status between two reads is missed once.
        for slot in work.slots:
            if slot not in taken:
                await engine.start_workflow(work.type, {"slot": slot, **work.job(slot)})


async def _taken(engine: Engine, work: Work) -> set[str]:
    statuses = [WorkflowStatus.RUNNING, WorkflowStatus.WAITING, *[WorkflowStatus.FAILED] * work.awaits_retry]
    pages = [await engine.workflows(type=work.type.name, status=status, first=1000) for status in statuses]
    return {str(run.input.get("slot")) for page in pages for run in page.nodes if isinstance(run.input, dict)}


def facet(key: str, value: str) -> Selector:
    return {"facet": {"key": key, "value": value}}
