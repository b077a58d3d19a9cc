"""The fields of Mutation."""

from typing import Annotated, Any

from strawberry import ID

from waitrow.engine.core import inputs as engine
from waitrow.engine.core.models import FormResult, KnowledgeResult, WorkflowResult, WriteResult

from . import inputs, results
from .arguments import (
    Answer,
    AssertClaim,
    By,
    ClaimFor,
    Domain,
    EntryKey,
    FormRole,
    HoldFor,
    IdempotencyKey,
    ItemKey,
    Metadata,
    Payload,
    WorkflowId,
)
from .declare import Call, Root, argument
from .scalars import JSON

mutation = Root("Mutation", "Writes. Each is one commit, and answers with an outcome even when refused.")
write = mutation.field(results.WriteResult)


@write
async def create_escalation(
    call: Call,
    input: Annotated[engine.EscalationOptions, argument("What the row waits for.", inputs.EscalationInput)],
    idempotency_key: IdempotencyKey = None,
) -> WriteResult:
    """Create a row that no workflow waits on."""
    return await call.engine.create_escalation(**input, idempotency_key=idempotency_key)


@write
async def resolve_escalation(
    call: Call,
    by: By,
    payload: Answer,
    metadata: Metadata = None,
    assert_claim: AssertClaim = False,
    hold_for: HoldFor = None,
    idempotency_key: IdempotencyKey = None,
) -> WriteResult:
    """Answer a row of any kind, and wake its workflow. Sent to a signal key that no row has yet, the
    answer is held for 10 minutes, or for `holdFor`."""
    return await call.engine.resolve_escalation(
        by,
        payload,
        metadata=metadata,
        assert_claim=assert_claim,
        hold_for=hold_for,
        idempotency_key=idempotency_key,
    )


@write
async def update_escalation(
    call: Call,
    by: By,
    changes: Annotated[engine.Changes, argument("The fields to change.", inputs.EscalationChanges)],
    idempotency_key: IdempotencyKey = None,
) -> WriteResult:
    """Hand a row to another role or person, or change its priority, deadline or facets."""
    return await call.engine.update_escalation(by, changes, idempotency_key=idempotency_key)


@write
async def cancel_escalation(call: Call, by: By, idempotency_key: IdempotencyKey = None) -> WriteResult:
    """End a wait with no answer."""
    return await call.engine.cancel_escalation(by, idempotency_key=idempotency_key)


@mutation.field(list[results.WriteResult])
async def cancel_escalations(
    call: Call, ids: Annotated[list[str], argument("Up to 1,000 rows.", list[ID])]
) -> list[WriteResult]:
    """Cancel many rows in one commit, with an answer for each."""
    return await call.engine.cancel_escalations(ids)


@write
async def claim_escalation(
    call: Call, by: By, duration: ClaimFor = None, idempotency_key: IdempotencyKey = None
) -> WriteResult:
    """Take a row so that nobody else works it, or extend the caller's claim on it."""
    return await call.engine.claim_escalation(by, duration=duration, idempotency_key=idempotency_key)


@write
async def claim_next(
    call: Call,
    filter: Annotated[engine.Filter, argument("Which rows to choose among.", inputs.Filter)],
    duration: ClaimFor = None,
    idempotency_key: IdempotencyKey = None,
) -> WriteResult:
    """Claim the first unclaimed row that matches, by priority and then age. Callers never share a row."""
    return await call.engine.claim_next(filter, duration=duration, idempotency_key=idempotency_key)


@write
async def release_escalation(call: Call, by: By, idempotency_key: IdempotencyKey = None) -> WriteResult:
    """Give up a claim. Admins may release anyone's."""
    return await call.engine.release_escalation(by, idempotency_key=idempotency_key)


@write
async def fill_batch_item(
    call: Call,
    by: By,
    item_key: ItemKey,
    payload: Answer,
    metadata: Metadata = None,
    assert_claim: AssertClaim = False,
    hold_for: HoldFor = None,
    idempotency_key: IdempotencyKey = None,
) -> WriteResult:
    """Fill one declared key of a batch. The last fill completes the row."""
    return await call.engine.fill_batch_item(
        by,
        item_key,
        payload,
        metadata=metadata,
        assert_claim=assert_claim,
        hold_for=hold_for,
        idempotency_key=idempotency_key,
    )


