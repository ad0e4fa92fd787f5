"""NumPy's spellings on signals, against NumPy on each item."""

import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sluice
from package_case import DEVICE, DEVICES, NUMBERS, ON_GPU, REALS, PackageCase, main

FLOATS = ("f4", "f8", "c8", "c16")
ROUNDS = 1 if ON_GPU else 3  # A GPU compiles each new expression.


def for_each_item(function, *arrays):
    with warnings.catch_warnings(action="ignore"):
        results = [function(*items) for items in zip(*arrays, strict=True)]
    return [np.stack(each) for each in zip(*results, strict=True)]


class ItemCase(PackageCase):
    def assert_like_numpy(self, function, *arrays, tolerance=0):
        """`function` gives a list of results, for signals and for items alike."""
        expected = for_each_item(function, *arrays)
        self.assert_gives(expected if len(expected) > 1 else expected[0], function, *arrays, tolerance=tolerance)

    def shape(self, rank, longest=9):
        return tuple(int(each) for each in self.random.integers(1, longest + 1, rank))

    def some(self, choices, count):
        return [choices[each] for each in self.random.permutation(len(choices))[:count]]

    def assert_refused(self, *cases):
        for kind, words, define in cases:
            with self.subTest(words), self.assertRaisesRegex(kind, words):
                define()

    def live_results(self, pipeline, device, *steps):
        """A step is an array to push or a count to skip."""
        found = []
        with pipeline.start(lambda each: found.append(np.array(each)), device=device, chunk=7) as live:
            for step in steps:
                live.skip(step) if isinstance(step, int) else live.push(step)
        return np.concatenate(found)


class Products(ItemCase):
    def test_random_shapes_with_a_table_on_either_side_or_none(self):
        for dtype, left_rank, right_rank in itertools.product(FLOATS, range(1, 5), range(1, 5)):
            if self.random.random() < (0.3 if ON_GPU else 0):
                continue
            batch, (rows, depth, columns) = self.shape(2, 3), self.shape(3)
            left, right = ([size if self.random.random() < 0.6 else 1 for size in batch] for _ in range(2))
            left = (*left, rows, depth)[-left_rank:]
            right = (*right, depth, columns)[-right_rank:] if right_rank > 1 else (depth,)
            a, b = self.values(dtype, 23, *left), self.values(dtype, 23, *right)
            with self.subTest(dtype=dtype, left=left, right=right):
                self.assert_like_numpy(
                    lambda x, y, a=a[0], b=b[0]: [x @ b, a @ y, x @ y], a, b, tolerance=20 * np.finfo(dtype).eps
                )

    def test_large_and_narrow_products_have_full_precision(self):
        for items, depth, columns in ((1500, 384, 384), (9, 4096, 5), (70_000, 3, 2)):
            x, w = self.values("f4", items, depth), self.values("f4", depth, columns)
            exact = (x.astype("f8") @ w).astype("f4")
            self.assert_gives([exact, exact], lambda x, w=w: [x @ w, w.T @ x], x, tolerance=3e-6)

    def test_types_are_numpys(self):
        pairs = [("i2", "f4"), ("f4", "f8"), ("f4", "c8"), ("c8", "f8"), ("i4", "f4"), ("u1", "i1"), ("?", "?")]
        for left, right in [*pairs, ("f2", "f2")]:
            w = self.values(right, 4, 3)
            self.assert_like_numpy(
                lambda x, w=w: [x @ w, w.T @ x[0], np.dot(x, w[:, 0]), x[0] @ np.stack([w, w])],
                self.values(left, 20, 2, 4),
                tolerance=2e-3 if left == "f2" else 1e-6,
            )

    def test_a_nan_stays_in_its_item(self):
        x, w = self.values("f4", 50, 6), self.values("f4", 6, 6)
        x[17, 2] = np.nan
        self.assert_like_numpy(lambda x: [x @ w, x @ w[0]], x, tolerance=1e-6)

    def test_the_matrix_can_be_a_parameter_and_the_items_records(self):
        x, w = sluice.input("x", "f4", 2), sluice.parameter(np.eye(2), "f4")
        mixer = sluice.Pipeline([x], [x[x[0] > 0] @ w])
        mixer.set(w, [[0, 1], [2, 0]])
        values = self.values("f4", 300, 2)
        for device in DEVICES:
            found = mixer.run(values, **self.schedule(300, device))
            self.assert_same(found, values[values[:, 0] > 0][:, ::-1] * np.float32([2, 1]))

    def test_threads_do_not_share_the_librarys_buffers(self):
        x, w = sluice.input("x", "f8", 8), self.random.integers(0, 9, (8, 8)).astype("f8")
        mixer, values = sluice.Pipeline([x], [x @ w]), self.random.integers(0, 9, (4, 10_000, 8)).astype("f8")
        with ThreadPoolExecutor(4) as threads:
            found = threads.map(lambda each: mixer.run(each, device=DEVICES[0], chunk=64 if ON_GPU else 4), values)
            self.assert_same(np.stack(list(found)), values @ w)

    def test_mistakes(self):
        x = sluice.input("x", "f8", 3)
        self.assert_refused(
            (ValueError, "3 columns meet 4 rows", lambda: x @ np.ones((4, 2))),
            (ValueError, r"write \* for single values", lambda: x[0] @ np.ones(1)),
            (ValueError, "cannot multiply the shapes", lambda: np.ones((2, 1, 3)) @ (x[:, None] * np.ones((3, 1, 1)))),
            (TypeError, "make it of that type", lambda: x @ sluice.parameter(np.eye(3), "f4")),
            (TypeError, "compute it with NumPy", lambda: x @ (sluice.table(np.eye(3)) * 2)),
            (ValueError, "items of one axis", lambda: sluice.cov(x[:, None] * x)),
        )


