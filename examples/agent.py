"""Each morning, an agent tidies every tenant's inbox: one job at a time for each tenant, in a sandbox that
is always closed. It streams its progress, and asks a person before it deletes anything.

Run it with `python examples/agent.py`, or serve it with `waitrow serve --workflows examples/agent.py`.
"""

import asyncio
from datetime import datetime
from uuid import uuid4

from pydantic import BaseModel

from waitrow.engine import Engine, Worker, conditional, progress, start_child, step, workflow, workflow_id


class Job(BaseModel):
    tenant: str


class Answer(BaseModel):
    delete: bool


sandboxes: set[str] = set()  # Your sandbox service goes here.


@step
async def tenants() -> list[str]:
    return ["acme", "globex"]


@step
async def open_sandbox(name: str) -> None:
    sandboxes.add(name)


@step
async def close_sandbox(name: str) -> None:
    sandboxes.discard(name)


@step(retries=5, timeout="10m")
async def think(job: Job) -> str:
    """Your model's stream goes here."""
    words: list[str] = []
    for word in f"Delete 12 old drafts of {job.tenant}?".split():
        await asyncio.sleep(0.05)
        words.append(word)
        progress({"text": " ".join(words)})
    return " ".join(words)


@step
async def delete_drafts(job: Job) -> int:
    return 12


@workflow(limit=1, limit_by="tenant", roles=["support"])
async def tidy(job: Job) -> str:
    try:
        await open_sandbox(workflow_id())
        question = await think(job)
        answer = await conditional(
            f"ask-{workflow_id()}", model=Answer, role="support", description=question, timeout="8h"
        )
        if not (answer and answer.value.delete):
            return "kept everything"
        return f"deleted {await delete_drafts(job)} drafts"
    finally:
        await close_sandbox(workflow_id())


@workflow(cron="0 7 * * *", zone="Europe/Berlin", roles=["support"])
async def every_morning(tick: datetime) -> None:
    for tenant in await tenants():
        await start_child(tidy, Job(tenant=tenant), id=f"tidy-{tenant}-{tick:%F}")


async def main() -> None:
    first, second = (f"tidy-{uuid4()}" for _ in range(2))
    async with Engine.connect() as engine, Worker(engine, [tidy]) as worker:
        for id in first, second:
            await engine.start_workflow(tidy, Job(tenant=first), id=id)
        await worker.work_until_idle()  # The first has asked its question, and the second is queued.

        await engine.cancel_workflow(first, reason="Asked by mistake")
        await worker.work_until_idle()
        await engine.signal(f"ask-{second}", Answer(delete=True))
        await worker.work_until_idle()
        for id in first, second:
            if run := await engine.workflow(id):
                print(run.status, run.result or run.error, f"({len(sandboxes)} sandboxes are open)")


if __name__ == "__main__":
    asyncio.run(main())
