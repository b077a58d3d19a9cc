from support.manual import Page


async def test_the_examples_of_approvals(harness):
    await Page("approvals.md").run_python(harness)
    assert (await harness.workflow("expense-1")).result == "paid"
