"""A search for gravitational waves: whitening, a bank of matched filters, and each filter's peak in each segment."""

import numpy as np
import numpy.typing as npt
import scipy.signal
import sluice


def pipeline(whitening: npt.NDArray[np.float64], bank: npt.NDArray[np.complex64]) -> sluice.Pipeline:
    """Gives the peaks' heights and places. `whitening` and each row of `bank` weigh the lower half of the bins."""
    bins = len(whitening)
    strain = sluice.input("strain", np.float64)
    segments = sluice.frames(strain, scipy.signal.windows.tukey(4 * bins, 1 / 8), overlap=bins)
    white = (sluice.rfft(segments)[:bins] * whitening).astype(np.complex64).named("white")
    snr = abs(sluice.ifft(white * bank))[:, bins // 8 : -bins // 8]  # The rest has wrapped round.
    return sluice.Pipeline([strain], [snr.max(1), snr.argmax(1)])
