"""NumPy's universal functions as operations on real numbers. NumPy itself has chosen their types."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from ._definition import fuses
from ._program import Number, convert
from ._types import U64


class Complex(NamedTuple):
    re: Number
    im: Number


Rules = dict[str, Callable[..., Number | Complex]]


def _calls(**operations: str) -> Rules:
    return {name: lambda x, *others, its=operation: x.call(its, *others) for name, operation in operations.items()}


def _same(x: Number) -> Number:
    return x


def _is_nan(x: Number) -> Number:
    return x.differs(x)


def _is_infinite(x: Number) -> Number:
    return abs(x).equals(math.inf)


def _is_finite(x: Number) -> Number:
    return abs(x) < math.inf


def _compare(operation: str, a: Number, b: Number) -> Number:
    """int64 and uint64 have no common type, so a negative number is put in order first."""
    if a.dtype == b.dtype:
        return a.test(operation, b)
    negative = a < 0 if a.dtype.kind == "i" else b < 0
    decided = operation == "not_equal" or (operation != "equal" and a.dtype.kind == "i")
    as_unsigned = convert(a, U64).test(operation, convert(b, U64))
    return as_unsigned | negative if decided else as_unsigned & (negative ^ 1)


def _sign(x: Number) -> Number:
    return (x < 0).choose(x.like(-1 if x.dtype.kind != "u" else 0), (x.like(0) < x).choose(x.like(1), abs(x)))


def _power(base: Number, exponent: Number) -> Number:
    known = exponent.constant()
    if known == 2:
        return base * base
    if base.dtype.kind != "f":
        if known is not None and known < 0:
            raise ValueError("integers to negative integer powers are not allowed")
    elif known == 0.5:
        return base.call("sqrt")
    elif known == -1:
        return base.like(1) / base
    return base if known == 1 else base.call("power", exponent)


def _multiply(a: Complex, b: Complex) -> Complex:
    """With the two fused operations that NumPy uses on a CPU that has them."""
    return Complex(a.re.call("fma", b.re, -(a.im * b.im)), a.re.call("fma", b.im, a.im * b.re))


def _divide(a: Complex, b: Complex) -> Complex:
    """Smith's method."""
    is_flat = abs(b.im) <= abs(b.re)
    larger, smaller = is_flat.choose(b.re, b.im), is_flat.choose(b.im, b.re)
    ratio = smaller / larger
    scale = ratio.like(1) / (larger + smaller * ratio)
    re = is_flat.choose(a.re + a.im * ratio, a.re * ratio + a.im) * scale
    im = is_flat.choose(a.im - a.re * ratio, a.im * ratio - a.re) * scale
    is_zero = b.re.equals(0) & b.im.equals(0)
    return Complex(is_zero.choose(a.re / 0, re), is_zero.choose(a.im / 0, im))


def _magnitude(z: Complex) -> Number:
    """A checkpoint of version 1 knows it by its steps."""
    if fuses():
        return z.re.call("magnitude", z.im)
    larger, smaller = abs(z.re).call("maximum", abs(z.im)), abs(z.re).call("minimum", abs(z.im))
    ratio = larger.equals(0).choose(larger, smaller / larger)
    finite = ratio.call("fma", ratio, 1).call("sqrt") * larger
    return (_is_infinite(z.re) | _is_infinite(z.im)).choose(finite.like(math.inf), finite)


def _exp(z: Complex) -> Complex:
    size = z.re.call("exp")
    return Complex(size * z.im.call("cos"), z.im.equals(0).choose(z.im, size * z.im.call("sin")))


def _log(z: Complex) -> Complex:
    """Near the unit circle it takes the squares exactly, and 1 from them without rounding."""
    size, angle = _magnitude(z).call("log"), z.im.call("atan2", z.re)
    if not fuses():
        return Complex(size, angle)
    larger, smaller = abs(z.re).call("maximum", abs(z.im)), abs(z.re).call("minimum", abs(z.im))
    first, second = larger * larger, smaller * smaller
    excess = (first < 0.5).choose((first - 0.5) + (second - 0.5), (first - 1) + second)
    excess = excess + larger.call("fma", larger, -first) + smaller.call("fma", smaller, -second)
    return Complex((abs(size) < 0.25).choose(excess.call("log1p") * 0.5, size), angle)


def _square_root(z: Complex) -> Complex:
    larger = (_magnitude(z) * 0.5 + abs(z.re) * 0.5).call("sqrt")
    smaller = larger.equals(0).choose(larger, abs(z.im) / (larger * 2))
    is_left = z.re < 0
    return Complex(is_left.choose(smaller, larger), is_left.choose(larger, smaller).call("copysign", z.im))


