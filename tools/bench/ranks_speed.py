"""Times medians and image filters, each beside its fastest peer.

On a GPU the data lies there, and the peers are CuPy's. On one core they are NumPy's and SciPy's.
Contenders take turns, each figure is a median, rates count input bytes, and every peer's result is compared.

usage: PYTHONPATH=build/python python3 tools/bench/ranks_speed.py [--cpu]
"""

import argparse
import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import scipy.ndimage
import sluice
from moving_speed import Case, Peer, stages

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu", action="store_true", help="time one core, and not the GPU")
    if parser.parse_args().cpu:
        every = [*median_cases(np, scipy.ndimage), *image_cases(np, scipy.ndimage)]
        values = np.random.default_rng(1).standard_normal(3 << 17, np.float32)
        stages(every, np, values, lambda: None, device="cpu", threads=1)
        return
    import cupy
    from cupyx.scipy import ndimage

    every, finish = [*median_cases(cupy, ndimage), *image_cases(cupy, ndimage)], cupy.cuda.Device().synchronize
    values = cupy.random.default_rng(1).standard_normal(3 << 24, np.float32)
    with ThreadPoolExecutor() as threads:  # CuPy compiles its kernels meanwhile.
        for case in every:
            threads.submit(next(iter(case.peers.values())), values[: 3 << 17].reshape(-1, *case.shape))
    stages(every, cupy, values, finish, device="cuda")


if __name__ == "__main__":
    main()
