"""Owning a row, starting a run or being excluded from a row changes no right over anything else."""

from uuid import uuid4

from waitrow.engine import Caller, Worker, workflow

ACT = '{write: "cancelEscalation", arguments: {by: {id: "{body.id}"}}}'
READ = """{
  schedules { type } webhooks { totalCount } receivers { totalCount }
  stations { totalCount } series { totalCount }
}"""
FOR_ADMINS = [
    'saveWebhook(name: "erp", url: "URL", filter: {kinds: [DUE_SOON]})',  # So it sends nothing.
    'resendDeliveries(webhook: "erp")',
    'deleteWebhook(name: "erp")',
    f'saveReceiver(name: "psp", role: "ops", signature: STRIPE, secret: "hush", action: {ACT})',
    'deleteReceiver(name: "psp")',
    'saveStation(name: "door", role: "ops", rules: [{remember: {}}])',
    'deleteStation(name: "door")',
    'saveSeries(name: "bags", row: {role: "ops"})',
    'deleteSeries(name: "bags")',
    'revokeTokens(sub: "owner")',
]


async def test_schedules_webhooks_definitions_and_tokens(start_server, engine):
    @workflow(name=uuid4().hex, cron="0 0 29 2 *", roles=["ops"], starters=["staff"])
    async def report():
        pass

    async def outcome(field, token=...):
        field = field.replace("URL", f"{server.url}/unused")
        response = await server.graphql(f"mutation {{ it: {field} {{ outcome }} }}", token=token)
        return response["data"]["it"]["outcome"]

    server = start_server(env={"WAITROW_WEBHOOK_HOSTS": "127.0.0.1"})
    whose = {"role": "ops", "owner": "owner", "exclude": ["excluded"]}
    await engine.create_escalation(**whose)
    for field in FOR_ADMINS:
        if field.startswith("save"):
            assert await outcome(field) == "CREATED"
    await engine.save_series("bags", whose)
    async with Worker(engine, [report]):
        assert (await engine.acting_as(Caller(id="starter", roles=["staff"])).start_workflow(report)).ok
        for name, role in ("owner", "other"), ("starter", "staff"), ("excluded", "ops"):
            token, is_member = server.token(name, roles=[role]), role == "ops"
            assert (await server.graphql(READ, token=token))["data"] == {
                "schedules": [{"type": report.name}] * is_member,
                **{field: {"totalCount": 0} for field in ("webhooks", "receivers")},
                **{field: {"totalCount": int(is_member)} for field in ("stations", "series")},
            }
            assert {await outcome(field, token) for field in FOR_ADMINS} == {"FORBIDDEN"}
            pause = f'pauseSchedule(type: "{report.name}")'
            assert await outcome(pause, token) == ("FORBIDDEN" if is_member else "NOT_FOUND")
