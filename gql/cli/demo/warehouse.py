"""Bins that scanners fill, orders that stations build, and a carrier that is down until a retry."""

import random
import time

from waitrow.engine import (
    Caller,
    Engine,
    PermanentError,
    conditional,
    conditional_accumulator,
    sleep,
    step,
    workflow,
    workflow_id,
)

from .slots import NOTES, YOURS, Json, Work, facet

STATIONS = ["cut", "weld", "paint", "inspect"]
OUTAGE = 5  # seconds: longer than one round of tries, and shorter than two


@workflow(roles=["bin"])
async def pack_bin(order: Json | None) -> Json | None:
    """The workflow of GraphiQL's tour: park on a bin, and wake once with all that it holds."""
    order = order or {}
    name = order.get("bin", "my-bin")
    bin = await conditional_accumulator(
        f"bin-{workflow_id()}",
        role="bin",
        description=f"Pack {name}",
        metadata={"bin": name},
        # Keys may repeat, so that a rerun of the tour is not taken for a scanner's double read.
        accumulate={"max": order.get("size", 3), "unique": False},
        timeout="1h",
    )
    if bin is None:
        return None
    return {"wokenBy": bin["$trigger"], "packed": [item["itemKey"] for item in bin["$accumulated"]]}


@workflow(roles=["bin"])
async def ship_bin(job: Json) -> Json:
    """Ship a bin when it is full, or with what it holds when the truck leaves."""
    bin = await conditional_accumulator(
        f"bin-{workflow_id()}",
        role="bin",
        type="outbound",
        priority=job["priority"],
        description=job["description"],
        metadata={"bin": job["slot"], "carrier": job["carrier"]},
        accumulate={"max": job["size"]},
        timeout=job["window"],
    )
    if bin is None:
        return {"shipped": False}
    return {"shipped": True, "bags": len(bin["$accumulated"]), "label": await print_label(job["carrier"])}


@step
async def print_label(carrier: str) -> str:
    return f"{carrier}-{random.randrange(10**8):08}"


@workflow(roles=["bag"])
async def place_bag(job: Json) -> Json:
    """Wait to learn which bin a bag went into."""
    placed = await conditional_accumulator(
        f"bag-{workflow_id()}",
        role="bag",
        type="placement",
        description=f"Place {job['bag']} in a bin",
        metadata={"bag": job["bag"]},
        accumulate={"max": 1},
        timeout="10m",
    )
    return {"bin": placed["$accumulated"][0]["itemKey"] if placed and placed["$accumulated"] else None}


@workflow(roles=["assembly"])
async def assemble_order(job: Json) -> Json:
    """Wake once, when every station has reported."""
    reports = await conditional(
        f"assembly-{workflow_id()}",
        role="assembly",
        type="build",
        priority=job["priority"],
        description=job["description"],
        metadata={"line": job["slot"], "product": job["product"]},
        batch=STATIONS,
        timeout="2h",
    )
    if not reports:
        return {"built": False}
    if faults := [station for station in STATIONS if not reports.get(station, {}).get("ok", True)]:
        raise PermanentError(f"The {job['product']} failed at: {', '.join(faults)}")
    await sleep("5s")  # the paint dries
    return {"built": True}


@workflow(roles=["bin"])
async def book_pickup(job: Json) -> Json:
    """Fails, since the carrier is down. A retry carries on from the step that failed, and succeeds."""
    request = await prepare_request()
    return {"booking": await call_carrier(request)}


@step
async def prepare_request() -> Json:
    return {"pallets": random.randint(2, 9), "at": time.time()}


@step(retries=2, backoff="1s")
async def call_carrier(request: Json) -> str:
    if time.time() < request["at"] + OUTAGE:
        raise ConnectionError("The carrier did not answer. It is back by now, so retry this run.")
    return f"PICKUP-{random.randrange(10**6):06}"


_REPORT = {
    "type": "object",
    "properties": {"ok": {"type": "boolean", "title": "Passed its checks", "default": True}, "notes": NOTES},
    "required": ["ok"],
}
_SHIPMENT = {"type": "object", "properties": {"notes": NOTES}}
_BAG = {"type": "object", "properties": {"kg": {"type": "number", "title": "Weight (kg)", "minimum": 0}}}

_BINS = {"A1": 8, "A2": 12, "B1": 16}
_LINES = ["line-1", "line-2"]


def _bin(slot: str) -> Json:
    carrier = random.choice(["air", "rail", "road"])
    if slot == YOURS:
        job = {"description": "Your bin: scan five bags into it", "size": 5, "priority": 1, "window": "4h"}
    else:
        job = {"description": f"Bin {slot}, by {carrier}", "size": _BINS[slot], "priority": 2, "window": "5m"}
    return {**job, "carrier": carrier}


def _order(slot: str) -> Json:
    product = random.choice(["shelf frame", "hand truck", "workbench", "step ladder"])
    if slot == YOURS:
        return {"product": product, "priority": 1, "description": "Your order: report for each station"}
    return {"product": product, "priority": 3, "description": f"Build a {product} on {slot}"}


def _bag(slot: str) -> Json:
    return {"bag": f"BAG-{random.randrange(10**6):06}"}


WORK = [
    Work(ship_bin, [YOURS, *_BINS], _bin),
    Work(assemble_order, [YOURS, *_LINES], _order),
    Work(place_bag, ["belt-1", "belt-2", "belt-3"], _bag),
    Work(book_pickup, ["door-1"], lambda slot: {}, awaits_retry=True),
]


async def set_up(engine: Engine) -> None:
    await engine.save_form("assembly", _REPORT)
    await engine.save_form("bin", _SHIPMENT, _BAG)


async def move(engine: Engine, tick: int) -> None:
    await _scan_a_bag(engine)
    if tick % 3 == 0:
        await _report_from_a_station(engine)


async def _scan_a_bag(engine: Engine) -> None:
    bags = await engine.escalations({"roles": ["bag"], "types": ["placement"], "available": True}, first=1)
    slot = random.choice([*_BINS])
    scanner = engine.acting_as(Caller(id=f"scanner-{slot}", roles=("bin", "bag")))
    for bag in bags.nodes:
        weight = {"kg": round(random.uniform(0.5, 9), 1)}
        await scanner.reciprocal_add(
            facet("bin", slot), bag.metadata.get("bag", bag.id), {"id": bag.id}, weight
        )


async def _report_from_a_station(engine: Engine) -> None:
    order = await engine.escalation(facet("line", random.choice(_LINES)))
    if order and order.pending_keys:
        key = order.pending_keys[0]
        station = engine.acting_as(Caller(id=f"{key}-station", roles=("assembly",)))
        await station.fill_batch_item({"id": order.id}, key, {"ok": True})
