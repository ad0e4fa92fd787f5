#!/usr/bin/env python3
"""Measures how sluice-mpi scales on the CPU device, with one core a rank, on a compute-bound spectrum."""

import argparse
import array
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JOB = "run spectrum noise.cu8 --fft 4096 --overlap 3072 --device cpu -o power.f32 --report report.json".split()
ALONE, ONE_RANK, TWO_RANKS = "sluice run", "1 rank", "2 ranks"
GOALS = [(TWO_RANKS, ONE_RANK, 1.8), (ONE_RANK, ALONE, 0.95)]


def separate_cores() -> list[int]:
    """One processor of each core that this process may use."""
    cores: dict[str, int] = {}
    for processor in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(processor), processor)
    return list(cores.values())


def launcher(mpirun: str) -> list[str]:
    """Keeps the job on this host, and leaves binding to taskset."""
    if b"HYDRA" in subprocess.run([mpirun, "--version"], capture_output=True, check=True).stdout:
        return [mpirun, "-iface", "lo", "-hosts", "127.0.0.1"]
    options = "--oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
    return [mpirun, *(["--allow-run-as-root"] if os.geteuid() == 0 else []), *options.split()]


def contenders(programs: Path, mpirun: str) -> dict[str, list[str]]:
    cores = separate_cores()[-2:]
    if len(cores) < 2:
        sys.exit("this needs two cores that are not threads of one")
    first, second = (["-n", "1", "taskset", "-c", str(core), str(programs / "sluice-mpi"), *JOB] for core in cores)
    return {
        ALONE: ["taskset", "-c", str(cores[0]), str(programs / "sluice"), *JOB],
        ONE_RANK: [*launcher(mpirun), *first],
        TWO_RANKS: [*launcher(mpirun), *first, ":", *second],
    }


def measure(command: list[str], folder: Path) -> tuple[float, float, list[float]]:
    """The seconds of the run and of the whole command, and the spectrum."""
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    whole_seconds = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    run_seconds = float(json.loads((folder / "report.json").read_text())["seconds"])
    return run_seconds, whole_seconds, list(array.array("f", (folder / "power.f32").read_bytes()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=os.environ.get("SLUICE_BIN", "build/bin"), help="the programs")
    parser.add_argument("--mpirun", default="mpirun")
    parser.add_argument("--mib", type=int, default=128, help="the size of the input")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    commands = contenders(arguments.bin.resolve(), arguments.mpirun)
    runs: dict[str, list[float]] = {name: [] for name in commands}
    wholes: dict[str, list[float]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as scratch:
        folder, noise = Path(scratch), random.Random(1)
        with open(folder / "noise.cu8", "wb") as file:
            file.writelines(noise.randbytes(1 << 20) for _ in range(arguments.mib))
        expected = measure(commands[ALONE], folder)[2]
        for _ in range(arguments.rounds):
            for name, command in commands.items():
                run_seconds, whole_seconds, power = measure(command, folder)
                if not math.dist(power, expected) <= 1e-6 * math.hypot(*expected):
                    sys.exit(f"{name} gave another spectrum")
                runs[name].append(run_seconds)
                wholes[name].append(whole_seconds)

    print(f"Seconds for {arguments.mib} MiB of cu8; medians of {arguments.rounds} interleaved rounds.\n")
    print("| Program | Run | Fastest to slowest | With start-up |\n|---|---|---|---|")
    for name, seconds in runs.items():
        spread = f"{min(seconds):.3f} to {max(seconds):.3f}"
        print(f"| {name} | {statistics.median(seconds):.3f} | {spread} | {statistics.median(wholes[name]):.3f} |")
    print("\n| Speed | Run | Goal | With start-up |\n|---|---|---|---|")
    missed = False
    for name, baseline, goal in GOALS:
        run, whole = (statistics.median(times[baseline]) / statistics.median(times[name]) for times in (runs, wholes))
        print(f"| {name} against {baseline} | {run:.2f} | {goal}{'' if run >= goal else ', missed'} | {whole:.2f} |")
        missed |= run < goal
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
