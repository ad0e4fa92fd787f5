"""Every ready pipeline, through the program, against NumPy and SciPy."""

import io
import json

import numpy as np
import references
from cli_case import Case, main
from scipy.io import wavfile

CHAIN = "chain A.npy B.npy D.npy"
SIGNALS = [("f4", ()), ("f8", (3,)), ("c8", (2,)), ("c16", ()), ("i2", (2,)), ("u1", ())]


class Chain(Case):
    def check(self, shape, types, flags=""):
        a, b, d = (self.noise(shape, dtype) for dtype in types)
        self.save(A=a, B=b, D=d)
        with self.subTest(shape=shape, types=types, flags=flags):
            self.assert_same(self.result(f"{CHAIN} {flags}"), np.add(np.add([a], [b]), [d])[0])

    def test_each_type(self):
        for dtype in ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "c8", "c16"]:
            self.check(1001, [dtype] * 3, "--chunk 300")

    def test_mixed_types(self):
        for types in [
            "i1 u1 i1",
            "u1 u1 f4",
            "i2 f4 f8",
            "i4 f4 f4",
            "i8 u8 i1",
            "f8 c8 i2",
            "u4 i4 c8",
            ">f4 <f4 >i2",
        ]:
            self.check(1001, types.split())
            self.check(1001, types.split(), "--no-fuse")

    def test_shapes(self):
        for shape in [(), (0,), (1,), (0, 3), (50, 1), (17, 3), (4, 5, 6), (2, 70_000)]:
            self.check(shape, ["f4"] * 3)

    def test_schedules(self):
        for flags in ["--chunk 1", "--chunk 1k --slots 3 --threads 2", "--chunk 1025 --streams 32", "--memory 1M"]:
            self.check(1024, ["f4"] * 3, flags)
            self.check(1024, ["f4"] * 3, f"{flags} --device simulated --timeout 1m")

    def test_raw_files_with_spare_bytes(self):
        raw = self.noise(9268, "f4")
        self.write("in.dat", raw.tobytes() + b"abc")
        self.assertEqual(self.job("chain in.dat in.dat in.dat --type f32 -o -"), ((raw + raw) + raw).tobytes())
        self.assertIn("3 spare bytes", self.messages)


class Convert(Case):
    def test_input_flags(self):
        raw = self.noise((100, 2), "i2")
        self.write("in.dat", b"header" + raw.astype(">i2").tobytes())
        self.assert_same(self.result("convert in.dat --type ri16_be --skip 6 --channels 2"), raw)
        paired = np.complex64((raw[:, 0] + 1j * raw[:, 1]) / 32768)
        self.assert_same(self.result("convert in.dat --type ri16_be --skip 6 --iq"), paired)
        self.write("in.csv", "volts,amps\n1,2\n3,4\n")
        self.assert_same(self.result("convert in.csv --column amps"), [2.0, 4.0])

    def test_output_formats(self):
        x = self.noise((50, 2), "f4") / 8
        self.save(x=x)
        for name in ["out.wav", "out.csv", "out.json", "out.sigmf-data", "out.raw"]:
            self.job(f"convert x.npy --rate 44.1k -o {name}")
        rate, samples = wavfile.read(self.folder / "out.wav")
        self.assertEqual(rate, 44100)
        self.assert_same(samples, x)
        self.assert_same(np.loadtxt(self.folder / "out.csv", np.float32, delimiter=","), x)
        self.assert_same(np.float32(json.loads(self.read("out.json"))), x)
        self.assertEqual((self.read("out.sigmf-data"), self.read("out.raw")), (x.tobytes(), x.tobytes()))
        self.assertEqual(json.loads(self.read("out.sigmf-meta"))["global"]["core:sample_rate"], 44100)


