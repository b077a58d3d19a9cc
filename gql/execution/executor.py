"""graphql-core's executor, told which fields are plain attributes."""

from typing import Any

import msgspec
from graphql import GraphQLObjectType
from graphql.execution import Executor
from graphql.pyutils import Path

from waitrow.engine.core import limits
from waitrow.engine.core.errors import LimitExceeded

from .selection import Selection

encode = msgspec.json.Encoder().encode


class PlannedExecutor(Executor[None]):
    """Follows a plan's selections in place of collecting fields anew, and so keeps no memo that could grow.

    Only root fields wait: `Context.prefetch` has read all that lies below them.
    """

    _room = limits.RESPONSE_BYTES

    def execute_collected_root_fields(
        self, root_type: GraphQLObjectType, root_value: Any, _fields: Any, serially: bool, _deferred: Any
    ) -> Any:
        fields = self.context_value.plan.root.fields
        return self.execute_root_grouped_field_set(
            root_type, root_value, fields, serially and len(fields) > 1, None
        )

    def complete_object_value(
        self,
        object_type: GraphQLObjectType,
        selection: Any,
        info: Any,
        path: Any,
        value: Any,
        _position: None,
    ) -> Any:
        result = self._attributes(selection, value)
        for key, inner in selection.ready:  # Already resolved, so their arguments need no coercing again.
            kind, place = inner.definition.type, Path(path, key, object_type.name)
            try:
                ready = self.context_value.value(inner, value)
                result[key] = self.complete_value(kind, inner, info, place, ready, None)
            except Exception as error:
                self.handle_field_error(error, kind, inner, place)
        if selection.resolved:
            result |= self.execute_fields(object_type, value, path, selection.resolved, None)  # type: ignore[arg-type]
        return result

    def complete_list_value(
        self, list_type: Any, selection: Any, info: Any, path: Any, values: Any, _position: None
    ) -> Any:
        if selection.fields and not (selection.ready or selection.resolved):
            return [self._attributes(selection, value) for value in values]
        return self.complete_iterable_value(list_type.of_type, selection, info, path, values, None)

    def _attributes(self, selection: Selection, value: object) -> dict[str, Any]:
        """The engine's models are typed, so their scalars need no coercion."""
        result = selection.blank.copy()
        for key, read in selection.plain:
            result[key] = read(value)
        # Aliases and links can repeat what was read only once, so the engine's count is not enough.
        for key, read in selection.large:
            if self._room < 0:
                raise LimitExceeded("One response may hold 128 MiB of JSON. Ask for fewer rows or fields.")
            text = encode(read(value))
            self._room -= len(text)
            result[key] = msgspec.Raw(text)
        return result
