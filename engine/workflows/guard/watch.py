"""The hooks on the threads that run workflow code. They are per thread, so nothing else pays for them.

The profile hook sees calls of built-ins. The trace hook sees the lines that may take a set in its order,
and any line once another thread asks, which is how code that never waits is stopped.
"""

import dis
import gc
import random
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from types import CodeType, FrameType
from typing import Any, ParamSpec, TypeVar
from weakref import WeakSet

from ..errors import Unsupported
from . import models, set_order, volatile
from .sites import sites_in

P = ParamSpec("P")
T = TypeVar("T")
Hook = Callable[[FrameType, str, Any], Any]

CPU_SECONDS = 5.0
UNAWAITED = 10_000  # So many dropped coroutines give a missing `await` away much sooner.
NEVER_WAITS = (
    "runs on and on without waiting. Is an `await` missing? Poll with waitrow's `sleep`, "
    "and move slow work into a @step"
)
# What these read never reaches the workflow.
_BYSTANDERS = {"logging", "warnings", "importlib", "_frozen_importlib", "opentelemetry", "sentry_sdk"}
_BYSTANDERS |= {"structlog", "loguru", "logfire", "prometheus_client", "ddtrace"}
_ENGINE = __name__.partition(".workflows.")[0]
_NAMES, _SETS = volatile.NAMES, (set, frozenset)

own_packages: set[str] = set()
"""Those that define workflows. They are the user's code even where they are installed like a library."""


class _Here(threading.local):
    watch: "Watch | None" = None
    is_traced = False  # By us, and not by a debugger or coverage, which keeps its place.
    is_collecting = False


_here = _Here()


def _note_collection(phase: str, _: object) -> None:
    _here.is_collecting = phase == "start"


def prepare_thread() -> None:
    """Call on a thread before it runs workflow code."""
    _here.is_traced = sys.gettrace() is None
    if _note_collection not in gc.callbacks:
        gc.callbacks.append(_note_collection)


class Stopped(BaseException):
    """Unwinds code that was refused. Python drops a hook that raises, so catching this puts it back."""

    def __del__(self) -> None:
        if (watch := _here.watch) and watch.refusal and _here.is_traced:
            sys.settrace(_on_call)
            watch.look_at(sys._getframe())


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_plumbing(frame: FrameType) -> bool:
    return _package(frame) in sys.stdlib_module_names or str(frame.f_globals.get("__name__")).startswith(
        _ENGINE
    )


def _is_users(frame: FrameType) -> bool:
    name = frame.f_code.co_filename
    library = "-packages" in name and _package(frame) not in own_packages
    return not (library or name == "<string>" or _is_plumbing(frame))


def place_of(frame: FrameType | None) -> str:
    """The user's innermost line."""
    for each in filter(_is_users, stack(frame)):
        line = traceback.FrameSummary(each.f_code.co_filename, each.f_lineno, "").line
        return f"{each.f_code.co_filename}:{each.f_lineno}" + (f" ({line[:200]})" if line else "")
    return "The workflow"


class Watch:
    """What the hooks know of one replay. A stretch is what the code does between one answer and the next."""

    def __init__(self) -> None:
        self.refusal: Unsupported | None = None
        self.stretches = 0
        self.unawaited = 0
        self.is_strict = False
        self.is_wanted = False
        self.seeded: WeakSet[object] | None = None
        self._timed = (0, 0.0)

    def begin(self, *, strict: bool) -> None:
        """Only new ground is `strict`: the rest passed when it was new."""
        self.stretches += 1
        self.unawaited = 0
        self.is_strict, _here.watch = strict, self
        if _here.is_traced:
            sys.settrace(_on_call)
            sys.setprofile(_on_builtin if strict else None)
        else:
            sys.setprofile(_on_anything)

    def end(self) -> None:
        sys.setprofile(None)
        if _here.is_traced:
            sys.settrace(None)
        _here.watch = None

    def refuse(self, frame: FrameType | None, fault: str) -> Unsupported:
        """Fails the run, even if the code catches what is raised."""
        self.refusal = self.refusal or Unsupported(f"{place_of(frame)}: {fault}.")
        return self.refusal

    def look_at(self, frame: FrameType | None) -> None:
        """From any thread: has the code that is running in `frame` call `check` at once."""
        self.is_wanted = True
        for each in stack(frame):
            if each.f_trace in (None, _on_line, _on_line_with_partials) and not _is_plumbing(each):
                # `while True: pass` on one line never comes to another.
                each.f_trace, each.f_trace_opcodes = each.f_trace or _on_line, True

    def check(self, frame: FrameType) -> None:
        """By the thread's own CPU time, so that a busy machine convicts no one."""
        self.is_wanted = False
        # Only the first run pays for an import, and stopping one would leave its module half made.
        if self._timed[0] != self.stretches or any(_package(each) == "importlib" for each in stack(frame)):
            self._timed = self.stretches, time.thread_time()
        elif time.thread_time() - self._timed[1] > CPU_SECONDS:
            self.refuse(frame, NEVER_WAITS)
        if self.refusal and not _here.is_collecting:
            raise Stopped


