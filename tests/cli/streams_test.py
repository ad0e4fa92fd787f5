"""Many files as one stream, ranges, axes and shapes, and compressed outputs."""

import functools
import gzip
import io
import json
import resource
import wave

import numpy as np
from cli_case import Case, main


def as_npy(array):
    saved = io.BytesIO()
    np.save(saved, array)
    return saved.getvalue()


def as_wav(array, rate=8000):
    saved = io.BytesIO()
    with wave.open(saved, "wb") as sound:
        sound.setparams((array.shape[1], 2, rate, 0, "NONE", ""))
        sound.writeframes(array.tobytes())
    return saved.getvalue()


def as_csv(array):
    return "a,b,c\n" + "".join(",".join(map(str, row)) + "\n" for row in array)


class ManyFiles(Case):
    def test_any_range_of_every_format_in_numerical_order(self):
        x = self.noise((300, 3), "i2")
        for extension, encode, expected, flags in [
            ("npy", as_npy, x, ""),
            ("npy.gz", lambda part: gzip.compress(as_npy(part)), x, ""),
            ("i16", np.ndarray.tobytes, x, "--channels 3"),
            ("i16.gz", lambda part: gzip.compress(part.tobytes()), x.reshape(-1, 3, 1), "--shape 3,1"),
            ("wav", as_wav, x / np.float32(32768), ""),
            ("csv", as_csv, x.astype("f8"), ""),
        ]:
            cuts = np.sort(self.random.integers(0, len(x), 24))
            for number, part in enumerate(np.split(x, [0, *cuts]), 88):
                self.write(f"part_{number}.{extension}", encode(part))
            start, stop = np.sort(self.random.integers(0, len(x), 2))
            for span in (slice(None), slice(start, stop), slice(start, None), slice(None, stop)):
                text = ":".join("" if end is None else str(end) for end in (span.start, span.stop))
                with self.subTest(extension, span=span):
                    found = self.result(f"convert part_*.{extension} {flags} --range {text} --chunk 17")
                    self.assert_same(found, expected[span])
                    self.assertNotIn("gap", self.messages)

    def test_members_frames_and_recordings(self):
        frames = self.noise((3, 4, 5), "u2")
        for number, frame in enumerate(frames):
            np.savez(self.folder / f"z{number}", frames=frame[np.newaxis], other=[1])
            self.save(**{f"f{number}": frame})
            self.write(f"r{number}.sigmf-data", frame.astype("f4").tobytes())
            self.write(f"r{number}.sigmf-meta", json.dumps({"global": {"core:datatype": "rf32_le"}}))
        self.assert_same(self.result("convert z*.npz:frames"), frames)
        self.assert_same(self.result("convert f[0-9].npy --shape 4,5"), frames)
        self.assert_same(self.result("convert f?.npy --axis 1"), frames.transpose(0, 2, 1).reshape(15, 4))
        self.assert_same(self.result("convert r?.*"), frames.astype("f4").ravel())
        self.write("f[0-9].npy", as_npy(frames[0]))
        self.assert_same(self.result("convert f[0-9].npy"), frames[0])

    def test_many_files_need_few_descriptors(self):
        x = self.noise((1500, 2), "f4")
        for number, row in enumerate(x):
            self.write(f"{number}.f32", row.tobytes())
        few = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (32, 32))
        self.assert_same(self.result("convert *.f32 --channels 2 --chunk 9 --threads 16", preexec_fn=few), x)

    def test_a_gap_in_the_numbers_gets_a_notice(self):
        for prefix, numbers, gap in [
            ("a", (1, 2, 4, 5, 9), "between a2.npy and a4.npy, and 1 later one"),
            ("b", (1, 3), "between b1.npy and b3.npy"),
            ("c", (0, 100, 200), None),
            ("d", ("1_1", "1_2", "2_1", "2_2"), None),
            ("e", ("009", "10", "011"), None),
        ]:
            self.save(**{f"{prefix}{name}": np.int8([at]) for at, name in enumerate(numbers)})
            self.assert_same(self.result(f"convert {prefix}*.npy"), np.arange(len(numbers), dtype="i1"))
            self.assertIn(gap, self.messages) if gap else self.assertNotIn("gap", self.messages)

    def test_what_is_no_stream_is_refused(self):
        self.save(t1=np.int16([1]), t2=np.int32([1]), s1=np.ones((2, 3)), s2=np.ones((2, 4)), x=np.arange(5))
        self.write("r1.wav", as_wav(np.int16([[1]])))
        self.write("r2.wav", as_wav(np.int16([[1]]), 9000))
        for name, content in {"o1.i16": b"abc", "o2.i16": b"d", "p1.bin": b"ab", "p1.meta": b"cd"}.items():
            self.write(name, content)
        self.write("c1.csv", "a,b\n1,2\n3,4\n")
        self.write("c2.csv", "b,a\n6,5\n8,7\n")
        self.write("x.u8.gz", gzip.compress(bytes(5)))
        for line, status, *causes in [
            ("t*.npy", 1, "t2.npy: holds i32, but t1.npy holds i16"),
            ("s*.npy", 1, "s2.npy", "(4,)", "(3,)"),
            ("r*.wav", 1, "r2.wav", "9000 Hz", "8000 Hz"),
            ("o*.i16", 1, "o1.i16", "another file follows"),
            ("c*.csv", 1, "c2.csv: has 'b' as channel 1, but c1.csv has it as channel 2"),
            ("p1* --type u8", 2, "p1.bin and p1.meta"),
            ("none*.npy", 1, "matches nothing"),
            ("t1.npy t2.npy", 2, "a pattern in quotes"),
            ("x.npy --range 6:", 2, "only 5 items"),
            ("x.u8.gz --range 6:", 1, "only 5 items"),
            ("x.npy --range 3:2", 2, "--range"),
            ("x.npy --range 3", 2, "no range"),
            ("x.npy --axis 1", 2, "1 dimension"),
            ("s1.npy --shape 2,2", 2, "(3), not the (2, 2)"),
            ("p1.bin --type u8 --shape 64k,64k", 2, "--shape"),
            ("p1.bin --type u8 --shape 2 --channels 3", 2, "--channels"),
            ("x.npy --compress zstd", 2, ".zarr"),
        ]:
            with self.subTest(line):
                self.assert_refused(f"convert {line} -o out.npy", status, *causes)
        self.assert_same(self.result("convert c*.csv --column a"), [1.0, 3, 5, 7])
        self.assert_refused("convert s[1].npy -o s1.npy", 2, "is also an input")
        for name in ("x.npy", "x.u8.gz"):
            self.assertEqual(len(self.result(f"convert {name} --range 2:9")), 3)
            self.assertIn("ends early, as there are only 5 items", self.messages)


