"""Temporal workflows that both 0.1.0 and this release run."""

import asyncio

from temporalio import workflow

from waitrow.engine import conditional, conditional_accumulator, first


@workflow.defn
class Depot:
    """Registers, races, cancels, reads an answer in slices, and continues as new with a wait open."""

    @workflow.run
    async def run(self, name, earlier=None):
        bin = asyncio.create_task(
            conditional_accumulator(f"{name} bin", role="bin", accumulate={"max": 2}, timeout="1h")
        )
        if earlier is None:
            _, answer = await first(conditional(f"{name} loser"), conditional(f"{name} winner"))
            checks = await conditional(f"{name} checks", batch=["a", "b"], metadata={"n": 1})
            workflow.continue_as_new(args=[name, [len(answer["text"]), sorted(checks)]])
        return [*earlier, [bag.item_key for bag in (await bin).accumulated]]
