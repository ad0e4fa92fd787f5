"""Describes an argument of a stage, such as a function with all that it reads, in the same words in every process."""

import contextlib
import dis
import enum
import functools
import hashlib
import importlib.util
import inspect
import math
import numbers
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ._libraries import library_of
from ._source import lines_of, nested_code, source_of

DEEPEST = 50  # How far objects within objects are followed.
SMALL_BYTES = 1 << 20  # A larger array is read only when a checkpoint needs it.
MOST_STORED_BYTES = 1 << 28  # Of a larger one that is not in memory, such as an HDF5 dataset, only the shape counts.

_PLAIN = (type(None), type(...), str, bytes, numbers.Number, range, slice, enum.Enum)
_KERNEL_TEXTS = ("code", "operation", "map_expr", "reduce_expr", "post_map_expr", "preamble")  # Those of CuPy's.
# The objects of these packages keep track of work, and hold no settings.
_WITHOUT_SETTINGS = ("asyncio", "concurrent", "itertools", "logging", "multiprocessing", "numpy.random", "queue",
                     "random", "threading", "tqdm", "unittest", "weakref")  # fmt: skip
_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")
_UNUSED_METHODS = ("__repr__", "__str__", "__eq__", "__hash__", "__del__", "__replace__", "__annotate_func__")
_REFLECTION = {"vars", "getattr", "asdict", "astuple", "__dict__"}
_NAMING_STEPS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")


def joined(parts: Iterable[str]) -> str:
    return hashlib.sha256(repr(list(parts)).encode(errors="backslashreplace")).hexdigest()


def digest_of_array(array: Any) -> str:
    values = library_of(array).on_host(array)
    if values.dtype.names is not None:  # Without the padding.
        return joined(digest_of_array(values[name]) for name in values.dtype.names)
    if values.dtype.hasobject or values.dtype.char in "gG":
        return joined(repr(each) if isinstance(each, _PLAIN) else "" for each in values.flat)
    return hashlib.sha256(values.tobytes()).hexdigest()


def _is_array(given: object) -> bool:
    return hasattr(type(given), "__array__") and hasattr(type(given), "shape") or hasattr(type(given), "__dlpack__")


def _package_of(module_name: str | None) -> str:
    return (module_name or "").partition(".")[0]


def _is_installed(path: str) -> bool:
    return path.startswith(sysconfig.get_path("stdlib")) or "site-packages" in path or "dist-packages" in path


