"""A checkpoint belongs to one definition and one input."""

import collections
import contextlib
import functools
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import scipy.interpolate
import scipy.sparse
import sluice
from package_case import DEVICE, PackageCase, main

x = sluice.input("x", "f8")


def of(*outputs):
    return sluice.Pipeline([x], outputs)


def checkpoint_of(pipeline):
    with pipeline.start(lambda *_: None, device=DEVICE) as live:
        live.push(np.ones(5))
        return live.suspend()


def scaled_by(gain):
    return lambda chunk, out, *state: chunk[: len(out)] * gain


def flat(items):
    return sluice.unframe(items.reshape(-1))


def squares(y):
    return sluice.frames(y, 16).reshape((4, 4))


def key(y):
    return sluice.position(y) % 2


REDUCERS, RESTS, TAPS = (sluice.min, sluice.max), ("drop", "pad"), ([1, 2, 3, 4], [1, 2, 3, 5])
# Each has a signal of float64 to another, and then the two values of each of its settings.
MIDDLES = [
    (lambda y, ufunc, number: ufunc(y, number), (np.add, np.multiply), (1, 2)),
    (lambda y, first: y - 1 if first else 1 - y, (True, False)),
    (lambda y, dtype: y.astype(dtype).astype("f8"), ("f4", "f2")),
    (lambda y, low, high: np.clip(y, low, high), (0, 1), (2, 3)),
    (lambda y, level, other: np.where(y > level, y, other), (0, 1), (0, 1)),
    (lambda y, field: sluice.record(a=y, b=-y)[field], ("a", "b")),
    (lambda y, part: part(y * 1j), (np.real, np.imag)),
    (lambda y, values: flat(y * np.array(values)), TAPS),
    (lambda y, values: flat(y * sluice.table(values)), TAPS),
    (lambda y, make: y * make(2.0), (sluice.table, sluice.parameter)),
    (sluice.fir, TAPS, (1, 2)),
    (sluice.convolve, TAPS, (1, 2)),
    (sluice.resample, TAPS, (1, 2), (3, 5)),
    (lambda y, taps, bins: flat(abs(sluice.channelize(y, taps, bins))), TAPS, (2, 4)),
    (lambda y, *settings: flat(sluice.frames(y, *settings)), (3, 4), (0, 1), RESTS),
    (lambda y, taper: flat(sluice.frames(y, taper)), TAPS),
    (lambda y, transform: flat(abs(transform(sluice.frames(y, 4)))), (sluice.fft, sluice.ifft)),
    (lambda y, n: flat(sluice.irfft(sluice.rfft(sluice.frames(y, 4)), n)), (4, 5)),
    (sluice.decimate, (2, 3)),
    (lambda y, axes: flat(sluice.transpose(squares(y), axes)), ((0, 1), (1, 0))),
    (
        lambda y, axis, start, step: flat(sluice.slice(squares(y), axis, start, start + step + 1, step)),
        (0, 1),
        (0, 1),
        (1, 2),
    ),
    (sluice.reduce_every, (2, 3), REDUCERS, RESTS),
    (lambda y, *settings: flat(sluice.reduce_axis(squares(y), *settings)), (0, 1), REDUCERS),
    (lambda y, *pole: sluice.scan(y, sluice.one_pole(*pole)), (1, 2), (0.5, 0.25)),
    (
        lambda y, reducer, how, keys: sluice.scan_by_key(key(y), y, reducer, **{how: keys}),
        REDUCERS,
        ("keys", "capacity"),
        (2, 3),
    ),
    (
        lambda y, gain, history, ahead, state: sluice.stage(
            scaled_by(gain), y, history=history, ahead=ahead, state=state
        ),
        *[(1, 2)] * 3,
        (0.0, 1.0),
    ),
    (lambda y, number: of(x + number)(y), (1, 2)),
]
LASTS = [
    (sluice.reduce, REDUCERS),
    (sluice.reduce, (sluice.argmin, sluice.argmax)),
    (lambda y, *edges: sluice.histogram(y, *edges), (2, 3), (0, 1), (2, 3)),
    (lambda y, select, level: select(y, lambda each: each > level), (sluice.filter, sluice.find), (0, 1)),
    (lambda y, level, reducer: sluice.runs(y, y > level, reducer), (0, 1), REDUCERS),
    (
        lambda y, reducer, length: sluice.reduce_by_key(
            key(y), y, reducer, keys=2, per=sluice.period(sluice.position(y), length)
        ),
        REDUCERS,
        (5, 6),
    ),
]


