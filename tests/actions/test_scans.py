"""Scanning at a station."""

import asyncio

import pytest

from waitrow.engine import Caller, Engine
from waitrow.engine.actions.action import row_writes

BIN = {"signal_key": "bin"}
SSCC = "340123450000000017"


def add(to="bin", key="{code}", **more):
    return {"write": "accumulate", "arguments": {"by": {"signalKey": to}, "itemKey": key, **more}}


@pytest.fixture
async def floor(tenant):
    for key in "bin", "spare":
        await tenant.create_escalation(signal_key=key, role="bin", accumulate={})
    return tenant


@pytest.fixture
async def other(shared_url, tenant):
    """Another server, with a memory of its own."""
    async with Engine.connect(shared_url, timers=False) as engine:
        yield engine.acting_as(tenant.caller)


async def save(engine, *rules):
    saved = await engine.save_station("dock", "bin", [*rules])
    assert saved.ok, saved.message
    return saved


async def held(engine, key="bin"):
    return {item.item_key: item.payload for item in (await engine.items({"signal_key": key})).nodes}


async def test_scan_the_bin_then_its_bags(floor):
    await save(
        floor,
        {"pattern": r"BIN:(?P<bin>\w+)", "remember": {"bin": "{bin}"}},
        {"pattern": "^BAG-", "action": add("{inputs.bin}")},
    )
    early = await floor.scan("dock", "BAG-1")
    assert (early.outcome, early.write, early.action, early.rule) == ("invalid", None, None, 1)
    assert early.message == "inputs.bin: is needed, and is missing"
    chosen = await floor.scan("dock", "\x02BIN:spare\r\n")
    assert (chosen.ok, chosen.write, chosen.remember) == (True, None, {"bin": "spare"})
    bag = await floor.scan("dock", "BAG-1\r\n", chosen.remember)
    assert (bag.outcome, bag.action, bag.item_key, bag.write.count) == ("accepted", "accumulate", "BAG-1", 1)
    assert (await floor.scan("dock", "BAG-1", chosen.remember)).outcome == "duplicate-item"
    for code in "BIN:a b", "xBIN:a", "xBAG-1":
        assert (await floor.scan("dock", code)).outcome == "no-rule"
    for code in " \r\n", "a\0b", "x" * 5000, "\ud800":
        assert (await floor.scan("dock", code)).violations[0].path == ["code"]
    assert [*await held(floor, "spare")] == ["BAG-1"]


async def test_gs1_values_are_blanks(floor):
    parcel = add(key="{sscc}", payload={"kg": "{kg}", "to": "{ai.420}", "label": "{kg} kg"})
    product = add(key="{gtin}/{serial}", payload={"lot": "{lot}"})
    await save(floor, {"gs1": ["00"], "action": parcel}, {"gs1": ["01", "21"], "action": product})
    assert (await floor.scan("dock", f"]C100{SSCC}310300125042010115")).item_key == SSCC
    assert (await floor.scan("dock", "]d2010401234567890110LOT7\x1d21SER1")).ok
    assert await held(floor) == {
        SSCC: {"kg": 1.25, "to": "10115", "label": "1.25 kg"},
        "04012345678901/SER1": {"lot": "LOT7"},
    }
    assert (await floor.scan("dock", SSCC)).message == "kg: is needed, and is missing"
    assert (await floor.scan("dock", "4012345678901")).outcome == "no-rule"
    misread = await floor.scan("dock", "00340123450000000018")
    assert misread.outcome == "no-rule" and "check digit" in misread.message


async def test_scanned_text_is_only_ever_a_value(floor):
    payload = {"all": "{inputs}", "n": "{inputs.n}", "text": "{{{code}}}", "first": "{inputs.list.0}"}
    await save(floor, {"action": add(payload=payload)}, {"remember": {}})
    inputs = {"n": 10**30, "list": ["{code}"]}
    code = '{inputs.n}", "by": {"id": 1}\'; --'
    assert (await floor.scan("dock", code, inputs)).ok
    assert await held(floor) == {code: {"all": inputs, "n": 10**30, "text": f"{{{code}}}", "first": "{code}"}}


async def test_a_number_becomes_text_where_only_text_will_do(floor):
    await save(floor, {"action": add(key="{inputs.n}"), "remember": {"last": "{inputs.n}"}})
    first, again = [await floor.scan("dock", "x", {"n": 7}) for _ in range(2)]
    assert (first.item_key, first.remember, again.ok, again.remember) == ("7", {"last": 7}, False, None)
    assert (await floor.scan("dock", "x", {"n": [7]})).message == "inputs.n: must be text or a number"


