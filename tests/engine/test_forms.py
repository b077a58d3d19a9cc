"""Forms, knowledge and lookups."""

import asyncio
import json

from support.rows import AT, member, park, row


def needs(*names):
    return {"type": "object", "required": [*names]}


def paths(answer):
    assert answer.outcome == "invalid", answer
    return sorted(".".join(violation.path) for violation in answer.violations)


async def test_each_change_appends_a_version(engine):
    one, other = {"properties": {"z": {}, "a": {}}}, {"properties": {"a": {}, "z": {}}}
    saves = [
        await engine.save_form("desk", *parts) for parts in ([one], [one], [other], [other, False], [one])
    ]
    assert [(save.outcome, save.form.version) for save in saves] == [
        ("created", 1),
        ("already-exists", 1),
        ("created", 2),
        ("created", 3),
        ("created", 4),
    ]
    assert [*(await engine.form("desk", 1)).schema["properties"]] == ["z", "a"]
    assert ((await engine.form("desk")).version, await engine.form("desk", 5)) == (4, None)


async def test_concurrent_saves_each_get_a_version(engine):
    saves = await asyncio.gather(*(engine.save_form("desk", needs(str(n))) for n in range(100)))
    assert sorted(save.form.version for save in saves) == [*range(1, 101)]


async def test_a_pin_holds_and_an_unpinned_row_follows_the_latest(engine):
    await engine.save_form("desk", needs("old"))
    pinned, loose = await row(engine, schema_version=1), await row(engine)
    await engine.save_form("desk", needs("new"))
    assert [(await engine.escalation(by)).form.version for by in (pinned, loose)] == [1, 2]
    assert (await engine.escalation({"facet": {"key": "schema_version", "value": 1}})).id == pinned["id"]
    for by, wanted, other in (pinned, "old", "new"), (loose, "new", "old"):
        assert paths(await engine.resolve_escalation(by, {other: 1})) == [wanted]
        assert (await engine.resolve_escalation(by, {wanted: 1})).ok


async def test_a_missing_pin_or_lookup_fails_the_creation(harness):
    engine = harness.engine
    await engine.save_form("desk", True)
    await engine.save_knowledge("d", "k", 1)
    assert paths(await engine.create_escalation(role="desk", schema_version=2)) == ["schemaVersion"]
    for lookup in {"domain": "d", "key": "other"}, {"domain": "d", "key": "k", "version": 2}:
        assert paths(await engine.create_escalation(lookups=[lookup])) == ["lookups"]
    run = await harness.start(park, {"signal_key": "s", "role": "desk", "schema_version": 2})
    assert run.status == "failed" and "version 2" in run.error
    assert await engine.count_escalations() == 0


async def test_every_path_is_validated(engine):
    await engine.save_form("desk", needs("ok"), needs("kg"))
    batch, bin, bag = [await row(engine, **o) for o in ({"batch": ["a"]}, *[{"accumulate": {}}] * 2)]
    free = await row(engine, role="yard", accumulate={})
    assert (await engine.accumulate(free, "a", {"anything": 1})).ok
    filled = {"a": {"payload": {"ok": 1}, "at": AT}, "b": {"payload": {}, "at": AT}}
    for path, write in [
        ("ok", engine.resolve_escalation(bin, {"kg": 1})),
        ("ok", engine.fill_batch_item(batch, "a", {"kg": 1})),
        ("filled.b.ok", engine.create_escalation(role="desk", batch=[*"abc"], filled=filled)),
        ("kg", engine.accumulate(bin, "a", {"ok": 1})),
        ("kg", engine.accumulate(bin, "a")),
        ("kg", engine.reciprocal_add(bin, "a", bag, reciprocal_payload={"kg": 1})),
        ("reciprocalPayload.kg", engine.reciprocal_add(bin, "a", bag, {"kg": 1})),
        ("kg", engine.move_item(free, bin, "a")),
    ]:
        assert paths(await write) == [path]
    assert (await engine.reciprocal_add(bin, "a", bag, {"kg": 1}, reciprocal_payload={"kg": 2})).ok
    assert (await engine.fill_batch_item(batch, "a", {"ok": "é"})).ok


async def test_each_violation_has_its_path_and_formats_are_checked(engine):
    lines = {"items": {"properties": {"qty": {"minimum": 1}}}}
    await engine.save_form(
        "desk", needs("name") | {"properties": {"mail": {"format": "email"}, "lines": lines}}
    )
    answer = await engine.resolve_escalation(await row(engine), {"mail": "no", "lines": [{}, {"qty": 0}]})
    assert paths(answer) == ["lines.1.qty", "mail", "name"]
    assert "lines.1.qty" in answer.message


async def test_the_draft_is_2020_12_unless_named(engine):
    schema = {"properties": {"a": {"prefixItems": [{"type": "string"}]}}}
    by = await row(engine)
    await engine.save_form("desk", schema)
    assert paths(await engine.resolve_escalation(by, {"a": [1]})) == ["a.0"]
    await engine.save_form("desk", schema | {"$schema": "http://json-schema.org/draft-07/schema#"})
    assert (await engine.resolve_escalation(by, {"a": [1]})).ok


async def test_bad_schemas_are_named(engine):
    for schema, path in [
        (None, ""),
        ([], ""),
        ('{"type": "object"}', ""),
        ({"type": "text"}, ".type"),
        ({"properties": {"a": {"pattern": "("}}}, ".properties.a.pattern"),
        ({"$ref": "#/$defs/gone"}, ""),
    ]:
        assert paths(await engine.save_form("desk", schema)) == [f"schema{path}"]
    assert paths(await engine.save_form("desk", True, {"required": "kg"})) == ["itemSchema.required"]
    assert await engine.form("desk") is None


async def test_a_form_fetches_nothing(engine, tmp_path):
    visits = []
    file = tmp_path / "schema.json"
    file.write_text(json.dumps(needs("a")))
    async with await asyncio.start_server(lambda *streams: visits.append(streams), "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/schema.json"
        for schema in [{word: place} for word in ("$ref", "$schema") for place in (url, file.as_uri())]:
            assert paths(await engine.save_form("desk", schema)) == ["schema"]
        assert await engine.form("desk") is None
    assert not visits


async def test_lookups_follow_the_latest_unless_pinned(engine):
    saves = [await engine.save_knowledge("plant", "lots", data) for data in (["a"], ["a"])]
    assert [(save.outcome, save.knowledge.version) for save in saves] == [
        ("created", 1),
        ("already-exists", 1),
    ]
    lots = {"domain": "plant", "key": "lots"}
    by = await row(engine, lookups=[lots, lots | {"version": 1, "as": "first"}])
    for data in None, "text", {"b": 1}:
        assert (await engine.save_knowledge("plant", "lots", data)).knowledge.data == data
        assert (await member(engine).escalation(by)).lookup == {"lots": data, "first": ["a"]}
    assert (await engine.knowledge("plant", "lots", 1)).data == ["a"]


async def test_a_form_applies_in_the_transaction_that_saves_it(engine, sql):
    joined = engine.within(sql)
    async with sql.transaction():
        await joined.save_form("desk", needs("ok"))
        assert paths(await joined.resolve_escalation(await row(joined), {})) == ["ok"]
