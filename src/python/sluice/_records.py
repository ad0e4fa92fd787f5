"""Stages whose number of results depends on the data. Maps, reductions and these stages themselves can follow them."""

import math
from collections.abc import Callable

import numpy as np

from . import _native
from ._definition import defines
from ._math import record
from ._reducers import Reducer, fold_of
from ._reductions import total_fields
from ._signal import Signal, require_stream, stored, wire_of
from ._types import BOOL, I64, Shape, port_of

Condition = Signal | Callable[[Signal], Signal]


def _passes(x: Signal, condition: Condition, *shapes: Shape) -> Signal:
    passes = require_stream(condition(x) if callable(condition) else condition)
    if passes.dtype != BOOL:
        raise TypeError(f"a condition is boolean, such as x > 0, but '{passes.name}' holds {passes.dtype}")
    if passes.shape not in shapes:
        raise ValueError(f"the condition has the shape {passes.shape}, but '{x.name}' has {x.shape}")
    return passes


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
    return stored(_native.select(wire_of(x), wire_of(passes), port_of(x.dtype, shape), 0), x.dtype, shape, x, passes)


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
    return stored(_native.select(wire_of(x), wire_of(passes), port_of(hit, ()), 16), hit, (), x, passes)


def runs(x: Signal, condition: Condition, reducer: Reducer) -> Signal:
    """A record (start, length, total) for each unbroken stretch of single values where a boolean signal is true.

    >>> x = sluice.input("x", np.int64)
    >>> sluice.Pipeline([x], [sluice.runs(x, x > 5, sluice.max)]).run(np.array([1, 6, 8, 2, 7])).tolist()
    [(1, 2, 8), (4, 1, 7)]
    """
    return _runs(x, _passes(x, condition, require_stream(x).shape, ()), reducer)


@defines
def _runs(x: Signal, passes: Signal, reducer: Reducer) -> Signal:
    fold = fold_of(x, reducer, "runs", "sum mean min max", wide=True)
    if math.prod(x.shape) != 1:
        raise ValueError(f"runs takes single values, but '{x.name}' has the shape {x.shape}")
    layout = total_fields(fold, "runs", ("start", I64), ("length", I64))
    flagged = record(value=fold.values, passes=passes)
    found = stored(_native.runs(wire_of(flagged), fold.values.dtype.kind == "f", fold.reducer), layout, (), flagged)
    return record(start=found["start"], length=found["length"], total=fold.finish(found["total"]))
