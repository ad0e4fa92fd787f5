"""A Python function as a stage."""

import contextlib
import inspect
import math
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, overload

import numpy as np
import numpy.typing as npt

from . import _native
from ._assignments import Assignments
from ._definition import defines
from ._libraries import HOST, LIBRARIES, NumPy
from ._shapes import transpose, unframe
from ._signal import Signal, Value, constant_of, stored, table, wire_of
from ._source import lines_of
from ._threads import Callback
from ._types import I64, U8, DType, Shape, ShapeLike, as_dtype, as_shape, choice, port_of, whole_number


class _View(NamedTuple):
    dtype: DType
    shape: Shape
    writable: bool


Edge = Literal["zero", "nearest", "reflect", "mirror", "odd"]
Place = tuple[int, int]  # An address and a number of bytes.


class _Layout(NamedTuple):
    """What a call's places hold. After these comes the count of a stage that gives records."""

    operands: Sequence[_View]
    outputs: Sequence[_View]
    state: Sequence[_View]  # One or none.
    out_name: str  # Of the parameter that gets the first output, or empty if the function gets none.
    gives_records: bool


class Watch:
    """Finds out whether a stage ever writes each of its outputs."""

    def __init__(self) -> None:
        self.unwritten: set[int] | None = None  # Until it has been called with them.


def _body_of(function: Callable[..., object]) -> Callable[..., object]:
    """A PyTorch module passes its arguments on to `forward`."""
    return getattr(function, "forward", function)


def _holds(array: Any, value: object) -> bool:
    with contextlib.suppress(AttributeError, RuntimeError, TypeError, ValueError):  # They cannot be compared.
        return 0 in getattr(value, "shape", ()) or bool((array == value).all())
    return False


