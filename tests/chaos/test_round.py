"""A short round passes, and the checker objects when a fault is planted in its record."""

import pickle

import pytest
import uvloop
from chaos.checker import LINKS, STREAMS, WAKES, WRITES, violations
from chaos.rounds import play

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    return uvloop.run(play(tmp_path_factory.mktemp("chaos"), seed=1, operations=3000, faults=10))


def test_a_round_with_every_kind_of_fault_keeps_every_promise(record):
    history, stored = record
    assert {name: found[:3] for name, found in violations(history, stored).items() if found} == {}
    assert len(history.faults) == 10
    assert any(write.tries > 1 for write in history.writes)
    assert all(stream.seen and stream.connections > 1 for stream in history.streams)


def first(records, test=lambda _: True, **fields):
    return next(each for each in records if fields.items() <= each.items() and test(each))


def sure_add(history):
    return next(w for w in history.writes if (w.verb, w.outcome, w.tries) == ("accumulate", "ACCEPTED", 1))


def acknowledged_write_is_lost(history, stored):
    stored.events.remove(first(stored.events, actor=sure_add(history).actor))


def write_lands_twice(history, stored):
    stored.events.append(first(stored.events, actor=sure_add(history).actor))


def refused_write_lands(history, stored):
    sure_add(history).answer.update(outcome="FULL", ok=False)


def repeat_is_refused_though_its_first_try_had_landed(history, stored):
    write = sure_add(history)
    write.answer.update(outcome="DUPLICATE_ITEM", ok=False)
    write.arguments["idempotencyKey"], write.tries, write.last_sent = "key", 2, stored.now


def held_write_is_lost(history, stored):
    stored.held.remove(
        first(stored.held, sender=next(w.actor for w in history.writes if w.outcome == "HELD"))
    )


def row_settles_twice(history, stored):
    row = first(stored.rows, status="resolved")
    row["version"] += 1
    stored.events.append(first(stored.events, row=row["id"], kind="resolved") | {"version": row["version"]})


def workflow_receives_another_value(history, stored):
    first(stored.runs, status="completed")["result"] = {"got": {"by": "nobody"}}


def workflow_acts_twice(history, stored):
    receipt = first(stored.rows, entity=first(stored.runs, status="completed", type="await_row")["id"])
    stored.rows.append(receipt)


def wake_is_lost(history, stored):
    first(stored.runs, status="completed")["status"] = "waiting"


def timer_is_lost(history, stored):
    first(stored.rows, lambda row: row["due_at"], status="pending")["look_at"] = None


def run_is_lost(history, stored):
    row = first(stored.rows, lambda row: row["run"], status="pending")
    stored.entries.remove(first(stored.entries, run=row["run"], turn=None))


def link_has_one_side(history, stored):
    link = next(w for w in history.writes if w.verb == "reciprocalAdd" and w.outcome == "ACCEPTED")
    stored.events.remove(first(stored.events, actor=link.actor, row=link.answer["escalationId"]))


def count_drifts(history, stored):
    first(stored.rows, kind="accumulator")["count"] += 1


def item_vanishes(history, stored):
    item = stored.items.pop()
    first(stored.rows, id=item["row"])["count"] -= 1


def stream_skips_an_event(history, stored):
    del history.streams[0].seen[100]


def stream_repeats_an_event(history, stored):
    history.streams[1].seen.append(history.streams[1].seen[-1])


def stream_reorders_a_row(history, stored):
    seen = history.streams[0].seen
    seen.insert(0, seen.pop(next(index for index, (_, version) in enumerate(seen) if version == 2)))


PLANTED = [
    (acknowledged_write_is_lost, WRITES, "was acknowledged"),
    (write_lands_twice, WRITES, "no answer accounts for"),
    (refused_write_lands, WRITES, "no answer accounts for"),
    (repeat_is_refused_though_its_first_try_had_landed, WRITES, "no answer accounts for"),
    (held_write_is_lost, WRITES, "0 held writes"),
    (row_settles_twice, WAKES, "with endings"),
    (workflow_receives_another_value, WAKES, "received"),
    (workflow_acts_twice, WAKES, "acted on"),
    (wake_is_lost, WAKES, "is stuck"),
    (timer_is_lost, WAKES, "lost its timer"),
    (run_is_lost, WAKES, "lost its run"),
    (link_has_one_side, LINKS, "only one side"),
    (count_drifts, LINKS, "counts"),
    (item_vanishes, LINKS, "its events give"),
    (stream_skips_an_event, STREAMS, "missed 1"),
    (stream_repeats_an_event, STREAMS, "1 events too many"),
    (stream_reorders_a_row, STREAMS, "out of order"),
]


@pytest.mark.parametrize(
    ("plant", "broken", "complaint"), PLANTED, ids=[each[0].__name__ for each in PLANTED]
)
def test_the_checker_finds_a_planted_fault(record, plant, broken, complaint):
    history, stored = pickle.loads(pickle.dumps(record))
    plant(history, stored)
    assert any(complaint in found for found in violations(history, stored)[broken])
