"""Prints the speed and memory table of docs/formats.md. Needs SLUICE_BIN, and 1 GiB under TMPDIR."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from io_case import sndfile_write

PROGRAM = Path(os.environ["SLUICE_BIN"]) / "measure-io"


def sigmf(path, x):
    x.tofile(path)
    path.with_suffix(".sigmf-meta").write_text(json.dumps({"global": {"core:datatype": "cf32_le"}}))


def sound(sound_format):
    return lambda path, x: sndfile_write(path, np.float64(x).reshape(-1, 2), sound_format)


def fortran(x, columns):
    return x.reshape(columns, -1).T


FORMATS = {
    "raw.f32": lambda path, x: x.tofile(path),
    "plain.npy": np.save,
    "stored.npz": np.savez,
    "cf32.sigmf-data": sigmf,
    "16-bit.wav": sound(0x010002),
    "float.wav": sound(0x010006),
    "24-bit.wav": sound(0x010003),
    "mu-law.wav": sound(0x010010),
    "big-endian.npy": lambda path, x: np.save(path, x.astype(">f4")),
    "one-field.npy": lambda path, x: np.save(path, x.view([("a", "f4"), ("b", "f4")])[["a"]]),
    "fortran-2-columns.npy": lambda path, x: np.save(path, fortran(x, 2)),
    "fortran-4096-columns.npy": lambda path, x: np.save(path, fortran(x, 4096)),
    "deflated.npz": lambda path, x: np.savez_compressed(path, x[: len(x) // 8]),
    "deflated-fortran.npz": lambda path, x: np.savez_compressed(path, fortran(x[: len(x) // 8], 2)),
    "16-bit.flac": lambda path, x: sound(0x170002)(path, x[: len(x) // 8]),
    "18-digits.csv": lambda path, x: np.savetxt(path, x[: len(x) // 64].reshape(-1, 4), delimiter=","),
    "4-digits.csv": lambda path, x: np.savetxt(path, x[: len(x) // 64].reshape(-1, 4), "%.4f", ","),
    "integer-column.csv": lambda path, x: np.savetxt(path, x[: len(x) // 32] * 2000 - 1000, "%d"),
}


def measure(*arguments):
    seconds, peak_kib = subprocess.check_output([PROGRAM, *arguments]).split()
    return float(seconds), int(peak_kib) / 1024


def baseline_seconds(path):
    if path.suffix != ".csv":
        return measure(path, "pread")[0]
    start = time.process_time()
    np.loadtxt(path, delimiter=",")
    return time.process_time() - start


def main():
    samples = np.random.default_rng(1).random(10 << 23, "f4")
    print("| File | MiB | Speed against the baseline | Peak MiB at a tenth | Peak MiB |\n|---|---|---|---|---|")
    for name, save in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / name
            save(path, samples[: len(samples) // 10])
            small_peak = measure(path)[1]
            save(path, samples)
            ratio = statistics.median(baseline_seconds(path) / measure(path)[0] for _ in range(5))
            size = path.stat().st_size / 2**20
            print(f"| `{name}` | {size:.0f} | {ratio:.2f} | {small_peak:.0f} | {measure(path)[1]:.0f} |", flush=True)


if __name__ == "__main__":
    main()
