"""An operation is written once: its fields, its description and its call of the engine."""

from typing import ClassVar, cast

from pydantic import create_model

from waitrow.engine import Engine
from waitrow.engine.core.errors import BadInput
from waitrow.engine.core.models import Violation

from .answers import Answer
from .shapes import Selecting, Shape


class Operation(Shape):
    answer: ClassVar[type[Answer]]
    # The starts of paths in the engine's arguments that have another name here.
    renamed: ClassVar[dict[tuple[str, ...], tuple[str, ...]]] = {}

    async def run(self, engine: Engine) -> Answer:
        raise NotImplementedError

    def field_at(self, path: list[str]) -> list[str]:
        """A path in the engine's arguments, as a path in this request."""
        for start, own in (*self.renamed.items(), (("by", "facet"), ()), (("by",), ())):
            if tuple(path[: len(start)]) == start:
                return [*own, *path[len(start) :]]
        return path

    def in_own_words(self, violations: list[Violation]) -> BadInput:
        return BadInput(*(Violation(self.field_at(each.path), each.message) for each in violations))


def choosing(operation: type[Operation], way: type[Selecting]) -> type[Operation]:
    """`operation`, with the fields by which it chooses its row."""
    name = operation.__name__ + way.__name__
    return cast(type[Operation], create_model(name, __base__=(operation, way), __doc__=operation.__doc__))
