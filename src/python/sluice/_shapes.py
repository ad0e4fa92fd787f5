"""Stages that only move values. An expression before them fuses with them, and most views are expressions too."""

import builtins
import contextlib
import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from . import _native, _program
from ._definition import defines, fuses
from ._filters import as_taps
from ._math import floating_type
from ._signal import (
    Signal,
    Value,
    constant_of,
    implements,
    input_of,
    is_stored,
    kept,
    numbers_of,
    require_stream,
    stored,
    wire_of,
)
from ._take import taken
from ._types import I64, U64, Shape, ShapeLike, as_axis, as_shape, choice, fields_cover, whole_number

WORDS = {np.dtype(each).itemsize: np.dtype(each) for each in ("u1", "u2", "u4", "u8", "c16")}
MOST_VIEWED_NUMBERS = 64  # Each view computes an expression again, so a longer one is stored.
SECTOR_BYTES = 32  # Values that lie farther apart than this are better moved by a kernel of their own.


def _moved(x: Signal, shape: Shape | None = None) -> _native.Input:
    return input_of(x, shape, WORDS.get(require_stream(x).dtype.itemsize))


def _viewed(x: Signal, name: str, view: _program.View) -> Signal | None:
    """NumPy's `view` of each item as an expression, if it can be one."""
    if not fuses() or not fields_cover(x.dtype):
        return None
    if len(_program.in_order(numbers_of(x))) > MOST_VIEWED_NUMBERS:
        x = kept(x)
    shape = as_shape(view(np.broadcast_to(False, x.shape)).shape)
    return Signal(f"{name}({x.name})", x.dtype, shape, _program.viewed(numbers_of(x), x.shape, view), [x])


def repeatable(x: Signal) -> Signal:
    """For a stage with history or look-ahead. A later chunk could not compute that again from a parameter."""
    return kept(x) if require_stream(x)._reads_parameter else x


@defines
def frames(x: Signal, size: int | Value, overlap: int = 0, leftover: Literal["drop", "pad"] = "drop") -> Signal:
    """Makes each `size` items one item, with a new last axis. Consecutive frames share `overlap` items.

    An array in place of the size is a taper, by which each frame is multiplied in the precision of `x`. What follows
    the last whole frame is dropped, or completed with zeros.

    >>> x = sluice.input("x", np.int32)
    >>> sluice.Pipeline([x], [sluice.frames(x, 3, overlap=1)]).run(np.arange(6, dtype=np.int32))
    array([[0, 1, 2],
           [2, 3, 4]], dtype=int32)
    """
    taper = None
    if isinstance(size, Signal) or np.ndim(size) != 0:
        x, weights = as_taps(x, size, "a taper")
        if weights.dtype.kind == "c" or not fuses():
            return frames(x, weights.shape[0], overlap, leftover) * weights
        size, taper = weights.shape[0], constant_of(weights)
    length = whole_number("the size of a frame", size, 1)  # type: ignore[arg-type]
    x = repeatable(x)
    rows = (input_of if taper else _moved)(x, (math.prod(x.shape), 1))
    rest = choice("leftover", leftover, _native.Leftover)
    wire = _native.frames(rows, length, whole_number("overlap", overlap), rest, taper)
    return stored(wire, x.dtype, (*x.shape, length), x)


@defines
def unframe(x: Signal, overlap: int = 0) -> Signal:
    """Undoes `frames`: each index of the last axis becomes an item.

    With `overlap`, each frame is laid over so many of the last values of the one before, and they are added, in the
    type that `sum` gives. A frame gives the items that no later one overlaps.

    >>> x = sluice.input("x", np.int64, shape=3)
    >>> sluice.Pipeline([x], [sluice.unframe(x, overlap=1)]).run(np.array([[1, 2, 3], [10, 20, 30]]))
    array([ 1,  2, 13, 20])
    """
    if whole_number("overlap", overlap):
        return _overlap_added(x, overlap)
    return stored(_native.unframe(_moved(x)), x.dtype, x.shape[:-1], x)


