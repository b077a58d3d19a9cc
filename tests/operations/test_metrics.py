import re

from prometheus_client.parser import text_string_to_metric_families

from support import until
from support.rows import transaction
from support.streams import websocket
from waitrow.engine import workflow

PRIVATE = "zebra"
ADD = """mutation zebraOperation {
  createEscalation(
    input: {role: "zebra-role", signalKey: "zebra-key", metadata: {zebra: 1}, accumulate: {}}
  ) { ok }
  zebraAlias: accumulate(by: {signalKey: "zebra-key"}, itemKey: "zebra-item", payload: {zebra: 1}) { ok }
  again: accumulate(by: {signalKey: "zebra-key"}, itemKey: "zebra-item") { ok }
}"""


@workflow
async def unserved():
    pass


async def scrape(server):
    """Each sample's value, by its name and then its label values."""
    async with server.client() as client:
        text = (await client.get("/metrics")).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}


async def reaches(server, name, test):
    async def reached():
        return test((await scrape(server))[name])

    await until(reached, interval=0.1)


async def test_metrics_count_the_work_and_neither_they_nor_the_log_hold_a_tenants_data(start_server):
    server = start_server("--log-level", "debug")
    token = server.token(
        "zebra-user", roles=["zebra-role"], namespace="zebra-space", email="zebra@example.com"
    )
    async with websocket(server, token) as socket:
        await socket.next(await socket.subscribe("subscription { queues { role } }"))
        assert "errors" not in await server.graphql(ADD, token=token)
        assert "errors" in await server.graphql("{ zebraField }", token=token)
        metrics = await scrape(server)
    outcomes = ("created", "accepted", "duplicate-item", "full")
    assert [metrics[f"waitrow_writes_total {outcome}"] for outcome in outcomes] == [1, 1, 1, 0]
    assert metrics["waitrow_request_seconds_count mutation"] == metrics["waitrow_subscribers"] == 1
    await reaches(server, "waitrow_subscribers", lambda count: count == 0)

    async with server.client() as client:
        shown = [await client.get(path) for path in ("/metrics", "/healthz", "/readyz")]
    assert [response.status_code for response in shown] == [200] * 3
    for text in (*(response.text for response in shown), server.log):
        assert not re.search(f"{PRIVATE}|{re.escape(token[-20:])}", text, re.IGNORECASE)


async def test_gauges_show_work_that_is_stuck(server, engine, sql, database_url):
    await engine.start_workflow(unserved)
    assert (await scrape(server))["waitrow_runnable_workflows"] == 1

    async with transaction(database_url) as holder:
        await holder.execute("select from waitrow.publisher for update")
        await engine.create_escalation(role="desk", timeout="1h")
        await reaches(server, "waitrow_feed_lag_seconds", lambda lag: lag > 0.2)
    await reaches(server, "waitrow_feed_lag_seconds", lambda lag: lag == 0)

    async with transaction(database_url) as holder:
        await holder.execute("select from waitrow.escalations for update")
        await sql.execute("""create or replace function waitrow.clock() returns timestamptz language sql
                             as $$ select clock_timestamp() + interval '2 hours' $$""")
        await reaches(server, "waitrow_timer_lag_seconds", lambda lag: lag > 3600)
    await reaches(server, "waitrow_timer_lag_seconds", lambda lag: lag == 0)


async def test_any_of_several_workers_reports_the_work_of_all(start_server):
    server = start_server("--workers", 2)
    for _ in range(12):  # Each on a new connection, so the processes share them.
        async with server.client(server.token(roles=["desk"])) as client:
            assert (await client.post("/api/escalations", json={"role": "desk"})).status_code == 200
    for _ in range(6):
        metrics = await scrape(server)
        assert metrics["waitrow_writes_total created"] == metrics["waitrow_request_seconds_count http"] == 12
        assert metrics["waitrow_runnable_workflows"] == 0
