"""What clients choose to write. They share the newest few rows of each kind, so they race."""

from collections import deque
from dataclasses import dataclass, field
from itertools import count

SLOTS = ["a", "b", "c", "d"]
FORM = {"type": "object", "required": ["by"]}
SETTLED = {"COMPLETED", "RESOLVED", "CANCELLED", "ALREADY_RESOLVED", "ALREADY_EXPIRED", "ALREADY_CANCELLED"}


@dataclass(eq=False)
class Row:
    """What the clients know of a row. A bag is an accumulator that is linked into bins."""

    key: str
    kind: str
    id: str | None = None
    items: list = field(default_factory=list)


class World:
    def __init__(self):
        self.rows = {kind: deque(maxlen=12) for kind in ("single", "batch", "bin", "bag")}
        self.runs = deque(maxlen=20)
        self.broken = deque(maxlen=20)
        self.numbers = count(1)


class Workload:
    """Each method is one move, made as a new actor. `send(actor, verb, **arguments)` gives the answer."""

    def __init__(self, world, random, send):
        self.world = world
        self.random = random
        self.send = send

    async def move(self):
        self.actor = f"op{next(self.world.numbers)}"
        scarce = [kind for kind, rows in self.world.rows.items() if len(rows) < 4]
        if scarce:
            return await self.create(self.random.choice(scarce))
        [move] = self.random.choices([*MOVES], MOVES.values())
        return await move(self)

    def chance(self, probability):
        return self.random.random() < probability

    def row(self, *kinds):
        return self.random.choice(self.world.rows[self.random.choice(kinds or [*self.world.rows])])

    def by(self, row, facet=0.0):
        if self.chance(facet):
            return {"facet": {"key": "kind", "value": row.kind}}
        return {"id": row.id} if row.id and self.chance(0.5) else {"signalKey": row.key}

    def payload(self):
        return {"by": self.actor} if self.chance(0.97) else {"misfit": self.actor}

    async def write(self, verb, row=None, **arguments):
        if self.chance(0.9):
            arguments["idempotencyKey"] = verb
        answer = await self.send(self.actor, verb, **arguments) or {"ok": False}
        if row and answer.get("escalationId") and "facet" not in arguments.get("by", {}):
            row.id = answer["escalationId"]
            if answer["outcome"] in SETTLED and row in self.world.rows[row.kind] and self.chance(0.7):
                self.world.rows[row.kind].remove(row)
        return answer

    def declare(self, kind=None):
        """A new row, known to the other clients before it exists, and its options."""
        row = Row(f"row-{self.actor}", kind or self.random.choice([*self.world.rows]))
        self.world.rows[row.kind].append(row)
        pick = self.random.choice
        options = {"role": pick(["desk", "yard"]), "metadata": {"kind": row.kind}}
        if timeout := pick(["500ms", "2s", "4s", "1h", None]):
            options["timeout"] = timeout
        if row.kind == "batch":
            options |= {
                "batch": SLOTS,
                "partial_on_timeout": self.chance(0.5),
                "wake_on_flag": self.chance(0.2),
            }
        elif row.kind != "single":
            options["accumulate"] = {
                "max": pick([3, 6, 20]),
                "resolve_at_max": self.chance(0.7),
                "unique": self.chance(0.8),
                "idle_timeout": pick(["1s", None, None]),
            }
        return row, options

    async def create(self, kind=None):
        row, options = self.declare(kind)
        await self.write("createEscalation", row, input=_camel(options) | {"signalKey": row.key})

    async def start(self):
        row, options = self.declare()
        direct = self.chance(0.8)
        order = {"options": options, "pauses": self.chance(0.2), "breaks": direct and self.chance(0.1)}
        type, id = ("await_row", row.key) if direct else ("delegate", f"for-{row.key}")
        await self.send(self.actor, "startWorkflow", type=type, id=id, input=order)
        self.world.runs.append(id)
        if order["breaks"]:
            self.world.broken.append(id)

    async def terminate(self):
        if self.world.runs:
            await self.send(self.actor, "terminateWorkflow", id=self.random.choice(self.world.runs))

    async def repair(self):
        if len(self.world.broken) > 3:
            id = self.world.broken.popleft()
            await self.send(self.actor, "saveKnowledge", domain="repairs", key=id, data={"by": self.actor})
            await self.send(self.actor, "retryWorkflow", id=id)

    async def save_form(self):
        await self.send(
            self.actor, "saveForm", role="desk", schema=FORM | {"title": self.actor}, itemSchema=FORM
        )

    async def resolve(self):
        row = self.row("single", "single", "single", "batch", "bin")
        await self.write("resolveEscalation", row, by=self.by(row, 0.1), payload=self.payload())

    async def update(self):
        row = self.row()
        changes = [{"priority": 2}, {"timeout": "2s"}, {"role": "yard"}, {"metadata": {"by": self.actor}}]
        await self.write("updateEscalation", row, by=self.by(row), changes=self.random.choice(changes))

    async def cancel(self):
        row = self.row()
        await self.write("cancelEscalation", row, by=self.by(row))

    async def cancel_many(self):
        if ids := [row.id for row in (self.row("single"), self.row("batch")) if row.id]:
            await self.send(self.actor, "cancelEscalations", ids=ids)

    async def claim(self):
        row = self.row("single")
        if self.chance(0.5):
            claimed = await self.write("claimEscalation", row, by=self.by(row, 0.2), duration="1s")
        else:
            claimed = await self.write("claimNext", filter={"facets": {"kind": "single"}}, duration="1s")
        if claimed["ok"] and self.chance(0.8):
            by = {"id": claimed["escalationId"]}
            if self.chance(0.5):
                await self.write("releaseEscalation", by=by)
            else:
                await self.write("resolveEscalation", by=by, payload=self.payload(), assertClaim=True)

    async def fill(self):
        row, key = self.row("batch"), self.random.choice(SLOTS)
        await self.write(
            "fillBatchItem", row, by=self.by(row), itemKey=key, payload=self.payload(), holdFor="1h"
        )

    async def flag(self):
        row, key = self.row("batch"), self.random.choice(SLOTS)
        await self.write("flagBatchItem", row, by=self.by(row), itemKey=key, label="late")

    async def add(self):
        row = self.row("bin")
        key = self.random.choice(row.items) if row.items and self.chance(0.1) else self.actor
        added = await self.write(
            "accumulate", row, by=self.by(row, 0.1), itemKey=key, payload=self.payload(), holdFor="1h"
        )
        if added["ok"]:
            row.items.append(key)

    async def add_many(self):
        keys = [f"{self.actor}.{n}" for n in range(3)]
        adds = [
            {"by": self.by(self.row("bin")), "itemKey": key, "payload": self.payload(), "idempotencyKey": key}
            for key in keys
        ]
        await self.send(self.actor, "accumulateMany", adds=adds)

    async def link(self):
        row, bag = self.row("bin"), self.row("bag")
        linked = await self.write(
            "reciprocalAdd",
            row,
            by=self.by(row),
            itemKey=self.actor,
            reciprocal=self.by(bag),
            payload=self.payload(),
            reciprocalPayload={"by": self.actor},
        )
        if linked["ok"]:
            row.items.append(self.actor)
            bag.items.append(linked["escalationId"])

    def held_item(self, *kinds):
        """A row and, if they know of any, a key that the clients put there."""
        row = max((self.row(*kinds) for _ in range(3)), key=lambda row: len(row.items))
        return row, row.items.pop() if row.items else "absent"

    async def remove(self):
        row, key = self.held_item("bin", "bag")
        await self.write("removeItem", row, by=self.by(row), itemKey=key)

    async def relocate(self):
        (row, key), to = self.held_item("bin"), self.row("bin")
        moved = await self.write("moveItem", to, **{"from": self.by(row)}, to=self.by(to), itemKey=key)
        (to if moved["ok"] else row).items.append(key)


MOVES = {
    Workload.create: 10,
    Workload.start: 7,
    Workload.terminate: 0.4,
    Workload.repair: 0.7,
    Workload.save_form: 0.3,
    Workload.resolve: 4,
    Workload.update: 4,
    Workload.cancel: 1,
    Workload.cancel_many: 0.5,
    Workload.claim: 4,
    Workload.fill: 14,
    Workload.flag: 2,
    Workload.add: 18,
    Workload.add_many: 2,
    Workload.link: 12,
    Workload.remove: 6,
    Workload.relocate: 6,
}


def _camel(options):
    def name(snake):
        first, *rest = snake.split("_")
        return first + "".join(map(str.title, rest))

    return {name(key): _camel(value) if key == "accumulate" else value for key, value in options.items()}
