"""The filters group's work on device arrays, in CuPy. `sluice-bench filters --peers` runs this.

It prints the lines that peers.py describes. The data is on the GPU already, and stays there.
"""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from peers import BINS, Array, Entry, measure_in_cupy, parse_options

RIVAL = "sluice, device arrays"


def by_definition(x: Any, taps: Array, up: int, down: int, output: int) -> Any:
    """One output of `upfirdn`, far enough from the start to meet every tap."""
    newest, phase = divmod(output * down, up)
    used = taps[phase::up]
    return np.dot(x[newest + 1 - len(used) : newest + 1].get()[::-1], used.astype(np.float64))


def cupy_entries(array_bytes: int) -> Iterator[Entry]:
    cupy = importlib.import_module("cupy")
    signal = importlib.import_module("cupyx.scipy.signal")
    random = np.random.default_rng(1)
    reals = cupy.resize(cupy.asarray(random.uniform(-1, 1, 1_000_003).astype(np.float32)), array_bytes // 4)
    pairs = reals.view(np.complex64)

    def entry(case: str, work: Callable[[], Any], is_right: Callable[[Any], object]) -> Entry:
        def run() -> Any:
            result = work()
            cupy.cuda.Device().synchronize()
            return result

        return Entry(case, RIVAL, "CuPy", run, is_right, array_bytes, 1)

    def filtering(case: str, x: Any, count: int, up: int = 1, down: int = 1) -> Entry:
        taps = random.uniform(-1, 1, count).astype(np.float32)
        on_gpu = cupy.asarray(taps.astype(x.dtype) if up == down else taps)

        def work() -> Any:
            return signal.oaconvolve(x, on_gpu) if up == down else signal.upfirdn(on_gpu, x, up, down)

        def is_right(y: Any) -> bool:
            probes = np.linspace(count, len(x) * up // down - 1, 16, dtype=np.int64).tolist()
            return all(abs(y[at].get() - by_definition(x, taps, up, down, at)) < 5e-3 for at in probes)

        return entry(case, work, is_right)

    yield filtering("fir, 128 taps", pairs, 128)
    yield filtering("convolve, 1,024 taps", pairs, 1024)
    yield filtering("convolve, 16,384 taps", pairs, 16384)
    yield filtering("fir, 1,024 taps, every 32nd", pairs, 1024, down=32)
    yield filtering("resample 160/147", reals, 3200, 160, 147)

    energy = BINS * float((reals * reals).sum(dtype=np.float64))
    yield entry(
        "fft 4,096, power, sum",
        lambda: (cupy.abs(cupy.fft.fft(pairs.reshape(-1, BINS))) ** 2).sum(0),
        lambda power: np.isclose(float(power.sum(dtype=np.float64)), energy, rtol=1e-3),
    )


if __name__ == "__main__":
    measure_in_cupy(cupy_entries, parse_options(__doc__))
