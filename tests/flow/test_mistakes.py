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


PREAMBLE = """
#include "sluice/flow/gather.hpp"
#include "sluice/flow/stencil.hpp"
#include "sluice/flow/unpack.hpp"
struct of_two { SLUICE_FN float operator()(float a, float b) const { return a + b; } };
struct of_ints { SLUICE_FN double operator()(recent<int> last) const { return last[0]; } };
struct not_const { SLUICE_FN float operator()(float a) { return a; } };
struct no_result { SLUICE_FN void operator()(float) const {} };
struct on_cpu { void operator()(const context&, std::span<const float>, std::span<float>) const {} };
struct for_doubles { void operator()(const context&, device_span<const double>, device_span<float>) const {} };
struct writes_input { void operator()(const context&, device_span<float>, device_span<float>) const {} };
struct one_short { void operator()(const context&, device_span<float>) const {} };
struct changes { void operator()(const context&, device_span<const float>, device_span<float>) {} };
"""

# What is written, the type that its author meant it to have, and the words of its one error.
MISTAKES = [
    ("map(of_two{}, x)", "float", "the function cannot be called"),
    ("map(not_const{}, x * 2)", "float", "the function cannot be called"),
    ("map(no_result{}, x)", "float", "the function cannot be called"),
    ("map([] SLUICE_FN(float a, int b) { return b + int(a); }, x)", "int", "the function cannot be called"),
    ("map(of_two{}, x, array)", "float", "a map reads signals, tables and parameters"),
    ("map(of_two{}, x, 2.0F)", "float", "a map reads signals, tables and parameters"),
    ("x * array", "float", "an array joins arithmetic"),
    ("x - table(array)", "float", "an array joins arithmetic"),
    ("fir(x, array)", "float", "wrap the taps"),
    ("resample(x, array, 2, 3)", "float", "wrap the taps"),
    ("frames(x, array)", "float", "wrap the taper"),
    ("window(8, of_ints{}, x)", "double", "a window's function"),
    ("window({.history = 1, .ahead = 1}, of_two{}, x)", "float", "a window's function"),
    ("stencil({3}, of_two{}, x)", "float", "a stencil's function"),
    ("gather<int>({}, of_two{}, x)", "int", "a gather's function"),
    ("gather<int>({}, of_two{}, x, array)", "int", "operands are signals, tables and parameters"),
    ("unpack<4>(x)", "std::uint8_t", "unpack turns a signal of bytes"),
    ("custom({}, on_cpu{}, x)", "float", "name the types of the stage's outputs"),
    ("custom<int>({}, on_cpu{}, x)", "int", "a stage is called, as const"),
    ("custom<float>({}, on_cpu{}, x, array)", "float", "operands are signals, tables and parameters"),
    ("update({}, on_cpu{}, x)", "float", "an update is called, as const"),
    *[
        (f"custom<float>({{}}, twins{{{overload}{{}}, on_cpu{{}}}}, x)", "float", "the stage's GPU overload")
        for overload in ("for_doubles", "writes_input", "one_short", "changes")
    ],
    ("sluice::signal<double>(x * x)", "double", "the expression's values are not"),
]


class Mistakes(unittest.TestCase):
    def test_each_mistake_gives_one_short_error(self):
        text = PREAMBLE + "".join(
            f"""
            void wrong_{index}(std::vector<float> array, std::vector<{meant}> results) {{
              const auto x = input<float>("x");
              const auto y = {written};
              pipeline{{inputs(x), outputs(y + y)}}.run({{array}}, {{results}});
            }}"""
            for index, (written, meant, _) in enumerate(MISTAKES)
        )
        for command, suffix in (([CXX, "-fsyntax-only"], "cpp"), ([NVCC, "-ptx", "--extended-lambda"], "cu")):
            with self.subTest(suffix):
                lines = compile_text(command, suffix, text).stderr.splitlines()
                errors = [line.partition("sluice: ")[2] or line for line in lines if ": error" in line]
                unmatched = [words for _, _, words in MISTAKES]
                for error in errors:
                    matches = [words for words in unmatched if error.startswith(words)]
                    self.assertTrue(matches, error)
                    unmatched.remove(matches[0])
                self.assertEqual(unmatched, [])
                self.assertLessEqual(len(lines), 8 * len(MISTAKES))

    def test_mismatched_types_get_a_short_message(self):
        done = compile_text(
            [CXX, "-fsyntax-only"],
            "cpp",
            """
            void wrong(pipeline<in<float>, out<float>> p, std::vector<int> ints, std::vector<float> floats) {
              p.run({ints}, {floats});
              auto x = input<float>("x");
              pipeline<in<float>, out<int>> q{inputs(x), outputs(x + x)};
            }
            """,
        )
        self.assertNotEqual(done.returncode, 0)
        for words in ("this array's values are not", "the outputs are not"):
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
