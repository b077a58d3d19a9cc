"""What pydantic does in Rust, out of the hooks' sight: it calls default factories, and lists sets."""

from collections import deque
from collections.abc import Container, Iterator, Mapping
from types import CodeType, FrameType

from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from . import set_order, volatile

_DUMPS_A_SET = (
    "this lists a model's set in its order, which differs after a restart. "
    "Give the model a list from `sorted(...)`, or dump it in a @step"
)
_DATACLASS = "__dataclass_self__"
_MAKE = [
    BaseModel.__init__,
    BaseModel.model_validate,
    BaseModel.model_validate_json,
    BaseModel.model_construct,
]
_MAKE += [TypeAdapter.validate_python, TypeAdapter.validate_json]
_DUMP = [BaseModel.model_dump, BaseModel.model_dump_json]
_CODES = [each.__code__ for each in _MAKE + _DUMP]


def is_watched(code: CodeType) -> bool:
    return code in _CODES or code.co_varnames[:3] == (_DATACLASS, "args", "kwargs")


def _within(value: object) -> Iterator[object]:
    yield value
    if isinstance(value, BaseModel):
        value = vars(value)
    if isinstance(value, list | tuple | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _within(inner)


def faults(frame: FrameType, returned: object) -> Iterator[str]:
    """Of the watched call that `frame` is returning from."""
    given, name = frame.f_locals, frame.f_code.co_name
    if name.startswith("model_dump"):
        is_all_as_json = given.get("mode") != "python" and not (given["include"] or given["exclude"])
        if is_all_as_json and any(map(set_order.is_unsteady, _within(given["self"]))):
            yield _DUMPS_A_SET
    elif _DATACLASS in given:
        fields = getattr(given[_DATACLASS], "__pydantic_fields__", {})
        named = [name for name, info in fields.items() if given["kwargs"].keys() & {name, info.alias}]
        yield from _generated(fields, [*fields][: len(given["args"])] + named)
    else:
        yield from _faults_of_making(given["self"] if name == "__init__" else returned, given)


def _generated(fields: Mapping[str, FieldInfo], filled: Container[str]) -> Iterator[str]:
    for name, info in fields.items():
        if name not in filled and (fault := volatile.fault_of(info.default_factory)):
            yield f"the default_factory {fault}"


def _faults_of_making(made: object, given: Mapping[str, object]) -> Iterator[str]:
    if isinstance(made, BaseModel) and isinstance(data := given.get("data", given.get("obj")), dict):
        for field, value in data.items():
            if set_order.is_unsteady(value) and isinstance(vars(made).get(field), list | tuple | deque):
                yield set_order.FAULT
    for model in _within(made):
        if isinstance(model, BaseModel):
            for fault in _generated(type(model).model_fields, model.model_fields_set):
                # One that was passed in, such as an answer, got its defaults elsewhere.
                passed = _within([given.get(each) for each in ("data", "obj", "object", "values")])
                if not any(each is model for each in passed):
                    yield fault
