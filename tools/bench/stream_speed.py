"""Times a sum over many files beside one file, and over lazy arrays beside a threaded loop of their slices.

The data is u16 counts of mean 1, in frames of 2 MiB, cached and under TMPDIR. Opening counts in the time. Contenders
take turns, each figure is a median, and every sum is checked. The loop only reads, with the better of two slice sizes.
A library that is not installed is left out.

usage: PYTHONPATH=build/python python3 tools/bench/stream_speed.py [--device cuda]
"""

import argparse
import functools
import importlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import sluice

FRAME = (1024, 1024)
CHUNK = (1, *FRAME)


class Bench:
    def __init__(self, device: str, files: int, frames_in_a_file: int, rounds: int) -> None:
        self.tile = np.random.default_rng(1).poisson(1, (frames_in_a_file, *FRAME)).astype(np.uint16)
        self.files, self.device, self.rounds = files, device, rounds
        self.shape = (files * frames_in_a_file, *FRAME)
        self.expected = files * self.tile.sum(0, np.uint64)
        x = sluice.input("x", np.uint16, FRAME)
        self.pipeline = sluice.Pipeline([x], [sluice.sum(x)])

    def fill(self, array: Any, threads: int = 1) -> Any:
        def write(start: int) -> None:
            array[start : start + len(self.tile)] = self.tile

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(write, range(0, array.shape[0], len(self.tile))))
        return array

    def sum(self, given: Any) -> object:
        return self.pipeline.run(sluice.open(given) if isinstance(given, Path) else given, device=self.device)

    def loop(self, array: Any, frames: int) -> None:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            sizes = pool.map(lambda at: np.asarray(array[at : at + frames]).size, range(0, self.shape[0], frames))
            assert sum(sizes) == self.files * self.tile.size

    def compare(self, title: str, ours: Callable[[], object], *baselines: Callable[[], object]) -> None:
        seconds: list[list[float]] = [[] for _ in (ours, *baselines)]
        for _ in range(self.rounds + 1):
            for contender, its_seconds in zip((ours, *baselines), seconds, strict=True):
                start = time.perf_counter()
                found = contender()
                its_seconds.append(time.perf_counter() - start)
                if found is not None:
                    np.testing.assert_array_equal(found, self.expected, title)
        own, *others = (self.files * self.tile.nbytes / statistics.median(each[1:]) / 1e9 for each in seconds)
        print(f"{title:56} {own:7.2f} GB/s beside {max(others):7.2f}: {own / max(others):5.2f}", flush=True)

    def over_one_file(self, folder: Path, extension: str) -> None:
        many, one = (functools.partial(self.sum, folder / (name + extension)) for name in ("part_*", "whole"))
        self.compare(f"{self.files:,} {extension} files, over one", many, one)

    def over_a_loop(self, title: str, array: Any) -> None:
        loops = (functools.partial(self.loop, array, frames) for frames in (1, len(self.tile)))
        self.compare(f"{title}, over a loop of slices", functools.partial(self.sum, array), *loops)


def npy_files(bench: Bench, folder: Path) -> None:
    with (folder / "whole.npy").open("wb") as whole:
        np.lib.format.write_array_header_1_0(whole, {"descr": "<u2", "fortran_order": False, "shape": bench.shape})
        for number in range(bench.files):
            np.save(folder / f"part_{number}.npy", bench.tile)
            bench.tile.tofile(whole)
    bench.over_one_file(folder, ".npy")


def hdf5_files(bench: Bench, folder: Path) -> None:
    h5py = importlib.import_module("h5py")
    with h5py.File(folder / "whole.h5", "w") as whole:
        bench.fill(whole.create_dataset("data", bench.shape, "u2", chunks=CHUNK))
    for number in range(bench.files):
        with h5py.File(folder / f"part_{number}.h5", "w") as part:
            part.create_dataset("data", data=bench.tile, chunks=CHUNK)
    bench.over_one_file(folder, ".h5")
    with h5py.File(folder / "whole.h5") as whole:
        bench.over_a_loop("an h5py dataset", whole["data"])


def zarr_array(bench: Bench, folder: Path) -> None:
    array = importlib.import_module("zarr").create_array(folder / "a.zarr", shape=bench.shape, chunks=CHUNK, dtype="u2")
    bench.over_a_loop("a zarr array, zstd", bench.fill(array, 8))


def tensorstore_array(bench: Bench, folder: Path) -> None:
    grid = {"name": "regular", "configuration": {"chunk_shape": CHUNK}}
    codecs = [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "zstd"}]
    spec = {
        "driver": "zarr3",
        "kvstore": {"driver": "file", "path": str(folder / "a.zarr")},
        "metadata": {"shape": bench.shape, "data_type": "uint16", "chunk_grid": grid, "codecs": codecs},
        "context": {"file_io_sync": False},
    }
    array = importlib.import_module("tensorstore").open(spec, create=True).result()
    bench.over_a_loop("a TensorStore, zstd", bench.fill(array, 8))


def main() -> None:
    cases = {"npy": npy_files, "hdf5": hdf5_files, "zarr": zarr_array, "tensorstore": tensorstore_array}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--frames", type=int, default=4, help="in each file")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    bench = Bench(arguments.device, arguments.files, arguments.frames, arguments.rounds)
    for name in arguments.cases:
        try:
            with tempfile.TemporaryDirectory() as folder:
                cases[name](bench, Path(folder))
        except ModuleNotFoundError as missing:
            print(f"{name}: skipped, without {missing.name}")


if __name__ == "__main__":
    main()
