"""A Python function as a stage."""

import math
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from . import _native
from ._definition import defines
from ._libraries import HOST, LIBRARIES, NumPy
from ._shapes import transpose, unframe
from ._signal import Signal, Value, constant_of, stored, table, wire_of
from ._source import lines_of
from ._threads import Callback
from ._types import U8, DType, Shape, ShapeLike, as_dtype, as_shape, choice, port_of, whole_number


class _View(NamedTuple):
    dtype: DType
    shape: Shape
    writable: bool


Place = tuple[int, int]  # An address and a number of bytes.


class Watch:
    """Finds out whether a stage ever writes its output."""

    was_called = False
    has_written = False


class _Caller:
    """Calls the function on one chunk."""

    def __init__(self, function: Callable[..., object], library: NumPy, views: Sequence[_View], output: int) -> None:
        self._function = function
        self._library = library
        self._views = views
        self._output = output
        # The arrays of the runs that are under way, by run. A chunk may lie in them, so a view holds them too.
        self.lent: dict[int, object] = {}
        self.watches: list[Watch] = []

    def __call__(self, places: list[Place], memory: _native.Memory, on_gpu: bool, stream: int) -> None:
        gpu = self._library.current_gpu() if on_gpu else HOST
        owner = (memory, *self.lent.values())
        with self._library.within_stage(stream, gpu):
            self._call(places, owner, gpu)
            for watch in tuple(self.watches):
                watch.was_called = True
                if not watch.has_written and self._writes(places, owner, gpu):
                    watch.has_written = True

    def _call(self, places: list[Place], owner: object, gpu: int) -> None:
        library = self._library
        arrays = [library.view(place, owner, *view, gpu) for place, view in zip(places, self._views, strict=True)]
        returned = self._function(*arrays)
        if returned is None:
            return

        def is_new(array: Any) -> bool:
            address = library.address(array)
            return hasattr(array, "shape") and (
                address is None or not any(start <= address < start + size for start, size in places[self._output :])
            )

        out = arrays[self._output]
        if is_new(returned):
            self._assign(out, returned)
        elif isinstance(returned, tuple | list) and any(is_new(each) or isinstance(each, float) for each in returned):
            raise TypeError(f"it returned a {type(returned).__name__}; return one array, and assign to the state")

    def _assign(self, out: Any, result: Any) -> None:
        if tuple(result.shape) != tuple(out.shape):
            raise TypeError(f"it returned an array of shape {tuple(result.shape)}, but out has {tuple(out.shape)}")
        self._library.assign(out, result)
        if self._views[self._output].dtype.kind in "iu" and type(result) is type(out) and result.dtype != out.dtype:
            if (out != result).any():
                raise OverflowError(f"it returned values of {result.dtype} that do not fit {out.dtype}")

    def _writes(self, places: list[Place], owner: object, gpu: int) -> bool:
        """It may have written zeros. So then it is called again, with a filled output and a copy of its state."""
        library = self._library
        out, *state = (library.view(place, owner, U8, (-1,), True, gpu) for place in places[self._output :])
        if out.any():
            return True
        copies = [library.empty((len(each),), U8, gpu) for each in (out, *state)]
        for copy, values in zip(copies, (1, *state), strict=True):
            copy[:] = values
        copied = [(library.address(each) or 0, len(each)) for each in copies]
        self._call(places[: self._output] + copied, (owner, copies), gpu)
        return bool((copies[0] != 1).any())


class PythonStage(Callback):
    """Signals and pipelines hold it, and C++ has only its number."""

    def __init__(
        self, name: str, function: Callable[..., object], library: NumPy, views: Sequence[_View], output: int
    ) -> None:
        caller = _Caller(function, library, views, output)
        super().__init__(caller)
        self.name = name
        self.library = library
        self.lent = caller.lent
        self.watches = caller.watches
        # Its file may be edited while a long run is under way.
        self.sources = {function.__code__.co_filename: lines_of(function)} if isinstance(function, FunctionType) else {}


def _first_state(name: str, state: npt.ArrayLike, signals: Sequence[Signal]) -> npt.NDArray[Any]:
    """Python's own numbers must not choose a type that would cut what the function stores in it."""
    carried = np.array(state, ndmin=1)
    if not hasattr(state, "dtype"):
        for each in signals:
            if each.dtype.kind in "fc" and not np.can_cast(each.dtype, carried.dtype, "same_kind"):
                raise TypeError(
                    f"the state of '{name}' would hold {carried.dtype}, but '{each.name}' holds {each.dtype};"
                    f" say which is meant, as in state=np.{each.dtype}(0) or state=np.{carried.dtype}(0)"
                )
    return carried


@defines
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
    """Calls `function(*operands, out)` on views of each chunk. It must leave the operands as they are.

    It fills `out`, which starts as zeros, or returns an array of that shape.

    The views are NumPy arrays on the host and CuPy arrays on a GPU, or PyTorch tensors everywhere with
    `arrays="torch"`. On a GPU a stream for it is current. Several threads may call it at once, for different chunks.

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
        carried = _first_state(name, state, signals)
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