def reading(held, read):
    return lambda chunk, out: chunk * float(read(held))


class Lazy:
    def __init__(it, gain):
        it.gain, it.table, it.log, it.started = gain, None, SimpleNamespace(), time.perf_counter()

    @functools.cached_property
    def twice(it):
        return 2 * it.gain

    def __call__(it, chunk, out):
        if it.table is None:
            it.table = np.ones(1)
        return chunk * it.twice


class Unreadable(dict):
    def items(self):
        raise OSError("closed")


def with_a_log(gain):
    settings, log = SimpleNamespace(gain=gain, resume=time.perf_counter()), SimpleNamespace()

    def function(chunk, out):
        log.gain = settings.gain
        return chunk * settings.gain

    return function


def padded(gain):
    values = np.frombuffer(bytearray(os.urandom(16)), np.dtype("u1,f8", align=True))
    values["f0"], values["f1"] = 1, gain
    return values


HOLDERS = [
    Lazy,
    with_a_log,
    lambda k: reading(collections.deque([k]), lambda held: held[0]),
    lambda k: reading({"gain": k}.get, lambda held: held("gain")),
    lambda k: reading(dict.fromkeys((k, 5 - k)), lambda held: next(iter(held))),
    lambda k: reading(np.ma.masked_equal([2.0, 3.0], k), np.sum),
    lambda k: reading((k, Unreadable()), lambda held: held[0]),
    lambda k: reading(padded(k), lambda held: held["f1"][0]),
    lambda k: reading(np.full(200_000, k), np.max),
    lambda k: reading(scipy.sparse.csr_array([[k]]), lambda held: held.sum()),
    lambda k: reading(scipy.interpolate.CubicSpline([0, 1], [0, k]), lambda held: held(1)),
]

SCRIPT = """
import functools, logging, sys, threading
import numpy as np, sluice

GAIN, WEIGHTS, OPTIONS = 2.0, np.arange(3.0), {"floor": 0, "names": {"a", "b", "c"}}
calls, lock = [], threading.Lock()

class Model:
    def __init__(self, bias):
        self.bias, self.count = bias, 0

    def set_bias(self, bias):
        self.bias = bias

    def note(self):
        self.count += 1

    def __call__(self, chunk):
        self.note()
        return chunk + self.bias

def helper(chunk, power=2):
    own = {}
    own["floor"] = own["GAIN"] = 0
    return chunk**power

def make(offset, model):
    def function(chunk, out, scale):
        "Scales."
        with lock:
            calls.append(len(chunk))  # A comment.
        logging.debug("called")
        out[:] = np.maximum(model(helper(chunk)) * GAIN * scale + WEIGHTS.sum() + offset, OPTIONS["floor"])
    return functools.partial(function, scale=7)

x = sluice.input("x", "f8")
first, second = lambda chunk, out: chunk + 10, lambda chunk, out: chunk * 10
pipeline = sluice.Pipeline([x], [sluice.sum(sluice.stage(make(4, Model(5)), sluice.stage(second, x)))])
with pipeline.start(lambda _: None, device="cpu") as live:
    live.push(np.ones(int(sys.argv[1])))
    print(live.suspend()[24:32].hex())
"""


