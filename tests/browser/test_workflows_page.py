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

    await page.get_by_role("link", name="assemble_order").click()
    await expect(page.get_by_label("Error")).to_contain_text("failed at: weld")
    await expect(page.get_by_label("Waits")).to_contain_text("4/4")
    await page.get_by_role("button", name="Retry").click()
    await expect(page.get_by_text("Retrying.")).to_be_visible()

    await page.get_by_role("button", name="Terminate").click()
    await page.get_by_role("button", name="Terminate workflow").click()
    await expect(page.locator(".heading .badge")).to_have_text("Terminated")