class Describer:
    """The user's code counts by its source and what it reads, and a library's by its name."""

    def __init__(self, root: object, sources: Mapping[str, list[str]]) -> None:
        self._root = root
        self._own_package = _package_of(root.__module__) if isinstance(root, FunctionType) else ""
        self._sources = sources
        self._read = {"__call__"}  # The attributes that any of the code reads.
        self._changed: set[tuple[object, str]] = set()  # Members that it changes: whose, or None if that is not known.
        self._seen: dict[int, tuple[object, str]] = {}
        self.large_arrays: list[Any] = []

    def run(self) -> str:
        """Code that is met late may read or change what was met early."""
        while True:
            known = len(self._read), len(self._changed)
            self._seen, self.large_arrays = {}, []
            description = self._describe(self._root, 0)
            if known == (len(self._read), len(self._changed)):
                return description

    def _describe(self, given: Any, depth: int) -> str:
        if isinstance(given, _PLAIN) and not isinstance(given, np.generic):
            return repr(given)
        if isinstance(given, np.dtype):
            return str(given)
        if id(given) not in self._seen and depth < DEEPEST:
            self._seen[id(given)] = (given, type(given).__name__)  # For one that holds itself, or cannot be read.
            with contextlib.suppress(Exception):
                self._seen[id(given)] = (given, joined(self._parts(given, depth + 1)))
        return self._seen.get(id(given), (given, "deep"))[1]

    def _each(self, given: Iterable[Any], depth: int) -> list[str]:
        return [repr(each) if type(each) in (int, float) else self._describe(each, depth) for each in tuple(given)]

    def _members(self, members: Iterable[tuple[Any, Any]], depth: int, mark: str = "", *whose: object) -> list[str]:
        """What the code changes is no constant."""
        return [
            f"{self._describe(name, depth)}={self._describe(value, depth)}"
            for name, value in tuple(members)
            if not isinstance(name, str) or all((each, mark + name) not in self._changed for each in (None, *whose))
        ]

    def _is_users(self, module_name: str | None) -> bool:
        package = _package_of(module_name)
        if package in ("sluice", "__main__", self._own_package) and package:
            return package != "sluice"
        if module_name not in sys.modules:
            return package not in sys.stdlib_module_names
        path = getattr(sys.modules[module_name], "__file__", None)
        return path is not None and not _is_installed(path)

    def _parts(self, given: Any, depth: int) -> list[str]:
        if isinstance(given, type):
            return self._class(given, depth, is_called=True)
        if _is_array(given):
            return self._array(given, depth)
        if isinstance(given, ModuleType):
            read = sorted(pair for pair in vars(given).items() if pair[0] in self._read)
            return self._members(read, depth, ".", id(given)) if self._is_users(given.__name__) else [given.__name__]
        if isinstance(given, FunctionType) and self._is_users(given.__globals__.get("__name__")):
            return self._function(given, depth)
        if isinstance(given, functools.partial):
            return self._each((given.func, given.args, given.keywords), depth)
        if isinstance(given, MethodType):
            return self._each((given.__func__, given.__self__), depth)
        if isinstance(given, staticmethod | classmethod | property | functools.cached_property):
            return self._each((getattr(given, name, None) for name in ("__func__", "fget", "func")), depth)
        if isinstance(given, BuiltinMethodType):
            return [given.__name__, self._describe(given.__self__, depth)]
        if self._is_users(type(given).__module__) or isinstance(given, Namespace | SimpleNamespace):
            return [*self._class(type(given), depth), *self._items(given, depth), *self._attributes(given, depth)]
        return self._items(given, depth) or self._of_library(given, depth)

    def _items(self, given: Any, depth: int) -> list[str]:
        if isinstance(given, Mapping):
            return ["mapping", *self._members(given.items(), depth, "[", id(given))]
        if isinstance(given, set | frozenset):
            return ["set", *sorted(self._each(given, depth))]
        return ["sequence", *self._each(given, depth)] if isinstance(given, tuple | list) else []

    def _array(self, given: Any, depth: int) -> list[str]:
        parts = [str(getattr(given, "dtype", "")), str(tuple(given.shape))]
        if isinstance(given, np.ma.MaskedArray):
            parts.append(self._describe(np.ma.getmaskarray(given), depth))
        size = math.prod(given.shape) * getattr(getattr(given, "dtype", None), "itemsize", 8)
        if size <= SMALL_BYTES:
            parts.append(digest_of_array(given))
        elif size <= MOST_STORED_BYTES or hasattr(given, "__dlpack__"):
            self.large_arrays.append(given)
        return parts

    def _function(self, function: FunctionType, depth: int) -> list[str]:
        code = function.__code__
        source = source_of(code, self._sources.get(code.co_filename) or lines_of(function))
        read: dict[str, Any] = {}
        for step in (step for each in nested_code(code) for step in dis.get_instructions(each)):
            if step.opname in _NAMING_STEPS or (step.opname == "LOAD_GLOBAL" and step.argval in _REFLECTION):
                self._read.add(step.argval)
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                read[step.argval] = function.__globals__[step.argval]
            elif step.opname == "IMPORT_NAME":
                read |= self._imported(step.argval)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It has not been assigned yet.
                read[name] = cell.cell_contents
        read.pop("__class__", None)
        parameters = reversed(code.co_varnames[: code.co_argcount])
        read |= dict(zip(parameters, reversed(function.__defaults__ or ()), strict=False)) | (
            function.__kwdefaults__ or {}
        )
        for root, *steps in source.changed if code.co_name not in _CONSTRUCTORS else ():
            whose = None if len(steps) != 1 else id(read.get(root)) if root else "self"
            self._changed.add((whose, steps[-1] if steps else root))
        return [source.text, *self._members(sorted(read.items()), depth)]

    @staticmethod
    def _imported(name: str) -> dict[str, ModuleType]:
        """A module of the user's that a function imports when it runs."""
        with contextlib.suppress(ImportError, ValueError):
            found = importlib.util.find_spec(_package_of(name))
            if found and found.has_location and not _is_installed(found.origin or ""):
                return {name: importlib.import_module(name)}
        return {}

    def _class(self, kind: type, depth: int, is_called: bool = False) -> list[str]:
        """The members that the code reads, and `forward` or `call`, which a library's base class calls."""
        own = [each for each in kind.__mro__ if self._is_users(each.__module__)]
        takes_all = self._has_library_base(kind)

        def is_used(name: str, member: object) -> bool:
            if not name.startswith("__"):
                return name in self._read or (takes_all and inspect.isfunction(member) and name in ("forward", "call"))
            return (
                inspect.isfunction(member) and name not in _UNUSED_METHODS and (is_called or name not in _CONSTRUCTORS)
            )

        used = (sorted(pair for pair in vars(each).items() if is_used(*pair)) for each in own)
        return [joined(self._members(each, depth, ".", "self", id(kind))) for each in used] or [kind.__name__]

    def _has_library_base(self, kind: type) -> bool:
        packages = (each.__module__ for each in kind.__mro__ if not self._is_users(each.__module__))
        return any(_package_of(each) not in sys.stdlib_module_names for each in packages)

    def _attributes(self, given: Any, depth: int) -> list[str]:
        """Only those that the code reads count, unless a library may read the others."""
        state = dict(getattr(given, "__dict__", {}))
        for kind in type(given).__mro__:
            state |= {
                name: getattr(given, name, None)
                for name, each in vars(kind).items()
                if inspect.ismemberdescriptor(each)
            }
        takes_all = self._read & _REFLECTION or self._has_library_base(type(given))
        cached = {name for name in state if isinstance(getattr(type(given), name, None), functools.cached_property)}
        names = (name for name in state if name in self._read or (takes_all and not name.startswith("__")))
        return self._members(
            ((name, state[name]) for name in sorted(set(names) - cached)), depth, ".", "self", id(given)
        )

    def _of_library(self, given: Any, depth: int) -> list[str]:
        """What pickling would store of it, or else only its type."""
        kind = type(given)
        if _package_of(kind.__module__) == "sluice" and hasattr(given, "_identity"):
            return [given._identity()]
        if _package_of(kind.__module__) == "cupy":
            return [str(getattr(given, name)) for name in _KERNEL_TEXTS if hasattr(given, name)]
        if callable(wrapped := inspect.getattr_static(given, "__wrapped__", None)):
            return self._each((wrapped, getattr(given, "registry", None)), depth)
        if inspect.isroutine(given) or isinstance(given, np.ufunc):
            return [getattr(given, "__name__", "")]
        stored: Any = ()
        if not kind.__module__.startswith((*_WITHOUT_SETTINGS, "sluice")):
            with contextlib.suppress(Exception):
                stored = [list(each) if isinstance(each, Iterator) else each for each in given.__reduce_ex__(4)[1:]]
        return [kind.__name__, *self._each(stored, depth)]
