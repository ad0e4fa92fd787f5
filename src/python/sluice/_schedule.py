"""The keywords that say how a pipeline runs."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypedDict

from . import _native
from ._cuda_libraries import import_finder
from ._libraries import HOST
from ._stage import PythonStage
from ._types import choice, whole_number

WHOLE = 2**64 - 1


class Schedule(TypedDict, total=False):
    """They change the speed and not the answer. Times are in seconds, and None leaves the choice to sluice."""

    device: str | None
    chunk: int | Literal["whole"] | None
    streams: int | None
    mode: Literal["auto", "streams", "graph", "mapped"] | None
    slots: int | None
    threads: int | None
    memory: int | None
    max_delay: float | None
    overload: Literal["block", "drop", "fail"] | None
    timeout: float | None
    spin: float | None
    observe: Literal["counters", "timing", "trace"] | None
    checkpoint_every: float | None


class CheckpointInfo(NamedTuple):
    """The position of the next input item, and how many items each output had by then."""

    position: int
    outputs: list[int]


def inspect_checkpoint(checkpoint: bytes) -> CheckpointInfo:
    """Raises ValueError if the bytes are no checkpoint, or are damaged."""
    return CheckpointInfo(*_native.inspect_checkpoint(bytes(memoryview(checkpoint))))


def gpus() -> list[str]:
    """The GPUs that this build can use, by the names that `device=` takes."""
    return _native.gpus()


@functools.cache
def _has_gpu() -> bool:
    return bool(gpus())


def _seconds(name: str, given: Any) -> float:
    if not isinstance(given, int | float) and not hasattr(given, "__float__"):
        raise TypeError(f"{name} is a number of seconds, not {given!r}")
    if not 0 <= given <= math.inf:
        raise ValueError(f"{name} is {given}; it must be 0 or more")
    return float(given)


_CONVERSIONS: dict[str, Callable[[str, Any], object]] = {
    "chunk": lambda name, given: WHOLE if isinstance(given, str) and given == "whole" else whole_number(name, given),
    **dict.fromkeys(("streams", "slots", "threads"), lambda name, given: whole_number(name, given, 0, 2**32 - 1)),
    "memory": whole_number,
    **dict.fromkeys(("max_delay", "timeout", "spin", "checkpoint_every"), _seconds),
    "overload": lambda name, given: choice(name, given, _native.Overload),
    "observe": lambda name, given: choice(name, given, _native.Observe),
}


def device_for(asked: object, arrays_gpu: int, stages: Iterable[PythonStage]) -> str:
    """Device arrays choose their GPU, and a Python stage whose library cannot use one chooses the CPU."""
    device = "auto" if asked is None else str(asked)
    if device == "auto" and arrays_gpu != HOST:
        device = f"cuda:{arrays_gpu}"
    for stage in stages:
        if device.startswith("cuda") and (reason := stage.library.why_no_gpu()):
            raise ValueError(f"stage '{stage.name}' cannot run on {device}: {reason}")
        if device == "auto" and _has_gpu() and stage.library.why_no_gpu():
            device = "cpu"
    return device


class Settings:
    """A schedule for the runtime. A pipeline keeps its latest, and what it has learnt of runs under it."""

    def __init__(self, keywords: Schedule, arrays_gpu: int, stages: Iterable[PythonStage]) -> None:
        self.keywords = keywords
        self.arrays_gpu = arrays_gpu
        self.quick_items = -1  # A run of so many has ended too soon to need Ctrl-C.
        self.native = _native.Schedule()
        for name, given in keywords.items():
            if name not in Schedule.__annotations__:
                raise TypeError(
                    f"'{name}' is no keyword of a schedule, which has {', '.join(Schedule.__annotations__)}"
                )
            if given is not None and name in _CONVERSIONS:
                setattr(self.native, name, _CONVERSIONS[name](name, given))
        self.device = device = device_for(keywords.get("device"), arrays_gpu, stages)
        self.native.set_device(device)
        self.native.set_mode(str(keywords.get("mode") or "auto"))
        on_gpu = device.startswith("cuda") or device == "auto"
        if on_gpu and _native.has_cuda:
            import_finder()
        self._libraries = {stage.library for stage in stages if on_gpu and _has_gpu()}

    def wait_for_stages_libraries(self) -> None:
        """A stage's own arrays, such as a model's weights, may still be being written on the caller's stream."""
        for library in self._libraries:
            library.wait_for_current_stream()
