"""The reducers, and the type in which each takes its values."""

from typing import overload

import numpy as np

from . import _native
from ._definition import fuses
from ._fold import Fold, indexed, unfused_fold
from ._math import floating_type, where
from ._signal import Signal, implementations, require_stream
from ._types import BOOL, F16, F32, F64, I64, U8, U64, Shape, whole_number

PLAIN = "sum mean var std min max first last count"  # What every stage takes.
WITH_INDICES = f"{PLAIN} argmin argmax"


class Reducer:
    """Says how values are reduced, for `reduce`, `scan`, `runs` and their kin. `reducer(x)` is `reduce(x, reducer)`.

    Results have NumPy's types. Sums are kept in 64 bits, and the reducers that compare pass over NaNs, as do `first`,
    `last` and `count`. With no other value `min`, `max`, `first` and `last` give NaN, and over a whole stream of
    integers with no values they fail.

    >>> x = sluice.input("x", np.uint8, shape=2)
    >>> sluice.Pipeline([x], [sluice.mean(x)]).run(np.uint8([[1, 10], [2, 30]]))
    array([ 1.5, 20. ])
    """

    __module__ = "sluice"

    def __init__(self, name: str, gain: float = 1, feedback: float = 0) -> None:
        """Use `sum`, `mean`, `var`, `std`, `min`, `max`, `argmin`, `argmax`, `first`, `last`, `count` or `one_pole`."""
        self.name = name
        self._pole = (gain, feedback)

    def __call__(self, x: Signal) -> Signal:
        return implementations["reduce"](x, self)

    def __repr__(self) -> str:
        return f"sluice.{self.name}{self._pole if self.name == 'one_pole' else ''}"

    _identity = __repr__


class Spread(Reducer):
    """`var` and `std` divide by the count less `ddof`, which is 0 as in NumPy. `var(ddof=1)` is pandas' reducer.

    >>> x = sluice.input("x", np.float64)
    >>> sluice.Pipeline([x], [sluice.var(x), sluice.var(x, ddof=1)]).run(1e9 + np.array([1, 3]))
    (array(1.), array(2.))
    """

    def __init__(self, name: str, ddof: int = 0) -> None:
        super().__init__(name)
        self.ddof = whole_number("ddof", ddof, 0, 2**32 - 1)

    @overload
    def __call__(self, x: Signal, *, ddof: int | None = None) -> Signal: ...
    @overload
    def __call__(self, *, ddof: int) -> Reducer: ...
    def __call__(self, x: Signal | None = None, *, ddof: int | None = None) -> Signal | Reducer:
        chosen = self if ddof is None else Spread(self.name, ddof)
        return chosen if x is None else Reducer.__call__(chosen, x)

    def __repr__(self) -> str:
        return f"sluice.{self.name}{f'(ddof={self.ddof})' if self.ddof else ''}"

    _identity = __repr__


sum = Reducer("sum")
mean = Reducer("mean")
var = Spread("var")
std = Spread("std")
first = Reducer("first")
last = Reducer("last")
count = Reducer("count")
min = Reducer("min")
max = Reducer("max")
argmin = Reducer("argmin")
argmax = Reducer("argmax")


def one_pole(gain: float, feedback: float) -> Reducer:
    """For `scan`: the filter `y[n] = gain * x[n] + feedback * y[n - 1]`."""
    return Reducer("one_pole", float(gain), float(feedback))


def _fused(x: Signal, reducer: Reducer, wide: bool) -> Fold:
    """With `wide`, the stage takes numbers of 64 bits alone."""
    kind = x.dtype.kind
    if reducer.name == "count":  # Its stage reads floats, of which only the NaNs matter.
        x = x if kind == "f" else where(x == x, np.float32(0), np.float32(np.nan))  # noqa: PLR0124
        result, kernels = I64, floating_type(x.dtype)
    elif reducer.name in ("first", "last") and kind in "biu":
        result, kernels = x.dtype, I64
    elif reducer.name.endswith(("min", "max")):
        result, kernels = x.dtype, {BOOL: U8, F16: F32}.get(x.dtype, x.dtype)
    elif kind in "biu":
        result, kernels = (U64 if kind == "u" else I64, I64) if reducer.name == "sum" else (F64, F64)
    else:
        result, kernels = floating_type(x.dtype) if kind == "V" else x.dtype, floating_type(x.dtype)
    if wide:
        kernels = np.result_type(kernels, F64) if kernels.kind in "fc" else U64 if kernels == U64 else I64
    native = _native.Reducer(_native.ReducerKind[reducer.name], *reducer._pole, getattr(reducer, "ddof", 0))
    if reducer.name.startswith("arg"):
        return Fold(x.astype(kernels), native, indexed(kernels), lambda best: best["index"])
    total_type = result if (result, kernels) == (U64, I64) or reducer.name == "count" else kernels
    if isinstance(reducer, Spread):
        result, total_type = np.finfo(result).dtype, np.finfo(kernels).dtype
    return Fold(x.astype(kernels), native, total_type, lambda total: total.astype(result))


def fold_of(x: Signal, reducer: Reducer, stage: str, takes: str) -> Fold:
    if isinstance(reducer, Reducer) and reducer.name in ("median", "quantile"):
        raise TypeError(
            f"{stage} cannot take {reducer!r}, which is exact and so would keep every value of the stream; give it to"
            " reduce_axis, reduce_every or rolling, or count the values with sluice.histogram"
        )
    if not isinstance(reducer, Reducer) or reducer.name not in takes.split():
        ranks = ["median", "quantile(q)"] if stage in ("reduce_axis", "reduce_every", "rolling") else []
        listed = ", ".join(f"sluice.{name}" for name in takes.split() + ranks)
        raise TypeError(f"{stage} takes one of {listed} as its reducer, not {reducer!r}")
    if require_stream(x).dtype.kind not in "biuf" and reducer.name.endswith(("min", "max")):
        raise TypeError(f"{reducer.name} compares real numbers, but '{x.name}' holds {x.dtype}")
    wide = stage == "runs" or (stage == "rolling" and reducer.name.startswith("arg"))
    return _fused(x, reducer, wide) if fuses() else unfused_fold(x, reducer.name, reducer._pole, stage)


def reduced_within(x: Signal, reducer: Reducer, outer: int, size: int, shape: Shape) -> Signal:
    """Along an axis of `size` values, which is `outer` times in an item."""
    fold = fold_of(x, reducer, "reduce_axis", WITH_INDICES)
    if not (reducer.name.endswith(("min", "max")) and x._follows_transform and fuses()):
        return fold.result(_native.reduce_axis(fold.input(outer, size), fold.reducer, 1), shape)
    # A transform's kernel has one reduction, so a peak's height and its place come from the same.
    indexing = argmax if reducer.name.endswith("max") else argmin
    fold, key = _fused(x, indexing, False), (indexing, outer, size)
    if key not in x._shared:
        x._shared[key] = _native.reduce_axis(fold.input(outer, size), fold.reducer, 1)
    best = fold._replace(finish=lambda both: both).result(x._shared[key], shape)
    if reducer.name.startswith("arg"):
        return best["index"]
    return (where(best["index"] < 0, np.nan, best["value"]) if x.dtype.kind == "f" else best["value"]).astype(x.dtype)