class Covariance(ItemCase):
    def test_random_streams_on_a_large_offset(self):
        for dtype, width in zip([*FLOATS, "i2", "f8", "f4", "f8"], [3, 70, 5, 2, 4, 1, 130, 2], strict=True):
            items = int(self.random.integers(2, 40_000 if width == 2 else 3000))
            x = self.values(dtype, items, width)
            if x.dtype.kind != "i":
                x = x + x[:, :1] + 0.01 / np.finfo(dtype).eps
            expected = np.cov(x.astype(np.result_type(dtype, "f8")) - x[0], rowvar=False)
            self.assert_gives(expected, sluice.cov, x, tolerance=1e-12)

    def test_a_first_item_that_lies_far_out_does_no_harm(self):
        x = 1e9 + self.values("f8", 5000, 2)
        x[0, 0] = 0
        for found in self.results(sluice.cov, x):
            np.testing.assert_allclose(found, np.cov(x - x[1], rowvar=False), rtol=1e-9)

    def test_nans_and_short_streams(self):
        x = self.values("f8", 40, 3)
        x[[0, 9], 1] = np.nan
        self.assert_gives(np.cov(x, rowvar=False), sluice.cov, x, tolerance=1e-13)
        for items in (0, 1):
            self.assert_gives(np.full((3, 3), np.nan), sluice.cov, x[1 : 1 + items])

    def test_absent_and_unselected_items_are_left_out(self):
        x, values = sluice.input("x", "f8", 3), 1e6 + self.values("f8", 100, 3)
        steps = (3, values[:10], 20, values[10:12], 1, values[12:], 4)
        for device in DEVICES:
            found = self.live_results(sluice.Pipeline([x], [sluice.cov(x)]), device, *steps)
            self.assert_same(found.reshape(3, 3), np.cov(values - 1e6, rowvar=False), 1e-13)
        chosen = np.cov(values[values[:, 0] > 1e6] - 1e6, rowvar=False)
        self.assert_gives(chosen, lambda x: sluice.cov(x[x[0] > 1e6]), values, tolerance=1e-13)

    def test_a_checkpoint_resumes_on_another_device(self):
        x, values = sluice.input("x", "c16", 3), 1e6 + self.values("c16", 900, 3)
        pipeline, expected = sluice.Pipeline([x], [sluice.cov(x)]), np.cov(values - 1e6, rowvar=False)
        with pipeline.start(lambda _: None, device=DEVICE) as live:
            live.push(values[:400])
            saved = live.checkpoint()
        found = []
        with pipeline.start(lambda each: found.append(np.array(each)), device="cpu", resume=saved) as live:
            live.push(values[400:])
        self.assert_same(found[-1].reshape(3, 3), expected, 1e-13)


