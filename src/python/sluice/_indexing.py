"""NumPy's indexing of each item, and its functions that move an item's values."""

import builtins
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ._axes import item_axes
from ._math import where
from ._shapes import reshape, slice, transpose
from ._signal import Signal, Value, implements
from ._take import array_of, joined, signals_in, taken
from ._types import I64, ShapeLike, as_axis, unmasked, whole_number

WHOLE = builtins.slice(None)


def _is_basic(part: object) -> bool:
    return isinstance(part, int | np.integer | builtins.slice | type(None) | type(...)) and not isinstance(part, bool)


def _sliced(x: Signal, parts: Sequence[Any]) -> Signal:
    shape = np.broadcast_to(False, x.shape)[tuple(parts)].shape
    parts = [part for part in parts if part is not None]
    axis = 0
    for part in parts:
        if isinstance(part, builtins.slice):
            x = slice(x, axis, part.start, part.stop, part.step)
        elif part is not ...:
            x = slice(x, axis, part, part + 1 or None)
        axis += len(x.shape) - len(parts) + 1 if part is ... else 1
    return reshape(x, shape)


def _as_index(part: Any) -> Any:
    """A basic index, an array of integers or booleans, or a signal of integers."""
    if _is_basic(part):
        return part
    given = array_of(part)
    is_mask = given.dtype.kind == "b" and given.shape != ()
    if isinstance(given, Signal) and given.dtype.kind == "b":
        raise TypeError("a boolean signal selects alone, as x[condition]; to keep an item's shape write np.where")
    if given.dtype.kind not in "iu" and not is_mask:
        if 0 in given.shape:
            raise ValueError("an index must keep something, but it is empty")
        held = given.dtype if isinstance(part, Signal | np.ndarray | list) else type(part).__name__
        raise TypeError(f"an index is integers, a slice, None or ..., and a condition is boolean, not {held}")
    return given


def _flat_index(indices: Sequence[Any], sizes: Sequence[int]) -> Value:
    """Into axes of these sizes, which count as one."""
    if not signals_in(*indices):
        return np.asarray(np.arange(math.prod(sizes)).reshape(sizes)[tuple(indices)])
    if len(indices) == 1:
        return indices[0]  # type: ignore[no-any-return]
    flat: Any = 0
    is_inside: Any = True
    for index, size in zip(indices, sizes, strict=True):
        if isinstance(index, Signal):
            is_inside = is_inside & (-size <= index) & (index < size)
            flat = flat * size + index.astype(I64) % size
        else:
            flat = flat * size + np.arange(size)[index]
    return where(is_inside, flat, math.prod(sizes))


def _axes_read(part: Any) -> int:
    is_mask = isinstance(part, np.ndarray) and part.dtype.kind == "b"
    return part.ndim if is_mask else 0 if part is None or part is ... else 1


@implements("index")
def index(x: Signal, key: Any) -> Signal:
    """NumPy's indexing of each item."""
    parts = [_as_index(part) for part in (key if isinstance(key, tuple) else [key])]
    spare = len(x.shape) - sum(map(_axes_read, parts))
    if spare < 0:
        raise IndexError(
            f"too many indices for '{x.name}', whose items have the shape {x.shape}; the stream's own axis does not"
            " count, so write sluice.shift or sluice.decimate for that one"
        )
    if all(map(_is_basic, parts)):
        return _sliced(x, parts)

    # Slices come first. The other indices then pick from their axes together.
    picks = [not isinstance(part, builtins.slice | type(None) | type(...)) for part in parts]
    basic = [
        each
        for part, pick in zip(parts, picks, strict=True)
        for each in ([WHOLE] * _axes_read(part) if pick else [part])
    ]
    if basic.count(...) > 1 or any(part not in (WHOLE, ...) for part in basic):
        x = _sliced(x, basic)
    axes: list[int] = []
    axis = 0
    for part, pick in zip(parts, picks, strict=True):
        count = spare if part is ... else 1 if part is None else _axes_read(part)
        axes += range(axis, axis + count) if pick else []
        axis += count
    flat = _flat_index(
        [part for part, pick in zip(parts, picks, strict=True) if pick], [x.shape[each] for each in axes]
    )
    if all(picks[picks.index(True) : len(picks) - picks[::-1].index(True)]):
        return taken(x, flat, axes[0], axes[-1] + 1)
    return taken(transpose(x, [*axes, *(each for each in range(len(x.shape)) if each not in axes)]), flat, 0, len(axes))


@implements(np.take)
def take(a: Signal, indices: Value, axis: int | None = None) -> Signal:
    first, end = (0, len(a.shape)) if axis is None else (as_axis(axis, a.shape), as_axis(axis, a.shape) + 1)
    places = _as_index(array_of(indices))
    if places.dtype.kind == "b":
        raise TypeError("np.take needs integers; write x[mask] for booleans")
    return taken(a, _flat_index([places], [math.prod(a.shape[first:end])]), first, end)


