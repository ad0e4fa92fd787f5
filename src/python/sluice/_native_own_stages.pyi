import enum
from collections.abc import Sequence
from typing import Any

from ._native import Constant, Leftover, Pipeline, Port, Report, RunOptions, Schedule, Sink, Stop, Wire, Writer

# native/own_stages.cpp

class Edge(enum.Enum):
    zero = 0
    nearest = 1
    reflect = 2
    mirror = 3
    odd = 5

class StageOptions:
    name: str
    history: int
    ahead: int
    edge: Edge
    def set_state(self, first: bytes, /) -> None: ...
    def set_rate(self, outputs: int, group: int, rest: Leftover, /) -> None: ...
    def give_records(self, per_item: int, /) -> None: ...

def python_stage(
    callback: int,
    declared: StageOptions,
    operands: Sequence[Wire | Constant],
    outputs: Sequence[Port],
    clears_outputs: bool,
    /,
) -> list[Wire]: ...

# native/files.cpp

def invite_to_parts(whole: Writer, /) -> bytes: ...
def leave_part(part: Writer, /) -> bytes: ...
def take_over_part(whole: Writer, invitation: bytes, left: bytes, /) -> None: ...
def append(to: Sink, results: bytes, stop: Stop, /) -> None: ...

# native/runs.cpp

def items_to_split(what: Pipeline, inputs: Sequence[Any], outputs: Sequence[Any], /) -> int: ...
def items_before_range(what: Pipeline, /) -> int: ...
def split(what: Pipeline, items: int, ranges: int, /) -> list[tuple[int, int]]: ...
def run_range(
    what: Pipeline,
    start_and_stop: tuple[int, int],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    schedule: Schedule,
    options: RunOptions,
    /,
) -> tuple[Report, bytes]: ...
def join_ranges(
    what: Pipeline,
    results: Sequence[tuple[Report, bytes]],
    seconds: float,
    outputs: Sequence[Any],
    schedule: Schedule,
    options: RunOptions,
    /,
) -> Report: ...