async def test_every_kind_of_row_write_can_be_an_action(floor):
    by, item = {"by": {"signalKey": "new"}}, {"itemKey": "a"}
    steps = [
        (
            "createEscalation",
            {"input": {"role": "bin", "signalKey": "new", "accumulate": {"max": "{inputs.n}"}}},
        ),
        ("claimNext", {"filter": {"roles": ["bin"]}, "duration": "{inputs.n}m"}),
        ("update_escalation", by | {"changes": {"priority": "{inputs.n}", "timeout": None}}),
        ("reciprocalAdd", by | item | {"reciprocal": {"signalKey": "spare"}}),
        ("moveItem", item | {"from": by["by"], "to": {"signalKey": "bin"}}),
        ("removeItem", item | {"by": BIN}),
        ("resolveEscalation", by | {"payload": "{inputs}"}),
    ]
    await save(floor, *({"pattern": name, "action": {"write": name, "arguments": a}} for name, a in steps))
    ann = floor.acting_as(floor.caller.model_copy(update={"id": "ann", "admin": False, "roles": ["bin"]}))
    outcomes = [(await ann.scan("dock", name, {"n": 3})).outcome for name, _ in steps]
    assert outcomes == ["created", "claimed", "updated", "accepted", "accepted", "removed", "resolved"]
    assert {"fillBatchItem", "flagBatchItem", "cancelEscalation", "releaseEscalation"} < {*row_writes(Engine)}


async def test_forms_hold_for_scans(floor):
    await floor.save_form("bin", {}, {"required": ["kg"]})
    await save(floor, {"action": add(payload="{inputs}")})
    assert (await floor.scan("dock", "a", {})).violations[0].path == ["kg"]
    assert (await floor.scan("dock", "a", {"kg": 1}, idempotency_key="k")).action == "accumulate"


async def test_a_change_takes_effect_at_once_on_every_server(floor, other):
    await save(floor, {"pattern": "a.", "action": add()})
    assert (await other.scan("dock", "a1")).version == 1
    await save(floor, {"pattern": "a.", "action": add("spare")})
    assert (await other.scan("dock", "a2")).version == 2
    await save(floor, {"pattern": "b.", "action": add()})
    assert (await other.scan("dock", "b1")).ok  # What it remembered had no rule for this.
    await floor.delete_station("dock")
    assert (await other.scan("dock", "b2")).outcome == "not-found"
    assert (await save(floor, {"action": add("spare")})).version == 1
    assert (await other.scan("dock", "b3")).ok
    assert ([*await held(floor)], [*await held(floor, "spare")]) == (["a1", "b1"], ["a2", "b3"])


async def test_a_retry_gets_its_first_answer_whatever_the_station_has_become(floor, other):
    await save(floor, {"pattern": "a", "action": add(), "remember": {"n": 1}}, {"remember": {"n": 2}})
    firsts = [await floor.scan("dock", code, idempotency_key=code) for code in "ab"]
    for first in firsts:
        first.replayed = True
    firsts[0].write.replayed = True
    for rule in (
        {"action": add("spare", "x{code}")},
        {"pattern": "z", "action": add()},
        {"remember": {}},
        None,
    ):
        await (save(floor, rule) if rule else floor.delete_station("dock"))
        for engine in floor, other:
            assert [await engine.scan("dock", code, idempotency_key=code) for code in "ab"] == firsts
    assert "other arguments" in (await floor.scan("dock", "c", idempotency_key="a")).message
    assert ([*await held(floor)], await held(floor, "spare")) == (["a"], {})


async def test_racing_repeats_land_once(floor, other):
    await save(floor, {"action": add()})
    scans = await asyncio.gather(*(e.scan("dock", "a", idempotency_key="k") for e in [floor, other] * 10))
    assert all(each.ok for each in scans) and sum(not each.replayed for each in scans) == 1


async def test_a_scan_is_one_statement(floor, monkeypatch):
    await save(floor, {"pattern": "a.", "action": add()})
    await floor.scan("dock", "a0")
    database, routines = floor.services.database, []
    call = database.call
    monkeypatch.setattr(database, "call", lambda name, *a, **k: routines.append(name) or call(name, *a, **k))
    assert [(await floor.scan("dock", code)).outcome for code in ("a1", "b")] == ["accepted", "no-rule"]
    assert [name for name in routines if name != "ring"] == ["write", "write"]


async def test_a_rolled_back_station_is_forgotten(engine, sql):
    await save(engine, {"remember": {"n": 1}})
    transaction = sql.transaction()
    await transaction.start()
    await save(engine.within(sql), {"remember": {"n": 2}})
    assert (await engine.within(sql).scan("dock", "a")).remember == {"n": 2}
    await transaction.rollback()
    await save(engine, {"remember": {"n": 3}})
    assert (await engine.scan("dock", "a")).remember == {"n": 3}


async def test_a_pattern_that_would_backtrack_for_ever_answers(floor):
    await save(floor, {"pattern": "(a+)+b", "action": add()})
    assert (await floor.scan("dock", "a" * 4000)).outcome == "no-rule"


async def test_the_write_has_the_callers_rights(floor):
    await floor.save_station("door", "guard", [{"action": add()}])
    guard = floor.acting_as(Caller(id="gil", roles=["guard"], namespace=floor.caller.namespace))
    refused = await guard.scan("door", "a")
    assert (refused.outcome, refused.write.outcome, await held(floor)) == ("not-found", "not-found", {})


async def test_inputs_stay_exact_though_they_look_like_a_search(tenant):
    await tenant.save_station("echo", "desk", [{"remember": {"all": "{inputs}"}}])
    inputs = {"batch_keys": ["a "]}
    assert (await tenant.scan("echo", "x", inputs)).remember == {"all": inputs}
