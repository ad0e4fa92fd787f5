"""What the source of a Python function says, without its comments, its layout and its name."""

import ast
import copy
import dis
import functools
import linecache
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_CHANGING_METHODS = re.compile(r"add|append(left)?|clear|extend|fill|insert|pop(left)?|setdefault|update|.*_")


class Source(NamedTuple):
    text: str
    # What it assigns to or changes in place, and outlasts it. Each is a variable, and the `.attribute` and `[key` steps
    # from there. A method's own object is called "".
    changed: frozenset[tuple[str, ...]]


def lines_of(function: FunctionType) -> list[str]:
    """Of the function's file, as that is now. There are none for code from `exec` or standard input."""
    name = function.__code__.co_filename
    if name == "<string>" and sys.argv[:1] == ["-c"]:
        return [sys.orig_argv[-len(sys.argv)]]
    linecache.checkcache(name)
    return linecache.getlines(name, function.__globals__)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from nested_code(each)


@functools.lru_cache(maxsize=16)
def _definitions_in(text: str) -> list[Definition]:
    """Those that lie within others come later."""
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, Definition)]
    except SyntaxError:
        return []


def _is_source_of(node: Definition, code: CodeType) -> bool:
    if isinstance(node, ast.Lambda) != (code.co_name == "<lambda>"):
        return False
    if not isinstance(node, ast.Lambda):
        return node.name == code.co_name and (*node.decorator_list, node)[0].lineno == code.co_firstlineno
    body = node.body
    first, last = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = (((line, start), (end_line, end)) for line, end_line, start, end in code.co_positions() if end)
    return node.lineno == code.co_firstlineno and all(first <= start and end <= last for start, end in spans)


def _path_to(target: ast.expr) -> tuple[str, ...]:
    steps: tuple[str, ...] = ()
    while isinstance(target, ast.Subscript | ast.Attribute):
        if isinstance(target, ast.Attribute):
            steps = (f".{target.attr}", *steps)
        elif isinstance(target.slice, ast.Constant) and isinstance(target.slice.value, str):
            steps = (f"[{target.slice.value}", *steps)
        target = target.value
    return (target.id, *steps) if isinstance(target, ast.Name) else ()


def _changed_by(node: Definition, code: CodeType) -> frozenset[tuple[str, ...]]:
    defaults = len(node.args.defaults)
    given_once = [each.arg for each in node.args.args[len(node.args.args) - defaults :] + node.args.kwonlyargs]
    local = {name for each in nested_code(code) for name in (*each.co_varnames, *each.co_cellvars)} - {*given_once}
    is_method = code.co_qualname.split(".")[-2:-1] not in ([], ["<locals>"])
    own = code.co_varnames[0] if is_method and code.co_argcount else None
    targets: list[ast.expr] = []
    for each in ast.walk(node):
        if isinstance(each, ast.Name | ast.Attribute | ast.Subscript) and not isinstance(each.ctx, ast.Load):
            if not isinstance(each, ast.Name) or each.id not in given_once:
                targets.append(each)
        elif isinstance(each, ast.keyword) and each.arg == "out":
            targets.append(each.value)
        elif isinstance(each, ast.Expr) and isinstance(each.value, ast.Call):
            method = each.value.func  # PyTorch ends the names of those that work in place with an underscore.
            if isinstance(method, ast.Attribute) and _CHANGING_METHODS.fullmatch(method.attr):
                targets.append(method.value)
    paths = [path for path in map(_path_to, targets) if path and (path[0] == own or path[0] not in local)]
    return frozenset(("" if root == own else root, *steps) for root, *steps in paths)


def _outline(code: CodeType) -> str:
    """The names, the constants and the operators, which are all that is left of a source that is gone."""
    words: list[object] = []
    for each in nested_code(code):
        constants = (sorted(map(repr, one)) if isinstance(one, frozenset) else one for one in each.co_consts)
        words += [*each.co_names, *(one for one in constants if not isinstance(one, CodeType))]
        steps = (step.argrepr for step in dis.get_instructions(each) if step.opname in ("BINARY_OP", "COMPARE_OP"))
        words += re.findall(r"[-+*/%@&|^<>=!]+", " ".join(steps))
    return repr(words)


def source_of(code: CodeType, lines: list[str]) -> Source:
    found = [node for node in _definitions_in("".join(lines)) if _is_source_of(node, code)]
    if not found:
        return Source(_outline(code), frozenset())
    node = copy.copy(found[-1])
    if not isinstance(node, ast.Lambda):
        node.name, node.decorator_list = "function", []
        node.body = node.body[ast.get_docstring(node) is not None :]
    return Source(ast.unparse(node), _changed_by(node, code))
