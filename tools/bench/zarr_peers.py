"""The zarr group's stores in TensorStore. `sluice-bench zarr --peers` runs this.

It prints the lines that peers.py describes. Where sluice finds hits, TensorStore only reads.
"""

import importlib
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from peers import Array, Entry, parse_options, reporting_failure


def blosc(shuffle: str) -> dict[str, Any]:
    return {"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5, "typesize": 2, "shuffle": shuffle}}


def measure(path: Path, frames: Array, codec: dict[str, Any], threads: int, goals: dict[str, float]) -> None:
    """`goals` has the case of reading, and perhaps that of writing, each with the least ratio."""
    metadata = {
        "shape": frames.shape,
        "data_type": "uint16",
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, codec],
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1, *frames.shape[1:]]}},
    }
    where = {"driver": "file", "path": str(path)}
    described = {"driver": "zarr3", "kvstore": where, "metadata": metadata, "context": {"file_io_sync": False}}
    store = importlib.import_module("tensorstore").open(described, create=True).result()

    def write() -> None:
        store.write(frames, can_reference_source_data_indefinitely=True).result()

    def is_written(_: None) -> bool:
        same = np.array_equal(store[len(frames) - 1].read().result(), frames[-1])
        shutil.rmtree(path / "c")
        return same

    def read() -> list[int]:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda number: store[number].read().result()[-1, -1], range(len(frames))))

    def is_read(corners: list[int]) -> bool:
        return np.array_equal(corners, frames[:, -1, -1])

    reading, *writing = goals
    for case in writing:
        Entry(case, "sluice", "TensorStore", write, is_written, frames.nbytes, goals[case], runs=2).measure()
    write()
    Entry(reading, "sluice", "TensorStore", read, is_read, frames.nbytes, goals[reading], runs=2).measure()
    shutil.rmtree(path)


def main() -> None:
    options = parse_options(__doc__)
    side, count = (256, 32) if options.quick else (1024, 4096)
    frames = np.tile(np.random.default_rng(1).poisson(1, (16, side, side)).astype(np.uint16), (count // 16, 1, 1))
    cases: list[tuple[dict[str, Any], dict[str, float]]] = [
        (blosc("bitshuffle"), {"hits, Blosc with bitshuffle": 10, "writing lz4": 4}),
        (blosc("shuffle"), {"hits, Blosc with the byte shuffle": 5}),
        ({"name": "zstd", "configuration": {"level": 0}}, {"hits, zstd": 2, "writing zstd": 1}),
    ]
    with reporting_failure("tensorstore"), tempfile.TemporaryDirectory() as folder:
        for codec, goals in cases:
            wanted = goals if options.gpu else dict.fromkeys(goals, 0.0)
            measure(Path(folder) / "frames.zarr", frames, codec, 2 * options.cores, wanted)


if __name__ == "__main__":
    main()
