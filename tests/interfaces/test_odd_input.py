"""Odd values through all four interfaces: each comes back exact or is refused by name."""

import base64
import json
import math
from datetime import datetime
from decimal import Decimal
from functools import cache
from itertools import cycle

import jwt
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from interfaces.drivers import BareMcp, GraphQL, Http

from support.server import SECRET

AWKWARD = [
    *("", " ", " padded ", "\0", "a\0b", "\ud800", "\\u0000", "$trigger", "a$", "🙂"),
    *("'; drop table waitrow.items; --", '"', "\\", "%2F", "%", "a/b", "..", "?a=b&c#d", "a+b"),
    *("e\u0301", "\ufeff", "\u2028", "\r\n", "{id}"),
    *("null", "NaN", "7", "x" * 128, "x" * 129, "🙂" * 128, "x" * 512, "x" * 513),
]  # fmt: skip
NUMBERS = [2**53 + 1, -(2**63) - 1, 2**64, 10**3999, -0.0, 1.0, 1e22, 1e308, 5e-324, math.nan, -math.inf]
texts = st.text(max_size=12) | st.sampled_from(AWKWARD)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(NUMBERS) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@cache
def examples(strategy, count):
    """The same examples on each run."""
    found = []

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[*HealthCheck],
    )
    @given(strategy)
    def collect(example):
        found.append(example)

    collect()
    return found


def is_storable(value):
    if isinstance(value, dict | list):
        return all(map(is_storable, [*value, *value.values()] if isinstance(value, dict) else value))
    if isinstance(value, str):
        return not any(each == "\0" or "\ud800" <= each <= "\udfff" for each in value)
    return not isinstance(value, float) or math.isfinite(value)


def in_decimals(value):
    """Facets are indexed by value, so 1e22 may come back written out in full."""
    return json.loads(json.dumps(value), parse_float=Decimal)


def assert_names(answer, field):
    assert answer["outcome"] == "invalid" and field.lower() in answer["message"].lower(), answer


async def create(python, **options):
    return {"id": (await python.call("create_escalation", role="bin", **options))["escalationId"]}


async def test_json(interface, python):
    by, kept = await create(python, accumulate={}), []
    for number, value in enumerate([*NUMBERS, *AWKWARD, *examples(values, 60)]):
        answer = await interface.call("accumulate", by=by, item_key=str(number), payload={"v": value})
        if is_storable(value):
            assert answer["outcome"] == "accepted", (value, answer)
            kept.append({"v": value})
        else:
            assert_names(answer, "payload.v")
    items = (await interface.call("items", by=by, first=1000))["nodes"]
    # As text, so that 1, 1.0 and true all differ, and the order of keys counts.
    assert [json.dumps(item["payload"]) for item in items] == [*map(json.dumps, kept)]


async def test_facet_values(interface, python):
    for number, value in enumerate([*NUMBERS, *(each for each in examples(values, 20) if each is not None)]):
        storable, by = is_storable(value), {"facet": {"key": f"k{number}", "value": value}}
        row = await create(python, metadata={f"k{number}": value}) if storable else None
        answer = await interface.call("claim_escalation", by=by)
        if row:
            assert answer["escalationId"] == row["id"], (value, answer)
            [stored] = (await interface.call("escalation", by=row))["metadata"].values()
            assert in_decimals(stored) == in_decimals(value)
        else:
            assert_names(answer, "value")


async def test_keys(interface, python):
    by, kept = await create(python, accumulate={}), []
    for key in dict.fromkeys([*AWKWARD, *examples(st.text(), 20)]):
        answer = await interface.call("accumulate", by=by, item_key=key)
        if is_storable(key) and 0 < len(key) <= 128 and not key.startswith("$"):
            assert answer["outcome"] == "accepted", (key, answer)
            kept.append(key)
        else:
            assert_names(answer, "itemKey")
        if is_storable(key) and 0 < len(key) <= 512:
            await create(python, signal_key=key)
            assert (await interface.call("escalation", by={"signalKey": key}))["signalKey"] == key
        else:
            assert_names(await interface.call("claim_escalation", by={"signalKey": key}), "signalKey")
    assert [item["itemKey"] for item in (await interface.call("items", by=by))["nodes"]] == kept


def spoilt(schema):
    """Values for `schema` with something odd at each place in turn."""
    yield from ("\ud800", "\0", math.nan, 10**400, None, [], {"\ud800": "\0"})
    if schema.get("type") == "array":
        yield from ([each] for each in spoilt(schema["items"]))
    for name, inner in schema.get("properties", {}).items():
        yield from (plain(schema) | {name: each} for each in spoilt(inner))
    if isinstance(inner := schema.get("additionalProperties"), dict):
        yield from ({"a": each} for each in spoilt(inner))
        yield {"\ud800": plain(inner)}


