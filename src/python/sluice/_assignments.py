"""Sees what a function's `parameter = ...` leaves in that variable, which its caller otherwise never learns."""

import dis
import inspect
import itertools
import sys
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any


def _assigned_in(code: CodeType) -> set[str]:
    """An operator such as += does not count, since it keeps an array."""
    names: set[str] = set()
    for before, step in itertools.pairwise(dis.get_instructions(code)):
        is_in_place = before.opname == "BINARY_OP" and before.argrepr.endswith("=")
        if step.opname.startswith(("STORE_FAST", "STORE_DEREF")) and not is_in_place:
            names.update(step.argval if isinstance(step.argval, tuple) else (step.argval,))
    return names


class Assignments:
    """Those that the code of `body` makes to the parameters at some positions."""

    def __init__(self, body: Callable[..., object], positions: range) -> None:
        self._code: CodeType | None = getattr(body, "__code__", None)
        self.names: dict[int, str] = {}
        if self._code is not None:
            parameters = self._code.co_varnames[inspect.ismethod(body) : self._code.co_argcount]
            assigned = _assigned_in(self._code)
            self.names = {at: name for at, name in enumerate(parameters) if at in positions and name in assigned}

    def call(self, function: Callable[..., object], arguments: Sequence[Any]) -> tuple[object, dict[str, Any]]:
        """Gives what the function returns, and with any `names` its variables at the end. A profiler hides those."""
        if not self.names or sys.getprofile() is not None:
            return function(*arguments), {}
        frames: list[FrameType] = []

        def keep(frame: FrameType, _event: str, _value: object) -> None:
            if frame.f_code is self._code:
                frames.append(frame)
                sys.setprofile(None)

        sys.setprofile(keep)
        try:
            return function(*arguments), dict(frames[0].f_locals) if frames else {}
        finally:
            sys.setprofile(None)
            frames.clear()  # The frame leads back to this one, and a cycle would keep the arguments.
