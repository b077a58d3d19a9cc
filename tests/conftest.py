from contextlib import ExitStack

import asyncpg
import pytest

from support.postgres import Cluster, throwaway_postgres
from support.server import Server
from waitrow.engine import Engine


@pytest.fixture(scope="session")
def databases():
    with throwaway_postgres() as databases:
        yield databases


@pytest.fixture
def database_url(databases):
    with databases.fresh() as url:
        yield url


@pytest.fixture
def empty_database_url(databases):
    with databases.fresh(migrated=False) as url:
        yield url


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
async def engine(database_url):
    async with Engine.connect(database_url) as engine:
        yield engine


@pytest.fixture
async def sql(database_url):
    connection = await asyncpg.connect(database_url)
    yield connection
    connection.terminate()


@pytest.fixture
def start_server(database_url, tmp_path):
    """Starts `waitrow serve *args`, with `env` over the test's settings, and waits until it is ready."""
    with ExitStack() as stack:

        def start(*args, **options):
            server = Server(database_url, tmp_path, *args, **options)
            stack.callback(lambda: print(server.log))  # pytest shows it when the test fails.
            stack.callback(server.stop)
            return server.start()

        yield start


@pytest.fixture
def server(start_server):
    return start_server()
