"""Random expressions and views before each stage, against NumPy. Each takes one stage, and no more."""

import ast
import graphlib
from pathlib import Path

import numpy as np
import sluice
from package_case import DEVICES, ON_GPU, REALS, PackageCase, main

ROUNDS = 2 if ON_GPU else 12
SHAPES = [(), (3,), (6, 2), (5, 264), (2, 3, 4), (2, 2, 3, 5)]
ITEMS = 150


def groups(values, size):
    return values[: len(values) // size * size].reshape(-1, size, *values.shape[1:])


def dense_totals(keys, values):
    return np.stack([values[keys == key].max(0) for key in range(3)])


def framed(values, size, hop):
    return np.lib.stride_tricks.sliding_window_view(values, size, 0)[::hop]


def stages_of(pipeline, *arrays):
    pipeline.run(*arrays, device="simulated", mode="streams", observe="timing")
    names = [each.name for each in pipeline.report.parts if each.kind == "stage"]
    return [name for name in names if not name.startswith(("copy ", "history of ", "gather "))]


# A stage, and what NumPy makes of the whole arrays.
STAGES = {
    "map": (lambda x, _: x.named("stored"), lambda v, _: v),
    "sum": (lambda x, _: sluice.sum(x), lambda v, _: v.sum(0)),
    "min": (lambda x, _: sluice.min(x), lambda v, _: v.min(0)),
    "every": (lambda x, _: sluice.reduce_every(x, 50, sluice.max), lambda v, _: groups(v, 50).max(1)),
    "axis": (lambda x, _: sluice.reduce_axis(x[None], 0, sluice.max), lambda v, _: v),
    "scan": (lambda x, _: sluice.scan(x, sluice.min), lambda v, _: np.minimum.accumulate(v)),
    "filter": (lambda x, _: x[x > 3], lambda v, _: v[v > 3]),
    "histogram": (lambda x, _: sluice.histogram(x, 4, 0, 8), lambda v, _: np.histogram(v * 1.0, 4, (0, 8))[0]),
    "keys": (lambda x, key: sluice.reduce_by_key(key, x, sluice.max, keys=3), lambda v, keys: dense_totals(keys, v)),
    "frames": (lambda x, _: sluice.frames(x, 70, 30), lambda v, _: framed(v, 70, 40)),
    "short frames": (lambda x, _: sluice.frames(x, 3), lambda v, _: framed(v, 3, 3)),
    "decimate": (lambda x, _: sluice.decimate(x, 40), lambda v, _: v[::40]),
}


class Fusion(PackageCase):
    def step(self, x, values):
        """One more operation on a signal and on its array. Values stay small whole numbers, so all types are exact."""
        choice = self.random.integers(5)
        if choice == 0 and x.shape:
            key = tuple(
                int(self.random.integers(size))
                if self.random.random() < 0.25
                else slice(self.random.integers(size), None, self.random.integers(1, 4))
                for size in x.shape
            )
            return x[key], values[:, *key]
        if choice == 1 and len(x.shape) > 1:
            order = [*map(int, self.random.permutation(len(x.shape) - 1)), len(x.shape) - 1]
            return sluice.transpose(x, order), values.transpose(0, *(axis + 1 for axis in order))
        if choice == 2:
            shape = [size if self.random.random() < 0.6 else 1 for size in x.shape]
            table = self.random.integers(0, 3, shape).astype(x.dtype)
            return x + table, values + table
        if choice == 3:
            places = np.arange(len(values)).reshape(-1, *[1] * len(x.shape))
            return x + (sluice.position(x) % 2).astype(x.dtype), values + (places % 2).astype(x.dtype)
        return np.maximum(x, x.dtype.type(1)), np.maximum(values, x.dtype.type(1))

    def test_an_expression_fuses_with_each_stage(self):
        for name, (stage, by_numpy) in STAGES.items():
            for _ in range(ROUNDS):
                dtype, shape = self.random.choice(REALS), SHAPES[self.random.integers(len(SHAPES) - (name != "map"))]
                given, keys = (
                    self.random.integers(0, 6, (ITEMS, *shape)).astype(dtype),
                    np.arange(ITEMS, dtype="u8") % 3,
                )
                inputs = [sluice.input("x", dtype, shape), sluice.input("key", "u8")]
                x, values = inputs[0], given
                for _ in range(4):
                    x, values = self.step(x, values)
                with self.subTest(name, formula=x.name, dtype=dtype, shape=shape):
                    pipeline = sluice.Pipeline(inputs, [stage(x, inputs[1])])
                    for device in DEVICES:
                        found = pipeline.run(given, keys, **self.schedule(ITEMS, device))
                        self.assert_same(found, by_numpy(values, keys), 2e-3 if dtype == "f2" else 0)
                    # The totals of booleans and of float16 are converted afterwards.
                    self.assertIn(len(stages_of(pipeline, given, keys)), (1, 1 + (dtype in ("?", "f2"))))

    def test_a_taper_and_its_expression_are_one_stage(self):
        taper = np.hanning(90)
        for dtype in ("i2", "f8", "c8"):
            given, x = self.values(dtype, 1000, 2), sluice.input("x", dtype, 2)
            pipeline = sluice.Pipeline([x], [sluice.frames(x[1] - 1, taper, 30, "pad")])
            padded = np.concatenate([given[:, 1] - 1, np.zeros(50, dtype)])
            found = pipeline.run(given, **self.schedule(1000, DEVICES[0]))
            self.assert_same(found, (framed(padded, 90, 60) * taper).astype(found.dtype), 1e-6)
            self.assertEqual(stages_of(pipeline, given), ["frames"])

    def test_a_long_chain_of_views_stays_small(self):
        def differences(x):
            for _ in range(24):
                x = x[1:] - x[:-1]
            return x

        given = self.values("i8", 9, 30)
        self.assert_gives(np.diff(given, 24), differences, given)

    def test_the_modules_import_each_other_in_no_circle(self):
        imports = {
            path.stem: {
                module
                for each in ast.walk(ast.parse(path.read_text("utf-8")))
                if isinstance(each, ast.ImportFrom) and each.level == 1
                for module in ([each.module] if each.module else [alias.name for alias in each.names])
            }
            for path in Path(sluice.__file__).parent.glob("*.py")
        }
        order = list(graphlib.TopologicalSorter(imports).static_order())
        self.assertLess(order.index("_signal"), order.index("_pipeline"))


if __name__ == "__main__":
    main()
