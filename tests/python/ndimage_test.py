"""`sluice.ndimage` against SciPy."""

import unittest

import numpy as np
import scipy.ndimage
import sluice
from package_case import ON_GPU, PackageCase, main
from sluice import _native, ndimage

MODES = ["reflect", "constant", "nearest", "mirror", "wrap", "grid-wrap"]
SHAPES = [(50,), (1300,), (9, 11), (70, 300), (23, 37, 3), (5, 6, 40), (5, 4, 6, 5)]
ROUNDS = len(SHAPES) * (1 if ON_GPU else 4)


class Filters(PackageCase):
    def check(self, name, values, *arguments, **options):
        with self.subTest(name, dtype=values.dtype, shape=values.shape, arguments=arguments, **options):
            axes = [each + 1 for each in options.get("axes", range(values.ndim - 1))]
            expected = getattr(scipy.ndimage, name)(values, *arguments, **options | {"axes": axes})
            is_exact = name in ("median_filter", "minimum_filter", "maximum_filter")
            tolerance = 0 if is_exact else 3e-6 if expected.dtype in ("f4", "c8") else 1e-13
            if tolerance:  # Terms that cancel leave their rounding behind.
                tolerance *= max(1, np.abs(values).max() / (np.abs(expected).max() or 1) / 10)
            self.assert_gives(
                expected, lambda x: getattr(ndimage, name)(x, *arguments, **options), values, tolerance=tolerance
            )

    def cases(self, dtypes):
        """Values, a size for each of up to three axes, and the options that all filters have."""
        for shape in (SHAPES * ROUNDS)[:ROUNDS]:
            values = self.values(self.random.choice(dtypes), self.random.integers(1, 7), *shape)
            axes = tuple(sorted(map(int, self.random.permutation(len(shape))[: self.random.integers(1, 4)])))
            sizes = [int(self.random.integers(1, 13 // len(axes) + 1)) for _ in axes]
            yield values, sizes, {"axes": axes, "mode": str(self.random.choice(MODES)), "cval": 1}

    def origin_for(self, sizes):
        return [int(self.random.integers(-(each // 2), (each + 1) // 2)) for each in sizes]

    def test_gaussian_filter(self):
        for values, sizes, options in self.cases(["f4", "f4", "f8", "u1", "u2", "c8"]):
            orders = self.random.choice([0, 0, 1, 2, 3], len(sizes)) * (values.dtype.kind != "u")
            self.check("gaussian_filter", values, [each / 3 for each in sizes], orders.tolist(), **options)
        image = self.values("u2", 2, 30, 40)
        self.check("gaussian_filter", image, (0, 9), output=np.float32, truncate=2.5)
        self.check("gaussian_filter", image, 2, mode=["wrap", "constant"], radius=[1, 50])
        self.check("gaussian_filter", image, 0)

    def test_flat_integers_are_truncated_as_in_scipy(self):
        levels = np.arange(256, dtype="u1").repeat(16).reshape(256, 4, 4)
        self.check("gaussian_filter", levels, 1.5)
        self.check("uniform_filter", levels, 7)
        self.check("correlate", levels, np.full((3, 3), 1 / 9))

    def test_uniform_filter(self):
        for values, sizes, options in self.cases(["f4", "f8", "u1", "i2", "c16"]):
            self.check("uniform_filter", values, sizes, origin=self.origin_for(sizes), **options)

    def test_correlate(self):
        for values, sizes, options in self.cases(["f4", "f8", "i4", "c8"]):
            weights = self.values(self.random.choice(["f8", "f8", "c16"]), *sizes) / 64
            weights[self.random.random(sizes) < 0.3] = 0
            self.check("correlate", values, weights, origin=self.origin_for(sizes), **options)
        self.check("correlate", self.values("f4", 2, 5), np.zeros(3))

    def test_the_filters_that_compare(self):
        for name in ("median_filter", "minimum_filter", "maximum_filter"):
            for values, sizes, options in self.cases(["f4", "f4", "f8", "u1", "i2", "u4", "?"]):
                footprint = self.random.random(sizes) < 0.7
                footprint.flat[0] = True
                shape = {"size": sizes} if self.random.random() < 0.6 else {"footprint": footprint}
                self.check(name, values, origin=self.origin_for(sizes), **shape, **options)
            self.check(name, self.values("f4", 2, 40, 50), 9)

    def test_nans_and_integers_that_no_double_holds(self):
        floats = self.values("f4", 3, 90)
        floats[self.random.random(floats.shape) < 0.5] = np.nan
        for values in (floats, self.values("i8", 3, 90), self.values("u8", 3, 90)):
            padded = np.pad(values, [(0, 0), (2, 2)], constant_values=7)
            windows = np.lib.stride_tricks.sliding_window_view(padded, 5, 1)
            filters = (ndimage.minimum_filter, ndimage.median_filter, ndimage.maximum_filter)
            self.assert_gives(
                [np.fmin.reduce(windows, 2), np.sort(windows)[..., 2], np.fmax.reduce(windows, 2)],
                lambda x, filters=filters: [each(x, 5, mode="constant", cval=7) for each in filters],
                values,
            )

    def test_an_expression_is_filtered_with_its_own_edges(self):
        values, dark = self.values("u2", 5, 20, 31), self.values("f4", 20, 30)
        expected = scipy.ndimage.median_filter(values[:, :, 1:] - dark, (1, 3, 5), mode="constant")
        self.assert_gives(expected, lambda x: ndimage.median_filter(x[:, 1:] - dark, (3, 5), mode="constant"), values)

    def test_refusals_name_the_cause(self):
        x = sluice.input("x", "u1", (8, 8))
        for mistake, kind, words in (
            (lambda: ndimage.gaussian_filter(x, (0, 1, 1)), ValueError, "stream's own axis"),
            (lambda: ndimage.gaussian_filter(x, np.nan), ValueError, "sigma is nan"),
            (lambda: ndimage.gaussian_filter(x[0, 0], 1), ValueError, "sluice.rolling"),
            (lambda: ndimage.uniform_filter(x, mode="symmetric"), ValueError, "symmetric"),
            (lambda: ndimage.uniform_filter(x, origin=2), ValueError, "origin is 2"),
            (lambda: ndimage.uniform_filter(x, output=np.empty((8, 8))), TypeError, "output"),
            (lambda: ndimage.correlate(x, [1, 2]), ValueError, "weights has the shape"),
            (lambda: ndimage.median_filter(x), TypeError, "size or a footprint"),
            (lambda: ndimage.median_filter(x, 3, mode=["wrap", "nearest"]), ValueError, "one mode"),
            (lambda: ndimage.median_filter(x, 200), ValueError, "does not fit a tile"),
            (lambda: ndimage.median_filter(x, 60_000), ValueError, "does not fit a tile"),
            (lambda: ndimage.median_filter(x.reshape((2, 2, 4, 4)), 2), ValueError, "spans four"),
            (lambda: ndimage.minimum_filter(x, footprint=np.zeros((2, 2))), ValueError, "holds no value"),
            (lambda: ndimage.minimum_filter(x, 3, mode="constant", cval=-1), ValueError, "cannot hold"),
            (lambda: ndimage.maximum_filter(x * 1j, 3), TypeError, "real numbers"),
        ):
            with self.subTest(words), self.assertRaisesRegex(kind, words):
                mistake()

    @unittest.skipUnless(_native.has_cuda, "this build has no NVRTC")
    def test_nvrtc_compiles_each_stencil(self):
        x = sluice.input("x", "f4", (30, 30))
        for each in (ndimage.uniform_filter, ndimage.minimum_filter, ndimage.median_filter):
            self.assertIn(b"\x7fELF", _native.compile_stage(each(x, 3)._clock.handle, 90))


if __name__ == "__main__":
    main()
