"""Every command and flag of the program sluice."""

import json
import re
import shutil
import signal
import socket
import struct
import subprocess
import wave
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from command_case import DEVICE, FILES, PATIENCE_SECONDS, Case, fir, main

RUN = f"sluice run --device {DEVICE}"
HERE = "127.0.0.1"
STORED = np.int16(np.arange(64) * 7919 % 2001 - 1000).reshape(32, 2)
socket.setdefaulttimeout(PATIENCE_SECONDS)


def spectra(x: np.ndarray, window: np.ndarray, hop: int) -> np.ndarray:
    """The one-sided power of each frame, for an even window."""
    frames = np.array([x[first : first + len(window)] for first in range(0, len(x) - len(window) + 1, hop)])
    power = abs(np.fft.rfft(frames * window) / window.sum()) ** 2
    power[:, 1:-1] *= 2
    return power


class Running(Case):
    def result(self, words: str, stdin: bytes = b"") -> np.ndarray:
        self.line(f"{RUN} {words} -o result.npy", stdin=stdin)
        return self.load("result.npy")


class Pipelines(Running):
    def test_chain(self) -> None:
        np.save(self.folder / "b.npy", np.int8(self.x))
        self.assert_same(self.result("chain x.npy x.npy x.npy"), 3 * self.x)
        self.assert_same(self.result("chain b.npy b.npy x.npy --no-fuse"), 3 * self.x)

    def test_fir(self) -> None:
        (self.folder / "taps.txt").write_text("1\n-2\n0.5\n")
        self.assert_close(self.result("fir x.npy --taps taps.txt"), fir(self.x, [1, -2, 0.5]))
        self.assert_close(self.result("fir x.npy --taps=1,2 --decimate 3"), fir(self.x, [1, 2])[::3])

    def test_spectrum(self) -> None:
        hann = np.hanning(17)[:-1]
        self.assert_close(self.result("spectrum x.npy --fft 16"), spectra(self.x, hann, 16).mean(0))
        self.assert_close(
            self.result("spectrum x.npy --fft 16 --overlap 4 --window hann"), spectra(self.x, hann, 12).mean(0)
        )
        rows = spectra(self.x, np.ones(16), 16).reshape(25, 10, 9).mean(1)
        self.assert_close(self.result("spectrum x.npy --fft 16 --window boxcar --average 10 --plot p.png"), rows)
        self.assertEqual((self.folder / "p.png").read_bytes()[:4], b"\x89PNG")

    def test_fm(self) -> None:
        np.save(self.folder / "iq.npy", np.complex64(np.exp(2j * np.pi * np.arange(4800) / 16)))
        flags = "--rate 480k --shift -10k --bandwidth 0.2M --deviation 80kHz --deemphasis 50us --audio-rate 24000"
        audio = self.result(f"fm iq.npy {flags}")
        self.assertEqual((audio.shape, audio.dtype), ((240,), np.float32))
        self.assertAlmostEqual(audio[-1], 0.5, delta=0.01)
        self.assert_close(self.result("fm iq.npy --discriminator"), np.array([0] + [np.pi / 8] * 4799))

    def test_stats_and_pulses_go_to_standard_output(self) -> None:
        wanted = [4000, 0, -8, 8, self.x.mean(dtype="f8"), self.x.var(dtype="f8")]
        (channel,) = json.loads(self.line(f"{RUN} stats x.npy"))["channels"]
        found = [channel[key] for key in ("count", "nan_count", "min", "max", "mean", "variance")]
        np.testing.assert_allclose(found, wanted, 1e-9)
        np.testing.assert_allclose(self.result("stats x.npy"), [wanted], 1e-9)
        pulses = self.line(f"{RUN} pulses - --threshold 3", stdin=b"0\n2\n-3\n1\n4\n")
        self.assertEqual(pulses, b"start,length,peak\n1,2,9\n4,1,16\n")


