"""Writes the dump that later releases must keep opening: `.venv/bin/python tests/releases/make.py`."""

import asyncio
import logging
import re
import sys
from importlib.metadata import version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from releases import flows_0_1_0 as flows

from support import Cluster
from support.rows import key, member, row
from waitrow.engine import Engine, Worker
from waitrow.engine.workflows.definitions import workflows_in

FORM = {"type": "object", "properties": {"approved": {"type": "boolean"}}, "required": ["approved"]}
# psql's own commands, pg_dump's comments, and a setting that Postgres 16 and older lack.
NOISE = r"^(\\(un)?restrict .*|--( (Name:|Data for|Dumped) .*)?|SET transaction_timeout.*)\n"


async def populate(engine):
    ann = member(engine, "ann", "finance", "floor")
    await engine.save_form("finance", FORM)
    await engine.save_knowledge("catalog", "sizes", {"small": 1})
    flows.outages.add("failed")
    runs = dict.fromkeys(["claimed", "expiring", "woken", "failed"], flows.approval) | {
        each.name: each
        for each in (flows.signals, flows.assembly, flows.bin, flows.sleeper, flows.race, flows.family)
    }
    async with Worker(engine, workflows_in(flows)) as worker:
        for id, each in runs.items():
            await engine.start_workflow(each, id=id)
        await worker.work_until_idle()
        await ann.resolve_escalation(key("family-1"), {"approved": False})
        await worker.work_until_idle()

    bag = await row(engine, signal_key="bag", accumulate={}, lookups=[{"domain": "catalog", "key": "sizes"}])
    written = [
        await ann.claim_escalation(key("claimed"), duration=flows.FAR),
        await ann.fill_batch_item(key("assembly"), "left", {"serial": 10**30}),
        await ann.flag_batch_item(key("assembly"), "right", "late"),
        await ann.accumulate(key("bin"), "first", {"grams": 1.5}),
        await engine.reciprocal_add(key("bin"), "linked", bag),
        await engine.signal("signals-2", {"early": True}),
        await ann.accumulate(key("next-bin"), "early", hold_for="7d"),
    ]
    await engine.event_cursor()
    written += [  # These leave their events unpublished, and their runs for a worker to take.
        await ann.resolve_escalation(key("woken"), {"approved": True}),
        await engine.start_workflow(flows.bin, id="next-bin"),
    ]
    assert all(each.ok for each in written), written
    # The engine holds a write for a week at most, and this file has to last longer.
    await engine.services.database.pool.execute("update waitrow.held set held_until = '2200-01-01'")


async def main():
    with Cluster() as cluster:
        async with Engine.connect(cluster.url, timers=False) as engine:
            await populate(engine)
        options = ["--schema=waitrow", "--no-owner", "--no-privileges", "--inserts"]
        dump = cluster.run("pg_dump", *options, cluster.url, text=True)
    dump = re.sub(NOISE, "", dump, flags=re.MULTILINE)
    path = Path(__file__).with_name(f"{version('waitrow')}.sql")
    path.write_text(re.sub(r"\n{3,}", "\n\n", dump).strip() + "\n")
    print(f"Wrote {path.name}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # One run fails on purpose.
    asyncio.run(main())
