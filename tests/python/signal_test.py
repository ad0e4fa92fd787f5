"""sluice.signal against SciPy on whole arrays."""

import itertools
import warnings

import numpy as np
import scipy.signal
import sluice
from package_case import DEVICE, DEVICES, PackageCase, main
from sluice import signal

FLOATS = ("f4", "f8", "c8", "c16")
SHAPES = [(), (2,), (3,), (7,), (2, 5), (37,)]


def tolerance_of(dtype):
    return 3e-7 if np.finfo(dtype).bits == 32 else 1e-11


def wide(x):
    return x.astype(np.result_type(x, "f8"))


class SignalCase(PackageCase):
    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def any_filter(self, most_order=9, lowest=0.01, output="sos"):
        edges = np.sort(np.exp(self.random.uniform(np.log(lowest), np.log(0.45), 2))) * [1, 2]
        kind = self.pick(["lowpass", "highpass", "bandpass", "bandstop"])
        order = int(self.random.integers(1, most_order + 1))
        family = self.pick(["butter", "cheby1", "ellip"])
        return scipy.signal.iirfilter(
            order, edges if "band" in kind else edges[1], 1, 50, kind, ftype=family, output=output
        )

    def any_input(self, dtype, least=200, most=1500):
        return self.values(dtype, self.random.integers(least, most), *self.pick(SHAPES)) + 3

    def check(self, name, x, before=(), after=(), tolerance=None, **options):
        """Calls the function of that name in both libraries."""
        expected = getattr(scipy.signal, name)(*before, wide(x), *after, axis=0, **options).astype(x.dtype)
        with self.subTest(name=name, shape=x.shape, dtype=x.dtype, after=after, **options):
            self.assert_gives(
                expected,
                lambda x: getattr(signal, name)(*before, x, *after, **options),
                x,
                tolerance=tolerance or tolerance_of(x.dtype),
            )


