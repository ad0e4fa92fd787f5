"""Maps against NumPy."""

import operator
from fractions import Fraction

import numpy as np
import sluice
from package_case import DEVICE, INTEGERS, NUMBERS, ON_GPU, REALS, PackageCase, main

EXACT = """add subtract multiply divide floor_divide remainder fmod less less_equal greater greater_equal equal
    not_equal minimum maximum fmin fmax bitwise_and bitwise_or bitwise_xor left_shift right_shift logical_and
    logical_or logical_xor copysign negative positive absolute fabs sign square invert logical_not conjugate floor ceil
    trunc rint sqrt isnan isinf isfinite signbit""".split()
ROUNDED = """exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh
    arctanh arctan2 hypot power""".split()
COMPLEX_EXACT = "add subtract divide equal not_equal negative conjugate isnan isinf isfinite logical_and".split()
SPECIAL = [0.0, -0.0, 1, -1, 2, 0.5, -2.5, 3.5, np.inf, -np.inf, np.nan, 1e-7, 6e4, 1e-40]


def by_numpy(functions, *arrays):
    """The results of those that NumPy has for these types."""
    results = {}
    for name, function in functions.items():
        try:
            with np.errstate(all="ignore"):
                results[name] = function(*arrays)
        except (TypeError, OverflowError):
            pass
    return results


def ufuncs(names):
    return {name: lambda a, b, f=f: f(*(a, b)[: f.nin]) for name, f in vars(np).items() if name in names}


class ArithmeticCase(PackageCase):
    def awkward(self, dtype):
        """Two arrays with every pair of special values, and then random ones."""
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            wanted = [0, 1, 2, 7, 8, 31, 32, 63, 64, -1, -2, -7, limits.min, limits.max]
            special = np.array([each for each in wanted if limits.min <= each <= limits.max], dtype)
        else:
            special = np.array(SPECIAL).astype(dtype)
        pair = [np.concatenate([each.ravel(), self.values(dtype, 1500)]) for each in np.meshgrid(special, special)]
        if dtype.kind == "c":
            for each in pair:
                each.imag[: special.size**2] = self.random.choice(special.real, special.size**2)
        return pair

    def assert_as_numpy(self, functions, *arrays, ulps=0):
        """All the functions go into one kernel, as the fields of a record."""
        expected = by_numpy(functions, *arrays)
        self.assertTrue(expected)
        for found in self.results(
            lambda *x: sluice.record(**{name: functions[name](*x) for name in expected}), *arrays
        ):
            for name, wanted in expected.items():
                what = f"{name} of {[str(each.dtype) for each in arrays[:2]]}"
                self.assertEqual(found[name].dtype, wanted.dtype, what)
                if ulps and wanted.dtype.kind in "fc":
                    limits = np.finfo(wanted.dtype)
                    np.testing.assert_allclose(found[name], wanted, ulps * limits.eps, limits.tiny, err_msg=what)
                    continue
                np.testing.assert_array_equal(found[name], wanted, err_msg=what)
                if wanted.dtype.kind == "f" and name not in ("minimum", "maximum", "fmin", "fmax", "clip"):
                    zeros = wanted == 0  # Of two zeros, NumPy's choice depends on the CPU.
                    np.testing.assert_array_equal(np.signbit(found[name][zeros]), np.signbit(wanted[zeros]), what)


