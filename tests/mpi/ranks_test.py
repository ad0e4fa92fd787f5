"""sluice-mpi under a real mpirun, on this host alone. SLUICE_MPIRUN names the launcher."""

import os
import signal
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
import references
from cli_case import BIN, ON_GPU, Case, has_gpu, main, words


def launcher():
    """Keeps all traffic in shared memory and on loopback."""
    mpirun = os.environ.get("SLUICE_MPIRUN", "mpirun")
    if b"HYDRA" in subprocess.run([mpirun, "--version"], capture_output=True, check=True).stdout:
        return [mpirun, *words("-iface lo -hosts 127.0.0.1 -genv UCX_TLS self,sm")]
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    transport = "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
    return [mpirun, *as_root, *words(f"--oversubscribe --bind-to none {transport}")]


MPIRUN = launcher()
# MPI libraries keep memory until the process ends.
os.environ["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"


class OnRanks(Case):
    ranks = 3

    def member(self, ranks, line):
        return ["-n", str(ranks), BIN / "sluice-mpi", "run", "--device", self.device, *words(line)]

    def run_command(self, line):
        return [*MPIRUN, *self.member(self.ranks, line)]

    def check(self, jobs, flags):
        for line, expected, within in jobs:
            with self.subTest(line, ranks=self.ranks):
                self.assert_close(self.result(f"{line} {flags}"), expected, within)
                self.assertRegex(self.messages, rf"100,003 items on {self.device}.* with {self.ranks} rank")


class Ranks(OnRanks):
    def alone(self, line):
        return self.sluice(f"run {line} --device cpu")

    def test_every_pipeline_gives_the_single_process_answer(self):
        jobs = []
        for line, expected, within in references.splittable_jobs(self):
            self.alone(f"{line} -o alone.npy")
            self.assert_close(self.load("alone.npy"), expected, within)
            jobs.append((line, self.load("alone.npy"), within / 20))
        for self.ranks in [1, 2, 3, 5]:
            self.check(jobs, "--chunk 5000")
        self.assertEqual([name for name in self.files() if name.startswith(".")], [])

    def test_more_ranks_than_frames(self):
        x = np.float32([3, 4, 5, 6])
        self.save(x=x, empty=x[:0])
        self.ranks = 5
        self.assert_close(self.result("spectrum x.npy --fft 4"), references.spectrum(x, 4))
        self.assert_close(self.result("fir x.npy --taps 1,2,3 --decimate 2"), references.fir(x, [1, 2, 3], 2))
        self.assert_same(self.result("convert empty.npy"), x[:0])
        self.assertEqual(self.job("pulses x.npy --threshold 1"), b"start,length,peak\n0,4,36\n")

    @unittest.skipUnless((BIN / "test-mpi-gpus").exists(), "this build has no CUDA")
    def test_a_rank_opens_its_own_gpu_alone(self):
        lines = self.execute([*MPIRUN, "-n", "5", BIN / "test-mpi-gpus"]).decode().splitlines()
        self.assertEqual(sorted(lines), [f"rank {rank} opened {rank % 4}" for rank in range(5)])

    def test_what_the_last_rank_drops_is_reported_once(self):
        self.save(x=self.noise(1003, "f4"))
        self.result("spectrum x.npy --fft 10")
        self.assertEqual(self.messages.count("3 items left over"), 1)

    def test_outputs_that_pass_through_the_first_rank(self):
        self.save(x=self.noise((1001, 2), "f4"), long=self.noise(9_000_001, "f4"))
        for line, names in [
            ("x.npy -o {}.csv --plot {}.png", ["csv", "png"]),
            ("long.npy --rate 8k -o {}.wav", ["wav"]),
        ]:
            self.ranks = 3 if "csv" in names else 2
            self.alone("convert " + line.replace("{}", "alone"))
            self.job("convert " + line.replace("{}", "joint"))
            for name in names:
                self.assertTrue(self.read(f"joint.{name}") == self.read(f"alone.{name}"), name)

    def test_a_range_of_many_files_into_a_store(self):
        x = self.noise((1500, 1000), "i2")
        self.save(**{f"part_{number}": part for number, part in enumerate(np.split(x, 15))})
        for output in ("out.zarr", "out.h5", "out.npy.zst"):
            self.job(f"convert part_*.npy --range 7: -o {output}")
            self.alone(f"convert {output} -o alone.npy")
            self.assert_same(self.load("alone.npy"), x[7:])
        self.assertEqual([name for name in self.files() if "partial" in name], [])

    def test_what_cannot_be_split_is_refused_by_name(self):
        self.save(x=self.noise(1000, "c8"))
        self.write("x.csv", "1\n2\n")
        os.mkfifo(self.folder / "fifo")
        self.ranks = 2
        for line, cause in [
            ("fm x.npy --rate 1.2M", "emphasis"),
            ("convert fifo --type u8", "fifo: is a pipe"),
            ("convert x.csv", "x.csv: its format can only be read in order"),
        ]:
            self.assert_refused(f"{line} -o out.npy", 2, cause)
            self.assertEqual(self.messages.count("sluice: error"), 1)

    def test_one_rank_failing_ends_the_job(self):
        self.save(x=self.noise(1000, "f4"))
        self.write("out.npy", "older")
        healthy, failing = (self.member(1, f"convert {name} -o out.npy") for name in ("x.npy", "missing.npy"))
        self.execute([*MPIRUN, *healthy, ":", *failing], status=1)
        self.assertIn("rank 1: missing.npy", self.messages)
        self.assertEqual((self.files(), self.read("out.npy")), (["out.npy", "x.npy"], b"older"))
        self.assert_refused("convert x.npy -o /dev/full", 1, "No space")

    def test_a_signal_to_one_rank(self):
        self.endless_file("zeros.f32")
        pid_file = self.folder / "pid"
        for number in [signal.SIGTERM, signal.SIGKILL]:
            member = self.member(1, "fir zeros.f32 --taps 1,1 --decimate 1000 -o out.npy")
            recorded = [*member[:2], "sh", "-c", 'echo $$ >new && mv new pid && exec "$@"', "sh", *member[2:]]
            process = self.spawn([*MPIRUN, *member, ":", *recorded])
            self.wait_until(pid_file.exists)
            pid = int(pid_file.read_text())
            pid_file.unlink()
            self.wait_until_busy(pid)
            os.kill(pid, number)
            self.assertGreater(process.wait(), 0)
            self.assertNotIn("out.npy", self.files())
            if number == signal.SIGTERM:
                self.assertEqual(self.files(), ["zeros.f32"])

    def test_the_library(self):
        self.assertEqual(self.execute([*MPIRUN, "-n", "3", BIN / "test-mpi"]).count(b"SUCCESS"), 3)

    def test_the_example_in_the_help_runs(self):
        references.splittable_jobs(self)
        example = self.job("--help").decode().split("Example:")[1].split()
        self.assertEqual(example[:4], ["mpirun", "-n", "2", "sluice-mpi"])
        self.execute([*MPIRUN, "-n", "2", BIN / "sluice-mpi", *example[4:]])
        self.assert_same(self.load(example[-1]), (self.load("A.npy") + self.load("B.npy")) + self.load("D.npy"))


class SharedGpu(OnRanks):
    ranks = 2
    device = "cuda"

    @unittest.skipUnless(ON_GPU, "needs SLUICE_TEST_DEVICE=cuda")
    def test_two_ranks_share_it(self):
        jobs = references.splittable_jobs(self)
        self.check(jobs[1:], "--chunk 8k")
        self.check(jobs[:1], "--device auto")


if __name__ == "__main__":
    main(not ON_GPU or has_gpu(), "there is no GPU")
