"""The inputs and outputs of a pipeline, and the arrays that fit them."""

from typing import NamedTuple

import numpy as np

from ._types import DType, Shape


class Port(NamedTuple):
    """An input or an output of a pipeline. `kind` is "fixed", "records" or "summary"."""

    name: str
    dtype: DType
    shape: Shape
    kind: str = "fixed"


def check_array(side: str, port: Port, dtype: DType | str, shape: Shape) -> None:
    # A C++ struct goes with any type of its size.
    if isinstance(dtype, str) or dtype.hasobject or port.dtype not in (dtype, np.dtype((np.void, dtype.itemsize))):
        raise TypeError(f"{side} '{port.name}' holds {port.dtype}, but its array holds {dtype}")
    if (shape == () or shape[1:] != port.shape) and not (port.kind == "summary" and shape == port.shape):
        wanted = (
            port.shape if port.kind == "summary" else f"(n, {', '.join(map(str, port.shape))})".replace(", )", ",)")
        )
        raise ValueError(f"{side} '{port.name}' needs an array of shape {wanted}, not {shape}")
