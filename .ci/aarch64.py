"""Compiles the libraries and the Python module for aarch64, by a build folder's own commands, without optimising.

Nothing is linked, so the headers of this machine's libraries serve.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPILER = "aarch64-linux-gnu-g++"
LEFT_OUT = re.compile(r"-O.|-DSLUICE_HAS_LIBMVEC")  # The second says that this machine has x86's vector functions.


def for_aarch64(command: str, build: Path, scratch: Path, number: int) -> list[str]:
    compiler, *words = (word for word in shlex.split(command) if not LEFT_OUT.fullmatch(word))
    words[words.index("-o") + 1] = str(scratch / f"{number}.o")
    if Path(compiler).name == "nvcc":  # A GPU's code is the same for any host.
        headers = Path((build / "cuda-toolkit.txt").read_text(), "include")
        toolkit = [f"-isystem={headers}", f"-isystem={headers / 'cccl'}"]
        return [compiler, "-ccbin", COMPILER, "-fdevice-syntax-only", *toolkit, *words]
    return [COMPILER, "-pipe", "-include", str(scratch / "standard.hpp"), f"-idirafter{scratch}", *words]


def compiles(command: list[str], folder: Path) -> bool:
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if ended.returncode != 0:
        print(shlex.join(command), ended.stdout, ended.stderr, sep="\n", flush=True)
    return ended.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("part", nargs="?", default="", help="compile only the files whose paths hold this")
    arguments = parser.parse_args()

    entries = json.loads((arguments.build / "compile_commands.json").read_text())
    wanted = [each for each in entries if arguments.part in each["file"] and "/examples/" not in each["file"]]
    commands = [each["command"] for each in wanted if " -o src/" in each["command"]]
    if not commands:
        parser.error("there is nothing to compile")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        scratch = Path(folder)
        # Python.h looks for its configuration in the folder of the target.
        (scratch / "aarch64-linux-gnu").symlink_to(f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}")
        (scratch / "standard.hpp").write_bytes((ROOT / ".ci/standard.hpp").read_bytes())
        subprocess.check_call([COMPILER, "-std=c++20", "-fPIC", "-DNDEBUG", "standard.hpp"], cwd=scratch)
        crossed = [for_aarch64(each, arguments.build, scratch, number) for number, each in enumerate(commands)]
        passed = sum(pool.map(lambda command: compiles(command, arguments.build), crossed))
    print(f"{passed} of {len(commands)} files compile for aarch64")
    return 0 if passed == len(commands) else 1


if __name__ == "__main__":
    sys.exit(main())
