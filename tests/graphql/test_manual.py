import re
from pathlib import Path

from support.streams import websocket

MANUAL = Path(__file__).parents[2] / "docs" / "graphql.md"


async def test_the_examples_run(server, engine):
    examples = re.findall(r"```graphql\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    start = {"after": await engine.event_cursor()}
    assert len(examples) == 5
    async with websocket(server, server.token(roles=["bin"])) as socket:
        for example in examples:
            id = await socket.subscribe(example, start if "events(" in example else None)
            payload = (await socket.message(id))["payload"]
            assert list(payload) == ["data"] and all(payload["data"].values()), example
