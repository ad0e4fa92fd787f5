"""Runs that are split over an executor. Every worker is a thread or a child of this process."""

import contextlib
import importlib.util
import multiprocessing
import os
import pickle
import signal
import threading
import unittest
import warnings
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import sluice
from package_case import DEVICE, DEVICES, ON_GPU, PackageCase, main

TAPS = np.float32([1, -2, 3, 5, 1])


def needs(package):
    return unittest.skipUnless(importlib.util.find_spec(package), f"{package} is not installed")


class Twice(Executor):
    """Runs a copy of each task at once, and keeps another for later."""

    def __init__(self):
        self.tasks = []

    def submit(self, task):
        self.tasks.append(pickle.dumps(task))
        future = Future()
        try:
            pickle.loads(self.tasks[-1])()
            future.set_result(pickle.loads(pickle.dumps(pickle.loads(self.tasks[-1])())))
        except Exception as raised:
            future.set_exception(raised)
        return future

    def run_late(self):
        for each in self.tasks:
            with contextlib.suppress(sluice.Error, OSError):
                pickle.loads(each)()


class Fatal:
    """Copies its chunks, but the first process other than its maker that meets a value is killed."""

    def __init__(self, value, marker):
        self.value, self.marker, self.maker = value, marker, os.getpid()

    def __call__(self, chunk):
        if (chunk == self.value).any() and os.getpid() != self.maker and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk


def fragile(chunk):
    if (chunk == 150_000).any():
        raise KeyError("no such thing")
    return chunk


def analysis():
    x = sluice.input("x", "i4")
    ahead = sluice.stage(difference, x, history=2, ahead=3)
    outputs = [sluice.fir(x.astype("f4"), TAPS), ahead, sluice.frames(x, 7, 3, "pad"), sluice.sum(x), sluice.argmax(x)]
    return sluice.Pipeline([x], [*outputs, sluice.find(x, x > 90), sluice.histogram(x, 10, 0, 100)])


def difference(chunk):
    return chunk[5:] - chunk[:-5]


def through(function):
    x = sluice.input("x", "i4")
    return sluice.Pipeline([x], [sluice.stage(function, x)])


def stored(name):
    reader = sluice.open(name)
    x = sluice.input("x", reader.dtype, reader.shape)
    return sluice.Pipeline([x], [x]).run(reader, device="cpu")


class ExecutorCase(PackageCase):
    def saved(self, values):
        np.save(self.folder / "in.npy", values)
        return sluice.open(self.folder / "in.npy")

    def assert_as_one_process(self, executor, items, form=lambda values: values, **how):
        values, pipeline = self.random.integers(0, 100, items, "i4"), analysis()
        found = pipeline.run(form(values), executor=executor, **how)
        report = pipeline.report
        for one, wanted in zip(found, pipeline.run(values, device="cpu"), strict=True):
            self.assert_same(one, wanted, what=f"{items} items, {how}")
        self.assert_same(found[0], np.convolve(np.pad(values, (0, 1)), TAPS)[:items].astype("f4"))
        self.assertEqual((report.items, report.outputs), (items, pipeline.report.outputs))

    def assert_writes_files(self, executor, names):
        values, x = self.values("i4", 700_001), sluice.input("x", "i4")
        pipeline, reader = sluice.Pipeline([x], [x ^ k for k in range(len(names))]), self.saved(values)
        with contextlib.chdir(self.folder):
            pipeline.run(reader, out=[sluice.open(each, "w") for each in names], executor=executor, ranges=3)
        getattr(executor, "run_late", lambda: None)()
        for k, name in enumerate(names):
            self.assert_same(stored(self.folder / name), values ^ k, what=name)
        self.assertEqual(sorted(os.listdir(self.folder)), sorted(["in.npy", *names]))


