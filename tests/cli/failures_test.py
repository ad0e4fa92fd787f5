"""Bad inputs and outputs: each names its cause, and loses nothing."""

import gzip
import os
import resource
import subprocess

import numpy as np
from cli_case import Case, main


class Failures(Case):
    def setUp(self):
        super().setUp()
        self.save(x=self.noise(10_000, "f4"), short=np.zeros(9), table=np.zeros((3, 3)))
        self.write("out.npy", "older")

    def tearDown(self):
        self.assertEqual(self.read("out.npy"), b"older")

    def test_bad_inputs(self):
        self.write("cut.npy", self.read("x.npy")[:-100])
        self.write("bad.csv", "1\n2\n" * 50_000 + "three\n")
        self.write("mystery.dat", bytes(range(256)))
        self.write("hole.csv", "0.25,,0.25\n")
        self.write("unstable.txt", "1 0 0 1 -2 0\n")
        self.save(infinite=[1, complex(0, np.inf)])
        self.write("crc.npy.gz", gzip.compress(self.read("x.npy"))[:-8] + bytes(8))
        os.mkdir(self.folder / "folder")
        for line, status, *causes in [
            ("convert missing.npy", 1, "missing.npy", "No such file"),
            ("convert folder", 1, "folder", "directory"),
            ("convert cut.npy", 1, "cut.npy", "cut off"),
            ("convert crc.npy.gz --chunk 1000", 1, "crc.npy.gz", "damaged"),
            ("convert bad.csv --chunk 100", 1, "bad.csv", "line 100001"),
            ("convert mystery.dat", 2, "mystery.dat", "--type"),
            ("chain x.npy short.npy x.npy", 1, "10000", "9", "B is short.npy"),
            ("chain short.npy table.npy short.npy", 1, "(3, 3)"),
            ("fir x.npy --taps missing.txt", 1, "missing.txt"),
            ("fir x.npy --taps table.npy", 1, "table.npy", "3 columns"),
            ("iir x.npy --sos table.npy", 1, "table.npy", "3 columns", "row of 6"),
            ("iir x.npy --sos unstable.txt", 1, "unstable.txt", "pole of magnitude 2"),
            ("fir x.npy --taps hole.csv", 1, "hole.csv: tap 2 of 3"),
            ("fir x.npy --taps infinite.npy", 1, "infinite.npy: tap 2 of 2"),
            ("fir x.npy --taps 1e300,1", 1, "tap 1 of 2 is too large"),
            ("fir x.npy --taps 1 --decimate 2G", 2, "--decimate"),
            ("spectrum x.npy --fft 16 --average 2G", 2, "--average"),
            ("spectrum x.npy --fft 64M", 1, "x.npy: the input has 10000 samples"),
            ("convert x.npy --threads 9999", 2, "--threads"),
            ("spectrum short.npy --fft 16", 1, "9 samples", "--fft"),
            ("spectrum x.npy --fft 16 --overlap 16", 2, "--overlap"),
            ("convert x.npy --chunk 1k --memory 1k", 2, "--memory"),
            ("convert x.npy --mode resident", 2, "resident"),
            ("convert x.npy --device cuda:99", 2, "cuda"),
        ]:
            with self.subTest(line):
                self.assert_refused(f"{line} -o out.npy", status, *causes)

    def test_pipes_that_end_early(self):
        self.assert_refused("convert - -o out.npy", 1, "standard input", stdin=self.read("x.npy")[:-100])
        self.assert_refused(
            "chain - x.npy x.npy --type f32 -o out.npy", 1, "equally long", "A is standard input", stdin=bytes(3)
        )
        self.assert_refused("spectrum - --type f32 --fft 16 -o out.npy", 1, "10 samples", stdin=bytes(40))

    def test_a_full_disk(self):
        for line in ["convert x.npy -o /dev/full", "stats x.npy -o /dev/full"]:
            self.assert_refused(line, 1, "/dev/full", "No space")
        for flag in ["--report", "--trace", "--plot"]:
            self.assert_refused(f"convert x.npy -o out.npy {flag} /dev/full", 1, "/dev/full", "No space")
        with open("/dev/full", "wb") as full:
            self.assert_refused("stats x.npy", 1, "standard output", "No space", stdout=full)
            self.sluice("explain stats x.npy --device cpu", status=1, stdout=full)

    def test_a_file_that_cannot_grow(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

        self.assert_refused("convert x.npy --chunk 100 -o out.npy", 1, "out.npy", "too large", preexec_fn=limit)

    def test_outputs_that_cannot_be_made(self):
        self.assert_refused("convert x.npy -o missing/out.npy", 1, "missing/out.npy")
        self.assert_refused("convert x.npy -o out.npy --report missing/r.json", 1, "missing/r.json")
        self.assert_refused("convert x.npy -o out.wav", 2, "--rate")
        self.assert_refused("stats x.npy -o out.wav", 2, "out.wav", ".json")
        self.assert_refused("stats x.npy --plot p.png", 2, "--plot")
        self.assert_refused("convert x.npy -o r.json --report ./r.json", 2, "two outputs")

    def test_an_extension_of_a_format_that_is_not_written(self):
        self.save(x=np.ones(10))
        for extension in ".npz", ".flac", ".npy.xz", ".tif.gz", ".h5.zst", ".gz.gz", ".parquet", ".txt":
            self.assert_refused(f"convert x.npy -o y{extension}", 2, "does not write")
        self.assert_refused("stats x.npy -o y.parquet", 2, "does not write")
        self.assert_refused("stats x.npy --report r.csv", 2, "does not write")
        self.assert_refused("convert x.npy -o y.npy --plot y.svg", 2, "PNG")

    def test_inputs_of_different_rates(self):
        self.save(x=np.ones(10, "f4"))
        for rate in 8000, 16000:
            self.job(f"convert x.npy --rate {rate} -o {rate}.wav")
        self.assert_refused("chain 8000.wav 16000.wav 8000.wav -o y.wav", 2, "8000 Hz", "16000 Hz")

    def test_a_tap_that_is_no_number(self):
        self.save(x=np.ones(10))
        self.write("taps.csv", "0.25,0.5,(0.25)\n")
        self.assert_refused("fir x.npy --taps taps.csv -o y.npy", 1, "(0.25)")

    def test_an_output_that_is_also_an_input(self):
        os.symlink("x.npy", self.folder / "link.npy")
        np.savez(self.folder / "both.npz", a=[1], b=[2])
        self.job("convert x.npy -o pair.sigmf-data")
        self.write("pair.sigmf-data.gz", gzip.compress(self.read("pair.sigmf-data")))
        before = {name: self.read(name) for name in self.files()}
        for line in [
            "chain x.npy x.npy x.npy -o x.npy",
            "stats link.npy -o ./x.npy",
            "convert x.npy -o new.npy --trace x.npy",
            "fir x.npy --taps short.npy -o short.npy",
            "convert both.npz:a -o both.npz",
            "convert pair -o pair.sigmf-data",
            "convert pair.sigmf-data.gz -o pair.sigmf-data",
            "convert pair.sigmf-meta -o pair.sigmf-data",
        ]:
            self.assert_refused(line, 2, "is also an input")
        self.assertEqual({name: self.read(name) for name in self.files()}, before)

    def test_closed_standard_descriptors_put_no_message_into_the_output(self):
        for closed in (">&- 2>&-", "<&- 2>&-", "<&- >&- 2>&-"):
            self.execute(
                ["sh", "-c", f'"$@" {closed}', "sh", *self.run_command("convert x.npy --type i16 -o copy.npy")]
            )
            self.assert_same(self.load("copy.npy"), self.load("x.npy"))
        self.execute(["sh", "-c", '"$@" >&-', "sh", *self.run_command("stats x.npy")], status=1)
        self.assertIn("standard output", self.messages)

    def test_an_output_that_is_a_mount_point(self):
        if subprocess.run(["unshare", "-m", "true"], capture_output=True, check=False).returncode != 0:
            self.skipTest("needs the right to mount")
        self.write("outside.npy", "x" * 100_000)
        script = 'mount --bind outside.npy out.npy && "$@"'
        self.execute(["unshare", "-m", "sh", "-c", script, "sh", *self.run_command("convert x.npy -o out.npy")])
        self.assertEqual(self.read("outside.npy")[-40_000:], self.load("x.npy").tobytes())
        self.assert_same(self.load("outside.npy"), self.load("x.npy"))
        self.assertEqual(self.files(), ["out.npy", "outside.npy", "short.npy", "table.npy", "x.npy"])

    def test_names_stay_text(self):
        odd = "a\x1b[31m\n{}%s"
        for line, status in [(["stats", odd], 1), ([odd], 2), (["stats", "x.npy", "--chunk", odd], 2)]:
            self.assert_refused(line, status, r"a\x1b[31m\x0a{}%s")
            self.assertEqual(self.messages.count("\n"), 1)
        for name in ["-x", "[a,b]", "stats", "two words"]:
            self.write(name, self.read("short.npy"))
            self.assertIn(b'"count": 9', self.job(["stats", "--", name]))


if __name__ == "__main__":
    main()
