"""The table of scenarios. A step is an engine method, its arguments, and part of what must come back.

Rows are named by signal key, and `@name` stands for that row's id.
"""

from dataclasses import dataclass

CALLERS = {
    "ann": {"roles": ["bin", "bag"], "email": "ann@example.com"},
    "bob": {"roles": ["bin"]},
    "wall": {"watch": ["bin"]},
    "stranger": {"roles": ["other"]},
    "admin": {"admin": True},
}
FORM = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
ITEM_FORM = {"type": "object", "properties": {"weight": {"type": "number"}}}
OK = {"ok": True}
PARTS = ["cut", "weld", "paint"]


@dataclass
class Step:
    who: str
    method: str
    arguments: dict
    expected: object


def has(found, expected):
    """Whether `found` has all of `expected`. Lists match element for element."""
    if isinstance(expected, dict):
        return isinstance(found, dict) and all(has(found[name], expected[name]) for name in expected)
    if isinstance(expected, list):
        return isinstance(found, list) and len(found) == len(expected) and all(map(has, found, expected))
    return found == expected


def step(method, expected, who="ann", **arguments):
    return Step(who, method, arguments, {"outcome": expected} if isinstance(expected, str) else expected)


def id(name):
    return {"id": f"@{name}"}


def key(name):
    return {"signalKey": name}


def facet(name, *roles):
    return {"facet": {"key": "name", "value": name} | ({"restrictRoles": [*roles]} if roles else {})}


def create(name, expected="created", **options):
    return step(
        "create_escalation",
        expected,
        **{"signal_key": name, "role": "bin", "metadata": {"name": name}} | options,
    )


def resolve(by, expected, payload=OK, **more):
    return step("resolve_escalation", expected, by=by, payload=payload, **more)


def fill(by, item_key, expected, payload=OK, **more):
    return step("fill_batch_item", expected, by=by, item_key=item_key, payload=payload, **more)


def flag(by, item_key, expected, **more):
    return step("flag_batch_item", expected, by=by, item_key=item_key, label="Missing", **more)


def add(by, item_key, expected, **more):
    return step("accumulate", expected, by=by, item_key=item_key, **more)


def link(by, item_key, reciprocal, expected, **more):
    return step("reciprocal_add", expected, by=by, item_key=item_key, reciprocal=reciprocal, **more)


def remove(by, item_key, expected, **more):
    return step("remove_item", expected, by=by, item_key=item_key, **more)


def claim(by, expected, **more):
    return step("claim_escalation", expected, by=by, **more)


def release(by, expected, **more):
    return step("release_escalation", expected, by=by, **more)


def cancel(by, expected, **more):
    return step("cancel_escalation", expected, by=by, **more)


def read(by, who="ann", **expected):
    return step("escalation", expected or None, who, by=by)


def holds(by, *keys, **more):
    return step("items", {"nodes": [{"itemKey": each} for each in keys]}, by=by, **more)


def finds(filter, *names, **more):
    return step("escalations", {"nodes": [{"signalKey": name} for name in names]}, filter=filter, **more)


def accepted(count, remaining):
    return {"outcome": "accepted", "ok": True, "count": count, "remaining": remaining}


def violating(*path):
    return {"outcome": "invalid", "violations": [{"path": [*path]}]}


# These three happen beside the interface under test.
def form():
    return step("save_form", ..., "admin", role="bin", schema=FORM, item_schema=ITEM_FORM)


def park(type, name):
    return step("park", ..., type=type, name=name)


def lapse(name):
    return step("lapse", ..., name=name)


