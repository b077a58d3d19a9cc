"""`within` on each library: a write joins the caller's transaction, or is refused."""

import asyncio
import re
import subprocess
import sys
from contextlib import AsyncExitStack, nullcontext
from datetime import UTC, datetime
from pathlib import Path

import asyncpg
import psycopg
import pytest
import sqlalchemy
from psycopg.rows import dict_row
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncSession, async_scoped_session, async_sessionmaker, create_async_engine
from sqlalchemy.orm import Session

from support.rows import key, member, row
from support.waiting import blocked
from waitrow.engine import WaitrowError, workflow

pytestmark = pytest.mark.slow

DRIVERS = ["asyncpg", "psycopg"]
KINDS = [*DRIVERS, *(f"{kind}+{driver}" for kind in ("session", "scoped", "core") for driver in DRIVERS)]


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def alchemy(database_url, stack):
    def create(driver, **options):
        connect = {"asyncpg": asyncpg.connect, "psycopg": psycopg.AsyncConnection.connect}[driver]
        database = create_async_engine(
            f"postgresql+{driver}://", async_creator=lambda: connect(database_url), **options
        )
        stack.push_async_callback(database.dispose)
        return database

    return create


@pytest.fixture(params=KINDS)
async def mine(request, database_url, sql, alchemy, stack):
    """What is passed to `within`, and what opens a transaction and a savepoint on it."""
    kind, _, driver = request.param.partition("+")
    if kind == "asyncpg":
        pool = await stack.enter_async_context(asyncpg.create_pool(database_url, min_size=0))
        owner = await pool.acquire()
        stack.push_async_callback(pool.release, owner)
        return owner, owner.transaction, owner.transaction
    if kind == "psycopg":
        owner = await psycopg.AsyncConnection.connect(
            database_url, autocommit=True, row_factory=dict_row, cursor_factory=psycopg.AsyncClientCursor
        )
        stack.push_async_callback(owner.close)
        return owner, owner.transaction, owner.transaction
    if kind == "core":
        owner = await alchemy(driver).connect()
    elif kind == "session":
        owner = AsyncSession(alchemy(driver))
    else:
        owner = async_scoped_session(async_sessionmaker(alchemy(driver)), lambda: "one scope")
    stack.push_async_callback(owner.close)
    return owner, owner.begin, owner.begin_nested


class Undo(Exception):
    pass


async def keys(engine):
    return sorted(each.signal_key for each in (await engine.escalations()).nodes)


async def test_writes_follow_commits_rollbacks_and_savepoints(engine, mine):
    owner, transaction, savepoint = mine
    joined = engine.within(owner)
    with pytest.raises(Undo):
        async with transaction():
            await row(joined, signal_key="rolled back")
            raise Undo
    async with transaction():
        await row(joined, signal_key="kept")
        with pytest.raises(Undo):
            async with savepoint():
                await row(joined, signal_key="undone")
                raise Undo
        async with savepoint():
            await row(joined, signal_key="released")
        assert (await keys(joined), await keys(engine)) == (["kept", "released"], [])
    assert await keys(engine) == ["kept", "released"]


@workflow
async def nothing(_):
    pass


async def test_reads_see_the_transactions_own_writes(engine, mine):
    owner, transaction, _ = mine
    joined, odd = engine.within(owner), {"ok": "100% :p1 $1 %s é\\", "large": 2**70}
    async with transaction():
        await joined.save_form("desk", {"required": ["ok"]})
        await joined.save_knowledge("plant", "lots", odd)
        by, bin = await row(joined), await row(joined, accumulate={}, metadata={"n": 1})
        assert (await joined.resolve_escalation(by, {})).outcome == "invalid"
        assert (await joined.resolve_escalation(by, odd)).ok
        await joined.accumulate_many([{"by": bin, "item_key": name} for name in "ab"])
        await joined.signal("early", {})
        for id in "12":
            await joined.start_workflow(nothing, id=id)

        assert (await joined.escalation(by)).resolver_payload == odd
        assert (await joined.knowledge("plant", "lots", 1)).data == odd
        assert await joined.count_escalations({"created_after": datetime(2020, 1, 1, tzinfo=UTC)}) == 2
        assert await member(joined, "bob", "other").count_escalations() == 0
        for read in joined.escalations, joined.workflows, lambda **page: joined.items(bin, **page):
            first = await read(first=1)
            assert len((await read(first=5, after=first.end_cursor)).nodes) == 1
        assert await joined.prune("1d") == await joined.count_events() == 0
        assert await engine.count_escalations() == await engine.count_workflows() == 0


async def test_a_rival_waits_for_the_transaction(engine, mine, sql):
    owner, transaction, _ = mine
    await row(engine, signal_key="k")
    async with transaction():
        await engine.within(owner).resolve_escalation(key("k"), {})
        rival = asyncio.create_task(engine.resolve_escalation(key("k"), {}))
        await blocked(sql)
    assert (await rival).outcome == "already-resolved"


@pytest.mark.parametrize("driver", DRIVERS)
async def test_a_drivers_connection_that_has_yet_to_send_begin(engine, alchemy, driver):
    async with AsyncSession(alchemy(driver)) as session:
        await session.begin()
        raw = (await (await session.connection()).get_raw_connection()).driver_connection
        if driver == "asyncpg":
            with pytest.raises(WaitrowError, match="pass the AsyncSession"):
                await row(engine.within(raw))
        else:
            await row(engine.within(raw))
        await session.rollback()
    assert await engine.count_escalations() == 0


