"""Stages whose number of results depends on the data. Maps, reductions and these stages themselves can follow them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._definition import defines, fuses
from ._math import in_step, maximum, record, sqrt, where
from ._reducers import PLAIN, Reducer, Spread, fold_of
from ._reductions import total_fields
from ._shapes import repeatable, reshape
from ._signal import Signal, implements, input_of, lower, require_stream, stored, wire_of
from ._types import BOOL, F64, I64, TYPE_NAMES, U8, Shape, fields_of, port_of, whole_number

Condition = Signal | Callable[[Signal], Signal]

MOST_SNIPPET_BYTES = 2**28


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


def _hit_fields(x: Signal) -> list[Any]:
    return [("position", I64), ("channel", np.uint32), ("bin", np.uint32), ("value", x.dtype)]


@defines
def _find(x: Signal, passes: Signal) -> Signal:
    hit = np.dtype(_hit_fields(x), align=True)
    values, mask = map(input_of, in_step(x, passes))
    return stored(_native.select(values, mask, port_of(hit, ()), True), hit, (), x, passes)


def snippets(x: Signal, where: Condition, before: int, after: int, *, spacing: int | None = None) -> Signal:
    """`find`'s records with `values` too: that channel's items from `position - before` up to `position + after`.

    The last of those is left out, and outside the stream they are zeros. A chunk has room for one record in `spacing`
    values, and the run fails if it gives more. By default it has 16 bytes for each value, and 4 MiB besides. A `where`
    of single values marks every channel, so each of its trues gives a record for each.

    >>> x = sluice.input("x", np.int64)
    >>> sluice.Pipeline([x], [sluice.snippets(x, x > 7, 1, 2)]).run(np.array([1, 6, 8, 2, 9]))["values"]
    array([[6, 8, 2],
           [2, 9, 0]])
    """
    passes = _passes(x, where, require_stream(x).shape, ())
    if passes.shape != x.shape:
        passes = passes & np.ones(x.shape, bool)
    return _snippets(x, passes, before, after, spacing)


@defines
def _snippets(x: Signal, passes: Signal, before: int, after: int, spacing: int | None) -> Signal:
    before, after = whole_number("before", before), whole_number("after", after)
    size = whole_number("before + after", before + after, 1, MOST_SNIPPET_BYTES // x.dtype.itemsize)
    snippet = np.dtype([*_hit_fields(x), ("values", x.dtype, (size,))], align=True)
    room = 0 if spacing is None else whole_number("spacing", spacing, 1, 2**31 - 1)
    mask = input_of(repeatable(passes))
    wire = _native.snippets(mask, wire_of(x), port_of(snippet, ()), before, after, room)
    return stored(wire, snippet, (), x, passes)


@implements("array field")
def _array_field(x: Signal, key: str) -> Signal:
    """A field such as a snippet's `values`, whose axes follow those of the item."""
    dtype, offset = fields_of(x.dtype)[key]
    unit = U8 if math.gcd(offset, x.dtype.itemsize) % dtype.base.itemsize else dtype.base
    units = stored(wire_of(x), unit, (math.prod(x.shape), x.dtype.itemsize // unit.itemsize), x)
    own = units[:, offset // unit.itemsize : (offset + dtype.itemsize) // unit.itemsize]
    shape = (*x.shape, *dtype.shape)
    return reshape(own, shape) if unit == dtype.base else stored(wire_of(own), dtype.base, shape, x)


@defines
def hold_off(where: Signal, n: int) -> Signal:
    """`where`, less each true that comes within `n` items after one that was kept. Each channel is on its own.

    >>> x = sluice.input("x", np.int64)
    >>> sluice.Pipeline([x], [sluice.hold_off(x > 0, 2)]).run(np.array([1, 1, 1, 1, 0, 1]))
    array([ True, False, False,  True, False, False])
    """
    passes = _passes(where, where, require_stream(where).shape)
    return stored(_native.hold_off(wire_of(passes), whole_number("n", n)), BOOL, passes.shape, passes)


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
    total = found["total"]
    finished = fold.finish(total)
    if finished is total and fuses():  # With no stage after it, it can be split.
        return found
    return record(start=found["start"], length=found["length"], total=finished)
