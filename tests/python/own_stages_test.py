"""Python functions as stages. On a GPU the same functions get CuPy arrays."""

import gc
import importlib.util
import threading
import traceback
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sluice
from package_case import DEVICE, DEVICES, ON_GPU, PackageCase, main, on_host

EDGES = {"zero": "constant", "nearest": "edge", "reflect": "symmetric", "mirror": "reflect"}  # As np.pad calls them.


def copy(chunk, out):
    out[:] = chunk


def through(function, of="f4", **options):
    x = sluice.input("x", of)
    return sluice.Pipeline([x], [sluice.stage(function, x, **options)])


class Declarations(PackageCase):
    def test_random_reaches_and_rates(self):
        for _ in range(40):
            history, ahead = (int(each) for each in self.random.integers(0, 40, 2) * self.random.integers(0, 2, 2))
            outputs, group = (int(each) for each in self.random.integers(1, 4, 2))
            leftover = str(self.random.choice(["drop", "pad"]))
            edge, mode = list(EDGES.items())[self.random.integers(len(EDGES))]
            x = self.values("i4", self.random.integers(1 if edge in ("zero", "nearest") else 50, 400), 2)

            def function(chunk, out, history=history, ahead=ahead, outputs=outputs, group=group):
                oldest = chunk[: len(chunk) - history - ahead : group]
                newest = chunk[history + ahead + group - 1 :: group]
                for each in range(outputs):
                    out[each::outputs] = oldest - newest + each

            groups = len(x) // group if leftover == "drop" else -(-len(x) // group)
            expected = np.empty((groups * outputs, 2), "i4")
            padded = np.pad(x, ((history, ahead + group), (0, 0)), mode)
            function(padded[: history + groups * group + ahead], expected)
            options = {"history": history, "ahead": ahead, "edge": edge, "rate": (outputs, group), "leftover": leftover}
            with self.subTest(**options, items=len(x)):
                self.assert_gives(expected, lambda x, f=function, o=options: sluice.stage(f, x, **o), x)

    def test_operands_types_and_shapes(self):
        def project(rows, gain, matrix, out):
            out[:] = rows @ matrix * gain[:, None]

        rows, gain, matrix = self.values("f4", 300, 5), self.values("i1", 300), self.values("f8", 5, 2)
        self.assert_gives(
            rows @ matrix * gain[:, None] + 1,
            lambda rows, gain: sluice.stage(project, rows, gain, matrix, dtype="f8", shape=2) + 1,
            rows,
            gain,
            tolerance=1e-12,
        )

    def test_state_goes_from_chunk_to_chunk_and_through_a_checkpoint(self):
        def total(chunk, out, before):
            out[:] = chunk.cumsum() + before
            before[:] = out[-1:]

        x, values, results = sluice.input("x", "i8"), self.values("i8", 2000), []
        totals = sluice.Pipeline([x], [sluice.stage(total, x, state=[100])])
        with totals.start(results.append, device=DEVICE, chunk=64) as live:
            live.push(values[:700])
            checkpoint = live.checkpoint()
        results.append(totals.run(values, resume=checkpoint, device=DEVICES[0], chunk=100))
        self.assert_same(np.concatenate(results), values.cumsum() + 100)

    def test_check_finds_a_stage_that_depends_on_its_chunks(self):
        def centre(chunk, out):
            out[:] = chunk - chunk.mean()

        values = self.values("f4", 200)
        self.assertTrue(sluice.check(through(copy), values, schedules=4, device=DEVICE))
        self.assertRegex(sluice.check(through(centre), values, device=DEVICE).problem, "'centre' differs .* chunks of")

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_a_pytorch_model(self):
        import torch

        values = self.values("f4", 1000, 16)
        model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 3))
        expected = model(torch.from_numpy(values)).detach().numpy()
        model.to("cuda" if ON_GPU else "cpu")
        self.assert_gives(
            expected,
            lambda x: sluice.stage(model, x, shape=3, arrays="torch"),
            values,
            tolerance=1e-5,
        )


