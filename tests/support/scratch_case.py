"""What the tests that run a program on files have in common."""

import shutil
import tempfile
import unittest
from pathlib import Path

import numpy as np


class ScratchCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.random = np.random.default_rng(1)
        self.messages = ""
