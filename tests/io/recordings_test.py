"""Files that other programs wrote, from SLUICE_TEST_DATA."""

import os
import sys
import unittest
from pathlib import Path

import numpy as np
from io_case import Case, sndfile_read

DATA = Path(os.environ.get("SLUICE_TEST_DATA", ""))


class Recordings(Case):
    def files(self, folder):
        paths = sorted((DATA / folder).iterdir())
        self.assertTrue(paths)
        return paths

    def test_npy(self):
        for path in self.files("npy"):
            loaded = np.load(path)
            names = loaded.files if path.suffix == ".npz" else loaded.dtype.names
            for name, array in [(f"{path}:{part}", loaded[part]) for part in names] if names else [(path, loaded)]:
                with self.subTest(name):
                    self.assert_same(self.read(name), array)

    def test_wav(self):
        for path in self.files("wav"):
            with self.subTest(path.name):
                for source in (path, path.read_bytes()):
                    self.assert_same(self.read(source), np.float32(sndfile_read(path)))
                    self.assertEqual("cut off" in self.messages, "early-eof" in path.name, self.messages)
                    self.assertNotIn("spare", self.messages)

    def test_sigmf(self):
        for path in self.files("sigmf"):
            samples = self.read(path, "narrow")
            self.assertEqual((len(samples), *samples.sum(axis=0)), (288_000, -14_266_661, 347_585_780))

    def test_csv(self):
        for path in self.files("csv"):
            self.assert_same(self.read(path), np.loadtxt(path, delimiter=",", skiprows=1, usecols=1))
            self.assertIn("passed over column 1 ('timestamp')", self.messages)


if __name__ == "__main__":
    if "SLUICE_TEST_DATA" not in os.environ:
        sys.exit(77)
    unittest.main()
