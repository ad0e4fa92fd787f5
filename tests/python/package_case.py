"""What the package's tests share. With --gpu a file's tests run on the GPU, and else on the CPU and the simulator."""

import os
import sys
import tempfile
import unittest
import zlib
from pathlib import Path

import numpy as np
import sluice

ON_GPU = "--gpu" in sys.argv
DEVICE = "cuda" if ON_GPU else "simulated"
DEVICES = ["cuda"] if ON_GPU else ["cpu", "simulated"]
SEED = int(os.environ.get("SLUICE_TEST_SEED", "1"))

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "ui" for size in (1, 2, 4, 8)]
REALS = [np.dtype(bool), *INTEGERS, *map(np.dtype, ("f2", "f4", "f8"))]
NUMBERS = [*REALS, np.dtype("c8"), np.dtype("c16")]


def on_host(array):
    return array if isinstance(array, np.ndarray) else array.get()


class PackageCase(unittest.TestCase):
    def setUp(self):
        self.random = np.random.default_rng([SEED, zlib.crc32(self.id().encode())])
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def values(self, dtype, *shape):
        """Integers of the type's whole range, or floats of about 1."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return self.random.random(shape) < 0.5
        if dtype.kind in "iu":
            return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        real = self.random.normal(size=shape)
        return (real + 1j * self.random.normal(size=shape) if dtype.kind == "c" else real).astype(dtype)

    def schedule(self, items, device):
        return {
            "device": device,
            "chunk": int(np.exp(self.random.uniform(np.log(items / 50 + 1), np.log(items + 2)))),
            "streams": int(self.random.integers(1, 5)),
            "mode": str(self.random.choice(["streams", "graph", "mapped"])),
        }

    def results(self, define, *arrays):
        """What `define(signals)` gives for the arrays, on each device under a random schedule."""
        inputs = [sluice.input(f"x{k}", each.dtype, each.shape[1:]) for k, each in enumerate(arrays)]
        outputs = define(*inputs)
        pipeline = sluice.Pipeline(inputs, outputs if isinstance(outputs, list) else [outputs])
        return [pipeline.run(*arrays, **self.schedule(len(arrays[0]), device)) for device in DEVICES]

    def assert_gives(self, expected, define, *arrays, tolerance=0):
        for found in self.results(define, *arrays):
            if isinstance(expected, list):
                for one, wanted in zip(found, expected, strict=True):
                    self.assert_same(one, wanted, tolerance)
            else:
                self.assert_same(found, expected, tolerance)

    def assert_same(self, found, expected, tolerance=0, what=""):
        """The same type and shape, and the same values to within a share of the largest."""
        expected = np.asarray(expected)
        self.assertEqual((found.dtype, found.shape), (expected.dtype, expected.shape), what)
        if tolerance == 0 or expected.dtype.kind not in "fc":
            np.testing.assert_array_equal(found, expected, err_msg=what)
        else:
            largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
            np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * largest, err_msg=what)


def main():
    if ON_GPU:
        sys.argv.remove("--gpu")
        if not sluice.gpus():
            print("skipped: there is no GPU")
            sys.exit(77)
    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:  # For compiled kernels.
        unittest.main()
