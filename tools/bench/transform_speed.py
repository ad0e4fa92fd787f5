"""Times transforms and long filters on device arrays, from Python and C++, beside `torch.compile` and CuPy.

Contenders take turns, and each figure is a median. Rates count input bytes. Every result is compared with sluice's.

usage: PYTHONPATH=build/python python3 tools/bench/transform_speed.py build/tools/bench/libpython_baselines.so
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sluice
from python_speed import Array, Bench, Contender


class DeviceBench:
    def __init__(self, bench: Bench) -> None:
        import cupy

        self.bench = bench
        self.cupy = cupy
        self.reals = cupy.asarray(bench.floats[0])
        self.pairs = self.reals.view(np.complex64)

    def finished(self, work: Callable[[Any], object]) -> Contender:
        def run(out: Array) -> None:
            work(out)
            self.cupy.cuda.Device().synchronize()

        return run

    def row(self, title: str, x: Any, out: Any, contenders: dict[str, Contender]) -> None:
        """The last contender is the peer. A device copy runs right after them."""
        seconds = self.bench.race(out, contenders)
        spare = self.cupy.empty_like(x)
        copy = self.bench.race(spare, {"copy": self.finished(lambda to: self.cupy.copyto(to, x))})["copy"]
        peer = list(seconds.values())[-1]
        print(f"{title}; a device copy is {x.nbytes / copy / 1e9:.0f} GB/s")
        for name, each in seconds.items():
            print(
                f"  {name:16} {x.nbytes / each / 1e9:6.0f} GB/s {copy / each:5.2f} of it {peer / each:6.2f} x the peer"
            )

    def spectrum(self, kind: str, size: int) -> None:
        import torch

        taper = np.hanning(size).astype(np.float32)
        torch_taper = torch.tensor(taper, device="cuda")
        given = {"real": self.reals, "cu8": self.reals.view(np.uint8).reshape(-1, 2)}.get(kind, self.pairs)
        given = given[: len(given) // size * size]
        x = sluice.input("x", given.dtype, given.shape[1:])
        values = x
        if kind == "cu8":
            values = (x[0].astype(np.float32) - 127.5) + np.complex64(1j) * (x[1].astype(np.float32) - 127.5)
        cut = sluice.frames(values, taper if kind == "tapered" else size)
        bins = sluice.rfft(cut) if kind == "real" else sluice.fft(cut)
        pipeline = sluice.Pipeline([x], [sluice.mean(bins.real * bins.real + bins.imag * bins.imag)])

        def in_torch(frames: Any) -> Any:
            if kind == "cu8":
                frames = torch.view_as_complex(frames.float() - 127.5)
            elif kind == "tapered":
                frames = torch.view_as_complex(torch.view_as_real(frames) * torch_taper[:, None])
            parts = torch.view_as_real(torch.fft.rfft(frames) if kind == "real" else torch.fft.fft(frames))
            return (parts * parts).mean(0).sum(-1)

        torch.compiler.reset()
        compiled, frames = torch.compile(in_torch), torch.from_dlpack(given).view(-1, size, *given.shape[1:])
        contenders = {
            "Python": self.bench.in_python(pipeline, [given]),
            "C++": self.bench.in_cpp(f"{kind} spectrum", [given], taper),
            "torch.compile": self.finished(lambda out: torch.from_dlpack(out).copy_(compiled(frames))),
        }
        self.row(f"mean spectrum, {kind}, {size} points", given, self.cupy.empty(bins.shape, np.float32), contenders)

    def convolve(self, count: int) -> None:
        from cupyx.scipy import signal

        taps = np.random.default_rng(2).uniform(-1, 1, count).astype(np.float32)
        x, given, on_gpu = sluice.input("x", np.complex64), self.pairs, self.cupy.asarray(taps, np.complex64)
        contenders = {
            "Python": self.bench.in_python(sluice.Pipeline([x], [sluice.convolve(x, taps)]), [given]),
            "C++": self.bench.in_cpp("convolve", [given], taps),
            "CuPy": self.finished(lambda out: self.cupy.copyto(out, signal.oaconvolve(given, on_gpu)[: len(given)])),
        }
        self.row(f"convolve, complex64, {count} taps", given, self.cupy.empty_like(given), contenders)

    def channelize(self, bins: int) -> None:
        import torch

        taps = np.random.default_rng(2).uniform(-1, 1, 4 * bins).astype(np.float32)
        x, given = sluice.input("x", np.complex64), self.pairs
        weights = torch.tensor(taps, device="cuda").view(4, bins, 1)
        rows = torch.view_as_real(torch.from_dlpack(given)).view(-1, bins, 2)

        def summed(rows: Any) -> Any:
            return sum(rows[piece : len(rows) - 3 + piece] * weights[piece] for piece in range(4))

        torch.compiler.reset()
        compiled = torch.compile(summed)
        contenders = {
            "Python": self.bench.in_python(sluice.Pipeline([x], [sluice.channelize(x, taps, bins)]), [given]),
            "C++": self.bench.in_cpp("channelize", [given], taps),
            "torch.compile": self.finished(
                lambda out: torch.fft.fft(torch.view_as_complex(compiled(rows)), out=torch.from_dlpack(out))
            ),
        }
        out = self.cupy.empty((len(rows) - 3, bins), np.complex64)
        self.row(f"channelize, complex64, {bins} bins of 4 taps", given, out, contenders)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path)
    parser.add_argument("--megabytes", type=int, default=1024)
    options = parser.parse_args()
    bench = DeviceBench(Bench(options.library, "cuda", options.megabytes, 9))
    for size in (4096, 256, 1024, 8192, 16384):
        bench.spectrum("complex", size)
    for kind in ("real", "tapered", "cu8"):
        bench.spectrum(kind, 4096)
    for count in (128, 1024, 3001):
        bench.convolve(count)
    for bins in (1024, 256):
        bench.channelize(bins)


if __name__ == "__main__":
    main()
