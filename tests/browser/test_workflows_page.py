from browser.driving import button, double_click, writes
from browser.usable import assert_usable
from playwright.async_api import expect

ORDER = {"slot": "test", "product": "bench", "priority": 1, "description": "Build a bench"}


async def test_workflows_show_their_waits_and_errors(board, engine, start_server):
    server = start_server("--workflows", "waitrow.gql.cli.demo")
    page = await board("/workflows", on=server)
    await page.reload()
    await expect(page.get_by_text("No workflows match")).to_be_visible()
    await expect(page.get_by_role("status")).to_have_text("Live")

    await engine.start_workflow("assemble_order", ORDER, id="orders/1 ?")
    await expect(page.locator("td.waits")).to_have_text("Build a bench")
    for station in ("cut", "weld", "paint", "inspect"):
        await engine.fill_batch_item(
            {"signal_key": "assembly-orders/1 ?"}, station, {"ok": station != "weld"}
        )
    await expect(page.locator("td.waits")).to_contain_text("failed at: weld")
    await assert_usable(page)

    await page.get_by_role("link", name="assemble_order").click()
    await expect(page.get_by_label("Error")).to_contain_text("failed at: weld")
    await expect(page.get_by_label("Waits")).to_contain_text("4/4")
    await assert_usable(page)
    sent = writes(page)
    await double_click(button(page, "Retry"), expect(page.get_by_text("Retrying.")).to_be_visible)

    await button(page, "Terminate").click()
    await expect(page.get_by_role("dialog")).to_contain_text("orders/1 ?")
    await page.go_back()
    await expect(page.locator("dialog")).to_have_count(0)
    await page.go_forward()
    assert len(sent) == 1

    await page.get_by_role("button", name="Terminate").click()
    await page.get_by_role("button", name="Terminate workflow").click()
    await expect(page.locator(".heading .badge")).to_have_text("Terminated")
