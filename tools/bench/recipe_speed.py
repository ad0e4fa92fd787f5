"""Times the five recipes of the examples from a NumPy array of 1 GiB, beside the link and beside CuPy or PyTorch.

The peer runs with no upload, which is the most that it could reach by overlapping its copies. Contenders take turns,
each figure is a median, rates count input bytes, and every peer's result is compared with sluice's.

usage: PYTHONPATH=build/python python3 tools/bench/recipe_speed.py [RECIPE]...
"""

import argparse
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import scipy.signal
import sluice
import torch
from cupyx.scipy import fft, ndimage, signal
from moving_speed import race
from torch.nn.functional import max_pool2d, pad

EXAMPLES = Path(__file__).parents[2] / "pipelines/examples/python"
CHANNELS, SIDE = 384, 256
IMAGE = (SIDE, SIDE)


def recipe(name: str, *arguments: Any) -> Any:
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["pipeline"](*arguments)


def compare(on_gpu: Any, pipeline: sluice.Pipeline, peer: Callable[[Any], Any]) -> tuple[Any, Any]:
    """Prints the rates, and gives sluice's result and the peer's."""
    array, pinned, target = on_gpu.get(), sluice.pinned_empty(on_gpu.shape, on_gpu.dtype), cupy.empty_like(on_gpu)
    results = pipeline.run(array, device="cuda"), peer(on_gpu)
    contenders: dict[str, Callable[[], object]] = {
        "the link": lambda: target.set(pinned),
        "sluice": lambda: pipeline.run(array, device="cuda"),
        "sluice with no upload": lambda: pipeline.run(on_gpu, device="cuda"),
        "the peer with no upload": lambda: peer(on_gpu),
    }
    seconds = race(list(contenders.values()), cupy.cuda.Device().synchronize)
    for name, each in zip(contenders, seconds, strict=True):
        ratios = f"{seconds[0] / each:5.2f} of the link, {seconds[-1] / each:5.2f} x the peer"
        print(f"  {name:24}{array.nbytes / each / 1e9:8.2f} GB/s {ratios}")
    pipeline.release()
    return results


def recording() -> Any:
    """1 GiB of noise, a common signal, offsets and spikes."""
    random = np.random.default_rng(1)
    block = random.normal(0, 10, (4096, CHANNELS + 1)) + random.normal(0, 20, (4096, 1))
    spike = -150 * np.outer(scipy.signal.windows.gaussian(21, 2.5), scipy.signal.windows.gaussian(7, 1.2))
    for row, column in random.integers(0, (4096 - 21, CHANNELS - 7), (300, 2)):
        block[row : row + 21, column : column + 7] += spike
    return np.tile((block + random.normal(0, 50, CHANNELS + 1)).astype(np.int16), (340, 1))


def spikes_in_torch(whitening: Any) -> Callable[[Any], Any]:
    """As Kilosort does it, with the filter's impulse response. It gives rows of a sample, a channel and a waveform."""
    size, half, before, after, sweep = 1 << 16, 320, 20, 40, 3
    margin = half + after
    sos = scipy.signal.butter(3, 300, "highpass", fs=30_000, output="sos")
    taps = scipy.signal.sosfiltfilt(sos, scipy.signal.unit_impulse(4 * half + 1, "mid"))[half:-half]
    response = torch.fft.rfft(torch.tensor(taps.astype(np.float32)).cuda(), size)
    matrix, offsets = torch.tensor(whitening).cuda(), torch.arange(2 + before + after).cuda()

    def of_chunk(raw: Any, start: int) -> Any:
        x = torch.as_tensor(raw[max(0, start - margin) : start + size - margin], device="cuda")
        x = pad(x[:, :CHANNELS].T.float(), (margin if start == 0 else 0, 0))
        x = torch.fft.irfft(torch.fft.rfft(x, size) * response, size)[:, 2 * half + after - before :].T.contiguous()
        white = (x - x.median(dim=1, keepdim=True).values) @ matrix
        depth = -white[None, before - sweep : sweep - after]
        deepest = max_pool2d(max_pool2d(depth, (2 * sweep + 1, 1), 1), (1, 11), 1, (0, 5))[0]
        rows, columns = torch.nonzero((depth[0, sweep:-sweep] > 6) & (depth[0, sweep:-sweep] == deepest), as_tuple=True)
        found = white[rows[:, None] + offsets - 2, columns[:, None]]
        found[:, 0], found[:, 1] = rows + start, columns
        return found.cpu().numpy()

    return lambda raw: np.concatenate([of_chunk(raw, start) for start in range(0, len(raw), size - 2 * margin)])


