"""Dropping a parked workflow's coroutines without running their `finally` blocks.

Python closes a suspended coroutine when it frees it, which would run clean-up for a wait that is not
over. It does so at most once per object, and CPython records that in a bit of the collector's header.
Setting the bit frees the frames as if the process had stopped there, which is what parking means.
"""

import ctypes
import gc
import sysconfig
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from types import AsyncGeneratorType, CellType, CoroutineType, GeneratorType, MethodType
from typing import Any

from ...core.errors import SetupError

_WORD = ctypes.sizeof(ctypes.c_size_t)
_SUSPENDED = (CoroutineType, GeneratorType, AsyncGeneratorType)
_CONTAINERS = (dict, list, tuple, deque)


def skip_finalizer(suspended: object) -> None:
    ctypes.c_size_t.from_address(id(suspended) - _WORD).value |= 1


@lru_cache(maxsize=1024)
def _followed(kind: Any) -> tuple[bool, bool]:
    """Whether a `kind` may hold a suspended frame, and whether it may keep one in a container.

    Containers count only inside a context manager, such as an `ExitStack`. Elsewhere they are the
    workflow's data, which can be large.
    """
    manager = hasattr(kind, "__exit__") or hasattr(kind, "__aexit__")
    holder = manager or kind in (*_SUSPENDED, MethodType, CellType) or hasattr(kind, "__next__")
    return holder, manager or kind in _CONTAINERS


def abandon(coroutines: Iterable[object]) -> None:
    """Marks the coroutines, and all that they are in the middle of: awaits, loops and `with` blocks."""
    found = [*coroutines]
    seen = {*map(id, found)}
    for outer in found:
        kind: Any = type(outer)
        if kind in _SUSPENDED:
            skip_finalizer(outer)
        _, with_containers = _followed(kind)
        for inner in filter(gc.is_tracked, gc.get_referents(outer)):
            kind = type(inner)
            if (_followed(kind)[0] or (with_containers and kind in _CONTAINERS)) and id(inner) not in seen:
                seen.add(id(inner))
                found.append(inner)


def require_support() -> None:
    """Python's own `gc.is_finalized` vouches for the bit before any workflow depends on it."""
    probe = (each for each in range(0))
    if not sysconfig.get_config_var("Py_GIL_DISABLED"):
        skip_finalizer(probe)
    if not gc.is_finalized(probe):
        raise SetupError("The built-in worker needs a standard CPython build, not a free-threaded one.")
