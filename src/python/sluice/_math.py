"""Functions of each value. They fuse with each other, and with the stage that reads them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native, _program
from ._definition import Lowering, defines, lowering
from ._program import Number
from ._refusals import refusal
from ._signal import Signal, Value, as_signal, implementations, implements, kept, numbers_of, require_stream, stored
from ._types import BOOL, F16, F32, I64, DType, Shape, as_dtype, fields_of, is_iq, numbers_in, whole_number
from ._ufuncs import RULES, Complex

_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
_SYMBOLS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%"},
    **{"power": "**", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
    **{"left_shift": "<<", "right_shift": ">>", **_COMPARISONS},
}


def _is_weak(value: object) -> bool:
    """A Python number takes its type from the other operands."""
    return type(value) in (int, float, complex)


def _common_shape(function: str, operands: Sequence[Signal]) -> Shape:
    try:
        return np.broadcast_shapes(*(each.shape for each in operands))
    except ValueError:
        listed = " and ".join(f"'{each.name}' of shape {each.shape}" for each in operands)
        raise ValueError(
            f"{function} cannot broadcast {listed}; an array is a table, the same for every item"
        ) from None


def _computed(function: str, dtype: DType, numbers: Sequence[Number], *operands: Signal) -> Signal:
    names = [each.name for each in operands]
    formula = (
        f"({f' {_SYMBOLS[function]} '.join(names)})" if function in _SYMBOLS else f"{function}({', '.join(names)})"
    )
    return Signal(formula, dtype, _common_shape(function, operands), numbers, operands)


def in_step(*operands: Any) -> list[Any]:
    """A stage waits for a signal that looks ahead. A part that reads a parameter is stored before, or its items would
    get a value that was set after they were pushed."""
    trailing = frozenset().union(*(each._trailing for each in operands if isinstance(each, Signal)))

    def waiting(x: Value) -> Value:
        if not isinstance(x, Signal) or not x._reads_parameter or x._clock is None or x._trailing == trailing:
            return x
        return x if lowering.get() == Lowering.FIRST else kept(x)

    return [waiting(each) for each in operands]


def _converted(signal: Signal, to: DType) -> Sequence[Number]:
    numbers = numbers_of(signal)
    if signal.dtype == to:
        return numbers
    if any(dtype.kind == "V" and not is_iq(dtype) for dtype in (signal.dtype, to)):
        raise TypeError(f"'{signal.name}' cannot be converted from {signal.dtype} to {to}; take its fields by name")
    if to == BOOL:
        return [numbers[0].differs(0) | numbers[1].differs(0) if len(numbers) == 2 else numbers[0].differs(0)]
    parts = numbers_in(to)
    if len(parts) < len(numbers):
        raise TypeError(f"'{signal.name}' is complex, so it cannot be converted to {to}; take .real or abs()")
    converted = [_program.convert(number, parts[0][0]) for number in numbers]
    return converted + [_program.literal(0, parts[0][0])] * (len(parts) - len(numbers))


@implements("astype")
@defines
def cast(x: Signal, dtype: npt.DTypeLike) -> Signal:
    """`x.astype(dtype)`."""
    to = as_dtype(dtype)
    return x if x.dtype == to else _computed("iq" if is_iq(to) else to.name, to, _converted(x, to), x)


def floating_type(dtype: DType) -> DType:
    """The narrowest type of at least 32 bits a part that holds these values."""
    if dtype.kind == "V" and not is_iq(dtype):
        raise TypeError(f"records of {dtype} are no numbers; take their fields by name")
    return np.result_type(dtype["re"], np.complex64) if is_iq(dtype) else np.result_type(dtype, F32)


def _operand(value: Value) -> Any:
    """A signal of numbers, or a Python number. IQ samples count as complex numbers."""
    if _is_weak(value):
        return value
    signal = as_signal(value)
    return cast(signal, floating_type(signal.dtype)) if signal.dtype.kind == "V" else signal


def _settled(operand: Any, dtype: DType) -> Signal:
    return as_signal(np.array(operand, dtype)) if _is_weak(operand) else as_signal(operand)


def _comparable(operand: Any, other: Any) -> Any:
    """A Python integer is compared exactly, even if the other operand's type cannot hold it."""
    if type(operand) is not int or _is_weak(other) or other.dtype.kind not in "biu":
        return operand
    limits = np.iinfo(I64 if other.dtype == BOOL else other.dtype)
    if limits.min <= operand <= limits.max:
        return _settled(operand, limits.dtype)
    return math.inf if operand > 0 else -math.inf


