"""CUDA's libraries, which load on demand, and the other libraries of a process, each in a Python of its own."""

import importlib.util
import itertools
import shutil
import subprocess
import sys
import textwrap
import unittest
from pathlib import Path

import numpy as np
import sluice
from package_case import DEVICE, DEVICES, ON_GPU, PackageCase, main
from sluice import _native

LOADED = """
def loaded():
    maps = open("/proc/self/maps").read()
    return [name for name in ("nvrtc", "cufft", "cublas") if f"/lib{name}.so" in maps]
"""
TRANSFORM = """
import numpy as np, sluice
def transform(device):
    x = sluice.input("x", "f4", 1009)
    rows = np.random.default_rng(1).random((3, 1009), "f4")
    found = sluice.Pipeline([x], [sluice.rfft(x * 2)]).run(rows, device=device)
    assert np.allclose(found, np.fft.rfft(rows * 2), atol=1e-2)
"""


def is_installed(name):
    return importlib.util.find_spec(name) is not None


class Libraries(PackageCase):
    def python(self, *parts):
        code = "\n".join(map(textwrap.dedent, parts))
        command = [sys.executable, "-c", code]
        ended = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=200, check=False)
        self.assertEqual(ended.returncode, 0, ended.stderr)
        return ended.stdout

    def test_the_cpu_needs_none_of_cudas_libraries(self):
        after = "import sys; transform('cpu'); print(loaded(), 'cuda.pathfinder' in sys.modules)"
        self.assertEqual(self.python(LOADED, TRANSFORM, after), "[] False\n")

    @unittest.skipUnless(_native.has_cuda, "this build has no CUDA")
    def test_nvidias_wheel_is_found_also_beside_another_major_version(self):
        shows = """
            import sluice
            sluice._native.missing_for_gpus()
            print(*{each for each in open("/proc/self/maps").read().split() if "/libnvrtc.so" in each})
        """
        installed = Path(self.python(shows).strip())
        major = installed.name.split(".")[2]
        folder = self.folder.resolve() / "nvidia" / ("cuda_nvrtc" if major == "12" else f"cu{major}") / "lib"
        folder.mkdir(parents=True)
        copy = shutil.copyfile(installed, folder / f"libnvrtc.so.{major}")
        in_site = f"import site; site.getsitepackages = lambda: [{str(self.folder)!r}]"
        another = """
            import types, cuda.pathfinder
            cuda.pathfinder.load_nvidia_dynamic_lib = lambda name: types.SimpleNamespace(abs_path=f"/lib{name}.so.1")
        """
        for before in (in_site, another):
            self.assertEqual(self.python(before, shows), f"{copy}\n")

    def test_the_module_says_why_there_is_no_gpu(self):
        lines = self.python("import os, runpy; os.environ['CUDA_VISIBLE_DEVICES'] = ''; runpy.run_module('sluice')")
        self.assertRegex(lines, r"devices: cpu, simulated\n.*(driver|without CUDA)")

    @unittest.skipUnless(ON_GPU, "it needs a GPU")
    def test_a_run_on_a_gpu_loads_only_what_it_calls(self):
        found = self.python(LOADED, TRANSFORM, "transform('cuda'); print(*loaded())").split()
        self.assertIn("cufft", found)
        self.assertNotIn("cublas", found)

    def test_other_libraries_work_whichever_is_imported_first(self):
        uses = {
            "sluice": TRANSFORM + f"transform({DEVICE!r})\n",
            "h5py": "import h5py\nwith h5py.File('x.h5', 'w', libver='earliest') as file: file['x'] = [1, 2, 3]\n",
            "torch": f"import torch\nassert torch.fft.rfft(torch.ones(8, device={DEVICES[0]!r}))[0] == 8",
            "cupy": "import cupy\n" + "assert round(cupy.fft.fft(cupy.ones(9) * 2)[0].item().real) == 18\n" * ON_GPU,
        }
        names = list(filter(is_installed, uses))
        read = "x = sluice.input('x', 'i8')\n"
        read += "assert sluice.Pipeline([x], [sluice.sum(x)]).run(sluice.open('x.h5')) == 6"
        for first in range(len(names)):
            order = names[first:] + names[:first]
            with self.subTest(order):
                self.python(*(uses[name] for name in itertools.chain(order, reversed(order))), read * ("h5py" in order))

    @unittest.skipUnless(is_installed("torch"), "PyTorch is not installed")
    def test_a_cpu_tensor_is_an_output_in_place(self):
        torch = importlib.import_module("torch")
        x = sluice.input("x", "f4", 2)
        tensor = torch.arange(8.0).reshape(4, 2)
        self.assertIs(sluice.Pipeline([x], [x * 2]).run(tensor, out=tensor, device=DEVICE), tensor)
        self.assert_same(np.float32(tensor.tolist()), np.arange(0, 16, 2, "f4").reshape(4, 2))


if __name__ == "__main__":
    main()
