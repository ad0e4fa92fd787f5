"""Times the Python package beside the same work in C++, CuPy and PyTorch, mostly from NumPy arrays to NumPy arrays.

Contenders take turns, and each figure is a median. Rates count input bytes. Every result is compared with sluice's.

usage: cmake --build build --target _native python_baselines
       PYTHONPATH=build/python python3 tools/bench/python_speed.py build/tools/bench/libpython_baselines.so
"""

import argparse
import ctypes
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import sluice
import threaded_cupy

Array = npt.NDArray[Any]
Contender = Callable[[Array], object]  # It fills the array. If it returns a float, that is its own time in seconds.

BINS = 4096
SMALL_CALLS = 2000


def address_of(array: Any) -> int:
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


class Bench:
    def __init__(self, library: Path, device: str, megabytes: int, rounds: int) -> None:
        self.cpp = ctypes.CDLL(str(library.resolve()))
        self.cpp.make_pipeline.restype = ctypes.c_void_p
        self.cpp.time_pipeline.restype = self.cpp.upload_rate.restype = ctypes.c_double
        self.device = device
        self.rounds = rounds
        self.on_gpu = device.startswith("cuda")
        self.link: float = self.cpp.upload_rate(device.encode())
        block = np.random.default_rng(1).standard_normal(1 << 18, np.float32)
        self.floats = [np.tile(np.roll(block, shift), megabytes) for shift in range(3)]
        self.made: list[ctypes.c_void_p] = []

    def in_cpp(self, name: str, inputs: Sequence[Array], weights: Array | None = None, runs: int = 1) -> Contender:
        table = np.empty(0, np.float32) if weights is None else weights
        pipeline = ctypes.c_void_p(self.cpp.make_pipeline(name.encode(), table.ctypes, ctypes.c_size_t(table.size)))
        self.made.append(pipeline)
        addresses = (ctypes.c_void_p * len(inputs))(*map(address_of, inputs))
        given = (pipeline, self.device.encode(), addresses, ctypes.c_size_t(inputs[0].nbytes))
        return lambda out: self.cpp.time_pipeline(
            *given, ctypes.c_void_p(address_of(out)), ctypes.c_size_t(out.nbytes), runs
        )

    def in_python(self, pipeline: sluice.Pipeline, inputs: Sequence[Array]) -> Contender:
        return lambda out: pipeline.run(*inputs, out=out, device=self.device)

    def race(self, out: Array, contenders: dict[str, Contender]) -> dict[str, float]:
        expected = None
        for name, contender in contenders.items():
            out[...] = 0
            out.ravel()[:1].tolist()  # On a GPU, this waits for the zeros.
            contender(out)
            sample = np.array(out.ravel()[:: 1 + out.size // 100_003].tolist())
            expected = sample if expected is None else expected
            np.testing.assert_allclose(sample, expected, atol=1e-3 * np.abs(expected).max(), err_msg=name)
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, contender in contenders.items():
                start = time.perf_counter()
                own = contender(out)
                times[name].append(own if isinstance(own, float) else time.perf_counter() - start)
        while self.made:
            self.cpp.drop_pipeline(self.made.pop())
        return {name: statistics.median(each) for name, each in times.items()}

    def compare(self, title: str, inputs: Sequence[Array], out: Array, contenders: dict[str, Contender]) -> None:
        seconds = self.race(out, contenders)
        own = next(iter(seconds.values()))
        print(title)
        for name, each in seconds.items():
            rate = sum(array.nbytes for array in inputs) / each
            share = f"{rate / self.link:5.2f} of the link" if self.link else ""
            print(f"  {name:32} {rate / 1e9:7.2f} GB/s {share}   the first is {each / own:5.2f} x this")


def chain_pipeline() -> sluice.Pipeline:
    a, b, d = (sluice.input(name, np.float32) for name in "ABD")
    return sluice.Pipeline([a, b, d], [a + b + d])


def chain(bench: Bench) -> None:
    inputs = bench.floats
    contenders = {"sluice": bench.in_python(chain_pipeline(), inputs), "C++": bench.in_cpp("chain", inputs)}
    if bench.on_gpu:
        import cupy
        import torch

        def in_cupy(out: Array) -> None:
            a, b, d = map(cupy.asarray, inputs)
            (a + b + d).get(out=out)

        def in_torch(out: Array) -> None:
            a, b, d = (torch.from_numpy(each).cuda() for each in inputs)
            torch.from_numpy(out).copy_(a + b + d)

        contenders |= {"CuPy": in_cupy, "PyTorch": in_torch, "threaded CuPy": threaded_cupy.chain(inputs)}
    bench.compare("the chain", inputs, np.empty_like(inputs[0]), contenders)


def fir(bench: Bench) -> None:
    inputs, taps = [bench.floats[0].view(np.complex64)], np.hanning(128).astype(np.float32)
    x = sluice.input("x", np.complex64)
    pipeline = sluice.Pipeline([x], [sluice.fir(x, taps, decimate=4)])
    contenders = {"sluice": bench.in_python(pipeline, inputs), "C++": bench.in_cpp("filter", inputs, taps)}
    bench.compare(
        "complex64 through 128 taps, every 4th", inputs, np.empty(len(inputs[0]) // 4, np.complex64), contenders
    )


def spectrum(bench: Bench) -> None:
    inputs, taper = [bench.floats[0].view(np.complex64)], np.hanning(BINS).astype(np.float32)
    x = sluice.input("x", np.complex64)
    pipeline = sluice.Pipeline([x], [sluice.mean(abs(sluice.fft(sluice.frames(x, taper))) ** 2)])
    contenders = {"sluice": bench.in_python(pipeline, inputs), "C++": bench.in_cpp("tapered spectrum", inputs, taper)}
    if bench.on_gpu:
        import cupy
        import torch

        frames, cupy_taper, torch_taper = inputs[0].reshape(-1, BINS), cupy.asarray(taper), torch.tensor(taper).cuda()

        def in_cupy(out: Array) -> None:
            (abs(cupy.fft.fft(cupy.asarray(frames) * cupy_taper)) ** 2).mean(0).get(out=out)

        def in_torch(out: Array) -> None:
            bins = torch.fft.fft(torch.from_numpy(frames).cuda() * torch_taper)
            torch.from_numpy(out).copy_((bins.abs() ** 2).mean(0))

        contenders |= {"CuPy": in_cupy, "PyTorch": in_torch, "threaded CuPy": threaded_cupy.spectrum(inputs[0], taper)}
    bench.compare(f"the mean spectrum of complex64, {BINS} bins", inputs, np.empty(BINS, np.float32), contenders)


def stages(bench: Bench) -> None:
    """Each stage after an expression, from device array to device array."""
    if not bench.on_gpu:
        return
    import cupy

    weights = np.hanning(BINS).astype(np.float32)
    x, image = sluice.input("x", np.float32), sluice.input("image", np.float32, (64, BINS))
    values, images = x * x - 1, image * weights - 1
    results = {
        "map": images,
        "sum": sluice.sum(values),
        "sum of images": sluice.sum(images),
        "max of rows": sluice.reduce_axis(images, 1, sluice.max),
        "scan": sluice.scan(values, sluice.sum),
        "histogram": sluice.histogram(values, 1000, -1, 9),
        "selection": values[values > 1],
        "frames": sluice.frames(values, weights),
        "slice": images[:, : BINS // 2],
        "transpose": sluice.transpose(images),
        "keys": sluice.reduce_by_key((x * 16).astype(np.uint8), values, sluice.sum, keys=256),
    }
    there = cupy.asarray(bench.floats[0])
    print("a stage after an expression, on the device: GB/s in Python and in C++, and their ratio")
    for name, result in results.items():
        source = image if name in ("map", "sum of images", "max of rows", "slice", "transpose") else x
        pipeline, given = sluice.Pipeline([source], [result]), there.reshape(-1, *source.shape)
        out = cupy.zeros(pipeline.run(bench.floats[0].reshape(given.shape)).shape, result.dtype)
        seconds = bench.race(
            out, {"Python": bench.in_python(pipeline, [given]), "C++": bench.in_cpp(name, [given], weights)}
        )
        rates = [there.nbytes / each / 1e9 for each in seconds.values()]
        print(f"  {name:32} {rates[0]:7.0f} {rates[1]:7.0f} {rates[0] / rates[1]:5.2f}")


def own_stage(bench: Bench) -> None:
    inputs, x = bench.floats[:1], sluice.input("x", np.float32)
    pipeline = sluice.Pipeline([x], [sluice.stage(lambda chunk, out: np.multiply(chunk, chunk, out), x)])
    contenders = {"a Python stage": bench.in_python(pipeline, inputs), "a C++ functor": bench.in_cpp("square", inputs)}
    bench.compare("squares, by CuPy on a GPU and else by NumPy", inputs, np.empty_like(inputs[0]), contenders)


def model(bench: Bench) -> None:
    if not bench.on_gpu:
        return
    import torch

    features, classes, batch_rows = 1024, 16, 4096
    rows = bench.floats[0].reshape(-1, features)
    batch = torch.from_numpy(rows[:batch_rows]).cuda()

    def network(hidden: int) -> Any:
        return torch.nn.Sequential(torch.nn.Linear(features, hidden), torch.nn.ReLU(), torch.nn.Linear(hidden, classes))

    def over_upload(candidate: Any) -> float:
        """Its time for a batch on the GPU, over the time in which the link carries one."""
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(22)]
        for mark in marks:
            candidate(batch)
            mark.record()
        torch.cuda.synchronize()
        return float(marks[1].elapsed_time(marks[-1]) / 20e3 / (batch.nbytes / bench.link))

    with torch.no_grad():
        ratios = {each: over_upload(each) for each in (network(hidden).cuda() for hidden in range(1024, 3073, 128))}
    chosen = min(ratios, key=lambda each: abs(ratios[each] - 1))

    def with_loader(workers: int) -> Contender:
        batches = torch.from_numpy(rows).split(batch_rows)
        loader = torch.utils.data.DataLoader(
            batches, batch_size=None, pin_memory=True, num_workers=workers, persistent_workers=workers > 0
        )

        def run(out: Array) -> None:
            with torch.no_grad():
                torch.from_numpy(out).copy_(torch.cat([chosen(each.cuda(non_blocking=True)) for each in loader]))

        return run

    x = sluice.input("x", np.float32, features)
    scores = sluice.stage(lambda chunk, out: out.copy_(chosen(chunk)), x, shape=classes, arrays="torch")
    contenders = {"sluice": bench.in_python(sluice.Pipeline([x], [scores]), [rows])}
    contenders |= {f"DataLoader, pinned, {workers} workers": with_loader(workers) for workers in (0, 4)}
    title = f"a PyTorch model whose compute is {ratios[chosen]:.2f} of its upload"
    bench.compare(title, [rows], np.empty((len(rows), classes), np.float32), contenders)


def small_call(bench: Bench) -> None:
    pipeline, device = chain_pipeline(), bench.device
    a, b, d = (each[:1024].copy() for each in bench.floats)

    def calls(out: Array, into: Array | None) -> float:
        start = time.perf_counter()
        for _ in range(SMALL_CALLS):
            result = pipeline.run(a, b, d, out=into, device=device)
        seconds = time.perf_counter() - start
        out[:] = result
        return seconds / SMALL_CALLS

    contenders: dict[str, Contender] = {
        "sluice, with out=": lambda out: calls(out, out),
        "sluice, with a new array": lambda out: calls(out, None),
        "C++": bench.in_cpp("chain", [a, b, d], runs=SMALL_CALLS),
    }
    print("the chain on 1,024 floats")
    for name, seconds in bench.race(np.empty_like(a), contenders).items():
        print(f"  {name:32} {seconds * 1e6:7.2f} us")


def memory(bench: Bench) -> None:
    def resident_megabytes() -> int:
        return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) >> 10

    x = sluice.input("x", np.float32)
    pipeline = sluice.Pipeline([x], [sluice.sum(x)])
    print("the most resident memory during a sum of an np.memmap, above that before the first")
    before = resident_megabytes()
    seen: list[int] = []
    for items in (len(bench.floats[0]) // 4, len(bench.floats[0]) // 4 * 10):
        with tempfile.NamedTemporaryFile() as file:
            mapped = np.memmap(file.name, np.float32, "w+", shape=items)
            seen.clear()
            pipeline.run(mapped, device=bench.device, progress=lambda _: seen.append(resident_megabytes()))
            print(f"  a file of {mapped.nbytes >> 20:5} MiB {max(seen) - before:17} MiB")
            del mapped


def main() -> None:
    cases = {each.__name__: each for each in (chain, fir, spectrum, stages, own_stage, small_call, memory, model)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path, help="the built python_baselines")
    parser.add_argument("cases", nargs="*", help=f"some of {', '.join(cases)}; all by default")
    parser.add_argument("--device", default="cuda" if sluice.gpus() else "cpu")
    parser.add_argument("--megabytes", type=int, default=1024, help="MiB in each input")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"there is no case {', '.join(unknown)}")
    bench = Bench(arguments.library, arguments.device, arguments.megabytes, arguments.rounds)
    print(f"{arguments.device}, {arguments.megabytes} MiB an input; the link carries {bench.link / 1e9:.1f} GB/s up")
    for name in arguments.cases or cases:
        cases[name](bench)


if __name__ == "__main__":
    main()
