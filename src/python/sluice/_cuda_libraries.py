"""Finds NVRTC, cuFFT and cuBLAS where CuPy finds them, when the runtime first needs one."""

import functools
import os
from collections.abc import Callable

from ._threads import Callback


@functools.cache
def _load(name: str) -> bytes:
    """The library's path, or nothing if it is missing or cannot be loaded."""
    from cuda import pathfinder  # It takes as long to import as the rest of the package.

    try:
        return os.fsencode(pathfinder.load_nvidia_dynamic_lib(name).abs_path or "")
    except RuntimeError:
        return b""


def _find(name: str, answer: Callable[[bytes], None]) -> None:
    answer(_load(name))


FINDER = Callback(_find)