class Results(PackageCase):
    def test_out_starts_as_zeros(self):
        def positive(chunk, out):
            out[chunk > 0] = chunk[chunk > 0]

        values, result = self.values("f4", 1000), np.ones(1000, "f4")
        for device in DEVICES:
            pipeline = through(positive)
            for given in abs(values), values:
                self.assert_same(pipeline.run(given, out=result, **self.schedule(1000, device)), np.maximum(given, 0))

    def test_a_returned_array_of_its_shape_is_the_result(self):
        values = self.values("f4", 100)
        for function, expected in (
            (lambda chunk, out: chunk * 2, values * 2),
            (lambda chunk, out: chunk, values),
            (lambda chunk, out: chunk > 0, np.float32(values > 0)),
            (lambda chunk, out: np.negative(chunk, out=out)[::-1], -values),
        ):
            self.assert_same(through(function).run(values, device=DEVICE, chunk=30), expected)
        for function, dtype, cause in (
            (lambda chunk, out: chunk[1:], "f4", r"shape \(99,\), but out has \(100,\)"),
            (lambda chunk, gain: chunk * gain, "f4", "'gain' has no operand"),
            (lambda chunk, out: chunk / 2, "i4", "cast"),
            (lambda chunk, out: chunk.astype("i8") + 2**40, "i4", "do not fit int32"),
            (lambda chunk, out: (chunk * 2, None), "f4", "returned a tuple"),
            (lambda chunk, out: chunk.sum(), "f4", r"shape \(\)"),
        ):
            with self.assertRaisesRegex(sluice.RunError, cause):
                through(function, dtype=dtype).run(values, device=DEVICE)

    def test_a_result_that_is_only_assigned_to_the_name_of_out_is_an_error(self):
        def at_once(chunk, out):
            out = chunk * 2
            out += 1

        def in_one_branch(chunk, out):
            if len(chunk) > 20:
                out[:] = chunk * 2
            else:
                out = chunk * 2

        def from_itself(chunk, out):
            for _ in range(2):
                out = out + chunk

        class Method:
            def double(self, chunk, out):
                out = [each * 2 for each in chunk if out is not None]

        def second(chunk, out, other):
            out[:], other = chunk, chunk * 2
            other += 1

        values = self.values("f4", 100)
        for function in at_once, in_one_branch, from_itself, Method().double:
            with self.subTest(function), self.assertRaisesRegex(sluice.RunError, r"write `out\[:\] = "):
                through(function).run(values, device=DEVICE, chunk=30)
        x = sluice.input("x", "f4")
        with self.assertRaisesRegex(sluice.RunError, r"write `other\[:\] = "):
            sluice.Pipeline([x], sluice.stage(second, x, outputs=["f4"] * 2)).run(values, device=DEVICE)

    def test_so_is_a_state_that_is_only_assigned_to_its_name(self):
        def returning(chunk, total):
            total = chunk.cumsum() + total
            return total

        def filling(chunk, out, total):
            out[:] = chunk.cumsum() + total
            total = out[-1:]

        for function in returning, filling:
            with self.subTest(function), self.assertRaisesRegex(sluice.RunError, r"state as it was; write `total\[:"):
                through(function, state=np.float32(1)).run(self.values("f4", 100), device=DEVICE, chunk=30)

    def test_an_assignment_that_loses_nothing_is_no_error(self):
        def returned(chunk, out):
            out = chunk * 2
            return out

        def viewed(chunk, out=None):
            if out is None:
                out = chunk * 0
            out = out.reshape(-1)
            out += chunk * 2

        def copied_back(chunk, out):
            kept, out = out, chunk * 2
            kept[:] = out

        def piecewise(chunk, out):
            while len(out):
                out[:7] = chunk[:7] * 2
                chunk, out = chunk[7:], out[7:]

        def total(chunk, state):
            kept, state = state, state + chunk.sum()
            sums = chunk.cumsum() + kept
            kept[:] = state
            return sums

        values = self.values("i2", 300).astype("i8")
        values[100:200] = 0  # Some chunks then change neither the output nor the state.
        for function in returned, viewed, copied_back, piecewise:
            self.assert_same(through(function, of="i8").run(values, device=DEVICE, chunk=30), values * 2)
        self.assert_same(through(total, of="i8", state=1).run(values, device=DEVICE, chunk=30), values.cumsum() + 1)

    def test_a_function_gets_out_only_if_it_asks_for_it(self):
        def total(chunk, before):
            sums = chunk.cumsum() + before
            before[:] = sums[-1:]
            return sums

        def fill(chunk, out=None):
            out[:] = chunk

        values = self.values("i2", 300).astype("i8")
        self.assert_gives(values * 2, lambda x: sluice.stage(lambda chunk, gain=2: chunk * gain, x), values)
        self.assert_gives(values.cumsum() + 1, lambda x: sluice.stage(total, x, state=1), values)
        for function in fill, np.positive, lambda *views: fill(*views):
            self.assert_gives(values, lambda x, f=function: sluice.stage(f, x), values)
        with self.assertRaisesRegex(sluice.RunError, "returned nothing"):
            through(lambda chunk: None).run(np.ones(3, "f4"), device=DEVICE)

    def test_several_results(self):
        def returning(chunk):
            return chunk[1:].max(axis=1), chunk[1:] > chunk[:-1]

        def filling(chunk, peak, rising):
            peak[:], rising[chunk[1:] > chunk[:-1]] = returning(chunk)[0], True

        def forgetful(chunk, peak, rising):
            peak[:] = 1

        values, options = self.values("i2", 300, 3), {"outputs": [("f4", ()), bool], "history": 1}
        expected = [values.max(axis=1).astype("f4"), np.diff(values.astype(int), axis=0, prepend=0) > 0]
        for function in returning, filling:
            self.assert_gives(expected, lambda x, f=function: list(sluice.stage(f, x, **options)), values)
        self.assert_gives(
            [values.reshape(-1, 3, 3)[:, :2].reshape(-1, 3)] * 2,
            lambda x: list(
                sluice.stage(
                    lambda rows: [rows.reshape(-1, 3, 3)[:, :2].reshape(-1, 3)] * 2, x, outputs=["i2"] * 2, rate=(2, 3)
                )
            ),
            values,
        )
        x = sluice.input("x", "i2", 3)
        half_done = sluice.Pipeline([x], sluice.stage(forgetful, x, **options))
        self.assertIn("never wrote its output 1", sluice.check(half_done, values, schedules=2, device=DEVICE).problem)
        with self.assertRaisesRegex(sluice.RunError, "return a tuple of 2 arrays"):
            sluice.Pipeline([x], sluice.stage(lambda chunk: chunk, x, **options)).run(values, device=DEVICE)

    def test_a_varying_number_of_rows(self):
        def peaks(chunk, position):
            at = ((chunk[1:-1] > chunk[:-2]) & (chunk[1:-1] > chunk[2:])).nonzero()[0] + 1
            return position[at], chunk[at]

        def define(x):
            declared = {"outputs": ["i8", "i4"], "history": 1, "ahead": 1, "records_per_item": 1}
            at, height = sluice.stage(peaks, x, sluice.position(x), **declared)
            twice = sluice.stage(lambda chunk: chunk[chunk > 0].repeat(2), x, records_per_item=2)
            return [at, at + height, sluice.sum(height), twice]

        for items in 0, 1, 2, 700:
            values = self.values("i4", items)
            at, height = peaks(np.pad(values, 1), np.arange(-1, items + 1))
            self.assert_gives([at, at + height, height.sum(), values[values > 0].repeat(2)], define, values)
        x = sluice.input("x", "i4")
        self.assertTrue(sluice.check(sluice.Pipeline([x], define(x)), values, schedules=3, device=DEVICE))
        with ThreadPoolExecutor(1) as thread:
            self.assert_same(
                sluice.Pipeline([x], define(x)).run(values, executor=thread, ranges=9, device=DEVICE)[0], at
            )
        with self.assertRaisesRegex(sluice.RunError, "returned 8 rows, and records_per_item= makes room for 4"):
            through(lambda chunk: chunk.repeat(2), records_per_item=1).run(np.ones(4, "f4"), device=DEVICE)

    def test_records_with_state_resume_from_a_checkpoint(self):
        def new_highs(chunk, highest):
            highs = chunk[[k for k in range(len(chunk)) if chunk[k] > max([highest[0], *chunk[:k]])]]
            highest[:] = max(highest[0], chunk.max())
            return highs

        values, results = self.values("f4", 60).cumsum() + np.arange(60, dtype="f4") / 2, []
        pipeline = through(new_highs, state=np.float32(-99), records_per_item=1)
        with pipeline.start(results.append, device=DEVICE, chunk=7) as live:
            live.push(values[:30])
            checkpoint = live.suspend()
        results.append(pipeline.run(values, resume=checkpoint, device=DEVICES[0], chunk=9))
        self.assert_same(np.concatenate(results), np.unique(np.maximum.accumulate(values)))

    def test_check_fails_a_stage_that_never_writes(self):
        def slip(chunk, out, state):
            state += len(chunk)

        def zeros(chunk, out, state):
            out[:] = 0
            state += 1

        how = {"schedules": 2, "device": DEVICE}
        self.assertIn("'slip' never wrote", sluice.check(through(slip, state=0.0), np.ones(9, "f4"), **how).problem)
        self.assertTrue(sluice.check(through(zeros, state=0.0), np.ones(9, "f4"), **how))

    def test_a_plain_integer_is_no_state_for_floats(self):
        with self.assertRaisesRegex(TypeError, r"state=np.float32\(0\) or state=np.int64\(0\)"):
            through(copy, state=0)
        counter = through(lambda chunk, out, state: chunk + state, state=np.int64(3))
        self.assert_same(counter.run(np.ones(2, "f4"), device=DEVICE), np.float32([4, 4]))

    def test_a_parameter_changes_at_its_position_whatever_is_fused(self):
        x, gain = sluice.input("x", "f8"), sluice.parameter(1.0)
        zero = sluice.stage(lambda chunk, out: None, x, ahead=2)
        for joined in x * gain + zero, np.where(zero == 0, x * gain, 0), sluice.record(a=x * gain, b=zero)["a"]:
            pieces = []
            with sluice.Pipeline([x], [joined]).start(pieces.append, device=DEVICE) as live:
                live.push(np.ones(4))
                self.assertEqual(live.set(gain, 5.0), 4)
                live.push(np.ones(2))
            self.assert_same(np.concatenate(pieces), [1.0, 1, 1, 1, 5, 5])


