"""--checkpoint: however a file job stops, the same command ends with the output of an unbroken run."""

import gzip
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
from cli_case import ON_GPU, Case, has_gpu, main

STORED = Path(__file__).resolve().parent / "stored"
SAVING = "--checkpoint job --checkpoint-every 0"
SMALL_JOB = f"fir x.npy --taps 1,2,3 --chunk 100 -o out.npy {SAVING}"
PARTIAL = "out.npy.job.partial"


class Checkpoints(Case):
    device = "cuda" if ON_GPU else "cpu"

    def setUp(self):
        super().setUp()
        self.x = np.arange(2000, dtype="i2") ** 2 % 101
        self.filtered = np.convolve(self.x, [1, 2, 3])[:2000].astype("f4")
        self.save(x=self.x)
        os.utime(self.folder / "x.npy", (1e9, 1e9))

    def contents(self):
        return {name: self.read(name) for name in self.files()}

    def position(self):
        return int(re.search(r"resuming from job, after ([\d,]+) item", self.messages)[1].replace(",", ""))

    def stop_at_a_full_disk(self, line=SMALL_JOB):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

        self.job(line, status=1, preexec_fn=limit)
        self.assertIn("job keeps the progress", self.messages)

    def assert_goes_on(self, line=SMALL_JOB):
        self.job(line)
        self.assertGreater(self.position(), 0)
        self.assert_same(self.load("out.npy"), self.filtered)
        self.assertEqual(self.files(), ["out.npy", "x.npy"])

    def assert_changes_nothing(self, line, status, *causes):
        before = self.contents()
        self.assert_refused(line, status, *causes)
        self.assertEqual(self.contents(), before)


class Stops(Checkpoints):
    def kill_until_done(self, line, seconds, is_whole):
        """Returns how often it was killed, and how often it then went on from a checkpoint."""
        kills = resumptions = 0
        while True:
            chunk = self.random.choice([3000, 4096, 7001])
            process = self.start(f"{line} --chunk {chunk} {SAVING}", stdout=subprocess.DEVNULL)
            time.sleep(self.random.uniform(0, seconds))
            process.kill()
            resumptions += b"resuming from job" in process.stderr.read()
            self.assertIn(process.wait(), (0, -signal.SIGKILL))
            is_whole(process.returncode == 0)
            if process.returncode == 0:
                return kills, resumptions
            kills += 1
            seconds *= 1.02  # However slow the machine has become, it ends.

    def test_sigkill_at_100_random_moments(self):
        self.save(a=self.noise(1_500_000, "i2"), b=self.noise(1_500_000, "f4"))
        self.write("c.cu8.gz", gzip.compress(self.noise(1_000_000, "u1").tobytes(), 1))
        inputs = self.files()
        jobs = [
            ("chain a.npy b.npy a.npy -o out.npy", ["out.npy"]),
            ("fir b.npy --taps 1,2,3,4 --decimate 3 --rate 8k -o out.wav", ["out.wav"]),
            ("pulses b.npy --threshold 4 -o out.csv", ["out.csv"]),
            ("spectrum a.npy --fft 100 --overlap 30 --average 1 -o out.npy", ["out.npy"]),
            ("convert c.cu8.gz -o out.sigmf-data", ["out.sigmf-data", "out.sigmf-meta"]),
        ]
        kills = resumptions = 0
        while kills < 100:
            for line, names in jobs:
                self.job(line)
                unbroken = {name: self.read(name) for name in names}
                start = time.monotonic()
                self.job(f"{line} --chunk 4096 {SAVING}")
                seconds = time.monotonic() - start
                for name in names:
                    os.remove(self.folder / name)

                def is_whole(ended, unbroken=unbroken, line=line):
                    for name, content in unbroken.items():
                        if ended or name in self.files():
                            self.assertTrue(self.read(name) == content, f"{line}: {name} differs")

                more = self.kill_until_done(line, 0.7 * seconds, is_whole)
                kills, resumptions = kills + more[0], resumptions + more[1]
                for name in names:
                    os.remove(self.folder / name)
                # A kill between the two calls that name any output leaves a hidden file.
                self.assertEqual([name for name in self.files() if not name.startswith(".sluice-")], inputs)
        self.assertGreater(resumptions, 10)

    def test_a_signal_keeps_the_progress_of_a_summary(self):
        self.endless_file("zeros.f32")
        positions = [0]
        for _ in range(3):
            before = self.read("job") if "job" in self.files() else None
            process = self.start(f"stats zeros.f32 {SAVING}")
            self.wait_until(lambda: "job" in self.files() and self.read("job") != before)  # noqa: B023
            process.send_signal(signal.SIGTERM)
            self.finish(process, 143)
            self.assertEqual(process.stdout.read(), b"")
            if before:
                self.assertGreater(self.position(), positions[-1])
                positions.append(self.position())


