"""A number for a definition, which is the same in every process. Checkpoints store it, so it must not change."""

import hashlib
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._definition import Call, Defined, evaluate
from ._description import Describer, digest_of_array, joined
from ._signal import Parameter, Signal, constant_of


class Fingerprint(NamedTuple):
    """It is quick to take, since the large arrays that functions have captured are read only by `number`."""

    outline: str
    large_arrays: Sequence[Any]

    def number(self) -> int:
        return int(joined([self.outline, *map(digest_of_array, self.large_arrays)])[:16], 16)


def _settings_of(call: Call) -> dict[str, Any]:
    """By their names, and without names of stages or what is at its default, so that a function can gain keywords."""
    signature = inspect.signature(call.function)
    settings = {}
    for name, given in signature.bind(*call.args, **call.kwargs).arguments.items():
        default = signature.parameters[name].default
        if name != "name" and (type(given) is not type(default) or given != default):
            settings[name] = np.dtype(given) if name == "dtype" else given
    return settings


def fingerprint(inputs: Sequence[Signal], outputs: Sequence[Signal], sources: Mapping[str, list[str]]) -> Fingerprint:
    """`sources` has the lines that files had when their functions became stages."""
    leaves: dict[Defined, str] = {}
    large_arrays: list[Any] = []

    def of_leaf(signal: Signal) -> str:
        if signal not in leaves:
            constant = constant_of(signal)
            is_table = constant is not None and not isinstance(signal, Parameter)
            which = hashlib.sha256(constant.values()).hexdigest() if constant and is_table else str(len(leaves))
            leaves[signal] = joined([type(signal).__name__, which, str(signal.dtype), str(signal.shape)])
        return leaves[signal]

    def of_call(call: Call) -> list[str]:
        if call.function is Signal.named:
            return [call.args[0]]
        describers = {name: Describer(given, sources) for name, given in sorted(_settings_of(call).items())}
        own = joined(
            [call.function.__name__.strip("_"), *(f"{name}={each.run()}" for name, each in describers.items())]
        )
        large_arrays.extend(array for each in describers.values() for array in each.large_arrays)
        return [f"{own}:{index}" for index in range(call.results)]

    return Fingerprint(joined(evaluate([*inputs, *outputs], of_leaf, of_call)), large_arrays)
