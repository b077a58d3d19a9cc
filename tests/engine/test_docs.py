"""The examples in docs/waits.md and docs/queues.md, and the tests that docs/spec-map.md names."""

import ast
import inspect
import re
from pathlib import Path

from waitrow.engine.workflows.definitions import WorkflowType

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


async def follow(page, harness):
    names = {"__name__": __name__, "engine": harness.engine}
    for block in blocks(page, "python"):
        running = eval(compile(block, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.isawaitable(running):
            await running
        await harness.serve(*(value for value in names.values() if isinstance(value, WorkflowType)))
        await harness.settle()
    return names


async def test_the_examples_of_waits(harness, sql):
    names = await follow("waits.md", harness)
    results = [(await harness.workflow(id)).result for id in ("purchase-A7", "pack-1", "purchase-B8")]
    assert results == ["approved by ann", ["ORD-1", "ORD-2"], "declined"]
    found = [str(await sql.fetchval(query)) for query in blocks("waits.md", "sql")]
    assert found == [names["right"]["id"]] * 2


async def test_the_examples_of_queues(harness):
    await follow("queues.md", harness)
    assert await harness.engine.count_escalations() == 4


def test_every_test_in_the_map_exists():
    lines = [line for line in (ROOT / "docs/spec-map.md").read_text().splitlines() if line.startswith("| ")]
    assert len(lines) > 1
    for line in lines[1:]:
        tests = re.findall(r"`([\w/]+\.py)::(\w+)`", line)
        assert tests or "Not provided" in line, line
        for file, name in tests:
            assert f"def {name}(" in (ROOT / "tests" / file).read_text(), line
