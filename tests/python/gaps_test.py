"""Random gaps before random stages, against plain loops that follow the manual's table of absent items."""

from dataclasses import dataclass

import numpy as np
import sluice
from package_case import DEVICES, ON_GPU, PackageCase, main

SIZES = [2, 3, 7, 40]


@dataclass
class Items:
    """A whole signal. A lost item is absent at its own position, and a live callback does not get it."""

    values: np.ndarray
    absent: np.ndarray
    lost: np.ndarray

    def reaching(self, values, newest, history=0, ahead=0):
        absent = [self.absent[max(at - history, 0) : at + ahead + 1].any() for at in newest]
        return Items(np.asarray(values, np.float64), np.array(absent, bool), self.lost[list(newest)])

    def shifted(self, by):
        """Item `t - by`, with zeros outside the stream."""
        margin = np.zeros((abs(by), *self.values.shape[1:]))
        return np.concatenate([margin, self.values, margin])[abs(by) - by :][: len(self.values)]

    @property
    def all(self):
        return range(len(self.values))


def shift_by_one(random, x, known):
    return x + 1, known.reaching(known.values + 1, known.all)


def short_filter(random, x, known):
    taps, step = random.integers(-2, 3, random.choice(SIZES)).astype(np.float64), int(random.choice([1, 1, 3]))
    values = sum(tap * known.shifted(back) for back, tap in enumerate(taps))
    return sluice.fir(x, taps, step), known.reaching(values[::step], known.all[::step], len(taps) - 1)


def frame_sums(random, x, known):
    size = int(random.choice(SIZES))
    hop = int(random.integers(1, min(size, 4) + 1))
    newest = known.all[size - 1 :: hop]
    values = sum(known.shifted(back) for back in range(size))[size - 1 :: hop]
    sums = sluice.reduce_axis(sluice.frames(x, size, size - hop), -1, sluice.sum)
    return sums, known.reaching(values, newest, size - 1)


def looking_ahead(random, x, known):
    ahead = int(random.choice(SIZES))

    def later(values, out):
        out[:] = values[ahead:]

    return x - sluice.stage(later, x, ahead=ahead), known.reaching(
        known.values - known.shifted(-ahead), known.all, 0, ahead
    )


def group_maxima(random, x, known):
    size = int(random.choice(SIZES))
    groups = [slice(first, first + size) for first in known.all[::size]]
    values = np.zeros((len(groups), *x.shape))
    for index, each in enumerate(groups):
        if not known.absent[each].all():
            values[index] = known.values[each][~known.absent[each]].max(axis=0)
    absent, lost = (np.array([flags[each].all() for each in groups], bool) for flags in (known.absent, known.lost))
    return sluice.reduce_every(x, size, sluice.max, leftover="shorten"), Items(values, absent, lost)


def running_sum(random, x, known):
    values = known.values.copy()
    values[known.absent] = 0
    return sluice.scan(x, sluice.sum), known.reaching(values.cumsum(axis=0), known.all)


def concealed(random, x, known):
    values, never = known.values.copy(), np.zeros(len(known.values), bool)
    values[known.absent] = -3
    return sluice.fill(x, -3), Items(values, never, never)


def moved(random, x, known):
    by = int(random.choice(SIZES) * random.choice([-1, 1]))
    absent = Items(known.absent, known.absent, known.lost).shifted(by) != 0
    return sluice.shift(x, by), Items(known.shifted(by), absent, known.lost)


def moving_sum(random, x, known):
    size, center = int(random.choice([*SIZES, 150])), bool(random.integers(2))
    ahead = (size - 1) // 2 if center else 0
    windows = [slice(max(at + ahead + 1 - size, 0), at + ahead + 1) for at in known.all]
    values = np.array([known.values[each][~known.absent[each]].sum(axis=0) for each in windows])
    absent = np.array([known.absent[each].all() for each in windows], bool)
    return sluice.rolling(x, size, sluice.sum, center), Items(values.reshape(known.values.shape), absent, known.lost)


def dead_time(random, x, known):
    dead, kept = int(random.choice(SIZES)), np.zeros_like(known.values)
    for at in np.flatnonzero(~known.absent):
        kept[at] = (known.values[at] < 5) & ~kept[max(at - dead, 0) : at].any(axis=0)
    return sluice.hold_off(x < 5, dead).astype(np.float64), known.reaching(kept, known.all)


