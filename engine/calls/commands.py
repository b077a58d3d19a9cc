"""Turning a method's arguments into a command for the writer."""

import hashlib
from typing import Any

import msgspec

from ..core.errors import BadInput
from ..core.models import Outcome
from ..core.tracing import traced
from .batcher import Answer, Command
from .session import Scope, arguments


def refused(error: BadInput) -> Answer:
    return Answer(Outcome.INVALID, message=str(error), violations=error.violations)


def digest(value: object) -> str:
    """The same for equal JSON values, whatever the order of their keys."""
    plain = msgspec.json.decode(msgspec.json.encode(value))
    return hashlib.sha256(msgspec.json.encode(plain, order="sorted")).hexdigest()[:32]


def _given(value: object) -> object:
    """Arguments less their nulls, which mean absent. Users' JSON is already encoded, and so stays whole."""
    if isinstance(value, list):
        return [*map(_given, value)]
    if isinstance(value, dict):
        # A null in `changes` clears a field.
        return {name: v if name == "changes" else _given(v) for name, v in value.items() if v is not None}
    return value


class Commands(Scope):
    def _command(self, verb: str, clean: dict[str, Any]) -> Command:
        clean["verb"] = verb
        if key := clean.pop("idempotency_key", None):
            clean["fingerprint"] = digest(_given(clean))
            clean["receipt"] = digest([self.caller.namespace, self.caller.id, key])
        return clean | self.caller.rights | self._fence

    async def _write(self, verb: str, required: dict[str, Any], /, **optional: Any) -> Answer:
        try:
            clean = arguments(required, **optional)
        except BadInput as error:
            return refused(error)
        return await self._submit(verb, clean)

    async def _submit(self, verb: str, clean: dict[str, Any]) -> Answer:
        command = self._command(verb, clean)
        return await traced([command], self.services.writer.submit(command, self._connection))
