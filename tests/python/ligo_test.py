"""A matched-filter search of the LIGO recording in SLUICE_TEST_DATA."""

import functools
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import scipy.signal
import sluice
from package_case import DEVICES, PackageCase, main

RATE_HZ = 4096
START_GPS = 1126259446
SOLAR_MASS_SECONDS = 4.925491e-6


def matched_taps(chirp_mass, frequencies, density):
    """One second of the whitened, leading-order inspiral, backwards. The merger is at the middle tap."""
    f = np.maximum(frequencies, 1)
    inspiral = f ** (-7 / 6) * np.exp(-3j / 128 * (np.pi * chirp_mass * SOLAR_MASS_SECONDS * f) ** (-5 / 3))
    weights = inspiral.conj() / density * ((f >= 30) & (f <= 300))
    return np.fft.fftshift(np.fft.ifft(weights / np.sqrt((inspiral * weights).real.sum()), RATE_HZ))


class Search(PackageCase):
    def test_it_finds_gw150914(self):
        self.enterContext(warnings.catch_warnings(action="ignore", category=RuntimeWarning))  # Of items left over.
        name = f"{Path(os.environ['SLUICE_TEST_DATA'])}/hdf5/H-H1_LOSC_4_V2-{START_GPS}-32.hdf5:/strain/Strain"
        strain = sluice.input("strain", np.float64)
        high = sluice.signal.sosfiltfilt(scipy.signal.butter(8, 20, "highpass", fs=RATE_HZ, output="sos"), strain)
        frequencies, power = sluice.signal.welch(high, RATE_HZ, nperseg=RATE_HZ)
        for device in DEVICES:
            density = sluice.Pipeline([strain], [power]).run(sluice.open(name), device=device)
            taper = scipy.signal.windows.hann(RATE_HZ, sym=False)
            bank = [matched_taps(mass, frequencies, density) * taper for mass in (20, 25, 30, 35, 40)]
            matches = [abs(sluice.convolve(high, taps)) ** 2 for taps in bank]
            best = sluice.where(sluice.position(high) >= 2 * RATE_HZ, functools.reduce(np.maximum, matches), 0)
            search = sluice.Pipeline(
                [strain], [sluice.reduce(best, sluice.argmax), sluice.reduce(best, sluice.max), sluice.mean(matches[2])]
            )
            position, peak, noise = search.run(sluice.open(name), device=device, chunk=20_011)
            self.assertAlmostEqual(START_GPS + (position - RATE_HZ // 2) / RATE_HZ, 1126259462.425, delta=0.020)
            self.assertGreater(np.sqrt(2 * peak / noise), 10)  # Its signal-to-noise ratio.


if __name__ == "__main__":
    if "SLUICE_TEST_DATA" not in os.environ:
        print("skipped: SLUICE_TEST_DATA is not set")
        sys.exit(77)
    main()
