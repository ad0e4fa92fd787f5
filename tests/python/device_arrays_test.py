"""CuPy arrays and PyTorch tensors on a GPU. It needs --gpu."""

import importlib.util
import unittest

import numpy as np
import sluice
from package_case import PackageCase, main

ITEMS = 1 << 20
DELAY_CYCLES = 100_000_000  # About 50 ms, so that a run that did not wait would read the old values.


def of_one(define, dtype="f4"):
    x = sluice.input("x", dtype)
    outputs = define(x)
    return sluice.Pipeline([x], outputs if isinstance(outputs, list) else [outputs])


class LibraryTests:
    """A subclass has `module`, `arrays`, `new_stream`, `using`, `delay`, `upload` and `download`."""

    def zeros(self, items=ITEMS):
        array = self.upload(np.zeros(items, "f4"))
        self.download(array[:1])
        return array

    def write_late(self, array, value):
        self.delay()
        array[:] = value

    def assert_all(self, array, value):
        self.assertEqual(np.unique(self.download(array)).tolist(), [value])

    def test_a_checkpoint_knows_its_array(self):
        pipeline, values, saved = of_one(sluice.sum), self.zeros(), []
        self.write_late(values, 1)
        pipeline.run(values, on_checkpoint=saved.append, checkpoint_every=0, chunk=ITEMS // 4)
        self.assert_all(pipeline.run(values, resume=saved[0]), ITEMS)
        self.write_late(values, 2)
        with self.assertRaisesRegex(ValueError, "'x' has other values"):
            pipeline.run(values, resume=saved[0])

    def test_inputs_written_on_the_current_stream_just_before(self):
        pipeline, values = of_one(lambda x: x + 1), self.zeros()
        for number in range(4):  # The first run also sets itself up, which takes longer than the delay.
            with self.using(self.new_stream()):
                self.write_late(values, number)
                result = pipeline.run(values)
            self.assertIs(type(result), type(values))
            self.assert_all(result, number + 1)
        self.write_late(values, 9)
        self.assert_all(pipeline.run(values), 10)

    def test_after_another_stream(self):
        pipeline, values = of_one(lambda x: x + 1), self.zeros()
        for number in range(3):
            stream = self.new_stream()
            with self.using(stream):
                self.write_late(values, number)
            self.assert_all(pipeline.run(values, after=stream), number + 1)

    def test_an_output_that_was_in_use_just_before(self):
        pipeline, result = of_one(lambda x: x + 1), self.zeros()
        for number in range(3):
            stream = self.new_stream()
            with self.using(stream):
                self.write_late(result, -1)
                self.assertIs(pipeline.run(np.full(ITEMS, number, "f4"), out=result), result)
            stream.synchronize()
            self.assert_all(result, number + 1)

    def test_pushes_are_read_in_the_streams_order(self):
        results, piece = [], self.zeros(1000)
        with of_one(lambda x: x + 1).start(results.append) as live, self.using(self.new_stream()):
            for number in range(4):
                self.write_late(piece, number)
                live.push(piece)
        self.assert_same(np.concatenate(results), np.repeat(np.float32([1, 2, 3, 4]), 1000))

    def test_pushes_that_wait_for_slots_are_too(self):
        results, piece = [], self.zeros(1000)
        with of_one(lambda x: x + 1).start(results.append, chunk=10) as live, self.using(self.new_stream()):
            for number in range(3):
                self.write_late(piece, number)
                live.push(piece)
        self.assert_same(np.concatenate(results), np.repeat(np.float32([1, 2, 3]), 1000))

    def test_a_stage_runs_on_its_stream_and_after_its_own_arrays_are_written(self):
        offset = self.zeros(1)

        def slow(chunk, out):
            self.assertIs(type(chunk), type(offset))
            shifted = chunk + offset
            self.delay(DELAY_CYCLES // 50)
            out[:] = shifted

        pipeline = of_one(lambda x: sluice.stage(slow, x * 2, arrays=self.arrays) + 1)
        values = self.values("f4", ITEMS)
        for number, mode in enumerate(["streams", "streams", "graph", "mapped"]):
            with self.using(self.new_stream()):
                self.write_late(offset, number)
                self.assert_same(pipeline.run(values, chunk=ITEMS // 10, mode=mode), values * 2 + number + 1)

    def test_types_offsets_and_kinds_of_result(self):
        for dtype in ("?", "u1", "f2", "i8", "c8"):
            values = self.values(dtype, 5001)
            pipeline = of_one(lambda x: [x + x, x[x != 0], sluice.sum(x != 0)], dtype)
            doubled, kept, count = pipeline.run(self.upload(values)[1:], chunk=999)
            self.assert_same(self.download(doubled), values[1:] + values[1:])
            self.assert_same(kept, values[1:][values[1:] != 0])
            self.assert_same(self.download(count), np.int64(len(kept)))
        self.assertEqual(len(of_one(lambda x: x + 1).run(self.zeros(0))), 0)

    def test_mistakes_are_refused_by_name(self):
        pipeline, values = of_one(lambda x: x + 1), self.zeros(8)
        for kind, message, mistake in (
            (ValueError, "'x' is a strided array on a GPU", lambda: pipeline.run(values[::2])),
            (TypeError, "its array holds float64", lambda: pipeline.run(self.upload(np.zeros(8)))),
            (ValueError, r"not \(2, 4\)", lambda: pipeline.run(values.reshape(2, 4))),
            (ValueError, "the run is on the CPU", lambda: pipeline.run(values, device="cpu")),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                mistake()


@unittest.skipUnless(importlib.util.find_spec("cupy"), "CuPy is not installed")
class CuPy(LibraryTests, PackageCase):
    arrays = "cupy"

    def setUp(self):
        super().setUp()
        self.module = importlib.import_module("cupy")
        self.upload, self.download = self.module.asarray, self.module.asnumpy
        self.spin = self.module.RawKernel(
            'extern "C" __global__ void spin(long long n) { for (auto end = clock64() + n; clock64() < end;) {} }',
            "spin",
        )

    def new_stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def using(self, stream):
        return stream

    def delay(self, cycles=DELAY_CYCLES):
        self.spin((1,), (1,), (np.int64(cycles),))

    def test_its_transforms_in_a_stage_share_no_work_area(self):
        length, rows = 100_003, 256
        values = (self.module.arange(rows * length, dtype="i4") % 1013).astype("c8").reshape(rows, length)
        values *= self.module.arange(1, rows + 1, dtype="f4")[:, None]
        expected = self.module.fft.fft(values)
        x = sluice.input("x", "c8", length)
        pipeline = sluice.Pipeline([x], [sluice.stage(lambda chunk, out: self.module.fft.fft(chunk), x)])
        for _ in range(3):
            errors = abs(pipeline.run(values, chunk=16, streams=4) - expected).max(1) / abs(expected).max(1)
            self.assertLess(float(errors.max()), 1e-3)

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_a_push_orders_the_stream_of_each_library(self):
        tensor, zeros, results = importlib.import_module("torch").ones(1000, device="cuda"), self.zeros(1000), []
        a, b = sluice.input("a", "f4"), sluice.input("b", "f4")
        with sluice.Pipeline([a, b], [a + b]).start(results.append) as live, self.new_stream():
            for _ in range(3):
                tensor.fill_(1)
                self.delay()
                live.push(zeros, tensor)
                tensor.fill_(99)
        self.assert_same(np.concatenate(results), np.ones(3000, "f4"))

    def test_after_the_per_thread_stream(self):
        pipeline, values, stream = of_one(lambda x: x + 1), self.zeros(), self.module.cuda.Stream.ptds
        for number in range(3):
            with stream:
                self.write_late(values, number)
            self.assert_all(pipeline.run(values, after=stream, stop=sluice.Stop()), number + 1)


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
class PyTorch(LibraryTests, PackageCase):
    arrays = "torch"

    def setUp(self):
        super().setUp()
        self.module = importlib.import_module("torch")
        self.new_stream, self.using = self.module.cuda.Stream, self.module.cuda.stream

    def upload(self, values):
        return self.module.from_numpy(values).cuda()

    def download(self, tensor):
        return tensor.cpu().numpy()

    def delay(self, cycles=DELAY_CYCLES):
        self.module.cuda._sleep(cycles)

    def test_what_it_keeps_for_each_stream_does_not_pile_up(self):
        weights, values, held = self.upload(np.ones((64, 64), "f4")), np.ones((8192, 64), "f4"), []
        x = sluice.input("x", "f4", 64)
        for _ in range(6):
            product = sluice.stage(lambda chunk, out: chunk @ weights, x, arrays="torch")
            self.assert_same(sluice.Pipeline([x], [product]).run(values, chunk=256), values * 64)
            held.append(self.module.cuda.memory_allocated())
        self.assertEqual(held[-1], held[1])

    def test_a_checkpoint_knows_a_models_weights(self):
        def through_model(bias):
            model = self.module.nn.Sequential(self.module.nn.Linear(1, 1), self.module.nn.ReLU()).cuda()
            model[0].weight.data.fill_(2)
            model[0].bias.data.fill_(bias)
            return of_one(lambda x: sluice.stage(lambda chunk, out: model(chunk[:, None])[:, 0], x, arrays="torch"))

        with through_model(1).start(len) as live:
            live.push(np.ones(3, "f4"))
            checkpoint = live.suspend()
        self.assert_same(through_model(1).run(np.ones(4, "f4"), resume=checkpoint), np.float32([3]))
        with self.assertRaisesRegex(ValueError, "another definition"):
            through_model(2).run(np.ones(4, "f4"), resume=checkpoint)

    def test_pinned_tensors(self):
        values = self.module.arange(1000.0).pin_memory()
        self.assertTrue(self.module.equal(of_one(lambda x: x + 1).run(values), values + 1))


if __name__ == "__main__":
    main()
