from datetime import UTC, datetime, timedelta

from support.rows import history, row
from waitrow.engine import conditional, conditional_accumulator, workflow

PAST = "2020-01-01T09:00:00+01:00"


@workflow
async def until(moment):
    single = await conditional("single", deadline=moment)
    return [single, await conditional_accumulator("bin", deadline=moment)]


async def test_a_wait_expires_at_its_deadline_or_at_once_if_that_is_past(harness):
    moment = datetime.now(UTC) + timedelta(days=2)
    run = await harness.start(until, moment.isoformat())
    assert (await harness.engine.escalation({"signal_key": "single"})).expires_at == moment
    await harness.advance("47h")
    assert (await harness.workflow(run.id)).status == "waiting"
    await harness.advance("1h")
    assert (await harness.workflow(run.id)).result == [False, {"$accumulated": [], "$trigger": "timeout"}]


async def test_a_row_made_past_its_deadline_needs_no_timer(tenant):
    await tenant.signal("late", {"approved": True})
    by = await row(tenant, signal_key="late", deadline=PAST)
    assert [event.kind for event in await history(tenant, by)] == ["created", "expired"]
    assert [held.outcome for held in await tenant.held_writes("late")] == ["already-expired"]


async def test_an_update_moves_clears_or_passes_the_deadline(tenant):
    by = await row(tenant, timeout="1h")
    moment = datetime(2090, 1, 1, tzinfo=UTC)
    for changes, expected in ({"deadline": moment, "timeout": None}, moment), ({"deadline": None}, None):
        assert (await tenant.update_escalation(by, changes)).ok
        assert (await tenant.escalation(by)).expires_at == expected
    assert (await tenant.update_escalation(by, {"deadline": PAST})).outcome == "updated"
    assert (await tenant.escalation(by)).status == "expired"


async def test_a_deadline_needs_a_zone_and_excludes_a_timeout(tenant):
    by, both = await row(tenant), {"deadline": PAST, "timeout": "1h"}
    assert (await tenant.create_escalation(**both)).message == "deadline: cannot be combined with timeout"
    assert "deadline: cannot be combined" in (await tenant.update_escalation(by, both)).message
    assert "time zone" in (await tenant.create_escalation(deadline="2090-01-01T09:00")).message
