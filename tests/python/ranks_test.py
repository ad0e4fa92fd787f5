"""Medians and quantiles against NumPy and pandas. The sizes lie on both sides of each change of method."""

import unittest
import warnings

import numpy as np
import sluice
from package_case import DEVICES, ON_GPU, REALS, PackageCase, main
from sluice import _native

try:
    import pandas as pd
except ImportError:
    pd = None

SIZES = [1, 2, 5, 32, 33, 64, 65, 128, 129, 384, 2048, 2049]
FUNCTIONS = [np.median, np.nanmedian, np.quantile, np.nanquantile, np.percentile, np.nanpercentile]


def reducer_for(q):
    return sluice.median if q == 0.5 else sluice.quantile(q)


class Ranks(PackageCase):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings(action="ignore", category=RuntimeWarning))

    def awkward(self, dtype, *shape):
        """With many ties or with none, and for floats with no NaNs, a few, or little else."""
        values = self.values(dtype, *shape)
        if self.random.random() < 0.4:
            values = self.random.choice(self.values(dtype, 5), shape)
        if values.dtype.kind == "f":
            values[self.random.random(shape) < self.random.choice([0, 0.002, 0.1, 0.9])] = np.nan
        return values

    def random_q(self):
        return float(self.random.choice([0.5, 0.5, 0, 1, 0.25, self.random.random()]))

    def test_medians_of_every_type_and_size_are_those_of_numpy_to_the_bit(self):
        for dtype, size in [*zip(self.random.permutation(REALS), SIZES, strict=True), ("f4", 20_000), ("f8", 3000)]:
            values = self.awkward(dtype, 9, 2, size, int(self.random.choice([1, 3])))
            with self.subTest(dtype=dtype, size=size):
                self.assert_gives(np.median(values, 2), lambda x: np.median(x, 1), values)

    def test_quantiles_follow_numpy_in_method_type_and_axes(self):
        for size in SIZES * (1 if ON_GPU else 6):
            values = self.awkward(self.random.choice(["f4", "f4", "f8", "u2", "i8", "u8"]), 7, 2, size, 2)
            values = values // 2 if values.dtype == "i8" else values  # NumPy's differences would overflow.
            function = self.random.choice(FUNCTIONS)
            axes = [(1,), (1,), (-2,), (0, 1), (1, 2), (2, 0), (0, 1, 2)][self.random.integers(7)]
            options = {"keepdims": self.random.random() < 0.3}
            if "median" not in function.__name__:
                options["q"] = self.random_q() * (100 if "percentile" in function.__name__ else 1)
                options["method"] = self.random.choice(["linear", "linear", "lower", "higher", "nearest", "midpoint"])
            with self.subTest(function.__name__, dtype=values.dtype, size=size, axes=axes, **options):
                expected = function(values, axis=tuple(each % 3 + 1 for each in axes), **options)
                tolerance = 0 if options.get("method") in ("lower", "higher", "nearest") else 1e-6
                self.assert_gives(expected, lambda x: function(x, axis=axes, **options), values, tolerance=tolerance)  # noqa: B023

    def test_several_quantiles_make_a_first_axis(self):
        values = self.values("f4", 9, 3, 20)
        expected = np.moveaxis(np.percentile(values, [25, 75], 2), 0, 1)
        self.assert_gives(expected, lambda x: np.percentile(x, [25, 75], 1), values, tolerance=1e-6)

    def test_infinities_zeros_and_the_largest_numbers(self):
        most = np.finfo("f4").max
        values = np.float32([[1, np.inf], [-np.inf, -np.inf], [most, most], [-most, most], [-0.0, 0.0], [1e-45, 1e-45]])
        expected = np.float32([np.inf, -np.inf, most, 0, 0, 1e-45])
        self.assert_gives([expected] * 2, lambda x: [np.median(x, 0), np.quantile(x, 0.5, 0)], values)

    def test_an_expression_is_ranked_also_after_a_selection(self):
        values, weights = self.values("i2", 300, 41), self.values("f4", 40)
        chosen = values[values[:, 0] > 0]
        expected = np.median(chosen[:, 1:] * weights, 1)
        self.assert_gives(expected, lambda x: sluice.reduce_axis(x[x[0] > 0][1:] * weights, 0, sluice.median), values)

    def test_groups_with_each_kind_of_leftover(self):
        for size, leftover in zip(SIZES, ["drop", "pad", "shorten"] * 4, strict=True):
            items, q = int(size * self.random.uniform(2, 9)) + 1, self.random_q()
            values = self.awkward(self.random.choice(["f4", "f8", "i2"]), items, *self.random.choice([1, 3], 1))
            rest = np.full((-items % size, values.shape[1]), 0 if leftover == "pad" else np.nan)
            groups = np.concatenate([values + 1, rest]).reshape(-1, size, values.shape[1])
            expected = np.nanquantile(groups, q, 1)[: items // size if leftover == "drop" else None]
            with self.subTest(size=size, leftover=leftover, q=q):
                self.assert_gives(
                    expected.astype("f4" if values.dtype == "f4" else "f8"),
                    lambda x: sluice.reduce_every(x + 1, size, reducer_for(q), leftover),  # noqa: B023
                    values,
                    tolerance=1e-6,
                )

    @unittest.skipUnless(pd, "pandas is not installed")
    def test_windows_are_those_of_pandas(self):
        for size in [*SIZES, 4000, 8200]:
            center, q = self.random.random() < 0.5, self.random_q()
            items = int(self.random.choice([size // 3 + 1, 700, 5000]))
            values = self.awkward(self.random.choice(["f4", "f8", "i2"]), items, *self.random.choice([1, 2], 1))
            expected = pd.DataFrame(values + 1).rolling(size, min_periods=1, center=center).quantile(q).to_numpy()
            with self.subTest(size=size, center=center, q=q, items=items):
                self.assert_gives(
                    expected.astype("f4" if values.dtype == "f4" else "f8"),
                    lambda x: sluice.rolling(x + 1, size, reducer_for(q), center),  # noqa: B023
                    values,
                    tolerance=1e-6,
                )

    def test_absent_items_are_left_out_also_across_a_checkpoint(self):
        for size, device in ((size, device) for size in (4, 41, 150) for device in DEVICES):
            lengths = self.random.integers(1, 2 * size, 9)
            values = self.values("f8", lengths.sum(), 2)
            x = sluice.input("x", "f8", 2)
            medians = [
                sluice.reduce_every(x, size, sluice.median, "shorten"),
                sluice.rolling(x, size, sluice.median, True),
            ]
            pipeline, got = sluice.Pipeline([x], medians), [{}, {}]

            def take(*results, got=got):
                for to, items, position in zip(got, results, results[-1], strict=False):
                    to.update(enumerate(items.copy(), position))

            run = pipeline.start(take, positions=True, **self.schedule(len(values), device))
            for index, part in enumerate(np.split(values, lengths.cumsum()[:-1])):
                if index % 2:
                    run.skip(len(part))
                    part[:] = np.nan
                else:
                    run.push(part)
                if index in (3, 4):
                    schedule = self.schedule(len(values), device)
                    run = pipeline.start(take, positions=True, resume=run.suspend(), **schedule)
            run.finish()
            groups = enumerate(np.split(values, range(size, len(values), size)))
            windows = ((at, values[max(at - size // 2, 0) : at + (size + 1) // 2]) for at in range(len(values)))
            wanted = [
                {at: np.nanmedian(each, 0) for at, each in groups if not np.isnan(each).all()},
                {at: np.nanmedian(each, 0) for at, each in windows if not np.isnan(values[at, 0])},
            ]
            np.testing.assert_equal(got, wanted)

    def test_refusals_name_the_cause(self):
        x = sluice.input("x", "f4", 8)
        for mistake, kind, words in (
            (lambda: sluice.median(x), TypeError, "every value of the stream"),
            (lambda: sluice.scan(x, sluice.quantile(0.1)), TypeError, "reduce_axis, reduce_every or rolling"),
            (lambda: np.median(x), TypeError, "needs an axis"),
            (lambda: np.median(x, 1), ValueError, "no axis 1"),
            (lambda: np.median(x, (0, -1)), ValueError, "twice"),
            (lambda: np.median(x * 1j, 0), TypeError, "real numbers"),
            (lambda: np.quantile(x, 0.5, 0, method="hazen"), ValueError, "hazen"),
            (lambda: np.quantile(x, 0.5, 0, weights=np.ones(8)), TypeError, "weights"),
            (lambda: np.percentile(x, 101, 0), ValueError, "range"),
            (lambda: sluice.quantile(50), ValueError, "from 0 to 1"),
            (lambda: sluice.reduce_every(x, 1 << 29, sluice.median), ValueError, r"2\^28"),
        ):
            with self.subTest(words), self.assertRaisesRegex(kind, words):
                mistake()

    @unittest.skipUnless(_native.has_cuda, "this build has no NVRTC")
    def test_nvrtc_compiles_each_kernel(self):
        x = sluice.input("x", "i2", (3, 100, 30))
        for each in (*(np.median(x, axes) for axes in (0, 1, (1, 2))), sluice.rolling(x, 99, sluice.median)):
            self.assertIn(b"\x7fELF", _native.compile_stage(each._clock.handle, 90))


if __name__ == "__main__":
    main()
