"""Signals. One is stored, or else an expression that the stage that reads it computes on the way."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np
import numpy.typing as npt

from . import _native, _program
from ._definition import Defined, defines, fuses
from ._program import Number, Operand, Program
from ._refusals import refusal
from ._types import TYPE_NAMES, DType, Shape, ShapeLike, as_dtype, as_shape, port_of, unmasked

LONGEST_FORMULA = 60
CUT = "..."  # Stands for a formula that was too long.


Function = TypeVar("Function", bound=Callable[..., "Signal"])
# What a signal's methods and NumPy's functions call. The modules that are built on this one fill it.
implementations: dict[object, Callable[..., Signal]] = {}


def implements(method: object) -> Callable[[Function], Function]:
    def enter(function: Function) -> Function:
        implementations[method] = function
        return function

    return enter


def _apply(ufunc: np.ufunc, *values: Value) -> Signal:
    return implementations[ufunc](*values) if ufunc in implementations else implementations[np.ufunc](ufunc, *values)


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[[Signal, Value], Signal]:
    def method(self: Signal, other: Value) -> Signal:
        return _apply(ufunc, other, self) if reflected else _apply(ufunc, self, other)

    return method


def _operators(ufunc: np.ufunc) -> tuple[Callable[[Signal, Value], Signal], Callable[[Signal, Value], Signal]]:
    return _operator(ufunc), _operator(ufunc, reflected=True)


def _method(function: Any) -> Callable[..., Signal]:
    def method(self: Signal, *args: Any, **kwargs: Any) -> Signal:
        return implementations[function](self, *args, **kwargs)

    method.__name__, method.__doc__ = function.__name__, f"`numpy.{function.__name__}` of each item."
    return method


class Signal(Defined):
    """A stream of items in a definition. It holds no data: it says how the data is computed.

    Operators and NumPy's functions apply to it as to an array, with NumPy's types. `shape` is that of one item, so the
    stream's own axis is not part of it.

    >>> x = sluice.input("x", np.int16, shape=2)
    >>> np.sqrt(abs(x) / 2)
    <sluice.Signal sqrt((absolute(x) / 2.0)): float64, shape (2,)>
    """

    __module__ = "sluice"

    def __init__(
        self,
        name: str,
        dtype: DType,
        shape: Shape,
        computed: Sequence[Number] | Operand,
        sources: Iterable[Signal] = (),
    ) -> None:
        """Signals come from `sluice.input` and from stages, and are not made directly."""
        self.name = name if len(name) <= LONGEST_FORMULA or isinstance(computed, Operand) else CUT
        self.dtype = dtype
        self.shape = shape
        self._computed = computed
        self._wire: _native.Wire | None = None
        self._clock: Operand | None = None  # A stored signal of the same rate. Tables and numbers have none.
        self._stages: frozenset[Any] = frozenset()  # The Python stages that it follows.
        self._reads_parameter = isinstance(self, Parameter)
        self._trailing: frozenset[Operand] = frozenset()  # The stored signals that it reads and that arrive late.
        self._follows_transform = False  # Whether a GPU can compute it in a transform's kernel.
        self._shared: dict[object, Any] = {}  # What was made of it for one reduction, and serves another.
        for source in sources:
            self._follows_transform |= source._follows_transform
            self._clock = self._clock or source._clock
            self._stages |= source._stages
            self._reads_parameter |= source._reads_parameter
            self._trailing |= source._trailing
        if isinstance(computed, Operand) and isinstance(computed.handle, _native.Wire):
            self._wire = computed.handle
            self._clock = computed
            self._reads_parameter = False
            self._follows_transform = computed.handle.follows_transform
            self._trailing = frozenset([computed] if computed.handle.trails else [])

    def astype(self, dtype: npt.DTypeLike) -> Signal:
        """Converts each value, as `ndarray.astype` does."""
        return implementations["astype"](self, dtype)

    @property
    def real(self) -> Signal:
        return implementations[np.real](self)

    @property
    def imag(self) -> Signal:
        return implementations[np.imag](self)

    def conj(self) -> Signal:
        return _apply(np.conjugate, self)

    def reshape(self, shape: ShapeLike, *more: int) -> Signal:
        """The same values in items of another shape."""
        return implementations["reshape"](self, (shape, *more) if more else shape)

    def transpose(self, *axes: Any) -> Signal:
        """`numpy.transpose` of each item."""
        is_one_argument = len(axes) == 1 and not isinstance(axes[0], int | np.integer)
        return implementations[np.transpose](self, axes[0] if is_one_argument else axes or None)

    @property
    def T(self) -> Signal:  # noqa: N802
        return self.transpose()

    @property
    def ndim(self) -> int:
        """The number of an item's axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of an item's values."""
        return math.prod(self.shape)

    sum, mean, var, std, cumsum = map(_method, (np.sum, np.mean, np.var, np.std, np.cumsum))
    min, max, argmin, argmax, any, all = map(_method, (np.min, np.max, np.argmin, np.argmax, np.any, np.all))
    round, clip, dot, take = map(_method, (np.round, np.clip, np.dot, np.take))
    ravel, flatten, squeeze, swapaxes = map(_method, (np.ravel, np.ravel, np.squeeze, np.swapaxes))

    @defines
    def named(self, name: str) -> Signal:
        """Ends fusion: the signal becomes a kernel of its own, with that name in plans, reports and errors."""
        return stored(lower(self, name), self.dtype, self.shape, self)

    def __getitem__(self, key: Any) -> Signal:
        """A field by its name, the values where a boolean signal is true, or NumPy's indexing of each item."""
        selects = isinstance(key, Signal) and key.dtype.kind == "b"
        return implementations["field" if isinstance(key, str) else "filter" if selects else "index"](self, key)

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise TypeError(f"the signal '{self.name}' cannot be changed; make another with np.where or np.concatenate")

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)
    __pow__, __rpow__ = _operators(np.power)
    __matmul__, __rmatmul__ = _operators(np.matmul)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __xor__, __rxor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__ = _operators(np.right_shift)
    __lt__ = _operator(np.less)
    __le__ = _operator(np.less_equal)
    __gt__ = _operator(np.greater)
    __ge__ = _operator(np.greater_equal)
    __eq__ = _operator(np.equal)  # type: ignore[assignment]
    __ne__ = _operator(np.not_equal)  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> Signal:
        return _apply(np.negative, self)

    def __pos__(self) -> Signal:
        return _apply(np.positive, self)

    def __abs__(self) -> Signal:
        return _apply(np.absolute, self)

    def __invert__(self) -> Signal:
        return _apply(np.invert, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            raise TypeError(
                f"on signals, np.{ufunc.__name__} has no methods; within an item write np.sum, np.max, np.cumsum and so"
                " on, and along the stream sluice.reduce or sluice.scan"
            )
        if options:
            raise TypeError(
                f"on signals, np.{ufunc.__name__} takes no keywords; use its result, with .astype or np.where if need"
                " be, and for an array a write a = a + x and not a += x"
            )
        return _apply(ufunc, *inputs)

    def __array_function__(
        self, function: Callable[..., Any], types: object, args: Iterable[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        if function not in implementations:
            raise refusal(function.__name__, function.__module__)
        return implementations[function](*args, **kwargs)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(
            f"the signal '{self.name}' holds no data; run a Pipeline to get an array, filter it with sluice.signal or"
            " sluice.ndimage in place of SciPy's, join signals with np.stack, or look one up in an array with"
            " sluice.table(array)[x]"
        )

    def __len__(self) -> NoReturn:
        raise TypeError(f"the signal '{self.name}' has no length; use .shape for an item's, or sluice.count(x)")

    def __iter__(self) -> NoReturn:
        self.__array__()

    def __bool__(self) -> NoReturn:
        raise TypeError(f"the signal '{self.name}' is not true or false; use &, |, ~ and sluice.where")

    def __repr__(self) -> str:
        return f"<sluice.{type(self).__name__} {self.name}: {self.dtype}, shape {self.shape}>"


Value = Signal | npt.ArrayLike


class Parameter(Signal):
    """A number or a table that `Pipeline.set` and `Live.set` change, with nothing rebuilt."""

    __module__ = "sluice"


def input(name: str, dtype: npt.DTypeLike, shape: ShapeLike = ()) -> Signal:
    """A pipeline's input. An array for it has one more axis in front, along which the stream runs.

    >>> sluice.input("frames", np.uint16, shape=(480, 640))
    <sluice.Signal frames: uint16, shape (480, 640)>
    """
    if not isinstance(name, str):
        raise TypeError(f"an input's name comes first and is a str, not {name!r}")
    its_type, its_shape = as_dtype(dtype), as_shape(shape)
    wire = _native.input(port_of(its_type, its_shape, name))
    return Signal(name, its_type, its_shape, Operand(wire, its_type, its_shape))


def _constant(values: npt.ArrayLike, dtype: npt.DTypeLike | None, changeable: bool) -> Operand:
    array = unmasked(values, dtype)
    its_type = as_dtype(array.dtype.newbyteorder("="))
    return Operand(_native.Constant(array.astype(its_type).tobytes(), changeable, array.shape), its_type, array.shape)


def table(values: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Signal:
    """An array that is copied now and uploaded once. A plain array in an expression becomes one.

    >>> sluice.table([1, 10], np.float32) * sluice.input("x", np.float32)
    <sluice.Signal (table * x): float32, shape (2,)>
    """
    operand = _constant(values, dtype, changeable=False)
    return Signal("table", operand.dtype, operand.shape, operand)


def parameter(value: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Parameter:
    """A number or an array that can be changed between runs, and during a live one.

    >>> x, gain = sluice.input("x", np.float32), sluice.parameter(2, np.float32)
    >>> amplifier = sluice.Pipeline([x], [gain * x])
    >>> amplifier.set(gain, 3)
    >>> amplifier.run(np.ones(2, np.float32))
    array([3., 3.], dtype=float32)
    """
    operand = _constant(value, dtype, changeable=True)
    return Parameter("parameter", operand.dtype, operand.shape, operand)


def as_signal(value: Value) -> Signal:
    """Numbers become literals, and arrays tables."""
    if isinstance(value, Signal):
        return value
    array = unmasked(value)
    if array.ndim != 0 or array.dtype.kind == "V" or array.dtype not in TYPE_NAMES:
        return table(array)
    parts = (array.real, array.imag) if array.dtype.kind == "c" else (array,)
    return Signal(str(array), array.dtype, (), [_program.literal(part.flat[0], part.dtype) for part in parts])


def numbers_of(signal: Signal) -> Sequence[Number]:
    return _program.load(signal._computed) if isinstance(signal._computed, Operand) else signal._computed


def constant_of(signal: Signal) -> _native.Constant | None:
    """If it is a table or a parameter, as it was made."""
    handle = signal._computed.handle if isinstance(signal._computed, Operand) else None
    return handle if isinstance(handle, _native.Constant) else None


def setting_of(which: Parameter, value: npt.ArrayLike) -> tuple[_native.Constant, bytes]:
    constant = constant_of(which) if isinstance(which, Parameter) else None
    if constant is None:
        raise TypeError(f"set takes what sluice.parameter gave, not {which!r}")
    array = unmasked(value)
    if array.shape != which.shape:
        raise ValueError(f"the parameter has the shape {which.shape}, but its new value has {array.shape}")
    are_integers = array.dtype.kind in "iu" and which.dtype.kind in "iu"
    if not are_integers and not np.can_cast(array.dtype, which.dtype, "same_kind"):
        raise TypeError(f"the parameter holds {which.dtype}, but its new value holds {array.dtype}")
    if are_integers and not np.array_equal(array.astype(which.dtype), array):
        raise OverflowError(f"the parameter's new value does not fit {which.dtype}")
    return constant, array.astype(which.dtype).tobytes()


def require_stream(given: object) -> Signal:
    if not isinstance(given, Signal):
        raise TypeError(f"a signal is needed, such as sluice.input gives, not {type(given).__name__}")
    if given._clock is None:
        raise ValueError(f"'{given.name}' depends on no input, so it is no stream; work on the array with NumPy")
    return given


def _program_of(signal: Signal) -> tuple[Program, str]:
    """With its formula. A checkpoint of version 1 tells definitions apart by those."""
    clock = require_stream(signal)._clock
    assert clock is not None
    program = Program(numbers_of(signal), signal.dtype, signal.shape, clock)
    if CUT not in signal.name:
        return program, signal.name
    digest = hashlib.sha256(repr((program.instructions, program.stores)).encode()).hexdigest()
    return program, f"{len(program.instructions)} operations, {digest[:12]}"


def lower(signal: Signal, name: str | None = None, formula: str | None = None) -> _native.Wire:
    """A map that stores the signal."""
    program, own_formula = _program_of(signal)
    if name is None:
        name, formula = ("map", own_formula) if CUT in signal.name else (own_formula, "")
    return _native.map(
        program.as_input(name, port_of(signal.dtype, signal.shape)), own_formula if formula is None else formula
    )


def wire_of(signal: Signal, shape: Shape | None = None, dtype: DType | None = None) -> _native.Wire:
    """Stores the signal, once. With a shape, a stage sees its bytes in that shape, and as `dtype`."""
    if require_stream(signal)._wire is None:
        signal._wire = lower(signal)
    assert signal._wire is not None
    return signal._wire if shape is None else signal._wire.viewed(port_of(dtype or signal.dtype, shape))


def is_stored(signal: Signal) -> bool:
    return isinstance(require_stream(signal)._computed, Operand)


def input_of(signal: Signal, shape: Shape | None = None, dtype: DType | None = None) -> _native.Input:
    """What a stage reads. With a shape, it sees the bytes in that shape, and as `dtype`, whose size is the signal's
    unless that is stored."""
    shape = signal.shape if shape is None else shape
    if is_stored(signal) or not fuses():
        return _native.Input(wire_of(signal, shape, dtype))
    program, formula = _program_of(signal)
    return program.as_input(formula, port_of(dtype or signal.dtype, shape))


def kept(signal: Signal) -> Signal:
    """The same signal, stored."""
    return stored(wire_of(signal), signal.dtype, signal.shape, signal)


def stored(wire: _native.Wire, dtype: DType, shape: Shape, *sources: Signal) -> Signal:
    """The signal of a stage that read `sources`."""
    seen = wire.viewed(port_of(dtype, shape))
    return Signal(seen.port.name, dtype, shape, Operand(seen, dtype, shape), sources)
