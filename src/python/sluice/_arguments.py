"""Checks the arrays and files of one call, and lends them to the runtime without copying."""

import functools
import math
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native
from ._files import Reader, Writer
from ._lazy import CalledOutput, LazyInput, LazyOutput, is_lazy, is_same
from ._libraries import HOST, LEGACY_STREAM, NUMPY, TORCH, NumPy, for_any_thread, library_of
from ._mapped import MappedPages, mapped_pages, memmap_under
from ._pieces import Feeder, is_pieces
from ._ports import Port, check_array
from ._types import TYPE_NAMES, ShapeLike, as_dtype, whole_number
from ._values import TimeUnits, as_numpy, as_plain, columns_of, is_table, package_of, widened

DLPACK_GPUS = (2, 13)  # Device memory, and managed memory.
DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


def pinned_empty(shape: ShapeLike, dtype: npt.DTypeLike = float, device: str = "auto") -> npt.NDArray[Any]:
    """A NumPy array in page-locked memory, which a GPU copies without staging. Without one it is ordinary memory.

    >>> sluice.pinned_empty((3, 2), np.float32).shape
    (3, 2)
    """
    sizes = [whole_number("a dimension", size) for size in np.atleast_1d(np.array(shape, object))]
    its_type = as_dtype(dtype)
    count = whole_number("the array's size in bytes", math.prod(sizes) * its_type.itemsize)
    return _native.pinned_bytes(count, device).view(its_type).reshape(sizes)


def _checked_on_gpu(side: str, port: Port, array: _native.DeviceArray) -> _native.DeviceArray:
    code, bits = array.type
    name = "bool" if code == 6 else f"{DLPACK_KINDS.get(code, 'type')}{bits}"
    check_array(side, port, np.dtype(name) if name in np.sctypeDict else name, tuple(array.shape))
    if not array.contiguous:
        raise ValueError(f"{side} '{port.name}' is a strided array on a GPU; make it contiguous first")
    return array


def _is_read_only(array: Any) -> bool:
    """JAX says so here, but not through DLPack."""
    return bool(getattr(array, "__cuda_array_interface__", {"data": (0, False)})["data"][1])


def _is_foreign(given: Any) -> bool:
    """Whether it is neither an array in memory, nor a file or its name."""
    if hasattr(given, "__dlpack__") or isinstance(given, Reader | str | os.PathLike):
        return False
    try:
        memoryview(given)
    except TypeError:
        return True
    return False


def is_lazy_output(given: Any) -> bool:
    return type(given) is not np.ndarray and _is_foreign(given) and is_lazy(given) and package_of(given) != "pandas"


