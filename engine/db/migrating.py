"""Bringing a database up to this version.

Migrations hold the tables and types: each runs once, in order. Routines hold the functions and views:
they are replaced whenever they differ, so that the current logic reads in one place.
"""

import hashlib
from functools import cache
from pathlib import Path

import asyncpg

from ..core.errors import SetupError
from .pool import BEHIND_A_POOLER, LOST_STATEMENT, Connection, Database, decode

SQL = Path(__file__).parent
MANIFEST = SQL.parent / "routines.txt"
ROUTINES = "routines"


@cache
def scripts() -> dict[str, str]:
    """Everything to apply, by its name in the ledger."""
    migrations = {path.stem: path.read_text("utf-8") for path in sorted(SQL.glob("migrations/*.sql"))}
    names = [line for line in MANIFEST.read_text("utf-8").splitlines() if line and not line.startswith("#")]
    routines = [(MANIFEST.parent / name).read_text("utf-8") for name in names]
    return migrations | {ROUTINES: "\n".join(routines)}


def checksum(script: str) -> str:
    return hashlib.sha256(script.encode()).hexdigest()[:16]


async def migrate(database: Database) -> None:
    try:
        async with database.pool.acquire() as connection, connection.transaction(isolation="read_committed"):
            await connection.execute((SQL / "ledger.sql").read_text("utf-8"))
            await _apply_missing(database, connection)
    except LOST_STATEMENT as error:
        raise SetupError(f"Cannot migrate. {BEHIND_A_POOLER}") from error
    except (asyncpg.InsufficientPrivilegeError, asyncpg.ReadOnlySQLTransactionError) as error:
        raise SetupError(
            f"Cannot migrate: {error}. "
            "Connect to the primary, as a role that owns or may create the schema waitrow."
        ) from error


async def _apply_missing(database: Database, connection: Connection) -> None:
    applied = decode(dict[str, str], await database.call("applied", connection=connection))
    if unknown := applied.keys() - scripts().keys():
        raise SetupError(
            f"The database is newer than this waitrow: it has migration {max(unknown)}. Upgrade waitrow."
        )
    for name, script in scripts().items():
        if applied.get(name) == checksum(script):
            continue
        if name in applied and name != ROUTINES:
            raise SetupError(
                f"The database was made by a waitrow whose migration {name} differs from this one's. "
                "Run that version, or use a new database."
            )
        await connection.execute(script)
        await database.call("record", name, checksum(script), connection=connection)