class Axes(Case):
    def test_any_axis_is_the_stream(self):
        for _ in range(6):
            shape = tuple(self.random.choice([1, 2, 7, 70], self.random.integers(2, 4)))
            x, axis = self.noise(shape, self.random.choice(["u1", ">i2", "c8"])), self.random.integers(-2, len(shape))
            self.save(c=x, f=np.asfortranarray(x))
            expected = np.moveaxis(x, axis, 0)
            with self.subTest(shape=shape, axis=axis):
                self.assert_same(self.result(f"convert c.npy --axis {axis} --chunk 3"), expected)
                self.assert_same(self.result(f"convert f.npy --axis {axis} --range 1:"), expected[1:])
                self.assert_same(self.result(f"convert - --axis {axis}", stdin=self.read("c.npy")), expected)
        self.assert_same(self.result("convert - --axis 1", stdin=b"1 2 3\n4 5 6\n"), [[1.0, 4], [2, 5], [3, 6]])

    def test_raw_frames_from_a_file_or_a_pipe(self):
        frames = np.zeros((5, 3, 4), "u2")
        frames[3, 1, 2] = 9
        self.write("frames.u16", frames.tobytes())
        for source in ("frames.u16", "- --type u16"):
            self.assert_same(self.result(f"convert {source} --shape 3,4", stdin=frames.tobytes()), frames)
            found = self.result(f"hits {source} --shape 3,4 --threshold 1 --range 1:", stdin=frames.tobytes())
            self.assert_same(found, [[2.0, 1, 2, 9]])
        self.assert_same(self.result("convert frames.u16 --shape 3,4 --axis 2"), np.moveaxis(frames, 2, 0))


