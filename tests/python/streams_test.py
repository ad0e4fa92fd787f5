"""Lazy arrays, iterators and tables, in and out."""

import itertools
import sqlite3
import threading
import time
import weakref
from unittest import mock

import dask.array
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import sluice
import xarray
import zarr
from package_case import DEVICE, DEVICES, PackageCase, main
from sluice import _lazy, _pieces


def running_sum(dtype, shape=()):
    x = sluice.input("x", dtype, shape)
    return sluice.Pipeline([x], [sluice.scan(x, sluice.sum)])


def copying(**dtypes):
    signals = [sluice.input(name, *(each if isinstance(each, tuple) else [each])) for name, each in dtypes.items()]
    return sluice.Pipeline(signals, signals)


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["data"][:]


class Sliced:
    """Notes its slices, and takes one call at a time."""

    def __init__(self, values, chunks=None, fails_at=None):
        self.values, self.shape, self.dtype, self.chunks = values, values.shape, values.dtype, chunks
        self.slices, self.fails_at, self.busy = [], fails_at, threading.Lock()

    def _enter(self, key):
        assert self.busy.acquire(blocking=False)
        self.slices.append((key.start, key.stop))
        time.sleep(0.0005)
        self.busy.release()
        if self.fails_at is not None and key.start <= self.fails_at < key.stop:
            raise OSError("the store is gone")

    def __getitem__(self, key):
        self._enter(key)
        return self.values[key]

    def __setitem__(self, key, values):
        self._enter(key)
        self.values[key] = values


class Small(PackageCase):
    """With slices and pieces so small that short arrays have many."""

    def setUp(self):
        super().setUp()
        small = {"LEAST_SLICE_BYTES": 600, "MOST_SLICE_BYTES": 3000, "AHEAD_BYTES": 9000, "KEPT_BYTES": 3000}
        self.enterContext(mock.patch.multiple(_lazy, **small))
        self.enterContext(mock.patch.object(_pieces, "QUEUED_BYTES", 500))
        self.x = self.values("i2", 1000, 3)
        self.sums = self.x.cumsum(0)


