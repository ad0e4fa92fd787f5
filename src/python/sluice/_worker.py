"""What an executor's worker does for one range of a run."""

from __future__ import annotations

import contextlib
import errno
import functools
import itertools
import os
import socket
import threading
import uuid
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from . import _native, _run
from ._arguments import Arguments
from ._files import Writer
from ._lazy import CalledOutput
from ._libraries import HOST
from ._ports import Port
from ._schedule import Schedule, Settings, gpus
from ._stage import PythonStage
from ._values import Array

KEPT_SECONDS = 2.0  # For so long after a range, a worker keeps the run's open files, memory and kernels for another.


class Splittable(Protocol):
    """What a split run needs of a `Pipeline`."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    _native: _native.Pipeline
    _stages: frozenset[PythonStage]

    def output_items(self, output: int, input_items: int) -> int: ...
    def _has_own_code(self) -> bool: ...
    def _measure(self, given: Arguments, /) -> None: ...
    def _length(self, output: int, items: int | None, /) -> int | None: ...


class Excerpt:
    """Some items of an array, which stand for the whole of it as a lazy one."""

    def __init__(self, array: Array, items: range) -> None:
        self.shape, self.dtype = array.shape, array.dtype
        self._values, self._first = array[items.start : items.stop], items.start

    def __getitem__(self, items: slice) -> Array:
        return self._values[items.start - self._first : items.stop - self._first]


class MappedFile:
    """Where an array lies in the file of an `np.memmap`."""

    def __init__(self, array: Array, under: np.memmap[Any, Any]) -> None:
        self._path = os.fspath(under.filename or "")
        self._offset = array.ctypes.data - under.ctypes.data + under.offset
        self._shape, self._dtype, self._strides = array.shape, array.dtype, array.strides

    def open(self) -> Array:
        return np.ndarray(self._shape, self._dtype, np.memmap(self._path, mode="r"), self._offset, self._strides)


class SharedOutput(NamedTuple):
    """A file of which each worker writes its own part."""

    writer: Writer
    invitation: bytes


class _Collected(CalledOutput):
    def __init__(self) -> None:
        self.pieces: list[Array] = []

    def take(self, items: Array) -> None:
        self.pieces.append(items.reshape(-1).view(np.uint8))


class RangeResult(NamedTuple):
    report: _native.Report
    partial: bytes  # Its records and summaries.
    # For each output: what it could not write of a shared one, or else its items if their rate is fixed.
    outputs: list[bytes]


class Job:
    """What all the ranges of a run have in common."""

    def __init__(
        self, pipeline: Splittable, inputs: Sequence[Any], outputs: Sequence[SharedOutput | None], schedule: Schedule
    ) -> None:
        self.key = uuid.uuid4().hex
        self.version = _native.version
        self.pipeline = pipeline
        self.inputs = inputs  # None for an array, of which each task brings an excerpt.
        self.outputs = outputs
        self.schedule = schedule

    @functools.cached_property
    def settings(self) -> Settings:
        settings = Settings(self.schedule, HOST, self.pipeline._stages)
        if settings.device in ("auto", "cuda") and len(gpus()) > 1:
            settings.native.take_gpu_of_place(_place_on_machine()[0])
        return settings


@functools.cache
def _place_on_machine() -> tuple[int, socket.socket]:
    """The lowest number that no other worker with the same GPUs holds. A worker holds it until it dies, as the name of
    a socket that has no file and never listens."""
    visible = zlib.crc32(os.environb.get(b"CUDA_VISIBLE_DEVICES", b""))
    holder = socket.socket(socket.AF_UNIX)
    for place in itertools.count():
        try:
            holder.bind(f"\0sluice-worker-{os.getuid()}-{visible}-{place}")
            break
        except OSError as failed:
            if failed.errno != errno.EADDRINUSE:
                raise
    return place, holder


_kept: dict[str, tuple[Job, threading.Timer]] = {}


def _keep(job: Job) -> None:
    timer = threading.Timer(KEPT_SECONDS, _kept.pop, (job.key, None))
    timer.daemon = True
    _kept[job.key] = job, timer
    with contextlib.suppress(RuntimeError):  # The interpreter is exiting.
        timer.start()


def _take(given: Job) -> Job:
    """The copy that an earlier range has used, if there is one. Other runs give up their memory now."""
    found = given
    for key in list(_kept):
        job, timer = _kept.pop(key, (given, None))
        found = job if key == given.key else found
        if timer is not None:
            timer.cancel()
    return found


class Task:
    """It may be run more than once, and writes the same bytes each time."""

    __name__ = "sluice"  # What an executor calls it.

    def __init__(self, job: Job, own: range, needed: range, excerpts: dict[int, Excerpt]) -> None:
        self._job, self._own, self._needed, self._excerpts = job, own, needed, excerpts

    def __call__(self) -> RangeResult:
        if self._job.version != _native.version:
            raise ValueError(f"the worker has sluice {_native.version}, and the caller has {self._job.version}")
        job = _take(self._job)
        result = self._run(job)
        _keep(job)
        return result

    def _run(self, job: Job) -> RangeResult:
        pipeline = job.pipeline
        inputs = [self._excerpts.get(index, each) for index, each in enumerate(job.inputs)]
        inputs = [each.open() if isinstance(each, MappedFile) else each for each in inputs]
        given = Arguments(pipeline.inputs, inputs, for_run=True, needed=self._needed)
        pipeline._measure(given)
        for index, (port, shared) in enumerate(zip(pipeline.outputs, job.outputs, strict=True)):
            if shared is None:
                given.add_output(port, None, _Collected() if port.kind == "fixed" else None)
            else:
                length = pipeline._length(index, given.items)
                given.outputs.append(shared.writer._sink(port.dtype, port.shape, length, True, shared.invitation))
                given.results.append(shared)
        own = (self._own.start, self._own.stop)
        call = functools.partial(
            _native.run_range, pipeline._native, own, given.inputs, given.outputs, job.settings.native
        )
        report, partial = _run.with_hooks(call, given, job.settings, pipeline._stages, _run.Hooks())
        outputs = [
            _native.leave_part(sink) if isinstance(result, SharedOutput) else b"".join(getattr(result, "pieces", ()))
            for sink, result in zip(given.outputs, given.results, strict=True)
        ]
        return RangeResult(report, partial, outputs)


os.register_at_fork(after_in_child=_place_on_machine.cache_clear)
