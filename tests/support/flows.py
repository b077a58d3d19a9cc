"""A user's workflow module, for tests that run real processes, and the job that it does."""

from .waiting import until

SOURCE = """
import asyncio, pathlib
from waitrow.engine import conditional_accumulator, step, workflow

@step
async def note(line):
    with pathlib.Path("notes").open("a") as notes:
        print(line, file=notes)

@workflow(roles=["bin"])
async def pack(name):
    bin = await conditional_accumulator(name, role="bin", accumulate={"max": 3})
    await note(f"woke {name}")
    return [item["itemKey"] for item in bin["$accumulated"]]

@step
async def linger():
    with pathlib.Path("notes").open("a") as notes:
        print("began", file=notes)
    while not pathlib.Path("go").exists():
        await asyncio.sleep(0.02)

@workflow
async def slow(_):
    await linger()
    return "done"
"""


async def fill_a_bin(server, token, name="bin-1"):
    """Park `pack`, fill its bin over GraphQL, and wait for its result."""

    async def ask(query):
        response = await server.graphql(query, token=token)
        assert "errors" not in response, response
        return next(iter(response["data"].values()))

    async def run_when(status):
        run = await ask(f'{{ workflow(id: "{name}") {{ status result }} }}')
        return run["status"] == status and run

    started = await ask(f'mutation {{ startWorkflow(type: "pack", id: "{name}", input: "{name}") {{ ok }} }}')
    assert started == {"ok": True}
    await until(lambda: run_when("WAITING"))
    add = 'mutation { accumulate(by: {signalKey: "%s"}, itemKey: "%s") { outcome signaled } }'
    answers = [tuple((await ask(add % (name, key))).values()) for key in "abcd"]
    assert answers == [
        ("ACCEPTED", False),
        ("ACCEPTED", False),
        ("COMPLETED", True),
        ("ALREADY_RESOLVED", False),
    ]
    assert (await until(lambda: run_when("COMPLETED")))["result"] == ["a", "b", "c"]
