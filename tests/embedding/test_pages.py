"""The board under a prefix, in a real browser."""

from browser.conftest import new_page, program  # noqa: F401
from playwright.async_api import expect


async def test_a_token_signs_in_to_one_prefix_only(host, new_page, database_url, engine):  # noqa: F811
    server = host("regions:app", "/east", EAST_URL=database_url, WEST_URL=database_url)
    page = await new_page()
    await page.goto(f"{server.url}#token={server.token(admin=True)}")
    await expect(page.get_by_role("status")).to_have_text("Live")
    await engine.create_escalation(role="refunds")
    await expect(page.get_by_role("main")).to_contain_text("refunds")
    await page.get_by_role("link", name="GraphiQL").click()
    await expect(page).to_have_url(f"{server.url}/graphql")
    await page.goto(f"{server.origin}/west/")
    await expect(page.get_by_label("Token")).to_be_visible()


async def test_the_hosts_cookie_signs_in(host, new_page, engine):  # noqa: F811
    server, page = host("staff:app"), await new_page()
    await page.goto(server.url)
    await expect(page.get_by_role("main")).to_contain_text("sign in to this site")
    await page.context.add_cookies([{"name": "session", "value": "s3cret", "url": server.origin}])
    await page.reload()
    await expect(page.get_by_role("status")).to_have_text("Live")
    await engine.create_escalation(role="refunds", description="Order 7")
    await expect(page.get_by_role("main")).to_contain_text("Order 7")
    await expect(page.get_by_role("button", name="Sign out")).to_have_count(0)