class Arguments:
    """`inputs` and `outputs` are what the runtime takes, and they keep the memory alive."""

    items: int | None = None  # Of the inputs, if that is known.
    gpu = HOST  # Where the device arrays lie.
    library: NumPy = NUMPY  # That of the first device array, or else of the first input.
    only_arrays = True  # So the time that a run takes does not depend on a disk or a peer.
    has_lengths = True  # All the outputs are arrays whose lengths are known.
    has_sources = False  # Only the runtime can tell their length and check their type.
    readers: Sequence[tuple[int, Reader]] = ()
    streamed: Sequence[LazyInput | CalledOutput] = ()
    feeder: Feeder | None = None
    mapped: Sequence[MappedPages] = ()
    may_overlap = False  # In a way that the runtime cannot see.
    other_streams: Sequence[int] = ()  # The current ones of further libraries, if the first array chose `stream`.
    _in_order: tuple[NumPy, int] | None = None  # A library and a GPU whose current stream is `stream`.

    def __init__(
        self,
        ports: Sequence[Port],
        given: Sequence[Any],
        stream: int | None = LEGACY_STREAM,
        for_run: bool = False,
        needed: range | None = None,
    ) -> None:
        """`stream` is made to wait for each device array. With None it is the current one of the first.

        `needed` has the items that the run of one range reads.
        """
        self._needed = needed
        if for_run and len(given) == 1 and type(given[0]) is not np.ndarray and _is_foreign(given[0]):
            given = self._spread(ports, given[0])
        if len(given) != len(ports):
            names = ", ".join(port.name for port in ports)
            raise TypeError(f"the pipeline's inputs are ({names}), but it was given {len(given)}")
        self.stream = stream
        self._chooses_stream = stream is None
        self.ends: list[Any] = []  # Of the inputs and then the outputs, a NumPy array, a file or None.
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.results: list[Any] = []
        for index, each in enumerate(given):
            port = ports[index]
            if type(each) is Reader:
                self.inputs.append(self._reader(port, each))
            elif for_run and type(each) is not np.ndarray and _is_foreign(each):
                self.inputs.append(self._foreign(port, each))
            else:
                self.inputs.append(self._array("input", port, each))
        if self.items is None and not self.has_sources:
            self.items = self.inputs[0].shape[0]

    def _spread(self, ports: Sequence[Port], given: Any) -> Sequence[Any]:
        """One table or iterator may hold all the inputs."""
        if is_table(given) and package_of(given) != "pyarrow":
            return columns_of(given, ports)
        return self._fed(ports, given) if not is_lazy(given) and is_pieces(given) else [given]

    def _fed(self, ports: Sequence[Port], given: Any) -> list[_native.Source]:
        self.feeder = self.feeder or Feeder()
        return self.feeder.add(ports, given, self._units)

    def _foreign(self, port: Port, given: Any) -> Any:
        if is_table(given) and package_of(given) != "pyarrow":
            (given,) = columns_of(given, [port])
            if not _is_foreign(given):
                return self._array("input", port, given)
        if package_of(given) == "pandas" and is_lazy(given):
            column = as_numpy(given, port)
            self._units.add(port, column.dtype)
            return self._array("input", port, widened(as_plain(column, port), port))
        if is_lazy(given) and package_of(given) != "polars":
            self._units.add(port, given.dtype)
            lazy = LazyInput(port, given, self._one_at_a_time, self._needed)
            self.streamed = (*self.streamed, lazy)
            given = lazy.source
        elif is_pieces(given):
            (given,) = self._fed([port], given)
        elif not isinstance(given, _native.Source):
            return self._array("input", port, given)
        self.only_arrays, self.has_sources = False, True
        self.ends.append(None)
        return given

    @functools.cached_property
    def _units(self) -> TimeUnits:
        return TimeUnits()

    @functools.cached_property
    def _one_at_a_time(self) -> threading.Lock:
        return threading.Lock()

    def _array(self, side: str, port: Port, array: Any) -> Any:
        if type(array) is not np.ndarray:
            if (known := self._plain_on_gpu(port, array)) is not None:
                self.ends.append(None)
                return known
            array = self._imported(side, port, array)
            if type(array) is _native.DeviceArray:
                self.ends.append(None)
                return _checked_on_gpu(side, port, array)
        shape = array.shape
        if array.dtype is not port.dtype or not shape or shape[1:] != port.shape:
            check_array(side, port, array.dtype, shape)
        self.ends.append(array)
        if array.base is not None and (under := memmap_under(array)) is not None:
            self.may_overlap = True
            if (pages := mapped_pages(array, under)) is not None:
                self.mapped = (*self.mapped, pages)
                self.only_arrays = False
        flags = array.flags
        if flags.c_contiguous and (side == "input" or flags.writeable):
            return array
        if side == "output":
            raise ValueError(f"output '{port.name}' is {'strided' if flags.writeable else 'read-only'}")
        self.items = shape[0]
        self.may_overlap = True
        return _native.Strided(array, array.ctypes.data, array.itemsize, shape, array.strides)

    def _plain_on_gpu(self, port: Port, given: Any) -> _native.DeviceArray | None:
        """For an array that fits its port, and whose library's current stream is `stream` already."""
        library = library_of(given)
        if library is NUMPY or port.dtype.kind == "V" or (place := library.place_on_gpu(given, port.dtype)) is None:
            return None
        (gpu, address), shape = place, tuple(given.shape)
        fits = shape == port.shape if port.kind == "summary" else shape != () and shape[1:] == port.shape
        if not fits or address == 0:
            return None
        if self._in_order != (library, gpu) and for_any_thread(library.current_stream(gpu) or 0) != self.stream:
            return None
        self._in_order = library, gpu
        if self.gpu == HOST:
            self.gpu, self.library = gpu, library
        return _native.DeviceArray(given, address, shape, port.dtype.itemsize)

    def _imported(self, side: str, port: Port, given: Any) -> Any:
        """A NumPy array or a DeviceArray, with the same memory."""
        if isinstance(given, np.ma.MaskedArray):
            raise TypeError(f"{side} '{port.name}' is a masked array, whose mask would be lost; give .filled()")
        if isinstance(given, np.ndarray):
            return np.asarray(given)
        if not hasattr(given, "__dlpack__"):
            try:
                return np.asarray(memoryview(given))
            except TypeError:
                first = given[0] if isinstance(given, list) and given else given
                hint = "; a file's name goes to sluice.open" if isinstance(first, str | os.PathLike) else ""
                if side == "output" and isinstance(given, Reader):
                    hint = '; to write a file, give sluice.open the mode "w"'
                raise TypeError(f"{side} '{port.name}' must be an array, not {type(given).__name__}{hint}") from None
        library = library_of(given)
        if library is TORCH:
            if given.is_conj() or given.is_neg():
                raise ValueError(f"{side} '{port.name}' is a lazy view; call resolve_conj() or resolve_neg() first")
            given = given.detach()
        kind, gpu = given.__dlpack_device__()
        if kind not in DLPACK_GPUS:
            self.library = self.library if self.inputs else library
            try:
                return library.in_place(given)
            except (BufferError, RuntimeError) as refused:
                raise TypeError(f"{side} '{port.name}' cannot be read as an array of {port.dtype}: {refused}") from None
        if self.gpu == HOST:
            self.gpu, self.library = gpu, library
        if side == "output" and library is NUMPY and _is_read_only(given):
            raise ValueError(f"output '{port.name}' is read-only")
        if self._chooses_stream:
            current = library.current_stream(gpu)
            if current is None:
                raise TypeError(
                    f"{side} '{port.name}' is on a GPU, so here it must be a CuPy array or a PyTorch tensor"
                )
            self.stream = self.stream or for_any_thread(current)
            if for_any_thread(current) not in (self.stream, *self.other_streams):
                self.other_streams = (*self.other_streams, for_any_thread(current))
        with library.on_gpu(gpu):
            return _native.DeviceArray(given.__dlpack__(stream=self.stream))

    def _reader(self, port: Port, reader: Reader) -> _native.Reader:
        source = reader._source()
        if port.dtype.names is not None and port.dtype not in TYPE_NAMES and not reader._is_bytes:
            raise TypeError(
                f"input '{port.name}' holds {port.dtype}, but {reader.name} holds {reader.dtype};"
                " if it holds such records, open it with dtype=bytes"
            )
        if any(each is reader for _, each in self.readers) and not source.random_access:
            raise ValueError(f"{reader.name} can be read only once, but it is given for two inputs")
        self.only_arrays, self.has_sources = False, True
        self.readers = (*self.readers, (len(self.inputs), reader))
        self.ends.append(reader)
        return source

    def add_output(self, port: Port, length: int | None, given: Any) -> None:
        """Without `given`, the result is an array of the inputs' library, or of NumPy if that one cannot hold it."""
        handle: Any
        if length is None:
            self.has_lengths = False
        if given is None and length is not None:
            shape = port.shape if port.kind == "summary" else (length, *port.shape)
            if self.library is NUMPY or not self.library.holds(port.dtype):
                given = handle = np.empty(shape, port.dtype)
                self.ends.append(None)
            else:
                given = self.library.empty(shape, port.dtype, self.gpu)
                handle = self._array("output", port, given)
        elif given is None:
            given = handle = _native.Growing()
            self.ends.append(None)
        elif type(given) is Writer:
            self.only_arrays = self.has_lengths = False
            self.ends.append(given)
            handle = given._sink(port.dtype, port.shape, length, port.kind != "summary")
        elif isinstance(given, CalledOutput) or is_lazy_output(given):
            if not isinstance(given, CalledOutput):
                if any(is_same(getattr(each, "array", None), given) for each in self.streamed):
                    raise ValueError(f"output '{port.name}' is also an input or another output; give it its own array")
                given = LazyOutput(port, length, given, self._one_at_a_time)
            self.only_arrays = self.has_lengths = False
            self.streamed = (*self.streamed, given)
            self.ends.append(None)
            handle = given.connect(port)
        else:
            handle = self._array("output", port, given)
            if length is not None and port.kind == "fixed" and handle.shape[0] != length:
                raise ValueError(f"output '{port.name}' gets {length} items, but its array has {handle.shape[0]}")
        self.outputs.append(handle)
        self.results.append(given)
