"""Files and sockets, as the inputs and outputs of a run."""

import contextlib
import errno
import glob
import inspect
import logging
import math
import os
import re
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, Self, TypedDict, TypeVar, Unpack, overload

import numpy.typing as npt

from . import _native
from ._errors import Cancelled, Error
from ._threads import interruptibly
from ._types import NAMED_TYPES, TYPE_NAMES, DType, Shape, ShapeLike, as_dtype, as_shape, whole_number

Opened = TypeVar("Opened")
Name = str | os.PathLike[str]


FOR_DATAGRAMS = {"idle", "count", "header", "sequence", "max_gap", "part", "partial", "port"}


class ReadOptions(TypedDict, total=False):
    dtype: npt.DTypeLike
    channels: int
    rate: float
    skip: int
    iq: bool
    column: str | int
    start: int
    stop: int
    axis: int
    shape: ShapeLike
    stored: bool
    idle: float
    max_gap: int
    count: int
    header: int
    sequence: str
    part: str
    partial: bool
    port: int | str


class WriteOptions(TypedDict, total=False):
    rate: float
    compress: str
    header: int
    sequence: str
    payload: int


def _with_keywords(message: object) -> str:
    """The library's messages call each option by its command-line flag."""
    flags = "type|channels|rate|skip|iq|column|range|axis|shape|stored|count|header|sequence|part|partial|port|compress"
    renamed = {"type": "dtype", "range": "start= or stop"}
    return re.sub(rf"(?<![\w/-])--({flags})\b", lambda found: f"{renamed.get(found[1], found[1])}=", str(message))


def blocking(call: Callable[[_native.Stop], Opened]) -> Opened:
    stop = _native.Stop()
    try:
        return interruptibly(lambda: call(stop), stop.request)
    except ValueError as refused:
        raise ValueError(_with_keywords(refused)) from None
    except Cancelled:
        raise
    except Error as failed:
        message = _with_keywords(failed)
        # The library gives the system's text, and OSError picks its subclass by the number.
        numbers = [number for number in errno.errorcode if message.endswith(os.strerror(number))]
        raise OSError(*numbers[:1], message) from None


def _check_options(options: Any, allowed: Any) -> None:
    least = {"channels": 1, "count": 1, "payload": 1, "skip": 0, "header": 0, "start": 0, "stop": 0}
    for keyword, value in options.items():
        if keyword not in allowed.__annotations__:
            raise TypeError(
                f"open got an unexpected keyword '{keyword}'; it takes {', '.join(allowed.__annotations__)}"
            )
        if keyword in least:
            options[keyword] = whole_number(keyword, value, least[keyword])
        if keyword == "axis":
            options[keyword] = whole_number(keyword, value, -64, 64)
        if keyword in ("rate", "idle") and not 0 < value < (math.inf if keyword == "rate" else 1e9):
            raise ValueError(f"{keyword} is {value}; it must be above 0, and finite")
        if keyword == "compress" and value not in _native.compressions:
            raise ValueError(f"compress is {value!r}; give one of {', '.join(_native.compressions)}")


def _refuse_without_socket(name: str, options: Any, for_sockets: set[str]) -> None:
    for keyword in sorted(for_sockets.intersection(options)):
        raise ValueError(f"{keyword}= is for sockets, and {name} is none")


def _reading(options: ReadOptions) -> _native.Reading:
    reading = _native.Reading()
    conversions: dict[str, Callable[[Any], Any]] = {"iq": bool, "stored": bool, "column": str, "shape": as_shape}
    for keyword, value in options.items():
        if hasattr(reading, keyword):
            setattr(reading, keyword, conversions[keyword](value) if keyword in conversions else value)
    return reading


def _type_name(dtype: DType) -> str:
    if dtype not in TYPE_NAMES:
        raise TypeError(f"a file holds numbers, not {dtype}; give each field an output of its own")
    return TYPE_NAMES[dtype]


def _stored_type(given: npt.DTypeLike) -> str:
    """A string is a name such as cu8 or ci16_be if it has a number of bits, and otherwise NumPy's."""
    if given is bytes:
        return "bytes"
    if isinstance(given, str) and given in ("i8", "u8"):
        kind = "np.int" if given == "i8" else "np.uint"
        raise ValueError(f"dtype='{given}' is 8 bytes to NumPy and 8 bits to sluice; give {kind}64 or {kind}8")
    if isinstance(given, str) and re.fullmatch(r"(?i)[rc]?([ui]8|[uif](16|32|64))(_[lb]e)?", given):
        return given
    return _type_name(as_dtype(given))


