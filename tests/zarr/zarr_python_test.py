"""Seeded random stores: sluice reads what zarr-python wrote, and zarr-python reads sluice's copy."""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

try:
    import numcodecs
    import zarr
    from zarr import codecs
except ImportError:
    print("skipped: it needs zarr-python 3")
    sys.exit(77)

TYPES = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
SHUFFLES = ["noshuffle", "shuffle", "bitshuffle"]


def pick(random, among):
    return among[random.integers(len(among))]


def values_of(random, shape, dtype):
    kind = random.integers(4)
    if kind == 0 and dtype.kind != "b":
        return np.frombuffer(random.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
    if kind == 1:
        return np.resize(random.integers(0, 100, random.integers(1, 700)), shape).astype(dtype)
    return np.asarray(random.poisson(pick(random, [0.002, 0.1, 1, 30]), shape)).astype(dtype)


def fill_of(random, dtype):
    if dtype.kind in "iu":
        return pick(random, [0, 7, int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)])
    if dtype.kind == "c":
        return pick(random, [0j, complex(1.5, -np.inf)])
    return pick(random, [False, True] if dtype.kind == "b" else [0.0, 0.1, np.nan, -np.inf])


def blosc(random, version, dtype, name):
    level, shuffle, block = int(random.integers(10)), int(random.integers(3)), pick(random, [0, 0, 256, 1000, 4096])
    if version == 2:
        return numcodecs.Blosc(name, level, shuffle, block)
    size = pick(random, [dtype.itemsize] * 5 + [1, 3])
    return codecs.BloscCodec(cname=name, clevel=level, shuffle=SHUFFLES[shuffle], blocksize=block, typesize=size)


def any_codecs(random, version, dtype):
    any_blosc = blosc(random, version, dtype, pick(random, ["lz4", "lz4hc", "zstd", "zlib", "blosclz"]))
    if version == 2:
        first = [None, None, [numcodecs.Shuffle(dtype.itemsize)], [numcodecs.Fletcher32()]]
        last = [None, any_blosc, numcodecs.Zstd(), numcodecs.GZip(), numcodecs.Zlib(), numcodecs.LZ4()]
        return {"filters": pick(random, first), "compressors": pick(random, last), "order": pick(random, "CF")}
    last = pick(random, [[], [any_blosc], [codecs.ZstdCodec(checksum=random.random() < 0.5)], [codecs.GzipCodec()]])
    return {"compressors": last + [codecs.Crc32cCodec()] * int(random.integers(2))}


def layout_of(random, version, dtype):
    """Half are frames in Blosc with LZ4, which a device decodes."""
    if random.random() < 0.5:
        item = pick(random, [(), (3,), (40, 33), (64, 128), (211, 307)])
        items = int(random.integers(1, 4)) * (1500 // int(np.prod(item)) + 1)
        shape = (int(random.integers(1, 6 * items + 1)), *item)
        chunks = (items, *item)
        if len(item) == 2 and random.random() < 0.4:
            chunks = (items, *(int(random.integers(size // 2, size + 9)) for size in item))
        options = {"compressors": blosc(random, version, dtype, pick(random, ["lz4", "lz4", "lz4hc"]))}
        if version == 2:
            options["order"] = pick(random, "CCCF")
    else:
        shape = tuple(int(size) for size in random.integers(random.random() > 0.1, 12, random.integers(5)))
        chunks = tuple(int(random.integers(size // 3 + 1, size + 3)) for size in shape)
        options = any_codecs(random, version, dtype)
        if version == 3 and shape and random.random() < 0.5:
            options["filters"] = [codecs.TransposeCodec(order=random.permutation(len(shape)).tolist())]
    if version == 3:
        options["serializer"] = codecs.BytesCodec(endian=pick(random, ["little", "little", "big"]))
        if shape and random.random() < 0.4:
            shards = tuple(size * int(random.integers(1, 4)) for size in chunks)
            options["shards"] = {"shape": shards, "index_location": pick(random, ["start", "end"])}
    keys = {"name": pick(random, ["default", "v2"]) if version == 3 else "v2", "separator": pick(random, "./")}
    return shape, {"chunks": chunks, "chunk_key_encoding": keys, **options}


def write_case(random, path):
    """The name of the answer ends with the axis that is the stream."""
    version = pick(random, [2, 3])
    dtype = np.dtype((pick(random, "<<>") if version == 2 else "<") + pick(random, TYPES))
    shape, options = layout_of(random, version, dtype)
    names = ["data"]
    if shape and random.random() < 0.25:
        names = [f"data/part_{number}" for number in range(8, 8 + random.integers(1, 4))]
    parts = []
    for name in names:
        array = zarr.create_array(
            path, name=name, shape=shape, dtype=dtype, zarr_format=version, fill_value=fill_of(random, dtype), **options
        )
        part = ... if random.random() < 0.7 else tuple(slice(*sorted(random.integers(0, n + 1, 2))) for n in shape)
        values = np.asarray(values_of(random, shape, dtype)[part])
        if values.size:
            array[part] = values
        parts.append(np.asarray(array[...], dtype.newbyteorder("=")))
    axis = int(random.integers(len(shape))) if shape and random.random() < 0.2 else 0
    whole = np.moveaxis(np.concatenate(parts, axis), axis, 0) if shape else parts[0]
    np.save(path.with_suffix(f".{axis}.npy"), whole.copy(order="C"))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--stores", type=int, default=150)
    parser.add_argument("--seed", type=int, default=1)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    program = [Path(os.environ["SLUICE_BIN"]) / "test-zarr", *(["--gpu"] if asked.gpu else [])]
    if status := subprocess.run([*program, "--count"], check=False).returncode:
        return status
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(asked.stores):
            write_case(np.random.default_rng([asked.seed, number]), Path(scratch) / f"case{number}.zarr")
        copying = [*program, "--no-skip", "--test-case=copies the stores*"]
        status = subprocess.run(copying, env={**os.environ, "SLUICE_ZARR_CASES": scratch}, check=False).returncode
        for answer in Path(scratch).glob("*.npy"):
            expected, copy = np.load(answer), zarr.open_array(answer.with_suffix(".copy"), mode="r")
            assert (copy.shape, copy.dtype) == (expected.shape, expected.dtype), answer.name
            assert np.asarray(copy[...]).tobytes() == expected.tobytes(), answer.name
    return status


if __name__ == "__main__":
    sys.exit(main())
