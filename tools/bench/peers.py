"""The work of sluice-bench in NumPy, SciPy, CuPy and PyTorch. `sluice-bench --peers` runs this.

Each line of output is one of these, with tabs between the fields:

    figure   CASE  SLUICE'S ROW  PEER  UNIT  LEAST RATIO OR 0  SAMPLES
    skipped  REASON
    failed   REASON
"""

import argparse
import contextlib
import importlib
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
T = TypeVar("T")

KIB = 1024
MIB = 1024 * KIB
BINS = 4096
ON_CPU = "sluice, CPU device"


@dataclass
class Entry:
    """One peer on one piece of work. `run` returns its result, and `is_right` checks it, off the clock."""

    case: str
    rival: str
    peer: str
    run: Callable[[], Any]
    is_right: Callable[[Any], object]
    input_bytes: int = 0  # Without them, the figure is a time.
    least_ratio: float = 0
    output: Array | None = None  # Poisoned before each run.
    runs: int = 3

    def sample(self) -> float:
        if self.output is not None:
            self.output.fill(np.nan)
        start = time.perf_counter()
        result = self.run()
        seconds = time.perf_counter() - start
        if not self.is_right(result):
            raise ArithmeticError(f"{self.case}: {self.peer} gave a wrong result")
        return 1e-9 * self.input_bytes / seconds if self.input_bytes else 1e6 * seconds

    def measure(self) -> None:
        self.sample()
        samples = " ".join(f"{self.sample():.6g}" for _ in range(self.runs))
        unit = "GB/s" if self.input_bytes else "us"
        say("figure", self.case, self.rival, self.peer, unit, str(self.least_ratio), samples)


def say(*fields: str) -> None:
    print(*(" ".join(field.split()) for field in fields), sep="\t", flush=True)


def parse_options(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cores", type=int, default=os.cpu_count(), help="threads or processes for work on the CPU")
    parser.add_argument("--gpu", action="store_true", help="there is a GPU")
    parser.add_argument("--quick", action="store_true", help="tiny sizes")
    return parser.parse_args()


@contextlib.contextmanager
def reporting_failure(library: str) -> Iterator[None]:
    """One library's failure must not cost the others' figures."""
    try:
        yield
    except ModuleNotFoundError as missing:
        say("skipped", f"{library}: {missing}")
    except Exception as failure:
        say("failed", f"{library}: {failure!r}")


def measure_in_cupy(entries: Callable[[int], Iterator[Entry]], options: argparse.Namespace) -> None:
    """`entries` takes the bytes of one array."""
    if not options.gpu:
        say("skipped", "CuPy needs a GPU")
        return
    with reporting_failure("CuPy"):
        for entry in entries((2 if options.quick else 512) * MIB):
            entry.measure()


def slices(count: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, count)) for first in range(0, count, step)]


