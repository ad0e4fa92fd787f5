"""Chunked streaming pipelines for CUDA, on NumPy, CuPy and PyTorch arrays.

You say what is computed. sluice cuts the input into chunks, and overlaps their upload, kernels and download in bounded
memory. Without a GPU the same pipeline runs on the CPU.

>>> import numpy as np, sluice
>>> x = sluice.input("x", np.float32)
>>> energy = sluice.Pipeline([x], [sluice.sum(x * x)])
>>> float(energy.run(np.float32([3, 4])))
25.0
"""

from . import _axes, _indexing, _native, _transforms, _types, ndimage, signal  # noqa: F401 - Some serve NumPy alone.
from ._absent import fill, present
from ._arguments import pinned_empty
from ._check import CheckResult, check
from ._errors import Cancelled, Error, RunError
from ._files import Reader, Writer, open
from ._filters import channelize, convolve, fft, fir, ifft, irfft, resample, rfft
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
from ._moving import rolling, shift
from ._native import Explanation, Report, Stop
from ._pipeline import Pipeline
from ._ports import Port
from ._products import cov
from ._ranks import median, quantile
from ._records import filter, find, hold_off, runs, snippets
from ._reducers import Reducer, argmax, argmin, count, first, last, max, mean, min, one_pole, std, sum, var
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
    "ceil", "channelize", "check", "ci16", "ci8", "clip", "convolve", "cos", "count", "cov", "cu8", "decimate", "exp",
    "fft", "fill", "filter", "find", "fir", "first", "floor", "frames", "gpus", "histogram", "hold_off", "hypot",
    "ifft", "input", "inspect_checkpoint", "irfft", "last", "log", "log10", "log2", "max", "maximum", "mean", "median",
    "min", "minimum", "ndimage", "one_pole", "open", "parameter", "period", "pinned_empty", "position", "present",
    "quantile", "record", "reduce", "reduce_axis", "reduce_by_key", "reduce_every", "resample", "reshape", "rfft",
    "rolling", "runs", "scan", "scan_by_key", "shift", "signal", "sin", "slice", "snippets", "sqrt", "stage", "std",
    "sum", "table", "tan", "tanh", "transpose", "unframe", "var", "where",
]  # fmt: skip
