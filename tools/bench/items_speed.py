"""Times products, covariance and NumPy's spellings within an item, each beside its peer.

On a GPU the data lies there, and the peers are CuPy's. On one core they are NumPy's, with its BLAS on one thread.
Contenders take turns, each figure is a median, rates count input bytes, and every peer's result is compared.

usage: OPENBLAS_NUM_THREADS=1 PYTHONPATH=build/python python3 tools/bench/items_speed.py [--cpu]
"""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sluice
from moving_speed import Case, stages

CHANNELS, SIDE = 384, 256
IMAGE = (SIDE, SIDE)


def product_cases(xp: Any) -> Iterator[Case]:
    """The peers write to an array that exists, as sluice does."""
    empty = functools.lru_cache(1)(lambda *shape: xp.empty(shape, np.float32))

    def weights(*shape: int) -> tuple[Any, Any]:
        values = np.random.default_rng(2).standard_normal(shape, np.float32) / max(shape) ** 0.5
        return values, xp.asarray(values)

    def on_right(depth: int, columns: int) -> Case:
        own, theirs = weights(depth, columns)
        peers = {"matmul": lambda x: xp.matmul(x, theirs, out=empty(len(x), columns))}
        return Case(f"x @ W, to {columns}", (depth,), lambda x: x @ own, peers)

    yield from (on_right(*sizes) for sizes in ((CHANNELS, CHANNELS), (1024, 1024), (64, 16), (8, 8), (SIDE * SIDE, 5)))
    own, theirs = weights(16, 64)
    peers = {"matmul": lambda x: xp.matmul(theirs, x, out=empty(len(x), 16, SIDE))}
    yield Case("W @ x, to 16 rows", (64, SIDE), lambda x: own @ x, peers)
    for width in (8, CHANNELS):
        yield Case("cov", (width,), sluice.cov, {"cov": lambda x: xp.cov(x, rowvar=False)})


def spelling_cases(xp: Any) -> Iterator[Case]:
    def both(name: str, shape: tuple[int, ...], function: Callable[[Any, Any], Any]) -> Case:
        """`function` gets the module and the values, and counts axes from the last."""
        return Case(name, shape, functools.partial(function, np), {"the same": functools.partial(function, xp)})

    def look_up(module: Any, x: Any) -> Any:
        table = sluice.table if isinstance(x, sluice.Signal) else module.asarray
        return table(np.linspace(0, 1, 256, dtype=np.float32))[(abs(x) * 32).astype(np.uint8)]

    order = np.random.default_rng(3).permutation(CHANNELS)
    their_order = xp.asarray(order)
    yield both("mean of an image", IMAGE, lambda _, x: x.mean((-2, -1)))
    yield both("max of an image", IMAGE, lambda _, x: x.max((-2, -1)))
    yield both("argmax of a row", (CHANNELS,), lambda _, x: x.argmax(-1))
    yield both("std of a row", (CHANNELS,), lambda _, x: x.std(-1))
    yield both("cumsum of a row", (CHANNELS,), lambda _, x: x.cumsum(-1))
    yield both("cumsum of columns", IMAGE, lambda _, x: x.cumsum(-2))
    yield both("abs of rfft2", IMAGE, lambda module, x: abs(module.fft.rfft2(x, norm="ortho")))
    yield both("fftshift", IMAGE, lambda module, x: module.fft.fftshift(x, (-2, -1)))
    yield both("stack, last", (CHANNELS,), lambda module, x: module.stack([x, x], -1))
    yield both("concatenate", (CHANNELS,), lambda module, x: module.concatenate([x, x], -1))
    yield both("table[x]", IMAGE, look_up)
    yield Case("x[::-1]", (CHANNELS,), lambda x: x[::-1], {"copy": lambda x: x[:, ::-1].copy()})
    yield Case("x[order]", (CHANNELS,), lambda x: x[order], {"take": lambda x: x.take(their_order, 1)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu", action="store_true", help="time one core, and not the GPU")
    if parser.parse_args().cpu:
        values = np.random.default_rng(1).standard_normal(3 << 21, np.float32)
        stages([*product_cases(np), *spelling_cases(np)], np, values, lambda: None, device="cpu", threads=1)
        return
    import cupy

    finish = cupy.cuda.Device().synchronize
    values = cupy.random.default_rng(1).standard_normal(3 << 26, np.float32)
    stages([*product_cases(cupy), *spelling_cases(cupy)], cupy, values, finish, device="cuda")


if __name__ == "__main__":
    main()
