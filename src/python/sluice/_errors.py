"""The exceptions. A definition, schedule or argument that is refused raises TypeError or ValueError instead."""

import traceback


class Error(RuntimeError):
    """The base of sluice's own exceptions."""

    __module__ = "sluice"


class RunError(Error):
    """A run stopped early because a source, stage, sink or device failed. A Python exception is its `__cause__`.

    `where` names the part, `position` is the first input item of the chunk that failed, and the results of the first
    `delivered` input items are complete.
    """

    __module__ = "sluice"

    def __init__(self, message: str, where: str = "", position: int = 0, delivered: int = 0) -> None:
        super().__init__(message)
        self.where = where
        self.position = position
        self.delivered = delivered


class Cancelled(Error):
    """The run was cancelled, so this call could not do its work."""

    __module__ = "sluice"


def describe(raised: BaseException) -> str:
    """The reason in a run's message."""
    return "".join(traceback.format_exception_only(raised)).strip().encode(errors="backslashreplace").decode()


def run_failure(message: str, where: str, position: int, delivered: int, cause: BaseException | None) -> BaseException:
    """What a failed run raises. KeyboardInterrupt and SystemExit pass as they are."""
    if cause is not None and not isinstance(cause, Exception):
        return cause
    failure = RunError(message, where, position, delivered)
    if cause is not None:
        failure.__cause__ = cause
    return failure
