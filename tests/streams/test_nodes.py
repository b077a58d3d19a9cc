"""`node(id:)` in an app that has Relay types of its own."""

import strawberry
from embedding.test_strawberry import running
from strawberry import relay


@strawberry.type
class Shop(relay.Node):
    code: relay.NodeID[int]

    @classmethod
    def resolve_nodes(cls, *, info, node_ids, required=False):
        return [cls(code=int(id)) for id in node_ids]


@strawberry.type
class WithTheirNode:
    node: relay.Node = relay.node()
    shop: Shop = strawberry.field(resolver=lambda: Shop(code=7))


@strawberry.type
class WithOnlyTypes:
    shop: Shop = strawberry.field(resolver=lambda: Shop(code=7))


async def test_an_app_keeps_its_own_node_field(database_url):
    async with running(database_url, query=[WithTheirNode]) as ask:
        id = (await ask("{ shop { id } }"))["data"]["shop"]["id"]
        answer = await ask(f'{{ node(id: "{id}") {{ __typename }} escalations {{ nodes {{ role }} }} }}')
    assert answer == {
        "data": {"node": {"__typename": "Shop"}, "escalations": {"nodes": [{"role": "bin"}] * 2}}
    }


async def test_an_apps_types_share_the_interface(database_url):
    async with running(database_url, query=[WithOnlyTypes]) as ask:
        id = (await ask('{ escalation(by: {signalKey: "a"}) { id } }'))["data"]["escalation"]["id"]
        answer = await ask(f'{{ node(id: "{id}") {{ __typename id }} }}')
    assert answer == {"data": {"node": {"__typename": "Escalation", "id": id}}}
