"""Arguments, schedules, reports, live runs and checkpoints."""

import array
import concurrent.futures
import contextlib
import importlib.util
import io
import json
import threading
import unittest
from pathlib import Path

import numpy as np
import sluice
from package_case import DEVICE, DEVICES, PackageCase, main


def chain():
    a, b, d = (sluice.input(name, np.float32) for name in "ABD")
    return sluice.Pipeline([a, b, d], [a + b + d])


def of_one(define, dtype="f4", shape=()):
    x = sluice.input("x", dtype, shape)
    outputs = define(x)
    return sluice.Pipeline([x], outputs if isinstance(outputs, list) else [outputs])


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


class Arrays(PackageCase):
    def test_any_length_and_in_place(self):
        pipeline = chain()
        for device in DEVICES:
            for items in (0, 1, 63, 1024, 300_001):
                a, b, d = self.values("f4", 3, items)
                expected = a + b + d
                self.assert_same(pipeline.run(a, b, d, device=device), expected)
                self.assertIs(pipeline.run(a, b, d, out=b, device=device), b)
                self.assert_same(b, expected)

    def test_kinds_of_host_array(self):
        values = self.values("f4", 5000)
        values.tofile(self.folder / "values")
        pinned = sluice.pinned_empty(5000, "f4")
        pinned[:] = values
        for given in (
            np.memmap(self.folder / "values", "f4", "r"),
            np.frombuffer(values.tobytes(), "f4"),
            np.frombuffer(b"." + values.tobytes(), "f4", offset=1),
            array.array("f", values),
            memoryview(values),
            OnlyDLPack(values),
            pinned,
        ):
            for device in DEVICES:
                self.assert_same(of_one(lambda x: x * 2).run(given, device=device), values * 2)

    def test_random_strided_inputs(self):
        for dtype in ("u1", "i2", "f4", "f8", "c16") * 3:
            whole = self.values(dtype, 90, 6, 8).transpose(self.random.permutation(3))
            view = whole[tuple(slice(None, None, self.random.choice([1, 1, 2, -1, -3])) for _ in range(3))]
            self.assert_gives(view + 1, lambda x: x + 1, view)
        wide = self.values("u1", 3, 2, 1_500_001)[:, ::-1]  # Pieces end within its rows.
        self.assert_same(of_one(lambda x: x, "u1", wide.shape[1:]).run(wide, device=DEVICE), wide)
        repeated = np.broadcast_to(np.float32(2), 1000)
        self.assert_gives(repeated, lambda x: x, repeated)

    def test_outputs_of_each_kind_into_the_callers_arrays(self):
        pipeline, values = of_one(lambda x: [x + 1, x[x > 1], sluice.max(x)]), np.float32([1, 2, 3])
        room, most = np.zeros(5, "f4"), np.zeros((), "f4")
        plus, kept, found = pipeline.run(values, out=(None, room, most), device=DEVICE)
        self.assertEqual((plus.tolist(), kept.tolist(), room[:2].tolist(), float(most)), ([2, 3, 4], [2, 3], [2, 3], 3))
        self.assertIs(found, most)
        with self.assertRaisesRegex(sluice.RunError, "full"):
            pipeline.run(values, out=(None, room[:1], None), device=DEVICE)

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_tensors_give_tensors(self):
        import torch

        values = torch.arange(20.0, requires_grad=True)[::2]
        self.assertTrue(torch.equal(of_one(lambda x: x * 2).run(values, device=DEVICE), values * 2))
        with self.assertRaisesRegex(TypeError, "input 'x'"):
            of_one(lambda x: x).run(values.bfloat16())

    def test_long_chunks_of_pinned_memory_through_many_stages(self):
        x = y = sluice.input("x", np.int32)
        for _ in range(8):
            y = sluice.shift(y, 1)
        given = sluice.pinned_empty(10_000_000, np.int32, DEVICE)
        given[:] = np.arange(len(given))
        total = sluice.Pipeline([x], [sluice.sum(y)]).run(given, device=DEVICE, chunk=3_000_000)
        self.assertEqual(total, given[:-8].sum())

    def test_records_that_outgrow_their_array_many_times(self):
        x, given = sluice.input("x", np.int64), np.arange(9_000_000)
        kept = sluice.Pipeline([x], [x[x % 9 != 0]])
        for device in DEVICES:
            self.assert_same(kept.run(given, device=device, chunk=50_000), given[given % 9 != 0])

    def test_mistakes_are_refused_before_data_moves(self):
        pipeline, ones, result = chain(), np.ones(4, "f4"), np.zeros(4, "f4")
        for kind, message, inputs, keywords in (
            (TypeError, r"inputs are \(A, B, D\), but it was given 1", [ones], {}),
            (TypeError, "'D' holds float32, but its array holds float64", [ones, ones, np.ones(4)], {}),
            (TypeError, "holds >f4", [ones, ones, ones.astype(">f4")], {}),
            (TypeError, "'B' must be an array, not list", [ones, [1.0] * 4, ones], {}),
            (TypeError, "sluice.open", ["A.npy", ones, ones], {}),
            (TypeError, "masked", [np.ma.array(ones), ones, ones], {}),
            (ValueError, r"shape \(n,\), not \(2, 2\)", [ones.reshape(2, 2), ones, ones], {}),
            (ValueError, "equally long", [ones, ones[:3], ones], {}),
            (ValueError, "gets 4 items, but its array has 5", [ones] * 3, {"out": np.ones(5, "f4")}),
            (ValueError, "is strided", [ones] * 3, {"out": np.ones(8, "f4")[::2]}),
            (ValueError, "is read-only", [ones] * 3, {"out": np.frombuffer(bytes(16), "f4")}),
            (TypeError, "'chunks' is no keyword", [ones] * 3, {"chunks": 2}),
            (TypeError, "chunk must be an integer", [ones] * 3, {"chunk": 1e6}),
            (ValueError, "chunk size is 0", [ones] * 3, {"chunk": 0}),
            (ValueError, "streams is -1", [ones] * 3, {"streams": -1}),
            (ValueError, "unknown device 'gpu'", [ones] * 3, {"device": "gpu"}),
            (ValueError, "timeout is nan", [ones] * 3, {"timeout": np.nan}),
            (TypeError, "progress is True or a function", [ones] * 3, {"progress": "yes"}),
            (ValueError, "checkpoint", [ones] * 3, {"resume": b"nonsense"}),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                pipeline.run(*inputs, **{"out": result, "device": DEVICE} | keywords)
        self.assertFalse(result.any())


class Runs(PackageCase):
    def test_explain_says_which_stages_look_ahead(self):
        x = sluice.input("x", np.float32)
        centred, trailing = (sluice.Pipeline([x], [sluice.rolling(x, 31, sluice.min, center=c)]) for c in (True, False))
        self.assertIn("rolling waits for 15 later items", centred.explain(device=DEVICE).text)
        self.assertNotIn("later item", trailing.explain(device=DEVICE).text)

    def test_explain_says_what_run_does(self):
        pipeline, inputs = chain(), self.values("f4", 3, 10_000)
        schedule = {"device": DEVICE, "chunk": 1000, "streams": 2, "mode": "graph", "observe": "trace"}
        planned = pipeline.explain(*inputs, **schedule)
        pipeline.run(*inputs, **schedule)
        done = pipeline.report
        for each in (planned, done):
            self.assertEqual((each.chunk, each.streams, each.mode), (1000, 2, "graph"))
        self.assertEqual((done.items, done.chunks, done.outputs, done.input_bytes), (10_000, 10, [10_000], 120_000))
        self.assertIn("((A + B) + D)", str(planned))
        self.assertIn(done.device, str(done))
        self.assertTrue(json.loads(done.to_json()) and json.loads(done.to_perfetto()))
        self.assertEqual(pipeline.explain(device=DEVICE, chunk=7).chunk, 7)

    def test_progress(self):
        pipeline, seen, screen = of_one(lambda x: x + 1), [], io.StringIO()
        pipeline.run(np.ones(1000, "f4"), progress=seen.append, chunk=100, device=DEVICE)
        self.assertEqual((seen, seen[-1]), (sorted(set(seen)), 1000))
        with contextlib.redirect_stderr(screen):
            pipeline.run(np.ones(1000, "f4"), progress=True, device=DEVICE)
        self.assertIn("100%", screen.getvalue())

    def test_stop(self):
        stop = sluice.Stop()
        with self.assertRaises(sluice.Cancelled):
            of_one(lambda x: x + 1).run(
                np.ones(100_000, "f4"), stop=stop, progress=lambda _: stop.request(), chunk=10, device=DEVICE
            )

    def test_threads_share_a_pipeline(self):
        pipeline, inputs = chain(), [self.values("f4", 3, 5000 + each) for each in range(24)]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            found = pool.map(lambda each: pipeline.run(*each, device=DEVICE, chunk=512), inputs)
            for result, (a, b, d) in zip(found, inputs, strict=True):
                self.assert_same(result, a + b + d)

    def test_a_pipeline_as_a_stage(self):
        def negate(chunk, out):
            out[:] = -chunk

        inner, values = of_one(lambda x: sluice.scan(sluice.stage(negate, x), sluice.sum), "i8"), self.values("i8", 500)
        self.assert_gives(values.cumsum().cumsum(), lambda x: inner(inner(x)), values)

    def test_resuming_at_each_checkpoint(self):
        pipeline = of_one(lambda x: [sluice.scan(x, sluice.sum), x[x > 0], sluice.max(x)], "i8")
        values, checkpoints = self.values("i8", 1000), []
        whole = pipeline.run(values, on_checkpoint=checkpoints.append, checkpoint_every=0, chunk=150, device=DEVICE)
        self.assertTrue(checkpoints)
        for checkpoint in checkpoints:
            position, counts = sluice.inspect_checkpoint(checkpoint)
            rest = pipeline.run(values, resume=checkpoint, device=DEVICES[0])
            for found, expected in zip(rest, (whole[0][position:], whole[1][counts[1] :], whole[2]), strict=True):
                self.assert_same(found, expected)
            out = [whole[0] * (np.arange(1000) < position), np.resize(whole[1][: counts[1]], 1000), None]
            for found, expected in zip(
                pipeline.run(values, out=out, resume=checkpoint, device=DEVICE), whole, strict=True
            ):
                self.assert_same(found, expected)

    def test_a_stored_checkpoint_of_version_1(self):
        def define(x):
            key, time = x % 7, sluice.position(x).astype("i8")
            return [
                sluice.scan(x, sluice.sum),
                sluice.reduce_every(x, 100, sluice.mean),
                sluice.argmax(x),
                sluice.histogram(x, 10, 0, 100),
                sluice.reduce_by_key(key, x, sluice.max, capacity=9),
                sluice.reduce_by_key(key, x, sluice.sum, keys=7, per=sluice.period(time, 300)),
                sluice.runs(x, x > 10, sluice.sum),
                sluice.resample(x.astype("f8"), np.arange(9.0), 3, 2),
            ]

        values = np.arange(2000) ** 2 % 101
        pipeline = of_one(define, "i8")
        checkpoint = (Path(__file__).parent / "stored" / "1.checkpoint").read_bytes()
        position, counts = sluice.inspect_checkpoint(checkpoint)
        self.assertEqual(position, 1237)
        rest = pipeline.run(values, resume=checkpoint, device=DEVICE)
        for found, whole, count in zip(rest, pipeline.run(values, device=DEVICE), counts, strict=True):
            self.assert_same(found, whole[count:] if count else whole)

    def test_a_checkpoint_knows_its_formula_however_long(self):
        def long(last):
            return of_one(lambda x: sum(x * each for each in (*range(30), last)))

        with long(1).start(print, device=DEVICE) as live:
            checkpoint = live.checkpoint()
        self.assertEqual(len(long(1).run(np.ones(3, "f4"), resume=checkpoint, device=DEVICE)), 3)
        with self.assertRaisesRegex(ValueError, "another definition"):
            long(2).run(np.ones(3, "f4"), resume=checkpoint, device=DEVICE)


class Live(PackageCase):
    def test_random_pieces(self):
        values = self.values("i8", 20_000, 2)
        for device in DEVICES:
            results = []
            pipeline = of_one(lambda x: sluice.scan(x, sluice.sum), "i8", 2)
            with pipeline.start(results.append, device=device, chunk=500) as live:
                for piece in np.split(values, np.sort(self.random.integers(0, 20_000, 60))):
                    self.assertEqual(live.push(piece), len(piece))
            self.assert_same(np.concatenate(results), values.cumsum(0))
            self.assertEqual(live.report.items, 20_000)
            with self.assertRaisesRegex(ValueError, "has ended"):
                live.push(values)

    def test_parameters_gaps_and_snapshots(self):
        gain, scaled, totals = sluice.parameter(1, "f4"), [], []

        def on_result(values, total):
            scaled.extend(values.tolist())
            totals.extend(total.tolist())

        with of_one(lambda x: [x * gain, sluice.sum(x)]).start(on_result, device=DEVICE) as live:
            live.push(np.float32([1, 2]))
            live.snapshot()
            self.assertEqual(live.set(gain, 10), 2)
            live.skip(5)
            live.push(np.float32([3]))
            with self.assertRaisesRegex(ValueError, r"shape \(\), but its new value has \(2,\)"):
                live.set(gain, [1, 2])
        self.assertEqual((scaled, totals, live.report.gaps), ([1, 2, 30], [3, 6], [(2, 5)]))

    def test_flush_sends_what_waits(self):
        arrived = threading.Event()
        with of_one(lambda x: x).start(lambda _: arrived.set(), device=DEVICE, max_delay=1000) as live:
            live.push(np.ones(1, "f4"))
            live.flush()
            self.assertTrue(arrived.wait(30))

    def test_an_exception_cancels(self):
        results = []
        with self.assertRaises(ZeroDivisionError):
            with of_one(sluice.sum).start(results.append, device=DEVICE) as live:
                live.push(np.ones(10, "f4"))
                raise ZeroDivisionError
        self.assertEqual(results, [])

    def test_a_callbacks_exception_is_the_cause(self):
        with self.assertRaisesRegex(sluice.RunError, "the result callback") as caught:
            with of_one(lambda x: x).start(lambda _: 1 // 0, device=DEVICE) as live:
                live.push(np.ones(10, "f4"))
        self.assertIsInstance(caught.exception.__cause__, ZeroDivisionError)

    def test_the_callback_can_cancel(self):
        with of_one(lambda x: x).start(lambda _: live.cancel(), device=DEVICE, chunk=10) as live:
            with self.assertRaises(sluice.Cancelled):
                live.push(np.ones(100_000, "f4"))


class Losses(PackageCase):
    def test_items_that_are_left_over_are_warned_of(self):
        x = sluice.input("x", "f8")
        for result in sluice.reduce_every(x, 2, sluice.sum), sluice.channelize(x, np.ones(4), 2):
            pipeline = sluice.Pipeline([x], [result])
            for _ in range(2):  # A run that was quick stays on this thread the next time.
                with self.assertWarnsRegex(RuntimeWarning, "1 item") as told:
                    pipeline.run(np.ones(7), device=DEVICE)
                self.assertEqual(told.filename, __file__)
            with self.assertWarnsRegex(RuntimeWarning, "1 item"), pipeline.start(len, device=DEVICE) as live:
                live.push(np.ones(7))

    def test_so_is_a_live_run_that_is_dropped(self):
        x = sluice.input("x", "f8")
        with self.assertWarnsRegex(ResourceWarning, "dropped before it was finished"):
            sluice.Pipeline([x], [x + 1]).start(len, device=DEVICE).push(np.ones(7))


if __name__ == "__main__":
    main()
