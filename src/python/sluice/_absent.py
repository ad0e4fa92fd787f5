"""Stages that end the absence of items that were skipped, dropped or lost."""

import numpy as np
import numpy.typing as npt

from . import _native
from ._definition import defines
from ._signal import Signal, input_of, require_stream, stored, wire_of
from ._types import BOOL


@defines
def present(x: Signal) -> Signal:
    """One boolean for each item, which is false if the item is absent. It is never absent itself.

    >>> x = sluice.input("x", np.float32)
    >>> with sluice.Pipeline([x], [sluice.sum(~sluice.present(x))]).start(print) as run:
    ...     run.skip(5)
    [5]
    """
    return stored(_native.present(input_of(require_stream(x))), BOOL, (), x)


@defines
def fill(x: Signal, value: npt.ArrayLike) -> Signal:
    """`x`, with `value` in the place of each absent item. It gets the type of `x`, and is broadcast to an item."""
    given = np.asarray(value)
    with np.errstate(invalid="ignore"):
        pattern = np.asarray(value, require_stream(x).dtype)
    if x.dtype.kind in "biu" and not np.array_equal(pattern, given):
        raise ValueError(f"'{x.name}' holds {x.dtype}, so it cannot be filled with {value!r}; convert it first")
    if pattern.ndim != 0:
        pattern = np.broadcast_to(pattern, x.shape)
    return stored(_native.fill(wire_of(x), _native.Constant(pattern.tobytes(), False, ())), x.dtype, x.shape, x)
