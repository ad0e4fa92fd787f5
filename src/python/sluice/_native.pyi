# The compiled module. Only Explanation, Latency, Part, Report and Stop are public.

import enum
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
import numpy.typing as npt

from ._native_items import *  # noqa: F403
from ._native_moving import *  # noqa: F403
from ._native_own_stages import *  # noqa: F403
from ._native_ranks import *  # noqa: F403
from ._native_recursive import *  # noqa: F403

version: str
has_cuda: bool

def gpus() -> list[str]: ...
def set_cuda_library_finder(callback: int) -> None: ...
def missing_for_gpus() -> list[str]: ...

# native/gil.cpp

class Stop:
    def request(self) -> None: ...
    @property
    def requested(self) -> bool: ...

def set_dispatch(function: Callable[[int, tuple[Any, ...]], None], /) -> None: ...
def stop_for_exit(patience_seconds: float, /) -> bool: ...

# native/module.cpp

class Part:
    kind: str
    name: str
    bytes: int
    seconds: float
    busy_seconds: float
    device_seconds: float
    issue_seconds: float

class Latency:
    median: float
    p99: float
    worst: float

class Report:
    device: str
    mode: str
    chunk: int
    streams: int
    slots: int
    threads: int
    notices: list[str]
    warnings: list[str]
    items: int
    input_bytes: int
    stored_bytes: int
    chunks: int
    outputs: list[int]
    spare_bytes: int
    seconds: float
    dropped: int
    gaps: list[tuple[int, int]]
    latency: Latency
    parts: list[Part]
    def to_json(self) -> str: ...
    def to_perfetto(self) -> str: ...

class Explanation:
    device: str
    mode: str
    chunk: int
    streams: int
    slots: int
    threads: int
    pinned_bytes: int
    device_bytes: int
    text: str
    dot: str

# native/definitions.cpp

class Port:
    name: str
    type: str
    value_bytes: int
    dims: list[int]
    is_summary: bool
    is_records: bool
    def __init__(self, type: str, value_bytes: int, alignment: int, dims: Sequence[int], /) -> None: ...

class Wire:
    port: Port
    trails: bool
    follows_records: bool
    def viewed(self, layout: Port, /) -> Wire: ...

class Constant:
    def __init__(self, values: bytes, changeable: bool, dims: Sequence[int], /) -> None: ...
    def values(self) -> bytes: ...

class Leftover(enum.Enum):
    drop = 0
    pad = 1
    shorten = 2

class ReducerKind(enum.Enum):
    sum = 0
    mean = 1
    min = 2
    max = 3
    argmin = 4
    argmax = 5
    one_pole = 6
    var = 7
    std = 8
    first = 9
    last = 10
    count = 11

class ValuesCheck(enum.Enum):
    none = 0
    by_position = 1
    by_state = 2

class Reducer:
    def __init__(self, kind: ReducerKind, gain: float, feedback: float, ddof: int = 0) -> None: ...

class Keys:
    def __init__(
        self, name: str, keys: int, capacity: int, period: int, unsigned_times: bool, lateness: int, /
    ) -> None: ...

class Input:
    @overload
    def __init__(self, stored: Wire, /) -> None: ...
    @overload
    def __init__(
        self,
        name: str,
        operands: Sequence[tuple[Wire | Constant, int, Sequence[int], Sequence[int], int]],
        instructions: Sequence[tuple[str, str, str, Sequence[int]]],
        stores: Sequence[tuple[int, int]],
        shape: Sequence[int],
        seen: Port,
        /,
    ) -> None: ...

class Memory: ...

