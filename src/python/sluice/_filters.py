"""Filters and Fourier transforms. Integers and float16 become the narrowest of float32 and float64 that holds them."""

import numpy as np
import numpy.typing as npt

from . import _native
from ._definition import defines
from ._math import cast, floating_type
from ._signal import Signal, Value, constant_of, require_stream, stored, table, wire_of
from ._types import DType, dtype_of, whole_number


def as_floating(x: Signal) -> Signal:
    return cast(x, floating_type(require_stream(x).dtype))


def _complex_type(dtype: DType) -> DType:
    return np.result_type(dtype, np.complex64)


def as_taps(x: Signal, taps: Value, what: str = "the taps") -> tuple[Signal, Signal]:
    """`x` in floating point, and a table or a parameter of its precision."""
    x = as_floating(x)
    given = taps if isinstance(taps, Signal) else np.asarray(taps)
    real = np.finfo(x.dtype).dtype
    dtype = _complex_type(real) if given.dtype.kind == "c" else real
    if len(given.shape) != 1 or given.shape[0] == 0:
        raise ValueError(f"{what} must have one dimension and at least one value, not the shape {given.shape}")
    if not isinstance(given, Signal):
        return x, table(given.astype(dtype, casting="same_kind"))
    if constant_of(given) is None or given.dtype != dtype:
        raise TypeError(f"{what} for '{x.name}' must be an array, or a table or a parameter of {dtype}")
    return x, given


def _filter(name: str, x: Signal, taps: Value, up: int, down: int) -> Signal:
    x, weights = as_taps(x, taps)
    constant = constant_of(weights)
    assert constant is not None
    wire = _native.fir(name, wire_of(x), constant, weights.dtype.kind == "c", up, down)
    return stored(wire, np.result_type(x.dtype, weights.dtype), x.shape, x)


@defines
def fir(x: Signal, taps: Value, decimate: int = 1) -> Signal:
    """`scipy.signal.lfilter(taps, 1, x)[::decimate]` along the stream, in the precision of `x`.

    >>> x = sluice.input("x", np.float32)
    >>> sluice.Pipeline([x], [sluice.fir(x, [0.5, 0.5])]).run(np.float32([2, 4, 8]))
    array([1., 3., 6.], dtype=float32)
    """
    return _filter("fir", x, taps, 1, whole_number("decimate", decimate, 1))


@defines
def convolve(x: Signal, taps: npt.ArrayLike, decimate: int = 1) -> Signal:
    """The outputs of `fir`, by overlap-save on each device where that is cheaper. It is for long filters."""
    if isinstance(taps, Signal):
        raise TypeError("convolve takes its taps as an array; use fir for a parameter")
    return _filter("convolve", x, taps, 1, whole_number("decimate", decimate, 1))


@defines
def resample(x: Signal, taps: Value, up: int, down: int) -> Signal:
    """`scipy.signal.upfirdn(taps, x, up, down)`, up to the input's end."""
    return _filter("resample", x, taps, whole_number("up", up, 1), whole_number("down", down, 1))


@defines
def channelize(x: Signal, taps: Value, bins: int) -> Signal:
    """A polyphase filter bank with real taps: one item for every `bins`, with a new last axis of the bands."""
    x, weights = as_taps(x, taps)
    constant = constant_of(weights)
    if constant is None or weights.dtype.kind == "c":
        raise TypeError("the taps of channelize must be real")
    wire = _native.channelize(wire_of(x, (int(np.prod(x.shape)), 1)), constant, whole_number("bins", bins, 1))
    return stored(wire, _complex_type(x.dtype), (*x.shape, bins if x.dtype.kind == "c" else bins // 2 + 1), x)


def _frames(name: str, x: Signal, as_complex: bool) -> Signal:
    x = as_floating(x)
    if x.shape == ():
        raise ValueError(f"{name} works along the last axis of an item, and '{x.name}' has none; use sluice.frames")
    return cast(x, _complex_type(x.dtype)) if as_complex else x


def _transformed(wire: _native.Wire, x: Signal, length: int) -> Signal:
    return stored(wire, dtype_of(wire.port), (*x.shape[:-1], length), x)


@defines
def fft(x: Signal) -> Signal:
    """`numpy.fft.fft` along the last axis of each item.

    >>> x = sluice.input("x", np.complex64)
    >>> sluice.Pipeline([x], [abs(sluice.fft(sluice.frames(x, 4)))]).run(np.complex64([1, 1j, -1, -1j]))
    array([[0., 4., 0., 0.]], dtype=float32)
    """
    x = _frames("fft", x, as_complex=True)
    return _transformed(_native.fft(wire_of(x)), x, x.shape[-1])


@defines
def rfft(x: Signal) -> Signal:
    """`numpy.fft.rfft`: real frames of N give N // 2 + 1 bins."""
    x = _frames("rfft", x, as_complex=False)
    if x.dtype.kind == "c":
        raise TypeError(f"rfft takes real values, but '{x.name}' is complex; use fft")
    return _transformed(_native.fft(wire_of(x)), x, x.shape[-1] // 2 + 1)


@defines
def ifft(bins: Signal) -> Signal:
    """`numpy.fft.ifft`, which divides by N."""
    bins = _frames("ifft", bins, as_complex=True)
    return _transformed(_native.inverse_fft(wire_of(bins), None), bins, bins.shape[-1])


@defines
def irfft(bins: Signal, n: int | None = None) -> Signal:
    """`numpy.fft.irfft`: n // 2 + 1 bins give real frames of `n`, which is even by default."""
    bins = _frames("irfft", bins, as_complex=True)
    length = whole_number("n", 2 * (bins.shape[-1] - 1) if n is None else n, 1)
    return _transformed(_native.inverse_fft(wire_of(bins), length), bins, length)
