"""Help, mistakes on the command line, and the commands and flags that describe a run."""

import json
import os
import pty
import re
import signal
from xml.etree import ElementTree

import numpy as np
from cli_case import Case, main
from scipy.io import wavfile

PIPELINES = ["chain", "convert", "stats", "fir", "iir", "spectrum", "fm", "pulses"]
CHAIN = "chain A.npy B.npy D.npy"


class Usage(Case):
    def setUp(self):
        super().setUp()
        self.save(**{name: self.noise(20_000, "f4") for name in "ABD"})
        self.write("radio.cu8", self.noise(100_000, "u1"))
        self.write("sections.txt", "0.1 0 0 1 -0.9 0\n")
        wavfile.write(self.folder / "speech.wav", 8000, self.noise((4000, 2), "i2") // 2)

    def test_every_example_in_the_help_runs(self):
        topics = ["", "run", "explain", "tune", "devices"]
        topics += [f"{command} {pipeline}" for command in ("run", "explain") for pipeline in PIPELINES]
        for topic in topics:
            with self.subTest(topic):
                example = self.sluice(f"{topic} --help").decode().split("Example:")[1].split()
                self.assertEqual(example[: 1 + len(topic.split())], ["sluice", *topic.split()])
                printed = self.sluice(example[1:])
                self.assertTrue(self.read(example[example.index("-o") + 1]) if "-o" in example else printed)

    def test_help_shows_a_pipeline_its_own_flags(self):
        text = self.sluice("help run fir").decode()
        self.assertEqual([flag in text for flag in ("--taps", "--chunk", "--fft", "--dot")], [True, True, False, False])
        self.assertRegex(self.sluice("--version").decode(), r"^sluice \d+\.\d+\.\d+\n$")

    def test_mistakes(self):
        for line, advice in [
            ("", "--help"),
            ("rnu", "did you mean 'run'"),
            ("chain A.npy", "did you mean 'run chain'"),
            ("devices cpu", "no arguments"),
            ("run", "pipeline is missing"),
            ("run spectrun A.npy", "did you mean 'spectrum'"),
            ("run zzz A.npy", "chain, convert, stats"),
            ("run stats A.npy --chnuk 5", "did you mean '--chunk'"),
            ("run stats A.npy --nofuse", "did you mean '--no-fuse'"),
            ("run stats A.npy --device cdua", "did you mean 'cuda'"),
            ("run stats A.npy --device cuda:x", "cuda:0,1"),
            ("run stats A.npy --mode stream", "did you mean 'streams'"),
            ("run stats A.npy --type cs16", "did you mean 'cu16'"),
            ("run stats A.npy --chunk", "--chunk"),
            ("run stats A.npy --chunk 0", "the least is 1"),
            ("run stats A.npy --chunk -1", "whole number"),
            ("run stats A.npy --chunk 1.5M", "whole number"),
            ("run stats A.npy --chunk 99999999999T", "too much"),
            ("run stats A.npy --streams 0", "--streams"),
            ("run stats A.npy --timeout soon", "such as 2s"),
            ("run stats A.npy --rate nan", "--rate"),
            ("run stats A.npy --fft 8", "belongs to spectrum"),
            ("run stats A.npy --idle 1s", "for sockets"),
            ("run stats udp://127.0.0.1:0", "--type"),
            ("run stats udp://127.0.0.1 --type u8", "udp://127.0.0.1"),
            ("run chain A.npy B.npy -o x.npy", "takes 3 inputs, not 2"),
            ("run chain - - A.npy -o x.npy", "only one input"),
            ("run convert A.npy", "needs -o"),
            ("run pulses A.npy", "needs --threshold"),
            ("run fm radio.cu8 -o x.wav", "--rate"),
            ("run fm radio.cu8 --deemphasis 50 -o x.wav", "75us"),
        ]:
            with self.subTest(line):
                self.assertEqual(self.sluice(line, status=2), b"")
                self.assertIn(advice, self.messages)

    def test_the_summary_is_one_line_that_names_the_device(self):
        self.assertEqual(self.job(f"{CHAIN} -o x.npy"), b"")
        self.assertRegex(
            self.messages, r"^sluice: chain of 20,000 items on cpu in [\d.]+ [um]?s, [^\n]*B/s of input\n$"
        )

    def test_without_a_gpu(self):
        hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        self.assertRegex(self.sluice("devices", env=hidden).decode(), r"(?s)no GPU: \w.*cpu .*core.*takes cpu")
        self.job("stats A.npy --device auto", env=hidden)
        self.assertIn(" on cpu", self.messages)
        self.assert_refused("stats A.npy --device cuda", 2, "cpu", env=hidden)

    def test_explain(self):
        schedule = "--device simulated --chunk 4k --streams 3 --mode streams"
        fused = self.sluice(f"explain {CHAIN} {schedule} -o ignored.npy").decode()
        self.assertRegex(fused, r"(?s)4,?096.*pinned|pinned.*4,?096")
        self.assertNotIn("ignored.npy", self.files())
        graphs = [self.sluice(f"explain {CHAIN} {schedule} --dot {flag}") for flag in ("", "--no-fuse")]
        self.assertTrue(graphs[0].startswith(b"digraph"))
        self.assertGreater(graphs[1].count(b"->"), graphs[0].count(b"->"))

    def test_explain_opens_no_socket(self):
        self.assertIn(b"cpu", self.sluice("explain stats tcp-listen://127.0.0.1:0 --type f32 --device cpu"))
        self.assertEqual(self.messages, "")

    def test_tune_keeps_what_is_given(self):
        line = "tune stats - --device cpu --chunk 2k --budget 50ms --latency 1s --sample 40k"
        self.assertRegex(self.sluice(line, stdin=self.read("A.npy")).decode(), r"^--device cpu --chunk 2k.*\n$")

    def test_report_and_trace(self):
        self.job(
            f"{CHAIN} -o x.npy --chunk 1k --streams 2 --device simulated --mode streams --report r.json --trace t.svg"
        )
        report = json.loads(self.read("r.json"))
        self.assertEqual((report["items"], report["chunks"]), (20_000, 20))
        self.assertIn(report["verdict"], self.messages)
        self.assertIn("upload", "".join(ElementTree.parse(self.folder / "t.svg").getroot().itertext()))
        self.job(f"{CHAIN} -o x.npy --report r.txt")
        self.assertIn(b"source", self.read("r.txt"))

    def test_plots_show_the_result_and_leave_it_alone(self):
        for line in ["convert x.npy", "spectrum x.npy --fft 64", "spectrum x.npy --fft 64 --average 4"]:
            pictures = set()
            for shape, dtype in [(5000, "c8"), (5000, "c8"), ((5000, 2), "i2"), (5000, "f2")]:
                self.save(x=self.noise(shape, dtype))
                self.assert_same(self.result(f"{line} --plot p.png"), self.result(line))
                pictures.add(self.read("p.png"))
            self.assertEqual([picture[:4] for picture in pictures], [b"\x89PNG"] * 4)

    def test_a_plot_does_not_depend_on_the_type(self):
        pictures = set()
        for dtype in ["i1", "i2", "i4", "i8", "f2", "f4", "f8"]:
            self.save(x=np.arange(-100, 100).astype(dtype))
            self.result("convert x.npy --plot p.png")
            pictures.add(self.read("p.png"))
        self.assertEqual(len(pictures), 1)

    def test_the_bar_does_not_draw_over_a_result_on_the_terminal(self):
        screen, terminal = pty.openpty()
        process = self.start("stats A.npy", stdout=terminal, stderr=terminal)
        self.assertEqual(process.wait(), 0)
        shown = b""
        while b"sluice: stats of" not in shown:
            shown += os.read(screen, 1000)
        self.assertNotIn(b"\x1b", shown)
        self.assertIn(b'"count": 20000', shown)
        os.close(terminal)
        os.close(screen)

    def test_filtered_audio_keeps_its_scale_as_raw_integers(self):
        self.job("fir speech.wav --taps 1 -o=same.i16")
        self.assertEqual(self.read("same.i16"), wavfile.read(self.folder / "speech.wav")[1].tobytes())

    def test_two_readings_of_commas_are_announced_and_can_be_chosen(self):
        self.write("z.csv", "0,1\n0,2\n0,3\n")
        self.assertEqual(self.result("convert z.csv").tolist(), [0.1, 0.2, 0.3])
        self.assertIn("--channels 2", self.messages)
        self.assertEqual(self.result("convert z.csv --channels 2").tolist(), [[0, 1], [0, 2], [0, 3]])

    def test_flags_that_cannot_be_honoured_are_refused(self):
        self.assert_refused("stats speech.wav --column 2", 2, "--column")
        self.assert_refused("stats A.npy --column 2", 2, "no fields")
        self.assert_refused("convert A.npy -o x.npy --plot x.svg", 2, ".png")

    def test_a_terminal_gets_a_progress_bar(self):
        self.endless_file("zeros.f32")
        screen, terminal = pty.openpty()
        process = self.start("stats zeros.f32", stderr=terminal)
        os.close(terminal)
        shown = b""
        while not re.search(rb"\[[#.]+\] \d+% .*B/s .* left", shown):
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 130)
        os.close(screen)


if __name__ == "__main__":
    main()