def input(port: Port, /) -> Wire: ...
def map(values: Input, formula: str, /) -> Wire: ...
def compile_kernels(source: str, kernels: Sequence[str], compute_capability: int, /) -> bytes: ...
def compile_stage(result: Wire, compute_capability: int, /) -> bytes: ...
def python_stage(
    callback: int,
    name: str,
    operands: Sequence[Wire | Constant],
    output: Port,
    history: int,
    ahead: int,
    outputs_per_group: int,
    group: int,
    rest: Leftover,
    state: bytes,
    /,
) -> Wire: ...
def frames(values: Input, size: int, overlap: int, rest: Leftover, taper: Constant | None) -> Wire: ...
def decimate(values: Input, factor: int, /) -> Wire: ...
def transpose(values: Input, order: Sequence[int], /) -> Wire: ...
def slice(values: Input, axis: int, first: int, end: int, step: int, /) -> Wire: ...
def unframe(values: Input, /) -> Wire: ...
def present(values: Input, /) -> Wire: ...
def fill(values: Wire, pattern: Constant, /) -> Wire: ...
def select(values: Input, passes: Input, record: Port, gives_hits: bool, /) -> Wire: ...
def fir(name: str, values: Wire, taps: Constant, complex_taps: bool, up: int, down: int, /) -> Wire: ...
def fft(frames: Wire, /) -> Wire: ...
def inverse_fft(bins: Wire, real_length: int | None) -> Wire: ...
def channelize(values: Wire, taps: Constant, bins: int, /) -> Wire: ...
def reduce(values: Input, reducer: Reducer, check: ValuesCheck, /) -> Wire: ...
def reduce_every(values: Input, reducer: Reducer, size: int, last: Leftover, /) -> Wire: ...
def reduce_axis(values: Input, reducer: Reducer, axis: int, /) -> Wire: ...
def scan(values: Input, reducer: Reducer, /) -> Wire: ...
def histogram(values: Input, bins: int, low: float, high: float, digits: int, /) -> Wire: ...
def keyed(scans: bool, which: Keys, keys: Wire, times: Wire | None, values: Input, reducer: Reducer) -> Wire: ...
def runs(flagged_values: Input, type: str, reducer: Reducer, /) -> Wire: ...

# native/arrays.cpp

class Source: ...
class Sink: ...

class Strided(Source):
    def __init__(
        self, array: object, address: int, value_bytes: int, sizes: Sequence[int], steps: Sequence[int], /
    ) -> None: ...

class Growing:
    def take(self) -> npt.NDArray[np.uint8]: ...

class DeviceArray:
    contiguous: bool
    shape: list[int]
    type: tuple[int, int]
    @overload
    def __init__(self, capsule: object, /) -> None: ...
    @overload
    def __init__(self, owner: object, address: int, shape: Sequence[int], value_bytes: int, /) -> None: ...

def pinned_bytes(count: int, device: str, /) -> npt.NDArray[np.uint8]: ...
def numpy_bytes(address: int, count: int, owner: object, writable: bool, /) -> npt.NDArray[np.uint8]: ...
def torch_bytes(address: int, count: int, owner: object, gpu: int, /) -> Any: ...

# native/files.cpp

class Reader(Source):
    type: str
    channels: int
    shape: list[int] | None
    rate_hz: float | None
    centre_hz: float | None
    scaling: tuple[float, float] | None
    size: int | None
    random_access: bool
    socket: SocketSource | None
    def files(self) -> list[bytes]: ...

class Writer(Sink):
    def commit(self) -> None: ...
    def notices(self) -> list[str]: ...

class BlockSource(Source):
    def __init__(
        self, item: Port, files: Sequence[bytes], starts: Sequence[int], ahead: int, kept: int, on_failure: int, /
    ) -> None: ...
    def next_wanted(self) -> int | None: ...
    def provide(self, index: int, values: npt.NDArray[Any] | None) -> None: ...
    def close(self) -> None: ...

class PieceQueues:
    is_open: bool
    def __init__(self, on_failure: int, /) -> None: ...
    def add(self) -> Source: ...
    def next_wanted(self, seconds: float, /) -> int | None: ...
    def put(self, index: int, values: npt.NDArray[Any], /) -> None: ...
    def end(self, index: int, has_failed: bool, /) -> None: ...
    def close(self) -> None: ...

class CallbackSink(Sink):
    def __init__(self, callback: int, /) -> None: ...

class Reading:
    channels: int | None
    rate: float | None
    skip: int
    iq: bool
    column: str
    stored: bool
    axis: int | None
    shape: Sequence[int]
    start: int
    stop: int | None

