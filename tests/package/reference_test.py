"""Every public name of the headers is in the reference.

A name at namespace scope, or a macro, must be written as code on a page that also names its header, or for one in
kernels/ a header that includes that. A member must be written as code in a section, from one heading to the next, that
also names its class. So `size` on one class does not vouch for that on another.
"""

import functools
import re
import sys
import unittest
from pathlib import Path
from typing import NamedTuple

try:
    from clang import cindex
except ImportError:
    print("skipped: this needs libclang's Python module (python3-clang-19)")
    sys.exit(77)

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "include"
PAGES = sorted(ROOT.glob("docs/reference/*.md"))

Kind = cindex.CursorKind
SCOPES = {Kind.STRUCT_DECL, Kind.CLASS_DECL, Kind.UNION_DECL, Kind.ENUM_DECL, Kind.CLASS_TEMPLATE}
SCOPES |= {Kind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION}
LEAVES = {Kind.FUNCTION_DECL, Kind.FUNCTION_TEMPLATE, Kind.CXX_METHOD, Kind.CONVERSION_FUNCTION, Kind.CONCEPT_DECL}
LEAVES |= {Kind.VAR_DECL, Kind.FIELD_DECL, Kind.ENUM_CONSTANT_DECL}
LEAVES |= {Kind.TYPEDEF_DECL, Kind.TYPE_ALIAS_DECL, Kind.TYPE_ALIAS_TEMPLATE_DECL}
HIDDEN = {cindex.AccessSpecifier.PRIVATE, cindex.AccessSpecifier.PROTECTED}

# The parser needs no more of other libraries than this, so the test does not depend on their being installed.
STAND_INS = {
    "/stand_ins/mpi.h": "using MPI_Comm = int;",
    "/stand_ins/nanobind/nanobind.h": "namespace nanobind { class module_; }",
}


class Name(NamedTuple):
    header: str
    owner: str  # The class or enumeration of a member, and otherwise empty.
    word: str


def parse_headers():
    headers = [path for path in sorted(INCLUDE.rglob("*.hpp")) if "detail" not in path.relative_to(INCLUDE).parts]
    unit = cindex.TranslationUnit.from_source(
        "all.cpp",
        ["-std=c++20", f"-I{INCLUDE}", "-I/stand_ins"],
        [("all.cpp", "".join(f'#include "{path}"\n' for path in headers)), *STAND_INS.items()],
        cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES | cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    errors = [str(each) for each in unit.diagnostics if each.severity >= cindex.Diagnostic.Error]
    if errors:
        raise RuntimeError("the headers do not parse:\n" + "\n".join(errors))
    return unit


def header_of(cursor):
    return Path(cursor.location.file.name).relative_to(INCLUDE).as_posix()


def needs_describing(cursor, owner):
    if cursor.kind in SCOPES:
        return cursor.is_definition()
    # Constructors go with their class, and assignments and deduction guides have no name to look up.
    return cursor.kind in LEAVES and cursor.spelling != "operator=" and cursor.spelling.split("<")[0] not in ("", owner)


def names_within(scope, owner=""):
    for each in scope.get_children():
        if each.access_specifier in HIDDEN:
            continue
        if each.kind == Kind.NAMESPACE:
            if each.spelling != "detail":
                yield from names_within(each)
        elif each.kind == Kind.FRIEND_DECL:
            # A friend that returns something from `detail` is how sluice's own code reaches into the class.
            if not any("detail::" in friend.result_type.spelling for friend in each.get_children()):
                yield from names_within(each, owner)
        elif needs_describing(each, owner):
            yield Name(header_of(each), owner, each.spelling.replace("sluice::", ""))
            if each.kind in SCOPES:
                yield from names_within(each, each.spelling)


def public_names():
    names = set()
    for each in parse_headers().cursor.get_children():
        if each.kind == Kind.NAMESPACE and each.spelling == "sluice":
            names.update(names_within(each))
        elif each.kind == Kind.MACRO_DEFINITION and each.spelling.startswith("SLUICE_"):
            names.add(Name(header_of(each), "", each.spelling))
    return {name for name in names if "/detail/" not in name.header and not name.word.startswith("SLUICE_DETAIL_")}


def code_by_section(page):
    """Leaves out the examples and the comments, since to use a name or a word is not to describe it."""
    text = re.sub(r"^```cpp\n.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    for section in re.split(r"^(?=#+ )", text, flags=re.M):
        pieces = re.findall(r"^```c\+\+\n(.*?)^```|`([^`\n]+)`", section, flags=re.M | re.S)
        yield re.sub(r"//.*", "", "\n".join(fenced or inline for fenced, inline in pieces))


def mentions(code, word):
    return word in code and re.search(rf"(?<![\w/])(?<!std::){re.escape(word)}(?!\w)", code) is not None


@functools.cache
def headers_for(header):
    if "/kernels/" not in header:
        return [header]
    includers = [path for path in INCLUDE.rglob("*.hpp") if f'"{header}"' in path.read_text("utf-8")]
    return [each for path in includers for each in headers_for(path.relative_to(INCLUDE).as_posix())]


def describes(sections, header, owner, word):
    if owner:
        return any(mentions(code, owner) and mentions(code, word) for code in sections)
    return any(f"<{each}>" in code for each in headers_for(header) for code in sections) and any(
        mentions(code, word) for code in sections
    )


class Reference(unittest.TestCase):
    def test_every_public_name_is_described(self):
        names = public_names()
        found = {(name.owner, name.word) for name in names}
        for known in [("", "map"), ("", "SLUICE_FN"), ("live", "push"), ("rate", "lead"), ("mode", "graph")]:
            self.assertIn(known, found, "the parser has missed a kind of name")

        pages = [list(code_by_section(page)) for page in PAGES]
        missing = [
            f"{header}: {owner}{'::' if owner else ''}{word}"
            for header, owner, word in sorted(names)
            if not any(describes(sections, header, owner, word) for sections in pages)
        ]
        if missing:
            self.fail("docs/reference/ does not describe these:\n" + "\n".join(missing))


if __name__ == "__main__":
    unittest.main()
