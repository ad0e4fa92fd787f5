"""Reductions, keys and records against NumPy and plain loops."""

import functools
import itertools

import numpy as np
import scipy.signal
import sluice
from package_case import DEVICE, DEVICES, NUMBERS, PackageCase, main

PLAIN = {sluice.sum: np.sum, sluice.mean: np.mean, sluice.min: np.min, sluice.max: np.max}
ALL = PLAIN | {sluice.argmin: np.argmin, sluice.argmax: np.argmax}


def reference(function, x, axis=0):
    """Floating-point values are added in 64 bits."""
    if x.dtype.kind not in "fc" or function not in (np.sum, np.mean):
        return function(x, axis)
    return function(x.astype(np.result_type(x.dtype, "f8")), axis).astype(x.dtype)


def tolerance_of(dtype):
    return max(2 * np.finfo(dtype).eps, 1e-12) if np.dtype(dtype).kind in "fc" else 1e-12


def reducers_for(dtype, among):
    return dict(itertools.islice(among.items(), 2 if np.dtype(dtype).kind == "c" else None))


class Reductions(PackageCase):
    def test_every_type_over_the_stream(self):
        for dtype in NUMBERS:
            x = self.values(dtype, 900, *[(), (3,), (2, 1, 2, 2)][self.random.integers(3)])
            reducers = reducers_for(dtype, ALL)
            expected = [reference(function, x) for function in reducers.values()]
            self.assert_gives(expected, lambda x, r=reducers: [f(x) for f in r], x, tolerance=tolerance_of(dtype))

    def test_groups_and_axes(self):
        for dtype in ("u1", "u8", "f4", "c8"):
            x = self.values(dtype, 205, 3, 4)
            reducers = reducers_for(dtype, ALL)
            reducer = list(reducers)[self.random.integers(len(reducers))]
            padded = np.concatenate([x, np.zeros((5, 3, 4), dtype)]).reshape(21, 10, 3, 4)
            groups = reference(reducers[reducer], padded, 1)
            shortened = np.concatenate([groups[:20], reference(reducers[reducer], x[None, 200:], 1)])
            self.assert_gives(
                [groups[:20], groups, shortened, *(reference(reducers[reducer], x, axis) for axis in (1, 2))],
                lambda x, r=reducer: [
                    *(sluice.reduce_every(x, 10, r, last) for last in ("drop", "pad", "shorten")),
                    *(sluice.reduce_axis(x, axis, r) for axis in (0, -1)),
                ],
                x,
                tolerance=tolerance_of(dtype),
            )

    def test_the_padding_of_a_minimum_is_zeros(self):
        x = np.uint8([5, 6, 7])
        self.assert_gives(np.uint8([5, 0]), lambda x: sluice.reduce_every(x, 2, sluice.min, "pad"), x)

    def test_extremes_of_any_length_with_ties_nans_and_infinities(self):
        for trial in range(60):
            dtype, width = ("f4", "f8", "u1", "i2", "i8")[trial % 5], (1, 1, 2, 3)[trial % 4]
            length = int(2 ** self.random.uniform(0, 18))
            kinds = [np.nan, -np.inf, np.inf, -1, 1, 2] if dtype[0] == "f" else [0, 1, 2, 127]
            usual, rare = self.random.choice(kinds, 2)
            x = np.where(self.random.random((length, width)) < 3 / length, rare, usual).astype(dtype)
            expected = []
            for best in (np.fmin.reduce(x), np.fmax.reduce(x)):
                expected += [best, np.where(np.isnan(best), -1, (x == best).argmax(0))]
            signal = sluice.input("x", dtype, width)
            results = [each(signal) for each in (sluice.min, sluice.argmin, sluice.max, sluice.argmax)]
            for found, wanted in zip(sluice.Pipeline([signal], results).run(x, device=DEVICE), expected, strict=True):
                np.testing.assert_array_equal(found, wanted, f"{length} of {usual} and {rare} in {dtype}")

    def test_comparing_passes_over_nans(self):
        x = np.float32([np.nan, 2, -1, np.nan])
        expected = [np.float32(2), np.float32(-1), np.int64(2), np.int64(-1)]
        self.assert_gives(
            expected, lambda x: [sluice.max(x), sluice.min(x), sluice.argmin(x), sluice.argmax(x * np.nan)], x
        )

    def test_scans(self):
        x, y = self.values("i2", 4000, 2), self.values("f8", 4000, 2)
        self.assert_gives(
            [
                x.cumsum(0),
                np.minimum.accumulate(x),
                np.maximum.accumulate(y),
                scipy.signal.lfilter([0.1], [1, -0.9], y, 0),
            ],
            lambda x, y: [
                sluice.scan(x, sluice.sum),
                sluice.scan(x, sluice.min),
                sluice.scan(y, sluice.max),
                sluice.scan(y, sluice.one_pole(0.1, 0.9)),
            ],
            x,
            y,
            tolerance=1e-12,
        )

    def test_histograms(self):
        for dtype, low, high in (("u1", 0, 256), ("i4", -1e9, 2e9), ("f4", -1, 2), ("f8", -3, 0.7)):
            x = self.values(dtype, 3000, 2, 3)
            rows = [np.histogram(x[:, channel].astype("f8"), 17, (low, high))[0] for channel in range(2)]
            self.assert_gives(
                [sum(rows), np.stack(rows)],
                lambda x, a=low, b=high: [sluice.histogram(x, 17, a, b, per_channel=each) for each in (False, True)],
                x,
            )