class Work:
    """The inputs, which repeat a short tile so that they are quick to make and their results are known."""

    def __init__(self, array_bytes: int, cores: int) -> None:
        self.array_bytes = array_bytes
        self.cpu_bytes = array_bytes // 4
        self.random = np.random.default_rng(1)
        self.pool = ThreadPoolExecutor(cores)

        tiles = self.random.random((3, 100_003), dtype=np.float32)
        self.a, self.b, self.d = (np.resize(tile, array_bytes // 4) for tile in tiles)
        self.expected = (self.a + self.b) + self.d
        self.result = np.empty_like(self.a)

        self.iq_tile = self.random.integers(0, 256, 16 * 2 * BINS, dtype=np.uint8)
        self.iq = np.resize(self.iq_tile, array_bytes)
        self.taper = ((1 - np.cos(2 * np.pi * np.arange(BINS) / BINS)) / BINS).astype(np.float32)
        frames = ((self.iq_tile - 127.5) / 127.5).view(np.complex128).reshape(-1, BINS)
        self.power = (np.abs(np.fft.fft(frames * self.taper)) ** 2).mean(0)

    def on_all_cores(self, body: Callable[[slice], T], count: int, step: int = 256 * KIB) -> list[T]:
        """NumPy and SciPy let go of the interpreter's lock, so blocks on threads use every core, and its cache."""
        return list(self.pool.map(body, slices(count, step)))

    def chain(self, case: str, peer: str, run: Callable[[], Any], result: Array) -> Entry:
        expected = self.expected[: len(result)]
        return Entry(
            case, "sluice", peer, run, lambda _: np.array_equal(result, expected), 3 * result.nbytes, 0, result
        )

    def spectrum(self, rival: str, peer: str, total_power: Callable[[], Array], size: int, least: float) -> Entry:
        def is_right(total: Array) -> bool:
            return np.allclose(total / (size // (2 * BINS)), self.power, rtol=1e-3, atol=0)

        return Entry("spectrum", rival, peer, total_power, is_right, size, least)


def decode(iq: Any) -> Any:
    """cu8 as complex64, in NumPy or CuPy."""
    values = iq.astype(np.float32)
    values -= 127.5
    values *= 1 / 127.5
    return values.view(np.complex64)


def numpy_chain(work: Work) -> Entry:
    def add(part: slice) -> None:
        np.add(work.a[part], work.b[part], out=work.result[part])
        work.result[part] += work.d[part]

    return work.chain("CPU device", "NumPy", lambda: work.on_all_cores(add, len(work.a)), work.result)


def numpy_stats(work: Work) -> Entry:
    values = work.a[: work.cpu_bytes // 4]
    expected = [values.min(), values.max(), values.mean(dtype=np.float64), values.var(dtype=np.float64)]

    def of_block(part: slice) -> list[float]:
        block = values[part]
        wide = block.astype(np.float64)
        return [block.min(), block.max(), wide.sum(), np.einsum("i,i", wide, wide)]

    def run() -> list[float]:
        least, most, sums, squares = np.array(work.on_all_cores(of_block, len(values))).T
        mean = sums.sum() / len(values)
        return [least.min(), most.max(), mean, squares.sum() / len(values) - mean**2]

    return Entry("stats", ON_CPU, "NumPy", run, lambda found: np.allclose(found, expected, 1e-9, 0), values.nbytes, 1)


def numpy_pulses(work: Work) -> Entry:
    iq = 120 + work.iq[: work.cpu_bytes].reshape(-1, 2) % 16
    planted = np.arange(0, len(iq) - 1000, 1000)
    planted += work.random.integers(0, 999, len(planted))
    iq[planted] = 255

    def hits_in(part: slice) -> tuple[Array, Array]:
        samples = decode(iq[part].ravel())
        power = samples.real**2 + samples.imag**2
        above = np.flatnonzero(power > 0.5)
        return part.start + above, power[above]

    def run() -> tuple[Array, Array, Array]:
        hits, powers = (np.concatenate(each) for each in zip(*work.on_all_cores(hits_in, len(iq)), strict=True))
        firsts = np.flatnonzero(np.diff(hits, prepend=-2) > 1)
        return hits[firsts], np.diff(firsts, append=len(hits)), np.maximum.reduceat(powers, firsts)

    def is_right(found: tuple[Array, Array, Array]) -> bool:
        return np.array_equal(found[0], planted) and bool((found[1] == 1).all()) and np.allclose(found[2], 2)

    return Entry("pulses", ON_CPU, "NumPy", run, is_right, iq.nbytes, 1)


def numpy_running_sum(work: Work) -> Entry:
    values = work.a[: work.cpu_bytes // 4]
    totals = work.result[: len(values)]
    expected = np.cumsum(values, dtype=np.float64).astype(np.float32)
    step = 256 * KIB

    def run() -> None:
        sums = work.on_all_cores(lambda part: values[part].sum(dtype=np.float64), len(values), step)
        before = np.cumsum([0.0, *sums])

        def scan(part: slice) -> None:
            np.add(np.cumsum(values[part], dtype=np.float64), before[part.start // step], out=totals[part])

        work.on_all_cores(scan, len(values), step)

    return Entry(
        "running sum", ON_CPU, "NumPy", run, lambda _: np.array_equal(totals, expected), values.nbytes, 1, totals
    )


def numpy_entries(work: Work) -> Iterator[Entry]:
    for make in (numpy_chain, numpy_stats, numpy_pulses, numpy_running_sum):
        yield make(work)


def scipy_entries(work: Work) -> Iterator[Entry]:
    fft = importlib.import_module("scipy.fft")
    signal = importlib.import_module("scipy.signal")

    def power_of(part: slice) -> Any:
        bins = fft.fft(decode(work.iq[part]).reshape(-1, BINS) * work.taper, overwrite_x=True)
        return (bins.real**2 + bins.imag**2).sum(0)

    def total_power() -> Any:
        return np.sum(work.on_all_cores(power_of, work.cpu_bytes), 0)

    yield work.spectrum(ON_CPU, "SciPy", total_power, work.cpu_bytes, 1)

    stride = 8
    taps = work.random.random(128, dtype=np.float32)
    tile = work.a[: 2 * 1021 * stride].view(np.complex64)
    samples = np.resize(tile, work.cpu_bytes // 8)
    filtered = np.empty(len(samples) // stride, np.complex64)
    first, later = np.split(signal.lfilter(taps, 1, np.tile(tile, 2))[::stride], 2)
    expected = np.concatenate([first, np.resize(later, len(filtered) - len(first))])

    def filter_block(part: slice) -> None:
        history = min(part.start, len(taps))
        block = signal.oaconvolve(samples[part.start - history : part.stop], taps)  # Far quicker than upfirdn.
        into = filtered[part.start // stride : part.stop // stride]
        into[:] = block[history::stride][: len(into)]

    def run() -> None:
        work.on_all_cores(filter_block, len(samples), 128 * KIB)

    yield Entry(
        "fir", ON_CPU, "SciPy", run, lambda _: np.allclose(filtered, expected, 0, 1e-3), samples.nbytes, 1, filtered
    )


def cupy_entries(work: Work) -> Iterator[Entry]:
    cupy = importlib.import_module("cupy")

    def chain() -> None:
        ((cupy.asarray(work.a) + cupy.asarray(work.b)) + cupy.asarray(work.d)).get(out=work.result)

    yield work.chain("pageable arrays", "CuPy", chain, work.result)
    taper = cupy.asarray(work.taper)

    def total_power() -> Any:
        total = cupy.zeros(BINS, np.float32)
        for part in slices(len(work.iq), 64 * MIB):
            frames = decode(cupy.asarray(work.iq[part])).reshape(-1, BINS)
            total += (cupy.abs(cupy.fft.fft(frames * taper)) ** 2).sum(0)
        return total.get()

    yield work.spectrum("sluice, pageable", "CuPy", total_power, len(work.iq), 7)


def torch_entries(work: Work) -> Iterator[Entry]:
    torch = importlib.import_module("torch")
    pageable = [torch.from_numpy(each) for each in (work.a, work.b, work.d, work.result)]
    pinned = [each.pin_memory() for each in pageable]
    streams = [torch.cuda.Stream() for _ in range(4)]

    def issue(arrays: list[Any]) -> None:
        a, b, d = (each.cuda(non_blocking=True) for each in arrays[:3])
        arrays[3].copy_((a + b) + d, non_blocking=True)

    def at_once(arrays: list[Any]) -> None:
        issue(arrays)
        torch.cuda.synchronize()

    def in_chunks(case: str, chunk_bytes: int) -> Entry:
        items = min(len(work.a), 1024 * chunk_bytes // 4)
        chunks = [[each[part] for each in pinned] for part in slices(items, chunk_bytes // 4)]

        def run() -> None:
            for number, chunk in enumerate(chunks):
                with torch.cuda.stream(streams[number % len(streams)]):
                    issue(chunk)
            torch.cuda.synchronize()

        return work.chain(case, "PyTorch", run, pinned[3].numpy()[:items])

    yield work.chain("pageable arrays", "PyTorch", lambda: at_once(pageable), work.result)
    yield in_chunks("pinned arrays", 16 * MIB)
    yield in_chunks("64 KiB chunks", 64 * KIB)
    yield in_chunks("4 KiB chunks", 4 * KIB)

    message = [each[:256] for each in pinned]
    trips = work.chain("round trip, 1 KiB an array", "PyTorch", lambda: at_once(message), message[3].numpy())
    trips.input_bytes, trips.runs = 0, 2000
    yield trips

    iq = torch.from_numpy(work.iq).pin_memory()
    taper = torch.from_numpy(work.taper).cuda()

    def total_power() -> Any:
        totals = [torch.zeros(BINS, device="cuda") for _ in streams]
        torch.cuda.synchronize()
        for number, part in enumerate(slices(len(iq), 16 * MIB)):
            with torch.cuda.stream(streams[number % len(streams)]):
                values = (iq[part].cuda(non_blocking=True).float() - 127.5) / 127.5
                frames = torch.view_as_complex(values.view(-1, BINS, 2))
                totals[number % len(streams)] += (torch.fft.fft(frames * taper).abs() ** 2).sum(0)
        torch.cuda.synchronize()
        return torch.stack(totals).sum(0).cpu().numpy()

    yield work.spectrum("sluice, pinned", "PyTorch", total_power, len(iq), 0)


def main() -> None:
    options = parse_options(__doc__)
    work = Work((8 if options.quick else 512) * MIB, options.cores)
    libraries = {"NumPy": numpy_entries, "SciPy": scipy_entries}
    if options.gpu:
        libraries |= {"CuPy": cupy_entries, "PyTorch": torch_entries}
    else:
        say("skipped", "CuPy and PyTorch need a GPU")
    for name, entries in libraries.items():
        with reporting_failure(name):
            for entry in entries(work):
                entry.measure()


if __name__ == "__main__":
    main()
