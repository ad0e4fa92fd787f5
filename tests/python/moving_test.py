"""Shifts, moving reductions, overlap-add, dead times, snippets and joined selections, against pandas and NumPy."""

import numpy as np
import pandas as pd
import scipy.signal
import sluice
from package_case import DEVICES, PackageCase, main

# Around each size at which a window gets another kernel or another level.
SIZES = [1, 2, 8, 9, 10, 36, 37, 45, 125, 126, 127, 341, 342, 1200, 4000]


def shifted(x, n):
    margin = np.zeros((abs(n), *x.shape[1:]), x.dtype)
    return np.concatenate([margin, x, margin])[abs(n) - n :][: len(x)]


def by_pandas(x, size, method, center=False, **options):
    table = pd.DataFrame(x.reshape(len(x), -1))
    windows = table.rolling(size, min_periods=int(method != "count"), center=center)
    return getattr(windows, method)(**options).to_numpy().reshape(x.shape)


def overlap_added(frames, overlap):
    hop = frames.shape[-1] - overlap
    total = np.zeros((len(frames) * hop + overlap, *frames.shape[1:-1]), frames[:0].sum().dtype)
    for index, frame in enumerate(frames):
        total[index * hop :][: hop + overlap] += np.moveaxis(frame, -1, 0)
    return total[: len(frames) * hop]


def held_off(where, n):
    kept, free = np.zeros_like(where), np.zeros(where.shape[1:], np.int64)
    for index in zip(*np.nonzero(where), strict=True):
        if index[0] >= free[index[1:]]:
            kept[index], free[index[1:]] = True, index[0] + n + 1
    return kept


class Shifts(PackageCase):
    def test_any_type_moves_exactly(self):
        for dtype, shape in (("?", ()), ("u1", (3,)), ("f2", ()), ("i8", (2, 3)), ("c16", ()), ("u1,f8", (2,))):
            x = self.random.integers(0, 2, (500, *shape, np.dtype(dtype).itemsize), np.uint8).view(dtype)[..., 0]
            steps = [0, 1, -1, 37, -140, 500, -777]
            self.assert_gives([shifted(x, n) for n in steps], lambda x: [sluice.shift(x, n) for n in steps], x)  # noqa: B023

    def test_an_expression_is_zero_outside_the_stream_and_records_shift_too(self):
        x = self.values("f4", 400)
        x[5] = np.nan
        self.assert_gives(
            [shifted(x + 1, 3) - shifted(x + 1, -2), np.diff(x[x > 0], prepend=np.float32(0))],
            lambda x: [sluice.shift(x + 1, 3) - sluice.shift(x + 1, -2), (y := x[x > 0]) - sluice.shift(y, 1)],
            x,
        )