def spikes() -> None:
    whitening = (np.eye(CHANNELS) / 10 - (np.eye(CHANNELS, k=1) + np.eye(CHANNELS, k=-1)) / 100).astype(np.float32)
    ours, theirs = compare(cupy.asarray(recording()), recipe("spikes", whitening), spikes_in_torch(whitening))
    events = [
        ours["position"].astype(np.int64) * CHANNELS + ours["bin"],
        theirs[:, :2].astype(np.int64) @ [CHANNELS, 1],
    ]
    assert len(np.intersect1d(*events)) > 0.99 * len(np.union1d(*events))


def frames_in_cupy(dark: Any, gain: Any, memory: int = 50, chunk: int = 512) -> Callable[[Any], tuple[Any, ...]]:
    """A chunk's moving average is one matrix product."""
    row, column = np.indices(IMAGE)
    distance = np.hypot(row - SIDE / 2, column - SIDE / 2)
    fields = [distance < 30, (distance > 50) & (distance < 110), np.ones_like(row), row, column]
    masks = cupy.asarray(np.stack(fields, -1).reshape(-1, len(fields)), np.float32)
    dark, gain, age, keep = cupy.asarray(dark), cupy.asarray(gain), np.arange(chunk), 1 - 1 / memory
    weights = cupy.asarray(np.tril(keep ** np.abs(age[:, None] - age) / memory), np.float32)
    decay = cupy.asarray(keep ** (age[:, None] + 1), np.float32)

    def run(raw: Any) -> tuple[Any, ...]:
        background, power, sums = cupy.zeros((1, SIDE * SIDE), np.float32), cupy.zeros(()), []
        for start in range(0, len(raw), chunk):
            images = (raw[start : start + chunk] - dark) * gain
            smooth = ndimage.gaussian_filter(images, (0, 1.5, 1.5)).reshape(chunk, -1)
            sums.append(smooth @ masks)
            background = weights @ smooth + decay * background[-1]
            spectra = fft.rfft2((smooth - background).reshape(images.shape))
            power = power + (abs(spectra) ** 2).sum(axis=0, dtype=np.float64)
        found = cupy.concatenate(sums).get()
        return found[:, :2], found[:, 3:] / found[:, 2:3], power.get() / len(raw)

    return run


def frames() -> None:
    random = np.random.default_rng(4)
    disc = np.hypot(*(np.indices(IMAGE) - SIDE / 2)) < 30
    raw = np.tile((100 + random.poisson(5 + 200 * disc, (32, *IMAGE))).astype(np.uint16), (256, 1, 1))
    dark, gain = (random.normal(mean, spread, IMAGE).astype(np.float32) for mean, spread in ((100, 1), (1, 0.02)))
    results = compare(cupy.asarray(raw), recipe("frames", dark, gain), frames_in_cupy(dark, gain))
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0.01)


def fibre_in_cupy(strain: Any) -> Any:
    """On the whole array at once, which is faster than in chunks. Gives the onsets, counted through all channels."""
    sos = cupy.asarray(scipy.signal.butter(4, [5, 40], "bandpass", fs=1000, output="sos"))
    energy = signal.sosfilt(sos, strain.T)[:, ::10] ** 2
    recent, usual = (
        signal.sosfilt(cupy.asarray([[1 / items, 0, 0, 1, 1 / items - 1, 0]]), energy) for items in (20, 500)
    )
    is_loud = (recent / (usual + 1e-30) > 4).T
    return cupy.flatnonzero(is_loud[500:] & ~is_loud[499:-1]).get() + 500 * strain.shape[1]


