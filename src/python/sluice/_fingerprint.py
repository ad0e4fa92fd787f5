"""A number for a definition, which is the same in every process. Checkpoints store it, so it must not change."""

import dis
import enum
import functools
import hashlib
import inspect
import numbers
import re
import sys
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ._definition import Call, Defined, evaluate
from ._libraries import library_of
from ._signal import Parameter, Signal, constant_of
from ._source import lines_of, nested_code, source_of

DEEPEST = 50  # How far objects within objects are followed.

_PLAIN = (
    type(None),
    type(...),
    str,
    bytes,
    bytearray,
    numbers.Number,
    range,
    slice,
    enum.Enum,
    PurePath,
    date,
    timedelta,
    re.Pattern,
)
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")
_KERNEL_TEXTS = ("code", "operation", "map_expr", "reduce_expr", "post_map_expr", "preamble")  # Those of CuPy's.


def _package_of(module_name: str | None) -> str:
    return (module_name or "").partition(".")[0]


def _joined(parts: Iterable[str]) -> str:
    return hashlib.sha256(repr(list(parts)).encode(errors="backslashreplace")).hexdigest()


class _Describer:
    """Describes one argument. The user's code counts by its source and what it reads, a library's by its name."""

    def __init__(self, root: object, sources: Mapping[str, list[str]]) -> None:
        self._own_package = _package_of(getattr(root, "__module__", None)) if isinstance(root, FunctionType) else ""
        self._sources = sources
        self._changed: set[str] = set()  # What the functions change is no constant of theirs.
        self._attributes = {"__call__"}
        self._seen: dict[int, tuple[object, str]] = {}

    def describe(self, given: Any, depth: int = 0) -> str:
        if (
            isinstance(given, np.generic | np.ndarray)
            or hasattr(type(given), "__dlpack__")
            or hasattr(type(given), "to_numpy")
        ):
            return self._array(given, depth)
        if isinstance(given, _PLAIN):
            return repr(given)
        if isinstance(given, np.dtype):
            return str(given)
        if depth > DEEPEST:
            return "deep"
        if id(given) not in self._seen:
            self._seen[id(given)] = (given, "itself")
            self._seen[id(given)] = (given, _joined(self._parts(given, depth + 1)))
        return self._seen[id(given)][1]

    def _array(self, given: Any, depth: int) -> str:
        values = library_of(given).on_host(given)
        if values.dtype.hasobject:
            return self.describe(values.tolist(), depth + 1)
        return _joined(
            [
                str(getattr(given, "dtype", values.dtype)),
                str(tuple(given.shape)),
                hashlib.sha256(values.tobytes()).hexdigest(),
            ]
        )

    def _is_users(self, module_name: str | None) -> bool:
        package = _package_of(module_name)
        path = getattr(sys.modules.get(module_name or ""), "__file__", None)
        if package == "sluice" or package == "__main__" or (package and package == self._own_package):
            return package != "sluice"
        if path is None:
            return package not in sys.builtin_module_names and module_name not in sys.modules
        return not path.startswith(sysconfig.get_path("stdlib")) and not any(each in path for each in _LIBRARY_FOLDERS)

    def _members(self, members: Iterable[tuple[Any, Any]], depth: int, mark: str = "") -> list[str]:
        """Functions come first, since they say which of the others they change."""
        ordered = sorted(members, key=lambda member: not callable(member[1]))
        return sorted(
            f"{self.describe(name, depth)}={self.describe(value, depth)}"
            for name, value in ordered
            if not isinstance(name, str) or mark + name not in self._changed
        )

    def _parts(self, given: Any, depth: int) -> list[str]:
        if isinstance(given, tuple | list):
            return [self.describe(each, depth) for each in given]
        if isinstance(given, set | frozenset):
            return sorted(self.describe(each, depth) for each in tuple(given))
        if isinstance(given, dict):
            return self._members(given.items(), depth, "[")
        if isinstance(given, functools.partial):
            return [self.describe(each, depth) for each in (given.func, given.args, given.keywords)]
        if isinstance(given, MethodType):
            return [self.describe(given.__func__, depth), self.describe(given.__self__, depth)]
        if isinstance(given, ModuleType):
            read = [(name, each) for name, each in vars(given).items() if name in self._attributes]
            return self._members(read, depth, ".") if self._is_users(given.__name__) else [given.__name__]
        if isinstance(given, FunctionType) and self._is_users(given.__globals__.get("__name__")):
            return self._function(given, depth)
        if isinstance(given, type):
            return self._class(given, depth)
        if (wrapped := inspect.getattr_static(given, "__wrapped__", None)) is not None and callable(wrapped):
            return [self.describe(wrapped, depth)]
        if inspect.isroutine(given) or isinstance(given, np.ufunc):
            return [given.__name__]
        return [self.describe(type(given), depth), *self._state(given, depth)]

    def _function(self, function: FunctionType, depth: int) -> list[str]:
        code = function.__code__
        source = source_of(code, self._sources.get(code.co_filename) or lines_of(function))
        self._changed |= source.changed
        self._attributes.update(name for each in nested_code(code) for name in each.co_names)
        steps = (step for each in nested_code(code) for step in dis.get_instructions(each))
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        read = {name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if cell != type(cell)():  # It may not have been assigned yet.
                read[name] = cell.cell_contents
        defaults = zip(
            reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
        )
        read |= dict(defaults) | (function.__kwdefaults__ or {})
        return [source.text, *self._members(read.items(), depth)]

    def _class(self, given: type, depth: int) -> list[str]:
        if not self._is_users(given.__module__):
            return [given.__name__]
        members = [
            (name, getattr(each, "__func__", getattr(each, "fget", each)))
            for name, each in vars(given).items()
            if name == "__call__" or not name.startswith(("__", "_abc_"))
        ]
        called: set[str] = set()
        while reached := [pair for pair in members if pair[0] in self._attributes - called and callable(pair[1])]:
            called.update(name for name, _ in reached)
            self._members(reached, depth)
        changed = set(self._changed)
        described = self._members(members, depth, ".")
        self._changed = changed  # A method that is never called, such as a setter, changes nothing.
        return [*described, self.describe(given.__bases__, depth)]

    def _state(self, given: Any, depth: int) -> list[str]:
        """Objects of the standard library, such as locks, queues and files, hold no settings."""
        kind = type(given)
        package = _package_of(kind.__module__)
        if package == "sluice":
            return [given._identity()] if hasattr(given, "_identity") else []
        if package == "cupy":
            return [str(getattr(given, name)) for name in _KERNEL_TEXTS if hasattr(given, name)]
        if package in sys.stdlib_module_names and not self._is_users(kind.__module__):
            if kind is not SimpleNamespace and package != "argparse":
                return []
        slots = (
            name for each in kind.__mro__ for name, member in vars(each).items() if inspect.ismemberdescriptor(member)
        )
        state = {name: getattr(given, name, None) for name in slots} | dict(getattr(given, "__dict__", {}))
        return self._members(((name, each) for name, each in state.items() if not name.startswith("__")), depth, ".")


def _settings_of(call: Call) -> dict[str, Any]:
    """By their names, and without names of stages or what is at its default, so that a function can gain keywords."""
    signature = inspect.signature(call.function)
    settings = {}
    for name, given in signature.bind(*call.args, **call.kwargs).arguments.items():
        default = signature.parameters[name].default
        if name != "name" and (type(given) is not type(default) or given != default):
            settings[name] = np.dtype(given) if name == "dtype" else given
    return settings


def fingerprint(inputs: Sequence[Signal], outputs: Sequence[Signal], sources: Mapping[str, list[str]]) -> int:
    """`sources` has the lines that files had when their functions became stages."""
    leaves: dict[Defined, str] = {}

    def of_leaf(signal: Signal) -> str:
        if signal not in leaves:
            constant = constant_of(signal)
            is_table = constant is not None and not isinstance(signal, Parameter)
            which = hashlib.sha256(constant.values()).hexdigest() if constant and is_table else str(len(leaves))
            leaves[signal] = _joined([type(signal).__name__, which, str(signal.dtype), str(signal.shape)])
        return leaves[signal]

    def of_call(call: Call) -> list[str]:
        if call.function is Signal.named:
            return [call.args[0]]
        settings = sorted(_settings_of(call).items())
        described = (f"{name}={_Describer(given, sources).describe(given)}" for name, given in settings)
        own = _joined([call.function.__name__.strip("_"), *described])
        return [f"{own}:{index}" for index in range(call.results)]

    return int(_joined(evaluate([*inputs, *outputs], of_leaf, of_call))[:16], 16)