class Windows(PackageCase):
    def test_each_size_gives_what_pandas_does(self):
        for index, size in enumerate(SIZES):
            shape = [(), (3,), (2, 20)][index % 3] if size < 1000 else [(), (2,)][index % 2]
            x, center = self.values("f8", 300 + 2 * size, *shape), bool(self.random.integers(2))
            x[self.random.random(x.shape) < 0.05] = np.nan
            x[100:140] = np.nan
            methods = ["sum", "mean", "min", "max", "var", "median", "count"]
            reducers = [sluice.sum, sluice.mean, sluice.min, sluice.max, sluice.var(ddof=1)]
            reducers += [sluice.median, sluice.count]
            expected = [by_pandas(x, size, each, center) for each in methods]
            with self.subTest(size=size, center=center):
                self.assert_gives(
                    [*expected[:-1], expected[-1].astype(np.int64)],
                    lambda x: [sluice.rolling(x, size, each, center) for each in reducers],  # noqa: B023
                    x,
                    tolerance=1e-11,
                )

    def test_each_type_and_the_reducers_that_do_not_commute(self):
        loops = {
            sluice.first: lambda window: window[0],
            sluice.last: lambda window: window[-1],
            sluice.argmax: np.argmax,
            sluice.min: np.min,
            sluice.sum: np.sum,
            sluice.std: np.std,
        }
        for dtype, size in (("u1", 5), ("i2", 150), ("?", 20), ("i8", 50), ("f4", 400), ("c8", 130)):
            x = self.values(dtype, 700)
            taken = [each for each in loops if dtype != "c8" or each not in (sluice.argmax, sluice.min)]
            windows = [x[max(at - size // 2, 0) : at + (size + 1) // 2] for at in range(len(x))]
            with self.subTest(dtype):
                self.assert_gives(
                    [np.array([loops[each](window) for window in windows]) for each in taken],
                    lambda x: [sluice.rolling(x, size, each, center=True) for each in taken],  # noqa: B023
                    x,
                    tolerance=1e-5,
                )

    def test_a_loud_event_leaves_no_trace_and_no_bit_depends_on_the_chunks(self):
        quiet = self.values("f4", 3000) * 1e-3
        loud = quiet.copy()
        loud[[700, 710, 720]] = 1e18, np.inf, np.nan
        for size in (7, 30, 500):
            define = lambda x: [sluice.rolling(x * x, size, each) for each in (sluice.mean, sluice.var)]  # noqa: B023, E731
            for found, expected in zip(self.results(define, loud), self.results(define, quiet), strict=True):
                np.testing.assert_array_equal(np.array(found)[:, 720 + size :], np.array(expected)[:, 720 + size :])

    def test_an_offset_costs_a_variance_no_precision(self):
        noise = self.random.integers(-1000, 1000, 2000) / 1024
        expected = by_pandas(noise, 200, "std", ddof=0)
        self.assert_gives(expected, lambda x: sluice.rolling(x, 200, sluice.std), noise + 2**40, tolerance=1e-12)

    def test_windows_of_records(self):
        x = self.values("f8", 3000)
        expected = [by_pandas(x[x > 0], size, "max") for size in (3, 200)]
        self.assert_gives(expected, lambda x: [sluice.rolling(x[x > 0], size, sluice.max) for size in (3, 200)], x)


class Frames(PackageCase):
    def test_overlap_add(self):
        cases = (("f4", (16,), 8), ("f8", (3, 10), 7), ("c8", (1, 9), 1), ("i2", (2, 2, 5), 4), ("u1", (700,), 333))
        for dtype, shape, overlap in cases:
            x = self.values(dtype, 120, *shape)
            self.assert_gives(
                [overlap_added(x, overlap), overlap_added(x + 1, overlap)],
                lambda x: [sluice.unframe(x, overlap), sluice.unframe(x + 1, overlap=overlap)],  # noqa: B023
                x,
            )

    def test_it_undoes_tapered_frames(self):
        x, taper = self.values("f8", 64 * 40), scipy.signal.get_window("hann", 128)
        for found in self.results(lambda x: sluice.unframe(sluice.frames(x, taper, 64), 64), x):
            self.assert_same(found[64:], x[64:-64], 1e-14)


class Events(PackageCase):
    def test_hold_off(self):
        for shape in ((), (3,), (2, 20)):
            for share in (0.002, 0.05, 0.6, 1):
                where = self.random.random((1500 if shape else 6000, *shape)) < share
                dead = [0, 1, 5, 31, 32, 33, 200, 10**12]
                expected = [held_off(where, n) for n in dead]
                self.assert_gives(expected, lambda where: [sluice.hold_off(where, n) for n in dead], where)  # noqa: B023

    def test_snippets(self):
        for dtype, shape, before, after in (
            ("i2", (), 20, 41),
            ("f4", (3, 4), 0, 3),
            ("u1", (5,), 4, 0),
            ("c16", (), 300, 300),
        ):
            x, where = self.values(dtype, 400, *shape), self.random.random((400, *shape)) < 0.1
            where[[0, -1]] = True
            around = np.stack([shifted(x, n) for n in range(before, -after, -1)], axis=-1)
            define = lambda x, where: [sluice.snippets(x, where, before, after), sluice.find(x, where)]  # noqa: B023, E731
            for found, hits in self.results(define, x, where):
                self.assert_same(found["values"], around[where])
                for name in hits.dtype.names:
                    self.assert_same(found[name], hits[name])

    def test_snippets_of_all_channels_round_one_channels_events(self):
        x = self.values("f4", 500, 3)
        around = np.stack([shifted(x, n) for n in (2, 1, 0, -1)], axis=-1)[x[:, 1] > 1]
        self.assert_gives(around.reshape(-1, 4), lambda x: sluice.snippets(x, x[1] > 1, 2, 2)["values"], x)

    def test_stages_follow_snippets(self):
        x = self.values("f4", 900)
        around = np.stack([shifted(x, n) for n in (2, 1, 0)], axis=-1)[x > 1]

        def define(x):
            found = sluice.snippets(x, x > 1, 2, 1)
            return [sluice.reduce_axis(found["values"], 0, sluice.min), found[found["value"] > 2]["values"]]

        self.assert_gives([around.min(axis=1), around[around[:, 2] > 2]], define, x)

    def test_too_many_snippets_fail_the_run_with_the_remedy(self):
        x, values = sluice.input("x", np.float64), np.ones(3000)
        for device in DEVICES:
            with self.assertRaisesRegex(sluice.RunError, "lower spacing"):
                sluice.Pipeline([x], [sluice.snippets(x, x > 0, 200, 200)]).run(values, device=device, chunk=3000)
            roomy = sluice.Pipeline([x], [sluice.snippets(x, x > 0, 200, 200, spacing=1)])
            self.assertEqual(len(roomy.run(values, device=device, chunk=3000)), 3000)

    def test_selections_by_one_mask_combine(self):
        def combined(x, y, later, positions, total):
            high = x[x > 0]
            return [
                high + y[x > 0],
                later[x > 0] - high * y[x > 0],
                total(high) + positions,
                y[x > 0][high > 1] * later[x > 0][high > 1],
                high,
            ]

        x, y = self.values("i2", 2, 2000).astype(np.int64) // 8000
        self.assert_gives(
            combined(x, y, shifted(y, -70), np.flatnonzero(x > 0), np.cumsum),
            lambda x, y: combined(
                x, y, sluice.shift(y, -70), sluice.find(y, x > 0)["position"], lambda z: sluice.scan(z, sluice.sum)
            ),
            x,
            y,
        )

    def test_what_does_not_fit_is_refused(self):
        x, y = sluice.input("x", np.float32, 4), sluice.input("y", np.float32, 4)
        for kind, words, define in (
            (ValueError, "by one mask", lambda: sluice.Pipeline([x], [x[x > 0] + x[x > 1]])),
            (ValueError, "by one mask", lambda: sluice.Pipeline([x, y], [x[x > 0] + x[y > 0]])),
            (ValueError, "by one mask", lambda: sluice.Pipeline([x], [x[x[0] > 0] + x[x[1] > 0]])),
            (ValueError, "at least 1", lambda: sluice.rolling(x, 0, sluice.sum)),
            (ValueError, "at most 2147483647", lambda: sluice.shift(x, 2**31)),
            (TypeError, "takes one of", lambda: sluice.rolling(x, 3, np.mean)),
            (ValueError, "by 3 at most", lambda: sluice.unframe(x, overlap=4)),
            (TypeError, "boolean", lambda: sluice.hold_off(x, 3)),
            (ValueError, "at least 1", lambda: sluice.snippets(x, x > 0, 0, 0)),
            (ValueError, "shape", lambda: sluice.snippets(x, x[:2] > 0, 1, 1)),
        ):
            with self.assertRaisesRegex(kind, words):
                define()


if __name__ == "__main__":
    main()
