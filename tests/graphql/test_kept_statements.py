"""What reads leave behind is bounded by its size, in Postgres and in the process."""

import gc

from waitrow.engine.calls.rendering import Statement
from waitrow.gql import Settings
from waitrow.gql.execution.operations import Operations
from waitrow.gql.execution.request import Request
from waitrow.gql.schema import build_schema


async def test_large_statements_are_not_kept_by_the_hundred(engine, sql):
    def statements():
        gc.collect()
        return sum(type(each) is Statement for each in gc.get_objects())

    schema, before = build_schema(), statements()
    aliases = [f"{'a' * 120}{n}: role" for n in range(99)]
    async with sql.transaction():
        for n in range(40):
            request = Request(f"{{ queues {{ b{n}: role {' '.join(aliases)} }} }}")
            operation = Operations(Settings(), schema).prepare(request)
            assert await operation.run(engine.within(sql), {}) == b'{"data":{"queues":[]}}'
    kept = await sql.fetchval(
        "select sum(length(statement)) from pg_prepared_statements where name like 'waitrow%'"
    )
    assert 400_000 < kept < 513 * 1024
    assert statements() <= before + 1