def _overlap_added(x: Signal, overlap: int) -> Signal:
    kind = require_stream(x).dtype.kind
    dtype = U64 if kind == "u" else I64 if kind in "bi" else floating_type(x.dtype)
    channels, size = x.shape[:-1], math.prod(x.shape[-1:])
    rows = (size,) if math.prod(channels) == 1 else (math.prod(channels), size)
    wire = _native.overlap_add(input_of(repeatable(x.astype(dtype)), rows), overlap)
    if len(rows) == 1:
        added = stored(wire, dtype, channels, x)
    else:
        added = unframe(stored(wire, dtype, (*channels, size - overlap), x))
    return added.astype(x.dtype) if kind == "f" else added


@defines
def decimate(x: Signal, factor: int) -> Signal:
    """Keeps items 0, `factor`, 2 * `factor` and so on."""
    return stored(_native.decimate(_moved(x), whole_number("factor", factor, 1)), x.dtype, x.shape, x)


@implements("reshape")
@defines
def reshape(x: Signal, shape: ShapeLike) -> Signal:
    """The same values in items of another shape, in which one size may be -1. It runs no kernel."""
    sizes = list(shape) if isinstance(shape, Iterable) else [shape]
    count = math.prod(require_stream(x).shape)
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = max(1, count // math.prod(as_shape(each for each in sizes if each != -1)))
    if math.prod(as_shape(sizes)) != count:
        raise ValueError(f"'{x.name}' of shape {x.shape} cannot be reshaped to {shape}")
    with contextlib.suppress(ValueError):  # An operand that is broadcast or sliced may have no view of that shape.
        if (
            not is_stored(x)
            and (seen := _viewed(x, "reshape", lambda item: item.reshape(sizes, copy=False))) is not None
        ):
            return seen
    return stored(wire_of(x), x.dtype, as_shape(sizes), x)


@implements(np.transpose)
@defines
def transpose(x: Signal, axes: Sequence[int] | None = None) -> Signal:
    """Axis k of each item is axis `axes[k]` of the input's. By default the axes are reversed."""
    rank = len(require_stream(x).shape)
    order = list(reversed(range(rank))) if axes is None else [as_axis(each, x.shape) for each in axes]
    if sorted(order) != list(range(rank)):
        raise ValueError(f"transpose needs each axis of the shape {x.shape} once, not {axes}")
    last = next((axis for axis in reversed(order) if x.shape[axis] != 1), rank)
    is_near = math.prod(x.shape[last + 1 :]) * x.dtype.itemsize <= SECTOR_BYTES
    if is_near and (seen := _viewed(x, "transpose", lambda item: item.transpose(order))) is not None:
        return seen
    return stored(_native.transpose(_moved(x), order), x.dtype, tuple(x.shape[axis] for axis in order), x)


@defines
def slice(x: Signal, axis: int, start: int | None, stop: int | None, step: int | None = 1) -> Signal:
    """Keeps the indices `start:stop:step` of one axis of each item. `x[start:stop:step]` does the same.

    >>> x = sluice.input("x", np.uint8, shape=(4, 6))
    >>> x[1, ::2].shape
    (3,)
    """
    axis = as_axis(axis, require_stream(x).shape)
    places = range(x.shape[axis])[start:stop:step]
    if len(places) == 0:
        raise ValueError(f"a slice must keep something, but it is {places} of {x.shape[axis]}")
    if places.step < 0:
        return taken(x, np.arange(places.start, places.stop, places.step), axis, axis + 1)
    if len(places) == x.shape[axis]:
        return x
    key = (*[builtins.slice(None)] * axis, builtins.slice(start, stop, step))
    if (seen := _viewed(x, "slice", lambda item: item[key])) is not None:
        return seen
    wire = _native.slice(_moved(x), axis, places.start, places[-1] + 1, min(places.step, x.shape[axis]))
    return stored(wire, x.dtype, (*x.shape[:axis], len(places), *x.shape[axis + 1 :]), x)
