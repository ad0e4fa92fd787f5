"""Exact medians and quantiles, and NumPy's spellings of them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native
from ._axes import Axes, item_axes
from ._definition import defines
from ._math import floating_type
from ._reducers import Reducer
from ._shapes import repeatable, transpose
from ._signal import Signal, implements, input_of, require_stream, stored
from ._types import F64, I64, U64, DType, as_axis, choice, whole_number

NUMPY_METHODS = ("linear", "lower", "higher", "nearest", "midpoint")


def real_numbers(x: Signal, what: str) -> Signal:
    if require_stream(x).dtype.kind not in "biuf":
        raise TypeError(f"{what} compares real numbers, but '{x.name}' holds {x.dtype}")
    return x


def comparable(x: Signal) -> tuple[Signal, Callable[[Signal], Signal]]:
    """`x` as float32, float64 or int64 in the same order, with nothing rounded, and the way back."""
    if x.dtype == U64:
        return x.astype(I64) ^ np.iinfo(I64).min, lambda found: (found ^ np.iinfo(I64).min).astype(U64)
    return x.astype(I64 if x.dtype == I64 else floating_type(x.dtype)), lambda found: found.astype(x.dtype)


def _along_axes(x: Signal, axes: Sequence[int], rule: _native.QuantileRule, result: DType) -> Signal:
    others = [axis for axis in range(len(x.shape)) if axis not in axes]
    shape, size = tuple(x.shape[axis] for axis in others), math.prod(x.shape[axis] for axis in axes)
    outer = [axis for axis in others if axis < max(axes, default=0)]
    order = [*outer, *sorted(axes), *others[len(outer) :]]
    moved = x if order == sorted(order) else transpose(x, order)
    values, restored = comparable(moved)
    if result.kind == "f":
        values, restored = moved.astype(floating_type(x.dtype)), lambda found: found.astype(result)
    given = input_of(values, (math.prod(shape[: len(outer)]), size, math.prod(shape[len(outer) :])))
    wire = _native.quantile_axis(given, rule, result == F64)
    return restored(stored(wire, F64 if result == F64 else values.dtype, shape, values))


class Quantile(Reducer):
    """It needs all of its values at once, so it has stages of its own."""

    def __init__(self, name: str, q: float) -> None:
        super().__init__(name)
        self.q = q

    def __repr__(self) -> str:
        return "sluice.median" if self.name == "median" else f"sluice.quantile({self.q})"

    _identity = __repr__

    def _rule(self) -> _native.QuantileRule:
        return _native.QuantileRule(self.q, _native.QuantileMethod[self.name.replace("quantile", "linear")], False)

    def _result_type(self, x: Signal) -> DType:
        return x.dtype if real_numbers(x, self.name).dtype.kind == "f" else F64

    def _along_stream(self, x: Signal, stage: Callable[..., _native.Wire], *arguments: object) -> Signal:
        result = self._result_type(x)
        values = repeatable(x).astype(floating_type(x.dtype))
        wire = stage(input_of(values), self._rule(), result == F64, *arguments)
        return stored(wire, np.result_type(result, values.dtype), x.shape, values).astype(result)

    def of_axis(self, x: Signal, axis: int) -> Signal:
        return _along_axes(x, [as_axis(axis, require_stream(x).shape)], self._rule(), self._result_type(x))

    def of_groups(self, x: Signal, size: int, leftover: str) -> Signal:
        rest = choice("leftover", leftover, _native.Leftover)
        return self._along_stream(x, _native.quantile_every, whole_number("size", size, 1), rest)

    def of_windows(self, x: Signal, size: int, center: bool) -> Signal:
        return self._along_stream(x, _native.rolling_quantile, whole_number("size", size, 1), bool(center))


median = Quantile("median", 0.5)


def quantile(q: float) -> Reducer:
    """The exact quantile `q`, from 0 to 1, for `reduce_axis`, `reduce_every` and `rolling`. Like `median`, it passes
    over NaNs, interpolates linearly between two values, and gives float64 for integers.

    >>> x = sluice.input("x", np.int16)
    >>> sluice.Pipeline([x], [sluice.reduce_every(x, 3, sluice.quantile(0.75))]).run(np.int16([9, 1, 2, 4, 4, 0]))
    array([5.5, 4. ])
    """
    if np.ndim(q) != 0 or not 0 <= q <= 1:
        raise ValueError(f"a quantile is one number from 0 to 1, not {q!r}")
    return Quantile("quantile", float(q))


@defines
def quantile_of_axes(
    x: Signal, q: float, axes: tuple[int, ...], method: str, spreads_nan: bool, dtype: DType
) -> Signal:
    return _along_axes(x, axes, _native.QuantileRule(q, _native.QuantileMethod[method], spreads_nan), dtype)


def _as_numpy_does(
    function: Callable[..., Any], x: Signal, q: Any, axis: Axes, method: str, keepdims: bool, **refused: object
) -> Signal:
    name = f"np.{function.__name__}"
    real_numbers(x, name)
    for keyword, given in refused.items():
        if given is not None:
            raise TypeError(f"on signals, {name} takes no {keyword}")
    reducer = "sluice.median" if method == "median" else "sluice.quantile(q)"
    along_stream = f"sluice.rolling(x, size, {reducer}) or reduce_every, as a whole stream's would not fit in memory"
    axes = item_axes(x, axis, function.__name__, along_stream)
    sample = np.zeros(1, x.dtype)
    dtype = (function(sample) if method == "median" else function(sample, q, method=method)).dtype
    shares = np.asarray(q, float) / (100 if "percentile" in name else 1)
    shape = tuple(1 if each in axes else size for each, size in enumerate(x.shape) if keepdims or each not in axes)
    found = [quantile_of_axes(x, float(each), axes, method, "nan" not in name, dtype) for each in shares.flat]
    whole: Any = np.stack(found) if shares.ndim else found[0]
    return whole if whole.shape == shares.shape + shape else whole.reshape(shares.shape + shape)  # type: ignore[no-any-return]


def _spell_median(function: Callable[..., Any]) -> None:
    @implements(function)
    def spelled(
        a: Signal, axis: Axes = None, out: None = None, overwrite_input: bool = False, keepdims: bool = False
    ) -> Signal:
        return _as_numpy_does(function, a, 0.5, axis, "median", keepdims, out=out)


def _spell_quantile(function: Callable[..., Any]) -> None:
    @implements(function)
    def spelled(
        a: Signal,
        q: npt.ArrayLike,
        axis: Axes = None,
        out: None = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: None = None,
    ) -> Signal:
        if method not in NUMPY_METHODS:
            raise ValueError(f"method is {method!r}; on signals give one of {', '.join(NUMPY_METHODS)}")
        return _as_numpy_does(function, a, q, axis, method, keepdims, out=out, weights=weights)


_spell_median(np.median)
_spell_median(np.nanmedian)
for _each in (np.quantile, np.nanquantile, np.percentile, np.nanpercentile):
    _spell_quantile(_each)
