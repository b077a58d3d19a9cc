import asyncio

import pytest

from support.postgres import migrate
from support.rows import row
from waitrow.engine import Engine
from waitrow.engine.core.errors import SetupError
from waitrow.engine.db import migrating as migrations


def add_migration(monkeypatch, script):
    scripts = migrations.scripts()
    monkeypatch.setattr(migrations, "scripts", lambda: scripts | {"9999_next": script})


async def test_several_processes_can_migrate_at_once(empty_database_url):
    await asyncio.gather(*(migrate(empty_database_url) for _ in range(4)))
    async with Engine.connect(empty_database_url) as engine:
        await row(engine)


async def test_a_migration_runs_once_and_then_older_code_is_refused(database_url, monkeypatch):
    add_migration(monkeypatch, "create table waitrow.next ()")
    await asyncio.gather(migrate(database_url), migrate(database_url))
    monkeypatch.undo()
    with pytest.raises(SetupError, match=r"newer than this waitrow.*9999_next.*Upgrade"):
        await migrate(database_url)


async def test_a_failed_migration_leaves_nothing_behind(database_url, monkeypatch, sql):
    add_migration(monkeypatch, "create table waitrow.next (); select 1 / 0")
    with pytest.raises(Exception, match="division by zero"):
        await migrate(database_url)
    monkeypatch.undo()
    await migrate(database_url)
    assert await sql.fetchval("select to_regclass('waitrow.next')") is None


async def test_routines_are_replaced_under_a_running_engine(engine, database_url, monkeypatch, sql):
    by, scripts = await row(engine), migrations.scripts()
    changed = scripts[migrations.ROUTINES] + "\ncreate function waitrow.next() returns int return 1;"
    monkeypatch.setattr(migrations, "scripts", lambda: scripts | {migrations.ROUTINES: changed})
    await migrate(database_url)
    assert await sql.fetchval("select waitrow.next()") == 1
    assert (await engine.resolve_escalation(by, {})).ok
