"""Pipelines, signals, readers and reports in a pickle."""

import contextlib
import copy
import doctest
import importlib.util
import pickle
import subprocess
import sys
import types
import unittest.mock

import numpy as np
import sluice
from package_case import DEVICE, PackageCase, main


def again(given):
    return pickle.loads(pickle.dumps(given))


def halves(chunk):
    return chunk / 2, chunk > 0


class Model:
    def __init__(self):
        x = sluice.input("x", "f4")
        self.gain = 3
        self.pipeline = sluice.Pipeline([x], [sluice.stage(self.step, x)])

    def step(self, chunk):
        return chunk * self.gain


class Definitions(PackageCase):
    @unittest.skipUnless(importlib.util.find_spec("cloudpickle"), "cloudpickle is not installed")
    def test_every_example_of_the_docstrings_holds_for_a_pickled_pipeline(self):
        import cloudpickle

        runner, own_run, copies = doctest.DocTestRunner(), sluice.Pipeline.run, []

        def run_a_copy(pipeline, *inputs, **options):
            copies.append(cloudpickle.loads(cloudpickle.dumps(pipeline)))
            results = own_run(copies[-1], *inputs, **options)
            pipeline._latest_report = copies[-1].report
            return results

        with unittest.mock.patch.object(sluice.Pipeline, "run", run_a_copy), contextlib.chdir(self.folder):
            for module in sluice, sluice.signal, sluice.ndimage:
                for name in getattr(module, "__all__", ()):
                    if isinstance(value := getattr(module, name), type | types.FunctionType):
                        for test in doctest.DocTestFinder().find(value, name, False, {"np": np, "sluice": sluice}):
                            runner.run(test)
        self.assertEqual(runner.failures, 0)
        self.assertGreater(len(copies), 15)

    def test_another_process_resumes_a_checkpoint_with_the_copy(self):
        x, keys, gain = sluice.input("x", "i8"), sluice.input("keys", "u1"), sluice.parameter([1, 2], "i8")
        inner = sluice.Pipeline([x], [sluice.scan(x * gain, sluice.sum)])
        pipeline = sluice.Pipeline([x, keys], [inner(x + sluice.table(5, "i8")).named("totals") + keys])
        pipeline.set(gain, [3, 4])
        inputs = self.values("i2", 500).astype("i8"), self.values("u1", 500)
        with pipeline.start(lambda _: None, device=DEVICE) as live:
            live.push(*(each[:200] for each in inputs))
            checkpoint = live.suspend()
        script = "import pickle, sys; p, i, c = pickle.load(sys.stdin.buffer)\n"
        script += "pickle.dump(p.run(*i, resume=c, device='cpu'), sys.stdout.buffer)"
        given = pickle.dumps((pipeline, inputs, checkpoint))
        found = subprocess.run([sys.executable, "-c", script], input=given, stdout=subprocess.PIPE, check=True).stdout
        expected = np.cumsum((inputs[0] + 5)[:, None] * [3, 4], axis=0) + inputs[1][:, None]
        self.assert_same(pickle.loads(found), expected[200:])

    def test_what_shares_a_pickle_shares_its_inputs_and_parameters(self):
        x, gain = sluice.input("x", "f4"), sluice.parameter(2, "f4")
        half, positive = sluice.stage(halves, x * gain, outputs=["f4", bool])
        positive, gain, x, half, pipeline = again((positive, gain, x, half, sluice.Pipeline([x], [half])))
        values, both = self.values("f4", 50), sluice.Pipeline([x], [np.where(positive, half, 0)])
        pipeline.set(gain, 8)
        self.assert_same(pipeline.run(values, device=DEVICE), values * 4)
        self.assert_same(both.run(values, device=DEVICE), np.maximum(values, 0))
        self.assertEqual(str(both.explain()).count("halves #2"), 0)
        self.assertIs(copy.copy(half), half)

    def test_a_chain_of_any_length(self):
        y = x = sluice.input("x", "i4")
        for _ in range(600):
            y = (y + 1).named("step")
        self.assertEqual(again(sluice.Pipeline([x], [y])).run(np.int32([1]), device="cpu").tolist(), [601])

    def test_an_object_that_holds_a_pipeline_of_its_own_method(self):
        for model in again(Model()), copy.deepcopy(Model()):
            model.gain = 5
            self.assertEqual(model.pipeline.run(np.float32([2]), device=DEVICE).tolist(), [10])


class Others(PackageCase):
    def test_a_reader_opens_the_same_files_from_another_folder(self):
        values, x = self.values("i2", 100, 2), sluice.input("x", "i2", 2)
        (self.folder / "a [1]").mkdir()
        with contextlib.chdir(self.folder / "a [1]"):
            values[:40].tofile("part_0.bin")
            values[40:].tofile("part_1.bin")
            names = "part_*.bin", ["part_0.bin", "part_1.bin"]
            stored = [pickle.dumps(sluice.open(each, dtype="i2", channels=2, start=7)) for each in names]
        pipeline = sluice.Pipeline([x], [x])
        for each in stored:
            self.assertEqual(pickle.loads(each).length, 93)
            self.assert_same(pipeline.run(again(pickle.loads(each)), device=DEVICE), values[7:])
        values.tofile(self.folder / "a [1]/part_2.bin")
        with self.assertRaisesRegex(ValueError, "length 93> was opened, but this process finds .* length 193"):
            pipeline.run(pickle.loads(stored[0]))

    def test_a_socket_and_a_closed_reader_are_refused(self):
        with sluice.open("udp://127.0.0.1:0", dtype="i2") as feed, self.assertRaisesRegex(TypeError, "udp.* no file"):
            pickle.dumps(feed)
        np.save(self.folder / "x.npy", np.ones(3))
        (reader := sluice.open(self.folder / "x.npy")).close()
        with self.assertRaisesRegex(ValueError, "x.npy has been closed"):
            pickle.dumps(reader)

    def test_a_report_keeps_everything_and_shows_as_text(self):
        x = sluice.input("x", "f4")
        pipeline = sluice.Pipeline([x], [sluice.frames(x, 4)])
        with self.assertWarns(RuntimeWarning):
            pipeline.run(np.ones(1001, "f4"), device=DEVICE, chunk=100, observe="trace")
        report, found = pipeline.report, again(pipeline.report)
        self.assertEqual((found.to_json(), found.to_perfetto()), (report.to_json(), report.to_perfetto()))
        self.assertEqual((found.items, found.warnings, repr(found)), (1001, report.warnings, str(report)))
        self.assertIn("1001 items in 11 chunks", repr(found))
        self.assertEqual(repr(pipeline.explain()), pipeline.explain().text)


if __name__ == "__main__":
    main()
