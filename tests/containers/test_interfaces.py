"""A series through GraphQL, HTTP and MCP, and in a subscription."""

from interfaces.drivers import BareMcp

from support.streams import websocket

BER = {"series": {"name": "bags", "key": "BER"}}
BY = 'by: {series: {name: "bags", key: "BER"}}'
RULES = {"max": 3, "limits": {"kg": 20}, "exclusive": "parcels", "keyFormat": "GS1"}
CODES = ["]C100340123450000000017\r\n", "4012345678901", "(01)04012345678901(21)A"]


async def test_each_interface_adds_to_the_same_row(shared, namespace):
    token = shared.token(admin=True)
    async with (
        shared.client(token) as http,
        BareMcp(shared, namespace).open() as mcp,
        websocket(shared, token) as ws,
    ):

        async def post(path, **body):
            return (await http.post(f"/api/{path}", json=body)).json()

        async def graphql(text):
            [value] = (await shared.graphql(text))["data"].values()
            return value

        async def shown(count):
            while (value := await ws.next(live))["count"] != count:
                pass
            return value

        assert (await post("save-series", name="bags", row={"role": "bin", "accumulate": RULES}))[
            "version"
        ] == 1
        live = await ws.subscribe(f"subscription {{ escalation({BY}) {{ count status totals }} }}")
        assert await ws.next(live) is None

        first = await post("escalations/accumulate-by-series", **BER, itemKey=CODES[0], payload={"kg": 0.1})
        assert await shown(1) == {"count": 1, "status": "PENDING", "totals": {"kg": 0.1}}
        second = await mcp.call_tool("accumulate_item", BER | {"itemKey": CODES[1], "payload": {"kg": 0.2}})
        id = first["escalationId"]
        assert id == second["escalationId"] == (await graphql(f"{{ escalation({BY}) {{ id }} }}"))["id"]
        assert id == (await post("escalations/by-series", **BER))["id"]
        assert (await mcp.call_tool("get_escalation", BER))["totals"] == {"kg": 0.3}
        add = f'mutation {{ accumulate({BY}, itemKey: "{CODES[2]}", payload: {{kg: 1}}) {{ outcome }} }}'
        assert await graphql(add) == {"outcome": "COMPLETED"}
        assert (await shown(3))["status"] == "RESOLVED" and (await ws.message(live))["type"] == "complete"

        await post("escalations", signalKey="truck", role="bin", accumulate={})
        await post(
            "escalations/accumulate-by-signal-key", signalKey="truck", itemKey="b", contains={"id": id}
        )
        moved = await post(f"escalations/{id}/correct-item", itemKey=CODES[1], to=BER, reason="Left behind")
        assert moved["outcome"] == "accepted"
        manifest = await mcp.call_tool("get_manifest", {"signalKey": "truck"})
        assert [each["item"]["itemKey"] for each in manifest["nodes"]] == ["340123450000000017", CODES[2]]
        [found] = (await http.get("/api/where-is", params={"itemKey": CODES[0]})).json()["nodes"]
        assert [row["signalKey"] for row in found["path"]] == ["truck", None]
        wrong = await post("escalations/accumulate-by-series", series={"name": "bags"}, itemKey="a")
        assert wrong["message"] == "series.key: is required"


async def test_a_read_by_a_facet_of_the_wrong_type_says_so(shared, tenant):
    await tenant.create_escalation(role="floor", accumulate={}, metadata={"dock": 7})
    routes = ["by-metadata", "items-by-metadata", "history-by-metadata", "manifest-by-metadata.csv"]
    for claims, is_told in ({"watch": ["floor"]}, True), ({"roles": ["other"]}, False):
        async with shared.client(shared.token(**claims)) as http:
            for route in routes:
                response = await http.post(f"/api/escalations/{route}", json={"key": "dock", "value": "7"})
                assert response.status_code == 404
                assert ('the number 7, but you sent the string "7"' in response.json()["message"]) == is_told
