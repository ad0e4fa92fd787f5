"""Files from a detector and from an observatory, in SLUICE_TEST_DATA, with their known answers."""

import json
import os

import numpy as np
from hdf5_case import DATA, DEVICES, ON_GPU, Hdf5Case, has_gpu, main


class Recordings(Hdf5Case):
    def test_eiger(self):
        for self.device in DEVICES:
            frames = self.result(["convert", DATA / "hdf5/eiger1_bslz4.h5"])
            self.assertEqual((frames.shape, frames.dtype), ((2, 1065, 1030), np.uint16))
            self.assertEqual((frames.sum(dtype="u8"), np.count_nonzero(frames == 65535)), (5_022_958_546, 76_328))
            found = self.result(["hits", f"{DATA}/hdf5/eiger1_bslz4.h5:/entry/data/data", "--threshold", 100])
            self.assertEqual(len(found), 76_330)
            np.testing.assert_array_equal(found[:, :3], np.argwhere(frames > 100))

    def test_ligo(self):
        name = f"{DATA}/hdf5/H-H1_LOSC_4_V2-1126259446-32.hdf5"
        for self.device in DEVICES:
            self.assertEqual(self.result(["convert", f"{name}:/strain/Strain"])[0], 2.177040281449375e-19)
            [strain] = json.loads(self.job(["stats", f"{name}:/strain/Strain"]))["channels"]
            self.assertEqual(strain["count"], 131_072)
            self.assertAlmostEqual(strain["variance"] / 4.8479910468e-38, 1, places=9)
        self.refused(["stats", name], "'/strain/Strain' (131072,)")


if __name__ == "__main__":
    main("SLUICE_TEST_DATA" in os.environ and (not ON_GPU or has_gpu()), "it needs SLUICE_TEST_DATA, and its device")
