"""Arrays that are read and written in slices along their first axis: h5py, zarr, xarray, Dask, TensorStore and more."""

import collections
import contextlib
import itertools
import math
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._ports import Port, check_array
from ._threads import Callback
from ._types import TYPE_NAMES, DType, port_of
from ._values import Array, as_bytes, as_numpy, as_plain, package_of, plain_type

LEAST_SLICE_BYTES = 8 << 20
MOST_SLICE_BYTES = 256 << 20  # Chunks that are longer than this are taken in parts.
AHEAD_BYTES = 256 << 20
KEPT_BYTES = 64 << 20
# A call of h5py costs little and holds its one lock, so what counts is that its slices stay in the cache.
H5PY_SLICE_SHARE, H5PY_KEPT_SHARE = 4, 16

# The libraries that allow several threads at once. The others, such as netCDF4, get one call at a time.
MANY_THREADS = min(max(len(os.sched_getaffinity(0)), 4), 16)
READING_THREADS = {"zarr": MANY_THREADS, "tensorstore": MANY_THREADS, "dask": 4, "xarray": 4, "h5py": 1}
WRITING_THREADS = {"zarr": MANY_THREADS, "tensorstore": MANY_THREADS}


def is_lazy(given: object) -> bool:
    return hasattr(given, "shape") and hasattr(given, "dtype") and hasattr(given, "__getitem__")


def _declared_type(array: Any) -> DType:
    return plain_type(np.dtype(getattr(array.dtype, "numpy_dtype", array.dtype)))


def _from_zero(array: Any) -> Any:
    """A slice of a TensorStore keeps the indices of the whole."""
    return array.translate_to[0] if package_of(array) == "tensorstore" and array.shape else array


def _chunk_lengths(array: Any, for_writing: bool) -> Iterator[int]:
    """Along the first axis, without end."""
    package = package_of(array)
    chunks = getattr(array, "chunks", None)
    if package == "tensorstore":
        chunks = (array.chunk_layout.write_chunk if for_writing else array.chunk_layout.read_chunk).shape
    elif package == "netCDF4":
        chunks = array.chunking()
    elif package == "xarray" and chunks is None:
        chunks = [array.encoding.get("preferred_chunks", {}).get(array.dims[0])]
    elif for_writing:
        chunks = getattr(array, "shards", None) or chunks
    first = chunks[0] if isinstance(chunks, tuple | list) and chunks else None
    if isinstance(first, tuple | list):
        return itertools.chain(map(int, first), itertools.repeat(1 << 62))
    return itertools.repeat(int(first) if isinstance(first, int | np.integer) and first > 0 else 0)