class Recursive(SignalCase):
    def test_random_sections(self):
        for dtype in FLOATS * 5:
            self.check("sosfilt", self.any_input(dtype), [self.any_filter()])

    def test_random_sections_with_zero_phase(self):
        for dtype in FLOATS * 3:
            padding = self.pick([{}, {}, {"padtype": "even"}, {"padtype": None}, {"padtype": "constant", "padlen": 90}])
            x = self.any_input(dtype, most=700)
            self.check("sosfiltfilt", x, [self.any_filter(4, 0.08)], tolerance=3 * tolerance_of(dtype), **padding)

    def test_many_sections(self):
        bands = np.geomspace(0.02, 0.9, 70)
        sos = np.array([np.concatenate(scipy.signal.iirnotch(each, 60)) for each in bands])
        self.check("sosfilt", self.values("f8", 1000, 2), [sos])

    def test_slow_poles_on_a_large_offset(self):
        x = 1e6 + self.values("f8", 150_000)
        one_pole = np.array([[1e-4, 0, 0, 1, -0.9999, 0]])
        highpass = scipy.signal.butter(4, 1e-4, "highpass", output="sos")
        for sos in (one_pole, highpass):
            exact = scipy.signal.sosfilt(sos.astype(np.longdouble), x.astype(np.longdouble))
            scipys_error = abs(scipy.signal.sosfilt(sos, x) - exact).max()
            for found in self.results(lambda x, sos=sos: signal.sosfilt(sos, x), x):
                self.assertLess(abs(found - exact).max(), 10 * scipys_error)

    def test_zero_phase_removes_a_large_offset_from_floats_at_the_ends_too(self):
        x = np.float32(30_000) + self.values("f4", 3000, 3)
        sos = scipy.signal.butter(3, 0.02, "highpass", output="sos")
        self.assert_gives(
            scipy.signal.sosfiltfilt(sos, x, axis=0).astype("f4"),
            lambda x: signal.sosfiltfilt(sos, x),
            x,
            tolerance=2e-6,
        )

    def test_zero_phase_that_looks_past_the_whole_input(self):
        x, sos = sluice.input("x", "f8"), [[1e-4, 0, 0, 1, -0.9999, 0]]
        values = 1e3 + self.values("f8", 5000).cumsum()
        found = sluice.Pipeline([x], [signal.sosfiltfilt(sos, x)]).run(values, device=DEVICE, chunk=1024)
        self.assert_same(found, scipy.signal.sosfiltfilt(sos, values), 1e-11)

    def test_poles_on_the_unit_circle(self):
        for a in ([1, -1], [1, -2, 1], [1, -2 * np.cos(0.1), 1], [1, 0, 0, 0, -1]):
            self.check("lfilter", self.values("f8", 3000), [[1], a], tolerance=1e-10)

    def test_a_nan_is_never_forgotten(self):
        x = self.values("f4", 4000, 3)
        x[700, 0] = x[3999, 1] = np.nan
        self.check("sosfilt", x, [scipy.signal.butter(2, 0.5, output="sos")])

    def test_transfer_functions(self):
        for dtype in FLOATS * 2:
            b, a = self.any_filter(3, 0.1, "ba")
            self.check("lfilter", self.any_input(dtype), [3 * b, 3 * a], tolerance=10 * tolerance_of(dtype))
            self.check("filtfilt", self.any_input(dtype), [b, a], tolerance=10 * tolerance_of(dtype))
        x, taps = self.values("f8", 600), self.values("f8", 50)
        comb = np.r_[1, np.zeros(99), -0.5]
        for b, a in [(taps, [2]), (taps, [1, -0.9]), ([0, 0, 0, 1, 2], [1, 0.5, 0]), ([1], comb), ([0], [1, 0.5])]:
            self.check("lfilter", x, [b, a])
        for padding in ({}, {"padtype": None}, {"padtype": "even", "padlen": 49}):
            self.check("filtfilt", x, [taps, 1], **padding)
        self.check("filtfilt", x, [scipy.signal.firwin(101, 0.2), [1, -0.5]])

    def test_integers_become_floats(self):
        x, sos = self.values("i2", 300), self.any_filter()
        self.assert_gives(
            scipy.signal.sosfilt(sos, x).astype("f4"), lambda x: signal.sosfilt(sos, x), x, tolerance=3e-7
        )

    def test_a_gap_lasts_until_the_filter_settles_also_across_a_checkpoint(self):
        x, sos = sluice.input("x", "f4"), [[1, 0, 0, 1, -0.5, 0]]
        y = signal.sosfilt(sos, x)
        pipeline = sluice.Pipeline([x], [sluice.fill(y, np.nan), sluice.fill(x, 0)])
        values = self.values("f4", 200)
        values[50:53] = 0
        lengths = set()
        for device, chunk in itertools.product(DEVICES, (3, 500)):
            parts = []

            def keep(found, _, parts=parts):
                parts.append(found.copy())

            with pipeline.start(keep, device=device, chunk=chunk) as live:
                live.push(values[:50])
                live.skip(3)
                live.push(values[53:60])
                saved = live.checkpoint()
            with pipeline.start(keep, device=device, chunk=chunk, resume=saved) as live:
                live.push(values[60:])
            found = np.concatenate(parts)
            absent = np.flatnonzero(np.isnan(found))
            self.assert_same(absent, np.arange(50, 50 + len(absent)))
            lengths.add(len(absent))
            expected = scipy.signal.sosfilt(sos, values).astype("f4")
            self.assert_same(np.delete(found, absent), np.delete(expected, absent), 3e-7)
        self.assertEqual(len(lengths), 1)
        self.assertIn(lengths.pop() - 3, range(24, 60))  # Each item halves what is left of the gap.

    def test_refusals(self):
        x = sluice.input("x", "f4")
        for cause, define in [
            (
                "unstable: section 1 .* magnitude 1.5",
                lambda: signal.sosfilt([[1, 0, 0, 1, 0, 0], [1, 0, 0, 1, -1.5, 0]], x),
            ),
            ("unstable", lambda: signal.lfilter([1], [1, 0, 0, 0, 1.01], x)),
            ("magnitude 0.9999999.* the most is 2\\^26", lambda: signal.sosfiltfilt([1, 0, 0, 1, -0.9999999, 0], x)),
            ("endlessly far", lambda: signal.filtfilt([1], [1, -1], x)),
            ("a0 that is not 0", lambda: signal.sosfilt([1, 0, 0, 0, 1, 0], x)),
            ("1 to 128 sections, not 0", lambda: signal.sosfilt(np.zeros((0, 6)), x)),
            ("shape \\(sections, 6\\), not \\(2, 3\\)", lambda: signal.sosfilt(scipy.signal.butter(2, 0.1), x)),
            ("cannot be factored", lambda: signal.filtfilt(np.r_[1e-13, scipy.signal.firwin(99, 0.2)], [1, 0.5], x)),
            ("finite", lambda: signal.lfilter([np.nan], [1, 0.5], x)),
            ("zi=", lambda: signal.sosfilt([1, 0, 0, 1, 0, 0], x, zi=np.zeros((1, 2)))),
            ("method='gust'", lambda: signal.filtfilt([1], [1, 0.5], x, method="gust")),
            ("padtype='line'", lambda: signal.resample_poly(x, 2, 3, padtype="line")),
            ("average='median'", lambda: signal.welch(x, average="median")),
            ("window='parzen'", lambda: signal.welch(x, window="parzen")),
        ]:
            self.assertRaisesRegex(ValueError, cause, define)

    def test_an_input_that_is_no_longer_than_its_padding_is_refused(self):
        x = sluice.input("x", "f8")
        for b, a in [([1, 1, 1], [1, 0.5]), ([1, 1, 1], 1)]:
            self.check("filtfilt", self.values("f8", 10), [b, a])
            with self.assertRaisesRegex(sluice.Error, "has 9 items, but must be longer than the padding of 9"):
                sluice.Pipeline([x], [signal.filtfilt(b, a, x)]).run(np.ones(9), device=DEVICE)


