"""Workflow code gives the same values on every replay, or fails before a row shows one."""

import asyncio
import gc
import hashlib
import logging
import os
import random as chance
import secrets
import threading
import time
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, date, datetime
from functools import partial
from typing import NamedTuple
from uuid import UUID, uuid1, uuid4, uuid5

import attrs
import msgspec
import pydantic
import pytest
import structlog
from pydantic import BaseModel, Field

from waitrow.engine import (
    conditional,
    conditional_accumulator,
    now,
    random,
    sleep,
    start_child,
    step,
    uuid,
    workflow,
)

NAMES = {"ann", "bob", "cat"}
SHARED = chance.Random(1)
utc_now = partial(datetime.now, UTC)


class Stamped(BaseModel):
    at: datetime = Field(default_factory=datetime.now)


@dataclass
class Tagged:
    id: UUID = field(default_factory=uuid4)
    tags: frozenset[str] = frozenset(NAMES)


def names():
    return set(NAMES)


def first_name():
    for name in names():
        return name
    return None


def swallowed():
    try:
        return time.time()
    except BaseException:
        return 0


DIFFERS = [
    (lambda: chance.randint(1, 10**6), "random()"),
    (lambda: chance.Random().random(), "random()"),
    (lambda: SHARED.choice("abc"), "random()"),
    (lambda: secrets.token_hex(), "random()"),
    (lambda: os.urandom(4), "random()"),
    (lambda: uuid4(), "uuid()"),
    (lambda: uuid1(), "waitrow's"),
    (lambda: Tagged(), "uuid()"),
    (lambda: datetime.now(UTC), "now()"),
    (lambda: date.today(), "now()"),
    (lambda: time.monotonic_ns(), "now()"),
    (lambda: time.strftime("%H"), "now()"),
    (lambda: time.gmtime(), "now()"),
    (lambda: utc_now(), "now()"),
    (lambda: Stamped(), "now()"),
    (lambda: Stamped.model_validate({}), "now()"),
    (swallowed, "now()"),
    (lambda: time.sleep(60), "await sleep"),
    (lambda: hash("ann"), "hashlib"),
    (lambda: id(NAMES), "hashlib"),
    (lambda: next(iter(NAMES)), "sorted("),
    (lambda: [name.upper() for name in {"a", "b"}], "sorted("),
    (lambda: list(set(__file__.split("/"))), "sorted("),
    (lambda: ",".join(NAMES - {"ann"}), "sorted("),
    (lambda: [*Tagged.tags], "sorted("),
    (lambda: f"{NAMES}", "sorted("),
    (lambda: names().pop(), "sorted("),
    (lambda: list(os.environ.keys() & NAMES), "sorted("),
    (first_name, "sorted("),
]


async def test_what_would_differ_fails_with_its_line_before_a_row_shows_it(waitrow):
    @workflow
    async def flow(index):
        await sleep("0s")
        await conditional(f"key-{index}", description=str(DIFFERS[index][0]()))

    for index, (code, advice) in [*enumerate(DIFFERS)] * 2:
        run = await waitrow.start(flow, index)
        line = code.__code__.co_firstlineno + {first_name: 1, swallowed: 2}.get(code, 0)
        assert run.status == "failed", line
        assert run.error.startswith(f"Unsupported: {__file__}:{line} (") and advice in run.error
    assert await waitrow.engine.count_escalations() == 0


@dataclass(frozen=True)
class Point:
    name: str


async def test_what_is_the_same_each_time_is_left_alone(waitrow, caplog):
    @workflow
    async def flow():
        import wave  # noqa: F401

        logging.getLogger("flow").warning(f"Working on {NAMES}")
        structlog.wrap_logger(structlog.ReturnLogger(), [structlog.processors.TimeStamper()]).info("Working")
        generator, numbers, ages = chance.Random(7), {3, 1, 2}, {"b": 1, "a": 2}
        await sleep("1h")
        return [
            generator.randint(1, 100),
            [*numbers, *ages.keys()],
            sorted(name.upper() for name in NAMES),
            ["ann" in NAMES, len({Point("a"), Point("a")}), max(len(name) for name in NAMES)],
            time.strftime("%Y", time.gmtime(0)),
            now().strftime("%Y") == str(now().year),
            str(uuid5(UUID(int=0), hashlib.sha256().hexdigest()))[14],
            Stamped(at=now()).at == now(),
        ]

    run = await waitrow.start(flow)
    await waitrow.advance("1h")
    run = await waitrow.workflow(run.id)
    expected = [42, [1, 2, 3, "b", "a"], ["ANN", "BOB", "CAT"], [True, 1, 3], "1970", True, "5", True]
    assert (run.error, run.result) == (None, expected)
    assert "Working on" in caplog.text


async def test_what_the_collector_runs_meanwhile_is_not_the_workflows_doing(waitrow):
    class Litter:
        def __del__(self):
            time.time()

    @workflow
    async def flow():
        litter = Litter()
        litter.cycle = litter
        del litter
        gc.collect(0)

    gc.callbacks.append(timer := lambda *_: time.monotonic())
    try:
        assert (await waitrow.start(flow)).error is None
    finally:
        gc.callbacks.remove(timer)


