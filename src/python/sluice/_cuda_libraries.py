"""Finds NVRTC, cuFFT and cuBLAS where CuPy finds them, when the runtime first needs one."""

import contextlib
import ctypes
import functools
import importlib
import sys
from pathlib import Path

from ._threads import Callback


@functools.cache
def import_finder() -> None:
    """On the caller's thread. If another imports it while Ctrl-C ends the process, Python exits with status 1."""
    with contextlib.suppress(ImportError):
        importlib.import_module("cuda.pathfinder")


@functools.cache
def _load(name: str, file: str) -> None:
    """Brings the library into the process, if it can. The runtime then opens it by the name of its file."""
    from cuda import pathfinder  # It takes as long to import as the rest of the package.

    with contextlib.suppress(RuntimeError, OSError):
        if Path(pathfinder.load_nvidia_dynamic_lib(name).abs_path or file).name.startswith(file):
            return
        # It gave another major version, such as one that PyTorch had loaded. NVIDIA's wheels may have both.
        for path in (each for folder in sys.path for each in Path(folder).glob(f"nvidia/cu*/lib/{file}")):
            for each in (*path.parent.glob(f"lib{name}-builtins.so.*"), path):
                ctypes.CDLL(str(each))
            return


FINDER = Callback(_load)
