"""The operations that change something. Their docstrings are what clients and agents read."""

from typing import Annotated

from waitrow.engine import Engine
from waitrow.engine.core.errors import BadInput
from waitrow.engine.core.models import Outcome, Violation, WriteResult

from .answers import Answer, BulkCancelled, Cancellation, Terminated, Written, shaped
from .operations import Operation
from .shapes import ByAny, Dials, Duration, Filled, List, Lookup, Object, Selecting, about

ItemKey = Annotated[str, about("The item's key: 1 to 128 characters, not beginning with $.")]
ResolverPayload = Annotated[Object, about("The answer. It must fit the row's `form.schema`, if it has one.")]
Patch = Annotated[Object, about("Keys to merge into the row's metadata, to record the outcome.")]
AssertClaim = Annotated[bool, about("Refuse unless you hold a live claim on the row.")]
HoldFor = Annotated[
    Duration, about("By a signal key that no row has yet: keep the write this long (like 10m) for its wait.")
]


class Write(Operation):
    answer = Written

    idempotency_key: str | None = about(
        "Makes a retry safe: for 24 hours, a repeat with this key gets the first answer.", default=None
    )

    async def write(self, engine: Engine) -> WriteResult:
        raise NotImplementedError

    async def run(self, engine: Engine) -> Answer:
        result = await self.write(engine)
        # Once a row is chosen, the paths are a form's or already right.
        if result.violations and result.escalation_id is None:
            error = self.in_own_words(result.violations)
            if error.violations != result.violations:
                raise error
        return shaped(result, Written)


class Create(Write):
    """Create a row that no workflow waits on: a single wait, a batch or an accumulator."""

    role: str = about("The queue. Only its members see and write the row.")
    signal_key: str | None = about("A unique key by which writes can name the row.", default=None)
    type: str | None = about("A category.", default=None)
    subtype: str | None = about("A finer category.", default=None)
    priority: int | None = about("Lower numbers come first. By default 5.", default=None)
    description: str | None = about("The line that people read in the queue.", default=None)
    entity: str | None = about("An entity tag.", default=None)
    workflow_type: str | None = about("The workflow type to record.", default=None)
    metadata: Object | None = about("Facets, by which rows are searched and chosen.", default=None)
    envelope: Object | None = about("Context for the form. It is not searchable.", default=None)
    schema_version: int | None = about("Pins a version of the role's form.", default=None)
    lookups: List[Lookup] | None = about("Knowledge that the form reads. Admins only.", default=None)
    timeout: Duration | None = about("How long until the row expires, like 30m or 2 days.", default=None)
    assignee: str | None = about("Who should take it. Alone, this blocks nobody.", default=None)
    duration_minutes: int | None = about("With `assignee`: starts them on a claim.", default=None)
    batch: List[str] | None = about("Item keys. The row resolves when all are filled.", default=None)
    filled: dict[str, Filled] | None = about("Batch items that are already done, by key.", default=None)
    partial_on_timeout: bool | None = about("A batch's timeout delivers its items so far.", default=None)
    wake_on_flag: bool | None = about("A flag on a batch item ends the wait.", default=None)
    accumulate: Dials | None = about("Makes the row an open container. `{}` is unbounded.", default=None)

    async def write(self, engine: Engine) -> WriteResult:
        return await engine.create_escalation(**vars(self))

    def field_at(self, path: list[str]) -> list[str]:
        match path:  # The engine numbers the filled items.
            case ["filled", index, field, *rest] if field in ("itemKey", "payload", "at", "actor"):
                keys = {str(number): key for number, key in enumerate(self.filled or ())}
                return ["filled", keys.get(index, index), field, *rest]
        return path


class RowWrite(Write, Selecting):
    pass


class Resolve(RowWrite):
    """Answer a wait and wake its workflow. On a batch or an accumulator, this closes the whole row.

    By a signal key that no row has yet, the answer is `held`, for 10 minutes unless `holdFor` says
    otherwise, and is delivered when the wait begins.
    """

    renamed = {("payload",): ("resolverPayload",)}  # noqa: RUF012

    resolver_payload: ResolverPayload
    metadata: Patch | None = None
    assert_claim: AssertClaim | None = None
    hold_for: HoldFor | None = None

    async def write(self, engine: Engine) -> WriteResult:
        return await engine.resolve_escalation(
            self.selector(),
            self.resolver_payload,
            metadata=self.metadata,
            assert_claim=bool(self.assert_claim),
            hold_for=self.hold_for,
            idempotency_key=self.idempotency_key,
        )


class Fill(Resolve):
    """Fill one of a batch's declared keys; the open ones are the row's `pendingKeys`.

    Answers `accepted` with the `remaining` count, or `completed` for the last key, which wakes the
    workflow. A key that is already filled is `duplicate-item`, and an undeclared one `unknown-item`.
    """

    item_key: ItemKey

    async def write(self, engine: Engine) -> WriteResult:
        return await engine.fill_batch_item(
            self.selector(),
            self.item_key,
            self.resolver_payload,
            metadata=self.metadata,
            assert_claim=bool(self.assert_claim),
            hold_for=self.hold_for,
            idempotency_key=self.idempotency_key,
        )


