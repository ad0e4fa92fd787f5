"""`sluice run hits`, and what a device does with compressed frames."""

import json

import h5py
import hdf5plugin
import numpy as np
from hdf5_case import DEVICES, ON_GPU, Hdf5Case, has_gpu, hits_of, main


class Hits(Hdf5Case):
    def test_hits_are_numpys(self):
        frames = self.counts((11, 33, 65))
        self.write_master(frames, 4)
        dark, gain = self.random.random((2, 33, 65), "f4")
        mask = self.random.random((33, 65)) < 0.2
        self.save(dark=dark.astype("f8"), mask=mask)
        with self.file("gain.h5") as file:
            file["gain"] = gain[np.newaxis]
        expected = hits_of(frames, 2.1, dark, gain, mask)
        self.assertGreater(len(expected), 100)
        for self.device in DEVICES:
            for schedule in ("", "--chunk 3 --no-fuse"):
                line = (
                    f"master.h5:/entry/data --threshold 2.1 --dark dark.npy --gain gain.h5 --mask mask.npy {schedule}"
                )
                np.testing.assert_array_equal(self.hits(line), expected)

    def test_any_real_type_and_any_of_the_tables(self):
        self.device = DEVICES[-1]
        table = self.counts((5, 7))
        self.save(table=table)
        for dtype, flag in zip(["u1", ">i2", "u4", "i8", "f4", "f8"], ["dark", "gain", "mask"] * 2, strict=True):
            with self.subTest(dtype=dtype):
                frames = self.noise((3, 5, 7), dtype)
                self.save(frames=frames)
                found = self.result(f"hits frames.npy --threshold -0.5 --{flag} table.npy")
                np.testing.assert_array_equal(found, hits_of(frames, -0.5, **{flag: table}))

    def test_a_large_dark_frame_hides_no_hit(self):
        self.device = DEVICES[-1]
        dark = 10**9 + self.random.integers(0, 1000, (5, 7))
        for dtype in ("i4", "u4", "i8", "f8"):
            frames = np.stack([dark] * 3).astype(dtype)
            frames[1, 2, 3] += 7
            self.save(frames=frames, dark=dark)
            found = self.result("hits frames.npy --threshold 5 --dark dark.npy")
            np.testing.assert_array_equal(found, [[1, 2, 3, 7]])

    def test_leading_dimensions_count_frames(self):
        scan = self.counts((3, 4, 16, 40))
        self.write_frames("scan.h5", scan)
        self.save(dark=scan[0, 0])
        for self.device in DEVICES:
            expected = hits_of(scan.reshape(12, 16, 40), 3, scan[0, 0])
            np.testing.assert_array_equal(self.hits("scan.h5 --threshold 3 --dark dark.npy --chunk 5"), expected)

    def test_what_a_master_marks_is_left_out(self):
        self.device = DEVICES[-1]
        mask = self.random.choice(np.uint32([0, 0, 0, 1, 1 << 15, 1 << 16, 1 << 31, 1 << 31 | 2]), (16, 40))
        places = ["detector/pixel_mask", "detector/detectorSpecific/pixel_mask", "detector/pixel_mask_2", "detector/x"]
        for dtype, place in zip(["u4", "u2", "i4", "u1"], places, strict=True):
            frames = self.counts((4, 16, 40), dtype)
            ones = ~np.zeros((), dtype)
            frames[:, 3], frames[1, 5, :9], frames[2, 7] = ones, ones, ones - 1
            self.write_master(frames, 2)
            with self.file("master.h5", "r+") as file:
                file["entry/instrument/" + place] = mask
            expected = hits_of(frames, -5, mask=(frames == ones) | ((mask & 0xFFFF != 0) & ("mask" in place)))
            np.testing.assert_array_equal(self.hits("master.h5:/entry/data --threshold -5"), expected)
        np.testing.assert_array_equal(self.hits("master.h5:/entry/data --threshold 9 --stored"), hits_of(frames, 9))

    def test_a_mask_that_is_missing_stops_only_hits(self):
        self.write_master(frames := self.counts((2, 4, 4)), 2)
        with self.file("master.h5", "r+") as file:
            file["entry/instrument/detector/pixel_mask"] = h5py.ExternalLink("meta.h5", "mask")
        self.refused("hits master.h5:/entry/data --threshold 1", "meta.h5, which is missing", "--stored")
        self.assert_same(self.result("convert master.h5:/entry/data"), frames)

    def test_the_report_has_both_rates(self):
        frames = self.counts((20, 64, 64))
        self.write_frames("frames.h5", frames)
        with self.file("frames.h5", "r") as file:
            stored = file["/entry/data/data"].id.get_storage_size()
        for self.device in DEVICES:
            self.job("hits frames.h5 --threshold 99 --chunk 4 --report report.json")
            self.assertRegex(self.messages, r"B/s of input, stored as .*B/s")
            report = json.loads(self.read("report.json"))
            self.assertEqual((report["input_bytes"], report["stored_bytes"]), (frames.nbytes, stored))
            uploaded = sum(part["bytes"] for part in report["parts"] if part["kind"] == "upload")
            self.assertLess(uploaded, frames.nbytes / 4)

    def test_damage_names_the_file_the_dataset_and_the_frame(self):
        frames = self.counts((12, 64, 128))
        self.write_master(frames, 4)
        with self.file("data_3.h5", "r+") as file:
            data = file["/entry/data/data"]
            chunk = bytearray(data.id.read_direct_chunk((1, 0, 0))[1])
            chunk[-40:] = b"\xff" * 40
            data.id.write_direct_chunk((1, 0, 0), bytes(chunk))
        for self.device in DEVICES:
            line = "hits master.h5:/entry/data --threshold 3 --chunk 2"
            text = self.job(line, status=1).decode()
            self.assertIn("master.h5:/entry/data/data_000003 in data_3.h5: frame 9 (its own frame 1)", self.messages)
            rows = [[float(cell) for cell in row.split(",")] for row in text.splitlines()[1:]]
            self.assertEqual(rows, hits_of(frames[:8], 3).tolist()[: len(rows) if self.device == "cpu" else None])

    def test_damage_under_the_other_filters(self):
        self.device = DEVICES[-1]
        kinds = [{"compression": "gzip"}, {"fletcher32": True}, hdf5plugin.LZ4(), hdf5plugin.Zstd()]
        for filters in kinds[:1] if ON_GPU else kinds:
            self.write_frames("frames.h5", self.counts((3, 40, 40)), "data", **filters)
            with self.file("frames.h5", "r+") as file:
                chunk = file["data"].id.read_direct_chunk((2, 0, 0))[1]
                file["data"].id.write_direct_chunk((2, 0, 0), chunk[:-9])
            self.refused("convert frames.h5 -o out.npy", "frames.h5:/data: frame 2 is damaged")

    def test_what_is_no_frame_is_refused(self):
        self.save(frames=self.counts((2, 3, 4)), flat=self.counts((3, 4)), other=self.counts((4, 3)))
        self.save(waves=np.zeros((2, 3, 4), "c8"))
        self.refused("hits flat.npy --threshold 1", "flat.npy: has 2 dimensions")
        self.refused("hits waves.npy --threshold 1", "real frames")
        self.refused("hits frames.npy --threshold 1 --dark other.npy", "other.npy: has the shape (4, 3)", "(3, 4)")
        self.refused("hits frames.npy", "needs --threshold", status=2)
        self.refused("hits frames.npy --threshold 1 --gain flat.npy -o flat.npy", "also an input", status=2)
        self.refused("pulses frames.npy --threshold 1 --mask flat.npy", "belongs to hits", status=2)


if __name__ == "__main__":
    main(not ON_GPU or has_gpu(), "there is no GPU")
