"""Chunked streaming pipelines for CUDA, on NumPy, CuPy and PyTorch arrays.

You say what is computed. sluice cuts the input into chunks, and overlaps their upload, kernels and download in bounded
memory. Without a GPU the same pipeline runs on the CPU.

>>> import numpy as np, sluice
>>> x = sluice.input("x", np.float32)
>>> energy = sluice.Pipeline([x], [sluice.sum(x * x)])
>>> float(energy.run(np.float32([3, 4])))
25.0
"""

from . import _items, _moving, _native, _ranks, _types, ndimage, signal
from ._absent import fill, present
from ._arguments import pinned_empty
from ._check import CheckResult, check
from ._errors import Cancelled, Error, RunError
from ._files import Reader, Writer, open
from ._filters import channelize, convolve, fft, fir, ifft, irfft, resample, rfft
from ._items import *  # noqa: F403
from ._live import Live
from ._math import (
    angle,
    arctan2,
    cast,
    ceil,
    clip,
    cos,
    exp,
    floor,
    hypot,
    log,
    log2,
    log10,
    maximum,
    minimum,
    position,
    record,
    sin,
    sqrt,
    tan,
    tanh,
    where,
)
from ._moving import *  # noqa: F403
from ._native import Explanation, Report, Stop
from ._pipeline import Pipeline
from ._ports import Port
from ._ranks import *  # noqa: F403
from ._records import filter, find, runs
from ._reducers import Reducer, argmax, argmin, max, mean, min, one_pole, sum
from ._reductions import histogram, period, reduce, reduce_axis, reduce_by_key, reduce_every, scan, scan_by_key
from ._schedule import Schedule, gpus, inspect_checkpoint
from ._shapes import decimate, frames, reshape, slice, transpose, unframe
from ._signal import Parameter, Signal, input, parameter, table
from ._stage import stage

__version__: str = _native.version

# IQ samples: records of `re` and `im`, which arithmetic turns into complex64.
cu8, ci8, ci16 = _types.IQ_TYPES["cu8"], _types.IQ_TYPES["ci8"], _types.IQ_TYPES["ci16"]

__all__ = [
    "Cancelled", "CheckResult", "Error", "Explanation", "Live", "Parameter", "Pipeline", "Port", "Reader", "Reducer",
    "Report", "RunError", "Schedule", "Signal", "Stop", "Writer", "angle", "arctan2", "argmax", "argmin", "cast",
    "ceil", "channelize", "check", "ci16", "ci8", "clip", "convolve", "cos", "cu8", "decimate", "exp", "fft", "fill",
    "filter", "find", "fir", "floor", "frames", "gpus", "histogram", "hypot", "ifft", "input", "inspect_checkpoint",
    "irfft", "log", "log10", "log2", "max", "maximum", "mean", "min", "minimum", "one_pole", "open", "parameter",
    "period", "pinned_empty", "position", "present", "record", "reduce", "reduce_axis", "reduce_by_key", "reduce_every",
    "resample", "reshape", "rfft", "runs", "scan", "scan_by_key", "sin", "slice", "sqrt", "stage", "sum", "table",
    "tan", "tanh", "transpose", "unframe", "where",
]  # fmt: skip
__all__ += ["ndimage", "signal", *_items.__all__, *_moving.__all__, *_ranks.__all__]
