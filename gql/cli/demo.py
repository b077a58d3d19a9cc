"""What `waitrow demo` runs: a small warehouse and an approval queue, kept in motion."""

import asyncio
import itertools
import random
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import structlog

from waitrow.engine import (
    Caller,
    Engine,
    PermanentError,
    Selector,
    Unavailable,
    WorkflowStatus,
    conditional,
    conditional_accumulator,
    sleep,
    step,
    workflow,
    workflow_id,
)
from waitrow.engine.interface import WorkflowType

if TYPE_CHECKING:
    from ..web.auth import Authenticator

Json = dict[str, Any]

ROLES = ["approvals", "assembly", "bag", "bin"]
STATIONS = ["cut", "weld", "paint", "inspect"]
TICK = 1.5  # seconds between the scanners' moves
KEEP = "30m"  # how long settled rows and ended runs stay

log = structlog.get_logger()

# Workflows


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


@workflow(roles=["approvals"])
async def approve_spend(job: Json) -> Json:
    """Wait for one decision."""
    decision = await conditional(
        f"approval-{workflow_id()}",
        role="approvals",
        type="spend",
        priority=job["priority"],
        description=f"Approve ${job['amount']:,} for {job['slot']}",
        metadata={"purchase": job["slot"], "amount": job["amount"]},
        envelope={"formDefaults": {"limit": job["amount"]}},
        lookups=[{"domain": "finance", "key": "budgets"}],
        timeout="45m",
    )
    if not decision:
        return {"outcome": "cancelled" if decision is None else "expired"}
    return {"outcome": "approved" if decision["approved"] else "declined"}


WORKFLOWS: list[WorkflowType[Any, Any]] = [pack_bin, ship_bin, place_bag, assemble_order, approve_spend]

# Forms

_NOTES = {"type": "string", "title": "Notes", "maxLength": 500}
_REPORT = {
    "type": "object",
    "properties": {"ok": {"type": "boolean", "title": "Passed its checks", "default": True}, "notes": _NOTES},
    "required": ["ok"],
}
_DECISION = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean", "title": "Approved"},
        "budget": {"type": "string", "title": "Budget", "x-options": "lookup.budgets.names"},
        "limit": {
            "type": "number",
            "title": "Spending limit",
            "description": "In dollars, up to 10,000.",
            "minimum": 0,
            "maximum": 10000,
        },
        "notes": _NOTES,
    },
    "required": ["approved", "budget"],
}
_SHIPMENT = {"type": "object", "properties": {"notes": _NOTES}}
_BAG = {"type": "object", "properties": {"kg": {"type": "number", "title": "Weight (kg)", "minimum": 0}}}

# Work. Each slot has one live run, which bounds the demo and lets it restart on its own data.

YOURS = "yours"  # the bin and the line that no scanner touches
_BINS = {"A1": 8, "A2": 12, "B1": 16}
_LINES = ["line-1", "line-2"]
_PURCHASES = ["pallet wrap", "forklift service", "label printers", "dock lighting"]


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


def _purchase(slot: str) -> Json:
    return {"amount": random.randrange(200, 9000, 10), "priority": random.choice([3, 4])}


def _bag(slot: str) -> Json:
    return {"bag": f"BAG-{random.randrange(10**6):06}"}


_WORK: list[tuple[WorkflowType[Any, Any], list[str], Callable[[str], Json]]] = [
    (ship_bin, [YOURS, *_BINS], _bin),
    (assemble_order, [YOURS, *_LINES], _order),
    (approve_spend, _PURCHASES, _purchase),
    (place_bag, ["belt-1", "belt-2", "belt-3"], _bag),
]


async def keep_moving(engine: Engine) -> None:
    """Start work, play the scanners and stations, and clear away what is old, until cancelled."""
    await engine.save_knowledge("finance", "budgets", {"names": ["Operations", "Maintenance", "Facilities"]})
    await engine.save_form("approvals", _DECISION)
    await engine.save_form("assembly", _REPORT)
    await engine.save_form("bin", _SHIPMENT, _BAG)
    for tick in itertools.count():
        try:
            await _fill_slots(engine)
            await _scan_a_bag(engine)
            if tick % 3 == 0:
                await _report_from_a_station(engine)
            if tick % 100 == 0:
                await engine.prune(KEEP)
        except Unavailable as error:
            log.warning("demo paused", reason=str(error))
        await asyncio.sleep(TICK)


async def _fill_slots(engine: Engine) -> None:
    for type, slots, job in _WORK:
        # In this order, a run that parks between the two reads is seen twice rather than never.
        running = await engine.workflows(type=type.name, status=WorkflowStatus.RUNNING, first=1000)
        waiting = await engine.workflows(type=type.name, status=WorkflowStatus.WAITING, first=1000)
        taken = [
            run.input.get("slot") for run in running.nodes + waiting.nodes if isinstance(run.input, dict)
        ]
        for slot in slots:
            if slot not in taken:
                await engine.start_workflow(type, {"slot": slot, **job(slot)})


async def _scan_a_bag(engine: Engine) -> None:
    bags = await engine.escalations({"roles": ["bag"], "types": ["placement"], "available": True}, first=1)
    slot = random.choice([*_BINS])
    scanner = engine.acting_as(Caller(id=f"scanner-{slot}", roles=("bin", "bag")))
    for bag in bags.nodes:
        weight = {"kg": round(random.uniform(0.5, 9), 1)}
        await scanner.reciprocal_add(
            _facet("bin", slot), bag.metadata.get("bag", bag.id), {"id": bag.id}, weight
        )


async def _report_from_a_station(engine: Engine) -> None:
    order = await engine.escalation(_facet("line", random.choice(_LINES)))
    if order and order.pending_keys:
        key = order.pending_keys[0]
        station = engine.acting_as(Caller(id=f"{key}-station", roles=("assembly",)))
        report = {"ok": True} if random.random() > 0.03 else {"ok": False, "notes": "Out of tolerance"}
        await station.fill_batch_item({"id": order.id}, key, report)


def _facet(key: str, value: str) -> Selector:
    return {"facet": {"key": key, "value": value}}


def links(base_url: str, authenticator: "Authenticator") -> list[tuple[str, str]]:
    """Signed-in links. A token rides in the fragment, which browsers never send to a server."""
    week = timedelta(days=7)
    visitor = authenticator.issue("visitor", admin=True, expires_in=week)
    wall = authenticator.issue("wall", watch=ROLES, expires_in=week)
    base_url = base_url.rstrip("/")
    return [
        ("GraphiQL", f"{base_url}/graphql#token={visitor}"),
        ("Board", f"{base_url}/#token={visitor}"),
        ("Wall display", f"{base_url}/#token={wall}"),
    ]
