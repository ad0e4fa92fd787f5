"""A map as a graph of operations on real numbers, and its translation into instructions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from . import _native
from ._types import BOOL, F16, F32, I64, TYPE_NAMES, U8, U16, DType, Shape, numbers_in


@dataclass(frozen=True, eq=False)
class Operand:
    """A stored signal, a table or a parameter."""

    handle: _native.Wire | _native.Constant
    dtype: DType
    shape: Shape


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
        """A function of kernels/operations.hpp or of the C library, whose result has this number's type."""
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
            return self.call("maximum", -self)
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


class Instruction(NamedTuple):
    """As in stages/map.hpp."""

    operation: str
    argument_type: str
    size: int
    arguments: tuple[int, ...]


class Program:
    """The instructions that compute one value of a signal from its operands."""

    MOST_OPERANDS = 256

    def __init__(self, numbers: Sequence[Number], dtype: DType, shape: Shape, clock: Operand) -> None:
        """`clock` is a stored signal, which sets the rate even if nothing reads it."""
        self.dtype = dtype
        self.shape = shape
        self.instructions: list[Instruction] = []
        self.types: list[str] = []  # Of what each instruction gives.
        self._operands = {clock: 0}
        self._indices: dict[Number, int] = {}
        self._known: dict[tuple[Instruction, str], int] = {}
        self.stores = [
            (self._add(_half_bits(number) if part == F16 else number), offset)
            for number, (part, offset) in zip(numbers, numbers_in(dtype), strict=True)
        ]
        self.operands = list(self._operands)
        if len(self.operands) > self.MOST_OPERANDS:
            raise ValueError(
                f"one expression reads {len(self.operands)} signals and tables, and the most is {self.MOST_OPERANDS};"
                " store a part of it with .named()"
            )

    def _add(self, root: Number) -> int:
        """Depth first without recursion, since a loop can make a long chain."""
        path = [root]
        while path:
            number = path[-1]
            if missing := [each for each in number.arguments if each not in self._indices]:
                path.append(missing[0])
                continue
            key = (self._instruction_for(path.pop()), TYPE_NAMES[number.dtype])
            self._indices[number] = self._known.setdefault(key, len(self.instructions))
            if len(self._known) > len(self.instructions):
                self.instructions.append(key[0])
                self.types.append(key[1])
        return self._indices[root]

    def _instruction_for(self, number: Number) -> Instruction:
        arguments = tuple(self._indices[each] for each in number.arguments) or (number.immediate,)
        if number.operand is not None:
            arguments = (self._operands.setdefault(number.operand, len(self._operands)), number.immediate)
        typed_by = number.arguments[0] if number.arguments else number
        return Instruction(number.operation, TYPE_NAMES[typed_by.dtype], number.dtype.itemsize, arguments)
