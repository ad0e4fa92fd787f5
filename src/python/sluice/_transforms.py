"""`numpy.fft` over the axes of each item. Each axis in turn is moved to the end, and transformed there."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from . import _filters
from ._shapes import slice, transpose
from ._signal import Signal, implementations, require_stream
from ._take import joined
from ._types import F64, as_axis, whole_number

# The power of the number of values by which a forward transform is multiplied.
NORMS = {None: 0, "backward": 0, "ortho": -0.5, "forward": -1}


def _in_order(x: Signal, now: list[int], wanted: list[int]) -> Signal:
    return x if now == wanted else transpose(x, [now.index(each) for each in wanted])


def _resized(x: Signal, length: int) -> Signal:
    """The last axis is cut, or completed with zeros."""
    if length <= x.shape[-1]:
        return slice(x, -1, 0, length)
    return joined((x, np.zeros((*x.shape[:-1], length - x.shape[-1]), x.dtype)), len(x.shape) - 1, False)


def _transform(
    name: str,
    a: Signal,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
) -> Signal:
    """`name` is that of the transform along the last of `axes`."""
    rank = len(require_stream(a).shape)
    if rank == 0:
        raise ValueError(f"np.fft works within an item, and '{a.name}' has single values; use sluice.frames first")
    if norm not in NORMS:
        raise ValueError(f"norm is {norm!r}; give one of backward, ortho and forward")
    axes = [as_axis(each, a.shape) for each in (range(-(rank if s is None else len(s)), 0) if axes is None else axes)]
    if s is not None and len(s) != len(axes):
        raise ValueError(f"s has {len(s)} sizes for {len(axes)} axes")
    is_inverse = name.startswith("i")
    steps = [("ifft" if is_inverse else "fft", *each) for each in zip(axes, s or [None] * len(axes), strict=True)]
    steps[-1:] = [(name, axis, size) for _, axis, size in steps[-1:]]
    x = a.astype(F64) if a.dtype.kind in "biu" else a
    order, count = list(range(rank)), 1
    for kind, axis, size in steps if name == "irfft" else reversed(steps):
        moved = [*(each for each in order if each != axis), axis]
        x, order = _in_order(x, order, moved), moved
        usual = 2 * (x.shape[-1] - 1) if kind == "irfft" else x.shape[-1]
        length = whole_number("n", usual if size is None else size, 1, 2**31 - 1)
        x = (
            _filters.irfft(_resized(x, length // 2 + 1), length)
            if kind == "irfft"
            else getattr(_filters, kind)(_resized(x, length))
        )
        count *= length
    if NORMS[norm]:
        x = x * math.pow(count, -NORMS[norm] if is_inverse else NORMS[norm])
    return _in_order(x, order, list(range(rank)))


def _of_one_axis(name: str, a: Signal, n: int | None = None, axis: int = -1, norm: str | None = None) -> Signal:
    return _transform(name, a, [n], [axis], norm)


def _of_two_axes(
    name: str, a: Signal, s: Sequence[int] | None = None, axes: Sequence[int] = (-2, -1), norm: str | None = None
) -> Signal:
    return _transform(name, a, s, axes, norm)


for _name in ("fft", "ifft", "rfft", "irfft"):
    for _suffix, _function in (("", _of_one_axis), ("2", _of_two_axes), ("n", _transform)):
        implementations[getattr(np.fft, _name + _suffix)] = functools.partial(_function, _name)
