"""Reduces the frames of a 4D-STEM scan: correction, blur, virtual detectors, and the spectrum of what changes."""

import numpy as np
import numpy.typing as npt
import sluice


def pipeline(dark: npt.NDArray[np.float32], gain: npt.NDArray[np.float32], memory: int = 50) -> sluice.Pipeline:
    """From raw frames to each one's bright and dark field, its centre of mass, and one mean 2-D power spectrum."""
    row, column = np.indices(dark.shape)
    distance = np.hypot(row - dark.shape[0] / 2, column - dark.shape[1] / 2) / len(dark) * 256
    masks = np.stack([distance < 30, (distance > 50) & (distance < 110), np.ones_like(row), row, column], -1)

    raw = sluice.input("raw", np.uint16, shape=dark.shape)
    smooth = sluice.ndimage.gaussian_filter((raw - dark) * gain, 1.5)
    sums = smooth.ravel() @ masks.reshape(-1, 5).astype(np.float32)
    change = smooth - sluice.scan(smooth, sluice.one_pole(1 / memory, 1 - 1 / memory))
    power = sluice.mean(abs(np.fft.rfft2(change)) ** 2)
    return sluice.Pipeline([raw], [sums[:2], sums[3:] / sums[2], power])
