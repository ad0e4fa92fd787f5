"""A Python function as a stage."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from . import _native
from ._libraries import HOST, LIBRARIES, NumPy
from ._shapes import transpose, unframe
from ._signal import Signal, Value, constant_of, stored, table, wire_of
from ._threads import Callback
from ._types import DType, Shape, ShapeLike, as_dtype, as_shape, choice, port_of, whole_number


class _View(NamedTuple):
    dtype: DType
    shape: Shape
    writable: bool


class PythonStage(Callback):
    """Signals and pipelines hold it, and C++ has only its number."""

    def __init__(
        self, name: str, function: Callable[..., object], library: NumPy, views: Sequence[_View], first_output: int
    ) -> None:
        self.name = name
        self.library = library
        # The arrays of the runs that are under way, by run. A chunk may lie in them, so a view holds them too.
        self.lent: dict[int, object] = {}
        lent = self.lent

        def call(places: list[tuple[int, int]], memory: _native.Memory, on_gpu: bool, stream: int) -> None:
            gpu = library.current_gpu() if on_gpu else HOST
            owner = (memory, *lent.values())
            arrays = [library.view(place, owner, *view, gpu) for place, view in zip(places, views, strict=True)]
            with library.within_stage(stream, gpu):
                returned = function(*arrays)
            if returned is not None and (address := library.address(returned)) is not None:
                if not any(start <= address < start + size for start, size in places[first_output:]):
                    raise TypeError("it returned an array; write the result into the output, as in out[:] = result")

        super().__init__(call)


def stage(
    function: Callable[..., object],
    *operands: Value,
    dtype: npt.DTypeLike | None = None,
    shape: ShapeLike | None = None,
    history: int = 0,
    ahead: int = 0,
    rate: tuple[int, int] = (1, 1),
    leftover: Literal["drop", "pad"] = "drop",
    state: npt.ArrayLike | None = None,
    arrays: Literal["cupy", "torch", "numpy"] = "cupy",
    name: str | None = None,
) -> Signal:
    """Calls `function(*operands, out)` on views of each chunk. It must fill `out`, and leave the operands as they are.

    The views are NumPy arrays on the host and CuPy arrays on a GPU, or PyTorch tensors everywhere with
    `arrays="torch"`. On a GPU the stage's stream is current. Several threads may call it at once, for different chunks.

    - `dtype` and `shape` describe an output item. By default they are those of the first signal.
    - Each signal's view starts `history` items early and ends `ahead` items late, with zeros outside the stream.
    - With `rate=(m, n)` the function gets whole groups of n items, and gives m for each. `leftover` is for the last.
    - `state` is the first value of an array that goes from chunk to chunk, which then come in order. Its view is the
      last argument.

    >>> def slope(chunk, out):
    ...     out[:] = chunk[1:] - chunk[:-1]
    >>> y = sluice.input("y", np.float32)
    >>> sluice.Pipeline([y], [sluice.stage(slope, y, history=1)]).run(np.float32([1, 4, 9]))
    array([1., 3., 5.], dtype=float32)
    """
    if not callable(function):
        raise TypeError(f"stage takes a function first, not {function!r}; to name an expression, use .named()")
    if arrays not in LIBRARIES:
        raise ValueError(f"arrays is {arrays!r}; give one of {', '.join(LIBRARIES)}")
    if leftover == "shorten":  # type: ignore[comparison-overlap]
        raise ValueError("a Python stage gets whole groups, so the last one can be dropped or padded")
    if not isinstance(rate, Sequence) or len(rate) != 2:
        raise TypeError(f"rate is a pair (items out, items in), not {rate!r}")
    name = getattr(function, "__name__", type(function).__name__) if name is None else name
    given = [each if isinstance(each, Signal) else table(each) for each in operands]
    signals = [each for each in given if constant_of(each) is None]
    if not signals:
        raise ValueError(f"stage '{name}' reads no signal")
    out_type = signals[0].dtype if dtype is None else as_dtype(dtype)
    out_shape = signals[0].shape if shape is None else as_shape(shape)
    outputs, group = (whole_number("each part of a rate", part, 1, 2**31 - 1) for part in rate)

    views = [_View(each.dtype, each.shape if constant_of(each) else (-1, *each.shape), False) for each in given]
    views.append(_View(out_type, (-1, *out_shape), True))
    first_state = b""
    if state is not None:
        carried = np.array(state, ndmin=1)
        views.append(_View(as_dtype(carried.dtype), as_shape(carried.shape), True))
        first_state = carried.tobytes()
    if arrays == "torch" and (odd := [each.dtype for each in views if each.dtype.kind == "V"]):
        raise TypeError(f"PyTorch has no type for {odd[0]}; convert it first")
    LIBRARIES[arrays].why_no_gpu()  # A missing PyTorch shows here, and not in the first run.

    # The runtime's stages either take groups or give them. One that does both gives each group as an item.
    packs = outputs > 1 and group > 1
    item = (outputs, math.prod(out_shape)) if packs else out_shape
    callback = PythonStage(name, function, LIBRARIES[arrays], views, len(given))
    wire = _native.python_stage(
        callback.number,
        name,
        [constant_of(each) or wire_of(each) for each in given],
        port_of(out_type, item),
        whole_number("history", history, 0, 2**31 - 1),
        whole_number("ahead", ahead, 0, 2**31 - 1),
        1 if packs else outputs,
        group,
        choice("leftover", leftover, _native.Leftover),
        first_state,
    )
    result = stored(wire, out_type, item, *signals)
    result._stages |= {callback}
    return unframe(transpose(result)).reshape(out_shape) if packs else result
