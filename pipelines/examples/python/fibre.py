"""Distributed acoustic sensing: the onsets of events in each channel of a fibre, by a recursive STA/LTA trigger.

usage: python3 fibre.py 'strain_*.npy'
"""

import sys

import numpy as np
import scipy.signal
import sluice


def pipeline(channels: int, rate_hz: float = 1000, short: int = 20, long: int = 500) -> sluice.Pipeline:
    """Gives a record for each onset, whose `position` counts tenths of the input and whose `bin` is its channel."""
    strain = sluice.input("strain", np.float32, shape=channels)
    sos = scipy.signal.butter(4, [5, 40], "bandpass", fs=rate_hz, output="sos")
    energy = sluice.decimate(sluice.signal.sosfilt(sos, strain), 10) ** 2
    recent, usual = (sluice.signal.lfilter([1 / items], [1, 1 / items - 1], energy) for items in (short, long))
    ratio = recent / (usual + 1e-30)
    is_loud = ratio > 4
    onset = is_loud & ~sluice.shift(is_loud, 1) & (sluice.position(ratio) >= long)
    return sluice.Pipeline([strain], [sluice.find(ratio, onset)])


if __name__ == "__main__":
    recording = sluice.open(sys.argv[1])
    print(pipeline(recording.shape[1]).run(recording))
