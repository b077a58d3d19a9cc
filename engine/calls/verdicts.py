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
from .row_rules import Conditional, RowRules

_GUESSES = 4


@dataclass(slots=True)
class Unchecked:
    """A payload for which SQL wants a verdict."""

    form: str
    part: str
    payload: str


def _compile(schema: Any, keywords: Any = None) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(
        schema,
        keywords=keywords,
        validate_formats=True,
        offline=True,  # A form must never make the server fetch a URL or read a file.
        pattern_options=jsonschema_rs.RegexOptions(),  # Linear time, so no payload can stall the server.
        mask="the value",  # Messages must stay short, and reach only those who may see the payload.
    )


def check_schema(argument: str, schema: Any) -> None:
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


class _Judge:
    """Gives verdicts by one part of one form."""

    def __init__(self, schema: Any) -> None:
        self._validator = _compile(schema)
        self._rules = RowRules(schema, _compile) if RowRules.may_be_in(schema) else None

    def if_fitting(self, payload: Any) -> list[Conditional] | None:
        if not self._validator.is_valid(payload):
            return None
        return self._rules.of(payload) if self._rules else []

    def verdict(self, payload: Any) -> list[Violation] | list[Conditional]:
        if (conditions := self.if_fitting(payload)) is not None:
            return conditions
        return [*map(_violation, islice(self._validator.iter_errors(payload), limits.VIOLATIONS))]


class Forms:
    """Attaches verdicts to commands. Form versions never change, so their validators are kept."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._judges: LRUCache[tuple[str, str], _Judge] = LRUCache(1024)
        self._recent: LRUCache[tuple[str, str], deque[str]] = LRUCache(1024)

    def guess(self, command: dict[str, Any]) -> None:
        """Check against the forms that were needed lately, which usually saves a round trip."""
        part = verb_of(command).fits
        for form in self._recent.get((command["namespace"], part), ()):
            payload = command.get("payload", b"{}")
            judge = self._judges.get((form, part))
            if judge and (verdict := judge.if_fitting(msgspec.json.decode(payload))) is not None:
                command.setdefault("verdicts", {})[_name(form, part, payload)] = verdict

    async def check(
        self, command: dict[str, Any], wanted: list[Unchecked], connection: Joined | None = None
    ) -> None:
        verdicts = command.setdefault("verdicts", {})
        for each in wanted:
            judge = await self._judge(each.form, each.part, connection)
            name = _name(each.form, each.part, each.payload.encode())
            verdicts[name] = judge.verdict(msgspec.json.decode(each.payload))
            recent = self._recent.setdefault((command["namespace"], each.part), deque(maxlen=_GUESSES))
            if each.form not in recent:
                recent.append(each.form)

    async def _judge(self, form: str, part: str, connection: Joined | None) -> _Judge:
        if (form, part) not in self._judges:
            # On the write's own connection, whose transaction may have saved the form.
            text = await self._database.call("read_schema", form, part, connection=connection)
            self._judges[form, part] = _Judge(decode(object, text))
        return self._judges[form, part]
