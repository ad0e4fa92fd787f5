"""Times the functions of sluice.signal, each beside its peer.

On a GPU the data lies there, and the peer is cupyx.scipy.signal. On one core it is scipy.signal, on channels that are
each contiguous, which suits it best. Contenders take turns, each figure is a median, rates count input bytes, and every
peer's result is compared with sluice's.

usage: PYTHONPATH=build/python python3 tools/bench/signal_speed.py [--cpu]
"""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.signal
import sluice
from moving_speed import race


class Case(NamedTuple):
    name: str
    call: Callable[[Any, Any, Any], Any]  # Of a module like scipy.signal, a function that makes its arrays, and x.


def with_sections(function: str, sos: Any) -> Callable[[Any, Any, Any], Any]:
    return lambda signal, array, x: getattr(signal, function)(array(sos), x)


def along_time(x: Any) -> dict[str, int]:
    return {} if isinstance(x, sluice.Signal) else {"axis": -1}


def cases() -> Iterator[Case]:
    butter = functools.partial(scipy.signal.butter, output="sos")
    yield Case("a biquad", with_sections("sosfilt", butter(2, 0.1)))
    yield Case("four sections", with_sections("sosfilt", butter(8, 0.1)))
    yield Case("a pole of 0.9999", with_sections("sosfilt", np.array([[1e-4, 0, 0, 1, -0.9999, 0]])))
    yield Case("sosfiltfilt, two sections", with_sections("sosfiltfilt", butter(3, 0.02, "highpass")))
    yield Case("decimate by 4", lambda signal, _, x: signal.decimate(x, 4))
    yield Case("resample_poly by 2 / 3", lambda signal, _, x: signal.resample_poly(x, 2, 3, **along_time(x)))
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu", action="store_true", help="time one core, and not the GPU")
    if parser.parse_args().cpu:
        values = np.random.default_rng(1).standard_normal(3 << 22, np.float32)
        stages(np, scipy.signal, values, lambda: None, device="cpu", threads=1)
        return
    import cupy
    from cupyx.scipy import signal

    finish = cupy.cuda.Device().synchronize
    stages(cupy, signal, cupy.random.default_rng(1).standard_normal(3 << 26, np.float32), finish, device="cuda")


if __name__ == "__main__":
    main()
