"""`python -m sluice` lists the devices, and says what is missing for a GPU."""

import argparse
from pathlib import Path

from . import __version__, _native, gpus

parser = argparse.ArgumentParser(prog="python -m sluice", description=__doc__)
parser.add_argument("--cmake-dir", action="store_true", help="print the folder for find_package(sluice)")
if parser.parse_args().cmake_dir:
    print(Path(_native.__file__).parent / "lib" / "cmake" / "sluice")
else:
    devices = ", ".join([*gpus(), "cpu", "simulated"])
    print(f"sluice {__version__}, built {'with' if _native.has_cuda else 'without'} CUDA; devices: {devices}")
    for problem in _native.missing_for_gpus():
        print(problem)
