"""Writes docs/python/reference.md from the docstrings of the package that Python finds.

usage: PYTHONPATH=build/python python3 tools/python_reference.py
"""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

PAGE = Path(__file__).resolve().parents[1] / "docs/python/reference.md"
MODULES = ("sluice", "sluice.signal", "sluice.ndimage")
INTRODUCTION = """# Python reference

This page is made from the docstrings by `tools/python_reference.py`. [Python](../python.md) is the guide. The examples
assume `import numpy as np, sluice`."""


def wrapped(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False)


def listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def as_markdown(owner: object) -> str:
    """Its own docstring, with each example as a block of code."""
    text = inspect.cleandoc(owner.__doc__ or "")
    return re.sub(r"^>>> .*(?:\n.+)*", lambda example: f"```pycon\n{example[0]}\n```", text, flags=re.M)


def call_of(name: str, function: Any) -> str:
    """Without the annotations, whose spelling depends on NumPy's release."""
    parameters = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return name + re.sub(r"<class '([\w.]+)'>", r"\1", str(inspect.Signature(plain))).replace("numpy.", "np.")


def members_of(name: str, kind: type) -> Iterator[str]:
    """Those without a docstring are only named."""
    others = [key for key in inspect.get_annotations(kind) if not key.startswith("_")]
    for key, member in vars(kind).items():
        if key.startswith("_") and key != "__call__":
            continue
        is_method = inspect.isfunction(member)
        is_property = isinstance(member, property) and inspect.isfunction(member.fget)
        if (is_method or is_property) and member.__doc__:
            yield f"#### `{call_of(f'{name}.{key}', member) if is_method else f'{name}.{key}'}`"
            yield as_markdown(member)
        elif (shown := call_of(key, member) if is_method else f"{key}()" if callable(member) else key) not in others:
            others.append(shown)
    if others:
        yield wrapped(f"`{name}` has {listed(others)}.")


def section_of(module: ModuleType) -> Iterator[str]:
    yield f"## {module.__name__}"
    yield as_markdown(module)
    values: dict[str, list[str]] = {}
    for name in sorted(module.__all__):
        member = getattr(module, name)
        if isinstance(member, type):
            made_by_users = "__init__" in vars(member) and not member.__init__.__doc__  # type: ignore[misc]
            yield f"### `{call_of(name, member) if made_by_users else name}`"
            yield as_markdown(member)
            yield from members_of(name, member)
        elif inspect.isfunction(member):
            yield f"### `{call_of(name, member)}`"
            yield as_markdown(member)
        elif not isinstance(member, ModuleType):
            values.setdefault("Reducers" if callable(member) else "Types", []).append(name)
    for title, names in sorted(values.items()):
        yield f"### {title}"
        yield wrapped(f"{listed(names)}.")


def reference() -> str:
    parts = [part for name in MODULES for part in section_of(importlib.import_module(name)) if part]
    return "\n\n".join([INTRODUCTION, *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
