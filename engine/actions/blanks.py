"""JSON with blanks in its strings. It is read once, so what fills a blank is only ever a value."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from ..core.errors import BadInput
from ..core.results import Violation
from ..core.shapes import Scalar, Shape, members

Path = tuple[str, ...]
Values = Callable[[str], Any]  # From a blank's name to its value, or else `LookupError`.

_TOKEN = re.compile(r"(\{\{|\}\}|\{[^{}]*\}|[{}])")
_BLANK = re.compile(r"\{[^{}]+\}")


def fault(path: Path, message: str) -> BadInput:
    return BadInput(Violation([*path], message))


@dataclass(frozen=True, slots=True)
class Template:
    """A string with blanks."""

    path: Path
    texts: list[str]  # What stands before, between and after the blanks.
    blanks: list[str]
    is_text: bool  # Otherwise it is one blank, and takes that value's type.

    def fill(self, values: Values) -> Any:
        filled = self.texts[0]
        for name, after in zip(self.blanks, self.texts[1:], strict=True):
            try:
                value = values(name)
            except LookupError:
                raise fault(tuple(name.split(".")), "is needed, and is missing") from None
            if not self.is_text:
                return value
            if value is None and self.texts == ["", ""]:
                return None
            filled += _as_text(name, value) + after
        return filled


def _as_text(name: str, value: object) -> str:
    if value is None or isinstance(value, dict | list):
        raise fault(tuple(name.split(".")), "must be text or a number")
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def read(value: Any, path: Path, shape: Shape | None = None) -> Any:
    """`value` with a `Template` for each string that has blanks. `shape` is what it must become."""
    if isinstance(value, str):
        return _template(value, path, shape)
    if isinstance(value, list):
        return [read(each, (*path, str(index)), shape and shape.item) for index, each in enumerate(value)]
    if isinstance(value, dict):
        for key in filter(_BLANK.search, value):
            raise fault((*path, key), "has a blank in a key; only values may have them")
        fields = members(shape.of).values() if shape and shape.has_members and not shape.item else ()
        shapes = {name: each.shape for each in fields for name in (each.name, each.wire_name)}
        return {key: read(each, (*path, key), shapes.get(key)) for key, each in value.items()}
    return value


def _template(text: str, path: Path, shape: Shape | None) -> Template | str:
    texts, blanks = [""], []
    for index, token in enumerate(_TOKEN.split(text)):
        if index % 2 == 0:
            texts[-1] += token
        elif token in ("{{", "}}"):
            texts[-1] += token[0]
        elif len(token) == 1:
            raise fault(path, f"has a stray {token}; write {token * 2} for the character itself")
        else:
            blanks.append(token[1:-1].strip())
            texts.append("")
    # Other systems' ids are often numbers, and ours never are.
    wants_text = shape is not None and isinstance(shape.of, Scalar) and shape.of.name in ("String", "ID")
    return Template(path, texts, blanks, wants_text or texts != ["", ""]) if blanks else texts[0]


def templates(tree: Any) -> Iterator[Template]:
    if isinstance(tree, Template):
        yield tree
    elif isinstance(tree, dict | list):
        for each in tree.values() if isinstance(tree, dict) else tree:
            yield from templates(each)


def fill(tree: Any, values: Values) -> Any:
    if isinstance(tree, Template):
        return tree.fill(values)
    if isinstance(tree, list):
        return [fill(each, values) for each in tree]
    if isinstance(tree, dict):
        return {key: fill(each, values) for key, each in tree.items()}
    return tree


def inside(value: Any, dotted: str) -> Any:
    """The part of `value` at a path such as `data.items.0`, or else `LookupError`."""
    for key in dotted.split(".") if dotted else ():
        if isinstance(value, list) and re.fullmatch("[0-9]{1,9}", key):
            value = value[int(key)]
        elif isinstance(value, dict):
            value = value[key]
        else:
            raise LookupError(key)
    return value


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """The blanks that can be filled in one place."""

    is_plain: Callable[[str], bool]  # Whether a blank is one of those that are text or a number.
    source: str  # The JSON that the rest lead into.
    listed: str

    def check(self, tree: Any) -> None:
        for template in templates(tree):
            for name in template.blanks:
                if not (self.is_plain(name) or self.leads_into_source(name)):
                    raise fault(template.path, f"has the unknown blank {{{name}}}; use {self.listed}")

    def leads_into_source(self, name: str) -> bool:
        first, *rest = name.split(".")
        return first == self.source and all(rest)
