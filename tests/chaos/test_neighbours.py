import asyncio

from support.rows import row


async def test_saving_a_form_fails_no_write_that_is_sent_with_it(engine):
    """In one statement, the resolve would ask for a check against a form that is then rolled back."""
    by, other = await row(engine), await row(engine, accumulate={})
    answers = await asyncio.gather(
        engine.save_form("desk", {"required": ["ok"]}),
        engine.resolve_escalation(by, {"ok": True}),
        engine.accumulate(other, "a"),
    )
    assert [answer.outcome for answer in answers] == ["created", "resolved", "accepted"]
