import json
import os
import struct
import unittest
import warnings

import numpy as np
from io_case import Case, chunk, needs_sox, sndfile_read, sndfile_write, sox, wav
from scipy.io import wavfile

CONTAINERS = {"riff": 0x010000, "rifx": 0x20010000, "extensible": 0x130000, "rf64": 0x220000}
ENCODINGS = {"u8": 5, "i16": 2, "i24": 3, "i32": 4, "f32": 6, "f64": 7, "mu-law": 0x10, "a-law": 0x11}
CODECS = {"ima": 0x010012, "ms": 0x010013, "gsm": 0x010020, "g721": 0x010030, "flac16": 0x170002, "flac24": 0x170003}


class Reading(Case):
    def made(self, sound_format, channels=2):
        path = self.folder / "in.wav"
        sndfile_write(path, np.linspace(-0.999, 0.999, 40_000 * channels).reshape(-1, channels), sound_format)
        return path

    def check(self, path):
        for source in (path, path.read_bytes()):
            samples = self.read(source)
            self.assert_same(samples, sndfile_read(path).astype(samples.dtype))
            self.assertEqual(self.messages, "")

    def test_every_container_and_encoding(self):
        for container, major in CONTAINERS.items():
            for encoding, minor in ENCODINGS.items():
                with self.subTest(container=container, encoding=encoding):
                    self.check(self.made(major | minor, channels=3))

    def test_codecs(self):
        for codec, sound_format in CODECS.items():
            with self.subTest(codec):
                self.check(self.made(sound_format, channels=1))

    def test_every_companded_code(self):
        for encoding in ("mu-law", "a-law"):
            content = self.made(0x010000 | ENCODINGS[encoding]).read_bytes()
            self.check(self.file("codes.wav", content[:-256] + bytes(range(256))))

    def test_a_cut_off_is_reported(self):
        path = self.made(0x010002)
        cut = path.read_bytes()[: 44 + 402]
        for source in (cut, self.file("cut.wav", cut)):
            self.assert_same(self.read(source), np.float32(sndfile_read(path)[:100]))
            self.assertIn("promises 160000 bytes of samples, but it has 402", self.messages)
        self.assert_refused(cut[:30], "cut off in its header")
        self.assert_refused(self.made(CODECS["flac24"]).read_bytes()[:-999], "cut off")
        self.read(self.made(CODECS["ima"]).read_bytes()[:-999])
        self.assertIn("cut off", self.messages)

    def test_lengths_left_open(self):
        path = self.made(0x010002)
        whole = path.read_bytes()
        for size in (0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF):
            riff_size = min(size + 36, 0xFFFFFFFF).to_bytes(4, "little")
            content = b"RIFF" + riff_size + whole[8:40] + size.to_bytes(4, "little") + whole[44:]
            for source in (content, self.file("open.wav", content)):
                self.assert_same(self.read(source), np.float32(sndfile_read(path)))

    def test_a_data_size_that_was_never_filled_in(self):
        whole = self.made(0x010002).read_bytes()
        self.assertEqual(len(self.read(self.file("zero.wav", whole[:40] + bytes(4) + whole[44:]))), 40_000)
        self.assertIn("no usable length", self.messages)

    def test_what_follows_the_samples(self):
        whole = self.made(0x010002).read_bytes()
        chunks = whole[8:36] + b"odd \1\0\0\0x\0" + whole[36:] + b"LIST\4\0\0\0INFO"
        listed = b"RIFF" + len(chunks).to_bytes(4, "little") + chunks
        self.check(self.file("listed.wav", listed))
        self.assertEqual(len(self.read(listed + b"12345678")), 40_000)
        self.assertIn("8 spare bytes", self.messages)

    @needs_sox
    def test_a_pipe_from_sox(self):
        samples = self.random.integers(-30000, 30000, (5000, 3), dtype="i2")
        for kind in ("wav", "flac"):
            piped = sox("-t", "s16", "-r", 8000, "-c", 3, "-", "-t", kind, "-", stdin=samples.tobytes())
            self.assert_same(self.read(piped, "narrow"), samples)
            self.assertEqual(self.messages, "")


