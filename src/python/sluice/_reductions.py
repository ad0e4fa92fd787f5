"""Reductions, scans, histograms and keys. Each value of an item is on its own."""

import math
from typing import Literal, NamedTuple

import numpy as np

from . import _native
from ._definition import defines, fuses
from ._fold import Fold
from ._keys import key_of, words_of
from ._math import floating_type, in_step, record
from ._ranks import Quantile
from ._reducers import PLAIN, WITH_INDICES, Reducer, fold_of, reduced_within
from ._shapes import frames
from ._signal import Signal, implements, input_of, require_stream, stored, wire_of
from ._types import I64, as_axis, choice, whole_number


@implements("reduce")
@defines
def reduce(x: Signal, reducer: Reducer) -> Signal:
    """A summary of the whole stream: one item at the end, and one for each `snapshot` of a live run."""
    fold = fold_of(x, reducer, "reduce", WITH_INDICES)
    check = _native.ValuesCheck.none
    if reducer.name in ("min", "max", "first", "last") and x.dtype.kind in "biu":
        assert x._clock is not None and isinstance(x._clock.handle, _native.Wire)
        by_state = x._clock.handle.follows_records and fuses()
        check = _native.ValuesCheck.by_state if by_state else _native.ValuesCheck.by_position
    return fold.result(_native.reduce(fold.input(), fold.reducer, check), x.shape)


@defines
def reduce_every(
    x: Signal, size: int, reducer: Reducer, leftover: Literal["drop", "pad", "shorten"] = "drop"
) -> Signal:
    """Reduces each `size` items to one. `leftover` says what becomes of the items after the last whole group.

    >>> x = sluice.input("x", np.int64)
    >>> sluice.Pipeline([x], [sluice.reduce_every(x, 2, sluice.sum, "shorten")]).run(np.arange(5))
    array([1, 5, 4])
    """
    if isinstance(reducer, Quantile):
        return reducer.of_groups(x, size, leftover)
    fold = fold_of(x, reducer, "reduce_every", WITH_INDICES)
    size, rest = whole_number("size", size, 1), choice("leftover", leftover, _native.Leftover)
    if leftover == "pad" and reducer.name.endswith(("min", "max")) and not fuses():
        # The stage's zeros are not those of x, where its order or its sign was changed.
        return reduce_axis(frames(x.reshape(-1), size, leftover="pad"), -1, reducer).reshape(x.shape)
    return fold.result(_native.reduce_every(fold.input(), fold.reducer, size, rest), x.shape)


@defines
def reduce_axis(x: Signal, axis: int, reducer: Reducer) -> Signal:
    """Reduces each item along one of its axes.

    >>> rows = sluice.input("rows", np.int32, shape=3)
    >>> sluice.Pipeline([rows], [sluice.reduce_axis(rows, 0, sluice.argmax)]).run(np.int32([[1, 7, 2], [9, 4, 9]]))
    array([1, 0])
    """
    if isinstance(reducer, Quantile):
        return reducer.of_axis(x, axis)
    axis = as_axis(axis, require_stream(x).shape)
    return reduced_within(x, reducer, math.prod(x.shape[:axis]), x.shape[axis], x.shape[:axis] + x.shape[axis + 1 :])


@defines
def scan(x: Signal, reducer: Reducer) -> Signal:
    """For each item, the reduction of it and all before it."""
    fold = fold_of(x, reducer, "scan", f"{PLAIN} one_pole")
    return fold.result(_native.scan(fold.input(), fold.reducer), x.shape)


