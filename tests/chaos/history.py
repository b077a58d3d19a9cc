"""What a round records: what clients were told, and what the database holds at the end."""

import json
from collections import Counter
from dataclasses import dataclass, field

import asyncpg


@dataclass(slots=True)
class Write:
    """One mutation. Its `actor` is new, but for a claim's follow-up, so each event names its write."""

    actor: str
    verb: str
    arguments: dict
    answer: dict | None = None  # None if the client never heard.
    tries: int = 0
    last_sent: float = 0

    @property
    def outcome(self):
        return self.answer and self.answer["outcome"]

    @property
    def ok(self):
        return bool(self.answer and self.answer["ok"])

    def may_have_landed(self, at=float("inf")):
        """Whether a try that got no answer could have taken effect at this time.

        A repeat with an idempotency key learns of any try before it. But a refusal is not remembered,
        so a try that was stuck in a frozen server can still land afterwards.
        """
        if self.answer is None:
            return True
        known = "idempotencyKey" in self.arguments and at < self.last_sent
        return self.tries > 1 and not self.ok and not known


@dataclass
class Stream:
    """The `(row, version)` of each event that one subscriber saw, over all its connections."""

    transport: str
    kinds: list | None = None
    seen: list = field(default_factory=list)
    connections: int = 0

    def wanted(self, events):
        return [(e["row"], e["version"]) for e in events if not self.kinds or e["kind"].upper() in self.kinds]


@dataclass
class History:
    writes: list = field(default_factory=list)
    streams: list = field(default_factory=list)
    faults: Counter = field(default_factory=Counter)
    surprises: list = field(default_factory=list)  # Errors that no fault excuses.


_AT = "extract(epoch from {})::float8"
_TABLES = {
    "rows": f"""select id, signal_key, kind, status, trigger, version, role, entity, count, max, run,
        envelope, resolver_payload, resolution, {_AT.format("look_at")} as look_at,
        {_AT.format("least(deadline, idle_until, claimed_until)")} as due_at,
        {_AT.format("least(deadline, idle_until, settled_at)")} as closed_at from waitrow.escalations""",
    "items": """select escalation_id as row, key, actor, payload, reciprocal_id as partner
        from waitrow.items where position is not null order by position""",
    "events": f"""select escalation_id as row, version, kind, change, actor, item_key as key,
        reciprocal_id as partner, {_AT.format("at")} as at from waitrow.events where position > 0
        order by position""",
    "runs": "select number, id, type, status, turns, parent, result, error from waitrow.runs",
    "entries": "select run, key, turn from waitrow.entries",
    "held": "select sender, signal_key, outcome from waitrow.held",
    "forms": "select version, schema ->> 'title' as actor from waitrow.forms",
    "knowledge": "select version, data ->> 'by' as actor from waitrow.knowledge",
}


@dataclass
class Stored:
    """The tables, as lists of dicts."""

    now: float
    rows: list
    items: list
    events: list
    runs: list
    entries: list
    held: list
    forms: list
    knowledge: list

    @classmethod
    async def read(cls, url):
        connection = await asyncpg.connect(url)
        try:
            async with connection.transaction(isolation="repeatable_read", readonly=True):
                now = await connection.fetchval(f"select {_AT.format('now()')}")
                tables = {
                    name: json.loads(
                        await connection.fetchval(f"select to_json(array(select t from ({query}) t))")
                    )
                    for name, query in _TABLES.items()
                }
        finally:
            await connection.close()
        return cls(now, **tables)
