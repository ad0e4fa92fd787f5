"""Stages whose number of results depends on the data. Maps, reductions and these stages themselves can follow them."""

import math
from collections.abc import Callable

import numpy as np

from . import _native
from ._definition import defines, fuses
from ._math import in_step, maximum, record, sqrt, where
from ._reducers import PLAIN, Reducer, Spread, fold_of
from ._reductions import total_fields
from ._signal import Signal, implements, input_of, lower, require_stream, stored
from ._types import BOOL, F64, I64, TYPE_NAMES, Shape, port_of

Condition = Signal | Callable[[Signal], Signal]


def _passes(x: Signal, condition: Condition, *shapes: Shape) -> Signal:
    passes = require_stream(condition(x) if callable(condition) else condition)
    if passes.dtype != BOOL:
        raise TypeError(f"a condition is boolean, such as x > 0, but '{passes.name}' holds {passes.dtype}")
    if passes.shape not in shapes:
        raise ValueError(f"the condition has the shape {passes.shape}, but '{x.name}' has {x.shape}")
    return passes


@implements("filter")
def filter(x: Signal, condition: Condition) -> Signal:
    """The values where a boolean signal is true, as `x[condition]` gives. With one boolean an item, it keeps items.

    >>> x = sluice.input("x", np.int64)
    >>> sluice.Pipeline([x], [sluice.filter(x, x > 5)]).run(np.array([1, 6, 8, 2, 7]))
    array([6, 8, 7])
    """
    return _filter(x, _passes(x, condition, require_stream(x).shape, ()))


@defines
def _filter(x: Signal, passes: Signal) -> Signal:
    shape = x.shape[len(passes.shape) :]
    values, mask = map(input_of, in_step(x, passes))
    return stored(_native.select(values, mask, port_of(x.dtype, shape), False), x.dtype, shape, x, passes)


def find(x: Signal, condition: Condition) -> Signal:
    """A record (position, channel, bin, value) for each value where a boolean signal is true.

    `bin` is the index along an item's last axis, and `channel` counts all its other axes.

    >>> x = sluice.input("x", np.int64)
    >>> sluice.Pipeline([x], [sluice.find(x, x > 7)]).run(np.array([1, 6, 8])).tolist()
    [(2, 0, 0, 8)]
    """
    return _find(x, _passes(x, condition, require_stream(x).shape))


@defines
def _find(x: Signal, passes: Signal) -> Signal:
    hit = np.dtype([("position", I64), ("channel", np.uint32), ("bin", np.uint32), ("value", x.dtype)], align=True)
    values, mask = map(input_of, in_step(x, passes))
    return stored(_native.select(values, mask, port_of(hit, ()), True), hit, (), x, passes)


def runs(x: Signal, condition: Condition, reducer: Reducer) -> Signal:
    """A record (start, length, total) for each unbroken stretch of single values where a boolean signal is true.

    >>> x = sluice.input("x", np.int64)
    >>> sluice.Pipeline([x], [sluice.runs(x, x > 5, sluice.max)]).run(np.array([1, 6, 8, 2, 7])).tolist()
    [(1, 2, 8), (4, 1, 7)]
    """
    return _runs(x, _passes(x, condition, require_stream(x).shape, ()), reducer)


# The runs come with their accumulators, so that two ranges can be stitched. These fields follow `total` in one.
_ACCUMULATORS = {
    "mean": [("count", F64)],
    **dict.fromkeys(("var", "std"), [("sum", F64), ("squares", F64), ("count", F64)]),
    **dict.fromkeys(("first", "last"), [("is_set", I64)]),
}


def _finished(found: Signal, reducer: Reducer) -> Signal:
    total = found["total"]
    if reducer.name == "mean":
        return total / found["count"]
    if not isinstance(reducer, Spread):
        return where(found["is_set"] != 0, total, np.nan) if total.dtype == F64 else total
    count = found["count"]
    excess = maximum(found["squares"] * count - found["sum"] * found["sum"] + total * 0, 0)
    variance = where(count > reducer.ddof, excess / (count * (count - reducer.ddof)), np.nan)
    return sqrt(variance) if reducer.name == "std" else variance


@defines
def _runs(x: Signal, passes: Signal, reducer: Reducer) -> Signal:
    fold = fold_of(x, reducer, "runs", PLAIN)
    if math.prod(x.shape) != 1:
        raise ValueError(f"runs takes single values, but '{x.name}' has the shape {x.shape}")
    layout = total_fields(fold, "runs", ("start", I64), ("length", I64))
    flagged = record(value=fold.values, passes=passes)
    wire = _native.runs(input_of(flagged), TYPE_NAMES[fold.values.dtype], fold.reducer)
    rest = _ACCUMULATORS.get(reducer.name, [])
    found = stored(wire, np.dtype([*layout.descr, *rest]), (), flagged)
    if rest:
        found = record(start=found["start"], length=found["length"], total=_finished(found, reducer))
    if not fuses() and (reducer.name == "mean" or (reducer.name == "sum" and fold.values.dtype == I64)):
        found = stored(lower(found, "totals of runs", "map(runs)"), layout, (), flagged)
    return record(start=found["start"], length=found["length"], total=fold.finish(found["total"]))
