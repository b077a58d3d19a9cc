"""The parts that requests are made of. They fix names and JSON types; the engine checks the values."""

from difflib import get_close_matches
from typing import Annotated, Any, Required, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, Strict, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails
from typing_extensions import TypedDict

from waitrow.engine.core import limits
from waitrow.engine.core.errors import BadInput
from waitrow.engine.core.inputs import Selector
from waitrow.engine.core.models import OrderField, Violation

# The engine reads these whole, and says better what is wrong with them.
Object = SkipValidation[dict[str, Any]]
Duration = SkipValidation[str]

AnyCase = Strict(False)
T = TypeVar("T")
List = Annotated[list[T], Field(fail_fast=True)]

_TOO_MANY_TO_LIST = 10_000
_PLAIN_WORDS = {
    "missing": "is required",
    "string_type": "must be a string",
    "string_unicode": "must not contain a lone surrogate",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "float_type": "must be a number",
    "bool_type": "must be true or false",
    "list_type": "must be a list",
    "dict_type": "must be a JSON object",
    "model_type": "must be a JSON object",
}


def about(description: str, **options: Any) -> Any:
    """A field's description, as OpenAPI and MCP clients show it."""
    return Field(description=description, **options)


class Shape(BaseModel):
    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        alias_generator=to_camel,
        defer_build=True,
        str_min_length=0,  # Any bound makes pydantic refuse lone surrogates, which no answer could quote.
    )

    @classmethod
    def read(cls, fields: object) -> Self:
        """`fields` in this shape, or `BadInput` naming each one at fault."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            if error.error_count() > _TOO_MANY_TO_LIST:
                raise BadInput(
                    Violation([], f"The request has {error.error_count()} wrong fields.")
                ) from None
            faults = error.errors(include_url=False, include_input=False)
            # A misspelt field is also a missing one, and its spelling is the more useful to hear of.
            faults.sort(key=lambda fault: fault["type"] != "extra_forbidden")
            raise BadInput(*map(cls._violation, faults[: limits.VIOLATIONS])) from None

    @classmethod
    def _violation(cls, fault: ErrorDetails) -> Violation:
        path = [str(part)[: limits.ID_LENGTH] for part in fault["loc"]]
        if fault["type"] != "extra_forbidden":
            return Violation(path, _PLAIN_WORDS.get(fault["type"], fault["msg"]))
        names = {name.replace("_", ""): to_camel(name) for name in cls.model_fields if len(path) == 1}
        for near in get_close_matches(path[-1].lower(), names, 1):
            return Violation(path, f"is not a known field; did you mean {names[near]}?")
        return Violation(path, "is not a known field")


# Choosing a row

Id = Annotated[str, about("The row's id.")]
SignalKey = Annotated[str, about("The key under which the workflow waits, unique to one row.")]
FacetKey = Annotated[
    str, about("A metadata key. Selects the first pending row that has `value` there, by priority then age.")
]
FacetValue = Annotated[Any, about('The JSON value that `key` must have. 7 and "7" differ.')]
RestrictRoles = Annotated[List[str], about("With `key`: consider only the rows of these roles.")]


class Selecting(Shape):
    def selector(self) -> Selector:
        raise NotImplementedError


class ById(Selecting):
    id: Id

    def selector(self) -> Selector:
        return {"id": self.id}


class BySignalKey(Selecting):
    signal_key: SignalKey

    def selector(self) -> Selector:
        return {"signal_key": self.signal_key}


class ByMetadata(Selecting):
    key: FacetKey
    value: FacetValue
    restrict_roles: RestrictRoles | None = None

    def selector(self) -> Selector:
        return {"facet": {"key": self.key, "value": self.value, "restrict_roles": self.restrict_roles}}


class ByAny(Selecting):
    """Choose the row with exactly one of: `id`, `signalKey`, or `key` and `value`."""

    id: Id | None = None
    signal_key: SignalKey | None = None
    key: FacetKey | None = None
    value: FacetValue = None
    restrict_roles: RestrictRoles | None = None

    def selector(self, *place: str) -> Selector:
        if self.key is not None and "value" not in self.model_fields_set:
            raise BadInput(Violation([*place, "value"], "is required with key"))
        match self.id, self.signal_key, self.key, self.value, self.restrict_roles:
            case str(id), None, None, None, None:
                return {"id": id}
            case None, str(signal_key), None, None, None:
                return {"signal_key": signal_key}
            case None, None, str(key), value, roles:
                return {"facet": {"key": key, "value": value, "restrict_roles": roles}}
        raise BadInput(Violation([*place], "Give exactly one of id, signalKey, or key with value."))


# Nested objects, which reach the engine as they are


class Range(TypedDict, total=False):
    key: Required[Annotated[str, about("A metadata key whose value is a number.")]]
    gt: float | None
    gte: float | None
    lt: float | None
    lte: float | None


class Order(TypedDict, total=False):
    field: Required[Annotated[OrderField, AnyCase]]
    descending: bool


class Dials(TypedDict, total=False):
    max: Annotated[int | None, about("The add that reaches this count completes the row.")]
    resolve_at_max: Annotated[bool | None, about("False makes `max` a cap that completes nothing.")]
    unique: Annotated[bool | None, about("False lets a repeated key replace its entry.")]
    idle_timeout: Annotated[Duration | None, about("Closes the row this long after its latest add.")]


class Filled(TypedDict, total=False):
    payload: Required[Object]
    at: Required[Annotated[str, about("When it was done: ISO 8601, with a time zone.")]]
    actor: str | None


Lookup = TypedDict(
    "Lookup",
    {"domain": Required[str], "key": Required[str], "version": int | None, "as": str | None},
    total=False,
)
