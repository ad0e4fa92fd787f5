"""NumPy's types and shapes, and how the runtime is told of them."""

import operator
from collections.abc import Iterable
from enum import Enum
from typing import Any, SupportsIndex, TypeVar

import numpy as np
import numpy.typing as npt

from . import _native

DType = np.dtype[Any]
Shape = tuple[int, ...]
ShapeLike = SupportsIndex | Iterable[SupportsIndex]
Choice = TypeVar("Choice", bound=Enum)

BOOL: DType = np.dtype(bool)
U8: DType = np.dtype(np.uint8)
U16: DType = np.dtype(np.uint16)
U64: DType = np.dtype(np.uint64)
I64: DType = np.dtype(np.int64)
F16: DType = np.dtype(np.float16)
F32: DType = np.dtype(np.float32)
F64: DType = np.dtype(np.float64)


def _iq(part: str) -> DType:
    return np.dtype([("re", part), ("im", part)])


# By their names in C++ and in files.
_INTEGERS = {f"{kind}{8 * size}": f"{kind}{size}" for kind in "ui" for size in (1, 2, 4, 8)}
IQ_TYPES: dict[str, DType] = {f"c{name}": _iq(code) for name, code in _INTEGERS.items() if "64" not in name}
NAMED_TYPES: dict[str, DType] = {
    **{name: np.dtype(code) for name, code in _INTEGERS.items()},
    **{"bool": BOOL, "f16": F16, "f32": F32, "f64": F64},
    **{"cf32": np.dtype(np.complex64), "cf64": np.dtype(np.complex128)},
    **IQ_TYPES,
}
TYPE_NAMES: dict[DType, str] = {dtype: name for name, dtype in NAMED_TYPES.items()}


def is_iq(dtype: DType) -> bool:
    return dtype.names is not None and dtype in TYPE_NAMES


def fields_of(dtype: DType) -> dict[str, tuple[DType, int]]:
    """The type and the offset of each field."""
    return {name: (dtype.fields[name][0], dtype.fields[name][1]) for name in dtype.names or () if dtype.fields}


def as_dtype(given: npt.DTypeLike) -> DType:
    if given is None:
        raise TypeError("a dtype is needed, such as np.float32")
    dtype = np.dtype(given)
    if dtype in TYPE_NAMES:
        return NAMED_TYPES[TYPE_NAMES[dtype]]
    if dtype.kind != "V" or dtype.subdtype is not None or dtype.itemsize == 0:
        raise TypeError(
            f"a signal cannot hold {dtype}; it holds booleans, numbers of up to 64 bits a part in the machine's byte"
            " order, or records of those"
        )
    for field, _ in fields_of(dtype).values():
        as_dtype(field.base)
    return dtype


def unmasked(given: Any, dtype: npt.DTypeLike | None = None) -> npt.NDArray[Any]:
    """`np.asarray`, which would take the values under a mask for data."""
    if isinstance(given, list | tuple) and not all(type(each) in (int, float, complex) for each in given):
        for each in given:
            unmasked(each)
    elif isinstance(given, np.ma.MaskedArray) and np.ma.getmaskarray(given).tobytes().strip(b"\0"):
        raise TypeError("an array has masked values, and its mask would be lost; give .filled() of it")
    return np.asarray(given, dtype)


def numbers_in(dtype: DType) -> list[tuple[DType, int]]:
    """The real numbers that make up a value, and their offsets."""
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype
        return [(part, 0), (part, part.itemsize)]
    if dtype.kind != "V":
        return [(dtype, 0)]
    if dtype.subdtype is not None:
        parts, step = numbers_in(dtype.base), dtype.base.itemsize
        return [(part, at + within) for at in range(0, dtype.itemsize, step) for part, within in parts]
    if dtype.names is None:
        raise TypeError(f"values of {dtype} have no fields to compute with")
    return [(part, at + within) for field, at in fields_of(dtype).values() for part, within in numbers_in(field)]


def fields_cover(dtype: DType) -> bool:
    """Whether every byte of a value belongs to a number, so that an expression can copy it."""
    if dtype.kind != "V":
        return True
    fields = [field for field, _ in fields_of(dtype).values()]
    return sum(each.itemsize for each in fields) == dtype.itemsize and all(fields_cover(each.base) for each in fields)


def whole_number(name: str, given: SupportsIndex, least: int = 0, most: int = 2**63 - 1) -> int:
    try:
        number = operator.index(given)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {given!r}") from None
    if not least <= number <= most:
        raise ValueError(
            f"{name} is {number}; it must be " + (f"at least {least}" if number < least else f"at most {most}")
        )
    return number


def as_shape(given: ShapeLike) -> Shape:
    sizes = given if isinstance(given, Iterable) else (given,)
    return tuple(whole_number("a dimension", size, 1, 2**31 - 1) for size in sizes)


def as_axis(given: SupportsIndex, shape: Shape) -> int:
    axis = whole_number("axis", given, -(2**63))
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"items of shape {shape} have no axis {axis}; the stream's own axis does not count")
    return axis % len(shape)


def choice(name: str, given: str, among: type[Choice]) -> Choice:
    if given not in among.__members__:
        raise ValueError(f"{name} is {given!r}; give one of {', '.join(among.__members__)}")
    return among[given]


def alignment_of(dtype: DType) -> int:
    """Values that fit a word move as one."""
    return dtype.itemsize if dtype.itemsize in (1, 2, 4, 8, 16) else dtype.alignment


def port_of(dtype: DType, shape: Shape, name: str = "") -> _native.Port:
    type_name = "boolean" if dtype == BOOL else TYPE_NAMES.get(dtype, "opaque")
    port = _native.Port(type_name, dtype.itemsize, alignment_of(dtype), shape)
    port.name = name
    return port


def dtype_of(port: _native.Port) -> DType:
    """Of a C++ struct only the size is known."""
    return BOOL if port.type == "boolean" else NAMED_TYPES.get(port.type, np.dtype((np.void, port.value_bytes)))