def plain(schema):
    if schema.get("type") == "object":
        return {name: plain(schema["properties"][name]) for name in schema.get("required", ())}
    return [plain(schema["items"])] if schema.get("type") == "array" else schema.get("enum", ["a"])[0]


async def test_no_field_of_a_route_gives_an_internal_error(api):
    for path, methods in (await api.get("/openapi.json")).json()["paths"].items():
        # The routes that choose by id or signal key differ from these only in fields tested above.
        if "post" in methods and "{" not in path and "signal-key" not in path:
            for body in spoilt(methods["post"]["requestBody"]["content"]["application/json"]["schema"]):
                response = await api.post(path.removeprefix("/api"), content=json.dumps(body))
                assert response.status_code < 500, (path, body)
                assert response.is_success or response.json()["message"], (path, body)


async def test_ids(interface):
    for id in filter(is_storable, AWKWARD):
        assert (await interface.call("claim_escalation", by={"id": id}))["outcome"] == "not-found", id


async def test_cursors(interface, python):
    rows = [await create(python, accumulate={}) for _ in range(3)]
    for key in "abc":
        await python.call("accumulate", by=rows[0], item_key=key)
    for method, arguments in {"escalations": {}, "items": {"by": rows[0]}}.items():
        whole = (await interface.call(method, **arguments))["nodes"]
        start = await interface.call(method, first=2, **arguments)
        rest = await interface.call(method, after=start["endCursor"], **arguments)
        assert (start["nodes"] + rest["nodes"], start["hasNextPage"], rest["hasNextPage"]) == (
            whole,
            True,
            False,
        )
        listing, place = json.loads(base64.urlsafe_b64decode(start["endCursor"]))
        places = [*NUMBERS, *examples(values, 10)]
        places += [[*place[:2], each] for each in places] if isinstance(place, list) else []
        altered = [base64.urlsafe_b64encode(json.dumps([listing, each]).encode()).decode() for each in places]
        for cursor in [start["endCursor"][:-4], *filter(is_storable, AWKWARD[:12]), *altered]:
            answer = await interface.call(method, after=cursor, **arguments)
            if "nodes" in answer:
                assert cursor in altered and all(node in whole for node in answer["nodes"])
            else:
                assert_names(answer, "after")


async def test_durations(interface, python):
    by = await create(python)
    units = {"s": 1, " Minutes": 60, "m": 60, "H": 3600, " hours ": 3600, "d": 86_400, " Days": 86_400}
    spelt = {"1.5h": 5400, "1h30m": 5400, "PT1H30M": 5400, "P2D": 172_800, "90000ms": 90} | {
        f"{count}{unit}": count * units[unit]
        for count, unit in examples(st.tuples(st.integers(60, 30_000), st.sampled_from([*units])), 15)
    }
    for text, seconds in spelt.items():
        assert (await interface.call("claim_escalation", by=by, duration=text))["ok"], text
        row = await python.call("escalation", by=by)
        lasts = datetime.fromisoformat(row["claimedUntil"]) - datetime.fromisoformat(row["updatedAt"])
        assert lasts.total_seconds() == pytest.approx(seconds, abs=5), text
    wrong = ["30", "1:30", "0s", "-5m", "1 month", "P1M", "soon", "101 years", "9" * 400 + "d", True, [], {}]
    for duration in [*wrong, *NUMBERS, *AWKWARD]:
        assert_names(await interface.call("claim_escalation", by=by, duration=duration), "duration")
    for text in examples(st.text("0123456789.,:+-e PTdhmsw", max_size=8), 30):
        answer = await interface.call("claim_escalation", by=by, duration=text)
        if not answer["ok"]:
            assert_names(answer, "duration")


@pytest.mark.parametrize("over", [GraphQL, Http, BareMcp])
async def test_tokens(over, shared, namespace):
    good = {"sub": "ann", "exp": 2**35, "namespace": namespace}
    async with over(shared, namespace).open() as driver:

        async def outcome(token):
            driver.token = token
            return (await driver.call("claim_escalation", by={"id": "none"}))["outcome"]

        def signed(claims, secret=SECRET, algorithm="HS256"):
            return jwt.api_jws.encode(json.dumps(claims).encode(), secret, algorithm)

        assert await outcome(signed(good)) == "not-found"
        printable = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1)
        for token in [
            *(signed(good)[:-4], f"{signed(good)} x", "a.b.c", "..", signed([good])),
            *(signed(good, SECRET[::-1]), signed(good, None, "none"), signed(good | {"exp": 1})),
            *examples(printable, 15),
        ]:
            assert await outcome(token) == "unauthenticated", token
        names = ["sub", "exp", "iat", "nbf", "aud", "email", "roles", "admin", "namespace"]
        for name, value in zip(cycle(names), [*NUMBERS, *examples(values, 60)]):
            assert await outcome(signed(good | {name: value})) in ("not-found", "unauthenticated"), (
                name,
                value,
            )
