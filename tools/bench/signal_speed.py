"""Times sluice.signal and the recipe `fibre`, each beside its peer.

On a GPU the data lies there, and the peer is cupyx.scipy.signal. On one core it is scipy.signal, on channels that are
each contiguous, which suits it best. Contenders take turns, each figure is a median, rates count input bytes, and every
peer's result is compared with sluice's.

usage: PYTHONPATH=build/python python3 tools/bench/signal_speed.py [--cpu]
"""

import argparse
import functools
import runpy
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.signal
import sluice
from moving_speed import race

FIBRE = Path(__file__).parents[2] / "pipelines/examples/python/fibre.py"


class Case(NamedTuple):
    name: str
    call: Callable[[Any, Any, Any], Any]  # Of a module like scipy.signal, a function that makes its arrays, and x.


def with_sections(function: str, sos: Any) -> Callable[[Any, Any, Any], Any]:
    return lambda signal, array, x: getattr(signal, function)(array(sos), x)


def cases() -> Iterator[Case]:
    butter = functools.partial(scipy.signal.butter, output="sos")
    yield Case("a biquad", with_sections("sosfilt", butter(2, 0.1)))
    yield Case("four sections", with_sections("sosfilt", butter(8, 0.1)))
    yield Case("a pole of 0.9999", with_sections("sosfilt", np.array([[1e-4, 0, 0, 1, -0.9999, 0]])))
    yield Case("sosfiltfilt, two sections", with_sections("sosfiltfilt", butter(3, 0.02, "highpass")))
    yield Case("decimate by 4", lambda signal, _, x: signal.decimate(x, 4))
    yield Case("resample_poly by 2 / 3", lambda signal, _, x: signal.resample_poly(x, 2, 3))
    yield Case("welch", lambda signal, _, x: signal.welch(x)[1])


def stages(xp: Any, peer: Any, values: Any, finish: Callable[[], object], **schedule: Any) -> None:
    copy = xp.empty_like(values)
    print(f"{'':40}{'GB/s':>8}{'of a copy':>11}{'over the peer':>15}")
    for shape in ((), (384,)):
        data = values.reshape(-1, *shape)
        channels = xp.ascontiguousarray(data.T)
        for case in cases():
            x = sluice.input("x", np.float32, shape)
            pipeline = sluice.Pipeline([x], [case.call(sluice.signal, np.asarray, x)])
            out = pipeline.run(data, **schedule)
            theirs = functools.partial(case.call, peer, xp.asarray, channels)
            assert abs(out - theirs().T).max() < 1e-3 * abs(out).max(), case.name
            own = functools.partial(pipeline.run, data, out=out, **schedule)
            # The copy after the peer is not counted: it takes the cost of the peer's frees.
            times = race([lambda: xp.copyto(copy, values), own, lambda: xp.copyto(copy, values), theirs], finish)
            _, seconds, of_copy, of_peer = times
            title = f"{case.name}, {np.prod(shape, dtype=int)} wide"
            print(f"{title:40}{data.nbytes / seconds / 1e9:8.2f}{of_copy / seconds:11.2f}{of_peer / seconds:15.2f}")
            pipeline.release()


def fibre_in_cupy(strain: Any) -> Any:
    """On the whole array at once, which is faster than in chunks. Gives the onsets, counted through all channels."""
    import cupy
    from cupyx.scipy.signal import sosfilt

    sos = cupy.asarray(scipy.signal.butter(4, [5, 40], "bandpass", fs=1000, output="sos"))
    energy = sosfilt(sos, cupy.asarray(strain).T)[:, ::10] ** 2
    recent, usual = (sosfilt(cupy.asarray([[1 / items, 0, 0, 1, 1 / items - 1, 0]]), energy) for items in (20, 500))
    is_loud = (recent / (usual + 1e-30) > 4).T
    return cupy.flatnonzero(is_loud[500:] & ~is_loud[499:-1]).get() + 500 * strain.shape[1]


def fibre(finish: Callable[[], object]) -> None:
    import cupy

    on_gpu = cupy.random.default_rng(3).standard_normal((16, 16_000, 1024), np.float32)
    on_gpu[:, 9000:9400, ::3] *= 8
    on_gpu = on_gpu.reshape(-1, 1024)
    strain, pinned, target = on_gpu.get(), sluice.pinned_empty(on_gpu.shape, np.float32), cupy.empty_like(on_gpu)
    pipeline = runpy.run_path(str(FIBRE))["pipeline"](1024)
    onsets, theirs = pipeline.run(strain, device="cuda"), fibre_in_cupy(on_gpu)
    assert len(np.setxor1d(onsets["position"].astype(np.int64) * 1024 + onsets["bin"], theirs)) < 0.005 * len(theirs)
    contenders: dict[str, Callable[[], object]] = {
        "the link": lambda: target.set(pinned),
        "sluice": lambda: pipeline.run(strain, device="cuda"),
        "CuPy": lambda: fibre_in_cupy(strain),
        "CuPy with no upload": lambda: fibre_in_cupy(on_gpu),
    }
    seconds = race(list(contenders.values()), finish)
    print("fibre, from a NumPy array")
    for name, each in zip(contenders, seconds, strict=True):
        print(f"  {name:38}{strain.nbytes / each / 1e9:8.2f} GB/s {seconds[0] / each:5.2f} of the link")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu", action="store_true", help="time one core, and not the GPU")
    if parser.parse_args().cpu:
        values = np.random.default_rng(1).standard_normal(3 << 22, np.float32)
        return stages(np, scipy.signal, values, lambda: None, device="cpu", threads=1)
    import cupy
    from cupyx.scipy import signal

    finish = cupy.cuda.Device().synchronize
    fibre(finish)
    stages(cupy, signal, cupy.random.default_rng(1).standard_normal(3 << 26, np.float32), finish, device="cuda")


if __name__ == "__main__":
    main()