@pytest.mark.parametrize("kind", ["psycopg", "session+asyncpg", "session+psycopg"])
async def test_a_library_that_begins_by_itself_is_joined(engine, alchemy, database_url, kind):
    driver = kind.partition("+")[2]
    owner = AsyncSession(alchemy(driver)) if driver else await psycopg.AsyncConnection.connect(database_url)
    async with owner:
        joined = engine.within(owner)
        for name, end in ("a", owner.rollback), ("b", owner.commit), ("c", owner.rollback):
            await row(joined, signal_key=name)
            await end()
    assert await keys(engine) == ["b"]


@pytest.mark.parametrize("mine", DRIVERS, indirect=True)
async def test_no_transaction_is_refused(engine, mine):
    owner, transaction, _ = mine
    async with transaction():
        joined = engine.within(owner)
    for call in joined.create_escalation, joined.count_escalations, lambda: joined.prune("1d"):
        with pytest.raises(WaitrowError, match=r"connection\.transaction\(\)"):
            await call()
    assert await engine.count_escalations() == 0


async def test_a_statement_in_flight_does_not_pass_for_a_transaction(engine, database_url, sql):
    async with await psycopg.AsyncConnection.connect(database_url, autocommit=True) as connection:
        await sql.execute("select pg_advisory_lock(1)")
        busy = asyncio.create_task(connection.execute("select pg_advisory_lock(1)"))
        await blocked(sql)
        write = asyncio.create_task(engine.within(connection).create_escalation())
        await sql.execute("select pg_advisory_unlock(1)")
        await busy
        with pytest.raises(WaitrowError, match="no open transaction"):
            await write


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize(
    ("level", "remedy"),
    [("AUTOCOMMIT", "^The SQLAlchemy .* AUTOCOMMIT"), ("SERIALIZABLE", "^Writes .*for.$")],
)
async def test_an_isolation_level_that_will_not_do_is_refused(engine, alchemy, driver, level, remedy):
    for database in (
        alchemy(driver, isolation_level=level),
        alchemy(driver).execution_options(isolation_level=level),
    ):
        async with AsyncSession(database) as session, session.begin():
            with pytest.raises(WaitrowError, match=remedy):
                await row(engine.within(session))
    assert await engine.count_escalations() == 0


@pytest.mark.parametrize("driver", DRIVERS)
async def test_a_transaction_ended_behind_sqlalchemys_back(engine, alchemy, driver):
    async with AsyncSession(alchemy(driver)) as session:
        await session.execute(sqlalchemy.text("commit"))
        with pytest.raises(WaitrowError, match="unknown to") if driver == "asyncpg" else nullcontext():
            await row(engine.within(session))
    assert await engine.count_escalations() == 0


async def test_a_closed_connection_is_refused(engine, alchemy, database_url, sql):
    async with (
        asyncpg.create_pool(database_url, min_size=0) as pool,
        pool.acquire() as released,
        await psycopg.AsyncConnection.connect(database_url) as closed,
        alchemy("asyncpg").connect() as returned,
    ):
        await sql.close()
    for owner in sql, released, closed, returned:
        with pytest.raises(WaitrowError, match="closed or back in its pool"):
            await row(engine.within(owner))


async def test_a_wrong_object_is_refused_at_once(engine, alchemy, database_url, sql):
    database, pool = alchemy("asyncpg"), asyncpg.create_pool(database_url)
    blocking = sqlalchemy.create_engine("sqlite://")
    with psycopg.connect(database_url) as synchronous, blocking.connect() as core:
        factory, transaction = async_sessionmaker(database), sql.transaction()
        for wrong in None, database_url, pool, database, factory, transaction, Session(), synchronous, core:
            with pytest.raises(WaitrowError, match=f"not .*{type(wrong).__name__}. Pass the one"):
                engine.within(wrong)
    blocking.dispose()
    with pytest.raises(WaitrowError, match="bind_arguments"):
        await row(engine.within(AsyncSession()))


async def test_a_scoped_session_is_the_callers_even_if_another_task_writes(engine, alchemy):
    scoped = async_scoped_session(async_sessionmaker(alchemy("asyncpg")), asyncio.current_task)
    await asyncio.create_task(engine.within(scoped).create_escalation())
    await scoped.commit()
    await scoped.remove()
    assert await engine.count_escalations() == 1


@pytest.mark.parametrize("driver", DRIVERS)
async def test_a_database_error_is_the_librarys_own(engine, alchemy, sql, driver):
    async with alchemy(driver).connect() as connection:
        pid = await connection.scalar(sqlalchemy.text("select pg_backend_pid()"))
        await sql.execute("select pg_terminate_backend($1, 30000)", pid)
        with pytest.raises(DBAPIError) as caught:
            await row(engine.within(connection))
        assert caught.value.connection_invalidated


def test_no_library_is_imported_unasked():
    code = "import sys, waitrow.gql.app; sys.exit(bool({'sqlalchemy', 'psycopg'} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_the_manuals_examples(engine, alchemy, database_url, sql):
    page = (Path(__file__).parents[2] / "docs/transactions.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), manual := {"__name__": __name__})
    await sql.execute("create table orders (id text)")
    async with (
        AsyncSession(alchemy("asyncpg")) as session,
        await psycopg.AsyncConnection.connect(database_url) as connection,
    ):
        for name, owner in {"asyncpg": sql, "psycopg": connection, "sqlalchemy": session}.items():
            await manual[f"with_{name}"](engine, owner, name)
            with pytest.raises(ValueError):
                await manual[f"with_{name}"](engine, owner, name)
    assert await sql.fetchval("select count(*) from orders") == 3
    assert (await keys(engine), await engine.count_workflows()) == (["psycopg", "sqlalchemy"], 1)