class Keys(PackageCase):
    def test_every_reducer_and_kind_of_key(self):
        for (reducer, function), dtype in itertools.product(PLAIN.items(), ("i2", "f4")):
            key, x = self.random.integers(0, 7, 600, "u1"), self.values(dtype, 600)
            time = np.sort(self.random.integers(-50, 300, 600))
            by_key = np.array([reference(function, x[key == each]) for each in range(7)])
            so_far = np.array([reference(function, x[: at + 1][key[: at + 1] == key[at]]) for at in range(600)])
            groups = {}
            for start, its_key, value in zip(time // 100 * 100, key, x, strict=True):
                groups.setdefault((start, its_key), []).append(value)

            def define(key, x, time, r=reducer):
                sparse = key.astype("i8") * -(10**15)
                return [
                    sluice.reduce_by_key(key, x, r, keys=7),
                    sluice.scan_by_key(key, x, r, keys=7),
                    sluice.scan_by_key(sparse, x, r, capacity=7),
                    sluice.reduce_by_key(sparse, x, r, capacity=9),
                    sluice.reduce_by_key(key, x, r, keys=7, per=sluice.period(time, 100)),
                ]

            for dense, running, running_sparse, entries, periods in self.results(define, key, x, time):
                order = list(dict.fromkeys(key.tolist()))
                for found, expected in (
                    (dense, by_key),
                    (running, so_far),
                    (running_sparse, so_far),
                    (entries["total"][:7], by_key[order]),
                    (entries["key"][:7], np.array(order) * -(10**15)),
                    (entries["count"], np.append(np.bincount(key)[order], [0, 0])),
                    (periods["total"], [reference(function, np.array(each)) for each in groups.values()]),
                ):
                    self.assert_same(found, expected, 1e-6)
                self.assertEqual(periods[["start", "key", "count"]].tolist(), [(*k, len(v)) for k, v in groups.items()])

    def test_rows_by_key_and_a_key_without_items(self):
        key, rows = np.array([2, 0, 2]), np.int8([[1, 2], [3, 4], [5, -6]])
        self.assert_gives(
            [np.array([[3, 4], [0, 0], [6, -4]]), np.int8([[3, 4], [127, 127], [1, -6]])],
            lambda key, rows: [sluice.reduce_by_key(key, rows, r, keys=3) for r in (sluice.sum, sluice.min)],
            key,
            rows,
        )

    def test_records_as_keys_and_items_that_come_late(self):
        random = np.random.default_rng(1)
        ends = [("address", "u8"), ("port", "i2")]
        key = np.zeros(3000, [("protocol", "i1"), ("source", ends), ("target", ends), ("is_reply", "?")])
        for field in (key["protocol"], key["source"]["port"], key["target"]["address"], key["is_reply"]):
            field[:] = random.choice([0, -1], 3000).astype(field.dtype)
        time, x = np.arange(3000) - random.integers(0, 151, 3000), random.integers(0, 1500, 3000)
        groups = {}
        for its_key, its_time, value in zip(key.tolist(), time.tolist(), x.tolist(), strict=True):
            groups.setdefault((its_time // 100 * 100, its_key), []).append(value)
        expected = sorted(((*group, len(values), sum(values)) for group, values in groups.items()), key=lambda r: r[0])

        def define(key, time, x, lateness=150):
            return sluice.reduce_by_key(key, x, sluice.sum, capacity=16, per=sluice.period(time, 100, lateness))

        for found in self.results(define, key, time, x):
            self.assertEqual(found.tolist(), expected)
        with self.assertRaisesRegex(sluice.RunError, "its period has closed"):
            self.results(lambda key, time, x: define(key, time, x, 50), key, time, x)

    def test_a_key_out_of_range_fails_the_run(self):
        key = sluice.input("key", "i4")
        totals = sluice.Pipeline([key], [sluice.reduce_by_key(key, key, sluice.sum, keys=3)])
        with self.assertRaisesRegex(sluice.RunError, "at item 2: its key is not from 0 to 2"):
            totals.run(np.int32([0, 1, -1]), device=DEVICE)


class Records(PackageCase):
    def test_filter_and_find(self):
        for dtype in ("u1", "i2", "f4", "c16"):
            x, level = self.values(dtype, 700, 2, 3), self.values("f4", 700, 2, 3)
            hits = [(*place, x[tuple(place)]) for place in np.argwhere(level > 1).tolist()]

            def define(x, level):
                return [x[level > 1], sluice.filter(x, level[0, 0] > 0), sluice.find(x, level > 1)]

            for values, items, found in self.results(define, x, level):
                self.assert_same(values, x[level > 1])
                self.assert_same(items, x[level[:, 0, 0] > 0])
                self.assertEqual(found.tolist(), hits)

    def test_stages_follow_records(self):
        x = self.values("i4", 5000)

        def define(x):
            hits = sluice.find(x, lambda each: each > 0)
            even = hits[hits["value"] % 2 == 0]
            return [even["position"] * 2, sluice.sum(even["value"]), x[x != x]]

        kept = (x > 0) & (x % 2 == 0)
        self.assert_gives([np.flatnonzero(kept) * 2, x[kept].sum(), x[:0]], define, x)

    def test_runs(self):
        for (reducer, function), dtype in itertools.product(PLAIN.items(), ("u1", "f4")):
            x, passes = self.values(dtype, 800), self.random.random(800) < 0.8
            edges = np.flatnonzero(np.diff(passes, prepend=False, append=False)).reshape(-1, 2)
            for found in self.results(lambda x, passes, r=reducer: sluice.runs(x, passes, r), x, passes):
                self.assertEqual(found[["start", "length"]].tolist(), [(first, end - first) for first, end in edges])
                self.assert_same(found["total"], [reference(function, x[first:end]) for first, end in edges], 1e-6)

    def test_mistakes_are_refused_by_name(self):
        x, z = sluice.input("x", "f4", 3), sluice.input("z", "c8")
        for kind, message, mistake in (
            (TypeError, "takes one of sluice.sum", lambda: sluice.reduce(x, sum)),
            (TypeError, "not sluice.argmax", lambda: sluice.scan(x, sluice.argmax)),
            (TypeError, "compares real numbers", lambda: sluice.max(z)),
            (ValueError, "no axis 1", lambda: sluice.reduce_axis(x, 1, sluice.sum)),
            (TypeError, "keys must be integers", lambda: sluice.reduce_by_key(x, x, sluice.sum, keys=2)),
            (TypeError, "either keys=", lambda: sluice.scan_by_key(z != 0, x, sluice.sum)),
            (TypeError, "a condition is boolean", lambda: x[x]),
            (ValueError, "single values", lambda: sluice.runs(x, x > 0, sluice.max)),
            (ValueError, "cannot follow a summary", lambda: sluice.Pipeline([x], [sluice.sum(sluice.sum(x))])),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                mistake()


class Nothing(PackageCase):
    def test_the_least_and_the_greatest_of_no_floats_are_nan(self):
        for dtype in "f2", "f4", "f8":
            values = np.array([[np.nan, np.nan, -np.inf], [np.nan, 2, np.nan]] * 40, dtype)
            for reducer, reference in (sluice.min, np.fmin), (sluice.max, np.fmax):
                self.assert_gives(reference.reduce(values), reducer, values)
                self.assert_gives(reference.accumulate(values), functools.partial(sluice.scan, reducer=reducer), values)
                self.assert_gives(np.full(3, np.nan, dtype), reducer, values[:0])

    def test_those_of_no_integers_fail_a_whole_stream_alone(self):
        for dtype, reducer in itertools.product(("?", "i2", "i8", "u8"), (sluice.min, sluice.max)):
            x = sluice.input("x", dtype)
            limits = (False, True) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            values = np.full(100, limits[reducer is sluice.min], dtype)  # What the reducer starts from.
            plain, early = (sluice.Pipeline([x], [reducer(each)]) for each in (x, x[sluice.position(x) == 3]))
            for device in DEVICES:
                for pipeline, empty in (plain, values[:0]), (early, values[:3]):
                    self.assert_same(pipeline.run(values, **self.schedule(100, device)), values[0])
                    with self.assertRaisesRegex(sluice.RunError, "had no values"):
                        pipeline.run(empty, device=device, chunk=2)
                snapshots = []
                with plain.start(snapshots.append, device=device) as live:
                    live.snapshot()
                    live.push(values)
                self.assert_same(np.concatenate(snapshots), values[:2])


class Edges(PackageCase):
    def test_a_histogram_has_numpys_in_each_type(self):
        for dtype, bins in itertools.product(("f2", "f4", "f8"), (10, 100)):
            near = (np.arange(1001) / 1000).astype(dtype)
            values = np.concatenate([near, np.nextafter(near, 2), np.nextafter(near, -1), self.values(dtype, 5000)])
            expected = np.histogram(values, np.histogram_bin_edges(values, bins, (0, 1)))[0]
            self.assert_gives(expected, functools.partial(sluice.histogram, bins=bins, low=0, high=1), values)

    def test_a_period_that_starts_beyond_int64_fails(self):
        def totals(time):
            return sluice.reduce_by_key(time * 0, time, sluice.sum, keys=1, per=sluice.period(time, 10))

        with self.assertRaisesRegex(sluice.RunError, "start of its period does not fit"):
            self.results(totals, np.uint64([5, 2**64 - 100]))


if __name__ == "__main__":
    main()
