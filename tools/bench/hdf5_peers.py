"""The hdf5 group's work in h5py and NumPy, on files of the same kind. `sluice-bench hdf5 --peers` runs this.

It prints the lines that peers.py describes. h5py has one lock, so `hits` gets a process for each core.
"""

import importlib
import multiprocessing
import os
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from peers import ON_CPU, Array, Entry, parse_options, reporting_failure, slices

DISTINCT = 4
THRESHOLD = 6.5
BLOCK_ROWS = 16  # What stays in a core's cache between NumPy's steps.


@cache
def tables(side: int) -> tuple[Array, Array]:
    """The dark frame, and the gain, which is NaN where the mask is set."""
    random = np.random.default_rng(2)
    dark, gain, chance = random.random((3, side, side), dtype=np.float32)
    return dark / 2, np.where(chance < 1 / 256, np.float32("nan"), 0.9 + gain / 5)


def write(path: Path, frames: Array, count: int, **filters: Any) -> None:
    with importlib.import_module("h5py").File(path, "w") as file:
        data = file.create_dataset("data", (count, *frames[0].shape), "u2", chunks=(1, *frames[0].shape), **filters)
        data[:DISTINCT] = frames
        chunks = [data.id.read_direct_chunk((number, 0, 0))[1] for number in range(DISTINCT)]
        for number in range(DISTINCT, count):
            data.id.write_direct_chunk((number, 0, 0), chunks[number % DISTINCT])


def find_hits(path: Path, share: slice) -> tuple[Array, Array]:
    """The place of each hit in the whole dataset, and its value."""
    places, heights = [], []
    with importlib.import_module("h5py").File(path) as file:
        data = file["data"]
        side = data.shape[1]
        dark, gain = tables(side)
        frame = np.empty((side, side), np.uint16)
        values = np.empty((BLOCK_ROWS, side), np.float32)
        for number in range(share.start, share.stop):
            data.read_direct(frame, np.s_[number])
            for rows in slices(side, BLOCK_ROWS):
                np.subtract(frame[rows], dark[rows], out=values)
                values *= gain[rows]
                pixels = np.flatnonzero(values > THRESHOLD)
                places.append(pixels + (number * side + rows.start) * side)
                heights.append(values.take(pixels))
    return np.concatenate(places), np.concatenate(heights)


def measure(folder: Path, cores: int, quick: bool, rival: str) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # The processes already fill the cores.
    plugin = importlib.import_module("hdf5plugin")
    side, count = (128, 128) if quick else (2048, 1024)
    frames = np.random.default_rng(1).poisson(1, (DISTINCT, side, side)).astype(np.uint16)
    dark, gain = tables(side)
    expected = np.count_nonzero((frames - dark) * gain > THRESHOLD) * count // DISTINCT

    write(folder / "frames.h5", frames, count, **plugin.Bitshuffle())
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        Entry(
            "hits, bitshuffle and LZ4",
            rival,
            f"h5py and NumPy, {cores} processes",
            lambda: pool.map(partial(find_hits, folder / "frames.h5"), slices(count, -(-count // cores))),
            lambda shares: sum(len(places) for places, _ in shares) == expected,
            count * frames[0].nbytes,
            0 if rival == ON_CPU else 5,
        ).measure()

    result = np.zeros((2 * DISTINCT, side, side), np.uint16)
    write(folder / "gzip.h5", frames, len(result), compression="gzip")

    def read_gzip() -> None:
        with importlib.import_module("h5py").File(folder / "gzip.h5") as file:
            file["data"].read_direct(result)

    def is_right(_: None) -> bool:
        same = np.array_equal(result[DISTINCT:], frames)
        result.fill(0)
        return same

    Entry("gzip chunks", ON_CPU, "h5py", read_gzip, is_right, result.nbytes, 0.7 * cores).measure()


def main() -> None:
    options = parse_options(__doc__)
    with reporting_failure("h5py"), tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), options.cores, options.quick, "sluice" if options.gpu else ON_CPU)


if __name__ == "__main__":
    main()
