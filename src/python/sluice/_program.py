"""A map as a graph of operations on real numbers, and its translation into instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._definition import fuses
from ._types import BOOL, F16, F32, I64, TYPE_NAMES, U8, U16, DType, Shape, alignment_of, numbers_in

View = Callable[[np.ndarray[Any, Any]], np.ndarray[Any, Any]]


@dataclass(frozen=True)
class Operand:
    """A stored signal, a table or a parameter. With `steps`, it is some of that one's values."""

    handle: _native.Wire | _native.Constant
    dtype: DType
    shape: Shape
    steps: Shape = ()
    offset: int = 0

    def viewed(self, shape: Shape, view: View) -> Operand:
        """What NumPy's `view` makes of it, once it is broadcast to `shape`. Only addresses are worked out."""
        whole = np.empty(
            self.shape if not self.steps else 1 + sum((n - 1) * s for n, s in zip(self.shape, self.steps, strict=True)),
            U8,
        )
        own = np.ndarray(self.shape, U8, whole, strides=self.steps or None)
        seen = view(np.broadcast_to(own, shape))
        return Operand(
            self.handle, self.dtype, seen.shape, seen.strides, self.offset + seen.ctypes.data - whole.ctypes.data
        )


class Number:
    """One real number for each value of a signal. A boolean is held as a uint8, and a float16 as a float32."""

    __slots__ = ("arguments", "dtype", "immediate", "operand", "operation")

    def __init__(
        self,
        operation: str,
        dtype: DType,
        arguments: Sequence[Number] = (),
        immediate: int = 0,
        operand: Operand | None = None,
    ) -> None:
        self.operation = operation
        self.dtype = dtype
        self.arguments = tuple(arguments)
        self.immediate = immediate  # A literal's bits, or a load's offset.
        self.operand = operand

    def like(self, other: Number | float) -> Number:
        return other if isinstance(other, Number) else literal(other, self.dtype)

    def call(self, operation: str, *others: Number | float) -> Number:
        """A function of sluice/kernels/operations.hpp or of the C library, whose result has this number's type."""
        return Number(operation, self.dtype, (self, *map(self.like, others)))

    def test(self, operation: str, other: Number | float) -> Number:
        return Number(operation, U8, (self, self.like(other)))

    def equals(self, other: Number | float) -> Number:
        return self.test("equal", other)

    def differs(self, other: Number | float) -> Number:
        return self.test("not_equal", other)

    def choose(self, if_true: Number, if_false: Number | float) -> Number:
        return Number("where", if_true.dtype, (if_true, if_true.like(if_false), self))

    def constant(self) -> float | None:
        """Its value, if it is a literal."""
        if self.operation != "literal":
            return None
        return float(np.frombuffer(self.immediate.to_bytes(8, "little"), self.dtype)[0])

    def __add__(self, other: Number | float) -> Number:
        return self.call("add", other)

    def __sub__(self, other: Number | float) -> Number:
        return self.call("subtract", other)

    def __mul__(self, other: Number | float) -> Number:
        return self.call("multiply", other)

    def __truediv__(self, other: Number | float) -> Number:
        return self.call("divide", other)

    def __neg__(self) -> Number:
        return self.call("negative")

    def __abs__(self) -> Number:
        if self.dtype.kind == "i":
            return self.call("absolute") if fuses() else self.call("maximum", -self)
        return self.call("fabs") if self.dtype.kind == "f" else self

    def __and__(self, other: Number | float) -> Number:
        return self.call("bitwise_and", other)

    def __or__(self, other: Number | float) -> Number:
        return self.call("bitwise_or", other)

    def __xor__(self, other: Number | float) -> Number:
        return self.call("bitwise_xor", other)

    def __lt__(self, other: Number | float) -> Number:
        return self.test("less", other)

    def __le__(self, other: Number | float) -> Number:
        return self.test("less_equal", other)


def literal(value: float | np.generic, dtype: DType) -> Number:
    exact = np.array(value, dtype).astype({BOOL: U8, F16: F32}.get(dtype, dtype))
    return Number("literal", exact.dtype, immediate=int.from_bytes(exact.tobytes(), "little"))


def position() -> Number:
    return Number("position", I64)