class _Caller:
    """Calls the function on one chunk."""

    def __init__(self, function: Callable[..., object], library: NumPy, layout: _Layout) -> None:
        self._function = function
        self._library = library
        self._layout = layout
        self._views = [*layout.operands, *layout.outputs, *layout.state]
        self._views += [_View(I64, (1,), True)] if layout.gives_records else []
        self._first_output = len(layout.operands)
        self._first_state = self._first_output + len(layout.outputs)
        # Of each of the function's arguments, its number among the places.
        self._given = [*range(self._first_state if layout.out_name else self._first_output)]
        self._given += [self._first_state] * len(layout.state)
        self._assignments = Assignments(_body_of(function), range(self._first_output, len(self._given)))
        self._assigned = {self._given[at]: name for at, name in self._assignments.names.items()}  # By place.
        # The arrays of the runs that are under way, by run. A chunk may lie in them, so a view holds them too.
        self.lent: dict[int, object] = {}
        self.watches: list[Watch] = []

    def __call__(self, places: list[Place], memory: _native.Memory, on_gpu: bool, stream: int) -> None:
        gpu = self._library.current_gpu() if on_gpu else HOST
        owner = (memory, *self.lent.values())
        with self._library.within_stage(stream, gpu):
            self._call(places, owner, gpu)
            for watch in tuple(self.watches) if self._layout.out_name else ():
                if watch.unwritten is None:
                    watch.unwritten = set(range(len(self._layout.outputs)))
                if watch.unwritten:
                    watch.unwritten -= self._written(places, owner, gpu)

    def _call(self, places: list[Place], owner: object, gpu: int) -> None:
        library, layout = self._library, self._layout
        arrays = [library.view(place, owner, *view, gpu) for place, view in zip(places, self._views, strict=True)]
        count = arrays.pop() if layout.gives_records else None
        outs = arrays[self._first_output : self._first_state]
        raw = {index: library.view(places[index], owner, U8, (-1,), True, gpu) for index in self._assigned}
        before = {index: raw[index] + 0 if index == self._first_state else 0 for index in self._assigned}
        returned, last = self._assignments.call(self._function, [arrays[index] for index in self._given])
        if layout.out_name:
            results = self._new_among(returned, places[self._first_output :])
            if not layout.out_name.startswith("out") and all(each is not None for each in results):
                raise TypeError(
                    f"it returned its result, but '{layout.out_name}' has no operand, and so got the output's zeros;"
                    " give sluice.stage one for it, or call it out"
                )
        else:
            results = self._all_of(returned)
        for index, name in self._assigned.items():
            is_state = index == self._first_state
            value = last.get(name) if is_state or results[index - self._first_output] is None else None
            if value is None or self._lies_in(value, [places[index]]) or (raw[index] != before[index]).any():
                continue
            if not _holds(arrays[index], value):
                what = "state as it was" if is_state else "output as zeros"
                raise TypeError(f"its `{name} = ...` leaves the {what}; write `{name}[:] = ...`")
        if count is not None:
            count[:] = rows = self._rows_of(results, len(outs[0]))
            outs = [each[:rows] for each in outs]
        for out, view, result in zip(outs, layout.outputs, results, strict=True):
            if result is not None:
                self._assign(out, view.dtype, result)

    def _all_of(self, returned: Any) -> Sequence[Any]:
        """An array for each output."""
        wanted = len(self._layout.outputs)
        results = returned if isinstance(returned, tuple | list) else (returned,)
        if len(results) == wanted and all(hasattr(each, "shape") for each in results):
            return results
        found = "nothing" if returned is None else f"a {type(returned).__name__}"
        if isinstance(returned, tuple | list):
            found += f" of {len(results)}"
        if wanted > 1:
            raise TypeError(f"it returned {found}; return a tuple of {wanted} arrays")
        raise TypeError(f"it returned {found}; return one array, declare several by outputs=, and assign to any state")

    def _lies_in(self, array: Any, places: Sequence[Place]) -> bool:
        address = self._library.address(array)
        return address is not None and any(start <= address < start + size for start, size in places)

    def _new_among(self, returned: Any, own: Sequence[Place]) -> Sequence[Any]:
        """A function that fills its outputs may return anything, such as views of those. They become None."""

        def is_new(array: Any) -> bool:
            return hasattr(array, "shape") and not self._lies_in(array, own)

        several = returned if isinstance(returned, tuple | list) else ()
        if is_new(returned) or any(is_new(each) or isinstance(each, float) for each in several):
            return [each if is_new(each) else None for each in self._all_of(returned)]
        return [None] * len(self._layout.outputs)

    @staticmethod
    def _rows_of(results: Sequence[Any], room: int) -> int:
        lengths = [each.shape[0] if each.shape else 0 for each in results]
        if len(set(lengths)) > 1:
            raise ValueError(f"its results have {lengths} rows; each record needs one row of each")
        if lengths[0] > room:
            raise ValueError(f"it returned {lengths[0]} rows, and records_per_item= makes room for {room}")
        return int(lengths[0])

    def _assign(self, out: Any, dtype: DType, result: Any) -> None:
        if tuple(result.shape) != tuple(out.shape):
            raise TypeError(f"it returned an array of shape {tuple(result.shape)}, but out has {tuple(out.shape)}")
        if len(out) == 0:
            return
        self._library.assign(out, result)
        if dtype.kind in "iu" and type(result) is type(out) and result.dtype != out.dtype and (out != result).any():
            raise OverflowError(f"it returned values of {result.dtype} that do not fit {out.dtype}")

    def _written(self, places: list[Place], owner: object, gpu: int) -> set[int]:
        """It may have written zeros. So then it is called again, with filled outputs and a copy of its state."""
        library, outputs = self._library, len(self._layout.outputs)
        own = [library.view(place, owner, U8, (-1,), True, gpu) for place in places[self._first_output :]]
        written = {index for index in range(outputs) if own[index].any()}
        if len(written) == outputs:
            return written
        copies = [library.empty((len(each),), U8, gpu) for each in own]
        for index, copy in enumerate(copies):
            copy[:] = 1 if index < outputs else own[index]
        copied = [(library.address(each) or 0, len(each)) for each in copies]
        self._call(places[: self._first_output] + copied, (owner, copies), gpu)
        return written | {index for index in range(outputs) if (copies[index] != 1).any()}


