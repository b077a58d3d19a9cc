"""Running statements in a transaction that the caller owns, through the caller's own library.

A statement joins that transaction or is refused: it never commits by itself.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import asyncpg

from ..core.errors import WaitrowError

if TYPE_CHECKING:
    import psycopg
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession, async_scoped_session

    Joinable: TypeAlias = (
        asyncpg.Connection[Any]
        | asyncpg.pool.PoolConnectionProxy[Any]
        | psycopg.AsyncConnection[Any]
        | AsyncConnection
        | AsyncSession
        | async_scoped_session[Any]
    )
else:
    Joinable = object

Joined: TypeAlias = Callable[[str, Sequence[object]], Awaitable[Any]]
"""Runs a statement whose parameters are `$1`, `$2` and so on, and returns its one value."""

_CLOSED = "The connection given to within() is closed or back in its pool. Call within() while you hold it."
_NO_TRANSACTION = (
    "The connection given to within() has no open transaction, so a write could not be rolled back. "
    "Make the call inside `async with connection.transaction():`. "
    "If the connection came from SQLAlchemy, pass the AsyncSession or AsyncConnection itself."
)
_AUTOCOMMIT = (
    "The SQLAlchemy connection given to within() is in AUTOCOMMIT, so a write could not be rolled back. "
    'Use one with isolation_level="READ COMMITTED".'
)
_ENDED = (
    "A COMMIT or ROLLBACK statement ended the transaction given to within(), unknown to SQLAlchemy. "
    "End transactions with commit() or rollback()."
)
_UNBOUND = (
    "The session given to within() has no single bind. "
    'Pass `await session.connection(bind_arguments={"mapper": YourModel})`.'
)


def join(owner: Joinable) -> Joined:
    # By name, so that a library is imported only by those who already use it.
    for kind in type(owner).__mro__:
        if adapt := _ADAPTERS.get((kind.__module__.partition(".")[0], kind.__name__)):
            return adapt(owner)
    raise WaitrowError(
        "within() takes an asyncpg connection, a psycopg AsyncConnection, or an SQLAlchemy AsyncSession "
        f"or AsyncConnection, not {type(owner).__module__}.{type(owner).__name__}. Pass the one that runs "
        "your transaction: a pool, an engine or a factory has none, and a synchronous one cannot be awaited."
    )


async def _on_asyncpg(connection: asyncpg.Connection[Any], statement: str, values: Sequence[object]) -> Any:
    try:
        closed = connection.is_closed()
    except asyncpg.InterfaceError:  # How a pool's connection says that it was released.
        closed = True
    if closed:
        raise WaitrowError(_CLOSED)
    if not connection.is_in_transaction():
        raise WaitrowError(_NO_TRANSACTION)
    return await connection.fetchval(statement, *values)


async def _on_psycopg(
    connection: psycopg.AsyncConnection[Any], statement: str, values: Sequence[object]
) -> Any:
    from psycopg import AsyncRawCursor, pq, rows

    if connection.closed:
        raise WaitrowError(_CLOSED)
    if connection.autocommit:  # Otherwise psycopg sends BEGIN first.
        async with connection.lock:  # Another task's statement would hide the status.
            status = connection.info.transaction_status
        if status not in (pq.TransactionStatus.INTRANS, pq.TransactionStatus.INERROR):
            raise WaitrowError(_NO_TRANSACTION)
    async with AsyncRawCursor(connection, row_factory=rows.scalar_row) as cursor:
        await cursor.execute(statement.encode(), values)
        return await cursor.fetchone()


async def _on_sqlalchemy(connection: AsyncConnection, statement: str, values: Sequence[object]) -> Any:
    """Through SQLAlchemy and not its driver, since it puts off BEGIN until its own first statement."""
    from sqlalchemy import text

    if connection.closed:
        raise WaitrowError(_CLOSED)
    raw = await connection.get_raw_connection()
    if raw.autocommit:
        raise WaitrowError(_AUTOCOMMIT)
    if isinstance(driver := raw.driver_connection, asyncpg.Connection) and not driver.is_in_transaction():
        await connection.execute(text("select"))  # Sends BEGIN, unless SQLAlchemy believes that it has.
        if not driver.is_in_transaction():
            raise WaitrowError(_ENDED)
    named = {f"p{number}": value for number, value in enumerate(values, 1)}
    return await connection.scalar(text(re.sub(r"\$(\d+)", r"(:p\1)", statement)), named)


async def _on_session(session: AsyncSession, statement: str, values: Sequence[object]) -> Any:
    from sqlalchemy.exc import UnboundExecutionError

    try:
        # Asked for each time: this is what sends a pending SAVEPOINT, and a commit gives the connection up.
        connection = await session.connection()
    except UnboundExecutionError:
        raise WaitrowError(_UNBOUND) from None
    return await _on_sqlalchemy(connection, statement, values)


_ADAPTERS: dict[tuple[str, str], Callable[[Any], Joined]] = {
    ("asyncpg", "Connection"): lambda connection: partial(_on_asyncpg, connection),
    ("asyncpg", "PoolConnectionProxy"): lambda connection: partial(_on_asyncpg, connection),
    ("psycopg", "AsyncConnection"): lambda connection: partial(_on_psycopg, connection),
    ("sqlalchemy", "AsyncConnection"): lambda connection: partial(_on_sqlalchemy, connection),
    ("sqlalchemy", "AsyncSession"): lambda session: partial(_on_session, session),
    # Looked up now: under `wait_for` or `gather` the write runs in another task, and so another scope.
    ("sqlalchemy", "async_scoped_session"): lambda scoped: partial(_on_session, scoped()),
}
