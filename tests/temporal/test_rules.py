"""An accumulator's rules hold for a wait on Temporal, from the writes that were held for it onward."""

from temporal.flows import Scenario

WAIT = {"signal_key": "wait"}


async def test_rules(temporal, engine):
    assert (await engine.accumulate(WAIT, "4012345678901\r\n", {"kg": 19.9}, hold_for="1m")).outcome == "held"
    rules = {"limits": {"kg": 20}, "key_format": "GS1", "exclusive": "parcels"}
    handle = await temporal.start(Scenario, {"name": "plain", "options": {"accumulate": rules}})
    await temporal.row("wait")
    adds = [await engine.accumulate(WAIT, "(00)340123450000000017", {"kg": kg}) for kg in (0.2, 0.1)]
    assert [each.outcome for each in adds] == ["full", "completed"]
    result = await handle.result()
    assert result["$trigger"] == "limit"
    assert [each["itemKey"] for each in result["$accumulated"]] == ["04012345678901", "340123450000000017"]
