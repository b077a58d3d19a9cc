from importlib.resources import files

import pytest

from waitrow.engine import Engine


@pytest.fixture
async def timeless(database_url, sql):
    """An engine that fires no timers, with a clock for `support.rows.skip` to move."""
    await sql.execute(files("waitrow.engine").joinpath("testing/clock.sql").read_text())
    async with Engine.connect(database_url, timers=False) as engine:
        yield engine
