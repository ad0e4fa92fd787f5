"""Calls from the runtime's threads, Ctrl-C, and the interpreter's exit."""

import atexit
import itertools
import os
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from . import _native
from ._errors import Cancelled

Result = TypeVar("Result")
Jobs = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

SIGNAL_SECONDS = 0.1  # A signal that another thread receives does not wake the main one.
CANCEL_SECONDS = 0.4  # After that, a Python function that will not return is left to end in the background.
EXIT_SECONDS = 2.0

_numbers = itertools.count(1)
_callbacks: "weakref.WeakValueDictionary[int, Callback]" = weakref.WeakValueDictionary()
_idle_helpers: list[Jobs] = []
_exiting = threading.Event()

# Closed at the exit, so that their threads have ended before the libraries' destructors run.
open_runs: "weakref.WeakKeyDictionary[object, _native.Live]" = weakref.WeakKeyDictionary()


class Callback:
    """A function that the runtime calls by its number, for as long as this object lasts."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function
        self.number = next(_numbers)
        _callbacks[self.number] = self


def _dispatch(number: int, arguments: tuple[Any, ...]) -> None:
    callback = _callbacks.get(number)
    if callback is None:
        raise Cancelled("the run was dropped")
    callback.function(*arguments)


def _help(jobs: Jobs) -> None:
    """A helper stays, and so does what libraries keep for each thread."""

    def take_one() -> None:
        work, future = jobs.get()
        try:
            try:
                outcome = work()
            finally:
                del work  # The caller's arrays go as soon as it drops them.
                _idle_helpers.append(jobs)
            future.set_result(outcome)
        except BaseException as raised:
            future.set_exception(raised)
        del future  # Its exception's traceback holds this frame.

    while True:
        take_one()


def _in_background(work: Callable[[], Result], from_any_thread: bool = False) -> Future[Result] | None:
    """Python runs signal handlers only on its main thread, so that one alone needs to hand work to a helper."""
    if not (from_any_thread or threading.current_thread() is threading.main_thread()) or _exiting.is_set():
        return None
    try:
        jobs = _idle_helpers.pop()
    except IndexError:
        jobs = queue.SimpleQueue()
        try:
            threading.Thread(target=_help, args=(jobs,), name="sluice", daemon=True).start()
        except RuntimeError:  # The interpreter is exiting.
            return None
    future: Future[Result] = Future()
    jobs.put((work, future))
    return future


def interruptibly(
    work: Callable[[], Result], cancel: Callable[[], object], meanwhile: Callable[[], object] | None = None
) -> Result:
    """Signal handlers run meanwhile, and so does that function. If one raises, `cancel` must make `work` end soon."""
    future = None
    try:
        future = _in_background(work, meanwhile is not None)
        if meanwhile is not None:
            meanwhile() if future is not None else cancel()
        while future is not None and not _ends_within(future, SIGNAL_SECONDS):
            pass
    except BaseException:
        cancel()
        if future is not None:
            _ends_within(future, CANCEL_SECONDS)
        raise
    try:
        return work() if future is None else future.result()
    finally:
        del future  # Its exception's traceback holds this frame.


def without_delay(work: Callable[[], object]) -> None:
    """For cleaning up after Ctrl-C."""
    if (future := _in_background(work)) is None:
        work()
    else:
        _ends_within(future, CANCEL_SECONDS)


def _ends_within(future: Future[Any], seconds: float) -> bool:
    try:
        future.exception(seconds)
    except TimeoutError:
        return False
    return True


def is_exiting() -> bool:
    return _exiting.is_set()


def _stop_for_exit() -> None:
    _exiting.set()
    if _native.stop_for_exit(EXIT_SECONDS):
        for run in list(open_runs.values()):
            run.close()


_native.set_dispatch(_dispatch)
atexit.register(_stop_for_exit)
os.register_at_fork(after_in_child=_idle_helpers.clear)
