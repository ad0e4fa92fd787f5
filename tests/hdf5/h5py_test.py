"""A seeded property test: h5py and hdf5plugin write random datasets, and test-hdf5-compare reads them.

usage: h5py_test.py [--gpu] [--files N] [--seed N] [--keep FOLDER]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]


def pick(random, choices):
    return choices[random.integers(len(choices))]


def values_of(random, shape, dtype):
    """Small counts, with a stretch of noise that does not compress."""
    values = random.poisson(pick(random, [0.05, 1, 20]), shape).astype(dtype)
    if dtype.kind != "b" and values.ndim:
        noisy = values.reshape(-1).view("u1")[random.integers(values.nbytes + 1) :][:3000]
        noisy[:] = random.integers(0, 256, noisy.size)
    return values


def any_filters(random, dtype):
    block = int(pick(random, [0, 8, 64, 1000]))
    options = dict(
        pick(
            random,
            [
                {},
                {"compression": "gzip"},
                hdf5plugin.Bitshuffle(nelems=block),
                hdf5plugin.Bitshuffle(nelems=block, cname="zstd"),
                hdf5plugin.Bitshuffle(nelems=block, cname="none"),
                hdf5plugin.LZ4(nbytes=block * 8),
                hdf5plugin.Zstd(),
            ],
        )
    )
    if dtype.kind in "iu" and random.random() < 0.1:  # Only the library reads it.
        return {"scaleoffset": 0, "compression": pick(random, [None, "gzip"])}
    return {**options, "shuffle": random.random() < 0.3, "fletcher32": random.random() < 0.3}


def any_layout(random, dtype):
    rank = random.integers(0, 5)
    shape = tuple(int(random.integers(1, 2 + 20_000 ** (1 / rank))) for _ in range(rank))
    if rank and random.random() < 0.05:
        shape = tuple(0 if axis == random.integers(rank) else size for axis, size in enumerate(shape))
    if rank == 0 or random.random() < 0.15:
        return shape, {}
    chunks = tuple(int(pick(random, [max(size, 1), random.integers(1 + size // 12, size + 4)])) for size in shape)
    growing = random.integers(rank + 1)  # Each number of growing axes has its own kind of index.
    limits = tuple(None if axis < growing else max(pair) for axis, pair in enumerate(zip(shape, chunks, strict=True)))
    return shape, {"chunks": chunks, "maxshape": limits, **any_filters(random, dtype)}


def detector_layout(random, dtype):
    """What a GPU can decode: whole rows or frames in a chunk, with bitshuffle and LZ4."""
    rows, columns = int(random.integers(2, 5)), int(random.integers(1024, 9000)) // dtype.itemsize + 1
    frames = int(random.integers(1, 7))
    shape, chunks = pick(
        random,
        [
            ((frames, rows, columns), (1, rows, columns)),
            ((frames, rows, columns), (2, rows, columns)),
            ((frames, rows, columns), (1, 1, columns)),
            ((frames * columns + 5,), (columns,)),
        ],
    )
    filters = hdf5plugin.Bitshuffle(nelems=int(pick(random, [0, 0, 128, 1000, 2048])))
    return shape, {"chunks": chunks, "maxshape": (None, *shape[1:]), **filters}


def write_dataset(random, group, name, shape, dtype, options):
    options = dict(options)
    if dtype.kind in "iuf" and "scaleoffset" not in options and random.random() < 0.5:
        options["fillvalue"] = 99
    dataset = group.create_dataset(name, shape, dtype, **options)
    values = values_of(random, shape, dtype)
    if "scaleoffset" in options:
        values = (values % 100).astype(dtype)
    kind = random.random()
    if kind < 0.75:
        dataset[()] = values
    elif kind < 0.95 and shape:
        part = tuple(slice(*sorted(random.integers(0, size + 1, 2))) for size in shape)
        dataset[part] = values[part]
    if dataset.chunks and dataset.size and random.random() < 0.2:  # A chunk that skipped all its filters.
        chunk = values_of(random, dataset.chunks, dtype)
        dataset.id.write_direct_chunk((0,) * len(shape), chunk.tobytes(), filter_mask=0xFF)


def write_case(random, path):
    dtype = np.dtype(pick(random, ["<", "<", ">"]) + pick(random, TYPES))
    shape, options = (detector_layout if random.random() < 0.35 else any_layout)(random, dtype)
    settings = {"libver": pick(random, ["earliest", ("v110", "v110")]), "userblock_size": pick(random, [0, 512, 4096])}
    names = ["data"]
    with h5py.File(path, "w", **settings) as file:
        if shape and random.random() < 0.3:
            names = [f"data/part_{number}" for number in range(8, 8 + random.integers(1, 5))]
        for name in names:
            if random.random() < 0.7:
                write_dataset(random, file, name, shape, dtype, options)
                continue
            linked = path.with_name(f"{path.stem}_{name[-2:]}.hdf")
            with h5py.File(linked, "w", **{**settings, "userblock_size": pick(random, [0, 1024])}) as other:
                write_dataset(random, other, "inner", shape, dtype, options)
            file[name] = h5py.ExternalLink(linked.name, "/inner")
    with h5py.File(path) as file:
        parts = [file[name][()] for name in names]
    np.save(path.with_suffix(".npy"), np.concatenate(parts) if shape else np.array(parts[0], dtype))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--files", type=int, default=250)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="write the files there, and leave them")
    asked = parser.parse_args()
    program = [Path(os.environ["SLUICE_BIN"]) / "test-hdf5-compare", *(["--gpu"] if asked.gpu else [])]
    if status := subprocess.run([*program, "--count"], check=False).returncode:
        return status
    with tempfile.TemporaryDirectory() as scratch:
        folder = asked.keep or Path(scratch)
        for number in range(asked.files):
            write_case(np.random.default_rng([asked.seed, number]), folder / f"case{number}.h5")
        return subprocess.run(program, env={**os.environ, "SLUICE_HDF5_CASES": str(folder)}, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
