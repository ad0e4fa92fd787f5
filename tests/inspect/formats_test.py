"""Reads each format of a report back with Python's own parsers."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from prometheus_client.parser import text_string_to_metric_families

BIN = Path(os.environ["SLUICE_BIN"])
SVG = "{http://www.w3.org/2000/svg}"
NAMES = [
    b"<script>&\"'\\",
    b"a\x1b[2J\n\x7f",
    b"\xff\xc0\xaf\xed\xa0\x80\xe2\x82",
    "\uffff\u202e]]>é".encode(),
    "é".encode() * 500,
]


def show(form, name=b"C", chunks=10):
    return subprocess.check_output([BIN / "test-inspect-show", form, name, str(chunks)]).decode()


class Formats(unittest.TestCase):
    def test_report(self):
        report = json.loads(show("json"))
        self.assertEqual(report["version"], 1)
        self.assertEqual([part["kind"] for part in report["parts"]], ["upload", "stage", "sink"])
        self.assertEqual(report["bottleneck"]["name"], "C")
        self.assertAlmostEqual(report["overlap"], 1)
        self.assertAlmostEqual(report["upload_share"], 0.5)
        self.assertTrue(show("text").endswith(report["verdict"] + "\n"))

    def test_trace_has_named_rows_and_copies_without_their_queueing(self):
        events = json.loads(show("perfetto"))["traceEvents"]
        rows = {(each["pid"], each["tid"]): each["args"]["name"] for each in events if each["name"] == "thread_name"}
        bars = {(each["name"], each["args"]["chunk"]): each for each in events if each["ph"] == "X"}
        self.assertEqual(len(bars), 30)
        for (name, chunk), bar in bars.items():
            self.assertEqual(rows[bar["pid"], bar["tid"]], "thread 0" if name == "sink" else f"stream {chunk % 2}")
        queued = bars["upload", 1]
        self.assertEqual((queued["ts"], queued["dur"], queued["args"]["queued_us"]), (500, 1000, 500))

    def test_picture_shows_the_middle_chunks(self):
        self.assertEqual(re.findall(r">chunk (\d+)", show("svg")), list("234567"))
        self.assertEqual(re.findall(r">chunk (\d+)", show("svg", chunks=1)), ["0"])

    def test_a_run_without_chunks(self):
        self.assertIsNone(json.loads(show("json", chunks=0))["bottleneck"])
        self.assertEqual(json.loads(show("perfetto", chunks=0))["traceEvents"], [])
        self.assertIn("no timeline", "".join(ElementTree.fromstring(show("svg", chunks=0)).itertext()))
        self.assertNotIn("nan", show("text", chunks=0))

    def test_metrics_keep_names_as_text(self):
        for name in NAMES:
            text = name.decode(errors="replace")
            families = {each.name: each for each in text_string_to_metric_families(show("metrics", name))}
            self.assertEqual((families["sluice_chunks"].type, families["sluice_slots"].type), ("counter", "gauge"))
            self.assertEqual(families["sluice_chunks"].samples[0][:3], ("sluice_chunks_total", {"job": text}, 10))
            stage = families["sluice_part_bytes"].samples[1]
            self.assertEqual(stage[1:3], ({"job": text, "part": "0", "kind": "stage", "name": text}, 4000))

    def test_names_stay_text(self):
        for name in NAMES:
            with self.subTest(name=name):
                text = name.decode(errors="replace")
                self.assertEqual(json.loads(show("json", name))["bottleneck"]["name"], text)
                self.assertIn(text, [each["name"] for each in json.loads(show("perfetto", name))["traceEvents"]])
                tags = {each.tag.removeprefix(SVG) for each in ElementTree.fromstring(show("svg", name)).iter()}
                self.assertEqual(tags, {"svg", "title", "style", "rect", "text"})
                self.assertNotRegex(show("text", name), "[\x00-\x09\x0b-\x1f\x7f\u202e]")
                self.assertEqual(show("text", name).count("\n"), show("text").count("\n"))
        self.assertEqual(ElementTree.fromstring(show("svg", NAMES[0])).findtext(SVG + "title"), NAMES[0].decode())

    def test_the_timeline_program_draws_the_four_stages(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "chain.svg")
            printed = subprocess.check_output([BIN / "sluice-timeline", "--balanced", path], text=True)
            labels = {each.text for each in ElementTree.parse(path).iter(SVG + "text")}
        self.assertLessEqual({"upload", "C", "Result", "download"}, labels)
        self.assertGreater(float(re.search(r"ran at once for ([\d.]+) ms", printed)[1]), 0)


if __name__ == "__main__":
    unittest.main()
