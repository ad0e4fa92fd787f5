"""A signal with its reducer, and the form in which the checkpoints of unfused pipelines hold its totals."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import _native
from ._definition import Lowering, fuses, lowering
from ._math import floating_type, maximum
from ._signal import Signal, input_of, stored, wire_of
from ._types import BOOL, F32, F64, I64, U64, DType, Shape


class Fold(NamedTuple):
    values: Signal
    reducer: _native.Reducer
    total_type: DType  # Of what the stage gives for each value.
    finish: Callable[[Signal], Signal]

    def input(self, *outer: int) -> _native.Input:
        """Its values with those sizes in front and the rest as one axis. Unfused, a complex one counts as two."""
        dtype = self.values.dtype if fuses() or self.values.dtype.kind != "c" else np.finfo(self.values.dtype).dtype
        count = math.prod(self.values.shape) * self.values.dtype.itemsize // dtype.itemsize
        return input_of(self.values, (*outer, count // math.prod(outer)), dtype)

    def result(self, wire: _native.Wire, shape: Shape, *others: Signal) -> Signal:
        return self.finish(stored(wire, self.total_type, shape, self.values, *others))


def indexed(dtype: DType) -> DType:
    return np.dtype([("index", I64), ("value", dtype)], align=True)


def unfused_fold(x: Signal, name: str, pole: tuple[float, float], stage: str) -> Fold:
    """Its totals are float32, float64 or int64. One that compares holds the greatest value, so for the least the order
    is reversed."""
    dtype, floating = x.dtype, F64 if stage.endswith(("by_key", "runs")) or name == "one_pole" else F32
    if not name.endswith(("min", "max")):
        native = _native.Reducer(_native.ReducerKind[name], *pole)
        if dtype.kind in "biu" and name == "sum":
            return Fold(x.astype(I64), native, U64 if dtype.kind == "u" else I64, lambda total: total)
        result = F64 if dtype.kind in "biu" else floating_type(dtype) if dtype.kind == "V" else dtype
        totals = np.result_type(result, floating)
        return Fold(x.astype(totals), native, totals, lambda total: total.astype(result))

    def ordered(values: Signal) -> Signal:
        return values if name.endswith("max") else -values if dtype.kind == "f" else ~values

    def unsigned(values: Signal) -> Signal:
        return values ^ np.iinfo(I64).min if dtype == U64 else values

    def restored(total: Signal) -> Signal:
        if dtype.kind != "f" and dtype.itemsize < 8:  # The total of no values is the lowest int64.
            total = maximum(total, 0 if dtype == BOOL else int(np.iinfo(dtype).min))
        return ordered(unsigned(total).astype(dtype))

    totals = np.result_type(dtype, floating) if dtype.kind == "f" else I64
    values = unsigned(ordered(x).astype(totals))
    with_index = _native.Reducer(_native.ReducerKind.argmax, 1, 0)
    if name.startswith("arg"):
        return Fold(values, with_index, indexed(totals), lambda best: best["index"])
    if (
        stage == "reduce"
        and dtype in (I64, U64)
        and lowering.get() != Lowering.FIRST
        and wire_of(values).follows_records
    ):
        return Fold(values, with_index, indexed(totals), lambda best: restored(best["value"]))
    return Fold(values, _native.Reducer(_native.ReducerKind.max, 1, 0), totals, restored)
