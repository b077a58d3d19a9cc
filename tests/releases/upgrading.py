"""Releases other than the installed one, and databases of those that are out."""

from dataclasses import replace
from pathlib import Path

from support.postgres import execute
from waitrow.engine.db.migrating import migrate
from waitrow.engine.db.pool import Database
from waitrow.engine.db.release import installed
from waitrow.engine.settings import EngineSettings


def release(*migrations, routines="", version=None):
    """The installed release, with more migrations and routines, and perhaps another version."""
    ours = installed()
    return replace(
        ours,
        version=version or ours.version,
        migrations=ours.migrations | {f"9999_{n}": script for n, script in enumerate(migrations)},
        routines=ours.routines + routines,
    )


async def apply(url, release=None, **settings):
    async with Database.open(url, EngineSettings(**settings)) as database:
        await migrate(database, release)


async def restore(url, version):
    await execute(url, Path(__file__).with_name(f"{version}.sql").read_text())
