"""What the compilers say about a reducer, a predicate or a key of the wrong type."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

INCLUDE = sys.argv[1]
COMPILERS = [name for name in sys.argv[2:] if name]

START = """#include "sluice/flow/histogram.hpp"
#include "sluice/flow/keys.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/sluice.hpp"
using namespace sluice;
using cf = complex<float>;
struct add { SLUICE_FN float operator()(float a, float b) const { return a + b; } };
struct positive { SLUICE_FN bool operator()(float x) const { return x > 0; } };
struct no_finish { float identity() const; float lift(float) const; float combine(float, float) const; };
template <class T> sluice::signal<T> of();
"""

ERRORS = {
    "reduce(of<float>(), add{})": "a reducer needs",
    "scan(of<float>(), no_finish{})": "a reducer needs",
    "reduce_every(of<cf>(), 4, sum<float>{})": "the reducer's lift",
    "reduce_axis(of<cf>(), 0, argmax<float>{})": "the reducer's lift",
    "runs(of<float>(), add{}, sum<float>{})": "a predicate",
    "filter(of<cf>(), positive{})": "a predicate",
    "find(of<float>(), add{})": "a predicate",
    "emit<float>({}, positive{}, of<float>())": "emit calls",
    "histogram(of<cf>(), 4, 0, 1)": "a histogram counts",
    "reduce_by_key(of<float>(), of<float>(), sum<float>{}, {.keys = 4})": "keys are integers",
    "scan_by_key(of<int>(), of<cf>(), sum<float>{}, {.capacity = 4})": "the reducer's lift",
}

NARROWS = {
    "reduce(of<float>(), sum<int>{})": True,
    "scan(of<double>(), maximum<float>{})": True,
    "reduce_every(of<int>(), 4, minimum<unsigned>{})": True,
    "reduce_axis(of<long>(), 0, argmax<int>{})": True,
    "runs(of<float>(), positive{}, monoid{0, add{}})": True,
    "reduce_by_key(of<int>(), of<float>(), mean<int>{}, {.keys = 4})": True,
    "reduce(of<float>(), sum<float>{})": False,
    "reduce(of<float>(), mean<double>{})": False,
    "reduce(of<unsigned char>(), sum<int>{})": False,
    "reduce(of<int>(), mean<float>{})": False,
    "reduce(of<bool>(), sum<unsigned>{})": False,
    "reduce(of<cf>(), sum<cf>{})": False,
}


def diagnostics(compiler: str, calls: list[str]) -> str:
    """Each call is a line of its own after START. sluice's headers are system headers, as they are once installed."""
    with tempfile.TemporaryDirectory() as folder:
        is_nvcc = "nvcc" in Path(compiler).name
        source = Path(folder) / ("case.cu" if is_nvcc else "case.cpp")
        source.write_text(START + "".join(f"void f{n}() {{ outputs({call}); }}\n" for n, call in enumerate(calls)))
        command = [compiler, "-ptx" if is_nvcc else "-fsyntax-only", "-std=c++20", "-isystem", INCLUDE, str(source)]
        return subprocess.run(command, capture_output=True, text=True, cwd=folder, check=False).stderr


class Mistakes(unittest.TestCase):
    def test_each_mistake_gives_one_error(self) -> None:
        for compiler in COMPILERS:
            with self.subTest(compiler):
                errors = re.findall(r"error: (.*)", diagnostics(compiler, list(ERRORS)))
                self.assertEqual(len(errors), len(ERRORS), errors)
                for words in set(ERRORS.values()):
                    found = sum(f"sluice: {words}" in error for error in errors)
                    self.assertEqual(found, list(ERRORS.values()).count(words), words)

    def test_only_a_reducer_that_narrows_draws_a_warning(self) -> None:
        said = diagnostics(COMPILERS[0], list(NARROWS))
        self.assertNotIn("error", said)
        lines = {int(line) for line in re.findall(r"case.cpp:(\d+):\d+: warning: .*sluice: this reducer narrows", said)}
        first = START.count("\n") + 1
        self.assertEqual({call: first + n in lines for n, call in enumerate(NARROWS)}, NARROWS)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