class Chunks(Case):
    def setUp(self) -> None:
        super().setUp()
        self.x = self.random.integers(-30000, 30000, (600, 2), dtype="i2")

    def check(self, content: bytes, expected: object, notice: str = "") -> None:
        for source in (content, self.file("in.wav", content)):
            self.assert_same(self.read(source, "narrow", "piece=100"), expected)
            self.assertIn(notice, self.messages)
            self.assertEqual(self.messages == "", notice == "", self.messages)

    def test_every_data_chunk_whatever_lies_between(self) -> None:
        for _ in range(12):
            pad = [b"", b"\0", b" "][self.random.integers(3)]
            blocks = np.split(self.x, np.sort(self.random.integers(0, 600, 5)))
            between = [chunk(b"time", self.random.bytes(self.random.integers(12)), pad) for _ in blocks]
            content = wav(
                b"".join(other + chunk(b"data", block.tobytes()) for other, block in zip(between, blocks, strict=True))
            )
            self.check(content, self.x)
            self.check(b"RIFF\x64\0\0\0" + content[8:], self.x)  # The size was never brought up to date.

    def test_odd_data_chunks_with_and_without_their_pad(self) -> None:
        for pad in (b"", b"\0"):
            chunks = chunk(b"data", b"abc", pad) + chunk(b"data", b"d", pad) + chunk(b"LIST", b"INFO" * 20)
            self.check(wav(chunks, 8, 1, 1), np.frombuffer(b"abcd", "u1"))

    def test_what_is_not_read_is_reported(self) -> None:
        whole = wav(chunk(b"data", self.x.tobytes()))
        self.check(whole + whole, self.x, f"left out {len(whole)} spare bytes")
        self.check(wav(chunk(b"data", self.x.tobytes()) + b"\xff" * 400), self.x, "left out 400 spare bytes")
        self.check(wav(chunk(b"data", self.x.tobytes()) * 2)[:-400], np.r_[self.x, self.x[:500]], "is cut off")
        self.check(wav(chunk(b"data", self.x.tobytes()) + chunk(b"LIST", bytes(99)))[:-50], self.x)

    def test_a_pipe_goes_on_past_a_wrapped_length(self) -> None:
        samples = np.resize(self.x, (5 << 20, 2))
        content = wav(chunk(b"data", samples[:24].tobytes())) + samples[24:].tobytes()
        self.assert_same(self.read(content, "narrow"), samples)
        self.assertIn("is longer than its header says", self.messages)

    def test_block_alignment(self) -> None:
        wide = self.x.astype("i4") * 255
        for stored, bits, expected, notice in [
            (wide, 24, wide << 8, "low 3 bytes"),
            (wide & 0xFFFFFF, 24, wide << 8, "low 3 bytes"),
            (wide << 8, 24, wide << 8, ""),
            (self.x.astype("i4"), 16, self.x.astype("i4") << 16, "low 2 bytes"),
            (np.float32(self.x / 32768), 24, np.float32(self.x / 32768), "floating-point"),
        ]:
            self.check(wav(chunk(b"data", stored.tobytes()), bits, 8), expected, notice)
        self.check(wav(chunk(b"data", self.x.tobytes()), 16, 2), self.x, "block alignment of 2")
        self.assert_refused(wav(chunk(b"data", bytes(1 << 16) + (wide << 8).tobytes()), 24, 8), "do not stay")
        self.assert_refused(wav(chunk(b"data", self.x.tobytes()), 16, 6), "frames of 6 bytes")

    def test_the_centre_frequency(self) -> None:
        binary = struct.pack("<8H", 2020, 1, 3, 1, 12, 0, 0, 0) * 2 + struct.pack("<II", 7_100_000, 48000) + bytes(124)
        for body in (binary, '<?xml version="1.0"?><Definition RadioCenterFreq="7100000"/>'.encode("utf-16-le")):
            data = self.copy(wav(chunk(b"auxi", body) + chunk(b"data", self.x.tobytes())), "out.sigmf-data", "iq")
            captures = json.loads(data.with_suffix(".sigmf-meta").read_text())["captures"]
            self.assertEqual(captures[0]["core:frequency"], 7.1e6)


class Writing(Case):
    def written(self, array):
        np.save(self.folder / "in.npy", array)
        return self.copy(self.folder / "in.npy", "out.wav", "rate=48000")

    def test_scipy_and_libsndfile_open_it(self):
        for code in ("u1", "i2", "i4", "f4", "f8"):
            for shape in ((101,), (101, 3)):
                array = self.random.uniform(0, 1 if code[0] == "f" else 200, shape).astype(code)
                with self.subTest(code=code, shape=shape), warnings.catch_warnings():
                    warnings.simplefilter("error")
                    rate, samples = wavfile.read(self.written(array))
                    self.assertEqual((rate, self.messages), (48000, ""))
                    self.assert_same(samples, array)
                    self.assertEqual(sndfile_read(self.folder / "out.wav").shape, shape)

    @needs_sox
    def test_sox_opens_it(self):
        array = self.random.integers(-30000, 30000, (99, 2), dtype="i2")
        for given in (array, array / np.float32(32768), (array / 32768).view("c16")[:, 0]):
            self.assertEqual(sox("-D", self.written(given), "-t", "s16", "-"), array.tobytes())

    def test_clipping_is_reported(self):
        self.written(np.float32([1, -1, 1.5, -7]))
        self.assertIn("2 values beyond full scale", self.messages)

    def test_a_rate_is_needed(self):
        self.assert_refused(b"1234", "give --rate", "type=i16", output="out.wav", status=2)

    def test_an_input_can_be_replaced_by_its_own_output(self):
        path = self.written(np.int16([1, 2, 3]))
        os.chmod(path, 0o640)
        self.assert_same(wavfile.read(self.copy(path, path.name))[1], np.int16([1, 2, 3]))
        self.assertEqual(path.stat().st_mode & 0o777, 0o640)


if __name__ == "__main__":
    unittest.main()
