"""The filters of `scipy.ndimage`, within each item. Axes are those of an item.

As in SciPy, a result has the type of the input, unless `output` gives another. float32 is summed in float32.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from . import _native
from ._definition import defines
from ._ranks import comparable, real_numbers
from ._shapes import transpose
from ._signal import Signal, input_of, require_stream, stored
from ._types import F32, F64, I64, U64, DType, as_axis, as_dtype, unmasked, whole_number

__all__ = ["correlate", "gaussian_filter", "maximum_filter", "median_filter", "minimum_filter", "uniform_filter"]

_Array = npt.NDArray[Any]
_Integers = int | Sequence[int]
_Modes = str | Sequence[str]
_Output = npt.DTypeLike | None

_EDGES = {"constant": 0, "nearest": 1, "reflect": 2, "mirror": 3, "wrap": 4}  # As in sluice/kernels/edge.hpp.
_EDGES |= {"grid-constant": _EDGES["constant"], "grid-mirror": _EDGES["reflect"], "grid-wrap": _EDGES["wrap"]}
_MOST_SIZE = 1 << 16
_MOST_UNSEPARATED_TAPS = 9  # A second pass through memory costs more than a box of so many.


class _Pass(NamedTuple):
    """One stencil, along some of an item's axes."""

    axes: Sequence[int]
    weights: _Array
    origin: Sequence[int]
    mode: str


def _axes_of(x: Signal, axes: _Integers | None) -> list[int]:
    if require_stream(x).shape == ():
        raise ValueError(
            f"an image filter works within each item, and those of '{x.name}' are single values; along the stream, use"
            " sluice.rolling or sluice.fir"
        )
    given = range(len(x.shape)) if axes is None else np.ravel(axes)
    found = [as_axis(each, x.shape) for each in given]
    if len(set(found)) != len(found):
        raise ValueError(f"axes must differ, but they are {axes}")
    return found


def _for_each(axes: Sequence[int], name: str, given: Any) -> list[Any]:
    if np.ndim(given) == 0:
        return [given] * len(axes)
    if len(given) != len(axes):
        raise ValueError(
            f"{name} has {len(given)} values for {len(axes)} axes of an item; the stream's own axis does not count"
        )
    return list(given)


def _sizes(axes: Sequence[int], size: _Integers) -> list[int]:
    return [whole_number("size", each, 1, _MOST_SIZE) for each in _for_each(axes, "size", size)]


def _result_type(x: Signal, output: _Output) -> DType:
    if not isinstance(output, type | np.dtype) and hasattr(output, "shape"):
        raise TypeError("on signals, output may be a dtype and not an array")
    return x.dtype if output is None else as_dtype(output)


