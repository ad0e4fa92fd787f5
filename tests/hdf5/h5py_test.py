"""A seeded property test: h5py, hdf5plugin and netCDF4 write random datasets, and test-hdf5-compare reads them.
It also writes them again, for h5py and netCDF4 to read.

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

try:
    import netCDF4
except ImportError:
    netCDF4 = None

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
                {"compression": "lzf"},
                hdf5plugin.Blosc(pick(random, ["lz4", "zstd", "blosclz"]), shuffle=int(random.integers(3))),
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


def any_type(random, types=TYPES):
    return np.dtype(pick(random, ["<", "<", ">"]) + pick(random, types))


def write_plain(random, path):
    """Each kind of case returns the values, and the field that holds them."""
    dtype = any_type(random)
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
    return np.concatenate(parts) if shape else np.array(parts[0], dtype), ""


def write_records(random, path):
    fields = [(f"f{n}", any_type(random), pick(random, [(), (), (3,), (2, 2)])) for n in range(random.integers(2, 5))]
    field, dtype, _ = pick(random, fields)
    shape, options = any_layout(random, np.dtype("f8"))
    if options.get("compression") == hdf5plugin.BSHUF_ID:
        options |= {"compression": "lzf", "compression_opts": None}
    if random.random() < 0.2:  # Only the library reads it.
        fields, options = [("note", h5py.string_dtype()), *fields], {"chunks": options.get("chunks") and True}
    records = np.zeros(shape, np.dtype(fields, align=random.random() < 0.5))
    for name in records.dtype.names:
        records[name] = "text" if name == "note" else values_of(random, records[name].shape, records[name].dtype)
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=records, **(options if records.size else {}))
    with h5py.File(path) as file:
        return np.array(file["data"][()][field], dtype), field


def any_indices(random, length, count):
    """So many of an axis, evenly spaced."""
    step = pick(random, [1, 1, random.integers(1, length // count + 1)])
    start = random.integers(length - (count - 1) * step)
    return slice(int(start), int(start + (count - 1) * step + 1), int(step))


def stacked_parts(random, shape):
    """As detectors write them: one file after another, or in turn."""
    count = min(shape[0], int(random.integers(1, 4)))
    if random.random() < 0.3:
        return [(slice(first, shape[0], count),) for first in range(count)]
    edges = [0, *sorted(random.choice(np.arange(1, shape[0]), count - 1, replace=False)), shape[0]]
    return [(slice(int(edges[k]), int(edges[k + 1])),) for k in range(count)]


def write_virtual(random, path):
    dtype = any_type(random, TYPES[1:])
    is_stack = random.random() < 0.5
    shape, options = detector_layout(random, dtype)
    parts = stacked_parts(random, shape)
    if not is_stack:
        shape = tuple(int(size) for size in random.integers(1, 14, random.integers(1, 4)))
        parts = [[any_indices(random, size, random.integers(1, size + 1)) for size in shape] for _ in range(4)]
        parts = parts[: random.integers(1, 5)]
        parts[0][0] = sorted({int(each) for each in random.integers(0, shape[0], 5)})
    layout, covers = h5py.VirtualLayout(shape, dtype), np.zeros(shape, int)
    for number, part in enumerate(parts):
        covers[tuple(part)] += 1
        taken = covers[tuple(part)].shape
        margins = [random.integers(3) * (not is_stack or axis == 0) for axis in range(len(shape))]
        own_shape = tuple(
            int(size + margin * (1 if is_stack else size)) for size, margin in zip(taken, margins, strict=True)
        )
        own_type = dtype
        if not is_stack:
            own_type = np.dtype("u1") if dtype.kind != "c" and random.random() < 0.2 else dtype
            options = {"chunks": tuple(int(random.integers(1, size + 1)) for size in own_shape)}
            options = pick(random, [{}, options | any_filters(random, np.dtype("f8"))])
        name = path.with_name(f"{path.stem}_{number}.hdf")
        with h5py.File(name, "w") as file:
            write_dataset(random, file, "inner", own_shape, own_type, options)
        source = h5py.VirtualSource(name.name, "inner", own_shape)
        if own_shape != taken:
            source = source[tuple(any_indices(random, *sizes) for sizes in zip(own_shape, taken, strict=True))]
        layout[tuple(part)] = source
    with h5py.File(path, "w") as file:  # Where mappings overlap, the library may forget the fill value.
        file.create_virtual_dataset("data", layout, fillvalue=None if dtype.kind == "c" or covers.max() > 1 else 7)
    with h5py.File(path) as file:
        return file["data"][()], ""


def meaning_of(stored, attributes):
    """The CF conventions."""
    given = dict(attributes)
    if given.pop("_Unsigned", None):
        unsigned = f"u{stored.itemsize}"
        given = {name: v if v.dtype.kind == "f" else v.view(unsigned) for name, v in given.items()}
        stored = stored.view(unsigned)
    least, most = given.get("valid_range", [given.get("valid_min", -np.inf), given.get("valid_max", np.inf)])
    marks = [*np.ravel(given.get("_FillValue", [])), *np.ravel(given.get("missing_value", []))]
    scale = [given[name] for name in ("scale_factor", "add_offset") if name in given]
    values = stored.astype(np.result_type(stored.dtype, "f4", *(each.dtype for each in scale)))
    values = values * given.get("scale_factor", 1) + given.get("add_offset", -0.0)
    return np.where(np.isin(stored, marks) | (stored < least) | (stored > most), values.dtype.type("nan"), values)


def write_packed(random, path):
    dtype = np.dtype(pick(random, ["u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8"]))
    shape, options = detector_layout(random, dtype)
    stored = random.integers(0 if dtype.kind == "u" else -100, 100, shape).astype(dtype)
    real = np.dtype(pick(random, ["f4", "f8"])).type
    attributes = {"scale_factor": real(random.normal()), "add_offset": real(100 * random.normal())}
    attributes |= {"_FillValue": stored.flat[0], "missing_value": stored.flat[1:4], "valid_min": dtype.type(3)}
    attributes |= {"valid_max": dtype.type(90), "valid_range": np.array([1, 95], dtype)}
    kept = pick(random, list(attributes))
    attributes = {name: value for name, value in attributes.items() if name == kept or random.random() < 0.4}
    if dtype.kind == "i" and random.random() < 0.3:
        attributes["_Unsigned"] = "true"
    expected = meaning_of(stored, attributes)
    is_netcdf = random.random() < 0.5
    if netCDF4:
        with netCDF4.Dataset(path, "w") as file:
            axes = [file.createDimension(f"axis{axis}", size) for axis, size in enumerate(shape)]
            fill, is_zipped = attributes.get("_FillValue", False), stored.size % 2 == 0
            variable = file.createVariable("data", dtype, axes, fill_value=fill, zlib=is_zipped)
            variable[:] = stored
            variable.setncatts({name: value for name, value in attributes.items() if name != "_FillValue"})
        with netCDF4.Dataset(path) as file:
            np.testing.assert_array_equal(file["data"][:].astype(expected.dtype).filled(np.nan), expected)
    if not (netCDF4 and is_netcdf):
        with h5py.File(path, "w") as file:
            file.create_dataset("data", data=stored, **options).attrs.update(attributes)
    return expected, ""


def write_case(random, path):
    values, field = pick(random, [write_plain] * 3 + [write_records, write_virtual, write_packed])(random, path)
    axis = int(random.integers(-values.ndim, values.ndim)) if values.ndim and random.random() < 0.25 else 0
    path.with_suffix(".options").write_text(f"{axis} {field}")
    np.save(path.with_suffix(".npy"), np.moveaxis(values, axis, 0).copy() if axis else values)


def write_long_case(random, path):
    """It takes several of the chunks that sluice writes."""
    dtype, item = any_type(random), pick(random, [(), (3,), (70, 33), (2**20 + 5,)])
    items = int(random.integers(4 << 20, 5 << 20)) // (dtype.itemsize * int(np.prod(item))) + 1
    values = np.resize(values_of(random, (100_003,), dtype), (items, *item))
    with h5py.File(path, "w") as file:
        file["data"] = values
    np.save(path.with_suffix(".npy"), values)


def check_written(path):
    expected = np.load(path.with_suffix(".npy"))
    expected = expected.astype(expected.dtype.newbyteorder("="))
    with h5py.File(path.with_suffix(".written.h5")) as file:
        values, needs_plug_in = np.asarray(file["data"][()]), file["data"].compression not in (None, "gzip")
    assert (values.shape, values.dtype, values.tobytes()) == (expected.shape, expected.dtype, expected.tobytes()), path
    if netCDF4 and not needs_plug_in and expected.size and expected.dtype.kind in "iuf" and expected.dtype != "f2":
        with netCDF4.Dataset(path.with_suffix(".written.h5")) as file:
            file.set_auto_mask(False)
            assert file["data"][...].tobytes() == expected.tobytes(), path


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--files", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="write the files there, and leave them")
    asked = parser.parse_args()
    program = [Path(os.environ["SLUICE_BIN"]) / "test-hdf5-compare", *(["--gpu"] if asked.gpu else [])]
    if status := subprocess.run([*program, "--count"], check=False).returncode:
        return status
    with tempfile.TemporaryDirectory() as scratch:
        folder = asked.keep or Path(scratch)
        paths = [folder / f"case{number}.h5" for number in range(asked.files)]
        for number, path in enumerate(paths):
            (write_long_case if number % 50 == 0 else write_case)(np.random.default_rng([asked.seed, number]), path)
        done = subprocess.run(program, env={**os.environ, "SLUICE_HDF5_CASES": str(folder)}, check=False)
        for path in paths if done.returncode == 0 else []:
            check_written(path)
        return done.returncode


if __name__ == "__main__":
    sys.exit(main())
