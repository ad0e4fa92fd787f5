"""What the file-format tests share: a scratch folder, the copying program and libsndfile."""

import ctypes
import ctypes.util
import os
import shutil
import struct
import subprocess
import unittest
from pathlib import Path

import numpy as np
from scratch_case import ScratchCase

COPY = Path(os.environ["SLUICE_BIN"]) / "test-io-copy"


class SoundInfo(ctypes.Structure):
    _fields_ = [("frames", ctypes.c_int64)] + [
        (name, ctypes.c_int) for name in ("rate", "channels", "format", "sections", "seekable")
    ]


def open_sound(path, mode, info):
    library = ctypes.CDLL(ctypes.util.find_library("sndfile"))
    library.sf_open.restype = ctypes.c_void_p
    sound = library.sf_open(bytes(path), mode, ctypes.byref(info))
    assert sound, f"libsndfile cannot open {path}"
    return library, ctypes.c_void_p(sound)


def sndfile_read(path):
    info = SoundInfo()
    library, sound = open_sound(path, 0x10, info)
    samples = np.zeros((info.frames, info.channels))
    frames = library.sf_readf_double(sound, samples.ctypes, ctypes.c_int64(info.frames))
    library.sf_close(sound)
    return samples[:frames, 0] if info.channels == 1 else samples[:frames]


def sndfile_write(path, samples, sound_format):
    info = SoundInfo(0, 8000, samples.shape[1], sound_format)
    library, sound = open_sound(path, 0x20, info)
    library.sf_writef_double(sound, samples.ctypes, ctypes.c_int64(len(samples)))
    library.sf_close(sound)


def chunk(name: bytes, body: bytes, pad: bytes = b"\0") -> bytes:
    return name + struct.pack("<I", len(body)) + body + (pad if len(body) % 2 else b"")


def wav(chunks: bytes, bits: int = 16, frame_bytes: int = 4, channels: int = 2) -> bytes:
    form = struct.pack("<HHIIHH", 1, channels, 48000, 48000 * frame_bytes, frame_bytes, bits)
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", form) + chunks, b"")


def sox(*arguments, stdin=None):
    return subprocess.run(["sox", *map(str, arguments)], input=stdin, capture_output=True, check=True).stdout


needs_sox = unittest.skipUnless(shutil.which("sox"), "needs SoX")


class Case(ScratchCase):
    def file(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def copy(self, source, output, *options, status=0):
        """`source` is a name, or bytes to send down a pipe."""
        piped = isinstance(source, bytes)
        done = subprocess.run(
            [COPY, "-" if piped else source, self.folder / output, *options],
            input=source if piped else b"",
            capture_output=True,
            timeout=60,
            check=False,
        )
        self.messages = done.stderr.decode()
        self.assertEqual(done.returncode, status, self.messages)
        return self.folder / output

    def read(self, source, *options):
        return np.load(self.copy(source, "read.npy", *options))

    def assert_same(self, actual, expected):
        expected = np.asarray(expected)
        self.assertEqual((actual.shape, actual.dtype), (expected.shape, expected.dtype.newbyteorder("=")))
        np.testing.assert_array_equal(actual, expected)

    def assert_refused(self, source, cause, *options, status=1, output="refused.npy"):
        self.assertFalse(self.copy(source, output, *options, status=status).exists())
        self.assertIn(cause, self.messages)
        self.assertTrue(self.messages.startswith(("standard input: ", str(self.folder))), self.messages)