class Definitions(PackageCase):
    def assert_refused(self, pipeline, checkpoint):
        with self.assertRaisesRegex(ValueError, "belongs to another definition"):
            pipeline.start(print, resume=checkpoint, device=DEVICE)

    def test_any_one_setting_of_a_random_pipeline(self):
        def build(steps):
            y = x
            for (define, *settings), chosen in steps:
                y = define(y, *(values[which] for values, which in zip(settings, chosen, strict=True)))
            return of(y)

        def drawn(kind):
            return kind, list(self.random.integers(0, 2, len(kind) - 1))

        for number, kind in enumerate(MIDDLES + LASTS):
            for setting in range(len(kind) - 1):
                steps = [drawn(MIDDLES[each]) for each in self.random.integers(0, len(MIDDLES), 2)]
                steps.append(drawn(LASTS[self.random.integers(len(LASTS))]))
                place = 2 if kind in LASTS else self.random.integers(2)
                steps[place] = drawn(kind)
                with self.subTest(number=number, setting=setting):
                    checkpoint = checkpoint_of(build(steps))
                    build(steps).start(print, resume=checkpoint, device=DEVICE).cancel()
                    steps[place][1][setting] ^= 1
                    self.assert_refused(build(steps), checkpoint)

    def test_names_and_spellings_do_not_count(self):
        y = sluice.input("y", np.float64)
        checkpoint = checkpoint_of(of(sluice.scan(sluice.fir(x.astype("f4") + 1, [1, 2]), sluice.sum)))
        shifted = np.add(sluice.cast(y, np.float32), 1).named("shifted")
        same = sluice.Pipeline([y], [sluice.scan(reducer=sluice.sum, x=sluice.fir(shifted, [1, 2], decimate=1))])
        self.assert_same(same.run(np.ones(6), resume=checkpoint, device=DEVICE), np.float32([32]))

    def test_arrays_count_as_the_run_sees_them(self):
        taps, weights = np.ones(2), np.ones(1)
        pipeline = of(sluice.stage(lambda chunk, out: chunk * float(weights[0]), sluice.fir(x, taps)))
        checkpoint = checkpoint_of(pipeline)
        taps[0] = 5
        self.assert_same(pipeline.run(np.ones(6), resume=checkpoint, device=DEVICE), [2.0])
        weights[0] = 5
        self.assert_refused(pipeline, checkpoint)
        self.assert_same(pipeline.run(np.ones(6), resume=pipeline.accept_changes(checkpoint), device=DEVICE), [10.0])
        with self.assertRaisesRegex(ValueError, "cannot be accepted"):
            of(x + 1).accept_changes(checkpoint)

    def test_constants_count_wherever_they_are_held(self):
        for number, make in enumerate(HOLDERS):
            with self.subTest(number):
                checkpoint = checkpoint_of(pipeline := of(sluice.stage(make(2.0), x)))
                for same in pipeline, of(sluice.stage(make(2.0), x)):
                    same.start(print, resume=checkpoint, device=DEVICE).cancel()
                self.assert_refused(of(sluice.stage(make(3.0), x)), checkpoint)

    def fingerprint_of(self, script, how, items=1):
        (self.folder / "job.py").write_text(script)
        words = {"file": [self.folder / "job.py"], "command": ["-c", script], "input": ["-"]}[how]
        environment = os.environ | {"PYTHONHASHSEED": str(items)}
        done = subprocess.run(
            [sys.executable, *words, str(items)],
            input=script,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def test_a_function_is_its_source_and_its_constants_in_any_process(self):
        first = self.fingerprint_of(SCRIPT, "file")
        harmless = SCRIPT.replace("A comment", "Another").replace("Scales.", "").replace("function", "renamed")
        self.assertEqual(self.fingerprint_of("\n" + harmless, "command", items=0), first)
        for old, new in [
            ("2.0", "2.5"),
            ("arange(3.0)", "ones(3)"),
            ('"floor": 0', '"floor": 1'),
            ("chunk**power", "chunk * power"),
            ("power=2", "power=3"),
            ("scale=7", "scale=8"),
            ("make(4", "make(3"),
            ("Model(5)", "Model(6)"),
            ("chunk + self.bias", "chunk - self.bias"),
            ("stage(second", "stage(first"),
        ]:
            with self.subTest(new):
                self.assertNotEqual(self.fingerprint_of(SCRIPT.replace(old, new), "file"), first)

    def test_a_function_without_a_source(self):
        first = self.fingerprint_of(SCRIPT, "input", items=0)
        self.assertEqual(self.fingerprint_of("\n" + SCRIPT, "input", items=0), first)
        self.assertNotEqual(self.fingerprint_of(SCRIPT.replace("stage(second", "stage(first"), "input", items=0), first)


class Resuming(PackageCase):
    def interrupted(self, pipeline, *inputs, **options):
        saved = []

        def keep_and_fail(checkpoint):
            saved.append(checkpoint)
            raise OSError("power cut")

        with self.assertRaisesRegex(sluice.RunError, "power cut") as self.failure:
            pipeline.run(*inputs, on_checkpoint=keep_and_fail, checkpoint_every=0, chunk=100, device=DEVICE, **options)
        return saved[0]

    def test_into_files(self):
        values, names = self.values("f8", 5000), [self.folder / name for name in ("sums.npy", "large.npy")]
        pipeline = of(sluice.scan(x, sluice.max), x[x > 0])
        checkpoint = self.interrupted(pipeline, values, out=[sluice.open(name, "w") for name in names])
        pipeline.run(values, out=[sluice.open(name, "w") for name in names], resume=checkpoint, device=DEVICE)
        self.assert_same(np.load(names[0]), np.maximum.accumulate(values))
        self.assert_same(np.load(names[1]), values[values > 0])
        self.assertEqual(sorted(self.folder.iterdir()), sorted(names))

    def test_a_file_that_lacks_the_earlier_results_is_refused(self):
        pipeline, values = of(x + 1), np.ones(5000)
        for name in "y.npy", "y.csv":
            with self.assertRaisesRegex(ValueError, "would lack them"):
                pipeline.run(
                    values, out=sluice.open(self.folder / name, "w"), resume=self.interrupted(pipeline, values)
                )
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_another_input(self):
        pipeline, name = of(sluice.sum(x)), self.folder / "x.npy"
        np.save(name, np.ones(5000))
        checkpoint = self.interrupted(pipeline, sluice.open(name))
        with self.assertRaisesRegex(ValueError, "an input of 5000 items, and this one has 6000"):
            pipeline.run(np.ones(6000), resume=checkpoint)
        self.assertEqual(pipeline.run(sluice.open(name), resume=checkpoint), 5000)
        np.save(name, np.zeros(5000))
        with self.assertRaisesRegex(ValueError, "x.npy: is not the file"):
            pipeline.run(sluice.open(name), resume=checkpoint)

    def test_another_array(self):
        pipeline, name = of(sluice.sum(x)), self.folder / "x.npy"
        np.save(name, np.ones(5000))
        checkpoint = self.interrupted(pipeline, np.ones(5000))
        for same in (np.ones(5000), np.load(name, mmap_mode="r"), sluice.open(name), np.ones(10_000)[::2]):
            self.assertEqual(pipeline.run(same, resume=checkpoint), 5000)
        for other in (np.zeros(5000), np.zeros(10_000)[::2]):
            with self.assertRaisesRegex(ValueError, "'x' has other values"):
                pipeline.run(other, resume=checkpoint)
        position = sluice.inspect_checkpoint(checkpoint).position
        self.assertEqual(pipeline.run(np.zeros(5000), resume=pipeline.accept_changes(checkpoint)), position)

    def test_another_part_of_the_same_file(self):
        pipeline, values = of(sluice.sum(x)), np.arange(5000.0)
        np.savez(self.folder / "both.npz", a=values, b=values + 1)
        np.savetxt(self.folder / "both.csv", np.c_[values, values + 1], delimiter=",", header="a,b", comments="")
        self.enterContext(contextlib.chdir(self.folder))
        for name in "both.npz", "both.csv":
            checkpoint = self.interrupted(pipeline, sluice.open(f"{self.folder / name}:a"))
            with self.assertRaisesRegex(ValueError, "another part of it"):
                pipeline.run(sluice.open(f"{self.folder / name}:b"), resume=checkpoint)
            relative = self.interrupted(pipeline, sluice.open(f"{name}:a"))
            with self.assertRaisesRegex(ValueError, "another part of it"):
                pipeline.run(sluice.open(f"{name}:b"), resume=relative)
            self.assertEqual(pipeline.run(sluice.open(f"{name}:a"), resume=checkpoint), values.sum())
            self.assertEqual(pipeline.run(sluice.open(f"{self.folder}/./{name}:a"), resume=checkpoint), values.sum())

    def test_suspend_delivers_nothing_twice(self):
        pipeline, pieces = of(sluice.stage(lambda chunk, out: chunk[2:], x, ahead=2)), []
        with pipeline.start(pieces.append, device=DEVICE) as live:
            live.push(np.arange(5.0))
            checkpoint = live.suspend()
        with pipeline.start(pieces.append, resume=checkpoint, device=DEVICE) as live:
            live.push(np.arange(5.0, 8))
        self.assert_same(np.concatenate(pieces), [2.0, 3, 4, 5, 6, 7, 0, 0])

    def test_a_later_set_wins(self):
        gain = sluice.parameter(2.0)
        pipeline = of(x * gain)
        checkpoint = checkpoint_of(pipeline)
        pipeline.set(gain, 5.0)
        self.assert_same(pipeline.run(np.ones(6), resume=checkpoint, device=DEVICE), [5.0])


if __name__ == "__main__":
    main()
