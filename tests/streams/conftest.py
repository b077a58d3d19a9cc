"""Tests of one module share a server, and each has a namespace to itself."""

from functools import partial
from uuid import uuid4

import pytest

from support import Server
from waitrow.engine import Caller, Engine


@pytest.fixture(scope="module")
def shared_url(databases):
    with databases.fresh() as url:
        yield url


@pytest.fixture(scope="module")
def shared(shared_url, tmp_path_factory):
    server = Server(shared_url, tmp_path_factory.mktemp("shared"))
    try:
        yield server.start()
    finally:
        server.stop()
    assert "Traceback" not in server.log and '"fault"' not in server.log, server.log


@pytest.fixture
async def tenant(shared_url):
    async with Engine.connect(shared_url, timers=False) as engine:
        yield engine.acting_as(Caller(admin=True, namespace=uuid4().hex))


@pytest.fixture
def token(shared, tenant):
    return partial(shared.token, namespace=tenant.caller.namespace)