def _permuted(x: Signal, name: str, axis: ShapeLike | None, function: Callable[[np.ndarray], np.ndarray]) -> Signal:
    """NumPy's own `function` says where the values go. It gets their places, with 1 for each axis that it leaves."""
    if x.shape == ():
        raise ValueError(
            f"np.{name} works within an item, and '{x.name}' has single values; see sluice.shift and frames"
        )
    listed = range(len(x.shape)) if axis is None else axis if isinstance(axis, Iterable) else [axis]
    axes = [as_axis(each, x.shape) for each in listed]
    if not axes:
        return x
    first, end = min(axes), max(axes) + 1
    sizes = [size if first <= each < end else 1 for each, size in enumerate(x.shape)]
    return taken(x, function(np.arange(math.prod(sizes)).reshape(sizes)).reshape(sizes[first:end]), first, end)


@implements(np.flip)
def flip(m: Signal, axis: Any = None) -> Signal:
    return _permuted(m, "flip", axis, lambda places: np.flip(places, axis))


@implements(np.roll)
def roll(a: Signal, shift: Any, axis: Any = None) -> Signal:
    return _permuted(a, "roll", axis, lambda places: np.roll(places, shift, axis))


@implements(np.fft.fftshift)
def fftshift(x: Signal, axes: Any = None) -> Signal:
    return _permuted(x, "fft.fftshift", axes, lambda places: np.fft.fftshift(places, axes))


@implements(np.fft.ifftshift)
def ifftshift(x: Signal, axes: Any = None) -> Signal:
    return _permuted(x, "fft.ifftshift", axes, lambda places: np.fft.ifftshift(places, axes))


def _joined(name: str, given: Sequence[Value], axis: int, stacks: bool) -> Signal:
    pieces = tuple(each if isinstance(each, Signal) else unmasked(each).copy() for each in given)
    if not stacks and any(each.shape == () for each in pieces):
        raise ValueError("np.concatenate joins along an axis of an item; write np.stack for single values")
    axis = as_axis(axis, (*pieces[0].shape, 1) if stacks else pieces[0].shape)
    others = {
        each.shape if stacks else (*each.shape[:axis], len(each.shape), *each.shape[axis + 1 :]) for each in pieces
    }
    if len(others) != 1:
        shapes = ", ".join(dict.fromkeys(str(each.shape) for each in pieces))
        raise ValueError(f"np.{name} cannot join items of the shapes {shapes} on axis {axis}")
    return joined(pieces, axis, stacks)


@implements(np.concatenate)
def concatenate(arrays: Sequence[Value], /, axis: int | None = 0) -> Signal:
    if axis is None:
        return concatenate([array_of(each).reshape(-1) for each in arrays])
    return _joined("concatenate", arrays, axis, stacks=False)


@implements(np.stack)
def stack(arrays: Sequence[Value], axis: int = 0) -> Signal:
    return _joined("stack", arrays, axis, stacks=True)


@implements(np.diff)
def diff(a: Signal, n: int = 1, axis: int = -1) -> Signal:
    (axis,) = item_axes(a, axis, "diff", "x - sluice.shift(x, 1)")
    for _ in range(whole_number("n", n)):
        later, earlier = slice(a, axis, 1, None), slice(a, axis, None, -1)
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


@implements(np.reshape)
def _reshape(a: Signal, /, shape: ShapeLike, order: str = "C") -> Signal:
    if order != "C":
        raise ValueError(f"items are in C order, not {order!r}; write x.T.reshape(shape[::-1]).T")
    return reshape(a, shape)


@implements(np.ravel)
def ravel(a: Signal, order: str = "C") -> Signal:
    return _reshape(a, -1, order)


@implements(np.squeeze)
def squeeze(a: Signal, axis: Any = None) -> Signal:
    return reshape(a, np.broadcast_to(False, a.shape).squeeze(axis).shape)


@implements(np.expand_dims)
def expand_dims(a: Signal, axis: Any) -> Signal:
    return reshape(a, np.expand_dims(np.broadcast_to(False, a.shape), axis).shape)


def _reordered(x: Signal, function: Callable[[np.ndarray], np.ndarray]) -> Signal:
    """NumPy's `function` gets an array whose sizes are the numbers of its axes."""
    return transpose(x, function(np.empty(range(len(x.shape)))).shape)


@implements(np.swapaxes)
def swapaxes(a: Signal, axis1: int, axis2: int) -> Signal:
    return _reordered(a, lambda axes: axes.swapaxes(axis1, axis2))


@implements(np.moveaxis)
def moveaxis(a: Signal, source: Any, destination: Any) -> Signal:
    return _reordered(a, lambda axes: np.moveaxis(axes, source, destination))
