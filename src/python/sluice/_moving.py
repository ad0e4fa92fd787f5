"""Stages that look along the stream: shifts and moving reductions."""

from . import _native
from ._definition import defines
from ._ranks import Quantile
from ._reducers import WITH_INDICES, Reducer, fold_of
from ._shapes import repeatable
from ._signal import Signal, require_stream, stored, wire_of
from ._types import whole_number

MOST_ITEMS = 2**31 - 1  # Of a history or a look-ahead.


@defines
def shift(x: Signal, n: int) -> Signal:
    """Item `t - n` at position `t`, and zeros where that lies outside the stream. `n` may be negative.

    >>> x = sluice.input("x", np.int64)
    >>> sluice.Pipeline([x], [sluice.shift(x, 1), sluice.shift(x, -2)]).run(np.array([1, 2, 3, 4]))
    (array([0, 1, 2, 3]), array([3, 4, 0, 0]))
    """
    require_stream(x)
    items = whole_number("n", n, -MOST_ITEMS, MOST_ITEMS)
    return stored(_native.shift(wire_of(x), items), x.dtype, x.shape, x) if items else x


@defines
def rolling(x: Signal, size: int, reducer: Reducer, center: bool = False) -> Signal:
    """Reduces each item and the `size - 1` before it, or with `center` the `size` around it.

    As pandas' `rolling(size, min_periods=1, center=center)` does, it passes over NaNs, and ends with the stream.
    Results have the reducer's types, and `var` and `std` have its `ddof`. An index counts from the window's first item.

    >>> x = sluice.input("x", np.float64)
    >>> sluice.Pipeline([x], [sluice.rolling(x, 2, sluice.mean)]).run(np.array([1, 3, np.nan, 8, 2]))
    array([1., 2., 3., 8., 5.])
    """
    size = whole_number("size", size, 1, MOST_ITEMS)
    if isinstance(reducer, Quantile):
        return reducer.of_windows(x, size, center)
    ahead = (size - 1) // 2 if center else 0
    fold = fold_of(x, reducer, "rolling", WITH_INDICES)
    values = fold._replace(values=repeatable(fold.values)).input()
    return fold.result(_native.rolling(values, fold.reducer, size - 1 - ahead, ahead), x.shape)
