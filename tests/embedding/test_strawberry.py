"""Users' own fields and extensions, beside waitrow's."""

from contextlib import asynccontextmanager
from datetime import datetime
from typing import Annotated

import httpx
import pytest
import strawberry
from graphql import GraphQLError
from strawberry.extensions import DisableIntrospection, QueryDepthLimiter, SchemaExtension
from strawberry.scalars import JSON

from support.streams import websocket
from support.subscribers import both
from waitrow.engine import Caller, Escalation, SetupError, Status
from waitrow.gql import Settings, Waitrow


@strawberry.type
class Missing:
    key: str


@strawberry.type
class Query:
    @strawberry.field
    async def urgent(self, info: strawberry.Info) -> list[Escalation]:
        return (await info.context.engine.escalations()).nodes

    @strawberry.field
    async def find(
        self, info: strawberry.Info, key: str
    ) -> Annotated[Escalation | Missing, strawberry.union("Found")]:
        return await info.context["engine"].escalation({"signal_key": key}) or Missing(key=key)

    @strawberry.field
    def echo(self, info: strawberry.Info, at: datetime, value: JSON, status: Status) -> JSON:
        return [at.year, value, status.value, info.context.request.headers["x-shop"]]

    @strawberry.field
    def broken(self, on_purpose: bool) -> str | None:
        raise GraphQLError("No.", extensions={"code": "MINE"}) if on_purpose else KeyError("a secret")


@asynccontextmanager
async def running(url, **options):
    api = Waitrow(
        settings=Settings(database_url=url), authenticate=lambda _: Caller(id="ann", roles=["bin"]), **options
    )
    async with (
        api.lifespan(),
        httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://shop") as client,
    ):
        for name, role in {"a": "bin", "b": "bin", "c": "vault"}.items():
            await api.engine.create_escalation(signal_key=name, role=role, accumulate={})
            await api.engine.accumulate({"signal_key": name}, f"in-{name}")

        async def ask(query):
            is_stream = query.startswith("subscription")
            headers = {"x-shop": "7", "accept": "text/event-stream" if is_stream else "*/*"}
            response = await client.post("/graphql", json={"query": query}, headers=headers)
            return response.text if is_stream else response.json()

        yield ask


async def test_resolvers_act_as_the_caller_and_return_our_types(database_url):
    row = "signalKey status createdAt items { totalCount nodes { itemKey } } history { nodes { kind } }"
    async with running(database_url, query=[Query]) as ask:
        fast = (await ask(f"{{ escalations {{ nodes {{ {row} }} }} }}"))["data"]
        mixed = await ask(f"""{{ urgent {{ {row} }} escalations {{ nodes {{ {row} }} }} eventCursor
            a: find(key: "a") {{ ... on Escalation {{ items {{ totalCount }} }} }}
            c: find(key: "c") {{ __typename }}
            echo(at: "2030-01-31T09:00:00Z", value: {{a: 1}}, status: PENDING) }}""")
    assert [each["signalKey"] for each in fast["escalations"]["nodes"]] == ["a", "b"]
    assert mixed["data"].pop("eventCursor")
    assert mixed == {
        "data": fast
        | {
            "urgent": fast["escalations"]["nodes"],
            "a": {"items": {"totalCount": 1}},
            "c": {"__typename": "Missing"},
            "echo": [2030, {"a": 1}, "pending", "7"],
        }
    }


async def test_only_deliberate_errors_reach_the_client(database_url):
    async with running(database_url, query=[Query]) as ask:
        errors = (await ask("{ a: broken(onPurpose: true) b: broken(onPurpose: false) }"))["errors"]
        [bad] = (await ask('{ echo(at: "noon", value: 1, status: PENDING) }'))["errors"]
    assert [(each["path"], each["extensions"]["code"]) for each in errors] == [
        (["a"], "MINE"),
        (["b"], "INTERNAL"),
    ]
    assert errors[0]["message"] == "No." and "secret" not in str(errors) and "time zone" in bad["message"]


