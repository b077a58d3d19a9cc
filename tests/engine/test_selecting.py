"""Which row a facet selector picks."""

from support.rows import facet, member, row, skip

DOCK = facet("dock", 1)


async def docked(engine, **options):
    return (await row(engine, metadata={"dock": 1}, **options))["id"]


async def add(engine, item):
    answer = await engine.accumulate(DOCK, item)
    return answer.outcome, answer.escalation_id


async def test_candidates_go_by_priority_then_age(engine):
    late, old, young, urgent = [await docked(engine, priority=p) for p in (6, None, 5, -1)]
    assert (await engine.escalation(DOCK)).id == urgent
    picked = [(await engine.cancel_escalation(DOCK)).escalation_id for _ in range(5)]
    assert picked == [urgent, old, young, late, None]


async def test_candidates_are_pending_writable_and_of_the_right_kind(timeless):
    engine, ann = timeless, member(timeless, "ann", "desk", "yard", watch=["wall"])
    await docked(engine, accumulate={}, timeout="1m")
    await docked(engine, accumulate={}, role="vault")
    watched = await docked(engine, accumulate={}, role="wall")
    await row(engine, accumulate={}, metadata={"dock": "1"})
    single, batch = await docked(engine), await docked(engine, batch=["a", "b"])
    await skip(engine, 60)
    assert await add(ann, "a") == ("not-found", None)
    bin, yard = await docked(engine, accumulate={}), await docked(engine, accumulate={}, role="yard")
    assert (await ann.escalation(DOCK)).id == watched
    assert await add(ann, "a") == ("accepted", bin)
    assert (await ann.fill_batch_item(DOCK, "a", {})).escalation_id == batch
    assert (await ann.flag_batch_item(DOCK, "b", "Missing")).escalation_id == batch
    assert (await ann.resolve_escalation(DOCK, {})).escalation_id == single
    for roles, expected in [(["yard"], yard), (["vault"], None), ([], None)]:
        assert (await ann.accumulate(facet("dock", 1, restrict_roles=roles), "b")).escalation_id == expected


async def test_any_facet_selects(engine):
    metadata = {"null": None, "list": [1, 2], "deep": {"a": 1, "b": 2}, "it's": "%"}
    by = await row(engine, accumulate={}, metadata=metadata)
    await engine.accumulate(by, "ORD-9")
    for name, value in [*metadata.items(), ("list", [2]), ("deep", {"a": 1}), ("accumulate_keys", ["ORD-9"])]:
        assert (await engine.update_escalation(facet(name, value), {})).escalation_id == by["id"]
    assert await engine.escalation(facet("absent", None)) is None


async def test_claims_steer_the_pick(engine):
    first, second, third = [await docked(engine) for _ in range(3)]
    ann, bob = member(engine), member(engine, "bob")
    claims = [await who.claim_escalation(DOCK) for who in (bob, ann, ann, ann)]
    assert [claim.escalation_id for claim in claims] == [first, second, third, None]
    assert claims[-1].outcome == "not-found" and "unclaimed" in claims[-1].message
    assert (await ann.release_escalation(DOCK)).escalation_id == second
    assert (await ann.resolve_escalation(DOCK, {})).escalation_id == third
    assert (await ann.resolve_escalation(DOCK, {})).outcome == "claimed-by-other"


async def test_an_add_takes_the_first_with_room_and_a_removal_the_holder(engine):
    first, second = [await docked(engine, accumulate={"max": 1, "resolve_at_max": False}) for _ in range(2)]
    assert [await add(engine, item) for item in "aabbc"] == [
        ("accepted", first),
        ("duplicate-item", first),
        ("accepted", second),
        ("duplicate-item", second),
        ("full", first),
    ]
    assert (await engine.remove_item(DOCK, "b")).escalation_id == second
    assert (await engine.remove_item(DOCK, "b")).outcome == "item-absent"


async def test_a_replacement_goes_to_the_row_that_holds_the_key(engine):
    await docked(engine, accumulate={})
    holder = await docked(engine, accumulate={"unique": False})
    await engine.accumulate({"id": holder}, "a")
    assert await add(engine, "a") == ("accepted", holder)


async def test_a_double_read_of_the_last_bag_stays_out_of_the_next_bin(timeless):
    first, second = await docked(timeless, accumulate={"max": 1}), await docked(timeless, accumulate={})
    assert [await add(timeless, "a") for _ in range(2)] == [("completed", first), ("duplicate-item", first)]
    await skip(timeless, 10)
    assert await add(timeless, "a") == ("accepted", second)


async def test_only_a_unique_row_that_delivered_guards_against_double_reads(engine):
    await docked(engine, accumulate={"max": 1, "unique": False})
    cancelled, last = await docked(engine, accumulate={}), await docked(engine, accumulate={})
    await add(engine, "a")
    assert await add(engine, "a") == ("accepted", cancelled)
    await engine.cancel_escalation({"id": cancelled})
    assert await add(engine, "a") == ("accepted", last)


async def test_a_key_that_hundreds_of_rows_have_is_still_found(engine, sql):
    async with sql.transaction():
        rows = [await row(engine.within(sql), accumulate={}, metadata={"n": n}) for n in range(510)]
    await engine.accumulate_many([{"by": by, "item_key": "common"} for by in rows])
    assert await engine.count_escalations({"facets": {"accumulate_keys": ["common"]}}) == 510
    assert (await engine.accumulate(facet("n", 509), "common")).outcome == "duplicate-item"
