from contextlib import ExitStack

import pytest

from support import Server
from support.proxy import Proxy


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster) as proxy:
        yield proxy


@pytest.fixture
def serve(tmp_path):
    """Starts `waitrow serve *args` on the database at a URL."""
    with ExitStack() as stack:

        def start(url, *args):
            server = Server(url, tmp_path, *args)
            stack.callback(lambda: print(server.log))
            stack.callback(server.kill)
            return server.start()

        yield start
