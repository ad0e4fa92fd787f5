"""Records the calls that defined each signal. Checkpoints know a pipeline by those, however it is lowered."""

from __future__ import annotations

import contextvars
import enum
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

import numpy as np

from ._types import unmasked

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: int


class Defined:
    """A signal. No call made an input, a table or a parameter."""

    _call: Call | None = None
    _index = 0  # Among the call's results.


def _frozen(given: Any) -> Any:
    """A copy of an argument that its caller could change, and otherwise the argument itself."""
    if isinstance(given, Defined | np.generic) or callable(given):
        return given
    if isinstance(given, list):
        return [_frozen(each) for each in given]
    if isinstance(given, Iterator):
        return tuple(given)
    return unmasked(given).copy() if hasattr(given, "__array__") or hasattr(given, "__buffer__") else given


def defines(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function that makes signals. Its name and those of its arguments are part of the checkpoints' format."""

    @functools.wraps(function)
    def recorded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        kept, named = tuple(map(_frozen, args)), {name: _frozen(each) for name, each in kwargs.items()}
        made = function(*kept, **named)
        results: Sequence[Any] = made if isinstance(made, tuple) else (made,)
        call = Call(recorded, kept, named, len(results))
        for index, result in enumerate(results):
            if all(result is not each for each in (*kept, *named.values())):
                result._call, result._index = call, index
        return made

    return recorded


def _signals_in(given: Iterable[Any]) -> Iterator[Defined]:
    for each in given:
        if isinstance(each, Defined):
            yield each
        elif isinstance(each, tuple):
            yield from _signals_in(each)


def evaluate(
    signals: Sequence[Defined], of_leaf: Callable[[Any], Result], of_call: Callable[[Call], Sequence[Result]]
) -> list[Result]:
    """Gives `of_call` each call once, with results in place of its signals. It takes chains of any length."""
    done: dict[Call, Sequence[Result]] = {}

    def replaced(given: Any) -> Any:
        if isinstance(given, Defined):
            return of_leaf(given) if given._call is None else done[given._call][given._index]
        return tuple.__new__(type(given), map(replaced, given)) if isinstance(given, tuple) else given

    results = []
    for signal in signals:
        path = [signal._call] if signal._call else []
        while path:
            call = path[-1]
            earlier = (each._call for each in _signals_in((*call.args, *call.kwargs.values())))
            if missing := next((each for each in earlier if each and each not in done), None):
                path.append(missing)
            elif path.pop() not in done:
                named = {name: replaced(each) for name, each in call.kwargs.items()}
                done[call] = of_call(Call(call.function, replaced(call.args), named, call.results))
        results.append(replaced(signal))
    return results


class Lowering(enum.IntEnum):
    """How calls become stages. A checkpoint holds this number, and is resumed with the stages that made it."""

    UNFUSED = 0  # Every stage reads stored signals, and reducers compare the greatest of 32 or 64 bits.
    FIRST = 1  # That of version 1, which also stores less beside look-ahead.
    FUSED = 2


lowering = contextvars.ContextVar("lowering", default=Lowering.FUSED)


def fuses() -> bool:
    return lowering.get() == Lowering.FUSED