def warn(notices: Iterable[str]) -> None:
    """They name the first line outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for line in notices:
        warnings.warn(_with_keywords(line), RuntimeWarning, stacklevel=level)


def log(notice: str) -> None:
    """For what cannot wait until the run has ended."""
    logging.getLogger("sluice").warning("%s", _with_keywords(notice))


class _Opening(NamedTuple):
    """How a reader was opened, and in which folder."""

    folder: str
    paths: list[str]
    options: ReadOptions

    def absolute_paths(self) -> list[str]:
        def is_pattern(path: str) -> bool:
            return glob.escape(path) != path and not os.path.exists(os.path.join(self.folder, path.partition(":")[0]))

        return [
            os.path.join(glob.escape(self.folder) if is_pattern(each) else self.folder, each) for each in self.paths
        ]


def _working_folder() -> str:
    """The working directory may be gone, which matters only to relative names."""
    with contextlib.suppress(FileNotFoundError):
        return os.getcwd()
    return ""


def _is_stream(path: str) -> bool:
    """Whether another process would not find the same bytes under that name."""
    is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    is_descriptor = path == "-" or path.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/"))
    return is_special or is_descriptor or _native.is_url(os.fsencode(path))


class Reader:
    """Files or a socket that a run reads. `dtype` and `shape` are those of an item.

    `length` counts the items, and is None if that shows only at the end. `rate` and `centre` are in hertz, or None.
    One of files pickles as their absolute names, and the copy opens them when it is first used.
    """

    __module__ = "sluice"
    _opening: _Opening | None = None
    _is_copy = False  # It has been unpickled, and has not opened its files yet.

    def __init__(self, name: str, opened: _native.Reader, is_bytes: bool = False) -> None:
        """Use `sluice.open`."""
        self.name = name
        self._reader: _native.Reader | None = opened
        self._socket = opened.socket
        self._received: Reader | None = None
        self._scaling = opened.scaling
        self._is_bytes = is_bytes
        self._is_spent = False
        self.dtype: DType = NAMED_TYPES[opened.type]
        self.shape: Shape = (opened.channels,) if opened.channels > 1 else ()
        if opened.shape is not None:
            self.shape = tuple(opened.shape[1:])
        item_bytes = self.dtype.itemsize * opened.channels
        self.length: int | None = None if opened.size is None else opened.size // item_bytes
        self.rate: float | None = opened.rate_hz
        self.centre: float | None = opened.centre_hz

    def _open_socket(self) -> _native.SocketSource:
        if self._is_copy:
            self._open_again()
        if self._socket is None:
            raise ValueError(f"{self.name} is no open socket")
        return self._socket

    @property
    def local_port(self) -> int:
        """A socket's port on this machine."""
        return self._open_socket().port

    @property
    def counters(self) -> dict[str, int]:
        """What a socket has seen, such as `received` and `lost`."""
        return self._open_socket().counters()

    @property
    def ports(self) -> list[dict[str, int]]:
        """For each UDP port: its number as `port`, and `received`, `lost` and `kernel_drops`."""
        names = ("port", "received", "lost", "kernel_drops")
        return [dict(zip(names, each, strict=True)) for each in self._open_socket().ports()]

    @property
    def parts(self) -> list[dict[str, int]]:
        """For each part: the datagrams that `arrived` and were `lost`, and the `port` of the latest."""
        return [dict(zip(("arrived", "lost", "port"), each, strict=True)) for each in self._open_socket().parts()]

    @property
    def received(self) -> "Reader":
        """With `partial`, a second input for the same run: for each item and part, whether it came."""
        self._open_socket()
        if self._received is None:
            opened = blocking(lambda _: _native.open_received(self._source()))
            self._received = Reader(f"{self.name} (received)", opened)
        return self._received

    def end(self) -> None:
        """From any thread or a signal handler: a socket delivers what has arrived, and its run finishes normally."""
        self._open_socket().end()

    def close(self) -> None:
        """A run that is reading it goes on."""
        if self._received is not None:
            self._received.close()
        self._reader = self._socket = None
        self._is_copy = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<sluice.Reader {self.name}: {self.dtype}, shape {self.shape}, length {self.length}>"

    def __getstate__(self) -> dict[str, Any]:
        if self._opening is None or any(map(_is_stream, self._opening.paths)):
            raise TypeError(f"{self.name} is no file, so another process cannot open it")
        if self._reader is None and not self._is_copy:
            raise ValueError(f"{self.name} has been closed")
        return vars(self) | dict.fromkeys(("_reader", "_socket", "_received")) | {"_is_copy": True, "_is_spent": False}

    def _open_again(self) -> None:
        assert self._opening is not None
        again = _open_reader(self._opening.absolute_paths(), self._opening.options.copy())
        if (again.dtype, again.shape, again.length) != (self.dtype, self.shape, self.length):
            raise ValueError(f"{self!r} was opened, but this process finds {again!r}")
        self._reader, self._socket, self._is_copy = again._reader, again._socket, False

    def _source(self) -> _native.Reader:
        if self._is_copy:
            self._open_again()
        if self._reader is None:
            raise ValueError(f"{self.name} has been closed")
        if self._is_spent:
            raise ValueError(f"{self.name} can be read only once, and a run has read it; open it again")
        return self._reader


