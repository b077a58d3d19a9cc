"""Finding where code takes a set's members in their order, which changes with each process.

No hook sees a set being iterated. So the source says which expressions are taken in order, and just
before such a line runs, its frame says whether they are sets. Nothing here runs any of the user's code.
"""

import ast
import inspect
import linecache
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from types import FrameType, MemberDescriptorType
from typing import Any
from uuid import UUID

FAULT = "takes a set's members in their order, which differs after a restart. Write `sorted(...)` around it"

Sites = Mapping[int, list[ast.expr]]

_IN_ORDER = {"list", "tuple", "iter", "enumerate", "zip", "zip_longest", "map", "filter", "str", "repr"}
_IN_ORDER |= {"join", "extend", "fromkeys", "deque", "chain", "islice", "cycle", "product", "reduce"}
_IN_ORDER |= {"combinations", "permutations", "batched", "pairwise", "accumulate", "format"}
_IN_ANY_ORDER = {"sorted", "set", "frozenset", "sum", "min", "max", "any", "all", "len"}
_LOGGING = {"print", "log", "debug", "info", "warning", "error", "exception", "critical"}
_MAKES_A_SET = {"union", "intersection", "difference", "symmetric_difference", "copy"}
_STEADY = (int.__hash__, float.__hash__, Decimal.__hash__, UUID.__hash__)
_UNKNOWN = object()
_ANYTHING = [_UNKNOWN, _UNKNOWN]


class SteadyHash:
    """Marks a class whose hash is the same in every process."""

    __slots__ = ()


def _called(node: ast.AST) -> str | None:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", None)


def _taken_in_order(node: ast.AST, orderless: bool = False) -> Iterator[ast.expr]:
    called = _called(node)
    if called in _LOGGING or (isinstance(node, ast.IfExp) and _called(node.test) == "isinstance"):
        return
    match node:
        case _ if orderless:
            pass
        case ast.For(iter=taken) | ast.Starred(taken, ast.Load()) | ast.FormattedValue(taken):
            yield taken
        case ast.YieldFrom(taken) | ast.Assign([ast.Tuple() | ast.List()], taken):
            yield taken
        case ast.Call(ast.Attribute(taken, "pop"), []) | ast.AugAssign(_, ast.Add(), taken):
            yield taken
        case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
            yield from (each.iter for each in node.generators)
        case ast.Call(args=taken) if called in _IN_ORDER:
            yield from taken
    for child in ast.iter_child_nodes(node):
        yield from _taken_in_order(child, called in _IN_ANY_ORDER)


@lru_cache(maxsize=256)
def sites_in(filename: str) -> Sites:
    """The expressions that a file takes in order, by line. Code with no source has none."""
    sites = defaultdict(list)
    with suppress(SyntaxError, ValueError, RecursionError):
        for taken in _taken_in_order(ast.parse("".join(linecache.getlines(filename)))):
            sites[taken.lineno].append(taken)
    return dict(sites)


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return names.get(name, _UNKNOWN)
        case ast.Attribute(of, name) if (owner := _value(of, names)) is not _UNKNOWN:
            found = inspect.getattr_static(owner, name, _UNKNOWN)
            with suppress(AttributeError, TypeError):
                return found.__get__(owner) if isinstance(found, MemberDescriptorType) else found
        case ast.Subscript(of, index) if isinstance(owner := _value(of, names), dict | list | tuple):
            with suppress(LookupError, TypeError):
                key = _value(index, names)
                return dict.get(owner, key, _UNKNOWN) if isinstance(owner, dict) else owner[key]
        case ast.Call(ast.Attribute(of, "get"), [index, *_]):
            return _value(ast.Subscript(of, index), names)
        case ast.Call(ast.Name("range")):
            return range(2)
    return _UNKNOWN


def _sample(value: Any) -> list[object]:
    return (
        [*islice(value, 20)]
        if isinstance(value, set | frozenset | list | tuple | dict | range)
        else _ANYTHING
    )


def _members(node: ast.expr, names: Mapping[str, Any]) -> list[object] | None:
    """Some of the members, if `node` gives a set of any kind."""
    match node:
        case ast.Set(members):
            starred = any(isinstance(each, ast.Starred) for each in members)
            return _ANYTHING if starred else [_value(each, names) for each in members]
        case ast.SetComp():
            return _ANYTHING
        case ast.Call(ast.Name("set" | "frozenset"), [source]):
            return _sample(_value(source, names))
        case ast.Call(ast.Attribute(source, "keys" | "items"), []):
            return _sample(_value(source, names))
        case ast.Call(ast.Attribute(left, method), others) if method in _MAKES_A_SET:
            if (found := _members(left, names)) is not None:
                return found + [member for each in others for member in _sample(_value(each, names))]
        case ast.BinOp(left, ast.BitOr() | ast.BitAnd() | ast.BitXor() | ast.Sub(), right):
            sides = _members(left, names), _members(right, names)
            return None if sides == (None, None) else [member for side in sides for member in side or ()]
        case _ if isinstance(value := _value(node, names), set | frozenset):
            return _sample(value)
    return None


def _are_unsteady(members: list[object]) -> bool:
    steady = (type(each).__hash__ in _STEADY or isinstance(each, SteadyHash) for each in members)
    return len(members) > 1 and not all(steady)


def is_unsteady(value: Any) -> bool:
    """Whether `value` is a set whose order depends on the process."""
    return type(value).__iter__ in (set.__iter__, frozenset.__iter__) and _are_unsteady(_sample(value))


def takes_unsteady_order(frame: FrameType) -> bool:
    """Whether the line that `frame` is about to run does."""
    if not (sites := sites_in(frame.f_code.co_filename).get(frame.f_lineno)):
        return False
    names = ChainMap(frame.f_locals, frame.f_globals)
    for site in sites:
        if isinstance(value := _value(site, names), set | frozenset):
            if is_unsteady(value):
                return True
        elif _called(site) not in ("keys", "items") and _are_unsteady(_members(site, names) or []):
            return True
    return False


def is_at_a_site(frame: FrameType) -> bool:
    """Whether the call that `frame` is making gives a value that it will take in order."""
    code = frame.f_code
    line, *rest = next(islice(code.co_positions(), frame.f_lasti // 2, None))
    return any(
        [site.end_lineno, site.col_offset, site.end_col_offset] == rest
        for site in sites_in(code.co_filename).get(line or 0, ())
    )
