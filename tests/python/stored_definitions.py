"""The definitions whose checkpoints lie in stored/, one archive for each format version.

Running this file writes the archive for the installed package's version. An archive never changes once it is stored.
"""

import struct
import tempfile
import wave
import zipfile
from pathlib import Path

import numpy as np
import sluice

ITEMS = 700
SAVED_AT = 333
STORED = Path(__file__).parent / "stored"


def carried_sum(chunk, out, state):
    out[:] = chunk.cumsum() + state
    state[:] = out[-1]


def bend(chunk, out):
    out[:] = chunk[:-3] - chunk[3:]


def pairs(chunk, out):
    out[:] = chunk[::2] + chunk[1::2]


def key_of(x):
    return sluice.position(x) % 7


def periods_of(x):
    return sluice.period(sluice.position(x), 100)


def tapered_spectrum(x):
    return sluice.mean(abs(sluice.rfft(sluice.frames(x, np.hanning(16), 8, "pad"))) ** 2)


def nested(x):
    y = sluice.input("y", x.dtype)
    return sluice.Pipeline([y], [sluice.scan(y + 1, sluice.sum)])(x * 2)


TAPS = np.arange(1.0, 10)
REDUCING = {
    "reduce": sluice.reduce,
    "reduce_every": lambda x, reducer: sluice.reduce_every(x, 50, reducer),
    "reduce_every_short": lambda x, reducer: sluice.reduce_every(x, 90, reducer, "shorten"),
    "reduce_every_padded": lambda x, reducer: sluice.reduce_every(x, 90, reducer, "pad"),
    "reduce_axis": lambda x, reducer: sluice.reduce_axis(sluice.frames(x, 10), 0, reducer),
}
FOLDING = {
    "scan": sluice.scan,
    "runs": lambda x, reducer: sluice.runs(x, x > 10, reducer),
    "dense_keys": lambda x, reducer: sluice.reduce_by_key(key_of(x), x, reducer, keys=7),
    "sparse_keys": lambda x, reducer: sluice.reduce_by_key(key_of(x), x, reducer, capacity=7),
    "dense_periods": lambda x, reducer: sluice.reduce_by_key(key_of(x), x, reducer, keys=7, per=periods_of(x)),
    "sparse_periods": lambda x, reducer: sluice.reduce_by_key(key_of(x), x, reducer, capacity=9, per=periods_of(x)),
    "dense_scan": lambda x, reducer: sluice.scan_by_key(key_of(x), x, reducer, keys=7),
    "sparse_scan": lambda x, reducer: sluice.scan_by_key(key_of(x), x, reducer, capacity=9),
}
OTHERS = {
    "map": ("i2", lambda x: np.where(x > 5, np.sqrt(x), -x) + sluice.position(x)),
    "long_map": ("f4", lambda x: sluice.scan(sum(x * each for each in range(30)), sluice.sum)),
    "named": ("f4", lambda x: sluice.sum((x + 1).named("shifted") * np.float32([1, 2]))),
    "parameter": ("f8", lambda x: sluice.fir(x * sluice.parameter(2.0), sluice.parameter(TAPS))),
    "record": ("i4", lambda x: sluice.frames(sluice.record(a=x, b=x + 1), 7)),
    "complex_sum": ("c8", lambda x: sluice.scan(x, sluice.sum)),
    "complex_mean": ("c16", sluice.mean),
    "one_pole": ("f4", lambda x: sluice.scan(x, sluice.one_pole(0.1, 0.9))),
    "histogram": ("f4", lambda x: sluice.histogram(x * 2, 8, 0, 256)),
    "histogram_of_channels": ("u1", lambda x: sluice.histogram(sluice.frames(x, 2), 4, 0, 128, per_channel=True)),
    "fir": ("f4", lambda x: sluice.fir(x + 1, TAPS, 3)),
    "complex_fir": ("c8", lambda x: sluice.fir(x, TAPS * 1j)),
    "resample": ("f8", lambda x: sluice.resample(x, TAPS, 3, 2)),
    "short_convolve": ("f4", lambda x: sluice.convolve(x, TAPS)),
    "long_convolve": ("f8", lambda x: sluice.convolve(x, np.eye(1, 300)[0])),
    "channelize": ("c8", lambda x: sluice.channelize(x, np.arange(16.0), 4)),
    "frames": ("f2", lambda x: sluice.frames(x * 2, 20, 5, "pad")),
    "spectrum": ("f4", tapered_spectrum),
    "fft": ("c8", lambda x: sluice.unframe(sluice.ifft(sluice.fft(sluice.frames(x, 10))))),
    "irfft": ("f8", lambda x: sluice.irfft(sluice.rfft(sluice.frames(x, 10)))),
    "decimate": ("u2", lambda x: sluice.scan(sluice.decimate(x + 1, 4), sluice.sum)),
    "rearranged": ("i4", lambda x: sluice.sum(sluice.transpose(sluice.frames(x, 10).reshape((2, 5)))[1:4, 0])),
    "filter": ("f4", lambda x: sluice.scan(x[x > 50], sluice.sum)),
    "find": ("i2", lambda x: sluice.find(x, x > 90)),
    "stage_with_state": ("f8", lambda x: sluice.stage(carried_sum, x, state=0.0)),
    "stage_with_reach": ("f4", lambda x: sluice.stage(bend, x + 1, history=1, ahead=2)),
    "stage_with_groups": ("i4", lambda x: sluice.stage(pairs, x, rate=(1, 2))),
    "nested": ("i4", nested),
}


