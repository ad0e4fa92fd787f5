"""What the command line's tests share: a scratch folder to run in, and ways to start and watch the program."""

import os
import re
import subprocess
import sys
import threading
import time
import unittest
from pathlib import Path

import numpy as np
from scratch_case import ScratchCase

BIN = Path(os.environ["SLUICE_BIN"]).resolve()
DATA = Path(os.environ.get("SLUICE_TEST_DATA", "")).resolve()
ON_GPU = os.environ.get("SLUICE_TEST_DEVICE") == "cuda"
PATIENCE_SECONDS = 60


def has_gpu():
    return b"takes cuda" in subprocess.run([BIN / "sluice", "devices"], capture_output=True, check=True).stdout


def main(needs=True, why=""):
    """Exit status 77 lists the whole file as skipped."""
    if not needs:
        print("skipped:", why)
        sys.exit(77)
    unittest.main()


def words(line):
    return line.split() if isinstance(line, str) else [str(word) for word in line]


class Case(ScratchCase):
    device = "cpu"

    def noise(self, shape, dtype):
        """Integers cover their whole range."""
        dtype = np.dtype(dtype)
        if dtype.kind in "iu":
            limits, native = np.iinfo(dtype), dtype.newbyteorder("=")
            return self.random.integers(limits.min, limits.max, shape, native, endpoint=True).astype(dtype)
        values = self.random.standard_normal(shape)
        return np.asarray(values + 1j * self.random.standard_normal(shape) if dtype.kind == "c" else values, dtype)

    def save(self, **arrays):
        for name, array in arrays.items():
            np.save(self.folder / name, array)

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else bytes(content))

    def read(self, name):
        return (self.folder / name).read_bytes()

    def load(self, name):
        return np.load(self.folder / name)

    def files(self):
        return sorted(os.listdir(self.folder))

    def execute(self, command, status=0, stdin=b"", **options):
        """Returns standard output, and keeps standard error in `messages`."""
        options.setdefault("stdout", subprocess.PIPE)
        done = subprocess.run(
            command,
            input=stdin,
            stderr=subprocess.PIPE,
            cwd=self.folder,
            timeout=PATIENCE_SECONDS,
            check=False,
            **options,
        )
        self.messages = done.stderr.decode()
        self.assertEqual(done.returncode, status, f"{command}\n{self.messages}")
        return done.stdout

    def sluice(self, line, **options):
        return self.execute([BIN / "sluice", *words(line)], **options)

    def run_command(self, line):
        return [BIN / "sluice", "run", "--device", self.device, *words(line)]

    def job(self, line, **options):
        return self.execute(self.run_command(line), **options)

    def result(self, line, **options):
        self.job([*words(line), "-o", "result.npy"], **options)
        return self.load("result.npy")

    def spawn(self, command, **options):
        """A process that ends with the test at the latest."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, cwd=self.folder, bufsize=0, **{**pipes, **options})
        watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
        watchdog.start()
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        self.addCleanup(watchdog.cancel)
        return process

    def start(self, line, **options):
        return self.spawn(self.run_command(line), **options)

    def port_of(self, process):
        """Waits for the line that announces a socket."""
        for line in process.stderr:
            if found := re.search(rb" on [a-z-]+://.*:(\d+)$", line):
                return int(found[1])
        return self.fail("it never listened")

    def take(self, process, count):
        """Waits for that many bytes of its standard output, or for their end."""
        data = b""
        while len(data) < count and (piece := process.stdout.read(count - len(data))):
            data += piece
        return data

    def finish(self, process, status=0):
        self.messages = process.stderr.read().decode()
        self.assertEqual(process.wait(), status, self.messages)

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), deadline, "waited in vain")
            time.sleep(0.005)

    def wait_until_busy(self, pid):
        """Until the process has read more than starting takes."""
        self.wait_until(lambda: int(Path(f"/proc/{pid}/io").read_text().split()[1]) > 16 << 20)

    def endless_file(self, name):
        """64 GiB of zeros that take no room."""
        with open(self.folder / name, "wb") as file:
            file.truncate(64 << 30)

    def assert_same(self, actual, expected):
        expected = np.asarray(expected)
        self.assertEqual((actual.shape, actual.dtype), (expected.shape, expected.dtype.newbyteorder("=")))
        self.assertTrue(np.array_equal(actual, expected, equal_nan=True), f"{actual}\nis not\n{expected}")

    def assert_close(self, actual, expected, within=2e-5):
        self.assertEqual(actual.shape, expected.shape)
        self.assertLessEqual(np.linalg.norm(actual - expected), within * np.linalg.norm(expected))

    def assert_refused(self, line, status, *causes, **options):
        """It fails with a message that names each cause, and leaves the folder as it was."""
        before = self.files()
        self.job(line, status=status, **options)
        for cause in causes:
            self.assertIn(cause, self.messages)
        self.assertEqual(self.files(), before)
