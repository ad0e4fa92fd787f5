"""The maps group's work and the pulsar job, in CuPy. `sluice-bench maps jobs:pulsar --peers` runs this.

It prints the lines that peers.py describes. The maps' data is on the GPU already, and the pulsar's in pinned memory.
"""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from peers import Array, Entry, measure_in_cupy, parse_options

CHANNELS = 64
TRIALS = 64
FRAME = 12_500
PULSE_SAMPLES = 500


def delays() -> Array:
    """In samples, for each trial and channel."""
    megahertz = 1510 - 1.09 * np.arange(CHANNELS)
    seconds = 4148.808 * np.arange(TRIALS)[:, None] * (megahertz**-2 - 1510.0**-2)
    return np.asarray(np.rint(seconds / 320e-6), np.int64)


def made_up_filterbank(frames: int) -> Array:
    """Noise and a pulse train at trial 40, four channels to a byte, with room for the longest delay."""
    samples = np.random.default_rng(1).integers(0, 4, (FRAME, CHANNELS), np.uint8)
    samples[(np.arange(FRAME)[:, None] - delays()[40]) % PULSE_SAMPLES < 16] |= 2
    packed = (samples.reshape(FRAME, -1, 4) << np.arange(0, 8, 2, dtype=np.uint8)).sum(2, dtype=np.uint8)
    return np.resize(packed, (frames * FRAME + int(delays().max()), CHANNELS // 4))


def search(cupy: Any, packed: Array) -> Any:
    """Each trial's strongest bin but the first."""
    table = delays().tolist()
    on_gpu = cupy.asarray(packed).T.copy()
    rows = [(on_gpu[channel // 4] >> 2 * (channel % 4)) & 3 for channel in range(CHANNELS)]
    length = len(packed) - table[-1][-1]
    peaks = []
    for trial in table:
        series = cupy.zeros(length, np.uint8)
        for row, delay in zip(rows, trial, strict=True):
            series += row[delay : delay + length]
        spectra = cupy.fft.rfft(series.reshape(-1, FRAME).astype(np.float32))
        peaks.append((cupy.abs(spectra) ** 2).sum(0)[1:].argmax() + 1)
    return cupy.stack(peaks).get()


def cupy_entries(array_bytes: int) -> Iterator[Entry]:
    cupy = importlib.import_module("cupy")
    cupyx = importlib.import_module("cupyx")
    ndimage = importlib.import_module("cupyx.scipy.ndimage")
    tile = np.random.default_rng(1).uniform(-1, 1, 100_003).astype(np.float32)
    x = cupy.resize(cupy.asarray(tile), array_bytes // 4)

    def on_device(case: str, work: Callable[[], Any], start: int, expected: Array) -> Entry:
        def run() -> Any:
            result = work()
            cupy.cuda.Device().synchronize()
            return result

        def is_right(y: Any) -> bool:
            return np.allclose(y[start : start + len(expected)].get(), expected)

        return Entry(case, "sluice, device arrays", "CuPy", run, is_right, array_bytes, 1)

    squash = cupy.ElementwiseKernel("T x", "T y", "y = x / (1 + x * x)")
    yield on_device("a user's map", lambda: squash(x), 0, tile / (1 + tile * tile))
    greatest = np.lib.stride_tricks.sliding_window_view(tile, 256).max(1)
    yield on_device("greatest of the last 256", lambda: ndimage.maximum_filter1d(x, 256), 128, greatest)

    made_up = made_up_filterbank(array_bytes // (FRAME * CHANNELS // 4))
    packed = cupyx.empty_like_pinned(made_up)
    packed[...] = made_up
    yield Entry(
        "pulsar",
        "sluice, pinned",
        "CuPy",
        lambda: search(cupy, packed),
        lambda peaks: peaks[40] % (FRAME // PULSE_SAMPLES) == 0,  # The pulse's rate, or a harmonic.
        packed.nbytes,
        3,
    )


if __name__ == "__main__":
    measure_in_cupy(cupy_entries, parse_options(__doc__))
