"""A parent starts a child for each site and parks on one batch. Each child fills its key when it is done.

Run it with `python examples/fan_out.py`, or serve it with `waitrow serve --workflows examples/fan_out.py`.
"""

import asyncio
from uuid import uuid4

from pydantic import BaseModel

from waitrow.engine import Engine, Worker, conditional, current_step, start_child, step, workflow, workflow_id


class Visit(BaseModel):
    audit: str
    site: str


@step
async def report(visit: Visit, passed: bool) -> None:
    # A second try is answered DUPLICATE_ITEM, so this is safe to repeat.
    await current_step().engine.fill_batch_item({"signal_key": visit.audit}, visit.site, {"passed": passed})


@workflow(roles=["inspector"])
async def inspect_site(visit: Visit) -> None:
    finding = await conditional(
        f"{visit.audit}/{visit.site}", role="inspector", description=f"Inspect {visit.site}", timeout="7d"
    )
    await report(visit, bool(finding and finding["passed"]))


@workflow(roles=["inspector"])
async def audit(sites: list[str]) -> list[str] | None:
    """Returns the sites that did not pass."""
    for site in sites:
        await start_child(inspect_site, Visit(audit=workflow_id(), site=site))
    findings = await conditional(workflow_id(), role="inspector", batch=sites)
    return [site for site in sites if not findings[site]["passed"]] if findings else None


async def main() -> None:
    id, sites = f"audit-{uuid4()}", ["north", "south", "east"]
    async with Engine.connect() as engine, Worker(engine, [audit, inspect_site]) as worker:
        await engine.start_workflow(audit, sites, id=id)
        await worker.work_until_idle()

        for site in sites:
            await engine.signal(f"{id}/{site}", {"passed": site != "south"})
        await worker.work_until_idle()
        if run := await engine.workflow(id):
            print(run.status, run.result)


if __name__ == "__main__":
    asyncio.run(main())