class Signals(Case):
    def each_signal(self):
        for dtype, channels in SIGNALS:
            x = self.noise((5003, *channels), dtype)
            self.save(x=x)
            yield x

    def assert_signal(self, actual, expected, x):
        narrow = np.complex64 if np.iscomplexobj(expected) else np.float32
        self.assertEqual(actual.dtype, expected.dtype if x.dtype in ("f8", "c16") else narrow)
        self.assert_close(actual, expected)

    def test_fir(self):
        taps = self.noise(33, "f8")
        np.savetxt(self.folder / "taps.txt", taps)
        for x in self.each_signal():
            result = self.result("fir x.npy --taps taps.txt --decimate 3 --chunk 1000")
            self.assert_signal(result, references.fir(x, taps, 3), x)

    def test_iir(self):
        sos = references.signal.butter(5, 0.1, output="sos")
        self.save(sos=sos)
        np.savetxt(self.folder / "one.txt", sos[1:2])
        for x in self.each_signal():
            result = self.result("iir x.npy --sos sos.npy --chunk 1000")
            self.assert_signal(result, references.signal.sosfilt(sos, references.wide(x), axis=0), x)
            result = self.result("iir x.npy --sos one.txt --zero-phase --chunk 1000")
            self.assert_signal(result, references.signal.sosfiltfilt(sos[1:2], references.wide(x), axis=0), x)

    def test_a_long_filter_takes_overlap_save_unless_that_would_delay_a_live_input(self):
        x, taps = np.resize(self.noise(10_007, "c8"), 50_000), self.noise(2000, "f8")
        self.save(x=x, taps=taps)
        self.assert_signal(self.result("fir x.npy --taps taps.npy --decimate 2"), references.fir(x, taps, 2), x)
        for source, in_blocks in [("x.npy", True), ("- --type cf32", False), ("- --type cf32 --rate 20e6", True)]:
            plan = self.sluice(f"explain fir {source} --taps taps.npy --device cpu", stdin=b"").decode()
            self.assertEqual("blocks of" in plan, in_blocks, plan)

    def test_taps_as_a_list_a_row_and_complex_numbers(self):
        x = self.noise(100, "f4")
        self.save(x=x, turning=[1, 1j, -1])
        self.write("row.txt", "0.5 -2 0.001\n")
        for taps, values in [
            ("0.5,-2,1e-3", [0.5, -2, 1e-3]),
            ("row.txt", [0.5, -2, 1e-3]),
            ("turning.npy", [1, 1j, -1]),
        ]:
            self.assert_signal(self.result(f"fir x.npy --taps {taps}"), references.fir(x, values), x)

    def test_spectrum(self):
        for x in self.each_signal():
            self.assert_signal(self.result("spectrum x.npy --fft 256 --chunk 1000"), references.spectrum(x, 256), x)
            result = self.result("spectrum x.npy --fft 99 --overlap 50 --window boxcar")
            self.assert_signal(result, references.spectrum(x, 99, 50, "boxcar"), x)

    def test_waterfall(self):
        for x in self.each_signal():
            result = self.result("spectrum x.npy --fft 64 --overlap 16 --average 10 --chunk 700")
            self.assert_signal(result, references.waterfall(x, 64, 16, 10), x)
            self.assertEqual(self.messages.count("'reduce_every' dropped"), 1)
            self.assertNotIn("partial row", self.messages)

    def test_stats(self):
        for x in self.each_signal():
            channels = json.loads(self.job("stats x.npy --chunk 1000"))["channels"]
            self.assertEqual(list(channels[0]), ["count", "nan_count", "min", "max", "mean", "variance"])
            np.testing.assert_allclose([list(each.values()) for each in channels], references.stats(x), 1e-9)

    def test_stats_that_are_not_finite(self):
        self.save(x=[[1, np.nan, np.inf], [np.nan, np.nan, 1], [3, np.nan, 2]])
        rows = [list(each.values()) for each in json.loads(self.job("stats x.npy"))["channels"]]
        self.assertEqual(rows, [[2, 1, 1, 3, 2, 1], [0, 3, None, None, None, None], [3, 0, 1, None, None, None]])
        self.job("stats x.npy -o stats.CSV")
        lines = self.read("stats.CSV").decode().splitlines()
        self.assertEqual(lines[:3], ["count,nan_count,min,max,mean,variance", "2,1,1,3,2,1", "0,3,nan,nan,nan,nan"])

    def test_pulses(self):
        for dtype, threshold in [("f4", 1), ("c16", 2.5), ("i1", 5000)]:
            x = self.noise(5003, dtype)
            x[-1] = 100
            self.save(x=x)
            text = self.job(f"pulses x.npy --threshold {threshold} --chunk 64")
            self.assertTrue(text.startswith(b"start,length,peak\n"))
            rows, expected = np.loadtxt(io.BytesIO(text), delimiter=",", skiprows=1), references.pulses(x, threshold)
            self.assert_same(rows[:, :2], expected[:, :2])
            self.assert_close(rows[:, 2], expected[:, 2])

    def test_pulses_as_json_and_none_at_all(self):
        self.save(x=[0.0, 2, 3, 0])
        for threshold, pulses in [(1, [{"start": 1, "length": 2, "peak": 9}]), (9, [])]:
            self.job(f"pulses x.npy --threshold {threshold} -o out.json")
            self.assertEqual(json.loads(self.read("out.json")), {"pulses": pulses})
        self.assertEqual(self.job("pulses x.npy --threshold 9"), b"start,length,peak\n")

    def test_fm(self):
        x = references.station(1.2e6, -250e3, 0.1)
        self.save(x=x)
        self.job("fm x.npy --rate 1.2M --shift -250k --audio-rate 32k --deemphasis 50us -o audio.wav")
        rate, audio = wavfile.read(self.folder / "audio.wav")
        self.assertEqual(rate, 32000)
        self.assertGreater(references.tone_over_rest_db(audio, rate), 50)
        self.assertAlmostEqual(audio[1000:].max(), 0.5 / np.hypot(1, 2 * np.pi * 1000 * 50e-6), delta=0.005)
        audio = self.result("fm x.npy --rate 1.2M --shift=-250e3 --deemphasis 0 --deviation 150k --bandwidth 180k")
        self.assertAlmostEqual(audio[1000:].max(), 0.25, delta=0.005)
        steps = self.result("fm x.npy --rate 1.2M --shift -250k --discriminator")
        self.assert_close(steps, references.discriminator(x, -250e3 / 1.2e6))

    def test_fm_recovers_from_samples_that_are_not_finite(self):
        carrier = np.exp(1j * np.pi / 4 * np.arange(4800))  # 30 kHz at 240 kS/s
        carrier[[100, 101, 2000]] = np.nan, complex(0, np.inf), -np.inf
        for dtype, flags in [("c8", "--chunk 99"), ("c16", "")]:
            self.save(x=carrier.astype(dtype))
            audio = self.result(f"fm x.npy --rate 240k {flags}")
            self.assertIn("NaN or infinity in 3 samples", self.messages)
            self.assertTrue(np.isfinite(audio).all())
            np.testing.assert_allclose(audio[-100:], 30 / 75, rtol=1e-3)


if __name__ == "__main__":
    main()
