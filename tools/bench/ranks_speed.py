"""Times medians, image filters and the recipe `spikes`, each beside its fastest peer.

On a GPU the data lies there, and the peers are CuPy's and PyTorch's. On one core they are NumPy's and SciPy's.
Contenders take turns, each figure is a median, rates count input bytes, and every peer's result is compared.

usage: PYTHONPATH=build/python python3 tools/bench/ranks_speed.py [--cpu]
"""

import argparse
import functools
import runpy
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import scipy.ndimage
import scipy.signal
import sluice
from moving_speed import Case, Peer, race, stages

SPIKES = Path(__file__).parents[2] / "pipelines/examples/python/spikes.py"
CHANNELS, SIDE = 384, 256


def median_cases(xp: Any, ndimage: Any) -> Iterator[Case]:
    def of_rows(size: int) -> Case:
        define = functools.partial(sluice.reduce_axis, axis=0, reducer=sluice.median)
        return Case("median of a row", (size,), define, {"median": lambda x: xp.median(x, 1)})

    def of_windows(size: int) -> Case:
        peers: dict[str, Peer] = {"median_filter": lambda x: ndimage.median_filter(x, size)}
        return Case(
            f"rolling median of {size}", (), lambda x: sluice.rolling(x, size, sluice.median, True), peers, size
        )

    yield from map(of_rows, (6, CHANNELS, 4096, SIDE * SIDE))
    by_groups: dict[str, Peer] = {"quantile": lambda x: xp.quantile(x.reshape(-1, 256, CHANNELS), 0.9, 1)}
    yield Case(
        "quantile of each 256",
        (CHANNELS,),
        lambda x: sluice.reduce_every(x, 256, sluice.quantile(0.9), "shorten"),
        by_groups,
    )
    yield from map(of_windows, (7, 31, 101, *([1001] if xp is np else [])))  # CuPy takes seconds for the last.


def image_cases(xp: Any, ndimage: Any) -> Iterator[Case]:
    def of_images(name: str, label: object, own: object, theirs: object, shape: tuple[int, ...] = (SIDE, SIDE)) -> Case:
        peers: dict[str, Peer] = {name: lambda x: getattr(ndimage, name)(x, theirs)}
        return Case(f"{name} {label}", shape, lambda x: getattr(sluice.ndimage, name)(x, own), peers)

    for sigma in (1.5, 5):
        yield of_images("gaussian_filter", sigma, sigma, (0, sigma, sigma))
    for name, sizes in {"uniform_filter": (3, 15), "maximum_filter": (3, 15), "median_filter": (3, 5, 9)}.items():
        yield from (of_images(name, size, size, (1, size, size)) for size in sizes)
    weights = np.random.default_rng(2).normal(size=(5, 5)).astype(np.float32)
    yield of_images("correlate", 5, weights, xp.asarray(weights[None]))
    yield of_images("gaussian_filter", "of colours", (1.5, 1.5, 0), (0, 1.5, 1.5, 0), (SIDE, SIDE, 3))
    yield of_images("minimum_filter", 11, 11, (1, 11), (CHANNELS,))


def recording() -> Any:
    """1 GiB of noise, a common signal, offsets and spikes."""
    random = np.random.default_rng(1)
    block = random.normal(0, 10, (4096, CHANNELS + 1)) + random.normal(0, 20, (4096, 1))
    spike = -150 * np.outer(scipy.signal.windows.gaussian(21, 2.5), scipy.signal.windows.gaussian(7, 1.2))
    for row, column in random.integers(0, (4096 - 21, CHANNELS - 7), (300, 2)):
        block[row : row + 21, column : column + 7] += spike
    return np.tile((block + random.normal(0, 50, CHANNELS + 1)).astype(np.int16), (340, 1))


