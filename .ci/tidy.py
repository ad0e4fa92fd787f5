"""Runs clang-tidy on every source file, or on those under the given paths.

Most of clang-tidy's time goes into parsing the headers, so the sources of one folder are linted as one file that
includes them all. Sources whose private names clash with an earlier one's go into a further file.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]


def preprocessor_flags(build: Path) -> list[str]:
    """The include paths and definitions of all the targets. clang cannot read nvcc's commands as they are."""
    flags: dict[str, None] = {}
    definitions: dict[str, str] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for word in shlex.split(re.sub(r"-isystem[ =]", "-isystem", entry["command"])):
            if word.startswith(("-I", "-isystem")):
                flags[word] = None
            elif word.startswith("-D") and word != "-DNDEBUG":
                definitions.setdefault(word.partition("=")[0], word)
    return ["-std=c++20", "-w", *flags, *definitions.values()]


def cuda_flags(build: Path, scratch: Path) -> list[str]:
    if not (found := build / "cuda-toolkit.txt").exists():
        return ["-xc++"]
    toolkit = found.read_text()
    # clang includes this file, which CUDA 13 lacks, and knows neither __ldcv nor nvcc's list of architectures.
    (scratch / "texture_fetch_functions.h").write_text("template <class T> __device__ T __ldcv(const T*);\n")
    return [
        *["-xcuda", f"--cuda-path={toolkit}", "--cuda-host-only", "--cuda-gpu-arch=sm_90", "-nocudalib"],
        *[f"-isystem{toolkit}/include/cccl", f"-isystem{scratch}", "-D__CUDA_ARCH_LIST__=900"],
    ]


def write_bundle(bundle: Path, sources: list[Path]) -> None:
    with bundle.open("w") as text:
        for number, source in enumerate(sources):
            text.write(f'#define main main_{number}\n#include "{source}"  // NOLINT\n#undef main\n')


def clashing(report: str, sources: list[Path]) -> list[Path]:
    """The sources to take out of a bundle that did not compile: never the first, and all others if it is unclear."""
    if "[clang-diagnostic-error]" not in report:
        return []
    blame = r"^(.+?):\d+:\d+: (?:error: .*\[clang-diagnostic-error\]|note: in instantiation|note: while)"
    blamed = set(re.findall(blame, report, re.M))
    return [source for source in sources[1:] if str(source) in blamed] or sources[1:]


def lint(sources: list[Path], flags: list[str], bundle: Path) -> bool:
    clean = True
    while sources:
        started = time.monotonic()
        together = sources
        while True:
            write_bundle(bundle, together)
            command = [*TIDY, str(bundle), "--", "-ferror-limit=0", *flags]
            linted = subprocess.run(command, capture_output=True, text=True, check=False)
            if not (apart := clashing(linted.stdout, together)):
                break
            together = [source for source in together if source not in apart]
        print(f"{time.monotonic() - started:5.1f} s  {together[0].relative_to(ROOT)} and {len(together) - 1} more")
        if linted.returncode != 0:
            print(linted.stdout, linted.stderr, sep="")
            clean = False
        sys.stdout.flush()
        sources = [source for source in sources if source not in together]
    return clean


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("paths", nargs="*", help="files or folders, from the top of the checkout")
    arguments = parser.parse_args()

    listed = subprocess.check_output(["git", "ls-files", "-z", "--", *arguments.paths], cwd=ROOT, text=True)
    groups: dict[tuple[tuple[str, ...], str], list[Path]] = defaultdict(list)
    for name in map(Path, listed.split("\0")):
        if name.suffix in (".cpp", ".cu"):
            groups[name.parent.parts[:2], name.suffix].append(ROOT / name)
    if not groups:
        parser.error("there are no sources there")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        scratch = Path(folder)
        common = preprocessor_flags(arguments.build)
        flags = {".cpp": common, ".cu": [*cuda_flags(arguments.build, scratch), *common]}
        jobs = [
            pool.submit(lint, sources, flags[sources[0].suffix], scratch / f"bundle_{number}.cpp")
            for number, sources in enumerate(sorted(groups.values(), key=len, reverse=True))
        ]
        failures = sum(not job.result() for job in jobs)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