class Flag(RowWrite):
    """Report a problem with one of a batch's open keys, which can still be filled afterwards.

    Answers `flagged`, or `completed` if the wait declared `wakeOnFlag`, which ends it.
    """

    item_key: ItemKey
    label: str = about("What is wrong, like Missing. At most 128 characters.")
    payload: Object | None = about("Details of the problem.", default=None)

    async def write(self, engine: Engine) -> WriteResult:
        return await engine.flag_batch_item(
            self.selector(), self.item_key, self.label, self.payload, idempotency_key=self.idempotency_key
        )


class Accumulate(RowWrite):
    """Add an item to an accumulator: an open container, such as a bin.

    Answers `accepted` with the `count`, or `completed` when the add reaches the row's `max` and wakes
    the workflow. A key that is already held is `duplicate-item`, and a row with no room is `full`.
    """

    renamed = {("reciprocal", "facet"): ("reciprocal",)}  # noqa: RUF012

    item_key: ItemKey
    payload: Object | None = about("Data on the item. It must fit `form.itemSchema`, if any.", default=None)
    metadata: Patch | None = None
    hold_for: HoldFor | None = None
    reciprocal: ByAny | None = about(
        "A second accumulator, which gains this row's id as an item: both adds land, or neither. "
        "Give exactly one of `id`, `signalKey`, or `key` with `value`.",
        default=None,
    )
    reciprocal_payload: Object | None = about("The payload of the second row's item.", default=None)

    async def write(self, engine: Engine) -> WriteResult:
        if self.reciprocal is None:
            if self.reciprocal_payload is not None:
                raise BadInput(Violation(["reciprocalPayload"], "needs reciprocal"))
            return await engine.accumulate(
                self.selector(),
                self.item_key,
                self.payload,
                metadata=self.metadata,
                hold_for=self.hold_for,
                idempotency_key=self.idempotency_key,
            )
        if self.hold_for is not None:
            raise BadInput(Violation(["holdFor"], "cannot be combined with reciprocal"))
        return await engine.reciprocal_add(
            self.selector(),
            self.item_key,
            self.reciprocal.selector("reciprocal"),
            self.payload,
            reciprocal_payload=self.reciprocal_payload,
            metadata=self.metadata,
            idempotency_key=self.idempotency_key,
        )


class Remove(RowWrite):
    """Take an item out of a pending accumulator, and its reciprocal entry out of a pending partner.

    Answers `removed` with the `count`, or `item-absent` if the row does not hold the key.
    """

    item_key: ItemKey

    async def write(self, engine: Engine) -> WriteResult:
        return await engine.remove_item(self.selector(), self.item_key, idempotency_key=self.idempotency_key)


class Claim(RowWrite):
    """Take a row, so that nobody else resolves it meanwhile. Claiming it again extends the claim.

    By `key` and `value`, this takes the first unclaimed row that matches. Answers `claimed` with the
    row's `escalationId`, or `claimed-by-other`.
    """

    duration: Duration | None = about("How long the claim lasts, like 2h. By default 30m.", default=None)

    async def write(self, engine: Engine) -> WriteResult:
        return await engine.claim_escalation(
            self.selector(), duration=self.duration, idempotency_key=self.idempotency_key
        )


class Release(RowWrite):
    """Give up your claim on a row, so that others can take it."""

    async def write(self, engine: Engine) -> WriteResult:
        return await engine.release_escalation(self.selector(), idempotency_key=self.idempotency_key)


class Cancel(RowWrite):
    """End a wait with no answer. Its workflow wakes with null."""

    async def write(self, engine: Engine) -> WriteResult:
        return await engine.cancel_escalation(self.selector(), idempotency_key=self.idempotency_key)


class BulkCancel(Operation):
    """Cancel each row that can be, and list an outcome for each id."""

    answer = BulkCancelled

    ids: List[str] = about("The rows' ids, at most 1000.", min_length=1)

    async def run(self, engine: Engine) -> Answer:
        results = await engine.cancel_escalations(self.ids)
        each = [
            Cancellation(id, result.outcome, result.message, result.signaled)
            for id, result in zip(self.ids, results, strict=True)
        ]
        if cancelled := sum(result.ok for result in results):
            return BulkCancelled(Outcome.CANCELLED, True, None, [], cancelled, each)
        return BulkCancelled(results[0].outcome, False, "None of the rows could be cancelled.", [], 0, each)


class Terminate(Operation):
    """End a workflow, its children and their pending rows."""

    answer = Terminated
    renamed = {("id",): ("workflowId",)}  # noqa: RUF012

    workflow_id: str = about("The workflow's id.")

    async def run(self, engine: Engine) -> Answer:
        result = await engine.terminate_workflow(self.workflow_id)
        if result.violations:
            raise self.in_own_words(result.violations)
        run = result.workflow
        found = (run.id, run.status) if run else (None, None)
        return Terminated(result.outcome, result.ok, result.message, [], *found)
