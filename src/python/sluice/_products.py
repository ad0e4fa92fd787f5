"""Matrix products within each item, and the covariance of a stream."""

import math

import numpy as np

from . import _native
from ._axes import sum
from ._definition import defines
from ._math import floating_type, in_step
from ._signal import Signal, Value, as_signal, implements, require_stream, stored, wire_of
from ._take import array_of, signals_in, stored_as
from ._types import F64, DType, Shape, as_shape, port_of


def _number_type(dtype: DType) -> DType:
    return floating_type(dtype) if dtype.kind == "V" else dtype


def _product_shape(left: Shape, right: Shape) -> Shape:
    refused = f"@ cannot multiply the shapes {left} and {right}, of which a signal's is that of one item"
    if () in (left, right):
        raise ValueError(f"{refused}; write * for single values, or sluice.frames to make vectors of them")
    if left[-1] != right[-2:][0]:
        raise ValueError(f"{refused}: {left[-1]} columns meet {right[-2:][0]} rows")
    try:
        return as_shape((*np.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *right[1:][-1:]))
    except ValueError as cause:
        raise ValueError(f"{refused}: {cause}") from None


@implements(np.matmul)
@defines
def matmul(a: Value, b: Value) -> Signal:
    left, right = in_step(array_of(a), array_of(b))
    shape = _product_shape(left.shape, right.shape)
    dtype = np.result_type(_number_type(left.dtype), _number_type(right.dtype))
    # BLAS has no integers, and is slow for many small products of which no two share a side.
    is_pair_of_vectors = len(left.shape) == len(right.shape) == 1 and len(signals_in(left, right)) == 2
    if dtype.kind in "biu" or is_pair_of_vectors:
        if len(right.shape) == 1:
            return sum(as_signal(left) * right, -1).astype(dtype)
        rows = right[..., None, :, :] if len(left.shape) > 1 and len(right.shape) > 2 else right
        return sum(as_signal(left[..., None]) * rows, -2).astype(dtype)
    wide = floating_type(dtype)
    wire = _native.matmul(
        port_of(wide, shape), (stored_as(left, wide), left.shape), (stored_as(right, wide), right.shape)
    )
    return stored(wire, wide, shape, *signals_in(left, right)).astype(dtype)


@implements(np.dot)
def dot(a: Value, b: Value) -> Signal:
    left, right = array_of(a), array_of(b)
    if () in (left.shape, right.shape):
        return as_signal(left) * right
    if len(left.shape) > 1 and len(right.shape) > 2:
        raise TypeError(
            "np.dot takes no stack of matrices on its right; write a @ b, which multiplies them pair by pair"
        )
    return matmul(left, right)


@defines
def cov(x: Signal) -> Signal:
    """A summary: `np.cov(X, rowvar=False)` of the whole stream, in 64 bits. An offset in the values costs no precision.

    >>> x = sluice.input("x", np.float64, shape=2)
    >>> sluice.Pipeline([x], [sluice.cov(x)]).run(1e9 + np.array([[0, 4], [1, 2], [2, 0]]))
    array([[ 1., -2.],
           [-2.,  4.]])
    """
    values = x.astype(floating_type(require_stream(x).dtype))
    shape = () if math.prod(x.shape) == 1 else x.shape * 2
    return stored(_native.covariance(wire_of(values, x.shape)), np.result_type(values.dtype, F64), shape, x)
