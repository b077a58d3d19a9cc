"""What a retry makes of the rows that its failure touched."""

import asyncio

from waitrow.engine import conditional, conditional_accumulator, workflow


async def test_a_forced_retry_takes_back_the_nested_rows_that_are_still_free(waitrow):
    engine, is_broken = waitrow.engine, [True]

    async def ship():
        await conditional("go")
        assert not is_broken

    @workflow
    async def flow():
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(conditional_accumulator("pallet"))
                group.create_task(ship())
        finally:
            await conditional("review", timeout="1m")

    async def put(box, into):
        return await engine.accumulate({"signal_key": into}, box, contains={"signal_key": box})

    run = await waitrow.start(flow)
    for key in ("stays", "moves", "other", "third"):
        await engine.create_escalation(signal_key=key, accumulate={})
    assert (await put("stays", "pallet")).ok and (await put("moves", "pallet")).ok
    await engine.signal("go", {})
    await waitrow.advance("1m")
    assert (await put("moves", "other")).ok
    is_broken.clear()
    assert (await engine.retry_workflow(run.id, force=True)).ok
    assert [(await put(box, "third")).outcome for box in ("stays", "moves")] == ["placed-elsewhere"] * 2


async def test_a_retry_does_not_build_on_work_that_a_person_undid(waitrow):
    @workflow
    async def flow():
        try:
            raise ValueError("cannot ship")
        except ValueError:
            await conditional("refund", role="finance")
            raise

    run = await waitrow.start(flow)
    await waitrow.engine.signal("refund", {})
    await waitrow.settle()
    refusal = await waitrow.engine.retry_workflow(run.id)
    assert refusal.outcome == "invalid" and "the wait refund" in refusal.message
    assert (await waitrow.engine.retry_workflow(run.id, force=True)).ok