def _complex_power(base: Complex, exponent: Complex) -> Complex:
    one = Complex(base.re.like(1), base.re.like(0))
    known = exponent.re.constant()
    if known is None or exponent.im.constant() != 0 or not known.is_integer() or abs(known) >= 100:
        is_zero = base.re.equals(0) & base.im.equals(0) & (one.im < exponent.re)
        return Complex(*(is_zero.choose(one.im, part) for part in _exp(_multiply(exponent, _log(base)))))
    result = base if known != 0 else one
    for bit in f"{int(abs(known)):b}"[1:]:
        result = _multiply(result, result)
        result = _multiply(result, base) if bit == "1" else result
    return _divide(one, result) if known < 0 else result


_REAL: Rules = {
    "less": lambda a, b: _compare("less", a, b),
    "less_equal": lambda a, b: _compare("less_equal", a, b),
    "greater": lambda a, b: _compare("less", b, a),
    "greater_equal": lambda a, b: _compare("less_equal", b, a),
    "equal": lambda a, b: _compare("equal", a, b),
    "not_equal": lambda a, b: _compare("not_equal", a, b),
    "absolute": abs,
    "isnan": _is_nan,
    **_calls(minimum="minimum", maximum="maximum"),
}
_WHOLE: Rules = {
    **_REAL,
    **_calls(bitwise_and="bitwise_and", bitwise_or="bitwise_or", bitwise_xor="bitwise_xor"),
    **_calls(fmin="minimum", fmax="maximum"),
    **dict.fromkeys(("floor", "ceil", "trunc"), _same),
    "isinf": _is_nan,
    "isfinite": lambda x: x.equals(x),
}
_ARITHMETIC: Rules = {
    **_calls(add="add", subtract="subtract", multiply="multiply", negative="negative", floor_divide="floor_divide"),
    **_calls(remainder="floored_remainder", fmod="truncated_remainder"),
    "positive": _same,
    "conjugate": _same,
    "square": lambda x: x * x,
    "sign": _sign,
}
_ARITHMETIC["power"] = _power
_BOOLEAN: Rules = {
    **_WHOLE,
    **dict.fromkeys(("add", "logical_or"), operator.or_),
    **dict.fromkeys(("multiply", "logical_and"), operator.and_),
    "invert": lambda x: x ^ 1,
    "logical_not": lambda x: x ^ 1,
    "logical_xor": operator.xor,
    "positive": _same,
}
_INTEGER: Rules = {
    **_WHOLE,
    **_ARITHMETIC,
    **_calls(left_shift="left_shift", right_shift="right_shift"),
    "invert": lambda x: -x - 1,
}
_LIBRARY = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh hypot copysign fabs divide"
_FLOATING: Rules = {
    **_REAL,
    **_ARITHMETIC,
    **_calls(**{name: name for name in (*_LIBRARY.split(), "floor", "ceil", "trunc", "rint")}),
    **_calls(**{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}),
    "reciprocal": lambda x: x.like(1) / x,
    "fmin": lambda a, b: ((a < b) | _is_nan(b)).choose(a, b),
    "fmax": lambda a, b: ((b < a) | _is_nan(b)).choose(a, b),
    "isinf": _is_infinite,
    "isfinite": _is_finite,
    "signbit": lambda x: x.like(1).call("copysign", x) < 0,
}
_COMPLEX: Rules = {
    "add": lambda a, b: Complex(a.re + b.re, a.im + b.im),
    "subtract": lambda a, b: Complex(a.re - b.re, a.im - b.im),
    "multiply": _multiply,
    "divide": _divide,
    "power": _complex_power,
    "square": lambda z: _multiply(z, z),
    "positive": lambda z: z,
    "negative": lambda z: Complex(-z.re, -z.im),
    "conjugate": lambda z: Complex(z.re, -z.im),
    "absolute": _magnitude,
    "exp": _exp,
    "log": _log,
    "sqrt": _square_root,
    "equal": lambda a, b: a.re.equals(b.re) & a.im.equals(b.im),
    "not_equal": lambda a, b: a.re.differs(b.re) | a.im.differs(b.im),
    "isnan": lambda z: _is_nan(z.re) | _is_nan(z.im),
    "isinf": lambda z: _is_infinite(z.re) | _is_infinite(z.im),
    "isfinite": lambda z: _is_finite(z.re) & _is_finite(z.im),
}

# By the kind of the first argument's type, and the function's name.
RULES: dict[str, Rules] = {"b": _BOOLEAN, "i": _INTEGER, "u": _INTEGER, "f": _FLOATING, "c": _COMPLEX}
