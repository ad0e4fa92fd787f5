"""Finds the spikes in a Neuropixels recording: zero-phase high-pass, median reference, whitening and local peaks."""

import numpy as np
import numpy.typing as npt
import scipy.signal
import sluice


def pipeline(whitening: npt.NDArray[np.float32], rate: float = 30_000, threshold: float = 6) -> sluice.Pipeline:
    """From raw samples, whose last channel is the sync line, to a record with each spike's waveform."""
    channels = len(whitening)
    sos = scipy.signal.butter(3, 300, "highpass", fs=rate, output="sos")

    raw = sluice.input("raw", np.int16, shape=channels + 1)
    high = sluice.signal.sosfiltfilt(sos, raw[:channels].astype(np.float32))
    white = (high - np.median(high, axis=0)) @ whitening
    deepest = sluice.rolling(sluice.ndimage.minimum_filter(white, 11), 7, sluice.min, center=True)
    spikes = sluice.snippets(white, (white < -threshold) & (white == deepest), before=20, after=40)
    return sluice.Pipeline([raw], [spikes])
