"""What `waitrow demo` keeps in motion."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import pytest
from playwright.async_api import expect

from support import until
from support.server import SECRET
from waitrow.gql.cli import demo
from waitrow.gql.settings import Settings
from waitrow.gql.web.auth import Authenticator


@pytest.fixture
def server(start_server):
    return start_server("--workflows", "waitrow.gql.cli.demo")


@asynccontextmanager
async def moving(engine):
    task = asyncio.create_task(demo.keep_moving(engine))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def test_work_moves_but_never_piles_up_even_across_restarts(engine, server, monkeypatch):
    monkeypatch.setattr(demo, "TICK", 0.01)

    async def a_bin_has_shipped():
        return await engine.count_workflows(type="ship_bin", status="completed")

    async def pruned():
        return await engine.workflow(shipped.id) is None

    async with moving(engine):
        await until(a_bin_has_shipped, timeout=60)
    shipped = (await engine.workflows(type="ship_bin", status="completed")).nodes[0]
    assert shipped.result["shipped"] and shipped.result["bags"] == shipped.input["size"]

    monkeypatch.setattr(demo, "KEEP", "1ms")
    async with moving(engine):
        await until(pruned)
    assert await engine.count_escalations({"statuses": ["pending"]}) <= 14
    yours = await engine.escalations({"any_of": [{"bin": demo.YOURS}, {"line": demo.YOURS}]})
    assert [row.count for row in yours.nodes] == [0, 0]


async def test_a_visitor_has_work_to_do_and_the_wall_shows_it(engine, server, new_page):
    links = dict(demo.links(server.url, Authenticator(Settings(jwt_secret=SECRET))))
    assert all(not urlsplit(url).query for url in links.values())
    visitor, wall = await new_page(), await new_page()

    async with moving(engine):
        await wall.goto(links["Wall display"])
        await expect(wall.locator(".queue h2")).to_have_text(demo.ROLES)
        await visitor.goto(links["Board"])
        await visitor.get_by_role("link", name="Your bin").click()
        await expect(visitor.get_by_label("Item key")).to_be_focused()
        await visitor.keyboard.type("a\nb\n")
        await expect(wall.get_by_role("row", name="Your bin")).to_contain_text("2/5")

        await visitor.keyboard.type("c\nd\ne\n")
        await visitor.get_by_role("link", name="ship_bin").click()
        await expect(visitor.get_by_label("Result")).to_contain_text('"bags": 5')
        await expect(wall.get_by_role("row", name="Your bin")).to_contain_text("0/5")
