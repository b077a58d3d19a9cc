"""The workflows that a round starts. Each waits on one row, and leaves a receipt for what it received."""

from waitrow.engine import (
    PermanentError,
    conditional,
    conditional_accumulator,
    current_step,
    sleep,
    start_child,
    step,
    workflow,
    workflow_id,
)


@step(retries=20, backoff="50ms")
async def leave_receipt(value):
    this = current_step()
    written = await this.engine.create_escalation(
        role="receipts", entity=this.workflow_id, envelope={"got": value}, idempotency_key=this.key
    )
    if not written.ok:
        raise RuntimeError(written.message)


@step(retries=20, backoff="50ms")
async def require_repair():
    this = current_step()
    if not await this.engine.knowledge("repairs", this.workflow_id):
        raise PermanentError("needs repair")


@workflow(roles=["desk"])
async def await_row(order):
    if order["pauses"]:
        await sleep("300ms")
    wait = conditional_accumulator if "accumulate" in order["options"] else conditional
    value = await wait(workflow_id(), **order["options"])
    if order["breaks"]:
        await require_repair()
    await leave_receipt(value)
    return {"got": value}


@workflow(roles=["desk"])
async def delegate(order):
    return await (await start_child(await_row, order, id=workflow_id().removeprefix("for-")))
