"""The examples of docs/webhooks.md, with a listener on loopback as their endpoint."""

from support.manual import Page


async def test_the_examples(listener, engine, shared):
    page = Page("webhooks.md")
    assert page.text.count("https://erp.example.com/in") == page.text.count("save_webhook(") == 1
    page.text = page.text.replace("https://erp.example.com/in", listener.url)
    defined = await page.run_python(engine=engine)
    [request] = await listener.got(1)
    row = await engine.escalation({"signal_key": "order-17"})
    assert defined.handle(request.body, request.headers) == (row.id, row.version)
    assert defined.receiver.ok
    assert await page.run_graphql(shared, shared.token(admin=True)) == [{"webhooks": {"nodes": []}}]
