# native/ranks.cpp

import enum
from collections.abc import Sequence

from ._native import Input, Leftover, Wire

class QuantileMethod(enum.Enum):
    linear = 0
    median = 1
    lower = 2
    higher = 3
    nearest = 4
    midpoint = 5

class QuantileRule:
    def __init__(self, q: float, method: QuantileMethod, spreads_nan: bool, /) -> None: ...

class ImageOperation(enum.Enum):
    correlate = 0
    gaussian = 1
    mean = 2
    minimum = 3
    maximum = 4
    median = 5

def quantile_axis(values: Input, rule: QuantileRule, gives_doubles: bool, /) -> Wire: ...
def quantile_every(values: Input, rule: QuantileRule, gives_doubles: bool, size: int, last: Leftover, /) -> Wire: ...
def rolling_quantile(values: Input, rule: QuantileRule, gives_doubles: bool, size: int, centred: bool, /) -> Wire: ...
def image_pass(
    values: Input,
    operation: ImageOperation,
    sizes: Sequence[int],
    weights: Sequence[float],
    origin: Sequence[int],
    edge: int,
    outside: float,
    whole_outside: int | None,
    /,
) -> Wire: ...