class Views(PackageCase):
    def test_on_the_cpu_only_the_operands_are_the_callers_own_memory(self):
        values, result, seen = self.values("f4", 100), np.empty(100, "f4"), []

        def look(chunk, out):
            seen.append((np.shares_memory(chunk, values), np.shares_memory(out, result), chunk.flags.writeable))

        through(look).run(values, out=result, device="cpu", chunk=50)
        self.assertEqual(seen, [(True, False, False)] * 2)

    def test_a_kept_view_outlives_the_pipeline_and_the_arrays(self):
        """Buffers of this size go back to the system, so reading a freed one would crash."""
        items = 10 << 20
        for device in DEVICES:
            kept = []

            def keep(chunk, doubled, out, state, kept=kept):
                out[:] = 3
                kept.extend([chunk[-5:], doubled[-5:], out[-5:], state])

            x = sluice.input("x", "f4")
            pipeline = sluice.Pipeline([x], [sluice.stage(keep, x, x * 2, state=np.full(5, 4, "f4"))])
            pipeline.run(np.ones(items, "f4"), device=device, chunk="whole")
            del pipeline
            gc.collect()
            self.assertEqual([on_host(view).tolist() for view in kept], [[number] * 5 for number in (1, 2, 3, 4)])

    def test_nothing_else_keeps_the_arrays(self):
        values = np.ones(1000, "f4")
        pipeline, alive = through(copy), weakref.ref(values)
        pipeline.run(values, device=DEVICES[0])
        del values
        self.assertIsNone(alive())

    def test_a_cycle_through_the_function_is_collected(self):
        class Model:
            def __init__(self):
                self.pipeline = through(self.step)

            def step(self, chunk, out):
                out[:] = chunk

        model = Model()
        model.pipeline.run(np.ones(10, "f4"), device=DEVICE)
        alive = weakref.ref(model)
        del model
        gc.collect()
        self.assertIsNone(alive())

    def test_a_thread_keeps_its_locals_between_chunks(self):
        local, fresh = threading.local(), []

        def count(chunk, out):
            if not hasattr(local, "seen"):
                local.seen = fresh.append(threading.get_ident())

        through(count).run(np.ones(3000, "f4"), device="cpu", chunk=10, threads=3)
        self.assertEqual(len(fresh), len(set(fresh)))