def reducing(stage, reducer):
    return lambda x: stage(x, getattr(sluice, reducer))


DEFINITIONS = OTHERS | {
    f"{name}-{reducer}-{dtype}": (dtype, reducing(stage, reducer))
    for stages, reducers in ((REDUCING, "sum mean min max argmin argmax"), (FOLDING, "sum mean min max"))
    for name, stage in stages.items()
    for reducer in reducers.split()
    for dtype in ("f4", "f8", "i2", "u8")
}


# Their checkpoints of version 1 are files of their own.
RELOWERED = {
    "parameter_beside_look_ahead": (
        "f4",
        lambda x: x * sluice.parameter(2, "f4") + sluice.stage(bend, x, history=1, ahead=2),
    ),
    "maximum_of_records": ("i8", lambda x: sluice.max(x[x < 50])),
}


def values_of(dtype):
    return (np.arange(ITEMS) ** 2 % 101).astype(dtype)


def pipeline_of(name):
    dtype, define = DEFINITIONS[name]
    x = sluice.input("x", dtype)
    return sluice.Pipeline([x], [define(x)])


def file_runs(folder):
    """Pipelines over files whose values are converted on their way in, with those files' names."""
    np.save(folder / "counts.npy", values_of("i2"))
    values_of("u1").repeat(2).tofile(folder / "radio.cu8")
    with wave.open(str(folder / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(values_of("i2").tobytes())
    a, b, z = sluice.input("a", "f4"), sluice.input("b", "f4"), sluice.input("z", "c8")
    both = sluice.Pipeline([a, b], [sluice.fir(sluice.fir(b, TAPS) + 1, TAPS) + sluice.fir(a, TAPS)])
    return {
        "converted_files": (both, [folder / "counts.npy", folder / "sound.wav"]),
        "scaled_iq_file": (sluice.Pipeline([z], [sluice.fir(z, TAPS)]), [folder / "radio.cu8"]),
    }


def checkpoints():
    for name, (dtype, _) in DEFINITIONS.items():
        with pipeline_of(name).start(lambda _: None, device="cpu") as live:
            live.push(values_of(dtype)[:SAVED_AT])
            yield name, live.checkpoint()
    with tempfile.TemporaryDirectory() as folder:
        for name, (pipeline, files) in file_runs(Path(folder)).items():
            saved = []
            how = {"device": "cpu", "chunk": SAVED_AT, "threads": 1, "checkpoint_every": 0}
            pipeline.run(*map(sluice.open, files), on_checkpoint=saved.append, **how)
            yield name, saved[0]


if __name__ == "__main__":
    everything = dict(checkpoints())
    (version,) = struct.unpack_from("<Q", everything["map"], 8)
    with zipfile.ZipFile(STORED / f"version-{version}.zip", "x", zipfile.ZIP_DEFLATED) as archive:
        for each, checkpoint in everything.items():
            archive.writestr(each, checkpoint)