class Resuming(Checkpoints):
    def test_after_a_full_disk_with_another_schedule(self):
        self.write("out.npy", "older")
        os.chmod(self.folder / "out.npy", 0o640)
        self.stop_at_a_full_disk()
        self.assertEqual(self.read("out.npy"), b"older")
        self.assert_goes_on(f"{SMALL_JOB} --chunk 77 --device simulated")
        self.assertEqual((self.folder / "out.npy").stat().st_mode & 0o777, 0o640)

    def test_a_summary_and_a_picture(self):
        for line, name in ("stats x.npy -o out.json", "out.json"), ("convert x.npy -o /dev/null --plot p.png", "p.png"):
            self.job(f"{line} --chunk 100")
            unbroken = self.read(name)
            self.job(f"{line} --chunk 100 {SAVING} --report /dev/full", status=1)
            self.job(f"{line} --chunk 100 {SAVING}")
            self.assertGreater(self.position(), 0)
            self.assertEqual(self.read(name), unbroken)

    def test_a_run_that_died_after_naming_its_output(self):
        self.stop_at_a_full_disk()
        checkpoint = self.read("job")
        self.assert_goes_on()
        self.write("job", checkpoint)
        self.assert_goes_on()

    def test_a_file_of_each_version(self):
        for version in 1, 2:
            shutil.copy(STORED / f"job-{version}", self.folder / "job")
            shutil.copy(STORED / f"job-{version}.partial", self.folder / PARTIAL)
            self.assert_goes_on()

    def test_a_spectrum_whose_history_was_decoded_goes_on_twice(self):
        self.save(x=self.x.astype("i4"))
        os.utime(self.folder / "x.npy", (1e9, 1e9))
        spectrum = "spectrum x.npy --fft 16 --overlap 8 --average 2 --chunk 100"
        self.job(f"{spectrum} -o whole.npy")
        shutil.copy(STORED / "spectrum-2", self.folder / "job")
        shutil.copy(STORED / "spectrum-2.partial", self.folder / PARTIAL)
        self.stop_at_a_full_disk(f"{spectrum} -o out.npy {SAVING}")
        self.job(f"{spectrum} -o out.npy {SAVING}")
        self.assertGreater(self.position(), 0)
        np.testing.assert_allclose(self.load("out.npy"), self.load("whole.npy"), rtol=1e-4)

    def test_stats_of_integers_that_began_in_doubles(self):
        self.save(x=self.x.astype("i8"))
        os.utime(self.folder / "x.npy", (1e9, 1e9))
        shutil.copy(STORED / "integer-stats-2", self.folder / "job")
        (found,) = json.loads(self.job(f"stats x.npy {SAVING}"))["channels"]
        self.assertGreater(self.position(), 0)
        self.assertEqual((found["count"], found["max"]), (2000, self.x.max()))
        self.assertAlmostEqual(found["variance"], self.x.var())

    def test_changes_that_are_called_harmless(self):
        self.stop_at_a_full_disk()
        os.utime(self.folder / "x.npy", (2e9, 2e9))
        self.assert_changes_nothing(SMALL_JOB, 1, "x.npy: has changed", "--accept-changes")
        self.assert_goes_on(f"{SMALL_JOB} --taps 1.0,2,3 --accept-changes")

    def test_the_users_files_and_permissions_stay(self):
        own = {name: name.encode() for name in ("job.next", "job.partial", PARTIAL)}
        for name, content in own.items():
            self.write(name, content)
        (self.folder / "job").touch(0o600)
        self.stop_at_a_full_disk()
        self.assertEqual((self.folder / "job").stat().st_mode & 0o777, 0o600)
        self.job(SMALL_JOB)
        self.assertGreater(self.position(), 0)
        self.assert_same(self.load("out.npy"), self.filtered)
        self.assertEqual({name: self.read(name) for name in self.files() if not name.endswith(".npy")}, own)

    def test_a_faithful_copy_of_the_input(self):
        self.stop_at_a_full_disk()
        shutil.copy2(self.folder / "x.npy", self.folder / "copy")
        os.replace(self.folder / "copy", self.folder / "x.npy")
        self.assert_goes_on()


