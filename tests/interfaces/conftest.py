"""One server for all of these tests, each of which keeps to namespaces of its own."""

import pytest
from interfaces.drivers import BareMcp, GraphQL, Http, Python

from support import Server

WORKFLOWS = """
from waitrow.engine import conditional, conditional_accumulator, workflow

@workflow(roles=["bin"])
async def pack(name):
    return await conditional_accumulator(name, role="bin", accumulate={"max": 2})

@workflow(roles=["bin"])
async def review(name):
    return await conditional(name, role="bin")
"""


@pytest.fixture(scope="package")
def shared(databases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("interfaces")
    (folder / "flows.py").write_text(WORKFLOWS)
    with databases.fresh() as url:
        server = Server(url, folder, "--workflows", "flows")
        try:
            yield server.start()
        finally:
            server.stop()
    assert "Traceback" not in server.log and '"fault"' not in server.log, server.log


@pytest.fixture
async def api(shared, namespace):
    """An HTTP client signed in as ann, a member of `bin`, with paths under /api."""
    async with shared.client(shared.token(roles=["bin"], namespace=namespace)) as client:
        client.base_url = f"{shared.url}/api"
        yield client


@pytest.fixture
async def python(shared, namespace):
    """The engine, as an admin of the test's namespace."""
    async with Python(shared, namespace).open() as driver:
        yield driver


@pytest.fixture(params=[Python, GraphQL, Http, BareMcp])
async def interface(request, shared, namespace):
    """Each interface in turn, as an admin of the test's namespace."""
    async with request.param(shared, namespace).open() as driver:
        yield driver
