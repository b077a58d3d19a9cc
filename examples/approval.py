"""A person approves a spend within 72 hours, and a step pays it.

Run it with `python examples/approval.py`, or serve it with `waitrow serve --workflows examples/approval.py`.
"""

import asyncio
from uuid import uuid4

from pydantic import BaseModel

from waitrow.engine import Caller, Engine, Worker, conditional, current_step, step, workflow, workflow_id


class Spend(BaseModel):
    vendor: str
    amount: int


class Decision(BaseModel):
    approved: bool


@step(retries=5, timeout="30s")
def pay(spend: Spend) -> str:
    """Your payment service goes here. With this key, it can tell a repeat from a new payment."""
    return f"receipt-{current_step().key[:8]}"


@workflow(roles=["finance"])
async def approve_spend(spend: Spend) -> str:
    decision = await conditional(
        f"approve-{workflow_id()}",
        model=Decision,
        role="finance",
        description=f"Approve ${spend.amount} for {spend.vendor}",
        metadata={"vendor": spend.vendor},
        timeout="72h",
    )
    if not decision:
        return "expired" if decision is False else "cancelled"
    if not decision.value.approved:
        return "rejected"
    approver = decision.resolution.resolved_by if decision.resolution else "a script"
    return f"approved by {approver}, paid with {await pay(spend)}"


async def main() -> None:
    id = f"spend-{uuid4()}"
    async with Engine.connect() as engine, Worker(engine, [approve_spend]) as worker:
        await engine.start_workflow(approve_spend, Spend(vendor="Acme", amount=900), id=id)
        await worker.work_until_idle()

        ann = engine.acting_as(Caller(id="ann", roles=("finance",)))
        await ann.resolve_escalation({"signal_key": f"approve-{id}"}, Decision(approved=True))
        await worker.work_until_idle()
        if run := await engine.workflow(id):
            print(run.status, run.result)


if __name__ == "__main__":
    asyncio.run(main())