class Refusals(Checkpoints):
    def test_other_options(self):
        self.stop_at_a_full_disk()
        for flags, *causes in [
            ("--taps 1,2,4", "--taps 1,2,3", "--taps 1,2,4"),
            ("--decimate 2", "no --decimate"),
            ("--rate 8k", "--rate 8k"),
            ("-o other.npy", "--output out.npy"),
        ]:
            self.assert_changes_nothing(f"{SMALL_JOB} {flags}", 2, "job", *causes)
        self.assert_changes_nothing(f"stats x.npy -o out.npy {SAVING}", 2, "pipeline fir")
        self.assert_goes_on()

    def test_an_input_that_has_changed(self):
        self.stop_at_a_full_disk()
        for values, seconds in (self.x, 2e9), (self.x[:-1], 1e9), (np.where(self.x == 1, 2, self.x), 1e9):
            self.save(new=values)
            os.replace(self.folder / "new.npy", self.folder / "x.npy")
            os.utime(self.folder / "x.npy", (seconds, seconds))
            self.assert_changes_nothing(SMALL_JOB, 1, "x.npy: has changed", "job")

    def test_taps_that_have_changed(self):
        self.write("taps.txt", "1\n2\n3\n")
        self.stop_at_a_full_disk(f"{SMALL_JOB} --taps taps.txt")
        self.write("taps.txt", "1\n2\n4\n")
        self.assert_changes_nothing(f"{SMALL_JOB} --taps taps.txt", 1, "taps.txt: has changed")

    def test_a_partial_output_that_has_changed(self):
        self.stop_at_a_full_disk()
        partial = self.read(PARTIAL)
        for content in partial[:200], partial[:200] + b"!" + partial[201:]:
            self.write(PARTIAL, content)
            self.assert_changes_nothing(SMALL_JOB, 1, f"{PARTIAL}: has changed")
        os.remove(self.folder / PARTIAL)
        self.write("out.npy", "older")
        self.assert_changes_nothing(SMALL_JOB, 1, f"{PARTIAL}: is missing")

    def test_a_checkpoint_that_is_damaged_cut_newer_or_none(self):
        self.stop_at_a_full_disk()
        good = self.read("job")
        for content, cause in [
            *((good[:size], "cut off") for size in (3, 12, 16, 100, len(good) - 1)),
            *((good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :], "damaged") for at in (16, 150, len(good) - 20)),
            (good[:8] + b"\4" + good[9:], "version 4"),
            (b"somebody's notes", "is no checkpoint"),
        ]:
            self.write("job", content)
            self.assert_changes_nothing(SMALL_JOB, 1, "job: ", cause)

    def test_a_job_that_is_running(self):
        self.endless_file("zeros.f32")
        self.start(f"stats zeros.f32 {SAVING}")
        self.wait_until(lambda: "job" in self.files())
        self.job(f"stats zeros.f32 {SAVING}", status=1)
        self.assertIn("another process is running this job", self.messages)
        self.assertIn("job.partial", self.files())
        self.job(SMALL_JOB, status=1)
        self.assertIn("another process is running this job", self.messages)

    def test_wrong_usage_leaves_nothing(self):
        for line, status, cause in [
            (f"stats - --type f32 {SAVING}", 2, "--checkpoint is for files"),
            ("stats x.npy --checkpoint-every 1s", 2, "needs --checkpoint"),
            ("stats x.npy --checkpoint x.npy", 2, "is also an input"),
            ("stats x.npy -o job --checkpoint job", 2, "two outputs"),
            ("stats x.npy --checkpoint .", 2, "is not a file"),
            ("convert x.npy -o out.npy --checkpoint nowhere/job", 1, "nowhere/job"),
            (f"convert x.npy -o out.wav {SAVING}", 2, "--rate"),
            (f"convert x.npy -o out.npy --chunk 1k --memory 1k {SAVING}", 2, "--memory"),
        ]:
            self.assert_changes_nothing(line, status, cause)


if __name__ == "__main__":
    main(not ON_GPU or has_gpu(), "there is no GPU")
