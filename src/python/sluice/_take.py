"""The two stages that pick and join values along an axis of each item."""

import math

import numpy as np

from . import _native
from ._definition import defines
from ._math import in_step
from ._signal import Parameter, Signal, Value, constant_of, stored, table, wire_of
from ._types import DType, Shape, as_shape, port_of, unmasked


def array_of(value: Value) -> Signal | np.ndarray:
    return value if isinstance(value, Signal) else unmasked(value)


def stored_as(value: Value, dtype: DType) -> _native.Wire | _native.Constant:
    """What a stage gets for a signal, an array, a table or a parameter."""
    if not isinstance(value, Signal):
        value = table(value, dtype)
    if value._clock is not None:
        return wire_of(value.astype(dtype))
    constant = constant_of(value)
    if constant is None:
        raise TypeError(f"'{value.name}' depends on no input; compute it with NumPy, and give an array or a parameter")
    if value.dtype == dtype:
        return constant
    if isinstance(value, Parameter):
        raise TypeError(f"the parameter holds {value.dtype}, but the result holds {dtype}; make it of that type")
    return stored_as(np.frombuffer(constant.values(), value.dtype).reshape(value.shape), dtype)


def signals_in(*values: object) -> list[Signal]:
    return [each for each in values if isinstance(each, Signal)]


def _three_axes(shape: Shape, first: int, end: int) -> Shape:
    return math.prod(shape[:first]), math.prod(shape[first:end]), math.prod(shape[end:])


@defines
def taken(x: Signal, indices: Value, first: int, end: int) -> Signal:
    """The axes from `first` up to `end` count as one, which those of `indices` replace."""
    x, places = in_step(x, array_of(indices))
    shape = as_shape((*x.shape[:first], *places.shape, *x.shape[end:]))
    wire = _native.take(
        port_of(x.dtype, shape),
        (stored_as(x, x.dtype), _three_axes(x.shape, first, end)),
        port_of(places.dtype, ()),
        (stored_as(places, places.dtype), (math.prod(places.shape),)),
    )
    return stored(wire, x.dtype, shape, *signals_in(x, places))


@defines
def joined(pieces: tuple[Value, ...], axis: int, stacks: bool) -> Signal:
    """With `stacks`, the axis is a new one. The pieces' shapes go together."""
    arrays = in_step(*map(array_of, pieces))
    types = {each.dtype for each in arrays}
    dtype = types.pop() if len(types) == 1 else np.result_type(*types)
    end = axis if stacks else axis + 1
    operands = [(stored_as(each, dtype), _three_axes(each.shape, axis, end)) for each in arrays if 0 not in each.shape]
    shape = (*arrays[0].shape[:axis], sum(sizes[1] for _, sizes in operands), *arrays[0].shape[end:])
    return stored(_native.concatenate(port_of(dtype, shape), operands), dtype, shape, *signals_in(*arrays))
