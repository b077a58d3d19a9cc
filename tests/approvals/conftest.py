import pytest

from waitrow.engine import Engine
from waitrow.engine.testing.harness import Harness


@pytest.fixture
async def timeless(database_url):
    """An engine that fires no timers and prunes only when asked, with a clock to `skip`."""
    async with Harness.open(database_url):
        pass
    async with Engine.connect(database_url, timers=False) as engine:
        yield engine