@defines
def histogram(x: Signal, bins: int, low: float, high: float, *, per_channel: bool = False) -> Signal:
    """A summary of how many values fall in each of `bins` equal bins, of which the last includes `high`.

    With `per_channel` there is one histogram for each index of an item's first axis.

    >>> x = sluice.input("x", np.float32)
    >>> sluice.Pipeline([x], [sluice.histogram(x, 2, 0, 6)]).run(np.float32([3, 0, 0, 6, 7]))
    array([2, 2])
    """
    dtype = floating_type(require_stream(x).dtype)
    if dtype.kind == "c":
        raise TypeError(f"a histogram counts real numbers, but '{x.name}' is complex")
    kept = x.shape[:1] if per_channel else ()
    values = input_of(x.astype(dtype), (math.prod(kept), math.prod(x.shape) // math.prod(kept)))
    digits = np.finfo(x.dtype if x.dtype.kind == "f" else float).nmant + 1  # Those of NumPy's edges.
    wire = _native.histogram(values, whole_number("bins", bins, 1), float(low), float(high), digits)
    return stored(wire, I64, (*kept, bins), x)


class Period(NamedTuple):
    time: Signal
    length: int
    is_unsigned: bool = False


class LatePeriod(NamedTuple):
    """A type of its own, since checkpoints know a `Period` by all its fields."""

    time: Signal
    length: int
    is_unsigned: bool
    lateness: int


def period(time: Signal, length: int, lateness: int = 0) -> Period | LatePeriod:
    """Periods that start at multiples of `length`. `time` has an integer for each item.

    A period closes at the first item whose time is `lateness` or more past its end. Until then its items may come in
    any order, and one that comes later fails the run.
    """
    if _one_each("times", time).dtype.kind not in "biu":
        raise TypeError(f"times must be integers, but '{time.name}' holds {time.dtype}")
    prompt = Period(time.astype(I64), whole_number("length", length, 1), time.dtype.kind == "u")
    return LatePeriod(*prompt, int(lateness)) if whole_number("lateness", lateness) else prompt


def _one_each(what: str, x: Signal) -> Signal:
    if math.prod(require_stream(x).shape) != 1:
        raise ValueError(f"{what} must be one for each item, but '{x.name}' has the shape {x.shape}")
    return x


def _keyed(
    scans: bool, key: Signal, fold: Fold, keys: int | None, capacity: int | None, per: Period | LatePeriod | None
) -> _native.Wire:
    if (keys is None) == (capacity is None):
        raise TypeError("give either keys=, for keys from 0 to keys - 1, or capacity=, for so many keys of any value")
    which = _native.Keys(
        "",
        0 if keys is None else whole_number("keys", keys, 1),
        0 if capacity is None else whole_number("capacity", capacity, 1),
        0 if per is None else per.length,
        per is not None and per.is_unsigned,
        per.lateness if isinstance(per, LatePeriod) else 0,
    )
    words = words_of(require_stream(key))
    _one_each("keys", key)
    stored_keys = wire_of(words, ())
    values = fold._replace(values=in_step(fold.values, key, per and per.time)[0]).input()
    return _native.keyed(scans, which, stored_keys, per and wire_of(per.time, ()), values, fold.reducer)


def total_fields(fold: Fold, stage: str, *leading: tuple[str, np.dtype[np.generic]]) -> np.dtype[np.void]:
    """The records of a stage that end with a total."""
    if fold.values.dtype.kind == "c":
        raise TypeError(f"the records of {stage} hold real totals; reduce .real and .imag separately")
    return np.dtype([*leading, ("total", fold.total_type)], align=True)


@defines
def reduce_by_key(
    key: Signal,
    x: Signal,
    reducer: Reducer,
    *,
    keys: int | None = None,
    capacity: int | None = None,
    per: Period | LatePeriod | None = None,
) -> Signal:
    """Reduces the items of each key, which is an integer or a `record` of integers.

    With `keys`, which run from 0, it is a summary with each result at its key. With `capacity` it is a summary of so
    many records (key, count, total), in the order of their first items, and the unused ones have a count of 0. With
    `per` it gives a record (start, key, count, total) for each period and each key that appeared in it.

    >>> shop, sales = sluice.input("shop", np.int64), sluice.input("sales", np.int64)
    >>> totals = sluice.Pipeline([shop, sales], [sluice.reduce_by_key(shop, sales, sluice.sum, keys=3)])
    >>> totals.run(np.array([2, 0, 2]), np.array([10, 20, 30]))
    array([20,  0, 40])
    """
    fold = fold_of(x, reducer, "reduce_by_key", PLAIN)
    wire = _keyed(False, key, fold, keys, capacity, per)
    if per is None and keys is not None:
        return fold.result(wire, (keys, *x.shape), key)
    start = [("start", I64)] if per else []
    layout = total_fields(fold, "reduce_by_key", *start, ("key", words_of(key).dtype), ("count", I64))
    found = stored(wire, layout, x.shape if per else (capacity or 0, *x.shape), x, key, *([per.time] if per else []))
    fields = {name: found[name] for name in layout.names or ()}
    return record(**fields | {"key": key_of(found["key"], key.dtype), "total": fold.finish(found["total"])})


@defines
def scan_by_key(
    key: Signal, x: Signal, reducer: Reducer, *, keys: int | None = None, capacity: int | None = None
) -> Signal:
    """For each item, the reduction of it and all before it that have its key."""
    fold = fold_of(x, reducer, "scan_by_key", PLAIN)
    return fold.result(_keyed(True, key, fold, keys, capacity, None), x.shape, key)
