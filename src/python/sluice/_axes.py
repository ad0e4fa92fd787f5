"""NumPy's reductions and `cumsum`, over the axes of each item."""

import math
from collections.abc import Iterable

import numpy as np
import numpy.typing as npt

from . import _native, _reducers
from ._definition import defines
from ._math import floating_type
from ._program import Number
from ._reducers import Reducer, fold_of, reduced_within
from ._shapes import transpose
from ._signal import Signal, implements, numbers_of, require_stream
from ._types import BOOL, Shape, ShapeLike, as_axis

Axes = ShapeLike | None
Type = npt.DTypeLike | None


def item_axes(x: Signal, axis: Axes, name: str, along_stream: str) -> Shape:
    """In order. `along_stream` is what to write for the same along the stream."""
    rank = len(require_stream(x).shape)
    if axis is None:
        within = f"np.{name}(x, axis={0 if rank == 1 else tuple(range(rank))})"
        within = within if rank else f"np.{name}(sluice.frames(x, size), axis=0)"
        raise TypeError(
            f"np.{name} of a signal needs an axis, since it could mean two things: for a result within each item, of"
            f" shape {x.shape}, use {within}; for one along the stream, write {along_stream}"
        )
    try:
        axes = [as_axis(each, x.shape) for each in (axis if isinstance(axis, Iterable) else [axis])]
    except ValueError as refused:
        raise ValueError(f"{refused}; along the stream, write {along_stream}") from None
    if len(set(axes)) != len(axes):
        raise ValueError(f"np.{name} was given an axis twice, in {axis}")
    return tuple(sorted(axes))


@defines
def _reduced(x: Signal, axes: Shape, reducer: Reducer, keepdims: bool) -> Signal:
    kept = [each for each in range(len(x.shape)) if each not in axes]
    shape = tuple(1 if each in axes else size for each, size in enumerate(x.shape) if keepdims or each in kept)
    before = [each for each in kept if each < (axes[-1] if axes else 0)]
    outer, size = (math.prod(x.shape[each] for each in which) for which in (before, axes))
    if (order := [*before, *axes, *kept[len(before) :]]) != sorted(order):
        x = transpose(x, order)
    return reduced_within(x, reducer, outer, size, shape)


def _in_type(x: Signal, dtype: Type) -> Signal:
    return x if dtype is None else x.astype(dtype)


def _reduction(x: Signal, axis: Axes, reducer: Reducer, dtype: Type, out: object, keepdims: bool) -> Signal:
    if out is not None:
        raise TypeError(f"np.{reducer.name} of a signal takes no out; give that to Pipeline.run")
    axes = item_axes(x, axis, reducer.name, f"sluice.{reducer.name}(x)")
    return _in_type(_reduced(_in_type(x, dtype), axes, reducer, bool(keepdims)), dtype)


@implements(np.sum)
def sum(a: Signal, axis: Axes = None, dtype: Type = None, out: None = None, keepdims: bool = False) -> Signal:
    return _reduction(a, axis, _reducers.sum, dtype, out, keepdims)


@implements(np.mean)
def mean(a: Signal, axis: Axes = None, dtype: Type = None, out: None = None, keepdims: bool = False) -> Signal:
    return _reduction(a, axis, _reducers.mean, dtype, out, keepdims)


@implements(np.var)
def var(
    a: Signal, axis: Axes = None, dtype: Type = None, out: None = None, ddof: int = 0, keepdims: bool = False
) -> Signal:
    return _reduction(a, axis, _reducers.var(ddof=ddof), dtype, out, keepdims)


@implements(np.std)
def std(
    a: Signal, axis: Axes = None, dtype: Type = None, out: None = None, ddof: int = 0, keepdims: bool = False
) -> Signal:
    return _reduction(a, axis, _reducers.std(ddof=ddof), dtype, out, keepdims)


@defines
def _ordered_bits(x: Signal) -> Signal:
    """Integers in the order of the floats, above all of which comes NaN."""
    dtype = np.dtype(f"i{x.dtype.itemsize}")
    return Signal(f"ordered({x.name})", dtype, x.shape, [Number("ordered_bits", dtype, numbers_of(x))], [x])


@defines
def _from_ordered_bits(x: Signal) -> Signal:
    dtype = np.dtype(f"f{x.dtype.itemsize}")
    return Signal(x.name, dtype, x.shape, [Number("from_ordered_bits", dtype, numbers_of(x))], [x])


def _extreme(x: Signal, axis: Axes, reducer: Reducer, out: object, keepdims: bool) -> Signal:
    """The reducers pass over NaNs, but NumPy's functions pick them."""
    if x.dtype.kind != "f" or out is not None:
        return _reduction(x, axis, reducer, None, out, keepdims)
    axes = item_axes(x, axis, reducer.name, f"sluice.{reducer.name}(x)")
    wide, is_least = x.astype(floating_type(x.dtype)), reducer.name.endswith("min")
    gives_index = reducer.name.startswith("arg")
    # Where an index may be wanted, both zeros become one, so that the first of them wins.
    joins_zeros = gives_index or x._follows_transform

    def turned(values: Signal) -> Signal:
        if joins_zeros:
            return 0 - values if is_least else values + 0
        return -values if is_least else values

    ordered = _ordered_bits(turned(wide))
    if x._follows_transform:
        ordered = x._shared.setdefault(is_least, ordered)
    best = _reduced(ordered, axes, _reducers.argmax if gives_index else _reducers.max, bool(keepdims))
    return best if gives_index else turned(_from_ordered_bits(best)).astype(x.dtype)


@implements(np.min)
@implements(np.amin)
def min(a: Signal, axis: Axes = None, out: None = None, keepdims: bool = False) -> Signal:
    return _extreme(a, axis, _reducers.min, out, keepdims)


@implements(np.max)
@implements(np.amax)
def max(a: Signal, axis: Axes = None, out: None = None, keepdims: bool = False) -> Signal:
    return _extreme(a, axis, _reducers.max, out, keepdims)


@implements(np.argmin)
def argmin(a: Signal, axis: Axes = None, out: None = None, *, keepdims: bool = False) -> Signal:
    return _extreme(a, axis, _reducers.argmin, out, keepdims)


@implements(np.argmax)
def argmax(a: Signal, axis: Axes = None, out: None = None, *, keepdims: bool = False) -> Signal:
    return _extreme(a, axis, _reducers.argmax, out, keepdims)


@implements(np.any)
def any(a: Signal, axis: Axes = None, out: None = None, keepdims: bool = False) -> Signal:
    return max(a.astype(BOOL), item_axes(a, axis, "any", "sluice.max(x != 0)"), out, keepdims)


@implements(np.all)
def all(a: Signal, axis: Axes = None, out: None = None, keepdims: bool = False) -> Signal:
    return min(a.astype(BOOL), item_axes(a, axis, "all", "sluice.min(x != 0)"), out, keepdims)


@implements(np.cumsum)
@defines
def cumsum(a: Signal, axis: Axes = None, dtype: Type = None) -> Signal:
    """Over several axes it sums along each in turn, as for an integral image."""
    for each in item_axes(a, axis, "cumsum", "sluice.scan(x, sluice.sum)"):
        fold = fold_of(_in_type(a, dtype), _reducers.sum, "cumsum", "sum")
        wire = _native.scan_axis(fold.input(math.prod(a.shape[:each]), a.shape[each]), fold.reducer, 1)
        a = _in_type(fold.result(wire, a.shape), dtype)
    return a
