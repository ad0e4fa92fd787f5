"""`scipy.signal` along the stream. Each function gives what SciPy's gives on the whole array with `axis=0`.

Results have the precision of `x`. Integers and float16 become the narrowest of float32 and float64 that holds them.
"""

import contextlib
import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
import numpy.typing as npt

from . import _design, _filters, _native, _reducers, _reductions, _shapes
from ._definition import defines
from ._design import Doubles, Window, real_vector
from ._math import cast, floating_type
from ._signal import Signal, require_stream, stored, table, wire_of
from ._types import whole_number

__all__ = ["decimate", "filtfilt", "lfilter", "resample_poly", "sosfilt", "sosfiltfilt", "welch"]

_ZERO, _NEAREST, _REFLECT, _MIRROR, _WRAP, _ODD = range(6)  # sluice::edge
_FILTER_EDGES: dict[object, int] = {"odd": _ODD, "even": _MIRROR, "constant": _NEAREST, None: _ZERO}
_RESAMPLING_EDGES: dict[object, int] = {
    "constant": _ZERO,
    "edge": _NEAREST,
    "symmetric": _REFLECT,
    "reflect": _MIRROR,
    "antireflect": _ODD,
}
_MOST_FACTORED_TAPS = 33  # A longer numerator of lfilter is applied as it is.
_MOST_TAPS = 1 << 26

_Padding = Literal["odd", "even", "constant"] | None


def _require(name: str, given: object, *supported: object) -> None:
    if not any(given is each or (np.isscalar(given) and given == each) for each in supported):
        shown = repr(given) if given is None or np.isscalar(given) else "..."
        raise ValueError(f"{name}={shown} is not supported on a stream; give {' or '.join(map(repr, supported))}")


def _edge(padtype: object, edges: Mapping[object, int]) -> int:
    _require("padtype", padtype, *edges)
    return edges[padtype]


def _sections(sos: npt.ArrayLike) -> list[list[float]]:
    rows = np.atleast_2d(_design.real_numbers("sos", sos))
    if rows.ndim != 2 or rows.shape[1] != 6:
        raise ValueError(f"sos must have the shape (sections, 6), not {rows.shape}; design it with output='sos'")
    return [list(map(float, row)) for row in rows]


def _normalized(b: npt.ArrayLike, a: npt.ArrayLike) -> tuple[Doubles, Doubles]:
    above, below = real_vector("b", b), real_vector("a", a)
    if below[0] == 0:
        raise ValueError("a[0] must not be 0")
    return above / below[0], below / below[0]


