"""Iterators of arrays or tables as inputs, and the queue through which results become an iterator."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _native
from ._errors import Cancelled
from ._lazy import CalledOutput, raising
from ._ports import Port, check_array
from ._threads import SIGNAL_SECONDS, is_exiting
from ._values import Array, TimeUnits, as_bytes, as_numpy, as_plain, columns_of, is_table, package_of, widened

QUEUED_BYTES = 4 << 20  # A larger piece is queued in parts.


class _Refused(Exception):
    """A piece does not fit its input. The cause says how."""


def is_pieces(given: Any) -> bool:
    """A list counts if it holds arrays or tables."""
    if isinstance(given, list | tuple):
        first = given[0] if given else np.empty(0)
        return isinstance(first, tuple) or is_table(first) or len(getattr(first, "shape", ())) > 0
    return hasattr(given, "__arrow_c_stream__") or isinstance(given, Iterable)


def _iterate(given: Any) -> Any:
    if not hasattr(given, "__arrow_c_stream__"):
        return iter(given)
    try:
        import pyarrow  # type: ignore[import-untyped,import-not-found,unused-ignore]
    except ImportError:
        raise TypeError(f"a {type(given).__name__} is read as an Arrow stream, which needs pyarrow") from None
    if hasattr(given, "chunks") or type(given).__name__ == "Series":
        return iter(pyarrow.chunked_array(given).chunks)
    return iter(pyarrow.RecordBatchReader.from_stream(given))


class _Feed:
    """One iterator, whose pieces hold the values of one or more inputs."""

    def __init__(self, ports: Sequence[Port], given: Any, first_queue: int, units: TimeUnits) -> None:
        self.queues = range(first_queue, first_queue + len(ports))
        self._ports = ports
        self._given = given
        self._units = units
        self._own_types: list[Any] = []
        self._rows = max(QUEUED_BYTES // sum(port.dtype.itemsize * math.prod(port.shape) for port in ports), 1)

    def parts(self) -> Iterator[list[Array]]:
        for piece in _iterate(self._given):
            try:
                columns = self._columns(piece)
            except (TypeError, ValueError) as refused:
                raise _Refused from refused
            for start in range(0, len(columns[0]), self._rows):
                yield [as_bytes(each[start : start + self._rows]) for each in columns]

    def _columns(self, piece: Any) -> list[Array]:
        ports, is_named = self._ports, is_table(piece)
        if not is_named and package_of(piece) != "pandas" and hasattr(piece, "columns") and hasattr(piece, "to_arrow"):
            piece, is_named = piece.to_arrow(), True
        given = columns_of(piece, ports) if is_named else piece if isinstance(piece, tuple | list) else [piece]
        if len(given) != len(ports) or not all(hasattr(each, "shape") or hasattr(each, "type") for each in given):
            wanted = "an array" if len(ports) == 1 else f"a table or a tuple of {len(ports)} arrays"
            names = ", ".join(f"'{port.name}'" for port in ports)
            raise TypeError(f"each piece of {names} must be {wanted}, and one is this {type(piece).__name__}")
        columns = [as_numpy(each, port) for each, port in zip(given, ports, strict=True)]
        if not self._own_types:
            self._own_types = [each.dtype for each in columns]
            for port, dtype in zip(ports, self._own_types, strict=True):
                self._units.add(port, dtype)
        for index, (port, first) in enumerate(zip(ports, self._own_types, strict=True)):
            values = columns[index]
            if values.dtype != first and {values.dtype.kind, first.kind} & set("Mm"):
                raise TypeError(f"input '{port.name}' began with {first}, and goes on with {values.dtype}")
            values = as_plain(values[np.newaxis] if values.shape == port.shape else values, port)
            columns[index] = values = widened(values, port) if is_named else values
            check_array("input", port, values.dtype, values.shape)
        if len({len(each) for each in columns}) > 1:
            raise ValueError(f"the arrays of one piece have {[len(each) for each in columns]} items")
        return columns


class Feeder:
    """Takes the pieces of a run's iterators as the run needs them, on the thread that calls `feed`."""

    def __init__(self) -> None:
        self._failures: dict[int, BaseException] = {}
        self._on_failure = raising(self._failures)
        self._queues = _native.PieceQueues(self._on_failure.number)
        self._feeds: list[_Feed] = []  # For each queue.

    def add(self, ports: Sequence[Port], given: Any, units: TimeUnits) -> list[_native.Source]:
        if isinstance(given, Iterator) and any(each._given is given for each in self._feeds):
            raise ValueError("an iterator can be read only once, but it is given for two inputs")
        self._feeds += [_Feed(ports, given, len(self._feeds), units)] * len(ports)
        return [self._queues.add() for _ in ports]

    def close(self) -> None:
        self._queues.close()

    def feed(self) -> None:
        """Returns when all have ended, or the run has."""
        parts = {feed: feed.parts() for feed in self._feeds}
        while self._queues.is_open:
            if (wanted := self._queues.next_wanted(SIGNAL_SECONDS)) is None:
                continue
            feed = self._feeds[wanted]
            try:
                columns = next(parts[feed], None)
            except _Refused as refused:
                raise refused.__cause__ from None  # type: ignore[misc]
            except Exception as raised:
                self._failures.update(dict.fromkeys(feed.queues, raised))
                columns = None
            for place, queue in enumerate(feed.queues):
                if columns is None:
                    self._queues.end(queue, queue in self._failures)
                else:
                    self._queues.put(queue, columns[place])


class Results:
    """Passes a run's results to one other thread. The run waits while that has not taken the earlier ones."""

    def __init__(self, ports: Sequence[Port]) -> None:
        self.outputs = [_Queued(self, index) for index in range(len(ports))]
        self._ports = ports
        self._changed = threading.Condition()
        self._waiting: list[Array | None] = [None] * len(ports)
        self._has_ended = False
        self._failure: BaseException | None = None

    def put(self, output: int, items: Array) -> None:
        with self._changed:
            while self._waiting[output] is not None and not self._has_ended:
                if not self._changed.wait(SIGNAL_SECONDS) and is_exiting():
                    self._has_ended = True
            if self._has_ended:
                raise Cancelled("its results are no longer wanted")
            self._waiting[output] = items
            self._changed.notify_all()

    def end(self, failure: BaseException | None = None) -> None:
        with self._changed:
            self._has_ended, self._failure = True, None if self._has_ended else failure
            self._changed.notify_all()

    def take(self) -> list[Array] | None:
        """An array for each output, or None at the end."""
        with self._changed:
            while all(each is None for each in self._waiting):
                if self._failure is not None:
                    raise self._failure
                if self._has_ended:
                    return None
                self._changed.wait(SIGNAL_SECONDS)
            taken, self._waiting = self._waiting, [None] * len(self._ports)
            self._changed.notify_all()
        pairs = zip(taken, self._ports, strict=True)
        return [np.empty((0, *port.shape), port.dtype) if each is None else each for each, port in pairs]


class _Queued(CalledOutput):
    def __init__(self, results: Results, index: int) -> None:
        self._results, self._index = results, index

    def take(self, items: Array) -> None:
        self._results.put(self._index, items)