SCENARIOS = {
    "create": [
        step("save_knowledge", ..., "admin", domain="depot", key="sites", data=["north"]),
        form(),
        create(
            "a",
            who="admin",
            type="approval",
            subtype="budget",
            priority=2,
            description="Approve it",
            entity="order",
            workflow_type="buy",
            envelope={"amount": 5},
            schema_version=1,
            lookups=[{"domain": "depot", "key": "sites", "version": 1, "as": "places"}],
            timeout="2 Days",
            assignee="bob",
            duration_minutes=5,
        ),
        create("a", "already-exists"),
        create("b", "invalid", batch=["x"], accumulate={}),
        read(id("a"), priority=2, assignedTo="bob", lookup={"places": ["north"]}, form={"schema": FORM}),
        read(key("b")),
    ],
    "resolve": [
        *(create(name) for name in "abc"),
        resolve(id("a"), {"outcome": "resolved", "escalationId": "@a"}, metadata={"outcome": "approved"}),
        resolve(key("b"), "resolved"),
        resolve(facet("c", "bag"), "not-found"),
        resolve(facet("c", "bin"), "resolved"),
        resolve(id("a"), "already-resolved"),
        resolve({"id": "no-such-row"}, "not-found"),
        read(key("a"), resolverPayload=OK, metadata={"outcome": "approved", "resolved_by": "ann"}),
    ],
    "early writes": [
        resolve(key("a"), "held"),
        resolve(key("b"), "not-found", hold_for="0s"),
        fill(key("b"), "cut", "not-found"),
        fill(key("b"), "cut", "held", hold_for="1m"),
        add(key("c"), "x", "held", hold_for="PT1M"),
        create("a"),
        create("b", batch=PARTS),
        create("c", accumulate={}),
        read(id("a"), status="resolved"),
        holds(id("b"), "cut"),
        holds(id("c"), "x"),
    ],
    "batch": [
        create("a", batch=PARTS),
        create("single"),
        fill(id("a"), "cut", accepted(1, 2)),
        fill(id("a"), "cut", "duplicate-item"),
        fill(id("a"), "polish", "unknown-item"),
        fill(id("single"), "cut", "not-batch"),
        fill(key("a"), "weld", accepted(2, 1), metadata={"welder": 7}, who="bob"),
        finds({"facets": {"batch_pending": ["paint"]}}, "a"),
        fill(facet("a", "bin"), "paint", {"outcome": "completed", "remaining": 0}),
        holds(key("a"), *PARTS),
        read(id("a"), status="resolved", resolverPayload=dict.fromkeys(PARTS, OK)),
    ],
    "flags": [
        create(
            "a", batch=PARTS, filled={"cut": {"payload": OK, "at": "2026-01-02T03:04:05Z", "actor": "ann"}}
        ),
        create("b", batch=PARTS, wake_on_flag=True, partial_on_timeout=True),
        flag(id("a"), "weld", "flagged", payload={"shelf": 3}),
        flag(key("a"), "cut", "duplicate-item"),
        flag(key("a"), "paint", "flagged"),
        flag(facet("b"), "weld", "completed"),
        read(id("a"), pendingKeys=["weld", "paint"], flags=[{"payload": {"shelf": 3}}, {"label": "Missing"}]),
        read(id("b"), trigger="flag"),
    ],
    "accumulator": [
        create("a", accumulate={"max": 3}),
        create("single"),
        add(id("a"), "z", accepted(1, 2), payload={"weight": 2}),
        add(key("a"), "y", accepted(2, 1), metadata={"last": "y"}),
        add(id("a"), "z", "duplicate-item"),
        add(id("single"), "z", "not-accumulator"),
        add(facet("single"), "z", "not-found"),
        finds({"roles": ["bin"], "statuses": ["pending"], "facets": {"accumulate_keys": ["y"]}}, "a"),
        add(facet("a", "bin"), "x", {"outcome": "completed", "count": 3, "remaining": 0}),
        add(id("a"), "w", "already-resolved"),
        holds(id("a"), "z", "y", "x"),
        holds(key("a"), "z", "y", first=2),
        step("items", None, by=key("none")),
    ],
    "dials and removals": [
        create("cap", accumulate={"max": 1, "resolveAtMax": False, "unique": False}),
        add(id("cap"), "x", accepted(1, 0)),
        add(id("cap"), "x", accepted(1, 0), payload={"again": True}),
        add(id("cap"), "y", "full"),
        create("a", accumulate={"idleTimeout": "1h"}),
        *(add(id("a"), each, accepted(count, None)) for count, each in enumerate("wxyz", 1)),
        remove(id("a"), "w", {"outcome": "removed", "count": 3}),
        remove(key("a"), "x", "removed"),
        remove(facet("a"), "y", "removed"),
        remove(id("a"), "y", "item-absent"),
        holds(id("a"), "z"),
    ],
    "reciprocal adds": [
        create("bin", accumulate={}),
        create("single"),
        *(create(name, role="bag", accumulate={"max": 1}) for name in "abc"),
        create("cap", accumulate={"max": 1, "resolveAtMax": False}),
        add(id("cap"), "other", "accepted"),
        create("open", accumulate={}),
        link(
            id("bin"),
            "a",
            key("a"),
            {"count": 1, "reciprocal": {"outcome": "completed", "escalationId": "@a"}},
        ),
        link(key("bin"), "b", facet("b", "bag"), "accepted", payload={"n": 1}, reciprocal_payload={"n": 2}),
        link(facet("bin"), "c", id("c"), "accepted"),
        link(id("bin"), "d", id("open"), "accepted"),
        link(id("bin"), "e", id("open"), "reciprocal-duplicate"),
        link(id("bin"), "e", key("none"), "reciprocal-not-found"),
        link(id("bin"), "e", id("single"), "reciprocal-not-accumulator"),
        link(id("bin"), "e", id("cap"), "reciprocal-full"),
        cancel(id("cap"), "cancelled"),
        link(id("bin"), "e", id("cap"), "reciprocal-terminal"),
        step(
            "items", {"nodes": [{"itemKey": "@bin", "reciprocalId": "@bin", "payload": {"n": 2}}]}, by=id("b")
        ),
        holds(id("bin"), *"abcd"),
    ],
    "claims": [
        create("a", batch=PARTS),
        fill(id("a"), "cut", "claim-required", assert_claim=True),
        claim(facet("a"), {"outcome": "claimed", "escalationId": "@a"}, duration="1h"),
        claim(id("a"), "claimed-by-other", who="bob"),
        resolve(id("a"), "claimed-by-other", who="bob"),
        finds({"available": True}, who="bob"),
        fill(id("a"), "cut", "accepted", assert_claim=True),
        release(id("a"), "released"),
        claim(key("a"), "claimed", who="bob"),
        release(key("a"), "released", who="bob"),
        claim(id("a"), "claimed"),
        release(facet("a"), "released"),
        resolve(id("a"), "claim-required", assert_claim=True),
    ],
    "cancel and expiry": [
        *(create(name) for name in "abcde"),
        cancel(id("a"), "cancelled"),
        cancel(key("b"), "cancelled"),
        cancel(facet("c"), "cancelled"),
        cancel(id("a"), "already-cancelled"),
        step("cancel_escalations", ["already-cancelled", "cancelled", "not-found"], ids=["@a", "@d", "none"]),
        step("cancel_escalations", ["not-found", "already-cancelled"], ids=["none", "@d"]),
        lapse("e"),
        resolve(id("e"), "already-expired"),
    ],
    "forms": [
        form(),
        create("a", batch=PARTS),
        create("b", accumulate={}),
        resolve(id("a"), violating("ok"), payload={}),
        fill(id("a"), "cut", violating("ok"), payload={"ok": "yes"}),
        add(id("b"), "x", violating("weight"), payload={"weight": "heavy"}),
        fill(id("a"), "cut", "accepted"),
        read(id("b"), count=0, form={"version": 1, "itemSchema": ITEM_FORM}),
    ],
    "idempotency keys": [
        create("a", accumulate={}, idempotency_key="first"),
        create("a", {"outcome": "created", "replayed": True}, accumulate={}, idempotency_key="first"),
        add(id("a"), "x", {"outcome": "accepted", "replayed": False}, idempotency_key="second"),
        add(id("a"), "x", {"outcome": "accepted", "replayed": True}, idempotency_key="second"),
        add(id("a"), "y", violating("idempotencyKey"), idempotency_key="second"),
        holds(id("a"), "x"),
    ],
    "rights": [
        create("a", accumulate={}),
        create("b", batch=PARTS),
        *(
            each
            for who, outcome in {"wall": "forbidden", "stranger": "not-found"}.items()
            for each in (
                add(id("a"), "x", outcome, who=who),
                remove(id("a"), "x", outcome, who=who),
                fill(id("b"), "cut", outcome, who=who),
                flag(id("b"), "cut", outcome, who=who),
                resolve(id("b"), outcome, who=who),
                claim(id("b"), outcome, who=who),
                release(id("b"), outcome, who=who),
                cancel(id("b"), outcome, who=who),
                step("cancel_escalations", [outcome], who, ids=["@b"]),
                create("c", "forbidden", who=who),
            )
        ),
        read(id("a"), "wall", version=1),
        read(id("a"), "stranger"),
        step("items", None, "stranger", by=id("a")),
        finds({}, "a", "b", who="wall"),
        finds({}, who="stranger"),
    ],
    "search": [
        create("a", metadata={"weight": 1, "site": "north"}, type="pick"),
        create("b", metadata={"weight": 5, "site": "south"}, priority=1),
        create("c", metadata={"weight": 9}, role="bag"),
        finds({}, "b", "a", "c"),
        finds({}, "b", first=1),
        finds({"ranges": [{"key": "weight", "gt": 1, "lte": 9}]}, "b", "c"),
        finds({"anyOf": [{"site": "north"}, {"weight": 9}], "noneOf": [{"weight": 1}]}, "c"),
        finds({"hasKeys": ["site"], "types": ["pick"]}, "a"),
        step("escalations", "invalid", after="nonsense"),
    ],
    "workflows": [
        park("pack", "a"),
        add(key("a"), "x", {"outcome": "accepted", "signaled": False}),
        add(key("a"), "y", {"outcome": "completed", "signaled": True, "workflowId": "a"}),
        park("review", "b"),
        resolve(key("b"), {"outcome": "resolved", "signaled": True, "workflowId": "b"}),
        park("review", "orders/7 é"),
        step("terminate_workflow", "not-found", "stranger", id="orders/7 é"),
        step("terminate_workflow", "cancelled", id="orders/7 é"),
        step("terminate_workflow", "invalid", id="orders/7 é"),
        read(key("orders/7 é"), status="cancelled"),
    ],
}