class Rates(SignalCase):
    def test_decimate(self):
        for dtype in FLOATS * 2:
            options = self.pick([{}, {}, {"n": 5}, {"zero_phase": False}, {"ftype": "fir"}, {"ftype": "fir", "n": 9}])
            q = int(self.random.integers(2, 6))
            self.check(
                "decimate", self.any_input(dtype, most=600), after=[q], tolerance=9 * tolerance_of(dtype), **options
            )
        self.check("decimate", self.values("f8", 301), after=[4], ftype="fir", zero_phase=False)

    def test_resample_poly(self):
        for dtype in FLOATS * 3:
            window = self.pick([("kaiser", 5.0), 8.0, "hamming", self.values("f8", self.random.integers(1, 30))])
            padtype = self.pick(["constant", "constant", "edge", "symmetric", "reflect", "antireflect"])
            factors = [int(each) for each in self.random.integers(1, 9, 2)]
            x = self.any_input(dtype, 170, 400)
            self.check(
                "resample_poly", x, after=factors, tolerance=9 * tolerance_of(dtype), window=window, padtype=padtype
            )


class Spectra(SignalCase):
    def check_welch(self, x, **options):
        self.enterContext(warnings.catch_warnings(action="ignore", category=RuntimeWarning))  # Of items left over.
        frequencies, power = scipy.signal.welch(wide(x), axis=0, **{"return_onesided": x.dtype.kind != "c", **options})
        np.testing.assert_allclose(signal.welch(sluice.input("x", x.dtype), **options)[0], frequencies)
        real = np.finfo(x.dtype).dtype
        with self.subTest(shape=x.shape, dtype=x.dtype, **options):
            self.assert_gives(
                power.astype(real), lambda x: signal.welch(x, **options)[1], x, tolerance=10 * tolerance_of(real)
            )

    def test_welch(self):
        self.check_welch(self.values("f4", 1000) + 5)
        names = ["boxcar", "hamming", "blackman", "blackmanharris", "nuttall", "flattop", "bartlett", "tukey"]
        for window in [*names, ("tukey", 0.2), ("kaiser", 4), self.values("f8", 40)]:
            size = len(window) if isinstance(window, np.ndarray) else int(self.random.integers(3, 70))
            self.check_welch(
                self.any_input(self.pick(FLOATS), most=400),
                fs=48.0,
                window=window,
                nperseg=size,
                noverlap=int(self.random.integers(size * 2 // 3)),
                detrend=self.pick(["constant", "linear", False]),
                scaling=self.pick(["density", "spectrum"]),
            )
        self.check_welch(self.values("f8", 300, 2), nperseg=32, return_onesided=False)


if __name__ == "__main__":
    main()
