"""The reducers, and the type in which each takes its values."""

import numpy as np

from . import _native
from ._definition import fuses
from ._fold import Fold, indexed, unfused_fold
from ._math import floating_type
from ._signal import Signal, implementations, require_stream
from ._types import BOOL, F16, F32, F64, I64, U8, U64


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
        return implementations["reduce"](x, self)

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


def _fused(x: Signal, reducer: Reducer, wide: bool) -> Fold:
    """With `wide`, the stage takes numbers of 64 bits alone."""
    kind = x.dtype.kind
    if reducer.name.endswith(("min", "max")):
        result, kernels = x.dtype, {BOOL: U8, F16: F32}.get(x.dtype, x.dtype)
    elif kind in "biu":
        result, kernels = (U64 if kind == "u" else I64, I64) if reducer.name == "sum" else (F64, F64)
    else:
        result, kernels = floating_type(x.dtype) if kind == "V" else x.dtype, floating_type(x.dtype)
    if wide:
        kernels = np.result_type(kernels, F64) if kernels.kind in "fc" else U64 if kernels == U64 else I64
    native = _native.Reducer(_native.ReducerKind[reducer.name], *reducer._pole)
    if reducer.name.startswith("arg"):
        return Fold(x.astype(kernels), native, indexed(kernels), lambda best: best["index"])
    total_type = result if (result, kernels) == (U64, I64) else kernels
    return Fold(x.astype(kernels), native, total_type, lambda total: total.astype(result))


def fold_of(x: Signal, reducer: Reducer, stage: str, takes: str) -> Fold:
    if not isinstance(reducer, Reducer) or reducer.name not in takes.split():
        listed = ", ".join(f"sluice.{name}" for name in takes.split())
        raise TypeError(f"{stage} takes one of {listed} as its reducer, not {reducer!r}")
    if require_stream(x).dtype.kind not in "biuf" and reducer.name.endswith(("min", "max")):
        raise TypeError(f"{reducer.name} compares real numbers, but '{x.name}' holds {x.dtype}")
    return _fused(x, reducer, stage == "runs") if fuses() else unfused_fold(x, reducer.name, reducer._pole, stage)