class Listening:
    def __init__(
        self,
        idle_seconds: float | None,
        count: int | None,
        header_bytes: int,
        sequence: str | None,
        max_gap_bytes: int | None,
        part: str | None,
        partial: bool,
    ) -> None: ...

class SocketSource:
    port: int
    def end(self) -> None: ...
    def counters(self) -> dict[str, int]: ...
    def ports(self) -> list[tuple[int, int, int, int]]: ...
    def parts(self) -> list[tuple[int, int, int]]: ...

class SocketSink(Sink):
    port: int
    def close(self, stop: Stop, /) -> None: ...

compressions: list[str]

def is_url(name: bytes, /) -> bool: ...
def open_reader(
    names: Sequence[bytes], reading: Reading, listening: Listening, type: str | None, ports: str | None, stop: Stop
) -> Reader: ...
def open_received(samples: Reader, /) -> Reader: ...
def open_writer(
    name: bytes,
    type: str,
    channels: int,
    length: int | None,
    shape: Sequence[int],
    is_stream: bool,
    rate_hz: float | None,
    compress: str | None,
    stop: Stop,
) -> Writer: ...
def open_socket_sink(
    url: str, header_bytes: int, sequence: str | None, payload_bytes: int, stop: Stop
) -> SocketSink: ...

# native/runs.cpp

class Overload(enum.Enum):
    block = 0
    drop = 1
    fail = 2

class Observe(enum.Enum):
    counters = 0
    timing = 1
    trace = 2

class Schedule:
    def set_device(self, name: str, /) -> None: ...
    def set_mode(self, name: str, /) -> None: ...

class RunOptions:
    def __init__(
        self, stops: Sequence[Stop], progress: int, on_checkpoint: int, after: int | None, resume: bytes | None
    ) -> None: ...

class Live:
    def push(self, pieces: Sequence[Any], stream: int | None) -> int: ...
    def has_room(self, items: int, /) -> bool: ...
    def skip(self, items: int, /) -> None: ...
    def set(self, which: Constant, value: bytes, /) -> int: ...
    def checkpoint(self) -> bytes: ...
    def suspend(self) -> bytes: ...
    def flush(self) -> None: ...
    def snapshot(self) -> None: ...
    def finish(self) -> Report: ...
    def report(self) -> Report: ...
    def close(self) -> None: ...

class Pipeline:
    def inputs(self) -> list[Port]: ...
    def outputs(self) -> list[Port]: ...
    def output_items(self, output: int, input_items: int, /) -> int: ...
    def input_items(self, inputs: Sequence[Any], /) -> int | None: ...
    def instantiate(self, inputs: Sequence[Wire], /) -> list[Wire]: ...
    def run(
        self, inputs: Sequence[Any], outputs: Sequence[Any], schedule: Schedule, options: RunOptions | None
    ) -> Report: ...
    def start(self, callback: int, schedule: Schedule, options: RunOptions | None) -> Live: ...
    def check(self, inputs: Sequence[Any], seed: int, tolerance: float, device: str | None) -> str: ...
    def explain(self, inputs: Sequence[Any], outputs: Sequence[Any], schedule: Schedule, /) -> Explanation: ...
    def explain_start(self, schedule: Schedule, /) -> Explanation: ...
    def set(self, which: Constant, value: bytes, /) -> None: ...
    def release(self) -> None: ...
    def fingerprint(self) -> int: ...
    def replace_fingerprint(self, value: int, lowering: int, /) -> None: ...
    def accept_changes(self, checkpoint: bytes, /) -> bytes: ...
    def without_conversions(self, made_by: Pipeline, checkpoint: bytes, /) -> bytes: ...

def pipeline(inputs: Sequence[Wire], outputs: Sequence[Wire], /) -> Pipeline: ...
def import_pipeline(capsule: object, /) -> Pipeline: ...
def inspect_checkpoint(checkpoint: bytes, /) -> tuple[int, list[int]]: ...
def origin_of_checkpoint(checkpoint: bytes, /) -> tuple[int, int, int]: ...
def order_streams(gpu: int, earlier: int, later: int, /) -> None: ...
