"""Resumes the checkpoints of earlier lowerings, with the stages that made them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._definition import Call, evaluate, results_of
from ._files import Reader
from ._ports import Port
from ._signal import Signal, input
from ._types import DType


def defined_again(outputs: Sequence[Signal], argument_again: Callable[[Any], Any]) -> list[Signal]:
    """The same calls on the same inputs, under the lowering that is set."""

    def of_call(call: Call) -> Sequence[Signal]:
        return results_of(call.function, list(map(argument_again, call.args)), call.kwargs)

    return evaluate(outputs, lambda leaf: leaf, of_call)


def _converted(raw: Signal, dtype: DType, scaling: tuple[float, float] | None) -> Signal:
    if raw.dtype == dtype or scaling is None or dtype.kind not in "fc":
        return raw.astype(dtype)
    zero, full_scale = scaling
    values = raw.astype(np.result_type(dtype, np.float32))
    return ((values - (complex(zero, zero) if dtype.kind == "c" else zero)) * (1 / full_scale)).astype(dtype)


def with_conversions(ports: Sequence[Port], readers: dict[int, Reader]) -> tuple[list[Signal], list[Signal]]:
    """In version 1, maps in front of a pipeline converted the values of files. These are their inputs and results."""
    raw, converted = [], []
    for index, port in enumerate(ports):
        reader = readers.get(index)
        raw.append(input(port.name, reader.dtype if reader else port.dtype, port.shape))
        converted.append(_converted(raw[-1], port.dtype, reader._scaling if reader else None))
    return raw, converted
