"""What the command line's tests of HDF5 share."""

import io
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from cli_case import BIN, DATA, ON_GPU, Case, has_gpu, main

__all__ = ["BIN", "DATA", "DEVICES", "ON_GPU", "Hdf5Case", "has_gpu", "hits_of", "main"]

DEVICES = ["cuda"] if ON_GPU else ["cpu", "simulated"]


def hits_of(frames, threshold, dark=0, gain=1, mask=0):
    exact = np.result_type(frames.dtype, "f4")
    values = (frames.astype(exact) - np.asarray(dark, exact)).astype("f4") * np.float32(gain)
    places = np.nonzero((values > np.float32(threshold)) & (np.asarray(mask) == 0))
    return np.column_stack([*places, values[places]]).astype("f8")


class Hdf5Case(Case):
    def file(self, name, mode="w", **options):
        return h5py.File(self.folder / name, mode, **options)

    def counts(self, shape, dtype="u2"):
        return self.random.poisson(1, shape).astype(dtype)

    def write_frames(self, name, frames, path="/entry/data/data", **filters):
        with self.file(name) as file:
            options = filters or hdf5plugin.Bitshuffle()
            file.create_dataset(path, data=frames, chunks=(1, *frames.shape[1:]), **options)

    def write_master(self, frames, each):
        """As a detector does it, with other arrays beside the links."""
        with self.file("master.h5") as master:
            master["/entry/instrument/pixel_mask"] = np.zeros(frames.shape[1:], "u4")
            for number, first in enumerate(range(0, len(frames), each), 1):
                self.write_frames(f"data_{number}.h5", frames[first : first + each])
                master[f"/entry/data/data_{number:06}"] = h5py.ExternalLink(f"data_{number}.h5", "/entry/data/data")

    def hits(self, line):
        text = self.job(f"hits {line}").decode()
        self.assertTrue(text.startswith("frame,row,column,value\n"))
        rows = np.loadtxt(io.StringIO(text + "0,0,0,0"), delimiter=",", skiprows=1, ndmin=2)[:-1]
        rows[:, 3] = rows[:, 3].astype("f4")
        return rows

    def refused(self, line, *words, status=1):
        self.assert_refused(line, status, *words)
        self.assertNotIn("HDF5-DIAG", self.messages)
