"""Dropping a parked workflow's coroutines without running their `finally` blocks.

Python closes a suspended coroutine when it frees it, which would run clean-up for a wait that is not
over. It does so at most once per object, and CPython records that in a bit of the collector's header.
Setting the bit frees the frames as if the process had stopped there, which is what parking means.
"""

import ctypes
import gc
import sysconfig
from types import AsyncGeneratorType, CoroutineType, GeneratorType

from ..errors import SetupError

_WORD = ctypes.sizeof(ctypes.c_size_t)
_AWAITING = {CoroutineType: "cr_await", GeneratorType: "gi_yieldfrom", AsyncGeneratorType: "ag_await"}
_WRAPPERS = {"coroutine_wrapper", "async_generator_asend", "async_generator_athrow"}


def skip_finalizer(suspended: object) -> None:
    ctypes.c_size_t.from_address(id(suspended) - _WORD).value |= 1


def abandon(awaitable: object) -> None:
    """Marks a coroutine and everything that it is suspended in."""
    if attribute := _AWAITING.get(type(awaitable)):
        skip_finalizer(awaitable)
        abandon(getattr(awaitable, attribute))
    elif type(awaitable).__name__ in _WRAPPERS:
        for inner in gc.get_referents(awaitable):
            abandon(inner)


def require_support() -> None:
    """Python's own `gc.is_finalized` vouches for the bit before any workflow depends on it."""
    probe = (each for each in ())
    if not sysconfig.get_config_var("Py_GIL_DISABLED"):
        skip_finalizer(probe)
    if not gc.is_finalized(probe):
        raise SetupError("The built-in worker needs a standard CPython build, not a free-threaded one.")