class Outputs(Case):
    def test_tables_and_reports_are_compressed_too(self):
        self.save(x=np.float32([0, 3, 3, 0]))
        for extension in ("csv", "json", "npy"):
            self.job(f"pulses x.npy --threshold 1 -o plain.{extension}")
            self.job(f"pulses x.npy --threshold 1 -o packed.{extension}.gz --report report.json.gz")
            self.assertEqual(gzip.decompress(self.read(f"packed.{extension}.gz")), self.read(f"plain.{extension}"))
        self.assertEqual(json.loads(gzip.decompress(self.read("report.json.gz")))["items"], 4)

    def test_stats_of_large_integers_are_exact(self):
        for dtype, centre in (("i8", 1_700_000_000 * 10**9), ("i8", 100 - 2**63), ("u8", 2**64 - 101), ("i8", 0)):
            steps = self.random.integers(-100, 100, (3000, 2))
            self.save(x=(steps.astype(object) + centre).astype(dtype))
            for flags in ("--chunk 700", "--device simulated"):
                for found, column in zip(
                    json.loads(self.job(f"stats x.npy {flags}"))["channels"], steps.T, strict=True
                ):
                    self.assertEqual((found["min"] - centre, found["max"] - centre), (column.min(), column.max()))
                    moments = [centre + column.mean(), column.var()]
                    np.testing.assert_allclose([float(found["mean"]), found["variance"]], moments, 1e-12)
        self.assertIsNone(json.loads(self.job("stats x.npy --range :0"))["channels"][0]["min"])

    def test_a_spectrum_beyond_float32_is_float64(self):
        x = self.noise(4096, "f4")
        self.save(x=x)
        usual = self.result("spectrum x.npy --fft 64 --double")
        for scale in (2.0**-75, 2.0**70):
            self.write("y.npy.gz", gzip.compress(as_npy(x * np.float32(scale))))
            self.save(y=x * np.float32(scale))
            for name in ("y.npy", "y.npy.gz"):
                self.assert_close(self.result(f"spectrum {name} --fft 64") / scale**2, usual)
                self.assertIn("float64", self.messages)
            for flags, piped in (("", self.read("y.npy")), ("--type f32", (x * np.float32(scale)).tobytes())):
                self.assert_close(self.result(f"spectrum - --fft 64 {flags}", stdin=piped) / scale**2, usual)
        for name in ("x.npy", "-"):
            found = self.result(f"spectrum {name} --fft 64", stdin=self.read("x.npy"))
            self.assertEqual(found.dtype, "f4")
            self.assert_close(found, usual)

    def test_tiny_samples_after_a_silence_never_give_zeros(self):
        x = np.concatenate([np.zeros(100_000, "f4"), self.noise(50_000, "f4")])
        self.save(x=x)
        line = "spectrum - --type f32 --fft 64"
        self.assert_close(self.result(line, stdin=x.tobytes()), self.result("spectrum x.npy --fft 64"))
        self.assertFalse(self.result(line, stdin=bytes(4000)).any())
        for silence in range(100_000, 116_384, 4096):
            fading_in = np.concatenate([x[:1].repeat(silence), np.full(32_767, 1e-20, "f4"), x[-5000:]])
            self.assertTrue(self.result(line, stdin=fading_in.tobytes()).all())
        for length in (101_000, len(x)):
            tiny = (x[:length] * np.float32(2.0**-75)).tobytes()
            self.assert_refused(f"{line} -o tiny.npy", 1, "so small", "--double", stdin=tiny)


if __name__ == "__main__":
    main()