def _slice_ends(array: Any, item_bytes: int, for_writing: bool) -> Iterator[tuple[int, bool]]:
    """Where each slice ends, and whether a chunk ends there too. It goes on past the array's length."""
    least_bytes = LEAST_SLICE_BYTES // (H5PY_SLICE_SHARE if package_of(array) == "h5py" else 1)
    least, most = (max(size // item_bytes, 1) for size in (least_bytes, MOST_SLICE_BYTES))
    start = end = 0
    lengths = _chunk_lengths(array, for_writing)
    for length in lengths:
        if isinstance(lengths, itertools.repeat):
            length = -(-least // length) * length if length else least  # noqa: PLW2901
        end += length
        parts = -(-(end - start) // most)
        if end - start >= least:
            for part in range(1, parts + 1):
                yield start + (end - start) * part // parts, part == parts
            start = end


def files_of(array: Any) -> list[str]:
    """The local files that hold it, as far as its library says."""
    package = package_of(array)
    if package == "h5py":
        return [array.file.filename]
    if package == "netCDF4":
        return [array.group().filepath()]
    if package == "xarray" and isinstance(source := array.encoding.get("source"), str):
        return [source]
    if package == "zarr" and isinstance(root := getattr(array.store, "root", None), Path):
        return [
            str(root / array.path / name)
            for name in ("", "zarr.json", ".zarray")
            if (root / array.path / name).exists()
        ]
    return []


def is_same(one: Any, other: Any) -> bool:
    package = package_of(one)
    if one is other or package != package_of(other):
        return one is other
    if package == "zarr":
        return bool(one.store_path == other.store_path) if not files_of(one) else files_of(one) == files_of(other)
    return package == "h5py" and bool(one == other)


class LazyInput:
    """`one_at_a_time` is shared by the arrays of a run. Of one that is split, only the `needed` items are read."""

    def __init__(self, port: Port, array: Any, one_at_a_time: threading.Lock, needed: range | None = None) -> None:
        self.array = array
        self._port = port
        self._sliced = _from_zero(array)
        if any(size is None or size != size for size in array.shape):  # noqa: PLR0124
            raise ValueError(f"input '{port.name}' has the shape {array.shape}; give an iterator of its pieces")
        shape = tuple(map(int, array.shape))
        check_array("input", port, port.dtype, shape)
        self._dtype = _declared_type(array)
        if self._dtype != port.dtype:  # A library that applies a scale gives another type than it declares.
            self._dtype = plain_type(as_numpy(self._sliced[0:0], port).dtype)
        if self._dtype not in TYPE_NAMES or port.dtype not in TYPE_NAMES:
            check_array("input", port, self._dtype, shape)
        item_bytes = self._dtype.itemsize * math.prod(port.shape)
        self._needed = range(shape[0]) if needed is None else needed
        ends = (end for end, _ in _slice_ends(array, item_bytes, for_writing=False))
        within = (end for end in itertools.takewhile(lambda end: end < self._needed.stop, ends) if end in self._needed)
        starts = sorted({self._needed.start, *within, self._needed.stop})
        largest = max((end - start for start, end in itertools.pairwise(starts)), default=1) * item_bytes
        self._starts = sorted({0, *starts, shape[0]})
        offsets = [start * item_bytes for start in self._starts]
        threads = READING_THREADS.get(package_of(array), 1)
        self._lock = one_at_a_time if threads == 1 else contextlib.nullcontext()
        ahead = max(min(2 * threads, AHEAD_BYTES // largest), 1)
        self._threads = min(threads, ahead + 1, len(offsets) - 1)
        self._failures: dict[int, BaseException] = {}
        self._on_failure = raising(self._failures)
        self.source = _native.BlockSource(
            port_of(self._dtype, port.shape, "its array"),
            [os.fsencode(os.path.abspath(name)) for name in files_of(array)],
            offsets,
            ahead,
            max(KEPT_BYTES // (H5PY_KEPT_SHARE if package_of(array) == "h5py" else 1) // largest, 2),
            self._on_failure.number,
        )

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Unless it is interrupted, no slice is being read when it has ended."""
        loaders = [threading.Thread(target=self._load, name="sluice", daemon=True) for _ in range(self._threads)]
        try:
            for each in loaders:
                each.start()
            yield
        except Exception:
            self._join(loaders)
            raise
        else:
            self._join(loaders)
        finally:
            self.source.close()

    def _join(self, loaders: list[threading.Thread]) -> None:
        self.source.close()
        for each in loaders:
            if each.is_alive():
                each.join()

    def _load(self) -> None:
        while (index := self.source.next_wanted()) is not None:
            try:
                self.source.provide(index, self._read(self._starts[index], self._starts[index + 1]))
            except BaseException as raised:
                self._failures[index] = raised
                self.source.provide(index, None)

    def _read(self, start: int, stop: int) -> Array:
        if start not in self._needed:  # It was asked for early, and a failure shows only when it is read.
            raise IndexError(f"item {start} lies outside the range")
        with self._lock:
            values = as_numpy(self._sliced[start:stop], self._port)
            if values.base is not None and package_of(self.array) not in READING_THREADS:
                values = values.copy()  # The next slice may use the same memory.
        values = as_plain(values, self._port)
        if (values.dtype, values.shape) != (self._dtype, wanted := (stop - start, *self._port.shape)):
            raise ValueError(
                f"its slice [{start}:{stop}] holds {values.dtype} of the shape {values.shape},"
                f" and not {self._dtype} of the shape {wanted}"
            )
        return as_bytes(values)


def raising(failures: dict[int, BaseException]) -> Callback:
    """A callback that raises the failure of an index."""

    def raise_again(index: int) -> None:
        raise failures[index]

    return Callback(raise_again)


class CalledOutput:
    """An output that Python takes in order. The runtime calls its methods by name."""

    def connect(self, port: Port) -> _native.Sink:
        self._port = port
        self._item_bytes = port.dtype.itemsize * math.prod(port.shape)
        self._callback = Callback(lambda method, argument: getattr(self, method)(argument))
        return _native.CallbackSink(self._callback.number)

    def disconnect(self) -> None:
        del self._callback

    def write(self, data: Array) -> None:
        self.take(data.view(self._port.dtype).reshape(-1, *self._port.shape))

    def take(self, items: Array) -> None:
        raise NotImplementedError

    def flush(self, written_bytes: int = 0) -> None:
        """Returns once all that it has taken is stored."""

    def resume_after(self, written_bytes: int) -> None:
        """The first write follows so many bytes of an earlier run."""

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.disconnect()


class LazyOutput(CalledOutput):
    """Gathers results into slices of whole chunks. An empty array that has `resize` grows to hold them."""

    def __init__(self, port: Port, length: int | None, array: Any, one_at_a_time: threading.Lock) -> None:
        if not hasattr(array, "__setitem__"):
            raise ValueError(f"output '{port.name}' is read-only")
        shape = tuple(array.shape)
        check_array("output", port, _declared_type(array), shape)
        self.array = array
        self.written = 0
        self._sliced = _from_zero(array)
        self._stored_type = np.dtype(getattr(array.dtype, "numpy_dtype", array.dtype))
        self._is_whole = port.kind == "summary" and shape == port.shape
        self._room = 1 if self._is_whole else shape[0]
        self._grows = package_of(array) in ("h5py", "zarr") and (self._room == 0 or length is None)
        if length is not None and self._room != length and not self._grows:
            raise ValueError(f"output '{port.name}' gets {length} items, but its array has {self._room}")
        item_bytes = port.dtype.itemsize * math.prod(port.shape)
        self._ends = (
            iter([(1, True), (2, True)]) if self._is_whole else _slice_ends(array, item_bytes, for_writing=True)
        )
        self._end, self._ends_chunk = next(self._ends)
        self._threads = max(min(WRITING_THREADS.get(package_of(array), 1), AHEAD_BYTES // (self._end * item_bytes)), 1)
        self._lock = contextlib.nullcontext() if package_of(array) in WRITING_THREADS else one_at_a_time
        self._gathered: list[Array] = []
        self._taken = 0
        self._writes: collections.deque[Future[None]] = collections.deque()

    @property
    def unwritten(self) -> int:
        """How many of the array's items lie after the results."""
        return int(self._room - self.written)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._pool = ThreadPoolExecutor(self._threads, "sluice")
        is_interrupted = True
        try:
            yield
            is_interrupted = False
        except Exception:
            is_interrupted = False
            raise
        else:
            self.flush()
        finally:
            self._pool.shutdown(wait=not is_interrupted, cancel_futures=True)
            self.disconnect()

    def resume_after(self, written_bytes: int) -> None:
        self.written = self._taken = written_bytes // self._item_bytes
        if self.written > self._room:
            raise ValueError(f"its array has {self._room} items, and lacks the {self.written} before the checkpoint")
        while self._end <= self._taken:
            self._end, self._ends_chunk = next(self._ends)

    def take(self, items: Array) -> None:
        while len(items):
            part, items = items[: self._end - self._taken], items[self._end - self._taken :]
            self._gathered.append(part)
            self._taken += len(part)
            if self._taken == self._end:
                self._submit()
                self._wait(self._threads if self._ends_chunk else 0)  # Two threads must not write to one chunk.
                self._end, self._ends_chunk = next(self._ends)

    def flush(self, written_bytes: int = 0) -> None:
        self._submit()
        self._wait(0)

    def _submit(self) -> None:
        if not self._gathered:
            return
        if self._taken > self._room:
            if not self._grows:
                raise ValueError(f"its array has room for only {self._room} items")
            with self._lock:
                self.array.resize((self._taken, *self._port.shape))
            self._room = self._taken
        self._writes.append(self._pool.submit(self._store, self.written, self._gathered))
        self._gathered, self.written = [], self._taken

    def _wait(self, most_under_way: int) -> None:
        while len(self._writes) > most_under_way:
            self._writes[0].result()  # One that has failed stays, so that no later checkpoint counts it.
            self._writes.popleft()

    def _store(self, start: int, parts: list[Array]) -> None:
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if self._stored_type.kind in "MmV":
            values = values.view(self._stored_type.newbyteorder("="))
        with self._lock:
            if self._is_whole:
                self._sliced[...] = values[0]
            else:
                self._sliced[start : start + len(values)] = values
