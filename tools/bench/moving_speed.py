"""Times shifts, moving reductions, overlap-add and events, each beside its fastest peer.

On a GPU the data lies there, and the peers are CuPy's. On one core they are SciPy's, pandas' and NumPy's. Contenders
take turns, each figure is a median, rates count input bytes, and every peer's result is compared with sluice's.

usage: PYTHONPATH=build/python python3 tools/bench/moving_speed.py [--cpu]
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import scipy.ndimage
import sluice

Peer = Callable[[Any], Any]


class Case(NamedTuple):
    name: str
    shape: tuple[int, ...]
    define: Callable[[sluice.Signal], sluice.Signal]
    peers: dict[str, Peer]
    margin: int = 0  # The results at each end for which a peer has another rule.


def window_cases(xp: Any, ndimage: Any, shape: tuple[int, ...], size: int) -> Iterator[Case]:
    def by_sums(x: Any) -> Any:
        sums, means = xp.cumsum(x, axis=0, dtype=np.float64), xp.empty_like(x)
        means[size // 2 + 1 : -(size // 2)] = (sums[size:] - sums[:-size]) / size
        return means

    def variance_by(mean: Peer) -> Peer:
        return lambda x: mean(x * x) - mean(x) ** 2

    def in_pandas(method: str, **options: int) -> Peer:
        import pandas

        return lambda x: getattr(pandas.DataFrame(x).rolling(size, 1, center=True), method)(**options).to_numpy()

    means: dict[str, Peer] = {
        "uniform_filter1d": functools.partial(ndimage.uniform_filter1d, size=size, axis=0),
        "cumsum": by_sums,
    }
    peers: dict[sluice.Reducer, dict[str, Peer]] = {
        sluice.mean: means,
        sluice.min: {"minimum_filter1d": functools.partial(ndimage.minimum_filter1d, size=size, axis=0)},
        sluice.var: {f"two of {name}": variance_by(each) for name, each in means.items()},
    }
    if xp is np:
        peers[sluice.var] = {"pandas": in_pandas("var", ddof=0)}
    for reducer, its_peers in peers.items():
        define = functools.partial(sluice.rolling, size=size, reducer=reducer, center=True)
        yield Case(f"rolling {reducer.name} of {size}", shape, define, its_peers, size)


def cases(xp: Any, ndimage: Any) -> Iterator[Case]:
    def overlap_add(frames: Any) -> Any:
        added = frames[:, :256].copy()
        added[1:] += frames[:-1, 256:]
        return added

    def cut(x: Any) -> Any:
        rows, columns = xp.nonzero(x > 3.5)
        return x[xp.clip(rows[:, None] + xp.arange(-20, 40), 0, len(x) - 1), columns[:, None]]

    def hop(x: Any) -> Any:
        kept, free = [], 0
        for at in xp.flatnonzero(x > 3.5).tolist():
            if at >= free:
                kept.append(at)
                free = at + 401
        marks = xp.zeros(len(x), bool)
        marks[xp.asarray(kept)] = True
        return marks

    yield Case("shift", (), lambda x: sluice.shift(x, 1), {"concatenate": lambda x: xp.concatenate([x[:1], x[:-1]])}, 1)
    for shape in ((), (384,)):
        for size in (7, 31, 1001):
            yield from window_cases(xp, ndimage, shape, size)
        yield Case("var", shape, sluice.var, {"var": lambda x: x.var(axis=0, dtype=np.float64)})
    yield Case("unframe, half overlap", (512,), lambda x: sluice.unframe(x, 256), {"slices": overlap_add})
    yield Case("snippets of 60", (384,), lambda x: sluice.snippets(x, x > 3.5, 20, 40)["values"], {"indexing": cut}, 40)
    yield Case("hold_off", (), lambda x: sluice.hold_off(x > 3.5, 400), {"a loop over the trues": hop})


def race(contenders: Sequence[Callable[[], object]], finish: Callable[[], object], rounds: int = 5) -> list[float]:
    seconds: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, its_seconds in zip(contenders, seconds, strict=True):
            start = time.perf_counter()
            contender()
            finish()
            its_seconds.append(time.perf_counter() - start)
    return [statistics.median(each) for each in seconds]


def stages(every: list[Case], xp: Any, values: Any, finish: Callable[[], object], **schedule: Any) -> None:
    def prepared(case: Case) -> sluice.Pipeline:
        x = sluice.input("x", np.float32, case.shape)
        pipeline = sluice.Pipeline([x], [case.define(x)])
        pipeline.run(np.zeros((1, *case.shape), np.float32), **schedule)  # It compiles the kernels.
        return pipeline

    copy = xp.empty_like(values)
    with ThreadPoolExecutor() as threads:
        pipelines = list(threads.map(prepared, every))
    print(f"{'':36}{'GB/s':>8}{'of a copy':>11}{'over the peer':>15}")
    for case, pipeline in zip(every, pipelines, strict=True):
        data = values.reshape(-1, *case.shape)
        out = pipeline.run(data, **schedule)
        inner = slice(case.margin, -case.margin or None)
        for name, peer in case.peers.items():
            theirs = peer(data).reshape(out.shape or 1)
            error = abs(xp.asarray(out, np.float32).reshape(theirs.shape)[inner] - theirs[inner]).max()
            assert error < 1e-3, (case.name, name)
        given = {} if pipeline.outputs[0].kind == "records" else {"out": out}
        own = functools.partial(pipeline.run, data, **given, **schedule)
        others = [functools.partial(peer, data) for peer in case.peers.values()]
        seconds, of_copy, *of_peers = race([own, lambda: xp.copyto(copy, values), *others], finish)
        fastest, name = min(zip(of_peers, case.peers, strict=True))
        title = f"{case.name}, {np.prod(case.shape, dtype=int)} wide"
        print(f"{title:36}{data.nbytes / seconds / 1e9:8.2f}{of_copy / seconds:11.2f}{fastest / seconds:15.2f}  {name}")
        pipeline.release()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu", action="store_true", help="time one core, and not the GPU")
    if parser.parse_args().cpu:
        values = np.random.default_rng(1).standard_normal(3 << 20, np.float32)
        stages(list(cases(np, scipy.ndimage)), np, values, lambda: None, device="cpu", threads=1)
        return
    import cupy
    from cupyx.scipy import ndimage

    finish = cupy.cuda.Device().synchronize
    values = cupy.random.default_rng(1).standard_normal(3 << 25, np.float32)
    stages(list(cases(cupy, ndimage)), cupy, values, finish, device="cuda")


if __name__ == "__main__":
    main()
