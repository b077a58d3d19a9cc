"""Records what 0.1.0 stored and answered for calls_0_1_0.py. Run it with that release's Python."""

import asyncio
import json
import re
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from subprocess import check_output

import asyncpg
import calls_0_1_0 as calls
import flows_0_1_0 as flows

from waitrow.engine import Engine
from waitrow.engine.postgres import Programs, private_postgres

# Receipts last a day and held writes a week, and these files have to last longer.
PRESERVE = "update waitrow.receipts set at = '2200-01-01'; update waitrow.held set held_until = '2200-01-01'"


async def record(url):
    async with Engine.connect(url, timers=False) as engine:
        await engine.save_form("floor", calls.FORM, calls.FORM)
        await engine.save_knowledge("catalog", "sizes", {"small": 1})
        for id in "abc":
            await engine.start_workflow(flows.sleeper, id=id)
        cursor = await engine.event_cursor()
        answers = {key: calls.summary(await write(key)) for key, write in calls.writes(engine).items()}
        refused = {key: answer["outcome"] for key, answer in answers.items() if not answer["ok"]}
        assert not refused, refused
        pages = {}
        for name, listing in calls.listings(engine, answers["add"]["escalation_id"]).items():
            after = (await listing(first=1)).end_cursor
            pages[name] = {"after": after, "rest": [*map(calls.name_of, (await listing(after=after)).nodes)]}
        events = [event.cursor for event in reversed((await engine.events(first=200)).nodes)]
    connection = await asyncpg.connect(url)
    await connection.execute(PRESERVE)
    await connection.close()
    return {"answers": answers, "pages": pages, "cursor": cursor, "events": events}


if __name__ == "__main__":
    if version("waitrow") != "0.1.0":
        sys.exit("Run this with waitrow 0.1.0 installed.")
    with tempfile.TemporaryDirectory() as folder, private_postgres(Path(folder)) as url:
        recorded = asyncio.run(record(url))
        options = ["--schema=waitrow", "--data-only", "--inserts", "--exclude-table=waitrow.ledger"]
        dump = check_output([Programs(Path(folder)).bin / "pg_dump", *options, url], text=True)
    data = re.findall(r"^(?:INSERT|SELECT pg_catalog.setval).*\n", dump, flags=re.MULTILINE)
    Path(__file__).with_name("0.1.0-calls.sql").write_text("".join(data))
    Path(__file__).with_name("0.1.0-calls.json").write_text(json.dumps(recorded, indent=1) + "\n")