STAGES = [shift_by_one, short_filter, frame_sums, group_maxima, running_sum, concealed, looking_ahead]
STAGES += [moved, moving_sum, dead_time]


class GapsTest(PackageCase):
    def random_events(self, longest):
        """Lengths of pushes, and of skips as negative numbers."""
        lengths = np.exp(self.random.uniform(0, np.log(longest), self.random.integers(1, 14))).astype(int)
        return [int(each) * (-1 if self.random.random() < 0.45 else 1) for each in lengths]

    def deliveries(self, pipeline, events, data, device):
        """The (position, items) that each output gave. The run is suspended and resumed now and then."""
        got = [[] for _ in pipeline.outputs]

        def take(*results):
            for to, items, position in zip(got, results, results[-1], strict=False):
                if len(items):
                    to.append((position, items))

        def start(resume=None):
            return pipeline.start(take, positions=True, resume=resume, **self.schedule(len(data), device))

        run, position = start(), 0
        for length in events:
            run.skip(-length) if length < 0 else run.push(data[position : position + length])
            position += abs(length)
            choice = self.random.random()
            if choice < 0.15:
                run = start(run.suspend())
            elif choice < 0.4:
                self.random.choice([run.snapshot, run.flush, run.checkpoint])()
        run.finish()
        return got

    def check(self, shape, longest, stages, summaries):
        events = self.random_events(longest)
        lost = np.repeat(np.array(events) < 0, np.abs(events))
        data = self.random.integers(1, 9, (len(lost), *shape)).astype(np.float64)
        data[lost] = 0
        x = y = sluice.input("x", np.float64, shape)
        known = Items(data, lost, lost)
        for stage in stages:
            y, known = stage(self.random, y, known)
        here = np.flatnonzero(~known.absent)
        kept = known.values[here]
        level = float(np.median(kept)) if len(kept) else 0.0
        first = y[0] if shape else y
        outputs = [y, sluice.sum(y), sluice.find(y, y <= level), sluice.runs(first, first <= level, sluice.sum)]
        if summaries:
            outputs += [sluice.histogram(y, 4, -10, 10), sluice.argmax(y), sluice.sum(sluice.present(y))]
            outputs.append(sluice.reduce_by_key((first <= level).astype(np.int64), y, sluice.sum, keys=2))
        pipeline = sluice.Pipeline([x], outputs)
        for device in DEVICES:
            with self.subTest(events=events, stages=[each.__name__ for each in stages], shape=shape, device=device):
                items, total, hits, runs, *others = self.deliveries(pipeline, events, data, device)
                positions = [position + at for position, each in items for at in range(len(each))]
                self.assertEqual(positions, np.flatnonzero(~known.lost).tolist())
                for position, each in items:
                    np.testing.assert_array_equal(each, known.values[position : position + len(each)])
                np.testing.assert_array_equal(total[-1][1][0], kept.sum(axis=0))
                found = [at for _, each in hits for at in each["position"]]
                self.assertEqual(found, here[np.nonzero(kept <= level)[0]].tolist())
                passes = ~known.absent & ((known.values[:, 0] if shape else known.values) <= level)
                edges = np.flatnonzero(np.diff(passes, prepend=False, append=False))
                found = [(one["start"], one["start"] + one["length"]) for _, each in runs for one in each]
                self.assertEqual(found, list(zip(edges[::2], edges[1::2], strict=True)))
                if summaries:
                    counts, greatest, count, by_key = (each[-1][1][0] for each in others)
                    np.testing.assert_array_equal(counts, np.histogram(kept, 4, (-10, 10))[0])
                    self.assertEqual(count, len(kept))
                    np.testing.assert_array_equal(by_key, [kept[passes[here] == key].sum(axis=0) for key in (0, 1)])
                    if len(kept):
                        np.testing.assert_array_equal(greatest, here[kept.argmax(axis=0)])

    def test_random_gaps_before_random_stages(self):
        for case in range(12 if ON_GPU else 60):
            stages = list(self.random.choice(STAGES, self.random.integers(0, 4)))
            self.check([(), (3,)][case % 2], 400, stages, summaries=case % 3 == 0)

    def test_snippets_and_joined_selections_pass_over_what_a_gap_reaches(self):
        x, data = sluice.input("x", np.float64), np.arange(1.0, 9)
        outputs = [sluice.snippets(x, x != 3, 1, 2)["position"], x[x != 3] * sluice.shift(x, -2)[x != 3]]
        for positions, products in self.live([x], outputs, data[:5], 1000, data[5:]):
            self.assertEqual((positions.tolist(), products.tolist()), ([0, 1, 3, 1006, 1007], [3, 8, 48, 0, 0]))

    def test_gaps_in_long_and_wide_chunks(self):
        for shape, longest in [((), 60_000), ((2,), 30_000), ((256,), 1500)]:
            for stages in ([], [running_sum], [group_maxima]):
                self.check(shape, longest, stages, summaries=True)

    def live(self, inputs, outputs, *events):
        """All of each output, on each device. An int is a skip."""
        for device in DEVICES:
            calls = []
            with sluice.Pipeline(inputs, outputs).start(
                lambda *results, to=calls: to.append(results), device=device
            ) as run:
                for event in events:
                    run.skip(event) if isinstance(event, int) else run.push(event)
            yield [np.concatenate(each) for each in zip(*calls, strict=True)]

    def test_a_gap_of_any_length_takes_no_time(self):
        x = sluice.input("x", np.float64)
        outputs = [sluice.mean(x), sluice.reduce_every(x, 3, sluice.sum), sluice.find(x, x < 2)]
        for mean, sums, hits in self.live(
            [x], outputs, np.float64([1, 2, 3, 4]), 3 * 2**50 + 1, np.float64([9, 1, 1, 0])
        ):
            self.assertEqual((mean[0], sums.tolist()), (21 / 8, [6, 4, 9, 2]))
            self.assertEqual((hits["position"] - [0, *[3 * 2**50] * 3]).tolist(), [0, 6, 7, 8])

    def test_convolve_gives_what_fir_does(self):
        x, taps = sluice.input("x", np.float64), self.random.normal(size=1000)
        fast, direct = sluice.convolve(x, taps), sluice.fir(x, taps)
        outputs = [fast, direct, sluice.sum(sluice.present(fast))]
        pieces = self.values("f8", 3, 3000)
        for by_blocks, by_sums, count in self.live([x], outputs, pieces[0], 50_000, pieces[1], 2, pieces[2]):
            self.assertEqual((len(by_blocks), count[0]), (9000, 9000 - 2 * 999))
            self.assert_same(by_blocks, by_sums, 1e-12)

    def test_a_mean_spectrum_is_not_biased(self):
        x = sluice.input("x", np.complex64)
        spectrum = sluice.mean(abs(sluice.fft(sluice.frames(x, 16))))
        for (found,) in self.live([x], [spectrum], np.ones(40, "c8"), 30, np.ones(50, "c8")):
            np.testing.assert_allclose(found[0], np.r_[16, np.zeros(15)], atol=1e-5)

    def test_a_padded_frame_is_absent_only_if_it_has_an_absent_item(self):
        x = sluice.input("x", np.int32)
        counts = [sluice.sum(sluice.present(sluice.frames(x, 5, leftover="pad")))]
        for events, whole in [((np.ones(3, "i4"), 2, np.ones(1, "i4")), 1), ((np.ones(6, "i4"), 1), 1)]:
            for (count,) in self.live([x], counts, *events):
                self.assertEqual(count[0], whole)

    def test_integers_have_no_minimum_of_absent_items(self):
        x = sluice.input("x", np.int32)
        with self.assertRaisesRegex(sluice.RunError, "no values"):
            next(self.live([x], [sluice.min(x)], 100))

    def test_a_loss_that_makes_nothing_absent_is_remembered_for_a_stage_that_trails(self):
        x = sluice.input("x", np.float64)
        late = sluice.shift(sluice.rolling(x, 3, sluice.sum), -50)
        for chunk in (7, 10, 1000):
            got = []
            with sluice.Pipeline([x], [late]).start(got.append, device=DEVICES[-1], chunk=chunk) as live:
                live.push(np.ones(100))
                live.skip(1)
                live.push(np.ones(100))
            self.assertEqual(sum(map(len, got)), 200)

    def test_fill_takes_an_item_and_refuses_what_does_not_fit(self):
        x = sluice.input("x", np.uint8, 2)
        for (filled,) in self.live([x], [sluice.fill(x, [7, 8])], np.uint8([[1, 2]]), 2):
            self.assertEqual(filled.tolist(), [[1, 2], [7, 8], [7, 8]])
        with self.assertRaisesRegex(ValueError, "holds uint8"):
            sluice.fill(x, 0.5)


if __name__ == "__main__":
    main()
