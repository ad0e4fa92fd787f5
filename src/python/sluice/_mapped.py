"""Keeps the memory of a run over `np.memmap` arrays flat."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np
import numpy.typing as npt

STEP_BYTES = 16 << 20


class MappedPages:
    """The part of a shared file mapping that an array covers.

    The pages that a run has passed would count as the process's memory for as long as the mapping lasts. Unmapping
    them leaves their contents in the file and in the page cache.
    """

    def __init__(self, mapping: mmap.mmap, array: npt.NDArray[Any]) -> None:
        start = np.frombuffer(mapping, np.uint8, 1).ctypes.data
        self._mapping = mapping
        self._first, self._end = (bound - start for bound in np.lib.array_utils.byte_bounds(array))
        self._released = self._first

    def release(self, share: float) -> None:
        passed = self._first + int(min(share, 1) * (self._end - self._first))
        if passed - self._released >= STEP_BYTES:
            first = self._released - self._released % mmap.PAGESIZE
            self._mapping.madvise(mmap.MADV_DONTNEED, first, passed - first)
            self._released = passed


def memmap_under(array: npt.NDArray[Any]) -> np.memmap[Any, Any] | None:
    """The one that made the mapping in which an array lies."""
    holder: Any = array
    while isinstance(holder.base, np.ndarray):
        holder = holder.base
    return holder if type(holder.base) is mmap.mmap and isinstance(holder, np.memmap) else None


def mapped_pages(array: npt.NDArray[Any], under: np.memmap[Any, Any]) -> MappedPages | None:
    """None unless it is large, and its pages are the file's own."""
    mapping: Any = under.base
    return MappedPages(mapping, array) if array.size and under.nbytes > STEP_BYTES and under.mode != "c" else None
