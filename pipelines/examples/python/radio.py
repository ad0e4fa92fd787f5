"""An FM receiver: frequency shift, channel filter, gain control, demodulation, and a gain for each bin of an STFT."""

import numpy as np
import scipy.signal
import sluice


def pipeline(turns: int = 3, period: int = 16, factor: int = 8, memory: int = 1000, size: int = 512) -> sluice.Pipeline:
    """From IQ samples to audio at 1 / `factor` of their rate. The station lies at `turns / period` of that rate."""
    taps = scipy.signal.firwin(16 * factor + 1, 0.8 / factor).astype(np.float32)
    window = np.sqrt(scipy.signal.get_window("hann", size)).astype(np.float32)
    gains = (1 / (1 + (np.arange(size // 2 + 1) / 40) ** 2)).astype(np.float32)

    x = sluice.input("x", np.complex64)
    phase = (sluice.position(x) % period).astype(np.float32) * (-2 * np.pi * turns / period)
    y = sluice.fir(x * np.exp(1j * phase), taps, decimate=factor)
    y = y / np.sqrt(sluice.scan(abs(y) ** 2, sluice.one_pole(1 / memory, 1 - 1 / memory)) + 1e-12)
    audio = np.angle(y * sluice.shift(y, 1).conj() + 1e-12)
    pieces = sluice.irfft(sluice.rfft(sluice.frames(audio, window, size // 2)) * gains, size) * window
    return sluice.Pipeline([x], [sluice.unframe(pieces, overlap=size // 2)])
