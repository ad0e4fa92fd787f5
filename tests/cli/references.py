"""What each ready pipeline must give, by NumPy and SciPy in 64 bits."""

import numpy as np
from scipy import signal


def wide(x):
    return x.astype(np.complex128 if np.iscomplexobj(x) else np.float64)


def from_cu8(raw):
    return ((raw - 127.5) / 127.5).view(np.complex128)


def stats(x):
    """A row for each channel: count, nan_count, min, max, mean, variance."""
    columns = wide(x).view(np.float64).reshape(len(x), -1).T
    kept = [column[~np.isnan(column)] for column in columns]
    return np.array([[len(each), len(x) - len(each), each.min(), each.max(), each.mean(), each.var()] for each in kept])


def fir(x, taps, decimate=1):
    return signal.lfilter(taps, 1, wide(x), axis=0)[::decimate]


def spectrum(x, fft, overlap=0, window="hann"):
    real = not np.iscomplexobj(x)
    options = {"window": window, "nperseg": fft, "noverlap": overlap, "detrend": False, "scaling": "spectrum"}
    power = signal.welch(wide(x), return_onesided=real, axis=0, **options)[1]
    return power if real else np.fft.fftshift(power, axes=0)


def waterfall(x, fft, overlap, average):
    step = (fft - overlap) * average
    starts = range(0, len(x) - step - overlap + 1, step)
    return np.array([spectrum(x[start : start + step + overlap], fft, overlap) for start in starts])


def pulses(x, threshold):
    """A row for each pulse: start, length, peak."""
    power = np.abs(wide(x)) ** 2
    edges = np.flatnonzero(np.diff(np.r_[0, power > threshold, 0])).reshape(-1, 2)
    return np.array([[start, end - start, power[start:end].max()] for start, end in edges]).reshape(-1, 3)


def discriminator(x, shift):
    """`shift` is in cycles a sample."""
    tuned = wide(x) * np.exp(-2j * np.pi * shift * np.arange(len(x)))
    return np.r_[0, np.angle(tuned[1:] * tuned[:-1].conj())]


def station(rate_hz, shift_hz, seconds):
    """A 1 kHz tone at half of the full deviation."""
    time = np.arange(int(rate_hz * seconds)) / rate_hz
    return np.exp(2j * np.pi * shift_hz * time + 37.5j * np.sin(2 * np.pi * 1000 * time)).astype(np.complex64)


def tone_over_rest_db(audio, rate_hz):
    audio = wide(audio[len(audio) // 4 : -len(audio) // 8])
    phase = 2 * np.pi * 1000 * np.arange(len(audio)) / rate_hz
    basis = np.c_[np.sin(phase), np.cos(phase)]
    tone = basis @ np.linalg.lstsq(basis, audio, rcond=None)[0]
    return 20 * np.log10(np.linalg.norm(tone) / np.linalg.norm(audio - tone))


def splittable_jobs(case, frames=100_003):
    """Writes inputs, and gives a command line, an answer and a tolerance for each pipeline but fm."""
    a, b, d = (case.noise(frames, np.float32) for _ in range(3))
    stereo = case.noise((frames, 2), np.float32) + 3
    radio = case.noise(2 * frames, np.uint8)
    taps = signal.firwin(63, 0.2)
    bursts = case.noise(frames, np.int8)
    bursts[frames // 7 : 5 * frames // 7] = 127  # One pulse across several seams, and one open at the end.
    bursts[-2:] = 101
    case.save(A=a, B=b, D=d, stereo=stereo, taps=taps, bursts=bursts)
    case.write("radio.cu8", radio)
    return [
        ("chain A.npy B.npy D.npy", (a + b) + d, 0),
        ("convert radio.cu8", from_cu8(radio), 1e-7),
        ("stats stereo.npy", stats(stereo), 1e-9),
        ("fir stereo.npy --taps taps.npy --decimate 7", fir(stereo, taps, 7), 2e-5),
        ("spectrum radio.cu8 --fft 256 --overlap 100", spectrum(from_cu8(radio), 256, 100), 2e-5),
        ("spectrum stereo.npy --fft 128 --overlap 32 --average 9", waterfall(stereo, 128, 32, 9), 2e-5),
        ("pulses bursts.npy --threshold 10000", pulses(bursts, 10000), 0),
    ]
