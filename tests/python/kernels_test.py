"""What NVRTC makes of the kernels, which needs no GPU."""

import os
import unittest
from unittest import mock

import numpy as np
import sluice
from arithmetic_test import COMPLEX_EXACT, EXACT, ROUNDED, by_numpy, ufuncs
from package_case import NUMBERS, PackageCase, main
from sluice import _native

SMALL_KERNEL = 'extern "C" __global__ void kernel(int* to) { *to = 1; }'
GATHERS = """#include "sluice/kernels/stencil.cuh"
using namespace sluice::detail;
using values = plain_leaf<float>;
struct body {
  float operator()(sluice::gather_index at, long, item_values<float> item, bool) const { return item.values[at[0]]; }
  float operator()(sluice::neighbours<float> near) const { return near(-1) + near(1); }
};"""


def last_stage(signal):
    return signal._clock.handle


@unittest.skipUnless(_native.has_cuda, "this build has no NVRTC")
class Kernels(PackageCase):
    def assert_compiles(self, signal, kernels):
        names, _, code = _native.compile_stage(last_stage(signal), 90).partition(b"\0")
        self.assertEqual((len(names.split()), code[:4]), (kernels, b"\x7fELF"))

    def test_nvrtc_compiles_each_family_around_an_expression(self):
        x, key = sluice.input("x", "i2", (4, 256)), sluice.input("key", "u8")
        wide = x[1:] * np.arange(256, dtype="f4") + sluice.parameter(2, "f4")
        single = x[0, 0] + sluice.position(x)
        for signal, kernels in (
            (sluice.sum(wide), 3),
            (sluice.reduce_every(single * 1j, 5000, sluice.mean), 3),
            (sluice.reduce_axis(wide, 0, sluice.min), 2),
            (sluice.scan(single.astype("u1"), sluice.max), 5),
            (sluice.scan_by_key(key, wide, sluice.sum, capacity=9), 4),
            (sluice.reduce_by_key(sluice.record(a=key, b=key), single.astype("i2"), sluice.min, capacity=9), 2),
            (sluice.histogram(wide, 8, 0, 1), 1),
            (sluice.find(wide, wide > 1), 2),
            (x[single > 1], 2),
            (sluice.frames(single * 1j, np.hanning(8)), 1),
            (sluice.transpose(wide), 1),
            (sluice.argmax(single), 3),
            (sluice.runs(single, single > 1, sluice.mean), 3),
            (sluice.rolling(single, 5000, sluice.std), 4),
            (sluice.rolling(single * 1j, 3, sluice.sum), 1),
            (sluice.unframe(wide[0], overlap=5), 1),
            (sluice.unframe(wide[0] * 1j, overlap=5), 1),
            (sluice.snippets(x, x > 1, 2, 3), 2),
        ):
            with self.subTest(signal.name):
                self.assert_compiles(signal, kernels)

    def test_nvrtc_compiles_chains_around_transforms(self):
        x, response = sluice.input("x", "i2", 2), np.ones(129, "c8")
        bins = sluice.rfft(sluice.frames(x * np.float32([1, 2]), np.hanning(256)))
        delayed = sluice.irfft(bins * response + sluice.position(bins).astype("f4"))
        for signal, kernels in (
            (sluice.mean(abs(bins)), 2),
            (sluice.reduce_axis(delayed, -1, sluice.argmax), 1),
            (abs(bins)[:, 3:-9].max(1), 1),
            (sluice.channelize(x * np.complex64(1j), np.ones(256), 64), 1),
        ):
            with self.subTest(signal.name):
                self.assertIn(b"transformed_rows", _native.compile_stage(last_stage(signal), 90).partition(b"\0")[0])
                self.assert_compiles(signal, kernels)

    def test_nvrtc_compiles_the_kernels_that_only_cpp_uses(self):
        lists = ["gather_kernels<values, body, float, 0, 1>", "stencil_kernels<values, body, float>"]
        kernels = [f"{each}::at<{which}>()" for each, which in ((lists[0], 0), (lists[0], 1), (lists[1], 0))]
        self.assertEqual(_native.compile_kernels(GATHERS, kernels, 90).partition(b"\0")[2][:4], b"\x7fELF")

    def test_nvrtc_compiles_every_operation(self):
        for dtype in map(np.dtype, ("?", "i1", "u8", "f2", "f8", "c8")):
            names = COMPLEX_EXACT + ["absolute"] if dtype.kind == "c" else EXACT + ROUNDED * (dtype.kind == "f")
            functions = ufuncs(names) | {str(to): lambda a, b, to=to: abs(a).astype(to) for to in NUMBERS}
            a, b = sluice.input("a", dtype, (3, 1)), sluice.parameter([1, 0], dtype)
            fields = {name: functions[name](a, b) for name in by_numpy(functions, *np.ones((2, 1), dtype))}
            for signal in (sluice.record(**fields, position=sluice.position(a)), a.named("stored") == a):
                self.assert_compiles(signal.named("all"), 1)
        with self.assertRaisesRegex(sluice.Error, "undeclared"):
            _native.compile_kernels("int number = undeclared;", [], 90)

    def test_a_gpu_that_nvrtc_does_not_know_gets_ptx(self):
        self.assertIn(b".entry kernel", _native.compile_kernels(SMALL_KERNEL, [], 990))

    def test_kernels_are_kept_in_a_private_folder(self):
        self.enterContext(mock.patch.dict(os.environ, XDG_CACHE_HOME=str(self.folder)))
        code = _native.compile_kernels(SMALL_KERNEL, [], 90)
        (entry,) = (self.folder / "sluice").iterdir()
        self.assertEqual([each.stat().st_mode & 0o777 for each in (entry.parent, entry)], [0o700, 0o600])

        def is_used(content):
            entry.write_bytes(content)
            inode = entry.stat().st_ino
            self.assertEqual(_native.compile_kernels(SMALL_KERNEL, [], 90), code)
            return entry.stat().st_ino == inode and entry.read_bytes() == good

        good = entry.read_bytes()
        self.assertTrue(is_used(good))
        for damaged in (
            b"",
            good[:-1],
            good[:-99] + bytes([good[-99] ^ 1]) + good[-98:],
            good.replace(b"sm_90", b"sm_80"),
        ):
            self.assertFalse(is_used(damaged))
            self.assertEqual(entry.read_bytes(), good)
        entry.unlink()
        entry.parent.chmod(0o777)
        self.assertEqual(_native.compile_kernels(SMALL_KERNEL, [], 90), code)
        self.assertEqual(list(entry.parent.iterdir()), [])
        os.environ["XDG_CACHE_HOME"] = "/dev/null"
        self.assertEqual(_native.compile_kernels(SMALL_KERNEL, [], 90), code)


if __name__ == "__main__":
    main()
