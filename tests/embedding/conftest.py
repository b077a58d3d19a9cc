import re
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.server import Server

MANUAL = Path(__file__).parents[2] / "docs/embedding.md"


class Host(Server):
    """Stock uvicorn on `target`, with waitrow under `prefix`."""

    def __init__(self, database_url, folder, target, prefix, env):
        super().__init__(database_url, folder, env=env)
        self.command = [str(Path(sys.executable).with_name("uvicorn")), target, "--port", str(self.port)]
        self.origin = self.url
        self.url += prefix
        self.ws_url = f"ws://127.0.0.1:{self.port}{prefix}/graphql"

    def is_ready(self):
        return "Uvicorn running" in self.log


@pytest.fixture
def host(database_url, tmp_path):
    """Serves an app from the manual's files, or from one that the test has put in `tmp_path`."""
    for name, source in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", MANUAL.read_text(), re.DOTALL):
        (tmp_path / name).write_text(source)
    with ExitStack() as stack:

        def start(target, prefix="/waitrow", **env):
            server = Host(database_url, tmp_path, target, prefix, env)
            stack.callback(lambda: print(server.log))
            stack.callback(server.stop)
            return server.start()

        yield start