@pytest.mark.parametrize("per_field", [False, True])
async def test_extensions_run_on_our_own_fields(database_url, per_field):
    class Stamp(SchemaExtension):
        def on_execute(self):
            if "queues" in self.execution_context.query:
                raise GraphQLError("Not the queues.")
            yield
            self.seen = self.execution_context.result.data

        def get_results(self):
            return {"seen": getattr(self, "seen", None)}

    class Shout(SchemaExtension):
        def resolve(self, next_, root, info, **arguments):
            value = next_(root, info, **arguments)
            return value.upper() if info.field_name == "role" else value

    extensions = [Stamp, lambda: QueryDepthLimiter(3), DisableIntrospection, *[Shout] * per_field]
    async with running(database_url, extensions=extensions) as ask:
        data = {"accumulate": {"outcome": "ACCEPTED", "escalation": {"role": "BIN" if per_field else "bin"}}}
        add = 'mutation { accumulate(by: {signalKey: "a"}, itemKey: "x") { outcome escalation { role } } }'
        assert await ask(add) == {"data": data, "extensions": {"seen": data}}
        for query, message in {
            "{ queues { role } }": "Not the queues.",
            "{ escalations { nodes { items { nodes { id } } } } }": "exceeds maximum operation depth",
            "{ __schema { description } }": "introspection",
        }.items():
            assert message in (await ask(query))["errors"][0]["message"]


def test_mistakes_are_named_at_once():
    @strawberry.type
    class Clash:
        queues: int

    @strawberry.type
    class Order:
        number: int

    @strawberry.type
    class Shop:
        order: Order

    with pytest.raises(SetupError, match=r"Type Order is defined multiple times.*another name"):
        Waitrow(query=[Shop])

    with pytest.raises(SetupError, match="already has a field queues"):
        Waitrow(query=[Clash])
    with pytest.raises(SetupError, match=r"@strawberry\.type"):
        Waitrow(mutation=[int])


async def test_the_manuals_example(host):
    server = host("orders:app")
    member, write = (
        server.token(roles=["refunds"]),
        'mutation { askForRefund(order: "7") { ok escalation { role } } }',
    )
    assert (await server.graphql(write, token=member))["errors"][0]["message"] == "Admins only."
    assert (await server.graphql(write))["data"] == {
        "askForRefund": {"ok": True, "escalation": {"role": "refunds"}}
    }
    read = '{ order(id: "7") { refund { status } } }'
    assert (await server.graphql(read, token=member))["data"] == {"order": {"refund": {"status": "PENDING"}}}
    assert (await server.graphql(read, token=server.token()))["data"] == {"order": {"refund": None}}


HOOKED = """
from strawberry.extensions import SchemaExtension
from waitrow.gql import Waitrow

class Shout(SchemaExtension):
    def resolve(self, next_, root, info, **arguments):
        value = next_(root, info, **arguments)
        return value.upper() if info.field_name == "role" else value

api = Waitrow(extensions=[Shout])
"""


async def test_extensions_see_subscriptions(host, engine, tmp_path):
    (tmp_path / "hooked.py").write_text(HOOKED)
    server, start = host("hooked:api", ""), await engine.event_cursor()
    token, row = server.token(admin=True), 'subscription { escalation(by: {signalKey: "a"}) { role status } }'
    await engine.create_escalation(role="bin", signal_key="a")
    async with both(
        server, token, f'subscription {{ events(after: "{start}") {{ kind escalation {{ role }} }} }}'
    ) as streams:
        for stream in streams:
            assert await stream.next() == {"kind": "CREATED", "escalation": {"role": "BIN"}}
    async with websocket(server, token) as socket:
        id = await socket.subscribe(row)
        assert (await socket.message(id))["payload"]["data"] == {
            "escalation": {"role": "BIN", "status": "PENDING"}
        }
        await engine.cancel_escalation({"signal_key": "a"})
        assert (await socket.message(id))["payload"]["data"]["escalation"]["status"] == "CANCELLED"
        assert (await socket.message(id))["type"] == "complete"