def spikes_in_torch(whitening: Any) -> Callable[[Any], Any]:
    """As Kilosort does it, with the filter's impulse response. It gives rows of a sample, a channel and a waveform."""
    import torch
    from torch.nn.functional import max_pool2d, pad

    size, half, before, after, sweep = 1 << 16, 320, 20, 40, 3
    margin = half + after
    sos = scipy.signal.butter(3, 300, "highpass", fs=30_000, output="sos")
    taps = scipy.signal.sosfiltfilt(sos, scipy.signal.unit_impulse(4 * half + 1, "mid"))[half:-half]
    response = torch.fft.rfft(torch.tensor(taps.astype(np.float32)).cuda(), size)
    matrix, offsets = torch.tensor(whitening).cuda(), torch.arange(2 + before + after).cuda()

    def of_chunk(raw: Any, start: int) -> Any:
        x = torch.as_tensor(raw[max(0, start - margin) : start + size - margin], device="cuda")
        x = pad(x[:, :CHANNELS].T.float(), (margin if start == 0 else 0, 0))
        x = torch.fft.irfft(torch.fft.rfft(x, size) * response, size)[:, 2 * half + after - before :].T.contiguous()
        white = (x - x.median(dim=1, keepdim=True).values) @ matrix
        depth = -white[None, before - sweep : sweep - after]
        deepest = max_pool2d(max_pool2d(depth, (2 * sweep + 1, 1), 1), (1, 11), 1, (0, 5))[0]
        rows, columns = torch.nonzero((depth[0, sweep:-sweep] > 6) & (depth[0, sweep:-sweep] == deepest), as_tuple=True)
        found = white[rows[:, None] + offsets - 2, columns[:, None]]
        found[:, 0], found[:, 1] = rows + start, columns
        return found.cpu().numpy()

    return lambda raw: np.concatenate([of_chunk(raw, start) for start in range(0, len(raw), size - 2 * margin)])


def spikes(finish: Callable[[], object]) -> None:
    import cupy

    whitening = (np.eye(CHANNELS) / 10 - (np.eye(CHANNELS, k=1) + np.eye(CHANNELS, k=-1)) / 100).astype(np.float32)
    pipeline, peer, raw = runpy.run_path(str(SPIKES))["pipeline"](whitening), spikes_in_torch(whitening), recording()
    pinned, on_gpu = sluice.pinned_empty(raw.shape, raw.dtype), cupy.asarray(raw)
    pinned[:] = raw
    ours, theirs = pipeline.run(raw, device="cuda"), peer(on_gpu)[:, :2].astype(np.int64)
    events = [ours["position"].astype(np.int64) * CHANNELS + ours["bin"], theirs @ [CHANNELS, 1]]
    assert len(np.intersect1d(*events)) > 0.99 * len(np.union1d(*events))
    contenders: dict[str, Callable[[], object]] = {
        "the link": functools.partial(on_gpu.set, pinned),
        "PyTorch with no upload": functools.partial(peer, on_gpu),
        "sluice": functools.partial(pipeline.run, raw, device="cuda"),
        "sluice with no upload": functools.partial(pipeline.run, on_gpu, device="cuda"),
    }
    seconds = race(list(contenders.values()), finish, 3)
    print(f"spikes, from a NumPy array: {len(ours)} of them")
    for name, each in zip(contenders, seconds, strict=True):
        ratios = f"{seconds[0] / each:5.2f} of the link, {seconds[1] / each:5.2f} x PyTorch"
        print(f"  {name:34}{raw.nbytes / each / 1e9:8.2f} GB/s {ratios}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu", action="store_true", help="time one core, and not the GPU")
    if parser.parse_args().cpu:
        every = [*median_cases(np, scipy.ndimage), *image_cases(np, scipy.ndimage)]
        values = np.random.default_rng(1).standard_normal(3 << 17, np.float32)
        return stages(every, np, values, lambda: None, device="cpu", threads=1)
    import cupy
    from cupyx.scipy import ndimage

    every, finish = [*median_cases(cupy, ndimage), *image_cases(cupy, ndimage)], cupy.cuda.Device().synchronize
    values = cupy.random.default_rng(1).standard_normal(3 << 24, np.float32)
    with ThreadPoolExecutor() as threads:  # CuPy compiles its kernels meanwhile.
        for case in every:
            threads.submit(next(iter(case.peers.values())), values[: 3 << 17].reshape(-1, *case.shape))
    stages(every, cupy, values, finish, device="cuda")
    return spikes(finish)


if __name__ == "__main__":
    main()
