"""A parcel hub. Parcels go into bags by postcode, bags into cages, and cages onto a scheduled truck.

A series has one open row for each key, which bounds it.
"""

import random

from waitrow.engine import Caller, Engine, Selector, current_step, step, workflow

from .slots import Json

STATION = "sorter"
CITIES = {"10115": "Berlin", "20095": "Hamburg", "80331": "Munich"}
SAMPLES = 200  # for each city. The simulated scanner's serial numbers are above all of them.
TRUCK: Selector = {"series": {"name": "trucks", "key": "Door 1"}}


@workflow(roles=["hub"])
async def cage_bag(bag: Json) -> str:
    """Starts once for each bag, as it closes."""
    return await put_in({"series": {"name": "cages", "key": bag["$key"]}}, "BAG", bag)


@workflow(roles=["hub"])
async def load_cage(cage: Json) -> str:
    """Starts once for each cage, as it closes."""
    return await put_in(TRUCK, "CAGE", cage)


@step
async def put_in(container: Selector, kind: str, closed: Json) -> str:
    if not closed["$accumulated"]:
        return "empty"
    row, context = closed["$escalationId"], current_step()
    label = f"{kind}-{row[-6:].upper()}"
    put = await context.engine.accumulate(container, label, contains={"id": row}, idempotency_key=context.key)
    return put.outcome


@workflow(roles=["hub"], cron="* * * * *")
async def dispatch_truck() -> Json:
    """Every minute, send the truck off if it has two cages or more."""
    return await send_off(2)


@step
async def send_off(least: int) -> Json:
    engine = current_step().engine
    truck = await engine.escalation(TRUCK, include=[])
    cages = (truck and truck.count) or 0
    left = truck is not None and cages >= least and (await engine.resolve_escalation({"id": truck.id}, {})).ok
    return {"left": left, "cages": cages}


async def set_up(engine: Engine) -> bool:
    """Whether it could: a series needs a worker to have recorded its workflow."""
    bags = await engine.save_series(
        "bags",
        {
            "role": "hub",
            "description": "Bag",
            "accumulate": {"max": 12, "limits": {"kg": 20}, "exclusive": "parcels", "key_format": "GS1"},
            "timeout": "10m",
        },
        workflow=cage_bag.name,
    )
    cages = await engine.save_series(
        "cages",
        {"role": "hub", "description": "Cage", "accumulate": {"max": 2}, "timeout": "15m"},
        workflow=load_cage.name,
    )
    await engine.save_series("trucks", {"role": "hub", "description": "Truck", "accumulate": {"max": 6}})
    await engine.save_station(
        STATION,
        "hub",
        [
            {
                "pattern": rf".*420\)?{postcode}",
                "gs1": ["00", "420"],
                "action": {
                    "write": "accumulate",
                    "arguments": {
                        "by": {"series": {"name": "bags", "key": city}},
                        "itemKey": "{sscc}",
                        "payload": {"kg": "{kg}"},
                    },
                },
            }
            for postcode, city in CITIES.items()
        ],
    )
    await engine.save_knowledge("sample-codes", STATION, _samples())
    return bags.ok and cages.ok


async def move(engine: Engine) -> None:
    code = _label(random.randrange(10**6, 10**9), random.randrange(200, 3600, 50), random.choice([*CITIES]))
    await engine.acting_as(Caller(id="belt-scanner", roles=("hub",))).scan(STATION, code)


def _samples() -> Json:
    """The same at each start, so that saving them adds no version."""
    parcels = {
        f"To {city}": [_label(1000 * n + each, 400 + 150 * (each % 12), postcode) for each in range(SAMPLES)]
        for n, (postcode, city) in enumerate(CITIES.items(), 1)
    }
    return parcels | {
        "The same parcel twice": [_label(1, 900, "10115")],
        "Too heavy": [_label(2, 25_000, "10115")],
        "Misread": [_label(3, 900, "10115").replace("34012345", "34012346")],
    }


def _label(serial: int, grams: int, postcode: str) -> str:
    """A parcel's GS1-128 label, as it is printed under the bars."""
    from biip.checksums import gs1_standard_check_digit  # It is slow to import.

    digits = f"34012345{serial:09}"
    return f"(00){digits}{gs1_standard_check_digit(digits)}(3303){grams:06}(420){postcode}"