def _centred(
    x: Signal, taps: Doubles, up: int = 1, down: int = 1, edge: int = _ZERO, padding: int = 0, middle: int | None = None
) -> Signal:
    """Resamples, with the tap `middle` on each output's own position."""
    x = _filters.as_floating(x)
    middle = (len(taps) - 1) // 2 if middle is None else middle
    weights = np.pad(taps, (-middle % up, 0)).astype(np.finfo(x.dtype).dtype)
    wire = _native.centred_fir(wire_of(x), weights.tobytes(), up, down, -(-middle // up), edge, padding)
    return stored(wire, x.dtype, x.shape, x)


@defines
def sosfilt(sos: npt.ArrayLike, x: Signal, zi: None = None) -> Signal:
    """A recursive filter of second-order sections, starting from rest. Its arithmetic and its state have 64 bits.

    >>> x = sluice.input("x", np.float32)
    >>> sluice.Pipeline([x], [sluice.signal.sosfilt([[1, 0, 0, 1, -0.5, 0]], x)]).run(np.float32([8, 0, 0, 1]))
    array([8., 4., 2., 2.], dtype=float32)
    """
    _require("zi", zi, None)
    x = _filters.as_floating(x)
    return stored(_native.iir(wire_of(x), _sections(sos)), x.dtype, x.shape, x)


@defines
def lfilter(b: npt.ArrayLike, a: npt.ArrayLike, x: Signal, zi: None = None) -> Signal:
    """The filter `b / a`, starting from rest. A recursive one is factored into sections.

    >>> x = sluice.input("x", np.float64)
    >>> sluice.Pipeline([x], [sluice.signal.lfilter([1], [1, -1], x)]).run(np.array([1.0, 2, 3]))
    array([1., 3., 6.])
    """
    _require("zi", zi, None)
    above, below = _normalized(b, a)
    if not below[1:].any():
        return _filters.fir(x, above)
    if len(above) <= _MOST_FACTORED_TAPS:
        with contextlib.suppress(ValueError):  # Either the numerator has no accurate roots, or it fails again below.
            return sosfilt(_design.sections_of(above, below), x)
    wide = _filters.fir(cast(x, np.result_type(require_stream(x).dtype, np.float64)), above)
    return cast(sosfilt(_design.sections_of(np.ones(1), below), wide), floating_type(x.dtype))


@defines
def sosfiltfilt(sos: npt.ArrayLike, x: Signal, padtype: _Padding = "odd", padlen: int | None = None) -> Signal:
    """`sosfilt` forwards and then backwards, which has zero phase. It looks as far ahead as its poles take to settle.

    >>> x = sluice.input("x", np.float64)
    >>> smooth = sluice.signal.sosfiltfilt([[0.5, 0, 0, 1, -0.5, 0]], x, padtype="constant", padlen=4)
    >>> sluice.Pipeline([x], [smooth]).run(np.array([0.0, 0, 12, 0, 0])).round(2)
    array([1., 2., 4., 2., 1.])
    """
    x = _filters.as_floating(x)
    padding = 0 if padtype is None else None if padlen is None else whole_number("padlen", padlen)
    wire = _native.zero_phase_iir(wire_of(x), _sections(sos), _edge(padtype, _FILTER_EDGES), padding)
    return stored(wire, x.dtype, x.shape, x)


@defines
def filtfilt(
    b: npt.ArrayLike,
    a: npt.ArrayLike,
    x: Signal,
    padtype: _Padding = "odd",
    padlen: int | None = None,
    method: Literal["pad"] = "pad",
    irlen: None = None,
) -> Signal:
    """`lfilter` forwards and then backwards.

    >>> x = sluice.input("x", np.float64)
    >>> sluice.Pipeline([x], [sluice.signal.filtfilt([0.5, 0.5], 1, x)]).run(np.array([0.0, 0, 0, 4, 0, 0, 0]))
    array([0., 0., 1., 2., 1., 0., 0.])
    """
    _require("method", method, "pad")
    _require("irlen", irlen, None)
    above, below = _normalized(b, a)
    edge = _edge(padtype, _FILTER_EDGES)
    padding = 3 * max(len(above), len(below)) if padlen is None else whole_number("padlen", padlen)
    if below[1:].any():
        return sosfiltfilt(_design.sections_of(above, below), x, padtype, padding)
    if padtype is None or padding == 0:
        forwards = _centred(x, above, edge=_NEAREST, middle=0)
        return _centred(forwards, above[::-1], edge=_NEAREST, middle=len(above) - 1)
    if padding < len(above) - 1:
        raise ValueError(
            f"padlen={padding} is not supported for {len(above)} taps; give 0, or {len(above) - 1} or more"
        )
    return _centred(x, np.convolve(above, above[::-1]), edge=edge, padding=padding)


@defines
def resample_poly(
    x: Signal, up: int, down: int, window: Window = ("kaiser", 5.0), padtype: str = "constant", cval: None = None
) -> Signal:
    """Resamples by `up / down` with a low-pass filter of zero phase. An array as `window` is that filter.

    >>> x = sluice.input("x", np.float32)
    >>> sluice.Pipeline([x], [sluice.signal.resample_poly(x, 2, 1, [0.25, 0.5, 0.25])]).run(np.float32([2, 4, 8]))
    array([2., 3., 4., 6., 8., 4.], dtype=float32)
    """
    _require("cval", cval, None, 0)
    edge = _edge(padtype, _RESAMPLING_EDGES)
    common = math.gcd(whole_number("up", up, 1), whole_number("down", down, 1))
    up, down = int(up) // common, int(down) // common
    if up == down:
        return _filters.as_floating(x)
    if not _design.is_named(window):
        return _centred(x, up * real_vector("window", window), up, down, edge)
    if (size := 20 * max(up, down) + 1) > _MOST_TAPS:
        raise ValueError(f"resampling by {up} / {down} needs {size} taps, and the most is 2^26; use a simpler ratio")
    return _centred(x, up * _design.windowed_lowpass(size, 1 / max(up, down), window), up, down, edge)


@defines
def decimate(
    x: Signal, q: int, n: int | None = None, ftype: Literal["iir", "fir"] = "iir", zero_phase: bool = True
) -> Signal:
    """Keeps every `q`th item after a low-pass filter of order `n`: by default a Chebyshev filter of order 8.

    >>> x = sluice.input("x", np.float32)
    >>> sluice.Pipeline([x], [sluice.signal.decimate(x, 10)]).run(np.ones(30, np.float32)).round(2)
    array([0.99, 0.99, 0.99], dtype=float32)
    """
    _require("ftype", ftype, "iir", "fir")
    q = whole_number("q", q, 1)
    order = whole_number("n", (8 if ftype == "iir" else 20 * q) if n is None else n, 1)
    if order >= (_design.MOST_ORDER + 1 if ftype == "iir" else _MOST_TAPS):
        raise ValueError(f"a filter of order {order} is too long; decimate in several steps")
    if ftype == "fir":
        taps = _design.windowed_lowpass(order + 1, 1 / q, "hamming")
        return resample_poly(x, 1, q, taps) if zero_phase else _filters.fir(x, taps, q)
    sos = _design.chebyshev_lowpass(order, 0.05, 0.8 / q)
    return _shapes.decimate(sosfiltfilt(sos, x) if zero_phase else sosfilt(sos, x), q)


def _detrended(frames: Signal, is_linear: bool) -> Signal:
    def mean(values: Signal) -> Signal:
        return _reductions.reduce_axis(values, -1, _reducers.mean).astype(frames.dtype)[..., None]

    level = frames - mean(frames)
    if not is_linear or frames.shape[-1] == 1:
        return level
    ramp = np.arange(frames.shape[-1]) - (frames.shape[-1] - 1) / 2
    ramp = (ramp / ramp.std()).astype(np.finfo(frames.dtype).dtype)
    weights = table(ramp)
    return level - mean(level * weights) * weights


def welch(
    x: Signal,
    fs: float = 1.0,
    window: Window = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Literal["constant", "linear", False] = "constant",
    return_onesided: bool = True,
    scaling: Literal["density", "spectrum"] = "density",
    average: Literal["mean"] = "mean",
) -> tuple[Doubles, Signal]:
    """The frequencies, and a summary with the mean power at each of them along its first axis.

    >>> x = sluice.input("x", np.float64)
    >>> frequencies, power = sluice.signal.welch(x, fs=8, window="boxcar", nperseg=4, scaling="spectrum")
    >>> frequencies, sluice.Pipeline([x], [power]).run(np.tile([2.0, 0, -2, 0], 5))
    (array([0., 2., 4.]), array([0., 2., 0.]))
    """
    _require("detrend", detrend, "constant", "linear", False)
    _require("scaling", scaling, "density", "spectrum")
    _require("average", average, "mean")
    if not 0 < fs < math.inf:
        raise ValueError(f"fs must be above 0, not {fs}")
    if _design.is_named(window):
        taper = _design.named_window(window, whole_number("nperseg", 256 if nperseg is None else nperseg, 1), True)
    elif len(taper := real_vector("window", window)) != (len(taper) if nperseg is None else nperseg):
        raise ValueError(f"nperseg is {nperseg}, but the window has {len(taper)} values")
    size = len(taper)
    overlap = size // 2 if noverlap is None else whole_number("noverlap", noverlap)
    bins = size if nfft is None else whole_number("nfft", nfft, size)
    x = _filters.as_floating(x)
    real = np.finfo(x.dtype).dtype
    if detrend:
        frames = _detrended(_shapes.frames(x, size, overlap), detrend == "linear") * taper.astype(real)
    else:
        frames = _shapes.frames(x, taper, overlap)
    if bins != size:
        frames = np.concatenate([frames, np.zeros((*x.shape, bins - size), x.dtype)], axis=-1)  # type: ignore
    is_onesided = return_onesided and x.dtype.kind != "c"
    spectra = (_filters.rfft if is_onesided else _filters.fft)(frames)
    frequencies = (np.fft.rfftfreq if is_onesided else np.fft.fftfreq)(bins, 1 / fs).astype(np.float64)
    scale = np.full(len(frequencies), 1 / (fs * (taper**2).sum() if scaling == "density" else taper.sum() ** 2))
    scale[1 : (bins + 1) // 2] *= 2 if is_onesided else 1
    power = (_reductions.reduce(abs(spectra) ** 2, _reducers.mean) * scale).astype(real)
    return frequencies, _shapes.transpose(power, [-1, *range(len(x.shape))]) if x.shape else power
