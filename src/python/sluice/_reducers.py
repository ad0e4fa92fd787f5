"""The reducers. Their kernels take float32, float64 and int64, so each says how other types get there and back."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import _native
from ._definition import lowers_as_at_first
from ._math import floating_type, maximum
from ._signal import Signal, require_stream, stored, wire_of
from ._types import BOOL, F32, F64, I64, U64, DType, Shape


class Fold(NamedTuple):
    """A signal, made ready for a reducer's kernel."""

    values: Signal
    reducer: _native.Reducer
    total_type: DType  # Of what the kernel gives for each value.
    finish: Callable[[Signal], Signal]

    def wire(self, *outer: int) -> _native.Wire:
        """Its values with those sizes in front and the rest as one axis. A complex one counts as two."""
        dtype = np.finfo(self.values.dtype).dtype if self.values.dtype.kind == "c" else self.values.dtype
        count = math.prod(self.values.shape) * self.values.dtype.itemsize // dtype.itemsize
        return wire_of(self.values, (*outer, count // math.prod(outer)), dtype)

    def result(self, wire: _native.Wire, shape: Shape, *others: Signal) -> Signal:
        return self.finish(stored(wire, self.total_type, shape, self.values, *others))


class Reducer:
    """Says how values are reduced, for `reduce`, `scan`, `runs` and their kin. `reducer(x)` is `reduce(x, reducer)`.

    Results have NumPy's types. Sums are kept in 64 bits, and the reducers that compare pass over NaNs. With no
    other value `min` and `max` give NaN, and over a whole stream of integers with no values they fail.

    >>> x = sluice.input("x", np.uint8, shape=2)
    >>> sluice.Pipeline([x], [sluice.mean(x)]).run(np.uint8([[1, 10], [2, 30]]))
    array([ 1.5, 20. ])
    """

    __module__ = "sluice"

    def __init__(self, name: str, gain: float = 1, feedback: float = 0) -> None:
        """Use `sum`, `mean`, `min`, `max`, `argmin`, `argmax` or `one_pole`."""
        self.name = name
        self._pole = (gain, feedback)

    def __call__(self, x: Signal) -> Signal:
        from ._reductions import reduce

        return reduce(x, self)

    def __repr__(self) -> str:
        return f"sluice.{self.name}{self._pole if self.name == 'one_pole' else ''}"

    _identity = __repr__


sum = Reducer("sum")
mean = Reducer("mean")
min = Reducer("min")
max = Reducer("max")
argmin = Reducer("argmin")
argmax = Reducer("argmax")


def one_pole(gain: float, feedback: float) -> Reducer:
    """For `scan`: the filter `y[n] = gain * x[n] + feedback * y[n - 1]`."""
    return Reducer("one_pole", float(gain), float(feedback))


def _adding(x: Signal, reducer: Reducer, wide: bool) -> Fold:
    native = _native.Reducer(_native.ReducerKind[reducer.name], *reducer._pole)
    if x.dtype.kind in "biu" and reducer.name == "sum":
        return Fold(x.astype(I64), native, U64 if x.dtype.kind == "u" else I64, lambda total: total)
    result = F64 if x.dtype.kind in "biu" else floating_type(x.dtype) if x.dtype.kind == "V" else x.dtype
    kernels = np.result_type(result, F64 if wide or reducer.name == "one_pole" else F32)
    return Fold(x.astype(kernels), native, kernels, lambda total: total.astype(result))


def _comparing(x: Signal, reducer: Reducer, wide: bool, marks_nothing: bool) -> Fold:
    """The kernels find the greatest value, so for the least the order is reversed."""
    if x.dtype.kind not in "biuf":
        raise TypeError(f"{reducer.name} compares real numbers, but '{x.name}' holds {x.dtype}")
    dtype = x.dtype

    def ordered(values: Signal) -> Signal:
        return values if reducer.name.endswith("max") else -values if dtype.kind == "f" else ~values

    def unsigned(values: Signal) -> Signal:
        return values ^ np.iinfo(I64).min if dtype == U64 else values

    def restored(total: Signal) -> Signal:
        if dtype.kind != "f" and dtype.itemsize < 8:  # The total of no values is the lowest int64.
            total = maximum(total, 0 if dtype == BOOL else int(np.iinfo(dtype).min))
        return ordered(unsigned(total).astype(dtype))

    kernels = np.result_type(dtype, F64 if wide else F32) if dtype.kind == "f" else I64
    values = unsigned(ordered(x).astype(kernels))
    indexed = np.dtype([("index", I64), ("value", kernels)], align=True)
    with_index = _native.Reducer(_native.ReducerKind.argmax, 1, 0)
    if reducer.name.startswith("arg"):
        return Fold(values, with_index, indexed, lambda best: best["index"])
    # Records are not counted across ranges, and any int64 may be a value, so only an index shows that there were none.
    if marks_nothing and dtype.itemsize == 8 and wire_of(values).follows_records and not lowers_as_at_first():
        return Fold(values, with_index, indexed, lambda best: restored(best["value"]))
    return Fold(values, _native.Reducer(_native.ReducerKind.maximum, 1, 0), kernels, restored)


def needs_values(x: Signal, reducer: Reducer) -> bool:
    return reducer.name in ("min", "max") and x.dtype.kind != "f"


def fold_of(x: Signal, reducer: Reducer, stage: str, takes: str, wide: bool = False) -> Fold:
    """With `wide`, the stage has no kernels for float32."""
    if not isinstance(reducer, Reducer) or reducer.name not in takes.split():
        listed = ", ".join(f"sluice.{name}" for name in takes.split())
        raise TypeError(f"{stage} takes one of {listed} as its reducer, not {reducer!r}")
    if reducer.name in ("sum", "mean", "one_pole"):
        return _adding(require_stream(x), reducer, wide)
    return _comparing(require_stream(x), reducer, wide, stage == "reduce" and needs_values(x, reducer))