@write
async def flag_batch_item(
    call: Call,
    by: By,
    item_key: ItemKey,
    label: Annotated[str, argument("What the flag says.")],
    payload: Payload = None,
    idempotency_key: IdempotencyKey = None,
) -> WriteResult:
    """Mark an open key of a batch, which stays open. Under `wakeOnFlag` this completes the row."""
    return await call.engine.flag_batch_item(by, item_key, label, payload, idempotency_key=idempotency_key)


@write
async def accumulate(
    call: Call,
    by: By,
    item_key: ItemKey,
    payload: Payload = None,
    metadata: Metadata = None,
    hold_for: HoldFor = None,
    idempotency_key: IdempotencyKey = None,
) -> WriteResult:
    """Add an item to an accumulator. The add that reaches `max` completes the row."""
    return await call.engine.accumulate(
        by, item_key, payload, metadata=metadata, hold_for=hold_for, idempotency_key=idempotency_key
    )


@mutation.field(list[results.WriteResult])
async def accumulate_many(
    call: Call, adds: Annotated[list[engine.Add], argument("Up to 1,000 adds.", list[inputs.AddInput])]
) -> list[WriteResult]:
    """Make many adds in one commit, answering each as if they ran in order."""
    return await call.engine.accumulate_many(adds)


@write
async def reciprocal_add(
    call: Call,
    by: By,
    item_key: ItemKey,
    reciprocal: Annotated[engine.Selector, argument("The row that records where it went.", inputs.Selector)],
    payload: Payload = None,
    reciprocal_payload: Annotated[
        Any, argument("An object to keep with the other entry.", JSON | None)
    ] = None,
    metadata: Metadata = None,
    idempotency_key: IdempotencyKey = None,
) -> WriteResult:
    """Add an item to one accumulator, and that row's id to another: both or neither."""
    return await call.engine.reciprocal_add(
        by,
        item_key,
        reciprocal,
        payload,
        reciprocal_payload=reciprocal_payload,
        metadata=metadata,
        idempotency_key=idempotency_key,
    )


@write
async def remove_item(
    call: Call, by: By, item_key: ItemKey, idempotency_key: IdempotencyKey = None
) -> WriteResult:
    """Take an item out of an accumulator, along with its reciprocal entry if that row is pending."""
    return await call.engine.remove_item(by, item_key, idempotency_key=idempotency_key)


@write
async def move_item(
    call: Call,
    source: Annotated[engine.Selector, argument("The row that holds the item.", inputs.Selector, "from")],
    to: Annotated[engine.Selector, argument("The row to put it in.", inputs.Selector)],
    item_key: ItemKey,
    idempotency_key: IdempotencyKey = None,
) -> WriteResult:
    """Move an item between accumulators in one commit, answering for the destination."""
    return await call.engine.move_item(source, to, item_key, idempotency_key=idempotency_key)


@mutation.field(results.FormResult)
async def save_form(
    call: Call,
    role: FormRole,
    schema: Annotated[Any, argument("The JSON Schema of resolves and fills.", JSON)],
    item_schema: Annotated[
        Any, argument("The JSON Schema of an accumulator's payloads.", JSON | None)
    ] = None,
) -> FormResult:
    """Append a version of a role's form, unless it equals the latest. For admins."""
    return await call.engine.save_form(role, schema, item_schema)


@mutation.field(results.KnowledgeResult)
async def save_knowledge(
    call: Call, domain: Domain, key: EntryKey, data: Annotated[Any, argument("Its content.", JSON)]
) -> KnowledgeResult:
    """Append a version of a knowledge entry, unless it equals the latest. For admins."""
    return await call.engine.save_knowledge(domain, key, data)


@mutation.field(results.WorkflowResult)
async def start_workflow(
    call: Call,
    type: Annotated[str, argument("The name of a workflow that some worker runs.")],
    id: Annotated[
        str | None, argument("The run's id. Give one to make starting safe to retry.", ID | None)
    ] = None,
    input: Annotated[Any, argument("The workflow's argument.", JSON | None)] = None,
) -> WorkflowResult:
    """Start a run."""
    return await call.engine.start_workflow(type, input, id=id)


@mutation.field(results.WorkflowResult)
async def terminate_workflow(call: Call, id: WorkflowId) -> WorkflowResult:
    """End a run, its pending rows and its children, in one commit."""
    return await call.engine.terminate_workflow(id)


@mutation.field(results.WorkflowResult)
async def retry_workflow(call: Call, id: WorkflowId) -> WorkflowResult:
    """Continue a failed run from the step, wait or child that failed it."""
    return await call.engine.retry_workflow(id)
