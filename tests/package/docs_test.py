"""The code that the README and the manual show is code that is built."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def squeeze(code):
    """Leaves out the includes and the white space."""
    return "".join(re.sub(r"^#include .*", "", code, flags=re.M).split())


class Docs(unittest.TestCase):
    def check_blocks(self, language, *patterns):
        files = [
            path for top in ("pipelines", "tests", "tools") for each in patterns for path in (ROOT / top).rglob(each)
        ]
        sources = [squeeze(path.read_text("utf-8")) for path in files]
        blocks = [
            (page.name, block)
            for page in PAGES
            for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), flags=re.M | re.S)
        ]
        self.assertTrue(blocks)
        for page, block in blocks:
            with self.subTest(page=page):
                if not any(squeeze(block) in source for source in sources):
                    self.fail(f"nothing builds this; see tests/package/snippets.cpp:\n{block}")

    def test_cpp_is_compiled(self):
        self.check_blocks("cpp", "*.cpp", "*.cu")

    def test_cmake_is_configured(self):
        self.check_blocks("cmake", "CMakeLists.txt")


if __name__ == "__main__":
    unittest.main()