class Ufuncs(ArithmeticCase):
    def test_division_by_a_constant(self):
        for dtype in INTEGERS[:: 3 if ON_GPU else 1]:
            most = min(np.iinfo(dtype).max, 2**31)
            divisors = [1, 2, 7, most - 1, most, *map(int, self.random.integers(3, most, 5))]
            a = np.concatenate([self.awkward(dtype)[0], np.arange(-(2**15), 2**15).astype(dtype)])

            def divided(x, divisors=divisors):
                return [each for divisor in divisors for each in (x // divisor, x % divisor)]

            self.assert_gives(divided(a), divided, a)

    def test_exact_functions_have_numpys_types_and_bits(self):
        for dtype in REALS:
            self.assert_as_numpy(ufuncs(EXACT), *self.awkward(dtype))

    def test_library_functions_are_within_a_few_ulps(self):
        for dtype in map(np.dtype, ("f2", "f4", "f8")):
            self.assert_as_numpy(ufuncs(ROUNDED), *self.awkward(dtype), ulps=6)
        self.assert_as_numpy(ufuncs(["log", "arctan2"]), *self.awkward(np.dtype("i2")), ulps=6)

    def test_powers(self):
        for dtype in map(np.dtype, ("u1", "i4", "i8")):
            base, exponent = self.awkward(dtype)
            self.assert_as_numpy({"power": operator.pow, "cube": lambda a, _: a**3}, base, exponent & 0x7F)
        exponents = {f"to {each}": lambda a, b, n=each: a**n for each in (2, 0.5, -1, 1, 0)}
        self.assert_as_numpy(exponents, *self.awkward(np.dtype("f4")))
        with self.assertRaisesRegex(ValueError, "negative integer powers"):
            sluice.input("x", np.int32) ** -1

    def test_complex_numbers(self):
        fused = {**ufuncs(["multiply", "square", "absolute"]), "scaled": lambda a, b: a * b.real}
        # NumPy rounds these differently on a CPU that has no FMA.
        third = np.full(64, complex(1 + 2**-12, 1), np.complex64)
        numpy_fuses = (third * third).real[0] == 2**-11 + 2**-24
        smooth = {**ufuncs(["exp", "sqrt"]), "angle": lambda a, _: np.angle(a), "log": lambda a, _: np.log(a + 9)}
        powers = {"power": operator.pow, **{f"to {n}": lambda a, _, n=n: a**n for n in (0, 2, 5, -2, 0.3)}}
        for dtype in map(np.dtype, ("c8", "c16")):
            self.assert_as_numpy(ufuncs(COMPLEX_EXACT), *self.awkward(dtype))
            ordinary = self.values(dtype, 2, 1000)
            self.assert_as_numpy(
                fused, *(self.awkward(dtype) if numpy_fuses else ordinary), ulps=0 if numpy_fuses else 4
            )
            self.assert_as_numpy(smooth | powers, *ordinary, ulps=40)

    def test_complex_logarithms_near_the_unit_circle(self):
        turns = np.exp(1j * self.random.uniform(-np.pi, np.pi, 2000))
        near = turns * (1 + self.random.normal(size=2000) * 10 ** self.random.uniform(-9, -0.5, 2000))
        for dtype in ("c8", "c16"):
            values = near.astype(dtype)
            # The square of the magnitude, exactly.
            excess = [Fraction(float(z.real)) ** 2 + Fraction(float(z.imag)) ** 2 - 1 for z in values]
            expected = (np.log1p(np.array(excess, float)) / 2).astype(values.real.dtype)
            for found in self.results(np.log, values):
                np.testing.assert_array_max_ulp(found.real, expected, 8)


class Types(ArithmeticCase):
    def test_mixed_types_promote_as_in_numpy(self):
        arrays = [self.values(dtype, 500) for dtype in NUMBERS]
        for first in range(len(NUMBERS)):
            functions = {
                f"{f.__name__} {NUMBERS[second]}": lambda *x, f=f, a=first, b=second: f(x[a], x[b])
                for second in range(len(NUMBERS))
                for f in (operator.sub, operator.eq, operator.lt, operator.ge, operator.xor)
                if f in (operator.sub, operator.eq) or max(first, second) < len(REALS)
            }
            self.assert_as_numpy(functions, *arrays)

    def test_python_numbers_are_weak_and_numpys_are_not(self):
        numbers = [True, 3, -1, 300, 2**63, 0.1, 1j, np.float32(0.1), np.int64(5), np.array(2, np.uint8)]
        for dtype in map(np.dtype, ("?", "u1", "i4", "u8", "f2", "f4")):
            functions = {
                f"{f.__name__} {number!r} {flip}": lambda x, f=f, n=number, flip=flip: f(n, x) if flip else f(x, n)
                for number in numbers
                for f, flip in ((operator.add, False), (operator.truediv, True), (operator.gt, False))
                if (number != 1j or f is operator.add) and (number, dtype) != (2**63, bool)
            }
            with np.errstate(over="ignore"):
                self.assert_as_numpy(functions, self.values(dtype, 300))
        with self.assertRaises(OverflowError):
            sluice.input("x", np.uint8) + 300

    def test_conversions(self):
        for dtype in NUMBERS:
            values = self.values(dtype, 500)
            if dtype.kind in "fc":
                values = abs(values * 20).astype(dtype) if dtype.kind == "f" else values
            targets = [to for to in NUMBERS if dtype.kind != "c" or to.kind in "bc"]
            self.assert_as_numpy({str(to): lambda x, to=to: x.astype(to) for to in targets}, values)
        large = np.array([-3.9, 2**31, 2**32 - 256, 2**40, -(2**62)])
        self.assert_gives(large.astype("i8"), lambda x: x.astype("i8"), large)
        unsigned = np.array([2.0**63, 2**64 - 2048, 7.5])
        self.assert_gives(unsigned.astype("u8"), lambda x: x.astype("u8"), unsigned)

    def test_any_byte_but_zero_is_true(self):
        flags = np.uint8([0, 1, 2, 255]).view(bool)
        self.assert_gives(np.int8([0, 1, 1, 1]), lambda x: x.astype("i1"), flags)

    def test_iq_samples_count_as_complex(self):
        parts = self.values("i2", 700, 2)
        expected = parts.astype("f4").view("c8")[:, 0]
        self.assert_gives([expected + 1, parts[:, 1]], lambda x: [x + 1, x.imag], parts.view(sluice.ci16)[:, 0])

    def test_fields_of_packed_records(self):
        rows = np.zeros(900, [("flag", "u1"), ("z", "c8"), ("inner", [("n", "i2"), ("v", "f8")])])
        rows["z"], rows["inner"]["n"] = self.values("c8", 900), self.values("i2", 900)
        self.assert_gives(rows["z"].imag + rows["inner"]["n"], lambda x: x["z"].imag + x["inner"]["n"], rows)


class Expressions(ArithmeticCase):
    def test_where_and_clip(self):
        functions = {
            "where": lambda a, b: np.where(a > b, a, 2),
            "widened": lambda a, b: np.where(a, 0.5, b),
            "clip": lambda a, b: np.clip(a, -1, 100),
        }
        for dtype in (*INTEGERS[::3], np.dtype("f4")):
            self.assert_as_numpy(functions, *self.awkward(dtype))

    def test_a_product_and_a_sum_are_rounded_separately(self):
        a, b, c = self.values("f4", 3, 5000)
        self.assert_gives(a * b + c, lambda a, b, c: a * b + c, a, b, c)

    def test_random_shapes_broadcast(self):
        for _ in range(12):
            whole = self.random.integers(1, 7, self.random.integers(0, 5))
            whole[-1:] *= self.random.choice([1, 200])
            shapes = [
                tuple(np.where(self.random.random(len(whole)) < 0.4, 1, whole)[self.random.integers(len(whole) + 1) :])
                for _ in range(3)
            ]
            a, b, table = (
                self.values("i2", 9, *shapes[0]),
                self.values("c8", 9, *shapes[1]),
                self.values("f8", *shapes[2]),
            )
            expected = np.stack([one + other - table for one, other in zip(a, b, strict=True)])
            self.assert_gives(expected, lambda a, b, table=table: a + b - table, a, b)

    def test_positions(self):
        rows = self.values("i8", 3000, 3)
        positions = np.arange(3000)
        expected = [rows + positions[:, None], positions]
        self.assert_gives(expected, lambda x: [x + sluice.position(x), sluice.position(x)], rows)

    def test_a_long_chain_is_one_kernel(self):
        def chain(x):
            for step in range(1500):
                x = x * 3 + step
            return x

        values = self.values("u4", 2000)
        self.assert_gives(chain(values), chain, values)

    def test_named_ends_fusion(self):
        a, b = sluice.input("a", "f4"), sluice.input("b", "f4")
        for middle, kernels in ((a + b, 1), ((a + b).named("C"), 2)):
            pipeline = sluice.Pipeline([a, b], [middle * 2])
            self.assert_same(pipeline.run(*np.ones((2, 9), "f4"), device=DEVICE, observe="timing"), np.full(9, 4, "f4"))
            self.assertEqual([part.kind for part in pipeline.report.parts].count("stage"), kernels)

    def test_no_value_under_a_mask_is_used(self):
        x, masked = sluice.input("x", float, 3), np.ma.array([1, 9e36, 3], mask=[0, 1, 0])
        gain = sluice.parameter(np.ones(3))
        for use in (
            lambda: x + masked,
            lambda: x * np.ma.masked,
            lambda: np.where(x > 0, x, [masked]),
            lambda: sluice.table(masked),
            lambda: sluice.fir(x, masked),
            lambda: sluice.stage(print, x, state=masked),
            lambda: sluice.Pipeline([x], [x * gain]).set(gain, masked),
        ):
            self.assertRaisesRegex(TypeError, "mask", use)
        self.assert_gives([[2.0, 3]], lambda y: y + np.ma.array([1, 2], mask=False), np.ones((1, 2)))

    def test_mistakes_are_refused_by_name(self):
        x, z = sluice.input("x", "f4", 3), sluice.input("z", "c8", 2)
        for kind, message, mistake in (
            (ValueError, r"'x' of shape \(3,\) and 'z' of shape \(2,\)", lambda: x + z),
            (TypeError, "bitwise_and", lambda: x & x),
            (TypeError, "np.less does not take signals of complex64", lambda: z < 1),
            (TypeError, "'z' is complex", lambda: z.astype("f4")),
            (TypeError, "not true or false", lambda: 0 < x < 1),
            (TypeError, "np.sort does not take signals", lambda: np.sort(x)),
            (TypeError, "np.nextafter does not take signals", lambda: np.nextafter(x, x)),
            (TypeError, "cannot hold <U1", lambda: x + "a"),
            (TypeError, "cannot hold >f4", lambda: sluice.input("x", ">f4")),
            (ValueError, "a dimension is 0", lambda: sluice.input("x", "f4", 0)),
            (ValueError, "depends on no input", lambda: sluice.Pipeline([x], [sluice.table([1]) + 1])),
            (ValueError, "not among the pipeline's inputs", lambda: sluice.Pipeline([x], [z + 1])),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                mistake()


if __name__ == "__main__":
    main()
