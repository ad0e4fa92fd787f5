"""What these command lines share. SLUICE_BIN names the programs' folder; SLUICE_TEST_DEVICE=cuda takes the GPU."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np

BIN = Path(os.environ["SLUICE_BIN"]).resolve()
FILES = Path(__file__).resolve().parent / "files"
DEVICE = os.environ.get("SLUICE_TEST_DEVICE", "simulated")
PATIENCE_SECONDS = 120


def fir(x: np.ndarray, taps: list[float]) -> np.ndarray:
    return np.convolve(x, taps)[: len(x)]


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.x = np.float32(np.arange(4000) * 7919 % 17 - 8)
        np.save(self.folder / "x.npy", self.x)

    def execute(self, command: list[Any], status: int = 0, stdin: bytes = b"") -> bytes:
        """Returns standard output."""
        done = subprocess.run(
            command, input=stdin, capture_output=True, cwd=self.folder, timeout=PATIENCE_SECONDS, check=False
        )
        self.assertEqual(done.returncode, status, f"{command}\n{done.stdout[-2000:]!r}\n{done.stderr.decode()}")
        return done.stdout

    def line(self, text: str, status: int = 0, stdin: bytes = b"") -> bytes:
        program, *words = shlex.split(text)
        return self.execute([BIN / program, *words], status, stdin)

    def start(self, text: str) -> subprocess.Popen[bytes]:
        program, *words = shlex.split(text)
        pipe = subprocess.PIPE
        process = subprocess.Popen([BIN / program, *words], cwd=self.folder, stdin=pipe, stdout=pipe, stderr=pipe)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process: subprocess.Popen[bytes], status: int = 0) -> bytes:
        output, messages = process.communicate(timeout=PATIENCE_SECONDS)
        self.assertEqual(process.returncode, status, messages.decode())
        return output

    def load(self, name: str) -> Any:
        path = self.folder / name
        return np.load(path) if path.suffix == ".npy" else json.loads(path.read_text("utf-8"))

    def assert_same(self, found: np.ndarray, wanted: np.ndarray) -> None:
        self.assertEqual((found.dtype, found.shape, found.tolist()), (wanted.dtype, wanted.shape, wanted.tolist()))

    def assert_close(self, found: np.ndarray, wanted: np.ndarray) -> None:
        self.assertEqual(found.shape, wanted.shape)
        self.assertLessEqual(np.linalg.norm(found - wanted), 2e-5 * np.linalg.norm(wanted))

    def assert_keys(self, found: dict[str, Any], names: str) -> None:
        self.assertLessEqual(set(names.split()), set(found))


def main() -> None:
    if DEVICE == "cuda":
        probe = [BIN / "sluice", "explain", "stats", FILES / "samples.npy", "--device", "cuda"]
        if subprocess.run(probe, capture_output=True, check=False).returncode == 2:
            print("skipped: there is no GPU")
            sys.exit(77)
    unittest.main()
