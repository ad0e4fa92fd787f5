"""Times a compute-bound job on the CPU device in process pools whose workers have one thread each.

Contenders take turns, and each figure is a median. The pools have started before the timing. Every result is compared
with that of one process.

usage: PYTHONPATH=build/python python3 tools/bench/executor_speed.py
"""

import argparse
import contextlib
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import sluice


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mib", type=int, default=256, help="the size of the input file")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    asked = parser.parse_args()

    x = sluice.input("x", sluice.cu8)
    spectra = sluice.fft(sluice.frames(sluice.fir(x, np.hanning(32) / 16), 4096))
    pipeline = sluice.Pipeline([x], [sluice.mean(abs(spectra) ** 2)])
    with contextlib.ExitStack() as cleanup:
        name = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "sky.cu8"
        name.write_bytes(np.random.default_rng(1).bytes(1 << 20) * asked.mib)
        executors: dict[str, Executor | None] = {"no executor": None}
        for count in 1, asked.workers:
            pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"))
            executors[f"a pool of {count}"] = cleanup.enter_context(pool)
            pipeline.run(sluice.open(name, stop=1 << 22), executor=pool, device="cpu", threads=1)
        times: dict[str, list[float]] = {title: [] for title in executors}
        results = []
        for _ in range(asked.rounds):
            for title, executor in executors.items():
                start = time.perf_counter()
                results.append(pipeline.run(sluice.open(name), executor=executor, device="cpu", threads=1))
                times[title].append(time.perf_counter() - start)
                np.testing.assert_allclose(results[-1], results[0], rtol=1e-4, err_msg=title)

    one = statistics.median(times["a pool of 1"])
    print(f"a filter and a mean spectrum of {asked.mib} MiB, on the CPU with threads=1")
    for title, each in times.items():
        seconds = statistics.median(each)
        print(
            f"  {title:14} {seconds:6.3f} s ({min(each):.3f} to {max(each):.3f})   {one / seconds:5.2f} x a pool of 1"
        )


if __name__ == "__main__":
    main()