def unwatched(function: Callable[P, T]) -> Callable[P, T]:
    """For the engine's own work, which either reads no clock or stores what it read."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if not ((watch := _here.watch) and watch.is_strict):
            return function(*args, **kwargs)
        profile, trace, watch.is_strict = sys.getprofile(), sys.gettrace(), False
        sys.setprofile(None)
        sys.settrace(None)
        try:
            return function(*args, **kwargs)
        finally:
            watch.is_strict = True
            sys.settrace(trace)
            sys.setprofile(profile)

    return call


def _stop(frame: FrameType, fault: str | None) -> None:
    if fault and (watch := _here.watch) and watch.is_strict and not _is_bystander(frame):
        watch.refuse(frame, fault)
        raise Stopped


def _is_bystander(frame: FrameType) -> bool:
    """Logging is, and so is the collector, which runs anyone's code on whichever thread sets it off."""
    callbacks = [getattr(getattr(each, "__call__", None), "__code__", None) for each in gc.callbacks]  # noqa: B004
    callbacks += [getattr(each, "__code__", None) for each in gc.callbacks]
    return _here.is_collecting or any(
        _package(each) in _BYSTANDERS or each.f_code in callbacks for each in stack(frame)
    )


def _on_builtin(frame: FrameType, event: str, arg: Any) -> None:
    if event == "c_call":
        if arg.__name__ in _NAMES and (watch := _here.watch):
            fault = volatile.fault_of(arg, watch.seeded or ())
            if fault and not volatile.is_harmless(arg, frame, _is_users(frame)):
                _stop(frame, fault)
    elif type(arg) in _SETS and set_order.is_unsteady(arg):
        caller = frame.f_back
        if caller and _is_users(caller) and set_order.is_at_a_site(caller):
            _stop(caller, set_order.FAULT)


def _on_anything(frame: FrameType, event: str, arg: Any) -> None:
    """Stands in for the trace hook, as far as it can."""
    if (watch := _here.watch) and (watch.is_wanted or watch.refusal) and _is_users(frame):
        watch.check(frame)
    if event == "call" and frame.f_code is _SEED:
        _on_seed(frame, event, arg)
    _on_builtin(frame, event, arg)


def _on_line(frame: FrameType, event: str, _: object) -> Hook | None:
    if event in ("line", "opcode") and (watch := _here.watch):
        if watch.is_wanted or watch.refusal:
            watch.check(frame)
        frame.f_trace_opcodes = False
        if not (watch.is_strict and _hooks.get(id(frame.f_code), _NO_HOOK)[0]):
            frame.f_trace = None
        elif event == "line":
            _stop(frame, set_order.fault_at(frame))
    return None  # Which leaves the frame's hook as it is.


def _on_line_with_partials(frame: FrameType, event: str, arg: object) -> None:
    """A partial calls from C, where no hook sees it, so the line that names one is refused."""
    if event == "line":
        for each in dis.get_instructions(frame.f_code):
            if each.opname == "LOAD_GLOBAL" and each.positions and each.positions.lineno == frame.f_lineno:
                _stop(frame, volatile.fault_of_partial(frame.f_globals.get(each.argval)))
    _on_line(frame, event, arg)


def _on_seed(frame: FrameType, _: str, __: object) -> None:
    generator, watch = frame.f_locals["self"], _here.watch
    if watch and generator is not vars(random)["_inst"]:
        watch.seeded = watch.seeded or WeakSet()
        (watch.seeded.discard if frame.f_locals["a"] is None else watch.seeded.add)(generator)


def _on_unawaited(frame: FrameType, _: str, __: object) -> None:
    if (watch := _here.watch) and not _here.is_collecting:
        watch.unawaited += 1
        if watch.unawaited > UNAWAITED and sys.exception() is None:
            watch.refuse(frame, NEVER_WAITS)
            watch.look_at(frame)


def _on_model(frame: FrameType, event: str, returned: object) -> None:
    if event == "return":
        with suppress(RecursionError):  # Data that holds itself.
            _stop(frame, next(models.faults(frame, returned), None))


def _hook_for(frame: FrameType) -> Hook | None:
    code = frame.f_code
    if code is _SEED:
        return _on_seed
    if code.co_name == "_warn_unawaited_coroutine":
        return _on_unawaited
    if models.is_watched(code):
        return _on_model
    if not _is_users(frame):
        return None
    if any(volatile.fault_of_partial(frame.f_globals.get(name)) for name in code.co_names):
        return _on_line_with_partials
    sites = sites_in(code.co_filename)
    return _on_line if any(line in sites for *_, line in code.co_lines()) else None


def _on_call(frame: FrameType, event: str, arg: object) -> Hook | None:
    try:
        hook, _ = _hooks[id(frame.f_code)]
    except KeyError:
        if len(_hooks) > 20_000:  # Code may be made on the fly.
            _hooks.clear()
        hook, _ = _hooks[id(frame.f_code)] = _hook_for(frame), frame.f_code
    if hook is None:
        return None
    if hook is _on_seed or hook is _on_unawaited:
        hook(frame, event, arg)
        return None
    return hook if (watch := _here.watch) and watch.is_strict else None


_hooks: dict[int, tuple[Hook | None, CodeType | None]] = {}  # By id, since hashing code is slow.
_NO_HOOK = None, None
_SEED = random.Random.seed.__code__
