"""Keeps the memory of a run over `np.memmap` arrays flat."""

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


def mapped_pages(array: npt.NDArray[Any]) -> MappedPages | None:
    """None unless it is large, and lies in a `memmap` whose pages are the file's own."""
    holder: Any = array
    while isinstance(holder.base, np.ndarray):
        holder = holder.base
    if type(holder.base) is not mmap.mmap or not isinstance(holder, np.memmap) or holder.mode == "c":
        return None
    return MappedPages(holder.base, array) if array.size and holder.nbytes > STEP_BYTES else None
