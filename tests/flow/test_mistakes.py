"""What must not compile, and what must not contract, with the real compilers."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CXX, NVCC, INCLUDE = sys.argv[1:4]


def compile_text(command, suffix, text):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / f"case.{suffix}"
        source.write_text('#include "sluice/sluice.hpp"\nusing namespace sluice;\n' + text)
        arguments = [*command, "-std=c++20", "-I", INCLUDE, str(source)]
        return subprocess.run(arguments, capture_output=True, text=True, cwd=folder, check=False)


class Mistakes(unittest.TestCase):
    def test_mismatched_types_get_a_short_message(self):
        done = compile_text(
            [CXX, "-fsyntax-only"],
            "cpp",
            """
            void wrong(pipeline<in<float>, out<float>> p, std::vector<int> ints, std::vector<float> floats) {
              p.run({ints}, {floats});
              auto x = input<float>("x");
              pipeline<in<float>, out<int>> q{inputs(x), outputs(x + x)};
              sluice::signal<double> y = x * x;
            }
            """,
        )
        self.assertNotEqual(done.returncode, 0)
        for words in ("this array's values are not", "the outputs are not", "the expression's values are not"):
            self.assertIn("sluice: " + words, done.stderr)

    def test_a_host_only_call_in_a_stage_is_an_error(self):
        done = compile_text(
            [NVCC, "-ptx"],
            "cu",
            """
            #include <complex>
            struct square {
              SLUICE_FN float operator()(float x) const { return std::norm(std::complex<float>(x) * x); }
            };
            sluice::signal<float> wrong() { return map(square{}, input<float>("x")); }
            """,
        )
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stderr, r"error.*calling a (constexpr )?__host__ function")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
