"""What approvals cost in Postgres's CPU, beside the plain write or read that each resembles."""

from harness import PAYLOAD, Table, fresh, ok, spread
from peers.drill import crowd
from suites.costs import cpu_seconds
from waitrow.engine import Caller, Engine

PENDING = {"statuses": ["pending"]}


async def run(bench):
    queued, count = bench.size(100_000, 2000), bench.size(2000, 200)
    table = Table(f"One at a time, with {queued:,} rows queued.", "One", "Postgres CPU µs")
    async with bench.database() as url, Engine.connect(url, timers=False) as engine:
        ann, eve = (engine.acting_as(Caller(id=name, roles=["desk"])) for name in ("ann", "eve"))

        async def row(**options):
            return {"id": ok(await engine.create_escalation(**{"role": "desk"} | options)).escalation_id}

        async def page(person, filter):
            assert len((await person.escalations(filter, first=40, include=())).nodes) == 40

        def case(options, write):
            async def checked(by):
                ok(await write(by))

            return options, checked

        cases = {
            "Plain add": case({"accumulate": {}}, lambda by: ann.accumulate(by, fresh("key"), PAYLOAD)),
            "Resolve": case({}, lambda by: ann.resolve_escalation(by, PAYLOAD)),
            "Resolve with ifVersion": case({}, lambda by: ann.resolve_escalation(by, PAYLOAD, if_version=1)),
            "Deciding vote": case({"quorum": {"approvals": 1}}, lambda by: ann.vote(by, True, PAYLOAD)),
            "Note": case({}, lambda by: ann.add_note(by, "Seen")),
            "Queue page": (None, lambda _: page(ann, PENDING | {"roles": ["desk"]})),
            "Page of all roles": (None, lambda _: page(ann, PENDING)),
            "Page of all roles, for an owner": (None, lambda _: page(eve, PENDING)),
        }
        if not (wanted := [*filter(bench.wants, cases)]):
            return
        await crowd(lambda _: row(), range(queued))
        await row(role="finance", owner="eve")
        for name in wanted:
            (options, act), readings = cases[name], []
            for _ in range(bench.rounds):
                rows = [options is None or await row(**options) for _ in range(count)]
                await bench.settle(url)
                before = cpu_seconds(bench.cluster.process.pid)
                for by in rows:
                    await act(by)
                readings.append((cpu_seconds(bench.cluster.process.pid) - before) * 1e6 / count)
            table.row(name, spread(readings))
