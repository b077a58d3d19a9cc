"""Checking payloads against forms, which are JSON Schemas."""

import hashlib
from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import Any

import jsonschema_rs
import msgspec
from cachetools import LRUCache

from ..core import limits
from ..core.errors import BadInput
from ..core.results import Violation
from ..db.joining import Joined
from ..db.pool import Database, decode
from .commands import verb_of

_GUESSES = 4


@dataclass(slots=True)
class Unchecked:
    """A payload for which SQL wants a verdict."""

    form: str
    part: str
    payload: str


def _compile(schema: Any) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(
        schema,
        validate_formats=True,
        offline=True,  # A form must never make the server fetch a URL or read a file.
        pattern_options=jsonschema_rs.RegexOptions(),  # Linear time, so no payload can stall the server.
        mask="the value",  # Messages must stay short, and reach only those who may see the payload.
    )


def check_schema(argument: str, text: msgspec.Raw) -> None:
    schema = msgspec.json.decode(text)
    if not isinstance(schema, dict | bool):
        raise BadInput(Violation([argument], "must be a JSON Schema: an object, true or false"))
    try:
        _compile(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        path = [argument, *map(str, getattr(error, "instance_path", ()))]
        raise BadInput(
            Violation(path, f"is not a usable JSON Schema: {getattr(error, 'message', error)}")
        ) from None


def _violation(error: jsonschema_rs.ValidationError) -> Violation:
    path = [str(part) for part in error.instance_path]
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        return Violation([*path, str(error.kind.property)], "is required")
    return Violation(path, error.message[:500])


def _name(form: str, part: str, payload: bytes | msgspec.Raw) -> str:
    """The name under which `unless_valid` looks for this verdict."""
    return f"{form} {part} {hashlib.sha256(payload).hexdigest()}"


class Forms:
    """Attaches verdicts to commands. Form versions never change, so their validators are kept."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._validators: LRUCache[tuple[str, str], jsonschema_rs.Validator] = LRUCache(1024)
        self._recent: LRUCache[tuple[str, str], deque[str]] = LRUCache(1024)

    def guess(self, command: dict[str, Any]) -> None:
        """Check against the forms that were needed lately, which usually saves a round trip."""
        part = verb_of(command).fits
        for form in self._recent.get((command["namespace"], part), ()):
            payload = command.get("payload", b"{}")
            validator = self._validators.get((form, part))
            if validator and validator.is_valid(msgspec.json.decode(payload)):
                command.setdefault("verdicts", {})[_name(form, part, payload)] = []

    async def check(
        self, command: dict[str, Any], wanted: list[Unchecked], connection: Joined | None = None
    ) -> None:
        verdicts = command.setdefault("verdicts", {})
        for each in wanted:
            validator = await self._validator(each.form, each.part, connection)
            errors = validator.iter_errors(msgspec.json.decode(each.payload))
            name = _name(each.form, each.part, each.payload.encode())
            verdicts[name] = [*map(_violation, islice(errors, limits.VIOLATIONS))]
            recent = self._recent.setdefault((command["namespace"], each.part), deque(maxlen=_GUESSES))
            if each.form not in recent:
                recent.append(each.form)

    async def _validator(self, form: str, part: str, connection: Joined | None) -> jsonschema_rs.Validator:
        if (form, part) not in self._validators:
            # On the write's own connection, whose transaction may have saved the form.
            text = await self._database.call("read_schema", form, part, connection=connection)
            self._validators[form, part] = _compile(decode(object, text))
        return self._validators[form, part]