@implements(np.ufunc)
@defines
def apply(ufunc: np.ufunc, *values: Value) -> Signal:
    name = ufunc.__name__
    operands = [_operand(each) for each in in_step(*values)]
    if not any(name in rules for rules in RULES.values()):
        raise refusal(name)
    if name in _COMPARISONS:
        operands = [_comparable(*operands), _comparable(*reversed(operands))]
    elif name.startswith("logical_"):
        operands = [cast(as_signal(each), BOOL) for each in operands]
    *types, result = ufunc.resolve_dtypes((*(type(each) if _is_weak(each) else each.dtype for each in operands), None))
    rule = RULES.get(types[0].kind, {}).get(name)
    if rule is None:
        raise TypeError(f"np.{name} does not take signals of {types[0]}")
    signals = [_settled(each, dtype) for each, dtype in zip(operands, types, strict=True)]
    arguments = [_converted(each, dtype) for each, dtype in zip(signals, types, strict=True)]
    given = rule(*(Complex(*each) if len(each) == 2 else each[0] for each in arguments))
    if isinstance(given, Complex):
        return _computed(name, result, given, *signals)
    return _computed(name, result, [_program.convert(given, F16) if result == F16 else given], *signals)


def _part(x: Signal, name: str, index: int) -> Signal:
    return _computed(name, numbers_in(x.dtype)[index][0], [numbers_of(x)[index]], x)


@implements(np.real)
@defines
def real(x: Signal) -> Signal:
    return _part(x, "real", 0) if floating_type(x.dtype).kind == "c" else x


@implements(np.imag)
@defines
def imag(x: Signal) -> Signal:
    if floating_type(x.dtype).kind == "c":
        return _part(x, "imag", 1)
    return _computed("imag", x.dtype, [_program.literal(0, x.dtype)], x)


@implements(np.angle)
def angle(z: Signal) -> Signal:
    """The angle of each complex value, from -pi to pi."""
    z = _operand(z)
    return apply(np.arctan2, imag(z), real(z))


@defines
def where(condition: Value, if_true: Value, if_false: Value) -> Signal:
    """`numpy.where`.

    >>> x = sluice.input("x", np.int8)
    >>> sluice.Pipeline([x], [sluice.where(x > 1, x, 0)]).run(np.int8([1, 2, 3]))
    array([0, 2, 3], dtype=int8)
    """
    condition, if_true, if_false = in_step(condition, if_true, if_false)
    test = cast(as_signal(condition), BOOL)
    operands = [_operand(if_true), _operand(if_false)]
    dtype = np.result_type(*(each if _is_weak(each) else each.dtype for each in operands))
    first, second = (_settled(each, dtype) for each in operands)
    pairs = zip(_converted(first, dtype), _converted(second, dtype), strict=True)
    return _computed("where", dtype, [numbers_of(test)[0].choose(a, b) for a, b in pairs], test, first, second)


@implements(np.where)
def _where(condition: Value, *choices: Value) -> Signal:
    if not choices:
        raise refusal("nonzero")
    return where(condition, *choices)


@implements(np.clip)
def _clip(a: Signal, a_min: Value | None = None, a_max: Value | None = None, **bounds: Value | None) -> Signal:
    return clip(a, **{"min": a_min, "max": a_max} | bounds)


def clip(x: Signal, min: Value | None = None, max: Value | None = None) -> Signal:
    """`numpy.clip`."""
    if x.dtype.kind in "iu":  # A bound beyond the type's range changes nothing.
        min = None if type(min) is int and min < np.iinfo(x.dtype).min else min
        max = None if type(max) is int and max > np.iinfo(x.dtype).max else max
    raised = x if min is None else apply(np.maximum, x, min)
    return raised if max is None else apply(np.minimum, raised, max)


@defines
def _from_parts(re: Signal, im: Signal) -> Signal:
    return _computed("complex", np.result_type(re.dtype, np.complex64), [*numbers_of(re), *numbers_of(im)], re, im)


def _by_parts(function: Callable[[Signal], Signal], x: Signal) -> Signal:
    x = _operand(x)
    return _from_parts(function(real(x)), function(imag(x))) if x.dtype.kind == "c" else function(x)


