"""Refuses outputs that would overwrite the input in ways that the runtime cannot see from addresses and names."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._files import Reader, Writer
from ._mapped import memmap_under
from ._ports import Port

MOST_WORK = 1_000_000  # For telling whether strided arrays share memory. After that they count as sharing it.


class _Place(NamedTuple):
    file: tuple[int, int]
    first: int
    end: float


def _places_of(given: Any) -> list[_Place]:
    names: list[Any] = []
    first, end = 0, float("inf")
    if isinstance(given, Reader):
        names = given._source().files()
    elif isinstance(given, Writer):
        names = [given.name]
    elif (mapped := memmap_under(given)) is not None and mapped.filename is not None:
        names = [mapped.filename]
        first, end = (bound - mapped.ctypes.data + mapped.offset for bound in np.lib.array_utils.byte_bounds(given))
    places = []
    for name in names:
        with contextlib.suppress(OSError):
            status = os.stat(name)
            places.append(_Place((status.st_dev, status.st_ino), first, end))
    return places


def _share_a_file(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray) and memmap_under(one) is memmap_under(other):
        return False
    pairs = ((a, b) for b in _places_of(other) for a in _places_of(one))
    return any(a.file == b.file and a.first < b.end and b.first < a.end for a, b in pairs)


def _share_memory(one: Any, other: Any) -> bool:
    if not isinstance(one, np.ndarray) or not isinstance(other, np.ndarray) or one.flags.c_contiguous:
        return False
    try:
        return bool(np.shares_memory(one, other, max_work=MOST_WORK))  # type: ignore[arg-type, unused-ignore]
    except np.exceptions.TooHardError:
        return True


def require_separate(ports: Sequence[Port], ends: Sequence[Any], inputs: int) -> None:
    """The inputs come first, and each end is a NumPy array, a file or None."""
    for index in range(inputs, len(ends)):
        for earlier, end in enumerate(ends[:index]):
            if end is None or ends[index] is None:
                continue
            names = (
                f"output '{ports[index].name}' and {'input' if earlier < inputs else 'output'} '{ports[earlier].name}'"
            )
            if _share_memory(end, ends[index]):
                raise ValueError(f"{names}, which is strided, share memory; copy one of them")
            if _share_a_file(end, ends[index]):
                raise ValueError(f"{names} lie in the same file; to work in place, give one np.memmap as both")
