"""Runs over input that arrives with time."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

import numpy.typing as npt

from . import _native
from ._arguments import Arguments
from ._files import Reader, warn
from ._fingerprint import Fingerprint
from ._libraries import LEGACY_STREAM
from ._ports import Port
from ._run import Hooks
from ._schedule import Settings
from ._signal import Parameter, setting_of
from ._threads import Callback, interruptibly, open_runs, without_delay
from ._types import whole_number

Result = TypeVar("Result")


class Subject(Protocol):
    """What a live run needs of its pipeline."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    _native: _native.Pipeline
    _stages: frozenset[Any]

    def _fingerprint(self) -> Fingerprint | None: ...
    def _update_fingerprint(self, taken: Fingerprint | None = None) -> int: ...
    def _note_own_changes(self, before: Fingerprint | None) -> None: ...


class Live:
    """What `Pipeline.start` gives. Any thread may call it, but its own callback may only cancel it or read its report.

    Leaving its `with` block finishes it, and an exception cancels it. So does dropping it before it has finished,
    with a ResourceWarning.
    """

    __module__ = "sluice"

    def __init__(
        self, pipeline: Subject, on_result: Callable[..., object], settings: Settings, hooks: Hooks, positions: bool
    ) -> None:
        """Use `Pipeline.start`."""
        outputs = pipeline.outputs

        def deliver(*given: Any) -> None:
            pairs = zip(given, outputs, strict=False)
            results = [result.view(port.dtype).reshape(-1, *port.shape) for result, port in pairs]
            on_result(*results, given[len(outputs) :]) if positions else on_result(*results)

        hooks.check()
        settings.wait_for_stages_libraries()
        self._pipeline = pipeline
        self._fingerprint = pipeline._fingerprint() if pipeline._stages else None  # Before any function is called.
        self._callback = Callback(deliver)
        self._stop = _native.Stop()
        self._final_report: _native.Report | None = None
        self._stops = (self._stop, hooks.stop or self._stop)
        options = _native.RunOptions(self._stops, 0, 0, None, hooks.resume)
        self._run = open_runs[self] = pipeline._native.start(self._callback.number, settings.native, options)

    def push(self, *pieces: Any) -> int:
        """Copies equally long pieces of all the inputs. Returns how many items it took: all, unless `overload` drops.

        It does not wait for pieces on a GPU, which are read in the order of their library's current stream.
        """
        if any(isinstance(each, Reader) for each in pieces):
            raise TypeError("push takes arrays; use run for files and sockets")
        given = Arguments(self._pipeline.inputs, pieces, stream=None)
        for port, each in zip(self._pipeline.inputs, given.inputs, strict=True):
            if isinstance(each, _native.Strided):
                raise ValueError(f"the piece of '{port.name}' is strided; give np.ascontiguousarray of it")
        try:
            if self._run.has_room(given.items or 0):  # A helper thread takes several times as long as a small push.
                return self._run.push(given.inputs, given.stream)
            return self._waiting(lambda: self._run.push(given.inputs, given.stream))
        finally:
            for stream in given.other_streams:  # What they do next must not change a piece before it is read.
                _native.order_streams(given.gpu, given.stream or LEGACY_STREAM, stream)

    def skip(self, items: int) -> None:
        """Says that input was lost. Its items are absent, and later positions stay true."""
        self._waiting(lambda: self._run.skip(whole_number("items", items)))

    def flush(self) -> None:
        """Sends what has been pushed now, without waiting for `max_delay` or for its results."""
        self._run.flush()

    def snapshot(self) -> None:
        """The same, and each summary has an item for all the input so far."""
        self._run.snapshot()

    def set(self, parameter: Parameter, value: npt.ArrayLike) -> int:
        """Changes a parameter for this run alone. Returns the position of the first input item that gets the value."""
        return self._run.set(*setting_of(parameter, value))

    def checkpoint(self) -> bytes:
        """Waits until all that was pushed has been delivered, and returns the bytes for `resume=`."""
        return self._saved_by(self._run.checkpoint)

    def suspend(self) -> bytes:
        """Takes a checkpoint and ends the run. Unlike `finish`, it delivers nothing that the resumed run will."""
        checkpoint = self._saved_by(self._run.suspend)
        self._close()
        warn(self.report.warnings)
        return checkpoint

    def finish(self) -> _native.Report:
        """Ends the input, and waits until every result has gone to the callback."""
        if self._final_report is None or self._stop.requested:
            self._waiting(self._run.finish)
            self._close()
            warn(self.report.warnings)
        return self.report

    def cancel(self) -> None:
        """Stops the run and returns at once. A callback that is running is the last."""
        if self._final_report is None:
            self._stop.request()

    @property
    def report(self) -> _native.Report:
        """What the run has done so far."""
        return self._final_report or self._run.report()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        try:
            if raised is None and not self._stop.requested:
                self.finish()
        except BaseException as failure:
            raised = failure
            raise
        finally:
            self.cancel()
            if self._final_report is None:
                without_delay(self._close) if isinstance(raised, KeyboardInterrupt) else self._waiting(self._close)
            del raised

    def __del__(self) -> None:
        if hasattr(self, "_run") and self._final_report is None and not any(each.requested for each in self._stops):
            message = "a live run was dropped before it was finished, so results may be lost; use finish() or with"
            warnings.warn(message, ResourceWarning, stacklevel=2, source=self)

    def _saved_by(self, save: Callable[[], bytes]) -> bytes:
        self._pipeline._update_fingerprint(self._fingerprint)
        checkpoint = self._waiting(save)
        self._pipeline._note_own_changes(self._fingerprint)
        return checkpoint

    def _waiting(self, work: Callable[[], Result]) -> Result:
        return interruptibly(work, self.cancel)

    def _close(self) -> None:
        self._final_report = self.report
        self._run.close()