def fibre() -> None:
    strain = cupy.random.default_rng(3).standard_normal((16, 16_000, 1024), np.float32)
    strain[:, 9000:9400, ::3] *= 8
    ours, theirs = compare(strain.reshape(-1, 1024), recipe("fibre", 1024), fibre_in_cupy)
    assert len(np.setxor1d(ours["position"].astype(np.int64) * 1024 + ours["bin"], theirs)) < 0.005 * len(theirs)


def radio_in_cupy(samples: Any) -> Any:
    """On the whole array at once, which is faster than in chunks."""
    taps = cupy.asarray(scipy.signal.firwin(129, 0.1), np.float32)
    window = cupy.asarray(np.sqrt(scipy.signal.get_window("hann", 512)), np.float32)
    turn = cupy.asarray(np.exp(-2j * np.pi * 3 / 16 * np.arange(16)), np.complex64)
    y = signal.upfirdn(taps, (samples.reshape(-1, 16) * turn).ravel(), down=8)[: len(samples) // 8]
    power = signal.sosfilt(cupy.asarray([[1e-3, 0, 0, 1, -0.999, 0]]), abs(y) ** 2)
    y /= cupy.sqrt(power + 1e-12).astype(np.float32)
    audio = cupy.angle(y * cupy.roll(y, 1).conj())
    frames = cupy.lib.stride_tricks.as_strided(audio, (len(audio) // 256 - 1, 512), (4 * 256, 4))
    gains = 1 / (1 + (cupy.arange(257, dtype=np.float32) / 40) ** 2)
    pieces = fft.irfft(fft.rfft(frames * window) * gains, 512) * window
    pieces[1:, :256] += pieces[:-1, 256:]
    return pieces[:, :256].get().ravel()


def radio() -> None:
    n = cupy.arange(1 << 27)
    station = cupy.exp(2j * np.pi * (n % 16) * 3 / 16 + 20j * cupy.sin(2 * np.pi * (n % 1024) / 1024))
    noise = cupy.random.default_rng(1).standard_normal(2 * len(n), np.float32).view(np.complex64)
    ours, theirs = compare(0.3 * station.astype(np.complex64) + 0.02 * noise, recipe("radio"), radio_in_cupy)
    np.testing.assert_allclose(ours[512::101], theirs[512::101], atol=1e-3)


def chirps_in_cupy(whitening: Any, bank: Any) -> Callable[[Any], tuple[Any, Any]]:
    bins = len(whitening)
    hop, chunk = 3 * bins, 170 * 3 * bins
    taper, weights, filters = map(cupy.asarray, (scipy.signal.windows.tukey(4 * bins, 1 / 8), whitening, bank))

    def run(strain: Any) -> tuple[Any, Any]:
        heights, places = [], []
        for start in range(0, len(strain) - 4 * bins + 1, chunk):
            x = strain[start : start + chunk + bins]
            segments = cupy.lib.stride_tricks.as_strided(x, ((len(x) - bins) // hop, 4 * bins), (8 * hop, 8))
            white = (fft.rfft(segments * taper)[:, :bins] * weights).astype(np.complex64)
            snr = abs(fft.ifft(white[:, None] * filters, overwrite_x=True)[:, :, bins // 8 : -bins // 8])
            heights.append(snr.max(2))
            places.append(snr.argmax(2))
        return cupy.concatenate(heights).get(), cupy.concatenate(places).get()

    return run


def chirps(bins: int = 1 << 14, templates: int = 32) -> None:
    random = np.random.default_rng(2)
    whitening = random.uniform(1e20, 1e21, bins)
    bank = np.exp(2j * np.pi * random.random((templates, bins))).astype(np.complex64)
    strain = 1e-21 * cupy.random.default_rng(2).standard_normal((1 << 27) // (3 * bins) * 3 * bins + bins)
    ours, theirs = compare(strain, recipe("chirps", whitening, bank), chirps_in_cupy(whitening, bank))
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-4)
    assert np.mean(ours[1] == theirs[1]) > 0.999


def main() -> None:
    recipes: dict[str, Callable[[], None]] = {each.__name__: each for each in (spikes, frames, fibre, radio, chirps)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipes", nargs="*", metavar="RECIPE", help=f"any of {', '.join(recipes)}; all by default")
    for name in parser.parse_args().recipes or recipes:
        print(name)
        recipes[name]()


if __name__ == "__main__":
    main()