class InOneProcess(ExecutorCase):
    def test_random_ranges_give_the_results_of_one_run(self):
        for items in 0, 1, 9, *self.random.integers(10, 3000, 5):
            form = self.saved if self.random.random() < 0.5 else np.asarray
            how = self.schedule(items, str(self.random.choice(DEVICES))) | {"ranges": int(self.random.integers(1, 7))}
            self.assert_as_one_process(Twice(), int(items), form, **how)

    @needs("zarr")
    def test_each_kind_of_input(self):
        import zarr

        def mapped(values):
            self.saved(np.stack([values, values * 0], axis=1)[::-1])
            return np.load(self.folder / "in.npy", mmap_mode="r")[::-1, 0]

        def lazy(values):
            return zarr.create_array(self.folder / "in.zarr", data=values, chunks=(3000,))

        sizes = []
        for form in mapped, lazy, lambda values: {"x": values}, lambda values: np.repeat(values, 2)[::2]:
            self.assert_as_one_process(executor := Twice(), 20_000, form, device=DEVICES[0], ranges=4)
            sizes.append(max(map(len, executor.tasks)))
        self.assertEqual([size // 20_000 for size in sizes], [0, 0, 1, 1])  # No task has more than its own items.

    @needs("zarr")
    def test_each_kind_of_output(self):
        import zarr

        values, x, done = self.values("i2", 1000, 2), sluice.input("x", "i2", 2), []
        pipeline, array = sluice.Pipeline([x], [x, x + 1, x[0], x[x[0] > 0]]), np.empty_like(values)
        lazy = zarr.create_array({}, shape=(0, 2), dtype="i2")
        out = [array, lazy, *(sluice.open(self.folder / name, "w") for name in ("first.csv", "some.npy"))]
        with ThreadPoolExecutor(2) as threads:
            pipeline.run(values, out=out, executor=threads, ranges=4, device=DEVICE, progress=done.append)
            pieces = [each[1] for each in pipeline.iterate(values, executor=threads, ranges=4, device=DEVICE)]
        self.assert_same(array, values)
        self.assert_same(lazy[:], values + 1)
        self.assert_same(np.concatenate(pieces), values + 1)
        self.assert_same(np.loadtxt(self.folder / "first.csv", "i2"), values[:, 0])
        self.assert_same(np.load(self.folder / "some.npy"), values[values[:, 0] > 0])
        self.assertEqual(done, [250, 500, 750, 1000])

    def test_a_task_that_is_run_again_does_no_harm_even_late(self):
        self.assert_writes_files(Twice(), ["a.npy", "b.zarr"])
        self.assertNotIn("drafts", os.listdir(self.folder / "b.zarr"))

    def test_a_late_task_of_a_failed_run_does_not_reach_the_next_output(self):
        values, failed, name = np.arange(200_000, dtype="i4"), Twice(), self.folder / "out.npy"
        with self.assertRaises(sluice.RunError):
            through(fragile).run(values, out=sluice.open(name, "w"), executor=failed, ranges=2, device=DEVICE)
        failed.tasks.pop()
        how = {"executor": Twice(), "ranges": 2, "device": DEVICE, "progress": lambda _: failed.run_late()}
        through(np.negative).run(values, out=sluice.open(name, "w"), **how)
        self.assert_same(np.load(name), -values)

    def test_parameters_are_those_of_the_start_and_a_warning_comes_once(self):
        x, gain = sluice.input("x", "i4"), sluice.parameter(1, "i4")
        pipeline = sluice.Pipeline([x], [sluice.frames(x * gain, 4)])
        pipeline.set(gain, 2)
        with warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always")
            how = {"executor": Twice(), "ranges": 5, "device": DEVICE, "progress": lambda _: pipeline.set(gain, 3)}
            self.assert_same(pipeline.run(np.ones(403, "i4"), **how), np.full((100, 4), 2, "i4"))
        self.assertEqual(["dropped 3 items" in str(each.message) for each in told], [True])

    def test_a_stop_cancels_the_tasks_that_wait(self):
        stop, released, seen = sluice.Stop(), threading.Event(), []

        def slow(chunk):
            seen.append(len(chunk))
            stop.request()
            released.wait(30)
            return chunk

        out = sluice.open(self.folder / "out.zarr", "w")
        with ThreadPoolExecutor(1) as thread:
            with self.assertRaises(sluice.Cancelled):
                through(slow).run(np.ones(80, "i4"), out=out, executor=thread, ranges=8, stop=stop, device=DEVICE)
            released.set()
        self.assertEqual((seen, os.listdir(self.folder)), ([10], []))

    def test_what_cannot_be_split_is_refused_by_name(self):
        x, values, executor = sluice.input("x", "i4"), np.ones(9, "i4"), Twice()
        plain, running = sluice.Pipeline([x], [x + 1]), sluice.Pipeline([x], [sluice.scan(x, sluice.sum)])
        plain.run(values, out=sluice.open(self.folder / "in.npy.gz", "w"), device="cpu")
        packed, file = sluice.open(self.folder / "in.npy.gz"), self.saved(values)
        for kind, message, pipeline, given, options in (
            (ValueError, "stage 'scan", running, values, {"out": sluice.open(self.folder / "out.zarr", "w")}),
            (ValueError, "input 'x' can only be read in order", plain, packed, {}),
            (ValueError, "input 'x' can only be read in order", plain, iter([values]), {}),
            (ValueError, "overlaps another array", plain, values, {"out": values}),
            (ValueError, "same file", plain, file, {"out": sluice.open(file.name, "w")}),
            (ValueError, "takes no on_checkpoint=", plain, values, {"on_checkpoint": print}),
            (ValueError, "ranges is 0", plain, values, {"ranges": 0}),
            (ValueError, "tpu", plain, values, {"device": "tpu"}),
            (TypeError, "'chunks' is no keyword", plain, values, {"chunks": 3}),
            (TypeError, "concurrent.futures.Executor, not int", plain, values, {"executor": 4}),
            (TypeError, "ranges= is for a run with executor=", plain, values, {"executor": None, "ranges": 2}),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                pipeline.run(given, **{"executor": executor, **options})
        self.assertEqual((executor.tasks, sorted(os.listdir(self.folder))), ([], ["in.npy", "in.npy.gz"]))


class InAProcessPool(ExecutorCase):
    def setUp(self):
        super().setUp()
        start = multiprocessing.get_context("spawn" if ON_GPU else "fork")  # CUDA does not survive a fork.
        self.pool = self.enterContext(ProcessPoolExecutor(2, start))

    def test_results_and_files(self):
        self.assert_writes_files(self.pool, ["a.npy", "b.zarr", "c.h5", "d.npy.zst"])
        self.assert_as_one_process(self.pool, 50_000, self.saved, device=DEVICES[0])

    def test_a_failure_names_its_range_and_leaves_no_output(self):
        reader, name = self.saved(np.arange(200_000, dtype="i4")), self.folder / "old.npy"
        np.save(name, [1])
        killed = Fatal(10, self.folder / "killed")
        for function, output, message in (
            (fragile, name, "items 150000 to 200000 failed: stage 'fragile' .* KeyError: 'no such thing'"),
            (fragile, self.folder / "out.zarr", "items 150000 to 200000"),
            (lambda chunk: chunk, name, "items 0 to 50000 failed: .*local object.*lambda"),
            (killed, name, "items 0 to 50000 failed: .*BrokenProcessPool"),
        ):
            with self.assertRaisesRegex(sluice.RunError, message):
                through(function).run(reader, out=sluice.open(output, "w"), executor=self.pool, ranges=4)
        self.pool.shutdown()
        self.assertEqual(sorted(os.listdir(self.folder)), ["in.npy", "killed", "old.npy"])
        self.assertEqual(np.load(name).tolist(), [1])

    @unittest.skipIf(ON_GPU, "it needs no GPU")
    def test_workers_take_different_places_on_the_machine(self):
        with ProcessPoolExecutor(1) as other:
            places = [each.submit(place_of_worker).result() for each in (other, self.pool, other)]
        self.assertTrue(places[0] == places[2] != places[1], places)


def place_of_worker():
    return sluice._worker._place_on_machine()[0]


@needs("distributed")
class OnDask(ExecutorCase):
    def test_it_gives_the_results_of_one_process_also_when_a_worker_is_killed(self):
        import dask
        import distributed

        self.enterContext(dask.config.set({"temporary-directory": str(self.folder / "dask")}))
        local = {"host": "127.0.0.1", "processes": True, "dashboard_address": None}
        local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **local) as cluster:
            with distributed.Client(cluster) as client:
                executor, values = client.get_executor(), np.arange(1_000_000, dtype="i4")
                self.assert_as_one_process(executor, 50_000, self.saved, device=DEVICES[0])
                x, marker = sluice.input("x", "i4"), self.folder / "killed"
                y = sluice.stage(lambda chunk: chunk * 2, sluice.stage(Fatal(700_000, marker), x))
                out = [sluice.open(self.folder / "a.npy", "w"), sluice.open(self.folder / "b.zarr", "w"), None]
                how = {"executor": executor, "ranges": 4, "chunk": 50_000, "device": DEVICES[0]}
                total = sluice.Pipeline([x], [y, y + 1, sluice.sum(y)]).run(self.saved(values), out=out, **how)[2]
                with self.assertRaisesRegex(TypeError, r"get_executor\(\)"):
                    through(fragile).run(values, executor=client)
        self.assertTrue(marker.exists())
        self.assertEqual(total, 999_999_000_000)
        self.assert_same(np.load(self.folder / "a.npy"), values * 2)
        self.assert_same(stored(self.folder / "b.zarr"), values * 2 + 1)


if __name__ == "__main__":
    main()
