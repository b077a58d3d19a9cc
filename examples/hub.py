"""A parcel hub. Scanned parcels go by postcode into bags, which close at 30 parcels, 20 kg or 18:00.
Each closed bag goes into a cage, the cages are loaded on a truck, and the truck gives its manifest.

Run it with `python examples/hub.py`, or serve it with `waitrow serve --workflows examples/hub.py`.
"""

import asyncio
from collections import Counter
from typing import Any
from uuid import uuid4

from biip.checksums import gs1_standard_check_digit

from waitrow.engine import Caller, Engine, Filter, Worker, current_step, step, workflow


@step
async def put_in_cage(bag: str, postcode: str) -> str:
    caged = await current_step().engine.accumulate(
        {"series": {"name": "cages", "key": postcode}}, bag, contains={"id": bag}, idempotency_key=bag
    )
    return caged.outcome


@workflow
async def cage_bag(bag: dict[str, Any]) -> str:
    """Starts once for each bag, as it closes."""
    return await put_in_cage(bag["$escalationId"], bag["$key"])


async def set_up(admin: Engine) -> None:
    await admin.save_series(
        "bags",
        {
            "role": "floor",
            "accumulate": {"max": 30, "limits": {"kg": 20}, "exclusive": "parcels", "key_format": "GS1"},
        },
        closes="0 18 * * *",
        zone="Europe/Berlin",
        workflow="cage_bag",
    )
    await admin.save_series("cages", {"role": "floor", "accumulate": {"max": 12}})
    sort = {
        "by": {"series": {"name": "bags", "key": "{ai.420}"}},
        "itemKey": "{sscc}",
        "payload": {"kg": "{kg}"},
    }
    await admin.save_station(
        "sorter", "floor", [{"gs1": ["00", "420"], "action": {"write": "accumulate", "arguments": sort}}]
    )


def label(serial: int, grams: int, postcode: str) -> str:
    """What a scanner sends for a parcel's GS1-128 label."""
    digits = f"34012345{serial:09}"
    return f"]C100{digits}{gs1_standard_check_digit(digits)}3303{grams:06}420{postcode}\r\n"


async def main() -> None:
    namespace = f"hub-{uuid4()}"  # So that it can run again.
    async with Engine.connect() as engine, Worker(engine, [cage_bag]) as worker:
        await set_up(engine.acting_as(Caller(admin=True, namespace=namespace)))
        ann = engine.acting_as(Caller(id="ann", roles=["floor"], namespace=namespace))

        labels = [label(n, 250, "10115") for n in range(40)] + [
            label(n, 1500, "80331") for n in range(40, 70)
        ]
        misread = labels[0].replace("34012345", "34012346")
        scans = [await ann.scan("sorter", code) for code in [*labels, labels[-1], misread]]
        print("scans:", dict(Counter(str(scan.outcome) for scan in scans)))

        for postcode in ("10115", "80331"):  # The truck is early, so the last bags are sealed by hand.
            await ann.resolve_escalation({"series": {"name": "bags", "key": postcode}}, {})
        await worker.work_until_idle()

        await ann.create_escalation(signal_key="truck-1", role="floor", type="truck", accumulate={})
        cages: Filter = {"facets": {"series": "cages"}}
        for number, cage in enumerate((await ann.escalations(cages)).nodes, 1):
            await ann.resolve_escalation({"id": cage.id}, {})
            await ann.accumulate({"signal_key": "truck-1"}, f"cage-{number}", contains={"id": cage.id})

        manifest = await ann.manifest({"signal_key": "truck-1"})
        for bag in {placed.path[-1].id: placed.path[-1] for placed in manifest.nodes}.values():
            print(f"bag: {bag.count} parcels, {bag.totals['kg']} kg, closed by {bag.trigger}")
        [first] = (await ann.where_is(labels[0])).nodes
        print(f"{len(manifest.nodes)} parcels, and {first.item.item_key} is on {first.path[0].signal_key}")


if __name__ == "__main__":
    asyncio.run(main())
