"""The calls recorded in 0.1.0-calls.sql and .json, as a user made them with that release.

Only add to this file if you run make_calls.py again, with 0.1.0 installed.
"""

from datetime import UTC, datetime

from waitrow.engine import Caller

FAR = "36000d"
ANN = Caller(id="ann", email="ann@example.com", roles=["floor"])
FORM = {"type": "object", "properties": {"grams": {"type": "number"}}}
ODD = {"z": None, "a": [1.5, 10**30, "é"], "grams": 2}


def key(signal_key):
    return {"signal_key": signal_key}


def facet(value):
    return {"facet": {"key": "lot", "value": value, "restrict_roles": ["floor"]}}


def writes(engine):
    """Each kind of write, plain and with every option, by its idempotency key. They run in this order."""
    ann = engine.acting_as(ANN)
    floor = {"role": "floor"}
    described = floor | {
        "type": "check",
        "subtype": "weight",
        "priority": 1,
        "description": "Weigh it",
        "entity": "lot",
        "workflow_type": "intake",
        "metadata": {"lot": 7},
        "envelope": ODD,
        "schema_version": 1,
        "lookups": [{"domain": "catalog", "key": "sizes", "version": 1, "as": "table"}],
        "timeout": FAR,
        "assignee": "ann",
        "duration_minutes": 5,
    }
    batch = floor | {
        "batch": ["a", "b", "c", "d"],
        "filled": {"d": {"payload": ODD, "at": datetime(2026, 1, 1, tzinfo=UTC), "actor": "bob"}},
        "partial_on_timeout": True,
        "wake_on_flag": False,
    }
    capped = floor | {"accumulate": {"max": 9, "resolve_at_max": False, "unique": False, "idle_timeout": FAR}}
    every = {"metadata": {"seen": True}, "hold_for": "7d"}
    changes = {"role": "floor", "assignee": None, "priority": 2, "timeout": FAR, "metadata": {"x": 1}}
    wanted = {"roles": ["floor"], "statuses": ["pending"], "facets": {"next": True}, "entity": None}

    def call(method, *args, **options):
        return lambda key: method(*args, **options, idempotency_key=key)

    def create(signal_key, **options):
        return call(engine.create_escalation, signal_key=signal_key, **options)

    async def many(idempotency_key):
        add = {"by": key("bin"), "item_key": "bulk", "payload": ODD, "idempotency_key": idempotency_key}
        return (await ann.accumulate_many([add]))[0]

    return {
        "create": call(engine.create_escalation),
        "create described": create("described", **described),
        "create batch": create("batch", **batch),
        "create accumulator": create("bin", **floor, accumulate={}),
        "create capped": create("capped", **capped),
        "create bag": create("bag", **floor, accumulate={}),
        "create box": create("box", **floor, accumulate={}),
        "create single": create("single", **floor, metadata={"lot": 8}),
        "create next": create("next", **floor, metadata={"next": True}),
        "create another next": create("another", **floor, metadata={"next": True}),
        "claim": call(ann.claim_escalation, key("single")),
        "release": call(ann.release_escalation, key("single")),
        "claim for": call(ann.claim_escalation, facet(8), duration=FAR),
        "claim batch": call(ann.claim_escalation, key("batch"), duration=FAR),
        "claim next": call(ann.claim_next, {"facets": {"next": True}}),
        "claim next for": call(ann.claim_next, wanted, duration=FAR),
        "update": call(engine.update_escalation, key("next"), changes),
        "cancel": call(engine.cancel_escalation, key("another")),
        "resolve": call(ann.resolve_escalation, key("single"), {}),
        "resolve fully": call(ann.resolve_escalation, key("described"), ODD, assert_claim=True, **every),
        "flag": call(ann.flag_batch_item, key("batch"), "a", "late"),
        "flag fully": call(ann.flag_batch_item, key("batch"), "b", "torn", ODD),
        "fill": call(ann.fill_batch_item, key("batch"), "a", {}),
        "fill fully": call(ann.fill_batch_item, key("batch"), "b", ODD, assert_claim=True, **every),
        "add": call(ann.accumulate, key("bin"), "one"),
        "add fully": call(ann.accumulate, key("bin"), "two", ODD, **every),
        "add many": many,
        "link": call(ann.reciprocal_add, key("bin"), "bag", key("bag")),
        "link fully": call(
            ann.reciprocal_add, key("bin"), "box", key("box"), ODD, reciprocal_payload=ODD, metadata={"y": 1}
        ),
        "remove": call(ann.remove_item, key("bin"), "one"),
        "move": call(ann.move_item, key("bin"), key("capped"), "two"),
        "hold resolve": call(ann.resolve_escalation, key("late-single"), ODD, **every),
        "hold fill": call(ann.fill_batch_item, key("late-batch"), "a", ODD, **every),
        "hold add": call(ann.accumulate, key("late-bin"), "early", ODD, **every),
        "hold invalid add": call(ann.accumulate, key("late-bin"), "bad", {"grams": "x"}, hold_for="7d"),
        "hold unclaimed": call(ann.resolve_escalation, key("late-claim"), {}, assert_claim=True),
        "hold forbidden": call(ann.resolve_escalation, key("late-office"), {}),
    }


def listings(engine, bin_id):
    """Each kind of page, as a function of its `first` and `after`."""

    def rows(*order_by):
        return lambda **page: engine.escalations(order_by=[*order_by] or None, **page)

    async def history(**page):
        return await engine.history({"id": bin_id}, **page)

    return {
        "rows": rows(),
        "rows by age": rows({"field": "created_at", "descending": True}),
        "rows by deadline": rows({"field": "expires_at"}, {"field": "priority"}),
        "rows by settling": rows({"field": "settled_at", "descending": True}),
        "items": lambda **page: engine.items(key("bin"), **page),
        "events": engine.events,
        "history": history,
        "workflows": engine.workflows,
    }


def name_of(node):
    return getattr(node, "cursor", None) or getattr(node, "item_key", None) or node.id


def summary(result):
    fields = ("outcome", "ok", "escalation_id", "count", "remaining", "signaled", "workflow_id")
    other = result.reciprocal and [result.reciprocal.escalation_id, result.reciprocal.count]
    return {name: getattr(result, name) for name in fields} | {"reciprocal": other}