class Flags(Running):
    def test_what_an_input_does_not_say(self) -> None:
        raw = b"abc" + STORED.astype(">i2").tobytes()
        self.assert_same(self.result("convert - --type ri16_be --skip 3 --channels 2", raw), STORED)
        iq = self.result("convert - --type f32 --channels 2 --iq", self.x.tobytes())
        self.assert_same(iq, self.x.view("c8"))
        self.assert_same(self.result("convert - --column b", b"a,b\n1,2\n3,4\n"), np.array([2.0, 4.0]))
        self.assertEqual(self.line(f"{RUN} convert --output - -- x.npy"), self.x.tobytes())

    def test_the_schedule(self) -> None:
        limits = "--slots 4 --threads 2 --memory 64M --max-delay 5ms --timeout 2m"
        for mode in "streams", "graph", "mapped":
            flags = f"--chunk 7 --chunk 1k --streams 2 --mode {mode} {limits} --report r.json"
            self.assert_close(self.result(f"fir x.npy --taps 1,2 {flags}"), fir(self.x, [1, 2]))
            report = self.load("r.json")
            found = [report[key] for key in ("mode", "chunk", "slots", "threads", "items", "input_bytes", "outputs")]
            self.assertEqual(found, [mode, 1024, 4, 2, 4000, 16000, [4000]])
        for device in "auto", "cpu", "simulated":
            self.assert_same(self.result(f"convert x.npy --device {device} --chunk whole --mode auto"), self.x)

    def test_reports_and_traces(self) -> None:
        self.result("fir x.npy --taps 1,2 --chunk 500 --report r.txt --trace t.json")
        self.assertTrue((self.folder / "r.txt").read_text("utf-8"))
        bars = [event for event in self.load("t.json")["traceEvents"] if event["ph"] == "X"]
        self.assert_keys(bars[0], "name cat pid tid ts dur args")
        self.assertEqual({bar["args"]["chunk"] for bar in bars}, set(range(8)))
        self.result("convert x.npy --trace t.svg --plot p.png")
        self.assertTrue(ElementTree.parse(self.folder / "t.svg").getroot().tag.endswith("svg"))

    def test_explain_and_tune(self) -> None:
        job = f"fir x.npy --taps 1,2 --device {DEVICE}"
        self.assertTrue(self.line(f"sluice explain {job} -o out.npy --chunk 1k"))
        self.assertIn(b"digraph", self.line(f"sluice explain {job} --dot"))
        flags = self.line(f"sluice tune {job} -o out.npy --budget 50ms --latency 1h --sample 8k").decode()
        self.assertFalse((self.folder / "out.npy").exists())
        self.assert_close(self.result(f"{job} {flags}"), fir(self.x, [1, 2]))

    def test_help_version_and_devices(self) -> None:
        for words in "--help", "-h", "help", "help run", "run fir --help", "explain -h", "tune --help", "devices -h":
            self.assertIn(b"sluice", self.line(f"sluice {words}"))
        self.assertRegex(self.line("sluice --version"), rb"^sluice \d+\.\d+\.\d+")
        self.assertRegex(self.line("sluice devices"), rb"(?m)^cpu\b")

    def test_exit_statuses(self) -> None:
        for words in "", "no-such-command", "run", "run no-such-pipeline x.npy -o out.npy", "devices --no-such-flag":
            self.line(f"sluice {words}", 2)
        for words in "--no-such-flag", "--chunk 0", "--chunk many", "--device cuda:99", "--fft 8", "--mode resident":
            self.line(f"{RUN} convert x.npy -o out.npy {words}", 2)
        for words in "convert x.npy", "fir x.npy -o out.npy", "chain x.npy -o out.npy", "convert x.npy -o x.npy":
            self.line(f"{RUN} {words}", 2)
        (self.folder / "cut.npy").write_bytes((self.folder / "x.npy").read_bytes()[:1000])
        for words in "convert missing.npy", "convert cut.npy", "spectrum x.npy --fft 8k":
            self.line(f"{RUN} {words} -o out.npy", 1)
        self.assertFalse((self.folder / "out.npy").exists())


