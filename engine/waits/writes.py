"""The writes on rows. Each is one statement; the rules are in sql/routines."""

from collections.abc import Sequence
from typing import Any, Unpack

from ..calls.commands import Commands, refused
from ..calls.session import arguments
from ..core import limits
from ..core.errors import BadInput, LimitExceeded
from ..core.inputs import Add, Arguments, Changes, EscalationOptions, Filter, Selector, declare
from ..core.models import WriteResult
from ..core.tracing import traced
from ..core.values import Duration, Object, parse


class Writes(Commands):
    async def create_escalation(
        self, *, idempotency_key: str | None = None, **options: Unpack[EscalationOptions]
    ) -> WriteResult:
        """Create a row that no workflow waits on."""
        try:
            clean = arguments(idempotency_key=idempotency_key)
            clean["declaration"] = declare(options)
        except BadInput as error:
            return refused(error)
        return await self._submit("create", clean)

    async def resolve_escalation(
        self,
        by: Selector,
        payload: Object,
        *,
        metadata: Object | None = None,
        assert_claim: bool = False,
        hold_for: Duration | None = None,
        idempotency_key: str | None = None,
    ) -> WriteResult:
        """Answer a row. By a signal key that no row has yet, the write is held for 10 minutes."""
        return await self._write(
            "resolve",
            {"by": by, "payload": payload, "assert_claim": assert_claim},
            metadata=metadata,
            hold_for="10m" if hold_for is None else hold_for,
            idempotency_key=idempotency_key,
        )

    async def signal(
        self, signal_key: str, payload: Object, *, expire: Duration | None = None
    ) -> WriteResult:
        """Resolve by signal key, holding the answer for `expire` if the wait has not begun."""
        return await self.resolve_escalation({"signal_key": signal_key}, payload, hold_for=expire)

    async def update_escalation(
        self, by: Selector, changes: Changes, *, idempotency_key: str | None = None
    ) -> WriteResult:
        """Hand a row to another role or person, or change its priority, deadline or facets."""
        return await self._write("update", {"by": by, "changes": changes}, idempotency_key=idempotency_key)

    async def cancel_escalation(self, by: Selector, *, idempotency_key: str | None = None) -> WriteResult:
        """End a wait with no answer."""
        return await self._write("cancel", {"by": by}, idempotency_key=idempotency_key)

    async def cancel_escalations(self, ids: Sequence[str]) -> list[WriteResult]:
        """Cancel each row that can be, in one statement."""
        return await self._write_many("cancel", Arguments, [{"by": {"id": id}} for id in ids])

    async def claim_escalation(
        self, by: Selector, *, duration: Duration | None = None, idempotency_key: str | None = None
    ) -> WriteResult:
        """Take a row for 30 minutes or `duration`, or extend the caller's claim on it."""
        return await self._write("claim", {"by": by}, duration=duration, idempotency_key=idempotency_key)

    async def claim_next(
        self, filter: Filter, *, duration: Duration | None = None, idempotency_key: str | None = None
    ) -> WriteResult:
        """Claim the first unclaimed row that matches, by priority and then age."""
        return await self._write(
            "claim", {"filter": filter}, duration=duration, idempotency_key=idempotency_key
        )

    async def release_escalation(self, by: Selector, *, idempotency_key: str | None = None) -> WriteResult:
        """Give up a claim."""
        return await self._write("release", {"by": by}, idempotency_key=idempotency_key)

    async def fill_batch_item(
        self,
        by: Selector,
        item_key: str,
        payload: Object,
        *,
        metadata: Object | None = None,
        assert_claim: bool = False,
        hold_for: Duration | None = None,
        idempotency_key: str | None = None,
    ) -> WriteResult:
        """Fill one declared key. The last fill completes the row."""
        return await self._write(
            "fill",
            {"by": by, "item_key": item_key, "payload": payload, "assert_claim": assert_claim},
            metadata=metadata,
            hold_for=hold_for,
            idempotency_key=idempotency_key,
        )

    async def flag_batch_item(
        self,
        by: Selector,
        item_key: str,
        label: str,
        payload: Object | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> WriteResult:
        """Mark an open key, which stays open. Under `wake_on_flag` this completes the row."""
        return await self._write(
            "flag",
            {"by": by, "item_key": item_key, "label": label},
            payload=payload,
            idempotency_key=idempotency_key,
        )

    async def accumulate(
        self,
        by: Selector,
        item_key: str,
        payload: Object | None = None,
        *,
        metadata: Object | None = None,
        hold_for: Duration | None = None,
        idempotency_key: str | None = None,
    ) -> WriteResult:
        """Add an item to an accumulator. The add that reaches `max` completes the row."""
        return await self._write(
            "add",
            {"by": by, "item_key": item_key},
            payload=payload,
            metadata=metadata,
            hold_for=hold_for,
            idempotency_key=idempotency_key,
        )

    async def accumulate_many(self, adds: Sequence[Add]) -> list[WriteResult]:
        """Make many adds in one statement, answering each as if they ran in order."""
        return await self._write_many("add", Add, adds)

    async def reciprocal_add(
        self,
        by: Selector,
        item_key: str,
        reciprocal: Selector,
        payload: Object | None = None,
        *,
        reciprocal_payload: Object | None = None,
        metadata: Object | None = None,
        idempotency_key: str | None = None,
    ) -> WriteResult:
        """Add an item to one row and that row's id to another: both or neither."""
        return await self._write(
            "link",
            {"by": by, "item_key": item_key, "reciprocal": reciprocal},
            payload=payload,
            reciprocal_payload=reciprocal_payload,
            metadata=metadata,
            idempotency_key=idempotency_key,
        )

    async def remove_item(
        self, by: Selector, item_key: str, *, idempotency_key: str | None = None
    ) -> WriteResult:
        """Take an item out, along with its reciprocal entry if that row is pending."""
        return await self._write("remove", {"by": by, "item_key": item_key}, idempotency_key=idempotency_key)

    async def move_item(
        self, by: Selector, to: Selector, item_key: str, *, idempotency_key: str | None = None
    ) -> WriteResult:
        """Move an item between accumulators in one commit, answering for the destination."""
        return await self._write(
            "move", {"by": by, "to": to, "item_key": item_key}, idempotency_key=idempotency_key
        )

    async def _write_many(self, verb: str, shape: Any, writes: Sequence[object]) -> list[WriteResult]:
        if len(writes) > limits.PAGE:
            raise LimitExceeded(f"A bulk write takes at most {limits.PAGE} entries, not {len(writes)}.")
        commands, malformed = [], {}
        for index, write in enumerate(writes):
            try:
                commands.append(self._command(verb, parse(shape, write)))
            except BadInput as error:
                malformed[index] = refused(error)
        answers = iter(
            await traced(commands, self.services.writer.submit_in_order(commands, self._connection))
        )
        return [malformed.get(index) or next(answers) for index in range(len(writes))]
