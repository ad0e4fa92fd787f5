"""`var`, `std`, `first`, `last` and `count` in every stage that takes a reducer, against NumPy and plain loops."""

import numpy as np
import sluice
from package_case import PackageCase, main


def end_of(index):
    def pick(values):
        known = values[values == values]
        return known[index] if len(known) else values.dtype.type(np.nan)

    return lambda group: np.apply_along_axis(pick, 0, group)


REFERENCES = {
    sluice.var: lambda group: np.var(group, axis=0),
    sluice.std: lambda group: np.std(group, axis=0),
    sluice.first: end_of(0),
    sluice.last: end_of(-1),
    sluice.count: lambda group: np.sum(group == group, axis=0),
}


class Reducers(PackageCase):
    def test_each_stage_takes_each(self):
        for dtype, width in (("f4", 1), ("f8", 9), ("i2", 3), ("u8", 2), ("c8", 2), ("?", 1)):
            x = self.values(dtype, 300, width)
            if x.dtype.kind in "fc":
                x[[0, 1, 17, 299], 0] = np.nan
            keys = np.arange(300) * 7 % 5
            for reducer, reference in REFERENCES.items():
                with self.subTest(dtype=dtype, reducer=reducer):
                    self.assert_gives(
                        [
                            reference(x),
                            np.stack([reference(x[at : at + 70]) for at in range(0, 300, 70)]),
                            reference(x.T),
                            np.stack([reference(x[: at + 1]) for at in range(300)]),
                            np.stack([reference(x[keys == key]) for key in range(5)]),
                        ],
                        lambda x, key, reducer=reducer: [
                            reducer(x),
                            sluice.reduce_every(x, 70, reducer, "shorten"),
                            sluice.reduce_axis(x, 0, reducer),
                            sluice.scan(x, reducer),
                            sluice.reduce_by_key(key, x, reducer, keys=5),
                        ],
                        x,
                        keys,
                        tolerance=1e-5 if dtype in ("f4", "c8") else 1e-12,
                    )

    def test_runs_take_each(self):
        for dtype in ("f8", "i4"):
            x, passes = self.values(dtype, 400), self.random.random(400) < 0.7
            edges = np.flatnonzero(np.diff(passes, prepend=False, append=False)).reshape(-1, 2)
            for reducer, reference in REFERENCES.items():
                expected = np.array([reference(x[start:end]) for start, end in edges])
                define = lambda x, passes, reducer=reducer: sluice.runs(x, passes, reducer)["total"]  # noqa: E731
                self.assert_gives(expected, define, x, passes, tolerance=1e-12)

    def test_an_offset_costs_no_precision(self):
        noise = self.random.integers(-1000, 1000, (20_000, 2)) / 1024
        expected = [np.var(noise, axis=0), np.std(noise, axis=0, ddof=1)]
        self.assert_gives(expected, lambda x: [sluice.var(x), sluice.std(x, ddof=1)], noise + 2**40, tolerance=1e-12)

    def test_a_first_value_far_from_the_rest_costs_little(self):
        x = self.random.normal(1e9, 1, 200_000)
        x[0] = 0
        self.assert_gives(np.var(x), sluice.var, x, tolerance=1e-10)

    def test_too_few_values_or_an_infinity_give_nan(self):
        x = np.array([[1, np.inf, 3], [3, 1, 3]])
        self.assert_gives(np.array([[0, np.nan, 0], [1, np.nan, 0]]), lambda x: sluice.scan(x, sluice.var), x)
        self.assert_gives(np.array([np.nan, 2]), lambda x: sluice.scan(x, sluice.var(ddof=1)), x[:, 0])

    def test_integers_have_no_first_of_nothing(self):
        x = sluice.input("x", np.int32)
        with self.assertRaisesRegex(sluice.RunError, "no values"):
            sluice.Pipeline([x], [sluice.first(x[x > 5])]).run(np.int32([1, 2]))


if __name__ == "__main__":
    main()