def load(operand: Operand) -> tuple[Number, ...]:
    def one(dtype: DType, offset: int) -> Number:
        stored = Number("load", {BOOL: U8, F16: U16}.get(dtype, dtype), immediate=offset, operand=operand)
        if dtype == F16:
            return Number("from_half", F32, (stored,))
        return stored.differs(0) if dtype == BOOL else stored

    return tuple(one(dtype, offset) for dtype, offset in numbers_in(operand.dtype))


def _half_bits(number: Number) -> Number:
    return number.arguments[0] if number.operation == "from_half" else Number("to_half", U16, (number,))


def convert(number: Number, to: DType) -> Number:
    if to == BOOL:
        return number.differs(0)
    if to == F16:
        return Number("from_half", F32, (_half_bits(number if number.dtype.kind == "f" else convert(number, F32)),))
    if to == number.dtype:
        return number
    # A signed integer has the bits of the unsigned one, unless it is a wide one that is made from a float.
    keeps_sign = number.dtype.kind == "f" and to.itemsize >= 4
    return Number(f"convert<{TYPE_NAMES[to] if keeps_sign else TYPE_NAMES[to].replace('i', 'u')}>", to, (number,))


def in_order(roots: Iterable[Number]) -> list[Number]:
    """Each number once, after its arguments. It does not recurse, since a loop can make a long chain."""
    done: dict[Number, None] = {}
    for root in roots:
        path = [root]
        while path:
            if missing := next((each for each in path[-1].arguments if each not in done), None):
                path.append(missing)
            else:
                done[path.pop()] = None
    return list(done)


def viewed(numbers: Sequence[Number], shape: Shape, view: View) -> list[Number]:
    """The numbers of a slice, a transposition or another shape, which are those of the same view of each operand."""
    seen: dict[Number, Number] = {}
    for each in in_order(numbers):
        operand = each.operand and each.operand.viewed(shape, view)
        seen[each] = Number(each.operation, each.dtype, [seen[one] for one in each.arguments], each.immediate, operand)
    return [seen[each] for each in numbers]


class Instruction(NamedTuple):
    operation: str
    argument_type: str
    size: int
    arguments: tuple[int, ...]


class Program:
    """The instructions that compute one value of a signal from its operands."""

    MOST_OPERANDS = 256

    def __init__(self, numbers: Sequence[Number], dtype: DType, shape: Shape, clock: Operand) -> None:
        """`clock` is a stored signal, which sets the rate even if nothing reads it."""
        self.shape = shape
        self._operands = {clock: 0}
        self._indices: dict[Number, int] = {}
        known: dict[tuple[Instruction, str], int] = {}
        parts = numbers_in(dtype)
        results = [
            _half_bits(number) if part == F16 else number for number, (part, _) in zip(numbers, parts, strict=True)
        ]
        for number in in_order(results):
            self._indices[number] = known.setdefault(
                (self._instruction_for(number), TYPE_NAMES[number.dtype]), len(known)
            )
        self.instructions = [each for each, _ in known]
        self._types = [each for _, each in known]  # Of what each instruction gives.
        self.stores = [(self._indices[number], offset) for number, (_, offset) in zip(results, parts, strict=True)]
        self.operands = list(self._operands)
        if len(self.operands) > self.MOST_OPERANDS:
            raise ValueError(
                f"one expression reads {len(self.operands)} signals and tables, and the most is {self.MOST_OPERANDS};"
                " store a part of it with .named()"
            )

    def as_input(self, name: str, seen: _native.Port) -> _native.Input:
        operands = [
            (each.handle, alignment_of(each.dtype), each.shape, each.steps, each.offset) for each in self.operands
        ]
        code = [
            (each.operation, each.argument_type, gives, each.arguments)
            for each, gives in zip(self.instructions, self._types, strict=True)
        ]
        return _native.Input(name, operands, code, self.stores, self.shape, seen)

    def _instruction_for(self, number: Number) -> Instruction:
        arguments = tuple(self._indices[each] for each in number.arguments) or (number.immediate,)
        if number.operand is not None:
            arguments = (self._operands.setdefault(number.operand, len(self._operands)), number.immediate)
        typed_by = number.arguments[0] if number.arguments else number
        return Instruction(number.operation, TYPE_NAMES[typed_by.dtype], number.dtype.itemsize, arguments)
