"""The code that the README and the manual show is code that is built, and their links lead somewhere."""

import re
import unittest
from pathlib import Path
from urllib.parse import unquote, urlsplit

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("CONTRIBUTING.md"), *sorted(ROOT.glob("docs/**/*.md"))]


def squeeze(code):
    """Leaves out the includes and the white space."""
    return "".join(re.sub(r"^#include .*", "", code, flags=re.M).split())


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text("utf-8"), flags=re.M | re.S)


def links(page):
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    return re.findall(r"\]\(([^)\s]+)\)", without_code)


def anchors(page):
    """Those that GitHub gives to the headings, where a repeated one gets a number."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), flags=re.M):
        found.append(re.sub(r"\]\(.*?\)|[^\w -]", "", heading.lower()).replace(" ", "-"))
    return {*found, *(f"{each}-{number}" for each in found for number in range(1, found.count(each)))}


class Docs(unittest.TestCase):
    def check_blocks(self, language, *patterns):
        files = [
            path for top in ("pipelines", "tests", "tools") for each in patterns for path in (ROOT / top).rglob(each)
        ]
        sources = [squeeze(path.read_text("utf-8")) for path in files]
        blocks = [
            (str(page.relative_to(ROOT)), block)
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

    def test_links_resolve(self):
        for page in PAGES:
            for link in links(page):
                parts = urlsplit(link)
                if parts.scheme:
                    continue
                with self.subTest(page=str(page.relative_to(ROOT)), link=link):
                    target = page.parent / unquote(parts.path) if parts.path else page
                    self.assertTrue(target.exists(), "there is no such file")
                    if parts.fragment and target.suffix == ".md":
                        self.assertIn(parts.fragment, anchors(target))


if __name__ == "__main__":
    unittest.main()
