"""The page on containers, and the hub."""

import subprocess
import sys

import pytest

from support.manual import ROOT, Page
from support.server import environment


async def test_the_page(harness, shared):
    page = Page("containers.md")
    defined = await page.run_python(harness)
    assert (await harness.workflow(f"series:{defined.first.escalation_id}")).result == "1 to BER, on limit"
    assert await page.run_graphql(shared, shared.token()) == [{"manifest": {"totalCount": 0, "nodes": []}}]


@pytest.mark.slow
def test_the_hub_runs_by_itself_and_again(database_url):
    env = environment(WAITROW_DATABASE_URL=database_url)
    for _ in range(2):
        output = subprocess.check_output([sys.executable, "examples/hub.py"], cwd=ROOT, env=env, text=True)
        scans, *bags, last = output.splitlines()
        assert scans == "scans: {'accepted': 69, 'completed': 1, 'duplicate-item': 1, 'no-rule': 1}"
        assert sorted(bags) == [
            "bag: 10 parcels, 2.5 kg, closed by resolve",
            *["bag: 13 parcels, 19.5 kg, closed by limit"] * 2,
            "bag: 30 parcels, 7.5 kg, closed by count",
            "bag: 4 parcels, 6 kg, closed by resolve",
        ]
        assert last == "70 parcels, and 340123450000000000 is on truck-1"
