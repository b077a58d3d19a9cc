"""What workflow code raises and catches."""

from ..core.errors import WaitrowError


class PermanentError(WaitrowError):
    """Raise this in a step to fail it for good, with no further tries."""


class Unsupported(WaitrowError):
    """Workflow code did something that cannot be replayed. The message says what to write instead."""


class Failure(WaitrowError):
    """An error recorded in a run's history. `type` names the original exception or outcome."""

    def __init__(self, message: str, type: str, entry: str | None = None) -> None:
        super().__init__(message)
        self.type = type
        self.entry = entry


class StepFailed(Failure):
    """A step used up its tries, or raised `PermanentError`."""


class ChildFailed(Failure):
    """A child could not start, failed or was terminated."""


class WaitRefused(Failure):
    """A wait's row could not be created: its signal key is taken, or its form refuses it."""


def describe(error: BaseException) -> str:
    """One storable line or few, whatever the exception's text holds."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, BaseExceptionGroup):
        text += "".join(f"\n{describe(inner)}" for inner in error.exceptions)
    return text[:4000].replace("\0", "\\0").encode(errors="backslashreplace").decode()


def failed_entry(error: BaseException | None) -> str | None:
    """The entry whose recorded error led to `error`."""
    seen, causes = set(), [error]
    for cause in causes:
        if isinstance(cause, Failure):
            return cause.entry
        if cause is not None and id(cause) not in seen:
            seen.add(id(cause))
            causes += [*getattr(cause, "exceptions", ()), cause.__cause__ or cause.__context__]
    return None
