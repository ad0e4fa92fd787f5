"""Runs the Python examples of the README, the manual and the docstrings, and type-checks the first two."""

import contextlib
import doctest
import importlib.util
import io
import os
import re
import runpy
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import sluice
from package_case import PackageCase, main

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = ROOT / "docs/python/reference.md"
PAGES = ["README.md", "docs/python.md", "docs/gaps.md", "docs/cookbook.md"]
PAGES += sorted(set(ROOT.glob("docs/python/*.md")) - {REFERENCE})


def examples_of(page):
    """Those that need a library that is missing are left out."""
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), flags=re.M | re.S)
    missing = [name for name in ("torch", "limiter") if not importlib.util.find_spec(name)]
    missing += [] if sluice.gpus() else ["cupy"]
    return [block for block in blocks if not any(f"import {name}\n" in block for name in missing)]


class Manual(PackageCase):
    def setUp(self):
        super().setUp()
        self.enterContext(contextlib.chdir(self.folder))

    def test_the_pages_run(self):
        for page in PAGES:
            blocks, names = examples_of(page), {"__name__": "__main__"}
            self.assertTrue(blocks, page)
            for block in blocks:
                with self.subTest(block), contextlib.redirect_stdout(io.StringIO()):
                    exec(block, names)

    def test_the_docstrings_are_true(self):
        runner = doctest.DocTestRunner()
        modules = (sluice, sluice.signal, sluice.ndimage)
        for name, value in ((name, getattr(each, name)) for each in modules for name in getattr(each, "__all__", ())):
            if not isinstance(value, type | types.FunctionType):
                continue
            self.assertTrue(value.__doc__, name)
            for test in doctest.DocTestFinder().find(value, name, False, {"np": np, "sluice": sluice}):
                runner.run(test)
        runner.run(doctest.DocTestParser().get_doctest(sluice.__doc__, {}, "sluice", None, 0))
        self.assertEqual(runner.failures, 0)
        self.assertGreater(runner.tries, 50)

    def test_the_reference_is_made_from_these_docstrings(self):
        made = runpy.run_path(str(ROOT / "tools/python_reference.py"))["reference"]()
        self.assertEqual(REFERENCE.read_text("utf-8"), made, "run tools/python_reference.py")

    def test_mypy_accepts_the_manual_and_finds_mistakes(self):
        if not importlib.util.find_spec("mypy"):
            self.skipTest("mypy is not installed")
        mistakes = ["sluice.frames(x, 4, overlap='2')", "chain.run(A, B, D, chunk=1.5)", "chain.report.item"]
        lines = "".join(examples_of("docs/python.md")).splitlines()
        Path("manual.py").write_text("\n".join(lines + mistakes))
        for name in "data", "executors", "own-stages":
            Path(f"page_{name[:3]}.py").write_text("".join(examples_of(f"docs/python/{name}.md")))
        command = [sys.executable, "-m", "mypy", "--check-untyped-defs", "--ignore-missing-imports", "."]
        checked = subprocess.run([*command, f"--cache-dir={os.devnull}"], capture_output=True, text=True, check=False)
        found = set(re.findall(r"^(\S+:\d+): error", checked.stdout, flags=re.M))
        self.assertEqual(found, {f"manual.py:{len(lines) + 1 + k}" for k in range(len(mistakes))}, checked.stdout)


if __name__ == "__main__":
    main()