class Failures(PackageCase):
    def test_an_exception_is_the_cause_and_keeps_its_traceback(self):
        mistake = KeyError("no such thing")

        def fragile(chunk, out):
            if float(chunk[0]) == 300:
                raise mistake
            out[:] = chunk

        pipeline, values = through(fragile), np.arange(1000, dtype="f4")
        for device in DEVICES:
            with self.assertRaisesRegex(sluice.RunError, "'fragile' failed at item 300: KeyError: 'no such") as caught:
                pipeline.run(values, device=device, chunk=100)
            failure = caught.exception
            self.assertIs(failure.__cause__, mistake)
            self.assertIn("in fragile", "".join(traceback.format_exception(failure)))
            self.assertEqual((failure.where, failure.position), ("stage 'fragile'", 300))
            self.assertLessEqual(failure.delivered, 300)
            self.assert_same(pipeline.run(values[:200], device=device), values[:200])

    def test_system_exit_passes_as_it_is(self):
        def leave(chunk, out):
            raise SystemExit(3)

        with self.assertRaises(SystemExit):
            through(leave).run(np.ones(4, "f4"), device=DEVICE)

    def test_a_numpy_stage_stays_on_the_host(self):
        pipeline = through(lambda chunk, out: np.negative(np.asarray(chunk), out), arrays="numpy")
        self.assert_same(pipeline.run(np.ones(4, "f4")), -np.ones(4, "f4"))
        with self.assertRaisesRegex(ValueError, "cannot run on cuda: it was declared"):
            pipeline.run(np.ones(4, "f4"), device="cuda")

    def test_rates_that_do_not_join_are_said_in_words(self):
        x = sluice.input("x", "f4")
        for other, words in (
            (sluice.stage(copy, x, rate=(1, 4)), "one item for each group of 4 input items"),
            (sluice.stage(copy, x, rate=(3, 1)), "3 items for each input item"),
            (sluice.stage(copy, x, rate=(3, 2)), "one item for each group of 2 input items, then 3 items for each of"),
            (sluice.frames(x, 4, 1, "pad"), "every 3 input items, starting once there are 4, and one for those left"),
            (sluice.stage(abs, x, records_per_item=1), "as many items as the data gives"),
        ):
            with self.assertRaisesRegex(ValueError, f"one item for each input item.* and .*{words}"):
                sluice.Pipeline([x], [sluice.stage(np.add, x, other)])

    def test_mistakes_are_refused_by_name(self):
        for kind, message, options in (
            (ValueError, "history is -1", {"history": -1}),
            (TypeError, "rate is a pair", {"rate": 2}),
            (ValueError, "each part of a rate is 0", {"rate": (0, 1)}),
            (ValueError, "arrays is 'jax'", {"arrays": "jax"}),
            (ValueError, "dropped or padded", {"leftover": "shorten"}),
            (TypeError, "cannot hold object", {"dtype": object}),
            (TypeError, "without dtype=", {"dtype": "f4", "outputs": ["f4"]}),
            (ValueError, "edge is 'wrap'", {"edge": "wrap"}),
            (TypeError, "outputs is a list", {"outputs": 2}),
            (TypeError, "must return them", {"records_per_item": 1}),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                through(copy, **options)


if __name__ == "__main__":
    main()
