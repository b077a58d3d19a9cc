"""An action: a stored write with blanks. Any declared write on a row can be one."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Annotated, Any

from pydantic.alias_generators import to_camel
from typing_extensions import Doc, TypedDict

from ..calls.declare import Arguments, Operation
from ..calls.session import Session
from ..core.errors import BadInput
from ..core.results import Violation, WriteResult
from ..core.shapes import Mark, Member, Named
from ..core.values import Key, SmallObject, checked
from . import blanks
from .blanks import Path, Template, Values, Vocabulary, fault

Write = Operation[Any, WriteResult]
_NEEDS_STRUCTURE = ("must be a JSON object", "must be a list", "needs exactly one of")


@checked
class ActionInput(TypedDict):
    """A stored write with blanks. A string that is one blank and nothing else takes that value's type."""

    write: Annotated[Key, Doc("A mutation that writes one row, such as `accumulate`.")]
    arguments: Annotated[
        SmallObject, Doc('Its arguments, such as `{by: {id: "{inputs.bin}"}, itemKey: "{code}"}`.')
    ]


@cache
def row_writes(engine: type[Session]) -> dict[str, Write]:
    """The engine's operations that answer for one row, and can be made safe to retry."""
    return {
        to_camel(each.name): each
        for _, each in inspect.getmembers(engine)
        if isinstance(each, Operation) and each.returns is WriteResult and "idempotency_key" in each.arguments
    }


def _spelt(argument: Member) -> str:
    named = argument.shape.mark(Named)
    return named.name if named else argument.wire_name


@dataclass(frozen=True, slots=True)
class Action:
    name: str
    write: Write
    arguments: Arguments  # By Python's names, with templates in them.

    @classmethod
    def read(cls, session: Session, stored: Mapping[str, Any], path: Path) -> "Action":
        writes = row_writes(type(session))  # type: ignore[arg-type]
        if (write := writes.get(name := to_camel(stored["write"].strip()))) is None:
            raise fault((*path, "write"), f"must be one of {', '.join(sorted(writes))}")
        own = [each for each in write.arguments.values() if each.name != "idempotency_key"]
        known = {spelling: each for each in own for spelling in (each.name, _spelt(each))}
        arguments = {}
        for key, value in stored["arguments"].items():
            place = (*path, "arguments", key)
            if (argument := known.get(key)) is None:
                raise fault(place, f"is not an argument here; {name} takes {', '.join(map(_spelt, own))}")
            if argument.name in arguments:
                raise fault(place, "is given twice")
            arguments[argument.name] = blanks.read(value, place, argument.shape)
        return cls(name, write, arguments)

    def fill(self, values: Values) -> Arguments:
        filled: Arguments = blanks.fill(self.arguments, values)
        return filled

    def check(self, vocabulary: Vocabulary, path: Path) -> None:
        """Refuses an action that nothing in its blanks could make right, by trying it with samples."""
        vocabulary.check(self.arguments)
        samples = count()
        try:
            clean = self.write.check(self.fill(lambda _: f"sample-{next(samples)}"))
            if not inspect.iscoroutinefunction(self.write.function):
                self.write.function(**clean)
        except BadInput as error:
            if certain := [each for each in error.violations if not self._is_samples(each, vocabulary)]:
                placed = (Violation([*path, "arguments", *self._place(v)], v.message) for v in certain)
                raise BadInput(*placed) from None

    def _place(self, violation: Violation) -> list[str]:
        """Where it is in the arguments as they were written."""
        first, *rest = violation.path or [""]
        for argument in self.write.arguments.values():
            if argument.wire_name == first:
                return [_spelt(argument), *rest]
        spread = [_spelt(each) for each in self.write.arguments.values() if each.marked(Mark.SPREAD)]
        return [*spread, *violation.path]

    def _is_samples(self, violation: Violation, vocabulary: Vocabulary) -> bool:
        """Whether a real value could do what the sample did not."""
        found: Any = {_spelt(self.write.arguments[name]): each for name, each in self.arguments.items()}
        for part in self._place(violation):
            if isinstance(found, list):
                found = {str(index): each for index, each in enumerate(found)}
            if isinstance(found, dict):
                found = next((each for key, each in found.items() if to_camel(key) == to_camel(part)), None)
        if not isinstance(found, Template) or violation.message in (
            "is not a known field",
            "is a reserved key",
        ):
            return False
        may_be_json = not found.is_text and vocabulary.leads_into_source(found.blanks[0])
        return may_be_json or not violation.message.startswith(_NEEDS_STRUCTURE)
