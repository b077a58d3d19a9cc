"""Three stations each fill their part of one batch, and the workflow wakes once.

Run it with `python examples/assembly.py`, or serve it with `waitrow serve --workflows examples/assembly.py`.
"""

import asyncio
from uuid import uuid4

from pydantic import BaseModel

from waitrow.engine import Engine, Worker, conditional, workflow

STATIONS = ["cut", "weld", "paint"]


class Check(BaseModel):
    ok: bool


@workflow(roles=["assembly"])
async def assemble(order: str) -> str:
    parts = await conditional(
        f"batch-{order}",
        model=dict[str, Check],
        role="assembly",
        description="Each station submits its result",
        metadata={"order": order},
        batch=STATIONS,
        wake_on_flag=True,
        timeout="24h",
    )
    if not parts:
        return "abandoned"
    if parts.flags:
        return f"flagged at {', '.join(parts.flags)}"
    failed = [station for station, check in parts.value.items() if not check.ok]
    return f"rework at {', '.join(failed)}" if failed else "assembled"


async def main() -> None:
    order = f"order-{uuid4()}"
    async with Engine.connect() as engine, Worker(engine, [assemble]) as worker:
        await engine.start_workflow(assemble, order, id=order)
        await worker.work_until_idle()

        for station in STATIONS:
            filled = await engine.fill_batch_item({"signal_key": f"batch-{order}"}, station, Check(ok=True))
            print(station, filled.outcome, f"({filled.remaining} open)")
        await worker.work_until_idle()
        if run := await engine.workflow(order):
            print(run.status, run.result)


if __name__ == "__main__":
    asyncio.run(main())
