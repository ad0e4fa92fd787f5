"""CuPy as an expert would feed it from NumPy arrays, for python_speed.py.

Many threads copy chunks into pinned buffers. Each has two lanes, and fills one while the other's CUDA graph runs. Of
several numbers of threads and chunk sizes, the fastest is kept.
"""

import functools
import os
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Work = Callable[[Any], None]  # Queues the kernels for a chunk on the device, which has a row for each input.
Run = Callable[[Any], None]  # Fills an array.


class Lane:
    def __init__(self, inputs: Sequence[Any], items: int, make_work: Callable[[int], Work], downloads: bool) -> None:
        import cupy
        import cupyx

        self.pinned = cupyx.zeros_pinned((len(inputs), items), inputs[0].dtype)
        self.there, self.work = cupy.asarray(self.pinned), make_work(items)
        self.work(self.there)  # This compiles its kernels.
        cupy.cuda.Device().synchronize()
        self.stream = cupy.cuda.Stream(non_blocking=True)
        runtime, on_host, on_gpu = cupy.cuda.runtime, self.pinned.ctypes.data, self.there.data.ptr
        with self.stream:
            self.stream.begin_capture()  # CuPy's own copies refuse to be captured.
            runtime.memcpyAsync(on_gpu, on_host, self.pinned.nbytes, runtime.memcpyHostToDevice, self.stream.ptr)
            self.work(self.there)
            if downloads:
                runtime.memcpyAsync(on_host, on_gpu, self.pinned[0].nbytes, runtime.memcpyDeviceToHost, self.stream.ptr)
            self.graph = self.stream.end_capture()
        self.target: Any = None

    def finish(self) -> None:
        self.stream.synchronize()
        if self.target is not None:
            self.target[:], self.target = self.pinned[0], None


def feeder(inputs: Sequence[Any], make_work: Callable[[int], Work], downloads: bool, threads: int, mib: int) -> Run:
    """With `downloads`, a chunk's first row comes back as its result."""
    items = (mib << 20) // inputs[0].itemsize
    pairs = [[Lane(inputs, items, make_work, downloads) for _ in range(2)] for _ in range(threads)]
    pool = ThreadPoolExecutor(threads)

    def run(out: Any) -> None:
        starts = iter(range(0, len(inputs[0]), items))

        def feed(lanes: list[Lane]) -> None:
            for turn, start in enumerate(starts):
                lane, part = lanes[turn % 2], slice(start, start + items)
                lane.finish()
                for row, values in zip(lane.pinned, inputs, strict=True):
                    row[:] = values[part]
                lane.graph.launch(lane.stream)
                lane.target = out[part] if downloads else None
            for lane in lanes:
                lane.finish()

        list(pool.map(feed, pairs))

    return run


def fastest_feeder(inputs: Sequence[Any], make_work: Callable[[int], Work], downloads: bool) -> Run:
    cores, out = len(os.sched_getaffinity(0)), inputs[0].copy()
    shapes = [(threads, mib) for threads in (cores - 2, cores // 2) for mib in (1, 2, 4, 8)]
    runs = [feeder(inputs, make_work, downloads, max(threads, 1), mib) for threads, mib in shapes]
    return min(runs, key=lambda run: min(timeit.repeat(functools.partial(run, out), number=1, repeat=3)))


def chain(inputs: Sequence[Any]) -> Run:
    import cupy

    add = cupy.ElementwiseKernel("T b, T d", "T a", "a = a + b + d")
    return fastest_feeder(inputs, lambda _: lambda chunk: add(chunk[1], chunk[2], chunk[0]), True)


def spectrum(samples: Any, taper: Any) -> Run:
    import cupy
    from cupy.cuda import cufft

    size, weights, total = len(taper), cupy.asarray(taper), cupy.zeros(len(taper), "f4")
    add_powers = cupy.ElementwiseKernel(
        "raw T bins, int32 size",
        "raw float32 total",
        "float sum = 0; for (int at = i; at < bins.size(); at += _ind.size()) sum += norm(bins[at]);"
        "atomicAdd(&total[i % size], sum);",
    )

    def make_work(items: int) -> Work:
        plan = cufft.Plan1d(size, cufft.CUFFT_C2C, items // size)

        def work(chunk: Any) -> None:
            frames = chunk.reshape(-1, size)
            frames *= weights
            plan.fft(frames, frames, cufft.CUFFT_FORWARD)
            add_powers(frames, size, total, size=8 * size)

        return work

    feed = fastest_feeder([samples], make_work, False)

    def run(out: Any) -> None:
        total.fill(0)
        cupy.cuda.Device().synchronize()
        feed(None)
        out[:] = total.get() * size / len(samples)

    return run
