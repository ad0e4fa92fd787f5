"""The windows and filter designs behind the defaults of sluice.signal, so that it needs no SciPy."""

import functools
from typing import Any

import numpy as np
import numpy.typing as npt

Doubles = npt.NDArray[np.float64]
Window = str | float | tuple[Any, ...] | npt.ArrayLike

MOST_ORDER = 256
COSINE_WINDOWS = {
    "boxcar": [1.0],
    "hann": [0.5, 0.5],
    "hamming": [0.54, 0.46],
    "blackman": [0.42, 0.5, 0.08],
    "blackmanharris": [0.35875, 0.48829, 0.14128, 0.01168],
    "nuttall": [0.3635819, 0.4891775, 0.1365995, 0.0106411],
    "flattop": [0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368],
}


def real_numbers(what: str, given: npt.ArrayLike) -> Doubles:
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} must hold real numbers, not {array.dtype}")
    if not np.isfinite(array).all():
        raise ValueError(f"{what} must hold finite numbers")
    return array.astype(np.float64)


def real_vector(what: str, given: npt.ArrayLike) -> Doubles:
    array = np.atleast_1d(real_numbers(what, given))
    if array.ndim != 1 or array.size == 0:
        raise ValueError(f"{what} must have one dimension and at least one value, not the shape {array.shape}")
    return array


def is_named(window: Window) -> bool:
    return isinstance(window, str | tuple | int | float)


def named_window(window: Any, size: int, periodic: bool) -> Doubles:
    """`scipy.signal.get_window`, for the usual names."""
    given = window if isinstance(window, tuple) else (window,) if isinstance(window, str) else ("kaiser", window)
    place = np.linspace(-1, 1, size + periodic)[:size] if size > 1 else np.zeros(1)
    match given:
        case (str(name),) if name in COSINE_WINDOWS:
            weights = COSINE_WINDOWS[name]
            return np.asarray(np.cos(np.pi * np.outer(place, range(len(weights)))) @ weights if size > 1 else [1.0])
        case ("bartlett",):
            return np.asarray(1 - abs(place))
        case ("kaiser", beta):
            return np.asarray(np.i0(beta * np.sqrt(1 - place**2)) / np.i0(beta))
        case ("tukey",) | ("tukey", _):
            tapered = min(given[1], 1) if len(given) == 2 else 0.5
            inside = np.minimum((1 - abs(place)) / tapered, 1) if tapered > 0 else np.ones(size)
            return np.asarray(np.sin(np.pi / 2 * inside) ** 2)
    known = ", ".join([*COSINE_WINDOWS, "bartlett", "(kaiser, beta)", "(tukey, alpha)"])
    raise ValueError(f"window={window!r} is not supported; give its values as an array, or one of {known}")


def windowed_lowpass(size: int, cutoff: float, window: Window) -> Doubles:
    """`scipy.signal.firwin`."""
    taps = np.sinc(cutoff * (np.arange(size) - (size - 1) / 2)) * named_window(window, size, periodic=False)
    return np.asarray(taps / taps.sum())


def chebyshev_lowpass(order: int, ripple_db: float, cutoff: float) -> Doubles:
    """`scipy.signal.cheby1`, as sections."""
    ripple = np.sqrt(10 ** (ripple_db / 10) - 1)
    angles = np.pi * np.arange((order + 1) % 2, order, 2) / (2 * order)
    analog = -np.sinh(np.arcsinh(1 / ripple) / order + 1j * angles) * np.tan(np.pi * cutoff / 2)
    sos = np.array(
        [
            [1, 1, 0, 1, -pole.real, 0] if angle == 0 else [1, 2, 1, 1, -2 * pole.real, abs(pole) ** 2]
            for angle, pole in zip(angles, (1 + analog) / (1 - analog), strict=True)
        ]
    )
    sos[:, :3] *= (sos[:, 3:].sum(axis=1) / sos[:, :3].sum(axis=1))[:, None]
    sos[0, :3] /= 1 if order % 2 else np.hypot(1, ripple)
    return sos


def _quadratic_factors(what: str, polynomial: Doubles) -> list[Doubles]:
    """Polynomials in 1 / z, of three coefficients each, whose product is the given one."""
    if len(np.trim_zeros(polynomial, "b")) > 3:  # A rounded zero at an end would be a huge root, and spoil the others.
        polynomial = np.where(abs(polynomial) < 1e-16 * abs(polynomial).sum(), 0, polynomial)
    polynomial = np.trim_zeros(polynomial, "b")
    if len(polynomial) <= 3:
        return [np.pad(polynomial, (0, 3 - len(polynomial)))]
    if len(polynomial) > MOST_ORDER + 1:
        raise ValueError(
            f"{what} has the order {len(polynomial) - 1}, and a recursive filter's is {MOST_ORDER} at most"
        )
    delay = int(np.flatnonzero(polynomial)[0])
    roots = np.roots(polynomial)
    linear = [np.array([1, -root]) for root in np.sort(roots[roots.imag == 0].real)] + [np.array([0.0, 1])] * delay
    linear += [np.array([1.0, 0])] * (len(linear) % 2)
    factors = [np.convolve(linear[at], linear[-1 - at]) for at in range(len(linear) // 2)]
    factors += [np.array([1, -2 * root.real, abs(root) ** 2]) for root in roots[roots.imag > 0]]
    ordered = _in_flattest_order(factors)
    ordered[0] = ordered[0] * polynomial[delay]
    product = functools.reduce(np.convolve, ordered)[: len(polynomial)]
    if not abs(product - polynomial).max() <= 1e-11 * abs(polynomial).sum():
        raise ValueError(f"{what} cannot be factored accurately; give the filter as second-order sections")
    return ordered


def _in_flattest_order(factors: list[Doubles]) -> list[Doubles]:
    """Each next factor is the one that keeps the product flattest, so that no part of a cascade amplifies rounding."""
    delays = np.exp(-1j * np.pi * np.outer(range(3), (np.arange(1024) + 0.5) / 1024))
    gains = np.log(abs(np.array(factors) @ delays) + 1e-300)
    gains -= gains.mean(axis=0)
    left, order, total = list(range(len(factors))), [], np.zeros(1024)
    while left:
        order.append(left.pop(int(np.argmin(np.var(total + gains[left], axis=1)))))
        total += gains[order[-1]]
    return [factors[index] for index in order]


def sections_of(b: Doubles, a: Doubles) -> Doubles:
    """The transfer function b / a as second-order sections."""
    above, below = _quadratic_factors("b", b), _quadratic_factors("a", a)
    sos = np.tile([1.0, 0, 0], (max(len(above), len(below)), 2))
    sos[: len(above), :3] = above
    sos[: len(below), 3:] = below
    return sos