class LazyArrays(Small):
    def stores(self, values, rows):
        file = self.enterContext(h5py.File(self.folder / f"{values.dtype}-{rows}.h5", "w"))
        yield file.create_dataset("x", data=values, chunks=(rows, 2), dtype=values.dtype.newbyteorder(">"))
        yield file.create_dataset("plain", data=values)
        yield zarr.create_array({}, data=values, chunks=(rows, 2), shards=(2 * rows, 2))
        yield xarray.DataArray(values.copy())
        yield dask.array.from_array(values.copy(), chunks=((1, rows, 999 - rows), 3))
        table = self.enterContext(netCDF4.Dataset(self.folder / f"{values.dtype}-{rows}.nc", "w"))
        axes = [table.createDimension(name, size) for name, size in zip("ab", values.shape, strict=True)]
        variable = table.createVariable("x", values.dtype, axes, chunksizes=(rows, 3), fill_value=False)
        variable.set_auto_mask(False)
        variable[:] = values
        yield variable

    def test_every_library_in_and_out(self):
        for device, rows in zip(DEVICES, (int(self.random.integers(30, 99)), 700), strict=False):
            for source, target in zip(self.stores(self.x, rows), self.stores(0 * self.sums, rows), strict=True):
                with self.subTest(type(source).__name__):
                    done = running_sum("i8", 3).run(source, out=target, **self.schedule(1000, device))
                    self.assertIs(done, target)
                    self.assert_same(np.asarray(target[:], "i8"), self.sums)

    def test_slices_follow_the_chunks_and_are_taken_once(self):
        source, target = Sliced(self.x, (70, 3)), Sliced(0 * self.sums, (11, 3))
        running_sum("i2", 3).run(source, out=target, device=DEVICE, chunk=16)
        self.assert_same(target.values, self.sums)
        for array, step in ((source, 140), (target, 33)):
            self.assertEqual(sorted(array.slices), [(at, min(at + step, 1000)) for at in range(0, 1000, step)])

    def test_only_a_few_slices_are_held(self):
        alive, most = weakref.WeakValueDictionary(), []

        class Counted(Sliced):
            __module__ = "zarr"  # Its slices are not copied.
            store = None

            def __getitem__(self, key):
                alive[key.start] = values = self.values[key].copy()
                most.append(len(alive))
                return values

        ones = np.ones(40_000, "i2")
        self.assertEqual(running_sum("i2").run(Counted(ones), device=DEVICE, chunk=200)[-1], len(ones))
        self.assertLess(max(most), 40, f"of {len(most)}")

    def test_values_mean_what_their_library_says(self):
        with netCDF4.Dataset(self.folder / "a.nc", "w") as file:
            variable = file.createVariable("x", "i2", [file.createDimension("t", 3)], fill_value=-1)
            variable[:] = np.ma.array([4, 0, 6], mask=[0, 1, 0])
            with self.assertRaisesRegex(sluice.RunError, "missing values"):
                copying(x="i2").run(variable)
            variable.scale_factor = 0.5
            self.assert_same(copying(x="f8").run(variable), [2, np.nan, 3])
            with self.assertRaisesRegex(sluice.RunError, "holds float64"):
                copying(x="i2").run(variable)

    def test_results_of_unknown_length_and_summaries(self):
        x = sluice.input("x", "i2", 3)
        pipeline = sluice.Pipeline([x], [x[0][x[0] > 0], sluice.sum(x)])
        found, total = zarr.create_array({}, shape=0, dtype="i2", chunks=50), zarr.zeros(3, dtype="i8")
        pipeline.run(self.x, out=[found, total], device=DEVICE, chunk=99)
        self.assert_same(found[:], self.x[:, 0][self.x[:, 0] > 0])
        self.assert_same(total[:], self.sums[-1])
        with self.assertWarnsRegex(RuntimeWarning, "stay as they were"):
            pipeline.run(self.x, out=[Sliced(np.zeros(1000, "i2")), None])
        with self.assertRaisesRegex(sluice.RunError, "room for only 9"):
            pipeline.run(self.x, out=[Sliced(np.zeros(9, "i2")), None])

    def test_a_failure_is_the_cause_and_the_run_can_go_on(self):
        pipeline, saved = running_sum("i2", 3), []
        for source, target in ((700, None), (None, 700)):
            out = Sliced(0 * self.sums, fails_at=target)
            with self.assertRaises(sluice.RunError) as raised:
                pipeline.run(
                    Sliced(self.x, fails_at=source), out=out, chunk=30, on_checkpoint=saved.append, checkpoint_every=0
                )
            self.assertIsInstance(raised.exception.__cause__, OSError)
            out.fails_at = None
            pipeline.run(Sliced(self.x), out=out, resume=saved[-1], device=DEVICE)
            self.assert_same(out.values, self.sums)

    def test_mistakes_are_refused(self):
        file = self.enterContext(h5py.File(self.folder / "a.npy", "w"))
        file["x"] = np.arange(5)
        copy = copying(x="i8")
        for kind, message, mistake in (
            (TypeError, "holds f64", lambda: copy.run(Sliced(np.ones(3)))),
            (ValueError, "shape", lambda: copy.run(Sliced(self.sums))),
            (ValueError, "gets 5 items", lambda: copy.run(file["x"], out=Sliced(np.arange(4)))),
            (ValueError, "also an input", lambda: copy.run(file["x"], out=file["x"])),
            (ValueError, "also an input", lambda: copy.run(file["x"], out=sluice.open(self.folder / "a.npy", "w"))),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                mistake()


class Stores(PackageCase):
    def test_zarr_python_and_h5py_read_what_open_writes(self):
        x = self.values("i2", 3000, 2, 5)
        for name, read in (("a.zarr", zarr.open_array), ("a.h5", read_hdf5)):
            for compress in (None, "gzip", "none"):
                copying(x=("i2", (2, 5))).run(iter([x]), out=sluice.open(self.folder / name, "w", compress=compress))
                self.assert_same(read(self.folder / name)[:], x)
            source = sluice.open(self.folder / name, axis=2, start=1)
            self.assert_same(copying(x=("i2", (3000, 2))).run(source, device=DEVICE), np.moveaxis(x, 2, 0)[1:])
        with self.assertRaisesRegex(ValueError, "also an input"):
            source = zarr.open_array(self.folder / "a.zarr")
            copying(x=("i2", (2, 5))).run(source, out=sluice.open(self.folder / "a.zarr", "w"))
        with self.assertRaisesRegex(ValueError, "one of none, lz4"):
            sluice.open("a.zarr", "w", compress="blosc")


class Iterators(Small):
    def pieces(self, values):
        """All in one buffer, which is used again."""
        buffer = np.empty_like(values)
        for piece in np.split(values, np.sort(self.random.integers(0, len(values), 20))):
            buffer[: len(piece)] = piece
            yield buffer[: len(piece)]

    def test_pieces_of_any_length(self):
        for device in DEVICES:
            for given in (self.pieces(self.x), np.array_split(self.x.astype(">i2"), 7), iter(self.x)):
                self.assert_same(running_sum("i2", 3).run(given, **self.schedule(1000, device)), self.sums)
        self.assert_same(running_sum("i2", 3).run([]), self.sums[:0])

    def test_several_inputs(self):
        pipeline, other = copying(a=("i2", 3), b="f8"), self.values("f8", 1000)
        pairs = zip(np.array_split(self.x, 9), np.array_split(other, 9), strict=True)
        for given in ((self.pieces(self.x), self.pieces(other)), (pairs,), (Sliced(self.x), self.pieces(other))):
            for found, wanted in zip(pipeline.run(*given, device=DEVICE, chunk=600), (self.x, other), strict=True):
                self.assert_same(found, wanted)

    def test_the_iterator_stays_on_the_calling_thread(self):
        database = sqlite3.connect(":memory:")
        self.addCleanup(database.close)
        pd.DataFrame({"x": range(100)}).to_sql("t", database)
        self.assertEqual(running_sum("i8").run(pd.read_sql("select x from t", database, chunksize=7))[-1], 4950)

    def test_columns_go_to_the_inputs_of_their_names(self):
        time = pd.to_datetime(np.arange(1000), unit="s", utc=True).as_unit("ms")
        price = pd.array([None, *range(999)], "Float32")
        frame = pd.DataFrame({"note": "text", "price": price, "size": self.x[:, 0], "time": time})
        table = pa.Table.from_pandas(frame)
        wanted = (np.arange(1000) * 1000, np.r_[np.nan, np.arange(999)], self.x[:, 0].astype("i4"))
        pipeline = copying(time="i8", price="f8", size="i4")
        for given in (
            [frame],
            [table],
            [table.to_reader(77)],
            [(frame[at : at + 300] for at in range(0, 1000, 300))],
            [frame.time, frame.price, frame["size"]],
        ):
            for found, expected in zip(pipeline.run(*given, device=DEVICE), wanted, strict=True):
                self.assert_same(found, expected)
        rows = pa.table({"x": pa.FixedSizeListArray.from_arrays(self.x.ravel(), 3)})
        for given in (rows.slice(5), {"x": self.x[5:]}, rows["x"][5:]):
            self.assert_same(copying(x=("i2", 3)).run(given), self.x[5:])

    def test_what_would_change_a_value_is_refused(self):
        times = [np.zeros(1, f"M8[{unit}]") for unit in ("s", "ms")]
        for kind, message, dtype, given in (
            (ValueError, "missing values", "i8", pa.table({"x": [1, None]})),
            (ValueError, "missing values", "i8", pd.DataFrame({"x": pd.array([1, None], "Int64")})),
            (ValueError, "missing values", "i8", pd.DataFrame({"x": pd.to_datetime([None, 1])})),
            (ValueError, "missing values", "i8", [np.ma.array([1, 2], mask=[0, 1])]),
            (ValueError, "has 'y'", "i8", pd.DataFrame({"y": [1]})),
            (TypeError, "holds int64", "f8", pd.DataFrame({"x": [2**53 + 1]})),
            (TypeError, "holds float32", "f8", [np.ones(2), np.ones(2, "f4")]),
            (TypeError, r"goes on with datetime64\[ms\]", "i8", times),
            (TypeError, "this str", "i8", iter(["a.npy"])),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                copying(x=dtype).run(given)

    def test_times_of_different_units_are_refused(self):
        frame = pd.DataFrame({"t": np.array([2], "M8[s]"), "u": np.array([10**9], "M8[ns]")})
        t, u = (sluice.input(name, "i8") for name in frame)
        between = sluice.Pipeline([t, u], [t - u])
        for given in ([frame], [frame.t, frame.u], [pa.table(frame)], [iter([frame])], [[frame.t], [frame.u]]):
            with self.assertRaisesRegex(TypeError, r"'t' holds datetime64\[s\] and 'u' holds datetime64\[ns\]"):
                between.run(*given)
        self.assert_same(between.run(frame.astype("M8[ms]")), np.int64([1000]))

    def test_an_iterators_failure_is_the_cause(self):
        with self.assertRaises(sluice.RunError) as raised:
            copying(x="i8").run(np.array([1 // each]) for each in (1, 0))
        self.assertIsInstance(raised.exception.__cause__, ZeroDivisionError)


class Iterate(Small):
    def test_the_pieces_join_to_the_results(self):
        x = sluice.input("x", "i2", 3)
        pipeline = sluice.Pipeline([x], [sluice.scan(x, sluice.sum), sluice.max(x)])
        for device in DEVICES:
            sums, peaks = zip(*pipeline.iterate(Sliced(self.x), **self.schedule(1000, device)), strict=True)
            self.assert_same(np.concatenate(sums), self.sums)
            self.assert_same(np.concatenate(peaks), self.x.max(0, keepdims=True))

    def test_a_slow_source_holds_nothing_back(self):
        answered = threading.Semaphore(0)

        def questions():
            for number in range(3):
                yield np.array([number])
                self.assertTrue(answered.acquire(timeout=30))

        for number, answer in enumerate(copying(x="i8").iterate(questions(), device=DEVICE)):
            self.assert_same(answer, [number])
            answered.release()

    def test_closing_ends_an_endless_run(self):
        taken, ended = itertools.count(), threading.Event()

        def endless():
            try:
                while True:
                    yield np.full(100, next(taken))
            finally:
                ended.set()

        results = copying(x="i8").iterate(endless(), device=DEVICE, chunk=100, slots=3)
        self.assertEqual(next(results)[0], 0)
        time.sleep(0.05)
        self.assertLess(next(taken), 30)
        results.close()
        self.assertTrue(ended.wait(30))

    def test_a_refusal_reaches_the_caller(self):
        with self.assertRaisesRegex(TypeError, "holds float64"):
            list(copying(x="i8").iterate(np.ones(3)))


if __name__ == "__main__":
    main()