class PythonStage(Callback):
    """Signals and pipelines hold it, and C++ has only its number."""

    def __init__(self, name: str, function: Callable[..., object], library: NumPy, layout: _Layout) -> None:
        caller = _Caller(function, library, layout)
        super().__init__(caller)
        self.name = name
        self.library = library
        self.lent = caller.lent
        self.watches = caller.watches
        # Its file may be edited while a long run is under way.
        self.sources = {function.__code__.co_filename: lines_of(function)} if isinstance(function, FunctionType) else {}


def _out_name(function: Callable[..., object], operands: int, has_state: bool) -> str | None:
    """The parameter that gets the output, "" for none, or None if it does not say.

    An optional one of another name than `out`, such as `gain=2`, must not get it.
    """
    try:
        parameters = inspect.signature(_body_of(function)).parameters.values()
    except (TypeError, ValueError):
        return None
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    if sum(each.default is each.empty for each in positional) > operands + has_state:
        return positional[operands].name
    if len(positional) > operands:
        return "out" if positional[operands].name == "out" else ""
    return None if any(each.kind is each.VAR_POSITIONAL for each in parameters) else ""


def _items_of(outputs: Sequence[Any], like: Signal) -> list[tuple[DType, Shape]]:
    if not isinstance(outputs, list | tuple) or not outputs:
        raise TypeError(f"outputs is a list with a dtype or a pair (dtype, shape) for each result, not {outputs!r}")
    pairs = [each if isinstance(each, tuple) and len(each) == 2 else (each, None) for each in outputs]
    return [
        (like.dtype if dtype is None else as_dtype(dtype), like.shape if shape is None else as_shape(shape))
        for dtype, shape in pairs
    ]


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


class _Declarations(TypedDict, total=False):
    history: int
    ahead: int
    edge: Edge
    rate: tuple[int, int]
    leftover: Literal["drop", "pad"]
    records_per_item: int | None
    state: npt.ArrayLike | None
    arrays: Literal["cupy", "torch", "numpy"]
    name: str | None


