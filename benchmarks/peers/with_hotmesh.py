"""HotMesh runs in Node. This relays the drill's calls over a pipe, so that the drill is written once."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import drill


class Driver:
    def __init__(self, node):
        self.node = node
        self.numbers = itertools.count()
        self.answers = {}

    def __getattr__(self, method):
        return partial(self.call, method)

    async def call(self, method, *args):
        number = next(self.numbers)
        self.answers[number] = asyncio.get_running_loop().create_future()
        self.node.stdin.write(json.dumps([number, method, args]).encode() + b"\n")
        return await self.answers[number]

    async def listen(self):
        async for line in self.node.stdout:
            if line.startswith(b"drill "):
                subject, value = json.loads(line.removeprefix(b"drill "))
                if subject in ("parking", "woken"):
                    getattr(drill, subject)(value)
                else:
                    self.answers.pop(subject).set_result(value)
        raise RuntimeError("The HotMesh process ended.")


@asynccontextmanager
async def open_driver(url):
    script, pipe = Path(__file__).with_suffix(".cjs"), asyncio.subprocess.PIPE
    node = await asyncio.create_subprocess_exec("node", script, url, *drill.PARTS, stdin=pipe, stdout=pipe)
    driver = Driver(node)
    try:
        async with asyncio.TaskGroup() as group:
            listening = group.create_task(driver.listen())
            yield driver
            listening.cancel()
    finally:
        node.stdin.close()
        await node.wait()


if __name__ == "__main__":
    drill.main(open_driver)
