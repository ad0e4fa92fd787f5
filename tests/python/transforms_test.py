"""Chains of stages around transforms, fused and unfused, against NumPy in 64 bits. Only a GPU fuses them."""

import warnings

import numpy as np
import scipy.signal
import sluice
from package_case import DEVICE, DEVICES, ON_GPU, PackageCase, main

SIZES = [64 << each for each in range(10)] if ON_GPU else [64, 512]
TOLERANCE = 3e-6


def framed(x, size, overlap=0):
    """In 64 bits, with the frame as the last axis."""
    return np.lib.stride_tricks.sliding_window_view(x.astype(np.result_type(x, "f8")), size, axis=0)[:: size - overlap]


def power(bins):
    return bins.real * bins.real + bins.imag * bins.imag


def in_groups(rows, size):
    return rows[: len(rows) // size * size].reshape(-1, size, *rows.shape[1:])


class Chains(PackageCase):
    def setUp(self):
        super().setUp()
        warnings.filterwarnings("ignore", ".* left over after its last whole group")

    def check(self, cases, x):
        """Each case gives its result, the signals on its way, and what NumPy makes of `x`."""
        source = sluice.input("x", x.dtype, x.shape[1:])
        results, between, expected = zip(*(each(source) for each in cases), strict=True)
        fused = sluice.Pipeline([source], list(results))
        unfused = sluice.Pipeline([source], [*results, *(each for some in between for each in some)])
        for device in DEVICES:
            found = fused.run(x, **self.schedule(len(x), device))
            others = unfused.run(x, **self.schedule(len(x), device))
            for index, (one, other, wanted) in enumerate(zip(found, others, expected, strict=False)):
                what = f"case {index} of the shape {one.shape}"
                self.assert_same(one, wanted.astype(one.dtype), TOLERANCE, what)
                self.assert_same(one, other, TOLERANCE, what)
        if ON_GPU:
            return str(fused.explain(x, device=DEVICE)).count("in one kernel")
        return None

    def spectra(self, x, size, finish):
        """A case with a random taper and overlap. `finish` gets the bins as a signal, and as an array."""
        taper = self.values("f4", size) if self.random.random() < 0.5 else None
        overlap = int(self.random.integers(size // 2)) * int(self.random.integers(2))
        own, theirs = (sluice.fft, np.fft.fft) if x.dtype.kind == "c" else (sluice.rfft, np.fft.rfft)

        def case(source):
            frames = sluice.frames(source, size if taper is None else taper, overlap)
            bins = own(frames)
            result, expected = finish(bins, theirs(framed(x, size, overlap) * (1 if taper is None else taper)))
            return result, [frames, bins], expected

        return case

    def streams(self):
        for dtype in ("c8", "f4"):
            channels = int(self.random.integers(1, 4))
            yield self.values(dtype, 5 * SIZES[-1] + 17, channels)

    def test_every_size_is_stored_and_folded_along_the_stream(self):
        def mean_power(bins, expected):
            return sluice.mean(power(bins)), power(expected).mean(0)

        for x in self.streams():
            cases = [self.spectra(x, size, each) for size in SIZES for each in (mean_power, lambda *both: both)]
            joined = self.check(cases, x)
            if ON_GPU:  # A fold has two parts, and 32,768 complex points are cuFFT's.
                self.assertEqual(joined, 3 * (len(SIZES) - (x.dtype.kind == "c")))

    def test_every_size_goes_through_a_product_and_back(self):
        def filtered(size, is_complex):
            def finish(bins, expected):
                response = self.values("c8", bins.shape[-1])
                own, theirs = (sluice.ifft, np.fft.ifft) if is_complex else (sluice.irfft, np.fft.irfft)
                return own(bins * response) * 2, theirs(expected * response, size) * 2

            return finish

        for x in self.streams():
            self.check([self.spectra(x, size, filtered(size, x.dtype.kind == "c")) for size in SIZES], x)

    def test_groups_and_bins_are_folded_in_order(self):
        def groups(bins, expected):
            size = int(self.random.choice([2, 5, 40]))
            size = min(size, len(expected))
            return sluice.reduce_every(abs(bins), size, sluice.max), in_groups(abs(expected), size).max(1)

        def total(bins, expected):
            return sluice.reduce_axis(abs(bins), -1, sluice.sum), abs(expected).sum(-1)

        def first_loud(bins, expected):  # Many bins tie, and the first must win.
            level = np.float32(3 * np.sqrt(bins.shape[-1]))
            expected = (abs(expected) > level).argmax(-1)
            return sluice.reduce_axis((abs(bins) > level).astype("u1"), -1, sluice.argmax), expected

        for x in self.streams():
            sizes = self.random.choice(SIZES[1:], 3).tolist()
            self.check([self.spectra(x, size, each) for size in [64, *sizes] for each in (groups, total)], x)
            self.check([self.spectra(x, size, first_loud) for size in SIZES[-2:]], x)

    def test_a_peak_among_some_bins_is_found_in_one_kernel(self):
        def peak(in_numpy, start, stop):
            def finish(bins, expected):
                weights = 1 + self.random.random(expected[..., start:stop].shape[-1], np.float32)
                own, theirs = abs(bins)[:, start:stop] * weights, abs(expected)[..., start:stop] * weights
                if in_numpy:
                    return own.max(1) + own.argmax(1).astype("f4"), theirs.max(-1) + theirs.argmax(-1)
                height, place = (sluice.reduce_axis(own, 1, each) for each in (sluice.max, sluice.argmax))
                return height + place.astype("f4"), theirs.max(-1) + theirs.argmax(-1)

            return finish

        for x in self.streams():
            sizes = self.random.choice(SIZES[:-1], 4).tolist()
            crops = [(1, None), (0, -1), (self.random.integers(1, 15), -self.random.integers(1, 15)), (9, 11)]
            cases = [self.spectra(x, size, peak(k % 2, *crops[k])) for k, size in enumerate(sizes)]
            joined = self.check(cases, x)
            if ON_GPU:
                self.assertEqual(joined, len(cases))

    def test_a_row_of_nans_has_no_peak(self):
        x = self.values("c8", 3, 64)
        x[1, 5] = np.nan
        expected = abs(np.fft.fft(x))

        def extremes(source):
            heights = abs(sluice.fft(source))
            return [sluice.reduce_axis(heights, 0, each) for each in (sluice.min, sluice.argmin)] + [heights.min(0)]

        places = np.array([expected[0].argmin(), -1, expected[2].argmin()])
        self.assert_gives([expected.min(1), places, expected.min(1)], extremes, x, tolerance=1e-4)

    def test_expressions_tables_and_banks_feed_the_transform(self):
        x = self.values("u1", 40_000, 2)
        iq = (x[:, 0] - 127.5) + 1j * (x[:, 1] - 127.5)
        bank, taps, gain = self.values("c8", 3, 256), self.values("f4", 4 * 128), self.values("f4", 256)

        def samples(source):
            return (source[0].astype("f4") - 127.5) + np.complex64(1j) * (source[1].astype("f4") - 127.5)

        def matched(source):
            bins = sluice.fft(sluice.frames(samples(source), 256, 64))
            peaks = sluice.reduce_axis(abs(sluice.ifft(bins * bank)), -1, sluice.max)
            return peaks, [bins], abs(np.fft.ifft(np.fft.fft(framed(iq, 256, 64))[:, None] * bank)).max(-1)

        def bands(source):
            bins = sluice.channelize(samples(source), taps, 128)
            expected = np.fft.fft((framed(iq, 512, 384) * taps).reshape(-1, 4, 128).sum(1))
            return sluice.sum(bins), [bins], expected.sum(0)

        def crossed(source):
            frames = [sluice.frames(source[each], 256) for each in range(2)]
            a, b = (sluice.rfft(each * gain) for each in frames)
            both = np.fft.rfft(framed(x, 256) * gain)
            moved = sluice.position(a).astype("f4")
            expected = both[:, 0] * both[:, 1].conj() + np.arange(len(both))[:, None]
            return a * np.conj(b) + moved, [*frames, a, b], expected

        def twice(source):  # The second transform takes other rows than the first gives.
            bins = sluice.fft(sluice.frames(samples(source), 256))
            return sluice.rfft(abs(bins)), [bins], np.fft.rfft(abs(np.fft.fft(framed(iq, 256))))

        def padded(source):
            frames = sluice.frames(samples(source), 512, leftover="pad")
            return sluice.fft(frames), [frames], np.fft.fft(framed(np.pad(iq, (0, -len(iq) % 512)), 512))

        self.check([matched, bands, crossed, twice, padded], x)

    def test_a_nan_stays_in_its_frame(self):
        for x in self.streams():
            x[self.random.integers(len(x), size=3), 0] = np.nan
            expected = np.isnan(framed(x, 64)).any(-1)
            transform = sluice.fft if x.dtype.kind == "c" else sluice.rfft
            for found in self.results(lambda source, own=transform: own(sluice.frames(source, 64)), x):
                np.testing.assert_array_equal(np.isnan(found).any(-1), expected)

    def test_absent_frames_are_left_out(self):
        x, source = self.values("c8", 256 * 300), sluice.input("x", "c8")
        pipeline = sluice.Pipeline([source], [sluice.mean(power(sluice.fft(sluice.frames(source, 256))))])
        found = []
        with pipeline.start(lambda mean: found.append(mean.copy()), device=DEVICE, chunk=30_000) as live:
            live.push(x[:1000])
            live.skip(2000)
            live.push(x[3000:])
        expected = power(np.fft.fft(np.delete(framed(x, 256), range(3, 12), 0))).mean(0)
        self.assert_same(found[-1].reshape(-1), expected.astype("f4"), TOLERANCE)

    def test_convolve_keeps_outliers_to_their_reach(self):
        for count in (1, 33, 65, 130, 700, 1025, 3000, 5000, 12_289) if ON_GPU else (130, 700):
            kinds, channels = self.random.choice(["f4", "c8"], 2), int(self.random.integers(1, 4))
            x, taps = self.values(kinds[0], 60_000, channels), self.values(kinds[1], count)
            step = int(self.random.choice([1, 1, 2, 3]))
            expected = scipy.signal.oaconvolve(x.astype("c16"), taps[:, None].astype("c16"), axes=0)[: len(x)]
            spoiled = int(self.random.integers(len(x)))
            x[spoiled, 0] = expected[spoiled : spoiled + count, 0] = np.nan
            dtype = np.result_type(x, taps)
            expected = (expected if dtype.kind == "c" else expected.real)[::step].astype(dtype)
            with self.subTest(taps=count, kinds=kinds, step=step):
                self.assert_gives(expected, lambda v, h=taps, n=step: sluice.convolve(v, h, n), x, tolerance=1e-5)


if __name__ == "__main__":
    main()