class Writer:
    """A file or a socket that a run writes. A file gets its name only once the run has succeeded."""

    __module__ = "sluice"

    def __init__(self, name: str, options: WriteOptions) -> None:
        """Use `sluice.open`."""
        self.name = name
        self._rate = options.get("rate")
        self._socket: _native.SocketSink | None = None
        self._is_socket = _native.is_url(os.fsencode(name))
        _check_options(options, WriteOptions)
        self._compress = options.get("compress")
        if not self._is_socket:
            _refuse_without_socket(name, options, {"header", "sequence", "payload"})
        elif self._compress is not None:
            raise ValueError(f"compress= is for .zarr and .h5, and {name} is a socket")
        else:
            sending = (options.get("header", 0), options.get("sequence"), options.get("payload", 1024))
            self._socket = blocking(lambda stop: _native.open_socket_sink(name, *sending, stop))

    @property
    def local_port(self) -> int:
        """A socket's port on this machine."""
        if self._socket is None:
            raise ValueError(f"{self.name} is no open socket")
        return self._socket.port

    def close(self) -> None:
        """A run closes it too."""
        self._socket = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<sluice.Writer {self.name}>"

    def _for_other_processes(self) -> "Writer":
        options: Any = {"rate": self._rate, "compress": self._compress}
        return open(os.path.join(_working_folder(), self.name), "w", **options)

    def _sink(
        self, dtype: DType, shape: Shape, length: int | None, is_stream: bool, invitation: bytes = b""
    ) -> _native.Sink:
        """With an invitation, it is for a part of what another process has opened."""
        if self._is_socket:
            if self._socket is None:
                raise ValueError(f"{self.name} has been closed")
            return self._socket
        layout = (_type_name(dtype), math.prod(shape), length, shape, is_stream, self._rate, self._compress)
        return blocking(lambda stop: _native.open_writer(os.fsencode(self.name), *layout, invitation, stop))

    def _complete(self, sink: _native.Sink, told: list[str]) -> None:
        self.close()
        if isinstance(sink, _native.SocketSink):
            blocking(sink.close)
        elif isinstance(sink, _native.Writer):
            blocking(lambda _: sink.commit())
            warn(line for line in sink.notices() if line not in told)


def _open_reader(paths: list[str], options: ReadOptions) -> Reader:
    _check_options(options, ReadOptions)
    stored = _stored_type(options["dtype"]) if "dtype" in options else None
    get: Callable[..., Any] = options.get
    listening = _native.Listening(
        *(get("idle"), get("count"), get("header", 0), get("sequence"), get("max_gap")),
        get("part"),
        bool(get("partial")),
    )
    arguments = (_reading(options), listening, stored, str(options["port"]) if "port" in options else None)
    opened = blocking(lambda stop: _native.open_reader(list(map(os.fsencode, paths)), *arguments, stop))
    name = paths[0] if len(paths) == 1 else f"{paths[0]} to {paths[-1]}"
    if opened.socket is None:
        _refuse_without_socket(name, options, FOR_DATAGRAMS)
    reader = Reader(name, opened, stored == "bytes")
    reader._opening = _Opening(_working_folder(), paths, options)
    return reader


@overload
def open(name: Name | Iterable[Name], mode: Literal["r"] = "r", **options: Unpack[ReadOptions]) -> Reader: ...
@overload
def open(name: Name, mode: Literal["w"], **options: Unpack[WriteOptions]) -> Writer: ...
def open(name: Name | Iterable[Name], mode: str = "r", **options: Any) -> Reader | Writer:
    """Opens a file, or a `tcp://`, `tcp-listen://` or `udp://` address, to give to `Pipeline.run`.

    A list of files, or a pattern such as `"part_*.npy"`, is read as one stream, of which `start` and `stop` pick items.
    The formats and the other keywords are those of the command line. Raw files and sockets need a `dtype`. With
    `dtype=bytes` nothing is parsed, and the bytes go with an input of any type.

    >>> x = sluice.input("x", np.int16)
    >>> _ = sluice.Pipeline([x], [x + 1]).run(np.int16([1, 2]), out=sluice.open("sums.npy", "w"))
    >>> sluice.open("sums.npy")
    <sluice.Reader sums.npy: int16, shape (), length 2>
    """
    is_list = isinstance(name, Iterable) and not isinstance(name, str | bytes)
    names: Any = name if is_list else [name]
    paths = list(map(os.fsdecode, names))
    for path in paths:
        if "\0" in path:
            raise ValueError(f"the name {path!r} holds a null character")
    if isinstance(name, set | frozenset) or (is_list and mode == "w"):
        raise TypeError("files are read as one stream from a list, which has an order, and written one at a time")
    if mode not in ("r", "w"):
        raise ValueError(f"mode is {mode!r}; give r or w")
    given: Any = {keyword: value for keyword, value in options.items() if value is not None}
    return _open_reader(paths, given) if mode == "r" else Writer(paths[0], given)