class Live(Running):
    def port_of(self, process: subprocess.Popen[bytes]) -> int:
        for line in process.stderr:
            if found := re.search(rb"listening on [a-z-]+://127\.0\.0\.1:(\d+)", line):
                return int(found[1])
        self.fail("it never listened")

    def test_tcp(self) -> None:
        with socket.create_server((HERE, 0)) as receiver:
            process = self.start(
                f"{RUN} convert tcp-listen://{HERE}:0 --type f32 -o tcp://{HERE}:{receiver.getsockname()[1]}"
            )
            with socket.create_connection((HERE, self.port_of(process))) as sender:
                sender.sendall(self.x.tobytes())
            with receiver.accept()[0] as connection, connection.makefile("rb") as stream:
                self.assertEqual(stream.read(), self.x.tobytes())
        self.finish(process)

    def test_a_silent_sender_ends_the_input(self) -> None:
        with socket.create_server((HERE, 0)) as sender:
            process = self.start(f"{RUN} stats tcp://{HERE}:{sender.getsockname()[1]} --type f32 --idle 100ms")
            with sender.accept()[0]:
                self.assertEqual(json.loads(self.finish(process))["channels"][0]["count"], 0)

    def test_udp_with_a_lost_datagram(self) -> None:
        flags = "--type f32 --header 4 --sequence 2:u16_be:3:300 --count 3 --report r.json"
        process = self.start(f"{RUN} convert udp://{HERE}:0 {flags} -o out.npy")
        port = self.port_of(process)
        payloads = self.x[:400].reshape(4, 100)
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for index in 0, 1, 3:
                sender.sendto(struct.pack(">2xH", 3 * index) + payloads[index].tobytes(), (HERE, port))
        self.finish(process)
        payloads[2] = 0
        self.assert_same(self.load("out.npy"), payloads.ravel())
        (seen,) = self.load("r.json")["sockets"]
        self.assertEqual([seen[key] for key in ("input", "bytes", "received", "delivered", "lost")], [0, 1600, 3, 3, 1])
        self.assert_keys(seen, "reordered repeated late stray malformed kernel_drops restarts gaps")
        (gap,) = seen["latest_gaps"]
        self.assertEqual([gap[key] for key in ("offset_bytes", "filled_bytes", "datagrams")], [800, 400, 1])

    def test_a_signal_ends_live_input_and_keeps_the_output(self) -> None:
        for number, status in (signal.SIGINT, 130), (signal.SIGTERM, 143):
            process = self.start(f"{RUN} convert udp://{HERE}:0 --type f32 -o {status}.npy")
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.sendto(self.x[:100].tobytes(), (HERE, self.port_of(process)))
            process.send_signal(number)
            self.finish(process, status)
            self.assert_same(self.load(f"{status}.npy"), self.x[:100])


def contents(path: Path) -> Any:
    """What other programs would read from a file."""
    match path.suffix:
        case ".npy":
            return np.load(path).dtype, np.load(path).tolist()
        case ".wav":
            with wave.open(str(path)) as audio:
                return audio.getparams(), audio.readframes(1000)
        case ".json":
            return json.loads(path.read_text("utf-8"))
    return path.read_bytes()


class StoredFiles(Running):
    def assert_has_fields(self, found: Any, stored: Any) -> None:
        """Each key of `stored` is in `found`, at any depth, with the same kind of value unless one of them is null."""
        if isinstance(stored, dict):
            for key, value in stored.items():
                self.assert_has_fields(found[key], value)
        elif isinstance(stored, list) and stored:
            self.assert_has_fields(found[0], stored[0])
        elif stored is not None:
            self.assertIs(type(found), type(stored))

    def test_they_are_read(self) -> None:
        shutil.copytree(FILES, self.folder / "old")
        self.assert_same(self.result("convert old/samples.npy"), STORED)
        self.assert_same(self.result("convert old/samples.csv"), np.float64(STORED))
        self.assert_same(self.result("convert old/samples.wav"), np.float32(STORED / 32768))
        self.assert_same(self.result("convert old/samples.sigmf-meta"), np.float32(STORED / 32768).ravel().view("c8"))
        self.assert_same(self.result("convert old/pulses.csv:length"), np.array([3.0, 4.0, 4.0]))

    def test_the_lines_that_wrote_them_write_the_same(self) -> None:
        STORED.tofile(self.folder / "samples.i16")
        convert = f"{RUN} convert samples.i16 --channels 2 --rate 8k"
        for name, line in {
            "samples.npy": f"{convert} --report report.json",
            "samples.wav": convert,
            "samples.csv": convert,
            "samples.json": convert,
            "samples.sigmf-data": f"{convert} --iq",
            "pulses.csv": f"{RUN} pulses samples.csv --column 1 --threshold 4e5",
        }.items():
            self.line(f"{line} -o {name}")
            self.assertEqual(contents(self.folder / name), contents(FILES / name), name)

        self.line(f"{RUN} stats samples.npy -o stats.json")
        for found, stored in zip(
            self.load("stats.json")["channels"], contents(FILES / "stats.json")["channels"], strict=True
        ):
            np.testing.assert_allclose([found[key] for key in stored], list(stored.values()), 1e-9)

        meta = self.load("samples.sigmf-meta")
        self.assert_has_fields(meta, json.loads((FILES / "samples.sigmf-meta").read_text("utf-8")))
        self.assertEqual((meta["global"]["core:datatype"], meta["global"]["core:sample_rate"]), ("ci16_le", 8000))

        report, stored = self.load("report.json"), contents(FILES / "report.json")
        self.assert_has_fields(report, stored)
        for key in "version", "items", "input_bytes", "outputs", "spare_bytes", "dropped", "gaps":
            self.assertEqual(report[key], stored[key], key)


if __name__ == "__main__":
    main()