class Reductions(ItemCase):
    def test_random_axes(self):
        for dtype in self.some(NUMBERS, 4) if ON_GPU else NUMBERS * 2:
            shape = self.shape(self.random.integers(1, 5), 7)
            axes = tuple(
                int(each) - len(shape) * int(self.random.integers(2))
                for each in self.some(range(len(shape)), self.random.integers(1, 4))
            )
            keep = {"keepdims": bool(self.random.integers(2))}
            x = self.values(dtype, 30, *shape)
            x = x // 4096 if dtype.itemsize == 8 and dtype.kind in "iu" else x

            def function(x, axes=axes, keep=keep):
                results = [x.sum(axes, **keep), np.mean(x, axis=axes, **keep), x.var(axes), np.std(x, axes, **keep)]
                results += [np.cumsum(x, axes[0]), x.any(axes), np.all(x, axes)]
                if x.dtype.kind != "c":
                    results += [x.min(axes, **keep), np.max(x, axes), x.argmin(axes[0]), np.argmax(x, axes[0], **keep)]
                return results

            with self.subTest(dtype=dtype, shape=shape, axes=axes):
                self.assert_like_numpy(function, x, tolerance=30 * np.finfo(dtype if dtype.kind in "fc" else "f8").eps)

    def test_nans_infinities_and_zeros_compare_as_in_numpy(self):
        for dtype in ("f2", "f4", "f8"):
            odd = np.array(
                [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, np.finfo(dtype).smallest_subnormal], dtype
            )
            x = self.random.choice(odd, (400, 3))
            self.assert_like_numpy(lambda x: [x.min(0), x.max(0), x.argmin(0), x.argmax(0)], x)

    def test_an_index_over_several_axes_is_flat(self):
        x = self.values("f4", 20, 3, 4, 5)
        self.assert_gives(x.transpose(0, 2, 1, 3).reshape(20, 4, 15).argmax(2), lambda x: x.argmax((2, 0)), x)

    def test_types_and_degrees_of_freedom(self):
        self.assert_like_numpy(
            lambda x: [x.sum(0, "u1"), x.mean(1, "f4"), x.std(1, ddof=1), x.cumsum(1, "i2"), x.sum(())],
            self.values("u1", 20, 3, 4),
            tolerance=1e-6,
        )

    def test_cumulative_sums_of_long_and_wide_items(self):
        for shape in ((5000,), (100,), (2500, 3), (600, 40), (2, 3000)):
            x = self.values("i2", 7, *shape)
            self.assert_gives(x.cumsum(1), lambda x: x.cumsum(0), x)
        self.assert_gives((x + 1).cumsum(1).cumsum(2), lambda x: np.cumsum(x + 1, axis=(0, 1)), x)

    def test_a_missing_axis_is_refused_with_both_meanings(self):
        x = sluice.input("x", "f4", (2, 3))
        for name in ("sum", "mean", "min", "max", "argmin", "argmax", "var", "std"):
            words = rf"np\.{name}\(x, axis=\(0, 1\)\).*sluice\.{name}\(x\)"
            self.assert_refused(
                (TypeError, words, getattr(x, name)), (TypeError, words, lambda n=name: getattr(np, n)(x))
            )
        self.assert_refused(
            (TypeError, r"sluice\.scan", x.cumsum),
            (ValueError, r"no axis 0.*sluice\.mean\(x\)", lambda: x[0, 0].mean(axis=0)),
            (ValueError, "twice", lambda: x.sum((1, -1))),
            (TypeError, "no out", lambda: np.max(x, 0, np.empty(3))),
        )


class Transforms(ItemCase):
    def test_random_axes_sizes_and_norms(self):
        for dtype in (*FLOATS, "i2") * ROUNDS:
            shape = tuple(size + 1 for size in self.shape(self.random.integers(2, 5)))
            axes = [int(each) for each in self.some(range(len(shape)), 2)]
            sizes = [size + 1 for size in self.shape(2, 12)]
            norm = self.some([None, "ortho", "forward"], 1)[0]

            def function(x, axes=axes, sizes=sizes, norm=norm):
                results = [np.fft.fft(x, axis=axes[0]), np.fft.ifft(x, sizes[0], axes[1], norm), np.fft.fftn(x)]
                results += [np.fft.rfft(x.real, sizes[1], axes[0], norm), np.fft.irfft(x, axis=axes[0])]
                results += [np.fft.fft2(x, norm=norm), np.fft.ifft2(x, sizes, axes), np.fft.rfft2(x.real, axes=axes)]
                return [*results, np.fft.irfft2(x, sizes, axes, norm), np.fft.irfft2(np.fft.rfft2(x.real))]

            with self.subTest(dtype=dtype, shape=shape, axes=axes):
                self.assert_like_numpy(
                    function, self.values(dtype, 9, *shape), tolerance=3e-6 if dtype in ("f4", "c8") else 1e-14
                )


