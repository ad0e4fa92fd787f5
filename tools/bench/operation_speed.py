"""Times each operation of the Python package on one core, in units of NumPy's time, and lists the slowest first.

Contenders take turns and write to arrays that exist. Each figure is a median, and every result is compared.

usage: PYTHONPATH=build/python python3 tools/bench/operation_speed.py
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import sluice

Array = npt.NDArray[Any]

FLOATS, INTEGERS, COMPLEX = ("f4", "f8"), ("u1", "i2", "i4", "i8"), ("c8",)
OF_EACH_VALUE = {
    FLOATS: "add multiply divide sqrt floor maximum less exp log log10 log1p sin cos tan tanh arctan2 hypot power",
    INTEGERS: "add multiply floor_divide remainder maximum less bitwise_and right_shift absolute",
    COMPLEX: "add multiply divide absolute conjugate exp",
}


class Case(NamedTuple):
    name: str
    dtype: str
    define: Callable[[sluice.Signal, sluice.Signal], sluice.Signal]
    by_numpy: Callable[[Array, Array, Array], object]
    shape: tuple[int, ...] = ()


def of_each_value(name: str, dtype: str, constant: int | None = None) -> Case:
    ufunc = getattr(np, name)

    def call(a: Any, b: Any, **options: Array) -> Any:
        return ufunc(*(a, b if constant is None else constant)[: ufunc.nin], **options)

    return Case(
        name if constant is None else f"{name} by {constant}", dtype, call, lambda a, b, out: call(a, b, out=out)
    )


def summary(name: str, dtype: str) -> Case:
    return Case(name, dtype, lambda a, _: getattr(sluice, name)(a), lambda a, _, out: out.fill(getattr(a, name)()))


def conversion(dtype: str, to: str) -> Case:
    return Case(f"astype {to}", dtype, lambda a, _: a.astype(to), lambda a, _, out: np.copyto(out, a, "unsafe"))


def of_arrays(name: str, dtype: str, shape: tuple[int, ...], define: Any, by_numpy: Any) -> Case:
    return Case(name, dtype, lambda a, _: define(a), lambda a, _, out: np.copyto(out, by_numpy(a)), shape)


OF_ARRAYS = {
    "crop": ((100, 100), lambda x: x[10:90, 25:75], lambda a: a[:, 10:90, 25:75]),
    "one of 3 channels": ((3,), lambda x: x[1], lambda a: a[:, 1]),
    "transpose": ((100, 100), sluice.transpose, lambda a: a.transpose(0, 2, 1)),
    "min of each row": ((100,), lambda x: sluice.reduce_axis(x, 0, sluice.min), lambda a: a.min(1)),
    "mean of each column": ((100,), sluice.mean, lambda a: a.mean(0, float)),
    "running max": ((), lambda x: sluice.scan(x, sluice.max), np.maximum.accumulate),
    "histogram": ((), lambda x: sluice.histogram(x, 64, 0, 128), lambda a: np.histogram(a, 64, (0, 128))[0]),
}


def cases() -> Iterator[Case]:
    for dtypes, names in OF_EACH_VALUE.items():
        yield from (of_each_value(name, dtype) for name in names.split() for dtype in dtypes)
    for dtype in INTEGERS:
        yield from (of_each_value(name, dtype, 7) for name in ("floor_divide", "remainder"))
    for dtype in FLOATS + INTEGERS:
        yield from (summary(name, dtype) for name in ("sum", "max", "argmax"))
        yield from (conversion(dtype, to) for to in ("f4", "i2") if to != dtype)
    yield from (of_arrays(name, dtype, *case) for name, case in OF_ARRAYS.items() for dtype in ("u1", "f4"))


def values(random: np.random.Generator, dtype: str, items: int) -> Array:
    if dtype in INTEGERS:
        return random.integers(1, 127, items).astype(dtype)
    made = random.uniform(0.1, 0.9, items)
    return (made + 1j * made[::-1] if dtype in COMPLEX else made).astype(dtype)


def ratio(case: Case, items: int, rounds: int) -> float:
    random = np.random.default_rng(1)
    a, b = (values(random, case.dtype, items - items % math.prod(case.shape)).reshape(-1, *case.shape) for _ in "ab")
    x, y = (sluice.input(name, case.dtype, case.shape) for name in "ab")
    pipeline = sluice.Pipeline([x, y], [case.define(x, y)])
    out = pipeline.run(a, b, device="cpu", threads=1)
    expected = np.empty_like(out)
    contenders: tuple[Callable[[], object], ...] = (
        lambda: pipeline.run(a, b, out=out, device="cpu", threads=1),
        lambda: case.by_numpy(a, b, expected),
    )
    seconds: list[list[float]] = [[], []]
    for _ in range(rounds):
        for contender, its_seconds in zip(contenders, seconds, strict=True):
            start = time.perf_counter()
            contender()
            its_seconds.append(time.perf_counter() - start)
    np.testing.assert_allclose(out, expected, rtol=1e-5 if out.dtype.kind in "fc" else 0, atol=1e-7, err_msg=case.name)
    return statistics.median(seconds[0]) / statistics.median(seconds[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--items", type=int, nargs="+", default=[3_000_000, 50_000], help="the first sets the order")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    rows = sorted(
        (
            (tuple(ratio(case, items, arguments.rounds) for items in arguments.items), f"{case.name}, {case.dtype}")
            for case in cases()
        ),
        reverse=True,
    )
    print(f"{'items':28}" + "".join(f"{items:12,}" for items in arguments.items))
    columns = list(zip(*(ratios for ratios, _ in rows), strict=True))
    rows.append((tuple(map(statistics.median, columns)), f"the median of {len(rows)}"))
    rows.append((tuple(sum(each > 2 for each in column) for column in columns), "how many are above 2"))
    for ratios, name in rows:
        print(f"{name:28}" + "".join(f"{each:12.3g}" for each in ratios))


if __name__ == "__main__":
    main()