@implements(np.round)
@implements(np.around)
def round(a: Signal, decimals: int = 0) -> Signal:
    places = whole_number("decimals", decimals, -308, 308)
    if a.dtype.kind in "iu" and places >= 0:
        return a
    if places == 0:
        return _by_parts(lambda x: apply(np.rint, x), a)
    scale = 10.0 ** abs(places)
    if places > 0:
        return _by_parts(lambda x: apply(np.rint, x * scale) / scale, a)
    rounded = _by_parts(lambda x: apply(np.rint, x / scale) * scale, a)
    return cast(rounded, a.dtype) if a.dtype.kind in "iu" else rounded


@implements(np.nan_to_num)
def nan_to_num(
    x: Signal, copy: bool = True, nan: Value = 0.0, posinf: Value | None = None, neginf: Value | None = None
) -> Signal:
    if not copy:
        raise TypeError("signals never change, so np.nan_to_num takes no copy=False; use its result")

    def replaced(part: Signal) -> Signal:
        limits = np.finfo(part.dtype)
        low, high = limits.min if neginf is None else neginf, limits.max if posinf is None else posinf
        finite = where(part == math.inf, high, where(part == -math.inf, low, part))
        return cast(where(apply(np.isnan, part), nan, finite), part.dtype)

    return _by_parts(replaced, x) if x.dtype.kind in "fc" else x


@defines
def position(x: Signal) -> Signal:
    """The position of each item of `x` in its stream, as an int64.

    >>> x = sluice.input("x", np.int64)
    >>> sluice.Pipeline([x], [x * sluice.position(x)]).run(np.array([5, 5, 5]))
    array([ 0,  5, 10])
    """
    clock = require_stream(x)._clock
    assert clock is not None and isinstance(clock.handle, _native.Wire)
    # Operands are broadcast to the result, so each item must count as one value.
    item = np.dtype((np.void, clock.dtype.itemsize * math.prod(clock.shape)))
    return Signal(f"position({x.name})", I64, (), [_program.position()], [stored(clock.handle, item, (), x)])


@defines
def record(**fields: Value) -> Signal:
    """Joins signals into one of a structured type. `x["name"]` takes a field out again.

    >>> x = sluice.input("x", np.int32)
    >>> sluice.Pipeline([x], [sluice.record(value=x, odd=x % 2 == 1)]).run(np.int32([1, 2])).tolist()
    [(1, True), (2, False)]
    """
    signals = [as_signal(each) for each in in_step(*fields.values())]
    dtype = as_dtype(np.dtype([(name, each.dtype) for name, each in zip(fields, signals, strict=True)], align=True))
    return _computed("record", dtype, [number for each in signals for number in numbers_of(each)], *signals)


@implements("field")
@defines
def field(x: Signal, key: str) -> Signal:
    first = 0
    for its_name, (dtype, _) in fields_of(x.dtype).items():
        count = len(numbers_in(dtype))
        if its_name == key and dtype.subdtype is not None:
            return implementations["array field"](x, key)
        if its_name == key:
            return Signal(f"{x.name}.{key}", dtype, x.shape, numbers_of(x)[first : first + count], [x])
        first += count
    raise ValueError(f"'{x.name}' of {x.dtype} has no field '{key}'")


def _of_one(ufunc: np.ufunc) -> Callable[[Signal], Signal]:
    def function(x: Signal) -> Signal:
        return apply(ufunc, x)

    function.__name__ = function.__qualname__ = ufunc.__name__
    function.__doc__ = f"`numpy.{ufunc.__name__}` of each value."
    return function


def _of_two(ufunc: np.ufunc) -> Callable[[Value, Value], Signal]:
    def function(a: Value, b: Value) -> Signal:
        return apply(ufunc, a, b)

    function.__name__ = function.__qualname__ = ufunc.__name__
    function.__doc__ = f"`numpy.{ufunc.__name__}` of each pair of values."
    return function


sqrt, exp, log, log2, log10 = map(_of_one, (np.sqrt, np.exp, np.log, np.log2, np.log10))
sin, cos, tan, tanh, floor, ceil = map(_of_one, (np.sin, np.cos, np.tan, np.tanh, np.floor, np.ceil))
minimum, maximum, arctan2, hypot = map(_of_two, (np.minimum, np.maximum, np.arctan2, np.hypot))
