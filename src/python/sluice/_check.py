"""Tests that a pipeline's results do not depend on its schedule."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ._arguments import Arguments
from ._libraries import HOST
from ._pipeline import Pipeline
from ._run import lending
from ._schedule import Settings
from ._signal import Signal, input, stored, wire_of
from ._stage import Watch
from ._threads import interruptibly
from ._types import U8, whole_number


class CheckResult(NamedTuple):
    """True if every schedule gave the same results. `problem` is the first difference or failure, and its schedule."""

    problem: str

    def __bool__(self) -> bool:
        return not self.problem


def _comparable(x: Signal) -> Iterator[Signal]:
    """The runtime compares float32, float64 and bytes."""
    for name in x.dtype.names or ():
        yield from _comparable(x[name])
    if x.dtype.names is None:
        x = x.astype(np.float32) if x.dtype == np.float16 else x
        part = np.finfo(x.dtype).dtype if x.dtype.kind in "fc" else U8
        yield stored(wire_of(x), part, (int(np.prod(x.shape)) * x.dtype.itemsize // part.itemsize,), x)


def check(
    pipeline: Pipeline,
    *inputs: Any,
    schedules: int = 50,
    seed: int = 1,
    tolerance: float = 1e-6,
    device: str | None = None,
) -> CheckResult:
    """Runs over host arrays as one chunk, then under random chunk sizes, stream counts and modes, and compares.

    Floating-point results may differ by `tolerance` times the output's largest magnitude. By default each schedule
    gets a fresh simulated device. It also fails a Python stage that never writes its output.

    >>> def forgetful(chunk, out):
    ...     out[:] = np.cumsum(chunk)
    >>> x = sluice.input("x", np.int64)
    >>> bool(sluice.check(sluice.Pipeline([x], [sluice.stage(forgetful, x)]), np.arange(100)))
    False
    """
    given = Arguments(pipeline.inputs, inputs)
    raw = [input(port.name, port.dtype, port.shape) for port in pipeline.inputs]
    subject = Pipeline(raw, [part for each in pipeline._instantiate(raw) for part in _comparable(each)])
    subject._set_all(pipeline._parameters)
    Settings({"device": device or "simulated"}, HOST, subject._stages).wait_for_stages_libraries()
    first = whole_number("seed", seed)

    def one_schedule(number: int) -> str:
        with lending(subject._stages, given):
            return subject._native.check(given.inputs, first + number, float(tolerance), device)

    watches = {stage: Watch() for stage in subject._stages}
    with contextlib.ExitStack() as cleanup:
        for stage, watch in watches.items():
            stage.watches.append(watch)
            cleanup.callback(stage.watches.remove, watch)
        for number in range(whole_number("schedules", schedules, 1)):
            if problem := interruptibly(functools.partial(one_schedule, number), lambda: None):
                return CheckResult(problem)
    for stage, watch in watches.items():
        if watch.unwritten:
            which = f" {min(watch.unwritten)}" if watch.unwritten != {0} else ""
            return CheckResult(
                f"stage '{stage.name}' never wrote its output{which} on this input; assign to out[:], or return it"
            )
    return CheckResult("")
