"""Stages that only move values. They take values of 1, 2, 4, 8 or 16 bytes."""

import builtins
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from . import _native
from ._definition import defines
from ._filters import as_taps
from ._signal import Signal, Value, require_stream, stored, wire_of
from ._types import ShapeLike, as_axis, as_shape, choice, whole_number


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
    if isinstance(size, Signal) or np.ndim(size) != 0:
        x, taper = as_taps(x, size, "a taper")
        return frames(x, taper.shape[0], overlap, leftover) * taper
    length = whole_number("the size of a frame", size, 1)  # type: ignore[arg-type]
    rows = wire_of(x, (math.prod(require_stream(x).shape), 1))
    wire = _native.frames(
        rows, length, whole_number("overlap", overlap), choice("leftover", leftover, _native.Leftover)
    )
    return stored(wire, x.dtype, (*x.shape, length), x)


@defines
def unframe(x: Signal) -> Signal:
    """Undoes `frames`: each index of the last axis becomes an item."""
    return stored(_native.unframe(wire_of(x)), x.dtype, x.shape[:-1], x)


@defines
def decimate(x: Signal, factor: int) -> Signal:
    """Keeps items 0, `factor`, 2 * `factor` and so on."""
    return stored(_native.decimate(wire_of(x), whole_number("factor", factor, 1)), x.dtype, x.shape, x)


@defines
def reshape(x: Signal, shape: ShapeLike) -> Signal:
    """The same values in items of another shape, in which one size may be -1. It runs no kernel."""
    sizes = list(shape) if isinstance(shape, Iterable) else [shape]
    count = math.prod(require_stream(x).shape)
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = max(1, count // math.prod(as_shape(each for each in sizes if each != -1)))
    if math.prod(as_shape(sizes)) != count:
        raise ValueError(f"'{x.name}' of shape {x.shape} cannot be reshaped to {shape}")
    return stored(wire_of(x), x.dtype, as_shape(sizes), x)


@defines
def transpose(x: Signal, axes: Sequence[int] | None = None) -> Signal:
    """Axis k of each item is axis `axes[k]` of the input's. By default the axes are reversed."""
    rank = len(require_stream(x).shape)
    order = list(reversed(range(rank))) if axes is None else [as_axis(each, x.shape) for each in axes]
    if sorted(order) != list(range(rank)):
        raise ValueError(f"transpose needs each axis of the shape {x.shape} once, not {axes}")
    return stored(_native.transpose(wire_of(x), order), x.dtype, tuple(x.shape[axis] for axis in order), x)


@defines
def slice(x: Signal, axis: int, start: int | None, stop: int | None, step: int | None = 1) -> Signal:
    """Keeps the indices `start:stop:step` of one axis of each item. `x[start:stop:step]` does the same.

    >>> x = sluice.input("x", np.uint8, shape=(4, 6))
    >>> x[1, ::2].shape
    (3,)
    """
    axis = as_axis(axis, require_stream(x).shape)
    kept = range(x.shape[axis])[start:stop:step]
    if len(kept) == 0 or kept.step < 0:
        raise ValueError(f"a slice must go forwards and keep something, but it is {kept} of {x.shape[axis]}")
    if len(kept) == x.shape[axis]:
        return x
    wire = _native.slice(wire_of(x), axis, kept.start, kept[-1] + 1, min(kept.step, x.shape[axis]))
    return stored(wire, x.dtype, (*x.shape[:axis], len(kept), *x.shape[axis + 1 :]), x)


def index(x: Signal, key: Any) -> Signal:
    """NumPy's basic indexing of each item."""
    parts = list(key) if isinstance(key, tuple) else [key]
    for part in parts:
        if isinstance(part, bool) or not isinstance(part, int | np.integer | builtins.slice | type(None) | type(...)):
            raise TypeError(f"an item is indexed by integers, slices, None and ..., not by {type(part).__name__}")
    shape = np.broadcast_to(False, x.shape)[key].shape
    parts = [part for part in parts if part is not None]
    axis = 0
    for part in parts:
        if isinstance(part, builtins.slice):
            x = slice(x, axis, part.start, part.stop, part.step)
        elif part is not ...:
            x = slice(x, axis, part, part + 1 or None)
        axis += len(x.shape) - len(parts) + 1 if part is ... else 1
    return reshape(x, shape)