@overload
def stage(
    function: Callable[..., object],
    *operands: Value,
    dtype: npt.DTypeLike | None = None,
    shape: ShapeLike | None = None,
    **declared: Unpack[_Declarations],
) -> Signal: ...
@overload
def stage(
    function: Callable[..., object], *operands: Value, outputs: Sequence[Any], **declared: Unpack[_Declarations]
) -> tuple[Signal, ...]: ...
@defines
def stage(
    function: Callable[..., object],
    *operands: Value,
    dtype: npt.DTypeLike | None = None,
    shape: ShapeLike | None = None,
    outputs: Sequence[Any] | None = None,
    history: int = 0,
    ahead: int = 0,
    edge: Edge = "zero",
    rate: tuple[int, int] = (1, 1),
    leftover: Literal["drop", "pad"] = "drop",
    records_per_item: int | None = None,
    state: npt.ArrayLike | None = None,
    arrays: Literal["cupy", "torch", "numpy"] = "cupy",
    name: str | None = None,
) -> Signal | tuple[Signal, ...]:
    """Calls `function(*operands)` on views of each chunk, for an array of results. It must not change the operands.

    A function that needs more arguments, or whose next one is `out` or `*args`, also gets its output. That starts as
    zeros, and it may fill it in place of returning an array.

    The views are NumPy arrays on the host and CuPy arrays on a GPU, or PyTorch tensors everywhere with
    `arrays="torch"`. `arrays="numpy"` keeps the pipeline on the host. On a GPU a stream for it is current.

    - `dtype` and `shape` describe an output item. By default they are those of the first signal.
    - `outputs` has a dtype, or a pair (dtype, shape), for each of several results. The function returns a tuple or
      fills as many outputs, and `stage` gives a tuple of signals.
    - Each signal's view starts `history` items early and ends `ahead` items late. `edge` says what lies outside the
      stream: zeros, what `scipy.ndimage` calls "nearest", "reflect" and "mirror", or the "odd" padding of `filtfilt`.
    - With `rate=(m, n)` the function gets whole groups of n items, and gives m for each. `leftover` is for the last.
    - With `records_per_item=k` it returns any number of rows, up to k for each item of the chunk. They are records.
    - `state` is the first value of an array that goes from chunk to chunk, and into checkpoints. Its view is the last
      argument. Without it, several threads may call the function at once, for chunks in any order.

    >>> y = sluice.input("y", np.float32)
    >>> slope = sluice.stage(lambda chunk: chunk[1:] - chunk[:-1], y, history=1)
    >>> large = sluice.stage(lambda chunk: chunk[chunk > 3], y, records_per_item=1)
    >>> sluice.Pipeline([y], [slope, large]).run(np.float32([1, 4, 9]))
    (array([1., 3., 5.], dtype=float32), array([4., 9.], dtype=float32))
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
    if outputs is not None and (dtype is not None or shape is not None):
        raise TypeError("outputs= has the dtype and the shape of each result, so it goes without dtype= and shape=")
    items = _items_of([(dtype, shape)] if outputs is None else outputs, signals[0])
    given_out, group = (whole_number("each part of a rate", part, 1, 2**31 - 1) for part in rate)
    # The runtime's stages either take groups or give them. One that does both gives each group as an item.
    packs = given_out > 1 and group > 1

    options = _native.StageOptions()
    options.name = name
    options.history = whole_number("history", history, 0, 2**31 - 1)
    options.ahead = whole_number("ahead", ahead, 0, 2**31 - 1)
    options.edge = choice("edge", edge, _native.Edge)
    options.set_rate(1 if packs else given_out, group, choice("leftover", leftover, _native.Leftover))
    out_name = _out_name(function, len(given), state is not None)
    if records_per_item is not None:
        if out_name:
            raise TypeError(f"'{name}' gives a varying number of rows, so it must return them, and takes no out")
        options.give_records(whole_number("records_per_item", records_per_item, 1, 2**31 - 1))
    carried = [] if state is None else [_first_state(name, state, signals)]
    options.set_state(b"".join(each.tobytes() for each in carried))

    layout = _Layout(
        [_View(each.dtype, each.shape if constant_of(each) else (-1, *each.shape), False) for each in given],
        [_View(its_type, (-1, *its_shape), True) for its_type, its_shape in items],
        [_View(as_dtype(each.dtype), as_shape(each.shape), True) for each in carried],
        "out" if out_name is None and records_per_item is None else out_name or "",
        records_per_item is not None,
    )
    views = (*layout.operands, *layout.outputs, *layout.state)
    if arrays == "torch" and (odd := [each.dtype for each in views if each.dtype.kind == "V"]):
        raise TypeError(f"PyTorch has no type for {odd[0]}; convert it first")
    LIBRARIES[arrays].why_no_gpu()  # A missing PyTorch shows here, and not in the first run.

    callback = PythonStage(name, function, LIBRARIES[arrays], layout)
    ports = [
        port_of(its_type, (given_out, math.prod(its_shape)) if packs else its_shape, f"{name}[{k}]" if outputs else "")
        for k, (its_type, its_shape) in enumerate(items)
    ]
    read = [constant_of(each) or wire_of(each) for each in given]
    wires = _native.python_stage(callback.number, options, read, ports, bool(layout.out_name))
    results = []
    for wire, port, (its_type, its_shape) in zip(wires, ports, items, strict=True):
        result = stored(wire, its_type, tuple(port.dims), *signals)
        result._stages |= {callback}
        results.append(unframe(transpose(result)).reshape(its_shape) if packs else result)
    return results[0] if outputs is None else tuple(results)