class Indexing(ItemCase):
    def random_index(self, size, picks):
        kind = self.random.integers(6)
        if kind == 0:
            return int(self.random.integers(-size, size))
        if kind == 1:
            return slice(None, None, int(self.random.choice([-2, -1, 1, 2])))
        if kind == 2:
            return slice(int(self.random.integers(size)), None, int(self.random.choice([-1, 1])))
        if kind == 3 and size >= picks:
            return self.random.permutation(size) < picks
        return self.random.integers(-size, size, [(picks,), (1,), (picks,)][kind - 3]).tolist()

    def test_random_keys(self):
        for _ in range(15 if ON_GPU else 150):
            shape, picks = self.shape(self.random.integers(1, 4), 8), int(self.random.integers(1, 5))
            key = [self.random_index(size, picks) for size in shape]
            if self.random.random() < 0.4:
                key[self.random.integers(len(key))] = ...
            if self.random.random() < 0.3:
                key.insert(self.random.integers(len(key) + 1), None)
            x = self.values(self.some(NUMBERS, 1)[0], 21, *shape)
            with self.subTest(shape=shape, key=key):
                self.assert_like_numpy(lambda x, key=tuple(key): [x[key]], x)

    def test_functions_that_move_values(self):
        mask = np.arange(48).reshape(8, 6) % 5 == 0

        def function(x):
            results = [x.T, x.transpose(1, 0, 2), np.transpose(x, (2, 0, 1)), np.moveaxis(x, 0, -1), x.swapaxes(0, 1)]
            results += [x.reshape(4, -1), np.reshape(x, (2, 6, 16)), x.ravel(), np.expand_dims(x, 1), x[:1].squeeze()]
            results += [
                np.flip(x),
                np.flip(x, 1),
                np.roll(x, 5),
                np.roll(x, (1, -2), (0, 2)),
                x[:, mask],
                x[[[0], [3]]],
            ]
            results += [np.fft.fftshift(x), np.fft.fftshift(x[:, 1:], 1), np.fft.ifftshift(x[1:], (0, 2))]
            return [*results, np.take(x, [5, -1]), x.take([[1, 0]], axis=2), np.take(x, 2, 1), x[::-1]]

        for dtype in ("u1", "f4", "c16", [("a", "u1"), ("b", "u2")]):
            x = self.values("u1", 19, 4, 8, 6).astype(dtype)
            self.assert_like_numpy(function, x)

    def test_items_and_indices_beyond_one_block(self):
        x, order = self.values("f4", 5, 3, 9000), self.random.permutation(9000)
        self.assert_like_numpy(lambda x: [x[:, order], x[[2, 0]], np.concatenate([x, x[:, :7]], 1)], x)

    def test_random_stacks_and_concatenations(self):
        for dtype in self.some(NUMBERS, 4 * ROUNDS):
            shape = self.shape(self.random.integers(0, 4))
            axis = int(self.random.integers(-len(shape) - 1, len(shape) + 1))
            a, b, fixed = (self.values(dtype, *items, *shape) for items in ([33], [33], []))

            def function(a, b, axis=axis, fixed=fixed):
                both = np.stack([a, fixed, b], axis)
                edge = np.take(np.stack([fixed] * 3, axis), [0, 1], axis)
                return [both, np.concatenate([edge, both, np.take(both, [2], axis)], axis), np.stack([a])]

            with self.subTest(dtype=dtype, shape=shape, axis=axis):
                self.assert_like_numpy(function, a, b)
        self.assert_like_numpy(
            lambda a, b: [np.stack([a, b] * 70, -1), np.concatenate([a, [], b]), np.concatenate([a, b[0]], None)],
            self.values("i2", 33, 3),
            self.values("f4", 33, 3),
        )

    def test_signals_as_indices(self):
        for dtype in (each for each in REALS if each.kind in "iu"):
            places = self.random.integers(-6 * (dtype.kind == "i"), 6, (41, 2, 3)).astype(dtype)
            colours, x = self.values("u1", 6, 3), self.values("f4", 41, 7, 6)

            def function(places, x, colours=colours):
                known = sluice.table(colours) if isinstance(x, sluice.Signal) else colours
                turned = sluice.table(colours.T) if isinstance(x, sluice.Signal) else colours.T
                results = [known[places], turned[:, places[0]], known[places, places % 3], known[places[0, 0], [2, 0]]]
                return [*results, x[places[0, 0]], x[1:, places], x[0][x[1].argmax(0)]]

            with self.subTest(dtype):
                self.assert_like_numpy(function, places, x)

    def test_an_index_outside_the_axis_fails_the_run_at_its_item(self):
        for dtype, bad in (("i1", -5), ("u1", 4), ("i8", 2**32), ("u8", 2**64 - 1)):
            x, places = sluice.input("x", dtype, 2), np.ones((100, 2), dtype)
            places[57, 1] = bad
            for result, device in itertools.product(
                (sluice.table(np.eye(4))[x], sluice.table(np.eye(4))[0, x]), DEVICES
            ):
                with self.assertRaisesRegex(sluice.RunError, r"(?s)(?=.*\b57\b).*index lies outside"):
                    sluice.Pipeline([x], [result]).run(places, device=device, chunk=16)

    def test_items_that_are_absent_do_not_fail(self):
        x, squares = sluice.input("x", "f8"), sluice.table(np.arange(4) ** 2)
        for device in DEVICES:
            lookup = sluice.Pipeline([x], [squares[(x - 10).astype("i4")]])
            found = self.live_results(lookup, device, np.full(9, 12.0), 3, np.full(4, 13.0))
            self.assert_same(found, np.repeat([4, 9], [9, 4]))

    def test_the_table_and_the_indices_can_be_parameters(self):
        x, order, gains = sluice.input("x", "i4", 3), sluice.parameter([0, 1]), sluice.parameter([0, 0, 0], "f4")
        pipeline = sluice.Pipeline([x], [gains[x[order]]])
        pipeline.set(order, [-1, 0])
        pipeline.set(gains, [5, 6, 7])
        self.assert_same(pipeline.run(np.int32([[0, 1, 2]]), device=DEVICE), np.float32([[7, 5]]))
        pipeline.set(order, [3, 0])
        self.assertRaisesRegex(
            sluice.RunError, "outside an axis of 3", pipeline.run, np.int32([[0, 1, 2]]), device=DEVICE
        )

    def test_refusals_name_what_to_write(self):
        x, single = sluice.input("x", "f4", (2, 3)), sluice.input("single", "i4")
        self.assert_refused(
            (TypeError, r"sluice\.table\(array\)\[x\]", lambda: np.arange(4)[single]),
            (IndexError, r"sluice\.shift", lambda: single[1:]),
            (ValueError, r"sluice\.shift", lambda: np.roll(single, 1)),
            (ValueError, r"x - sluice\.shift", lambda: np.diff(single)),
            (ValueError, r"sluice\.frames", lambda: np.fft.fft(single)),
            (ValueError, r"np\.stack", lambda: np.concatenate([single, single])),
            (ValueError, r"shapes \(2, 3\), \(3, 2\)", lambda: np.stack([x, x.T])),
            (IndexError, "index 2 is out of bounds", lambda: x[[0, 2]]),
            (IndexError, "boolean index did not match", lambda: x[[True, False, True]]),
            (ValueError, "keep something", lambda: x[[]]),
            (TypeError, "not float64", lambda: x[[0.5]]),
            (TypeError, r"np\.where", lambda: x.__setitem__(0, 1)),
            (TypeError, "not float32", lambda: sluice.table([1, 2])[x]),
            (TypeError, r"np\.linalg\.norm .*np\.sqrt", lambda: np.linalg.norm(x)),
            (TypeError, r"sluice\.count", lambda: len(x)),
            (TypeError, r"sluice\.cov", lambda: np.cov(x)),
            (TypeError, r"sluice\.find", lambda: np.where(x > 0)),
            (TypeError, "with @", lambda: np.einsum("ij->i", x)),
            (TypeError, r"sluice\.scan", lambda: np.add.accumulate(x)),
        )


class Values(ItemCase):
    def test_rounding_and_the_replacement_of_nans(self):
        for dtype in ("i2", "u8", "f2", *FLOATS):
            x = self.values(dtype, 50, 6)
            if x.dtype.kind in "fc":
                x *= 30
                x[:5, 0] = [np.nan, np.inf, -np.inf, 0.5, 2.5]
            x = x // 4 if x.dtype.kind in "iu" else x
            self.assert_like_numpy(
                lambda x: [
                    *(np.round(x), x.round(2), np.around(x, -1)),
                    *(np.nan_to_num(x), np.nan_to_num(x, nan=-1, posinf=9.5), np.diff(x, 2)),
                ],
                x,
            )


if __name__ == "__main__":
    main()
