"""Turns what other libraries give into plain NumPy arrays, without taking a missing value for a number."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from ._ports import Port
from ._types import I64, DType

Array = npt.NDArray[Any]


def package_of(given: object) -> str:
    return type(given).__module__.partition(".")[0]


def plain_type(dtype: DType) -> DType:
    """In the machine's byte order. A time is the count of its own unit."""
    return I64 if dtype.kind in "Mm" else dtype if dtype.isnative else dtype.newbyteorder("=")


def _refuse_missing(port: Port) -> ValueError:
    return ValueError(
        f"input '{port.name}' has missing values, and only floats can hold those, as NaN; drop or fill them first"
    )


def _from_arrow(column: Any, port: Port) -> Array:
    if hasattr(column, "combine_chunks"):
        column = column.combine_chunks()
    if hasattr(column.type, "list_size") and not column.null_count:
        inner = _from_arrow(column.flatten(), port)
        return inner.reshape(len(column), column.type.list_size, *inner.shape[1:])
    if column.null_count and np.dtype(column.type.to_pandas_dtype()).kind != "f":
        raise _refuse_missing(port)
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _from_pandas(column: Any, port: Port) -> Array:
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    dtype = getattr(column.dtype, "numpy_dtype", None)
    if dtype is None:
        return np.asarray(column)
    if dtype.kind != "f" and column.hasnans:
        raise _refuse_missing(port)
    return np.asarray(column.to_numpy(dtype, na_value=np.nan) if dtype.kind == "f" else column.to_numpy(dtype))


def as_numpy(given: Any, port: Port) -> Array:
    """An array, a slice of a lazy one, or a column, in its own type."""
    package = package_of(given)
    if package == "dask":
        given = given.compute()
    if package == "pyarrow":
        return _from_arrow(given, port)
    if package == "pandas":
        return _from_pandas(given, port)
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        if given.dtype.kind not in "fc":
            raise _refuse_missing(port)
        return given.filled(np.nan)
    return np.asarray(given)


class TimeUnits:
    """Times become bare counts, so those of a run's inputs must have one unit."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, int], str] = {}

    def add(self, port: Port, dtype: object) -> None:
        if isinstance(dtype, np.dtype) and dtype.kind in "Mm":
            self._seen[np.datetime_data(dtype)] = f"'{port.name}' holds {dtype}"
        if len(self._seen) > 1:
            raise TypeError(f"{' and '.join(self._seen.values())}; give them one unit, or convert them to int64")


def as_plain(values: Array, port: Port) -> Array:
    if values.dtype.kind in "Mm" and np.isnat(values).any():
        raise _refuse_missing(port)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    return values.view(I64) if values.dtype.kind in "Mm" else values


def widened(values: Array, port: Port) -> Array:
    """A column in its input's type, if no value changes."""
    if values.dtype == port.dtype or values.dtype.kind not in "biuf" or not np.can_cast(values.dtype, port.dtype):
        return values
    wide = values.astype(port.dtype)
    with np.errstate(invalid="ignore"):
        is_exact = values.dtype.kind == "f" or np.array_equal(wide.real.astype(values.dtype), values)
    return wide if is_exact else values


def as_bytes(values: Array) -> Array:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def is_table(given: object) -> bool:
    """Whether it has columns by name, which `columns_of` takes."""
    package = package_of(given)
    return isinstance(given, Mapping) or (package in ("pandas", "pyarrow") and hasattr(type(given), "columns"))


def columns_of(table: Any, ports: Sequence[Port]) -> list[Any]:
    names = list(table.column_names if package_of(table) == "pyarrow" else table.keys())
    for port in ports:
        if names.count(port.name) != 1:
            found = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
            raise ValueError(f"input '{port.name}' needs one column of that name, and the table has {found}")
    return [table[port.name] for port in ports]
