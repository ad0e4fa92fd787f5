import json
import unittest

import numpy as np
from io_case import Case

try:
    import sigmf
except ImportError:
    sigmf = None


class Recordings(Case):
    def recording(self, data, captures=(), **fields):
        meta = {"global": {f"core:{key}": value for key, value in fields.items()}, "annotations": []}
        meta["captures"] = [{f"core:{key}": value for key, value in each.items()} for each in captures]
        self.file("in.sigmf-meta", json.dumps(meta))
        self.file(fields.get("dataset", "in.sigmf-data").strip("./"), data)
        return self.folder / "in"

    def test_every_datatype(self):
        for name in ("i8", "u8", "i16", "u16", "i32", "u32", "f32", "f64"):
            bits = int(name[1:])
            for order, suffix in [("|", "")] if bits == 8 else [("<", "_le"), (">", "_be")]:
                for field in "rc":
                    stored = self.random.uniform(0, 127, (7, 4)).astype(f"{order}{name[0]}{bits // 8}")
                    half = 127.5 if field + name == "cu8" else 2.0 ** (bits - 1)
                    values = {"f": stored, "i": stored / half, "u": (stored - half) / half}[name[0]]
                    values = values.astype("f8" if name == "f64" else "f4")
                    expected = values.view(f"c{2 * values.itemsize}") if field == "c" else values
                    with self.subTest(datatype := field + name + suffix):
                        stem = self.recording(stored.tobytes(), datatype=datatype, num_channels=expected.shape[1])
                        self.assert_same(self.read(stem), expected)

    def test_either_file_or_the_stem(self):
        stem = self.recording(b"\1\2", datatype="ru8", num_channels="1", extensions=[{"name": "x", "optional": True}])
        for ending in ("", ".sigmf-meta", ".sigmf-data"):
            self.assert_same(self.read(f"{stem}{ending}", "narrow"), np.uint8([1, 2]))

    def test_header_and_trailing_bytes(self):
        captures = [{"sample_start": 0, "header_bytes": 3}, {"sample_start": 2, "header_bytes": 1}]
        stem = self.recording(b"HHH\1\0\2\0H\3\0TT", captures, datatype="ri16_le", trailing_bytes=2, dataset="x.dat")
        for piece in (2, 4, 99):
            self.assert_same(self.read(stem, "narrow", f"piece={piece}"), np.int16([1, 2, 3]))
            self.assertEqual(self.messages, "")

    def test_changes_and_losses_are_reported(self):
        captures = [
            {"sample_start": 0, "frequency": 1e6, "global_index": 10},
            {"sample_start": 2, "frequency": 2e6, "global_index": 12},
            {"sample_start": 3, "frequency": 2e6, "global_index": 20},
            {"sample_start": 9, "frequency": 2e6},
        ]
        found = self.read(self.recording(b"123456789", captures, datatype="cu8"), "narrow")
        self.assertEqual(len(found), 11)
        for notice in ("changes at sample 2", "the first at sample 3", "cut off", "1 spare byte"):
            self.assertIn(notice, self.messages)

    def test_bursts_and_restarts_are_joined(self):
        for index in (0, 2**40):
            captures = [{"sample_start": 0, "global_index": 10}, {"sample_start": 2, "global_index": index}]
            found = self.read(self.recording(b"\1\2\3", captures, datatype="ri8"), "narrow")
            self.assert_same(found, np.int8([1, 2, 3]))
            self.assertIn("jumps, as before sample 2", self.messages)

    def test_an_offset_is_no_loss(self):
        captures = [{"sample_start": 50}, {"sample_start": 52, "global_index": 52}]
        found = self.read(self.recording(b"\1\2\3", captures, datatype="ri8", offset=50), "narrow")
        self.assert_same(found, np.int8([1, 2, 3]))
        self.assertEqual(self.messages, "")

    def test_bad_metadata(self):
        for fields, cause in [
            ({}, "core:datatype must be a type"),
            ({"datatype": "cf24_le"}, 'is "cf24_le"'),
            ({"datatype": "cu8", "num_channels": 0}, "core:num_channels must be from 1"),
            ({"datatype": "cu8", "sample_rate": "fast"}, "core:sample_rate must be a number"),
            ({"datatype": "cu8", "trailing_bytes": 10**12}, "shorter than its core:trailing_bytes"),
            ({"datatype": "cu8", "extensions": [{"name": "packed", "optional": False}]}, "extension 'packed'"),
            ({"datatype": "cu8", "dataset": "../x"}, "a file in the same folder"),
        ]:
            with self.subTest(cause):
                self.assert_refused(self.recording(b"12", **fields), cause)
        self.assert_refused(self.file("in.sigmf-meta", '{"global": '), "not valid JSON")
        self.assert_refused(self.file("in.sigmf-meta", "[" * 9999), "nested")
        self.assert_refused(self.file("alone.sigmf-data", "12"), "alone.sigmf-meta, is missing")

    @unittest.skipUnless(sigmf, "needs the sigmf package")
    def test_the_sigmf_package_opens_it_with_rate_and_frequency(self):
        samples = self.random.normal(size=(50, 4)).astype("f4").view("c8")
        captures = [{"sample_start": 0, "frequency": 433.92e6}]
        stem = self.recording(
            samples.astype(">c8").tobytes(), captures, datatype="cf32_be", sample_rate=2.4e6, num_channels=2
        )
        opened = sigmf.sigmffile.fromfile(str(self.copy(stem, "out.sigmf-data").with_suffix(".sigmf-meta")))
        opened.validate()
        self.assert_same(opened.read_samples(), samples)
        self.assertEqual(opened.get_global_field("core:sample_rate"), 2.4e6)
        self.assertEqual(opened.get_captures()[0]["core:frequency"], 433.92e6)


if __name__ == "__main__":
    unittest.main()
