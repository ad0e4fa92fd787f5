"""The folds group's work on device arrays, in CuPy. `sluice-bench folds --peers` runs this.

It prints the lines that peers.py describes. The data is on the GPU already, and stays there.
"""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from peers import BINS, KIB, Entry, measure_in_cupy, parse_options


def cupy_entries(array_bytes: int) -> Iterator[Entry]:
    cupy = importlib.import_module("cupy")
    tile = np.random.default_rng(1).uniform(-1, 1, 256 * KIB).astype(np.float32)
    repeats = array_bytes // tile.nbytes
    values = cupy.tile(cupy.asarray(tile), repeats)

    def entry(case: str, least: float, work: Callable[[], Any], is_right: Callable[[Any], object]) -> Entry:
        def run() -> Any:
            result = work()
            cupy.cuda.Device().synchronize()
            return result

        return Entry(case, "sluice, device arrays", "CuPy", run, is_right, array_bytes, least, runs=5)

    total = repeats * tile.sum(dtype=np.float64)
    yield entry("sum", 0.8, values.sum, lambda found: np.isclose(float(found), total, rtol=1e-3))
    counts = repeats * np.histogram(tile, BINS, (-1, 1))[0]
    yield entry(
        "histogram, 4,096 bins",
        1,
        lambda: cupy.histogram(values, BINS, (-1, 1))[0],
        lambda found: np.array_equal(found.get(), counts),
    )
    kept = cupy.tile(cupy.asarray(tile[tile > 0]), repeats)
    yield entry("filter, half survive", 1, lambda: values[values > 0], lambda found: cupy.array_equal(found, kept))


if __name__ == "__main__":
    measure_in_cupy(cupy_entries, parse_options(__doc__))