def _stencil(operation: str, x: Signal, its: _Pass, cval: float) -> Signal:
    if its.mode not in _EDGES:
        raise ValueError(f"mode is {its.mode!r}; give one of {', '.join(_EDGES)}")
    sizes, origin = [1] * len(x.shape), [0] * len(x.shape)
    for axis, size, shift in zip(its.axes, its.weights.shape, its.origin, strict=True):
        sizes[axis], origin[axis] = size, whole_number("origin", shift, -(size // 2), (size - 1) // 2)
    if len(sizes) == 4 and sizes[0] > 1 and sizes.count(1) in (1, 2):  # A stencil moves along the last three axes.
        order = sorted(range(4), key=lambda axis: sizes[axis] > 1)
        moved = _stencil(operation, transpose(x, order), its._replace(axes=[*map(order.index, its.axes)]), cval)
        return transpose(moved, [*map(order.index, range(4))])
    weights = its.weights.transpose(np.argsort(its.axes).tolist()).astype(float).ravel().tolist()
    kind, whole = _native.ImageOperation[operation], int(cval) if x.dtype == I64 else None
    wire = _native.image_pass(input_of(x), kind, sizes, weights, origin, _EDGES[its.mode], float(cval), whole)
    return stored(wire, x.dtype, x.shape, x)


def _weighed(operation: str, x: Signal, passes: Iterable[_Pass], output: _Output, cval: complex) -> Signal:
    """Each pass rounds to the result's type, as SciPy's do."""
    result = _result_type(x, output)
    for each in passes:
        is_complex = "c" in (x.dtype.kind, each.weights.dtype.kind)
        if is_complex and output is None:
            result = np.result_type(x.dtype, np.complex64)
        if is_complex and result.kind != "c":
            raise TypeError(f"the result is complex, so output cannot be {result}")
        if not is_complex and cval.imag:
            raise ValueError(f"cval is {cval}, but '{x.name}' is real")
        narrow = result.kind in "fc" and np.can_cast(np.result_type(x.dtype, result), np.complex64)
        real_weights, summed_as = each._replace(weights=each.weights.real), F32 if narrow else F64
        parts = [(x.real, cval.real, 1), (x.imag, cval.imag, 1j)] if x.dtype.kind == "c" else [(x, cval.real, 1)]
        factors = [(real_weights, 1 + 0j)]
        if each.weights.dtype.kind == "c":  # A correlation takes their conjugate.
            factors.append((each._replace(weights=each.weights.imag), -1j))
        terms = [
            (_stencil(operation, part.astype(summed_as), its, outside), unit * factor)
            for part, outside, unit in parts
            for its, factor in factors
        ]
        total = terms[0][0]
        for term, unit in terms[1:]:
            total = total + (term * unit if unit.imag else term)
        x = total.astype(result)
    return x.astype(result)


def _compared(operation: str, x: Signal, passes: Iterable[_Pass], output: _Output, cval: float) -> Signal:
    values, restored = comparable(real_numbers(x, f"{operation}_filter"))
    if x.dtype.kind != "f":
        least, most = (0, 1) if x.dtype.kind == "b" else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        if not least <= cval <= most:
            raise ValueError(f"cval is {cval}, which the {x.dtype} of '{x.name}' cannot hold")
        cval = int(cval) + (np.iinfo(I64).min if x.dtype == U64 else 0)
    for each in passes:
        values = _stencil(operation, values, each, cval)
    return restored(values).astype(_result_type(x, output))


def _separated(axes: Sequence[int], sizes: Sequence[int], origin: _Integers, mode: _Modes) -> list[_Pass]:
    each = zip(axes, sizes, _for_each(axes, "origin", origin), _for_each(axes, "mode", mode), strict=True)
    return [_Pass([axis], np.ones(size), [shift], its_mode) for axis, size, shift, its_mode in each if size > 1]


def _whole(axes: Sequence[int], name: str, weights: _Array, origin: _Integers, mode: _Modes) -> _Pass:
    if weights.ndim != len(axes) or weights.size == 0:
        raise ValueError(
            f"{name} has the shape {weights.shape} for {len(axes)} axes of an item; the stream's axis does not count"
        )
    if weights.size > _MOST_SIZE:
        raise ValueError(f"a filter of the size {weights.shape} is not separable, and does not fit a tile")
    if not isinstance(mode, str):
        raise ValueError("a filter that is not separable takes one mode for all axes")
    return _Pass(axes, weights, _for_each(axes, "origin", origin), mode)


def _footprint(axes: Sequence[int], size: _Integers | None, footprint: npt.ArrayLike | None) -> _Array:
    if footprint is not None:
        return unmasked(footprint, bool)
    if size is None:
        raise TypeError("give a size or a footprint")
    return np.broadcast_to(True, _sizes(axes, size))


def _extreme_passes(
    x: Signal, size: _Integers | None, footprint: npt.ArrayLike | None, mode: _Modes, origin: _Integers, axes: Any
) -> list[_Pass]:
    axes = _axes_of(x, axes)
    box = _footprint(axes, size, footprint)
    is_box = footprint is None or (box.ndim == len(axes) and box.size != 0 and box.all())
    if is_box and (box.size > _MOST_UNSEPARATED_TAPS or not isinstance(mode, str)):
        return _separated(axes, box.shape, origin, mode)
    return [_whole(axes, "footprint", box, origin, mode)]


def _gaussian(sigma: float, order: int, radius: int) -> _Array:
    """The weights of a correlation with that derivative, which is a Hermite polynomial times the bell itself."""
    offsets = np.arange(-radius, radius + 1)
    bell = np.exp(-0.5 / (sigma * sigma) * offsets**2)
    earlier, polynomial = np.zeros(len(offsets)), np.ones(len(offsets))
    for degree in range(order):
        earlier, polynomial = polynomial, (offsets * polynomial - degree * earlier) / (sigma * sigma)
    return np.asarray(polynomial * (bell / bell.sum()))


@defines
def gaussian_filter(
    input: Signal,
    sigma: float | Sequence[float],
    order: _Integers = 0,
    output: _Output = None,
    mode: _Modes = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: _Integers | None = None,
    axes: _Integers | None = None,
) -> Signal:
    """`scipy.ndimage.gaussian_filter` of each item, as one pass for each axis.

    >>> x = sluice.input("x", np.float32, shape=5)
    >>> sluice.Pipeline([x], [sluice.ndimage.gaussian_filter(x, 1)]).run(np.float32([[0, 0, 100, 0, 0]])).round()
    array([[ 6., 24., 40., 24.,  6.]], dtype=float32)
    """
    own, passes = _axes_of(input, axes), []
    given = {"sigma": sigma, "order": order, "mode": mode, "radius": radius}
    for axis, width, degree, its_mode, reach in zip(
        own, *(_for_each(own, *each) for each in given.items()), strict=True
    ):
        if not 0 <= width < math.inf:
            raise ValueError(f"sigma is {width}; it must be finite and at least 0")
        if width > 1e-15:
            half = whole_number("radius", int(truncate * float(width) + 0.5) if reach is None else reach, 0, _MOST_SIZE)
            passes.append(_Pass([axis], _gaussian(float(width), whole_number("order", degree), half), [0], its_mode))
    return _weighed("gaussian", input, passes, output, cval)


@defines
def uniform_filter(
    input: Signal,
    size: _Integers = 3,
    output: _Output = None,
    mode: _Modes = "reflect",
    cval: float = 0.0,
    origin: _Integers = 0,
    *,
    axes: _Integers | None = None,
) -> Signal:
    """`scipy.ndimage.uniform_filter` of each item. A NaN or a large value reaches only the boxes that hold it.

    >>> x = sluice.input("x", np.float32, shape=4)
    >>> sluice.Pipeline([x], [sluice.ndimage.uniform_filter(x, 3)]).run(np.float32([[3, 0, 6, 0]]))
    array([[2., 3., 2., 2.]], dtype=float32)
    """
    own = _axes_of(input, axes)
    return _weighed("mean", input, _separated(own, _sizes(own, size), origin, mode), output, cval)


@defines
def correlate(
    input: Signal,
    weights: npt.ArrayLike,
    output: _Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: _Integers = 0,
    *,
    axes: _Integers | None = None,
) -> Signal:
    """`scipy.ndimage.correlate` of each item. Weights that are zero cost nothing.

    >>> x = sluice.input("x", np.int32, shape=4)
    >>> sluice.Pipeline([x], [sluice.ndimage.correlate(x, [-1, 0, 1], mode="nearest")]).run(np.int32([[1, 2, 4, 8]]))
    array([[1, 3, 6, 4]], dtype=int32)
    """
    if isinstance(weights, Signal):
        raise TypeError("correlate takes its weights as an array")
    own = _whole(_axes_of(input, axes), "weights", unmasked(weights), origin, mode)
    return _weighed("correlate", input, [own], output, cval)


@defines
def median_filter(
    input: Signal,
    size: _Integers | None = None,
    footprint: npt.ArrayLike | None = None,
    output: _Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: _Integers = 0,
    *,
    axes: _Integers | None = None,
) -> Signal:
    """`scipy.ndimage.median_filter` of each item, which is the upper of two middle values. NaNs rank last.

    >>> x = sluice.input("x", np.uint8, shape=5)
    >>> sluice.Pipeline([x], [sluice.ndimage.median_filter(x, 3)]).run(np.uint8([[1, 2, 99, 4, 5]]))
    array([[1, 2, 4, 5, 5]], dtype=uint8)
    """
    own = _axes_of(input, axes)
    whole = _whole(own, "footprint", _footprint(own, size, footprint), origin, mode)
    return _compared("median", input, [whole], output, cval)


@defines
def minimum_filter(
    input: Signal,
    size: _Integers | None = None,
    footprint: npt.ArrayLike | None = None,
    output: _Output = None,
    mode: _Modes = "reflect",
    cval: float = 0.0,
    origin: _Integers = 0,
    *,
    axes: _Integers | None = None,
) -> Signal:
    """`scipy.ndimage.minimum_filter` of each item. It passes over NaNs.

    >>> x = sluice.input("x", np.int16, shape=5)
    >>> sluice.Pipeline([x], [sluice.ndimage.minimum_filter(x, 3)]).run(np.int16([[5, 4, 9, 8, 7]]))
    array([[4, 4, 4, 7, 7]], dtype=int16)
    """
    return _compared("minimum", input, _extreme_passes(input, size, footprint, mode, origin, axes), output, cval)


@defines
def maximum_filter(
    input: Signal,
    size: _Integers | None = None,
    footprint: npt.ArrayLike | None = None,
    output: _Output = None,
    mode: _Modes = "reflect",
    cval: float = 0.0,
    origin: _Integers = 0,
    *,
    axes: _Integers | None = None,
) -> Signal:
    """`scipy.ndimage.maximum_filter` of each item. It passes over NaNs.

    >>> x = sluice.input("x", np.int16, shape=5)
    >>> sluice.Pipeline([x], [sluice.ndimage.maximum_filter(x, 3)]).run(np.int16([[5, 4, 9, 8, 7]]))
    array([[5, 9, 9, 9, 8]], dtype=int16)
    """
    return _compared("maximum", input, _extreme_passes(input, size, footprint, mode, origin, axes), output, cval)
