from support.manual import Page

PAGE = Page("schedules.md")


async def test_the_python_examples(harness, sql):
    # A week with no clock change in it.
    await sql.execute("update waitrow.clock_lead set lead = '2098-01-01T00:00Z' - now()")
    await (await PAGE.run_python(harness)).test_a_week_of_closings(harness)


async def test_the_graphql_example(shared):
    assert await PAGE.run_graphql(shared, shared.token(admin=True)) == [{"schedules": []}]
