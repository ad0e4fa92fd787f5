"""Records the calls that defined each signal. Checkpoints know a pipeline by those, however it is lowered."""

from __future__ import annotations

import contextvars
import enum
import functools
import operator
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ParamSpec, Self, TypeVar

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

    def with_signals(self, replace: Callable[[Any], Any]) -> Call:
        """The same call, with what `replace` gives for each signal among its arguments."""

        def replaced(given: Any) -> Any:
            if isinstance(given, Defined):
                return replace(given)
            if isinstance(given, tuple):
                return tuple.__new__(type(given), map(replaced, given))
            if type(given) is dict:
                return {key: replaced(each) for key, each in given.items()}
            return list(map(replaced, given)) if type(given) is list else given

        named = replaced(self.kwargs)  # They come first, since fingerprints number the parameters as they are met.
        return Call(self.function, replaced(self.args), named, self.results)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is unpickled as its results."""
        call = self.with_signals(lambda each: each if each._call is None else PickledResult(each._call, each._index))
        return results_of, (call.function, call.args, call.kwargs)


def results_of(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
    made = function(*args, **kwargs)
    return made if isinstance(made, tuple) else (made,)


@dataclass
class PickledResult:
    """Stands for a signal whose earlier calls are in the pickle already."""

    call: Call
    index: int

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self.call, self.index)


class Defined:
    """A signal. No call made an input, a table or a parameter."""

    _call: Call | None = None
    _index = 0  # Among the call's results.

    def __copy__(self) -> Self:
        return self


def _frozen(given: Any) -> Any:
    """A copy of an argument that its caller could change, and otherwise the argument itself."""
    if isinstance(given, Defined | np.generic) or callable(given):
        return given
    if isinstance(given, list):
        return [_frozen(each) for each in given]
    if type(given) is tuple:
        return tuple(map(_frozen, given))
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
        given = set(map(id, _signals_in((kept, named))))
        for index, result in enumerate(results):
            if isinstance(result, Defined) and id(result) not in given:
                result._call, result._index = call, index
        return made

    return recorded


def _signals_in(given: Iterable[Any]) -> Iterator[Defined]:
    for each in given:
        if isinstance(each, Defined):
            yield each
        elif isinstance(each, tuple | list | dict):
            yield from _signals_in(each.values() if isinstance(each, dict) else each)


def _calls_behind(signal: Defined, done: Container[Call]) -> Iterator[Call]:
    """The caller adds each to `done`. It takes chains of any length."""
    path = [signal._call] if signal._call else []
    while path:
        call = path[-1]
        earlier = (each._call for each in _signals_in((call.args, call.kwargs)))
        if missing := next((each for each in earlier if each and each not in done), None):
            path.append(missing)
        elif path.pop() not in done:
            yield call


def calls_of(signals: Iterable[Defined]) -> list[Call]:
    """Each comes after those that it needs."""
    found: dict[Call, None] = {}
    for signal in signals:
        for call in _calls_behind(signal, found):
            found[call] = None
    return list(found)


def evaluate(
    signals: Sequence[Defined], of_leaf: Callable[[Any], Result], of_call: Callable[[Call], Sequence[Result]]
) -> list[Result]:
    """Gives `of_call` each call once, with results in place of its signals."""
    done: dict[Call, Sequence[Result]] = {}

    def result_for(signal: Defined) -> Result:
        return of_leaf(signal) if signal._call is None else done[signal._call][signal._index]

    results = []
    for signal in signals:
        for call in _calls_behind(signal, done):
            done[call] = of_call(call.with_signals(result_for))
        results.append(result_for(signal))
    return results


class Lowering(enum.IntEnum):
    """How calls become stages. A checkpoint holds this number, and is resumed with the stages that made it."""

    UNFUSED = 0  # Every stage reads stored signals, and reducers compare the greatest of 32 or 64 bits.
    FIRST = 1  # That of version 1, which also stores less beside look-ahead.
    FUSED = 2


lowering = contextvars.ContextVar("lowering", default=Lowering.FUSED)


def fuses() -> bool:
    return lowering.get() == Lowering.FUSED
