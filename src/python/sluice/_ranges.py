"""A run whose ranges go to the workers of an executor."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import os
import queue
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from typing import Any

import numpy as np

from . import _native, _run
from ._arguments import Arguments
from ._errors import Cancelled, RunError, describe
from ._files import Reader, blocking
from ._lazy import LazyInput
from ._libraries import HOST
from ._mapped import memmap_under
from ._overlap import require_separate
from ._schedule import Schedule, Settings
from ._threads import SIGNAL_SECONDS, interruptibly
from ._types import whole_number
from ._worker import Excerpt, Job, MappedFile, RangeResult, SharedOutput, Splittable, Task

USUAL_RANGES = 64  # An executor does not say how many workers it has, and so many keep any few of them evenly busy.
MOST_RANGES = 1 << 20
MOST_RANGE_BYTES = 1 << 30
MOST_SENT_BYTES = 64 << 20  # Of a range's arrays and results, which pass through the executor.


def check_keywords(executor: object, others: dict[str, object]) -> None:
    if executor is None:
        raise TypeError("ranges= is for a run with executor=")
    if not isinstance(executor, Executor):
        hint = "; a Dask client has get_executor()" if hasattr(executor, "get_executor") else ""
        raise TypeError(f"executor is a concurrent.futures.Executor, not {type(executor).__name__}{hint}")
    for keyword in (keyword for keyword, given in others.items() if given is not None):
        raise ValueError(f"a run that is split over an executor takes no {keyword}=")


def _for_workers(given: Arguments, index: int) -> Any:
    """What they open for an input, or None if they must be sent its items."""
    end = given.ends[index]
    if isinstance(end, Reader):
        return copy.copy(end)
    if end is None:
        lazy = (each for each in given.streamed if isinstance(each, LazyInput))
        return next(each.array for each in lazy if each.source is given.inputs[index])
    under = memmap_under(end)
    if under is None or under.mode == "c" or not os.path.isfile(under.filename or "") or end.size == 0:
        return None
    under.flush()
    return MappedFile(end, under)


class _SplitRun:
    """No variable holds an output, since a traceback would then keep its unfinished file."""

    def __init__(self, pipeline: Splittable, given: Arguments, schedule: Schedule, hooks: _run.Hooks) -> None:
        self._pipeline, self._given, self._hooks = copy.copy(pipeline), given, hooks  # A later `set` must not reach it.
        self._check(schedule)
        self._items = _native.items_to_split(pipeline._native, given.inputs, given.outputs)
        self._before = _native.items_before_range(pipeline._native)
        inputs = [_for_workers(given, index) for index in range(len(given.inputs))]
        outputs = [self._shared(index) for index in range(len(given.outputs))]
        self._job = Job(self._pipeline, inputs, outputs, schedule)
        self._sent_inputs = [index for index, each in enumerate(inputs) if each is None]
        self._sent_outputs = [k for k, port in enumerate(pipeline.outputs) if port.kind == "fixed" and not outputs[k]]
        self._written_bytes = [0] * len(outputs)

    def _check(self, schedule: Schedule) -> None:
        """It leaves CUDA alone, since a pool may have yet to fork its workers."""
        given, ports = self._given, (*self._pipeline.inputs, *self._pipeline.outputs)
        self._hooks.check()
        Settings({**schedule, "device": "cpu"}, HOST, ()).native.set_device(str(schedule.get("device") or "auto"))
        _native.split(self._pipeline._native, 0, 1)
        for index, kind in enumerate([type(each) for each in (*given.inputs, *given.outputs)]):
            end, is_output = given.ends[index], index >= len(given.inputs)
            which = f"{'output' if is_output else 'input'} '{ports[index].name}'"
            if kind is _native.DeviceArray:
                raise ValueError(f"{which} is on this process's GPU, where workers cannot reach it")
            earlier = (each for each in given.ends[:index] if isinstance(each, np.ndarray))
            if is_output and isinstance(end, np.ndarray) and any(np.may_share_memory(end, each) for each in earlier):
                raise ValueError(f"{which} overlaps another array, which a range may still need")
        require_separate(ports, given.ends, len(given.inputs))

    def _shared(self, output: int) -> SharedOutput | None:
        if self._pipeline.outputs[output].kind != "fixed" or type(self._given.outputs[output]) is not _native.Writer:
            return None
        invitation = _native.invite_to_parts(self._given.outputs[output])
        return SharedOutput(self._given.results[output]._for_other_processes(), invitation) if invitation else None

    def _usual_count(self) -> int:
        """Fewer for a small input, where a task's own cost counts, and for one that is mostly history."""
        pipeline = self._pipeline
        read = [self._items * port.dtype.itemsize * math.prod(port.shape) for port in pipeline.inputs]
        sent = sum(read[index] for index in self._sent_inputs)
        for index in self._sent_outputs:
            port = pipeline.outputs[index]
            sent += pipeline.output_items(index, self._items) * port.dtype.itemsize * math.prod(port.shape)
        worthwhile = min(USUAL_RANGES, 1 << math.isqrt(sum(read) >> 16).bit_length())
        count = max(worthwhile, -(-sum(read) // MOST_RANGE_BYTES), -(-sent // MOST_SENT_BYTES))
        return max(min(count, self._items // (2 * self._before + 1)), 1)

    def _task(self, own: range) -> Task:
        needed = range(max(own.start - self._before, 0), own.stop)
        excerpts = {index: Excerpt(self._given.ends[index], needed) for index in self._sent_inputs}
        return Task(self._job, own, needed, excerpts)

    def _results(self, executor: Executor, ranges: Sequence[range], at_once: int) -> Generator[RangeResult, None, None]:
        """In order. Any range's failure ends it at once."""
        futures: dict[int, Future[RangeResult]] = {}
        ended: queue.SimpleQueue[int] = queue.SimpleQueue()
        submitted = 0
        try:
            for wanted in range(len(ranges)):
                while True:
                    if self._hooks.stop is not None and self._hooks.stop.requested:
                        raise Cancelled("the run was cancelled")
                    if ended.empty() and submitted < min(wanted + at_once, len(ranges)):
                        with _blaming(ranges[submitted]):
                            futures[submitted] = executor.submit(self._task(ranges[submitted]))
                        futures[submitted].add_done_callback(functools.partial(lambda k, _: ended.put(k), submitted))
                        submitted += 1
                    elif wanted in futures and futures[wanted].done():
                        break
                    else:
                        with contextlib.suppress(queue.Empty):
                            if (index := ended.get(timeout=SIGNAL_SECONDS)) in futures:
                                _result_of(futures[index], ranges[index])
                yield _result_of(futures.pop(wanted), ranges[wanted])
        finally:
            for each in futures.values():
                each.cancel()

    def _store(self, output: int, own: bytes) -> None:
        given, shared = self._given, self._job.outputs[output]
        if shared is not None:
            _native.take_over_part(given.outputs[output], shared.invitation, own)
        elif isinstance(given.outputs[output], np.ndarray):
            first = self._written_bytes[output]
            self._written_bytes[output] += len(own)
            given.outputs[output].reshape(-1).view(np.uint8)[first : first + len(own)] = np.frombuffer(own, np.uint8)
        elif own:
            blocking(lambda stop: _native.append(given.outputs[output], own, stop))

    def run(self, executor: Executor, asked: int | None) -> _native.Report:
        start, given = time.perf_counter(), self._given
        count = self._usual_count() if asked is None else whole_number("ranges", asked, 1, MOST_RANGES)
        ranges = [range(*each) for each in _native.split(self._pipeline._native, self._items, count)]
        ranges = [each for each in ranges if each] or ranges[-1:]
        is_bounded = asked is None and (self._sent_inputs or self._sent_outputs)
        results = self._results(executor, ranges, USUAL_RANGES if is_bounded else len(ranges))
        partials = []
        with contextlib.ExitStack() as cleanup:
            progress = cleanup.enter_context(_run.showing_progress(given, self._hooks.progress))
            for each in given.streamed:
                if not isinstance(each, LazyInput):
                    cleanup.enter_context(each.running())
            for own, result in zip(ranges, cleanup.enter_context(contextlib.closing(results)), strict=True):
                partials.append((result.report, result.partial))
                with _blaming(own):
                    for index, port in enumerate(self._pipeline.outputs):
                        if port.kind == "fixed":
                            self._store(index, result.outputs[index])
                    if progress is not None:
                        progress.function(own.stop)
            return self._join(partials, time.perf_counter() - start)

    def _join(self, partials: list[tuple[_native.Report, bytes]], seconds: float) -> _native.Report:
        """Only stages that follow a summary run here, so this process takes no GPU unless they may need it."""
        pipeline, given = self._pipeline, self._given
        merges = any(port.kind != "fixed" for port in pipeline.outputs)
        needs_gpu = merges and partials[0][0].device.startswith("cuda") and pipeline._has_own_code()
        settings = Settings({"device": "auto" if needs_gpu else "cpu"}, HOST, pipeline._stages)
        interrupt = _native.Stop()
        options = _native.RunOptions([interrupt, self._hooks.stop or interrupt], 0, 0, None, None)
        return interruptibly(
            lambda: _native.join_ranges(pipeline._native, partials, seconds, given.outputs, settings.native, options),
            interrupt.request,
        )


def _failure(own: range, cause: BaseException) -> RunError:
    where = f"the range of items {own.start} to {own.stop}"
    if isinstance(cause, RunError):
        return RunError(f"{where} failed: {cause}", where, cause.position)
    return RunError(f"{where} failed: {describe(cause)}", where, own.start)


@contextlib.contextmanager
def _blaming(own: range) -> Iterator[None]:
    try:
        yield
    except Exception as cause:
        raise _failure(own, cause) from cause


def _result_of(future: Future[RangeResult], own: range) -> RangeResult:
    with _blaming(own):  # The executor may have cancelled it.
        cause = future.exception()
    if cause is not None:
        raise _failure(own, cause) from cause
    return future.result()


def run(
    pipeline: Splittable,
    given: Arguments,
    schedule: Schedule,
    hooks: _run.Hooks,
    executor: Executor,
    ranges: int | None,
) -> _native.Report:
    """Like `_run.run`, it leaves the files to be committed."""
    return _SplitRun(pipeline, given, schedule, hooks).run(executor, ranges)
