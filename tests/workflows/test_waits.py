import pytest

from waitrow.engine import Caller, WaitRefused, conditional, conditional_accumulator, workflow


@workflow
async def ask(options):
    answer = await conditional("key", **options)
    return [bool(answer), answer]


async def test_a_wait_with_no_options_is_a_plain_signal_and_truthy_when_empty(waitrow):
    run = await waitrow.start(ask, {})
    row = await waitrow.engine.escalation({"signal_key": "key"})
    assert (row.role, row.workflow_id, row.workflow_type) == (None, run.id, "ask")
    assert (await waitrow.engine.signal("key", {})).signaled
    assert (await waitrow.workflow(run.id)).result == [True, {}]


async def test_parking_and_completing_take_one_checkpoint_each(waitrow, monkeypatch):
    writer, verbs = waitrow.engine.services.writer, []
    submit = writer.submit
    monkeypatch.setattr(writer, "submit", lambda c, *rest: verbs.append(c["verb"]) or submit(c, *rest))
    await waitrow.start(ask, {"timeout": "1h"})
    await waitrow.engine.signal("key", {})
    await waitrow.settle()
    assert verbs == ["start", "checkpoint", "resolve", "checkpoint"]


async def test_expiry_is_false(waitrow):
    run = await waitrow.start(ask, {"timeout": "72h"})
    await waitrow.advance("72h")
    assert (await waitrow.workflow(run.id)).result[1] is False


async def test_cancellation_is_none(waitrow):
    run = await waitrow.start(ask, {})
    await waitrow.engine.cancel_escalation({"signal_key": "key"})
    assert (await waitrow.workflow(run.id)).result == [False, None]


async def test_an_early_signal_is_delivered(waitrow):
    assert (await waitrow.engine.signal("key", {"early": 10**30})).outcome == "held"
    assert (await waitrow.start(ask, {})).result == [True, {"early": 10**30}]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"timeout": 30}, "timeout: needs a unit"),
        ({"timout": "1h"}, "timout: is not a known field"),
        ({"role": "a", "schema_version": 3}, "has no form version 3"),
    ],
)
async def test_bad_options_fail_the_run_with_their_cause(waitrow, options, error):
    run = await waitrow.start(ask, options)
    assert run.status == "failed" and error in run.error


async def test_a_key_that_another_wait_has_taken_raises(waitrow):
    @workflow
    async def rival():
        try:
            await conditional("key")
        except WaitRefused as refusal:
            return refusal.type

    owner = await waitrow.start(ask, {})
    assert (await waitrow.start(rival)).result == "already-exists"
    assert (await waitrow.engine.signal("key", {})).workflow_id == owner.id


async def test_waits_in_a_loop_need_keys_of_their_own(waitrow):
    @workflow
    async def rounds(numbered):
        return [await conditional(f"round-{n}" if numbered else "round") for n in range(3)]

    good, bad = await waitrow.start(rounds, True), await waitrow.start(rounds, False)
    for key in ("round", "round-0", "round-1", "round-2"):
        assert (await waitrow.engine.signal(key, {"key": key})).signaled
        await waitrow.settle()
    assert (await waitrow.workflow(good.id)).result == [{"key": f"round-{n}"} for n in range(3)]
    assert "put the iteration in the signal key" in (await waitrow.workflow(bad.id)).error


async def test_the_run_gets_what_the_row_stores_and_who_resolved_it(waitrow):
    @workflow
    async def bin():
        return await conditional_accumulator("bin", accumulate={"max": 2})

    run = await waitrow.start(bin)
    ann = waitrow.engine.acting_as(Caller(id="ann", admin=True))
    for key in "ba":
        await ann.accumulate({"signal_key": "bin"}, key, {"z": 1, "a": 2})
    row = await ann.escalation({"signal_key": "bin"})
    resolution = {"$resolution": {"escalationId": row.id, "resolvedBy": "ann"}}
    assert (await waitrow.workflow(run.id)).result == row.resolver_payload | resolution


async def test_filled_items_are_checked_against_the_form(waitrow):
    await waitrow.engine.save_form("line", {"required": ["ok"]})
    cut = {"payload": {}, "at": "2026-01-01T00:00:00Z"}
    options = {"role": "line", "batch": ["cut", "weld"], "filled": {"cut": cut}}
    assert "filled.cut" in (await waitrow.start(ask, options)).error
    cut["payload"] = {"ok": True}
    assert (await waitrow.start(ask, options)).status == "waiting"
