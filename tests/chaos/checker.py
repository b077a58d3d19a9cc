"""Compares what clients were told with what is stored. Each check yields the violations that it finds."""

from collections import Counter, defaultdict

EVENT_OF = {
    "CREATED": "created",
    "ACCEPTED": "updated",
    "UPDATED": "updated",
    "REMOVED": "updated",
    "FLAGGED": "updated",
    "COMPLETED": "resolved",
    "RESOLVED": "resolved",
    "CANCELLED": "cancelled",
    "CLAIMED": "claimed",
    "RELEASED": "released",
}
MOST_EVENTS = {"reciprocalAdd": 2, "removeItem": 2, "moveItem": 3}
ENDINGS = ("resolved", "expired", "cancelled")
ANY = object()


def grouped(records, key):
    groups = defaultdict(list)
    for record in records:
        groups[key(record) if callable(key) else record[key]].append(record)
    return groups


def violations(history, stored):
    """The violations of each property, by its statement."""
    checker = Checker(history, stored)
    return {
        name: [found for check in checks for found in check(checker)] for name, checks in PROPERTIES.items()
    }


class Checker:
    def __init__(self, history, stored):
        self.history = history
        self.stored = stored
        self.rows = {row["id"]: row for row in stored.rows}
        self.keyed = {row["signal_key"]: row for row in stored.rows}
        self.runs = {run["id"]: run for run in stored.runs}
        self.items = grouped(stored.items, "row")
        self.events = grouped(stored.events, "row")
        self.events_by = grouped(stored.events, "actor")
        self.held_by = grouped(stored.held, "sender")
        self.entries = grouped(stored.entries, "run")
        self.writes_by = grouped(history.writes, lambda write: write.actor)
        self.writes_of = grouped(history.writes, lambda write: write.verb)

    def row_id(self, by):
        return by.get("id") or self.keyed.get(by["signalKey"], {}).get("id")

    # Acknowledged writes are there once, and refused ones are not

    def promised(self, write):
        """The `(row, kind, item key)` of each event that the write's answer stands for."""
        answer, key = write.answer, write.arguments.get("itemKey")
        if write.ok and answer.get("escalationId"):
            yield answer["escalationId"], EVENT_OF[write.outcome], key
            if other := answer["reciprocal"]:
                yield other["escalationId"], EVENT_OF[other["outcome"]], ANY
            if write.verb == "moveItem":
                yield self.row_id(write.arguments["from"]), "updated", key

    def events_match_answers(self):
        for actor in (self.writes_by.keys() | self.events_by.keys()) - {None}:
            writes, events = self.writes_by[actor], [*self.events_by[actor]]
            promised = [event for write in writes for event in self.promised(write)]
            for held in self.held_by[actor]:
                if kind := EVENT_OF.get(held["outcome"].upper()):
                    promised.append((self.row_id({"signalKey": held["signal_key"]}), kind, ANY))
            for row, kind, key in promised:
                found = [e for e in events if (e["row"], e["kind"]) == (row, kind) and key in (ANY, e["key"])]
                if found:
                    events.remove(found[0])
                else:
                    yield f"{actor} was acknowledged, but row {row} has no such {kind} event: {writes}"
            if events and not self.excused(events, writes):
                yield f"{actor} left events that no answer accounts for: {events} {writes}"

    def excused(self, events, writes):
        """Whether these events can be those of one landing of writes whose tries went unanswered."""
        if any(w.verb == "terminateWorkflow" and (w.ok or w.may_have_landed()) for w in writes):
            return all(e["kind"] == "cancelled" and self.rows[e["row"]]["run"] for e in events)
        doubtful = [write for write in writes if write.may_have_landed(events[0]["at"])]
        distinct = {(event["row"], event["key"]) for event in events}
        return len(events) == len(distinct) <= sum(MOST_EVENTS.get(write.verb, 1) for write in doubtful)

    def held_writes_are_applied(self):
        for actor, writes in self.writes_by.items():
            least = sum(write.outcome == "HELD" for write in writes)
            if not least <= len(self.held_by[actor]) <= least + sum(w.may_have_landed() for w in writes):
                yield f"{actor} has {len(self.held_by[actor])} held writes: {writes}"
        for held in self.stored.held:
            if held["outcome"] == "held" and held["signal_key"] in self.keyed:
                yield f"{held} was never applied to its row"

    def payloads_are_those_sent(self):
        for item in self.stored.items:
            sent = [
                w.arguments.get("reciprocalPayload" if item["key"] in self.rows else "payload")
                for w in self.writes_by[item["actor"]]
                if w.verb != "moveItem"
            ]
            if item["payload"] is None or (sent and item["payload"] not in sent):
                yield f"{item} does not have the payload that was sent"

    def other_writes_are_stored(self):
        for verb, table in (("saveForm", self.stored.forms), ("saveKnowledge", self.stored.knowledge)):
            saved = grouped(table, "actor")
            for write in self.writes_of[verb]:
                versions = [each["version"] for each in saved[write.actor]]
                if write.answer["saved"]["version"] not in versions or len(versions) > write.tries:
                    yield f"{write} is stored as versions {versions}"
        for write in self.writes_of["startWorkflow"]:
            if write.arguments["id"] not in self.runs or not (write.ok or write.may_have_landed()):
                yield f"{write} did not start its run"
        terminated = grouped(self.writes_of["terminateWorkflow"], lambda write: write.arguments["id"])
        for id, run in self.runs.items():
            writes = terminated[id] + terminated[f"for-{id}"]
            if run["status"] == "terminated" and not any(w.ok or w.may_have_landed() for w in writes):
                yield f"run {id} is terminated, though nobody was told so"
            if sum(write.ok for write in terminated[id]) > (run["status"] == "terminated"):
                yield f"run {id} is {run['status']} after {terminated[id]}"
        for write in self.writes_of["retryWorkflow"]:
            if write.ok and self.runs[write.arguments["id"]]["status"] == "failed":
                yield f"{write} left its run failed"

    # Rows settle once, and workflows receive their value once

    def rows_settle_once(self):
        for id, row in self.rows.items():
            events = self.events[id]
            if [event["version"] for event in events] != [*range(1, row["version"] + 1)]:
                yield f"row {id} is at version {row['version']}, with events {events}"
            endings = [(event["kind"], event["version"]) for event in events if event["kind"] in ENDINGS]
            if endings != ([] if row["status"] == "pending" else [(row["status"], row["version"])]):
                yield f"row {id} is {row['status']}, with endings {endings}"

    def stored_values_are_what_was_written(self):
        for id, row in self.rows.items():
            if (value := row["resolver_payload"]) is None:
                if row["status"] == "resolved":
                    yield f"row {id} is resolved with no value"
                continue
            items = [(item["key"], item["payload"]) for item in self.items[id]]
            plain = {key: inner for key, inner in value.items() if not key.startswith("$")}
            if row["trigger"] == "resolve":
                writes = self.writes_by[row["resolution"]["resolvedBy"]]
                matches = plain in [write.arguments.get("payload") for write in writes]
            else:
                matches = row["kind"] == "accumulator" or [*plain.items()] == items
            if row["kind"] == "accumulator":
                matches &= [(each["itemKey"], each["payload"]) for each in value["$accumulated"]] == items
            if not matches:
                yield f"row {id} stores {value}, but holds {items}"

    def workflows_receive_the_value_once(self):
        receipts = grouped(self.stored.rows, "entity")
        for id, run in self.runs.items():
            row = self.keyed.get(id.removeprefix("for-"))
            value = row and {"got": _delivered(row)}
            if run["status"] == "completed" and (
                not row or row["status"] == "pending" or run["result"] != value
            ):
                yield f"run {id} received {run['result']} from {row}"
            left = [receipt["envelope"] for receipt in receipts[id]]
            owed = run["status"] == "completed" and run["type"] == "await_row"
            if left != [value] and (left or owed):
                yield f"run {id} acted on {left}, for {value}"
            turns = [entry["turn"] for entry in self.entries[run["number"]] if entry["turn"]]
            if len(set(turns)) < len(turns):
                yield f"run {id} was given two answers in one turn"

    def nothing_is_left_behind(self):
        runs = {run["number"]: run for run in self.stored.runs}
        for id, row in self.rows.items():
            if row["status"] != "pending":
                continue
            if row["due_at"] and not (row["look_at"] and self.stored.now < row["look_at"] <= row["due_at"]):
                yield f"row {id} lost its timer: {row}"
            wait = {"run": row["run"], "key": f"wait:{row['signal_key']}", "turn": None}
            if row["run"] and not (
                wait in self.entries[row["run"]] and runs[row["run"]]["status"] == "waiting"
            ):
                yield f"row {id} lost its run: {runs.get(row['run'])}"
        for id, run in self.runs.items():
            row = self.keyed.get(id.removeprefix("for-"), {})
            resting = {
                "running": False,
                "waiting": row.get("status") == "pending" and not run["error"],
                "failed": "needs repair" in (run["error"] or ""),
            }
            if not resting.get(run["status"], True):
                yield f"run {id} is stuck: {run}, with {row}"

    # Links are whole, and counts equal items

    def links_are_whole(self):
        for item in self.stored.items:
            pair = [self.rows[id] for id in (item["row"], item["partner"]) if id]
            linked = len(pair) == 2 and all(row["status"] == "pending" for row in pair)
            if linked and not any(other["partner"] == item["row"] for other in self.items[item["partner"]]):
                yield f"{item} has no entry on the other side"
        # A closed row is history. Until then, whatever touches one side of a link touches the other.
        for event in self.stored.events:
            if event["partner"] and not any(
                e["row"] == event["partner"] for e in self.events_by[event["actor"]]
            ):
                closed_at = self.rows[event["partner"]]["closed_at"]
                if closed_at is None or closed_at > event["at"]:
                    yield f"{event} changed only one side of its link"

    def counts_equal_items(self):
        for id, row in self.rows.items():
            keys = [item["key"] for item in self.items[id]]
            if (row["count"] or 0) != len(keys) or len(keys) > (row["max"] or len(keys)):
                yield f"row {id} counts {row['count']} of {row['max']}, and holds {keys}"
            if (replayed := self.replay(self.events[id])) != keys:
                yield f"row {id} holds {keys}, but its events give {replayed}"

    def replay(self, events):
        keys = []
        for event in events:
            if event["change"] in ("added", "removed"):
                keys = [key for key in keys if key != event["key"]] + [event["key"]] * (
                    event["change"] == "added"
                )
            elif event["partner"]:  # A move pointed this row's entry at another bin.
                source = self.row_id(self.writes_by[event["actor"]][0].arguments["from"])
                keys = [event["key"] if key == source else key for key in keys]
        return keys

    # Streams

    def streams_saw_every_event(self):
        for number, stream in enumerate(self.history.streams, 1):
            wanted, seen = stream.wanted(self.stored.events), stream.seen
            if missed := Counter(wanted) - Counter(seen):
                yield f"stream {number} missed {len(missed)} events, first {next(iter(missed))}"
            if extra := Counter(seen) - Counter(wanted):
                yield f"stream {number} saw {len(extra)} events too many, first {next(iter(extra))}"
            for row, events in grouped(seen, 0).items():
                if events != sorted(events):
                    yield f"stream {number} saw row {row} out of order"

    def errors_were_retryable(self):
        yield from self.history.surprises


def _delivered(row):
    if row["resolver_payload"] is None:
        return False if row["status"] == "expired" else None
    return row["resolver_payload"] | ({"$resolution": row["resolution"]} if row["resolution"] else {})


WRITES = "Every acknowledged write is there once, and no refused one is"
WAKES = "Each row settled once, each workflow received its value once, and no timer or run was lost"
LINKS = "Reciprocal links are whole, and counts equal items"
STREAMS = "Each resumed stream saw every event once, in row order"
PROPERTIES = {
    WRITES: [
        Checker.events_match_answers,
        Checker.held_writes_are_applied,
        Checker.payloads_are_those_sent,
        Checker.other_writes_are_stored,
    ],
    WAKES: [
        Checker.rows_settle_once,
        Checker.stored_values_are_what_was_written,
        Checker.workflows_receive_the_value_once,
        Checker.nothing_is_left_behind,
    ],
    LINKS: [Checker.links_are_whole, Checker.counts_equal_items],
    STREAMS: [Checker.streams_saw_every_event],
    "Every error that a client got was retryable": [Checker.errors_were_retryable],
}