async def test_coverage_keeps_its_hook_and_clocks_are_still_refused(waitrow):
    traced, before = set(), threading.gettrace()

    @workflow
    async def flow():
        await conditional(str(chance.Random(1).random()), timeout="1s")
        return time.time()

    threading.settrace(lambda frame, *_: traced.add(frame.f_code.co_name))
    try:
        run = await waitrow.start(flow)
    finally:
        threading.settrace(before)
    await waitrow.advance("1s")
    assert "flow" in traced and "(return time.time())" in (await waitrow.workflow(run.id)).error


async def test_uuid_and_random_replay_and_differ_between_calls_and_runs(waitrow):
    seen = []

    async def branch():
        await sleep("0s")
        return str(uuid())

    @workflow
    async def flow():
        values = [str(uuid()), str(uuid()), random(), random(), *await asyncio.gather(branch(), branch())]
        seen.append([*values, chance.Random(random()).random()])
        await sleep("1h")

    await waitrow.start(flow)
    await waitrow.advance("1h")
    await waitrow.start(flow)
    assert seen[0] == seen[1] and len({*seen[0], *seen[2]}) == 14
    assert UUID(seen[0][0]).version == 4 and 0 <= seen[0][2] < 1


async def test_the_defaults_of_an_answers_models_are_generated_once(waitrow):
    seen = []

    @workflow
    async def flow():
        one = await conditional("one", model=Stamped)
        bin = await conditional_accumulator("bin", item=Tagged, accumulate={"max": 2})
        seen.append([one.value.at, *(item.payload.id for item in bin.accumulated)])
        await sleep("1h")

    run = await waitrow.start(flow)
    await waitrow.engine.signal("one", {})
    await waitrow.settle()
    for key in "ab":
        await waitrow.engine.accumulate({"signal_key": "bin"}, key)
    await waitrow.advance("1h")
    assert (await waitrow.workflow(run.id)).status == "completed"
    assert seen == [seen[0]] * 2 and len({*seen[0]}) == 3


async def test_a_default_that_seldom_changes_is_stored_too(waitrow):
    today = [date(2030, 1, 1)]

    class Job(BaseModel):
        day: date = Field(default_factory=lambda: today[0])

    @workflow
    async def flow(job: Job):
        await sleep("1d")
        return job.day.day

    await waitrow.serve(flow)
    await waitrow.engine.start_workflow("flow", {}, id="run")
    await waitrow.settle()
    today[0] = date(2030, 1, 2)
    await waitrow.advance("1d")
    assert (await waitrow.workflow("run")).result == 1


async def test_sets_that_come_from_the_history_are_sorted(waitrow):
    letters = [*"abcdefghijklmnop"]

    @step
    async def find() -> set[str]:
        return set(letters)

    @workflow
    async def flow(given: list[Tagged]):
        found = await find()
        return [list(found), found.pop(), [*given[0].tags], found == set(letters[1:])]

    run = await waitrow.start(flow, [Tagged(tags=frozenset(letters))])
    assert (run.error, run.result) == (None, [letters, "a", letters, True])


def model(**defaults):
    return pydantic.create_model("Order", id=int, **{name: (int, value) for name, value in defaults.items()})


def plain(**defaults):
    return make_dataclass("Order", [("id", int), *((name, int, value) for name, value in defaults.items())])


def with_factory(**defaults):
    return plain(**{name: field(default_factory=list) for name in defaults})


def validated(**defaults):
    return pydantic.dataclasses.dataclass(plain(**defaults))


def named_tuple(**defaults):
    class Old(NamedTuple):
        id: int
        size: int = 1

    class New(NamedTuple):
        id: int
        size: int = 1
        rush: int = 0

    return New if "rush" in defaults else Old


def struct(**defaults):
    return msgspec.defstruct("Order", ["id", *((name, int, value) for name, value in defaults.items())])


def with_attrs(**defaults):
    fields = {name: attrs.field(default=value) for name, value in defaults.items()}
    return attrs.make_class("Order", {"id": attrs.field(), **fields})


@pytest.mark.parametrize("started_by", ["this release", "0.1.0"])
async def test_any_type_may_gain_a_defaulted_field(waitrow, sql, started_by):
    kinds, calls = [model, plain, with_factory, validated, named_tuple, struct, with_attrs], []

    @step
    async def ship(orders):
        calls.append(1)

    def version(**defaults):
        types = [kind(**defaults) for kind in kinds]

        @workflow
        async def child(order: types[1]):
            pass

        @workflow
        async def flow():
            for each in types:
                await ship([each(id=1)])
                await ship([each(id=1)])
            await start_child(child, types[1](id=1))
            await conditional("key")

        return flow, child

    await waitrow.engine.start_workflow(version()[0], id="run")
    if started_by == "0.1.0":
        await sql.execute("update waitrow.runs set seed = null")
    await waitrow.serve(*version(size=1))
    await waitrow.serve(*version(rush=0, size=1))
    await waitrow.engine.signal("key", {})
    run = await waitrow.workflow("run")
    assert (run.error, run.status, len(calls)) == (None, "completed", 2 * len(kinds))
