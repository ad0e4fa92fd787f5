"""Filters, transforms and the stages that move values, against NumPy and SciPy."""

import numpy as np
import scipy.signal
import sluice
from numpy.lib.stride_tricks import sliding_window_view
from package_case import DEVICE, PackageCase, main

FLOATS = ("f4", "f8", "c8", "c16")


def tolerance_of(dtype):
    return 200 * np.finfo(dtype).eps


class Filters(PackageCase):
    def test_random_filters(self):
        for dtype in FLOATS * 2:
            x = self.values(dtype, 3000, *[(), (2,), (2, 3)][self.random.integers(3)])
            taps = self.values(self.random.choice(["f8", "c16"]), self.random.integers(1, 500))
            up, down = (int(each) for each in self.random.integers(1, 6, 2))
            result = np.result_type(dtype, "c8" if taps.dtype.kind == "c" else "f4")
            filtered = scipy.signal.lfilter(taps, 1, x, axis=0)[::down].astype(result)
            resampled = scipy.signal.upfirdn(np.pad(taps, (0, up)), x, up, down, axis=0)[: -(-3000 * up // down)]
            self.assert_gives(
                [filtered, filtered, resampled.astype(result)],
                lambda x, h=taps, p=up, q=down: [
                    sluice.fir(x, h, q),
                    sluice.convolve(x, h, q),
                    sluice.resample(x, h, p, q),
                ],
                x,
                tolerance=tolerance_of(dtype),
            )

    def test_integers_become_floats_that_hold_them(self):
        for dtype, result in (("i2", "f4"), ("i4", "f8")):
            x = self.values(dtype, 500)
            self.assert_gives(np.diff(x.astype(result), prepend=x.dtype.type(0)), lambda x: sluice.fir(x, [1, -1]), x)

    def test_taps_can_be_a_parameter(self):
        x, taps = sluice.input("x", "f4"), sluice.parameter([1, 0], "f4")
        delay = sluice.Pipeline([x], [sluice.fir(x, taps)])
        delay.set(taps, [0, 1])
        self.assert_same(delay.run(np.float32([1, 2, 3]), device=DEVICE), np.float32([0, 1, 2]))

    def test_transforms(self):
        for dtype in FLOATS:
            size = int(self.random.integers(2, 200))
            x = self.values(dtype, 40, 3, size)
            expected = [np.fft.fft(x), np.fft.ifft(x), np.fft.rfft(x.real), x.real]
            self.assert_gives(
                expected,
                lambda x, n=size: [
                    sluice.fft(x),
                    sluice.ifft(x),
                    sluice.rfft(x.real),
                    sluice.irfft(sluice.rfft(x.real), n),
                ],
                x,
                tolerance=tolerance_of(dtype),
            )

    def test_a_spectrum_is_welchs(self):
        x, taps = self.values("c8", 60_000), scipy.signal.firwin(63, 0.25)
        taper = scipy.signal.get_window("hann", 256)
        _, expected = scipy.signal.welch(
            scipy.signal.lfilter(taps, 1, x)[::4],
            window=taper,
            detrend=False,
            return_onesided=False,
            scaling="spectrum",
        )

        def spectrum(x):
            frames = sluice.frames(sluice.fir(x, taps, decimate=4), taper / taper.sum(), overlap=128)
            return sluice.mean(abs(sluice.fft(frames)) ** 2)

        self.assert_gives(expected.astype("f4"), spectrum, x, tolerance=1e-5)

    def test_a_filter_bank(self):
        x, taps = self.values("c8", 2000, 2), self.values("f4", 64)
        pieces = (sliding_window_view(x, 64, axis=0)[::16] * taps).reshape(-1, 2, 4, 16)
        self.assert_gives(np.fft.fft(pieces.sum(2)), lambda x: sluice.channelize(x, taps, 16), x, tolerance=1e-5)


class Shapes(PackageCase):
    def test_frames_of_every_size_of_value(self):
        for dtype, shape in (("?", ()), ("f2", (3,)), ("i4", (1,)), ("c8", (2, 3)), ("c16", ())):
            x = self.values(dtype, 1001, *shape)
            size = int(self.random.integers(2, 40))
            overlap = int(self.random.integers(size))
            padded = np.concatenate([x, np.zeros((-1001 % size, *shape), dtype)])
            self.assert_gives(
                [sliding_window_view(x, size, axis=0)[:: size - overlap], padded, x[::size], x[..., None]],
                lambda x, n=size, shared=overlap: [
                    sluice.frames(x, n, shared),
                    sluice.unframe(sluice.frames(x, n, leftover="pad")),
                    sluice.decimate(x, n),
                    sluice.frames(x, 1),
                ],
                x,
            )

    def test_items_are_indexed_as_arrays_are(self):
        x = self.values("u2", 50, 4, 5, 6)
        keys = [np.s_[1], np.s_[-1, 1:4], np.s_[..., ::4], np.s_[:, None, -2, 1:], np.s_[1, ..., 2], np.s_[0, 0, -1]]
        self.assert_gives([np.stack([item[key] for item in x]) for key in keys], lambda x: [x[key] for key in keys], x)

    def test_transpose_and_reshape(self):
        x = self.values("f8", 50, 4, 5, 6)
        self.assert_gives(
            [x.transpose(0, 3, 2, 1), x.transpose(0, 3, 1, 2), x.reshape(50, 10, 12) + 1],
            lambda x: [sluice.transpose(x), sluice.transpose(x, (-1, 0, 1)), x.reshape((-1, 12)) + 1],
            x,
        )

    def test_mistakes_are_refused_by_name(self):
        x, rows = sluice.input("x", "f4"), sluice.input("rows", "f4", 6)
        for kind, message, mistake in (
            (ValueError, "use sluice.frames", lambda: sluice.fft(x)),
            (ValueError, "at least one value", lambda: sluice.fir(x, [])),
            (ValueError, "decimate is 0", lambda: sluice.fir(x, [1], 0)),
            (TypeError, "parameter of float32", lambda: sluice.fir(x, sluice.parameter([1.0]))),
            (TypeError, "a signal is needed", lambda: sluice.fir(np.ones(3), [1])),
            (ValueError, "overlap by 3 at most", lambda: sluice.frames(x, 4, 4)),
            (ValueError, "same rate", lambda: sluice.Pipeline([x], [x + sluice.decimate(x, 2)])),
            (ValueError, "cannot be reshaped", lambda: rows.reshape((4, -1))),
            (ValueError, "keep something", lambda: rows[2:4:-1]),
            (IndexError, "out of bounds", lambda: rows[6]),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                mistake()


if __name__ == "__main__":
    main()
