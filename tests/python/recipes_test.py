"""The recipe `spikes` against SciPy on the whole recording."""

import runpy
from pathlib import Path

import numpy as np
import scipy.ndimage
import scipy.signal
from package_case import DEVICES, PackageCase, main

RECIPE = Path(__file__).parents[2] / "pipelines/examples/python/spikes.py"


class Spikes(PackageCase):
    def test_it_finds_what_scipy_does_at_the_ends_too(self):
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

        pipeline = runpy.run_path(str(RECIPE))["pipeline"](whitening)
        for device in DEVICES:
            found = pipeline.run(raw, **self.schedule(items, device))
            np.testing.assert_array_equal([found["position"], found["bin"]], [rows, columns])
            self.assert_same(found["values"], waveforms.astype(np.float32), 1e-4)


if __name__ == "__main__":
    main()
