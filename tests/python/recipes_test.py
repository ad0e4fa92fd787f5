"""The examples' recipes against SciPy on whole arrays, at their ends too."""

import runpy
from pathlib import Path

import numpy as np
import scipy.ndimage
import scipy.signal
from package_case import DEVICES, PackageCase, main


def recipe(name):
    return runpy.run_path(str(Path(__file__).parents[2] / f"pipelines/examples/python/{name}.py"))["pipeline"]


class Recipes(PackageCase):
    def test_spikes(self):
        items, channels = 5000, 48
        raw = self.random.normal(0, 10, (items, channels + 1)) + self.random.normal(0, 20, (items, 1))
        raw += self.random.normal(0, 500, channels + 1)  # Zeros beyond the ends would make spikes of these offsets.
        planted = [8, *range(300, items - 300, 200), items - 9]
        for row in planted:
            column = self.random.integers(channels)
            distance = np.hypot((np.arange(items)[:, None] - row) / 2.5, (np.arange(channels + 1) - column) / 1.2)
            raw -= 250 * np.exp(-(distance**2) / 2)
        raw = raw.astype(np.int16)
        whitening = (np.eye(channels) / 10 - np.eye(channels, k=1) / 50).astype(np.float32)

        sos = scipy.signal.butter(3, 300, "highpass", fs=30_000, output="sos")
        high = scipy.signal.sosfiltfilt(sos, raw[:, :channels].astype(float), axis=0)
        white = (high - np.median(high, axis=1, keepdims=True)) @ whitening
        rows, columns = np.nonzero((white < -6) & (white == scipy.ndimage.minimum_filter(white, (7, 11))))
        waveforms = np.pad(white, [(20, 40), (0, 0)])[rows[:, None] + np.arange(60), columns[:, None]]
        self.assertLessEqual(np.abs(rows[:, None] - planted).min(axis=0).max(), 3)

        pipeline = recipe("spikes")(whitening)
        for device in DEVICES:
            found = pipeline.run(raw, **self.schedule(items, device))
            np.testing.assert_array_equal([found["position"], found["bin"]], [rows, columns])
            self.assert_same(found["values"], waveforms.astype(np.float32), 1e-4)

    def test_radio(self):
        radio = recipe("radio")()
        n = np.arange(8 * 256 * 15)
        station = np.exp(2j * np.pi * n * 3 / 16 + 20j * np.sin(2 * np.pi * n / 1024))
        x = (0.3 * station + 0.02 * self.values("c8", len(n))).astype(np.complex64)

        y = scipy.signal.lfilter(scipy.signal.firwin(129, 0.1), 1, x * np.exp(-2j * np.pi * n * 3 / 16))[::8]
        y /= np.sqrt(scipy.signal.lfilter([1e-3], [1, -0.999], abs(y) ** 2) + 1e-12)
        audio = np.angle(y * np.append(0, y[:-1]).conj() + 1e-12)
        stft = scipy.signal.ShortTimeFFT(np.sqrt(scipy.signal.get_window("hann", 512)), 256, 1)
        spectra = stft.stft(audio) / (1 + (np.arange(257)[:, None] / 40) ** 2)
        whole = len(audio) // 256 - 1
        spectra[:, 0] = spectra[:, whole + 1 :] = 0  # The frames that reach outside the stream.
        expected = stft.istft(spectra)[: whole * 256].astype(np.float32)
        for device in DEVICES:
            found = radio.run(x, **self.schedule(len(x), device))
            self.assert_same(found, expected, 1e-4)

    def test_frames(self):
        raw = (100 + self.random.poisson(50, (70, 32, 48))).astype("u2")
        dark, gain = 100 + self.values("f4", 32, 48), 1 + self.values("f4", 32, 48) / 50
        pipeline = recipe("frames")

        smooth = scipy.ndimage.gaussian_filter((raw - dark.astype("f8")) * gain, (0, 1.5, 1.5))
        row, column = np.indices(dark.shape)
        distance = 8 * np.hypot(row - 16, column - 24)
        fields = [smooth[:, mask].sum(1) for mask in (distance < 30, (distance > 50) & (distance < 110))]
        change = smooth - scipy.signal.lfilter([0.02], [1, -0.98], smooth, axis=0)
        expected = (
            np.transpose(fields),
            [scipy.ndimage.center_of_mass(each) for each in smooth],
            np.mean(abs(np.fft.rfft2(change)) ** 2, axis=0),
        )
        for device in DEVICES:
            found = pipeline(dark, gain).run(raw, **self.schedule(len(raw), device))
            for own, wanted, tolerance in zip(found, expected, (1e-5, 1e-5, 1e-3), strict=True):
                np.testing.assert_allclose(own, wanted, rtol=tolerance)

    def test_fibre(self):
        strain = self.values("f4", 7000, 5)
        strain[5000:5400, ::2] *= 8
        strain[-200:, 1] *= 20
        sos = scipy.signal.butter(4, [5, 40], "bandpass", fs=1000, output="sos")
        energy = scipy.signal.sosfilt(sos, strain, axis=0)[::10] ** 2
        recent, usual = (scipy.signal.lfilter([1 / n], [1, 1 / n - 1], energy, axis=0) for n in (20, 400))
        ratio = recent / usual
        rows, channels = np.nonzero((ratio[400:] > 4) & (ratio[399:-1] <= 4))
        self.assertEqual(set(channels), {0, 1, 2, 4})
        pipeline = recipe("fibre")(5, long=400)
        for device in DEVICES:
            onsets = pipeline.run(strain, **self.schedule(len(strain), device))
            self.assertEqual([list(onsets["position"]), list(onsets["bin"])], [list(rows + 400), list(channels)])
            self.assert_same(onsets["value"], ratio[rows + 400, channels].astype("f4"), 1e-6)

    def test_chirps(self):
        bins, segments = 256, 23
        strain = 1e-21 * self.values("f8", 3 * bins * segments + bins)
        whitening, bank = 1e20 * self.random.uniform(0.5, 1, bins), self.values("c8", 5, bins)
        cut = np.lib.stride_tricks.sliding_window_view(strain, 4 * bins)[:: 3 * bins]
        white = np.fft.rfft(cut * scipy.signal.windows.tukey(4 * bins, 1 / 8))[:, :bins] * whitening
        snr = abs(np.fft.ifft(white[:, None] * bank))[:, :, 32:-32]
        for device in DEVICES:
            heights, places = recipe("chirps")(whitening, bank).run(strain, **self.schedule(len(strain), device))
            self.assert_same(heights, snr.max(2).astype("f4"), 1e-5)
            self.assert_same(places, snr.argmax(2))


if __name__ == "__main__":
    main()
