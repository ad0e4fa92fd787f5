"""A signal pickles as the calls that defined it. Those that share a pickle share their inputs and parameters again."""

import copyreg
from typing import Any

import numpy as np

from ._definition import calls_of
from ._signal import Parameter, Signal, constant_of, input, parameter, table


def _last_result(results: list[Any], index: int) -> Any:
    return results[-1][index]


def _reduce(signal: Signal) -> tuple[Any, ...]:
    if signal._call is not None:  # Earlier calls come first, so that pickle does not recurse along the chain.
        return _last_result, (calls_of([signal]), signal._index)
    if (constant := constant_of(signal)) is None:
        return input, (signal.name, signal.dtype, signal.shape)
    values = np.frombuffer(constant.values(), signal.dtype).reshape(signal.shape)
    return parameter if isinstance(signal, Parameter) else table, (values,)


for _kind in (Signal, Parameter):
    copyreg.pickle(_kind, _reduce)
