"""Keys as the 64-bit words that a keyed stage compares, and back."""

import itertools
from collections.abc import Iterator

import numpy as np

from ._math import record
from ._signal import Signal
from ._types import U64, DType, fields_of


def _integers_in(key: Signal) -> Iterator[Signal]:
    if key.dtype.kind in "biu":
        yield key
    elif key.dtype.names:
        for name in key.dtype.names:
            yield from _integers_in(key[name])
    else:
        raise TypeError(f"keys must be integers or records of integers, but '{key.name}' holds {key.dtype}")


def _places() -> Iterator[tuple[str, int]]:
    """The word and the bit at which each byte of a key starts."""
    return ((f"word{word}", bit) for word in itertools.count() for bit in range(0, 64, 8))


def _next_place(places: Iterator[tuple[str, int]], dtype: DType) -> tuple[str, int]:
    """Takes the next bytes that are aligned for an integer, so that it lies within one word."""
    first = next(place for place in places if place[1] % (8 * dtype.itemsize) == 0)
    for _ in range(1, dtype.itemsize):
        next(places)
    return first


def words_of(key: Signal) -> Signal:
    """A `uint64` for an integer, and a record of those for a record."""
    integers, places = list(_integers_in(key)), _places()
    if not key.dtype.names:
        return key.astype(U64)
    words: dict[str, Signal] = {}
    for each in integers:
        word, bit = _next_place(places, each.dtype)
        bits = each.astype(np.dtype(f"u{each.dtype.itemsize}")).astype(U64) << bit
        words[word] = words[word] | bits if word in words else bits
    return record(**words)


def key_of(words: Signal, dtype: DType) -> Signal:
    """The inverse, for keys of that type."""
    places = _places()

    def take(part: DType) -> Signal:
        if part.names:
            return record(**{name: take(field) for name, (field, _) in fields_of(part).items()})
        word, bit = _next_place(places, part)
        return (words[word] >> bit).astype(np.dtype(f"u{part.itemsize}")).astype(part)

    return take(dtype) if dtype.names else words.astype(dtype)
