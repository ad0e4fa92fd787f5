import json
import unittest

import numpy as np
from io_case import Case


class Raw(Case):
    def test_types_and_scaling(self):
        codes = self.random.integers(0, 256, 24, dtype="u1")
        for extension, spelling, expected in [
            ("CU8", "cu8", ((codes - 127.5) / 127.5).astype("f4").view("c8")),
            ("cs8", "ci8", (codes.view("i1") / np.float32(128)).view("c8")),
            ("cs16", "ci16_le", (codes.view("i2") / np.float32(32768)).view("c8")),
            ("cu16", "cu16_le", (codes.view("u2") / np.float32(32768) - 1).view("c8")),
            ("s16", "ri16_le", codes.view("i2")),
            ("f32", "f32", codes.view("f4")),
            ("cfile", "cf32", codes.view("c8")),
            ("Fc32", "CF32_LE", codes.view("c8")),
        ]:
            with self.subTest(extension):
                self.assert_same(self.read(self.file(f"in.{extension}", codes.tobytes())), expected)
                self.assert_same(self.read(self.file("in.bin", codes.tobytes()), f"type={spelling}"), expected)

    def test_conventional_names(self) -> None:
        for name, datatype, rate_hz, centre_hz, *options in [
            ("gqrx_20200101_120000_100000000_240000_fc.raw", "cf32_le", 240e3, 100e6),
            ("g001_433.92M_250k.cu8", "cu8", 250e3, 433.92e6),
            ("g001_868.3M_1024k.cu8", "ci8", 5, 868.3e6, "type=ci8", "rate=5"),
            ("BBD_0001.C16", "ci16_le", None, None),
            ("BBD_0001.C16", "cf64_le", None, None, "type=cf64"),
            ("take_2M.cu8", "cu8", None, None),
            ("run_aM_5k.cu8", "cu8", None, None),
        ]:
            with self.subTest(name):
                data = self.copy(self.file(name, bytes(range(32))), "out.sigmf-data", *options)
                meta = json.loads(data.with_suffix(".sigmf-meta").read_text())
                self.assertEqual(data.read_bytes(), bytes(range(32)))
                self.assertEqual(meta["global"]["core:datatype"], datatype)
                self.assertEqual(meta["global"].get("core:sample_rate"), rate_hz)
                self.assertEqual(meta["captures"][0].get("core:frequency"), centre_hz)
                self.assertEqual("its name" in self.messages, rate_hz is not None or "C16" in name)

    def test_options(self):
        path = self.file("in.bin", b"hdr" + np.arange(6, dtype=">i2").tobytes())
        self.assert_same(self.read(path, "type=i16_be", "skip=3", "channels=3"), np.int16([[0, 1, 2], [3, 4, 5]]))
        self.assert_same(self.read(path, "type=i16_be", "skip=3", "iq"), self.read(path, "type=ci16_be", "skip=3"))
        self.assert_refused(path, "shorter than the 99 bytes to skip", "type=u8", "skip=99")
        self.assert_refused(b"abc", "ends 96 bytes before", "type=u8", "skip=99")
        self.assert_refused(path, "--channels must be", "type=u8", "channels=0", status=2)

    def test_the_tail_is_kept_and_spare_bytes_are_reported(self):
        content = self.random.bytes(37_075)
        for source in (content, self.file("in.bin", content)):
            self.assertEqual(self.read(source, "type=f32").tobytes(), content[:-3])
            self.assertIn("3 spare bytes", self.messages)
        self.assert_same(self.read(b"", "type=f32"), np.float32([]))

    def test_the_type_is_never_guessed(self):
        self.assert_refused(self.file("in.dat", np.arange(9.0).tobytes()), "give --type", status=2)
        for content in (np.int16([-2, 0x3120, 0x0A31, 500]).tobytes(), b"some words\n", b"1234", b""):
            self.assert_refused(content, "give --type", status=2)
        self.assert_refused(self.file("in.f32", b"OggS" + bytes(4)), "Ogg")
        self.assert_refused(self.file("in.wav", b"1234"), "does not start with a .wav header")
        self.assert_refused(self.folder, "is a directory")
        self.assert_refused(self.folder / "none.f32", "No such file")

    def test_an_output_is_what_its_extension_says(self):
        path = self.file("in.cf32", np.complex64([0.5 - 0.25j, 2 - 1j]).tobytes())
        self.assert_same(np.fromfile(self.copy(path, "out.cs16"), "i2"), np.int16([16384, -8192, 32767, -32768]))
        self.assertIn("clipped 1 value", self.messages)
        for values in (np.int32([1, 40_000]), np.float32([2, -1e5]), np.float32([2, np.nan])):
            np.save(self.folder / "wide.npy", values)
            self.assert_refused(self.folder / "wide.npy", "values that i16 cannot hold", output="out.i16")
        self.assertEqual(self.copy(path, "out.bin").read_bytes(), path.read_bytes())
        self.assert_refused(path, ".cf32 stands for cf32", "type=f32", output="out.cf32", status=2)


if __name__ == "__main__":
    unittest.main()
