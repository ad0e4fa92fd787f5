"""Runs sluice-bench at tiny sizes. It checks its own results; this checks what it reports, and never a speed."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BENCH = Path(os.environ["SLUICE_BIN"]) / "sluice-bench"
PEERS = Path(__file__).resolve().parents[2] / "tools" / "bench" / "peers.py"
ON_GPU = os.environ.get("SLUICE_TEST_DEVICE") == "cuda"


def bench(*words, gpu=False):
    environment = os.environ | {"SLUICE_PYTHON": sys.executable} | ({} if gpu else {"CUDA_VISIBLE_DEVICES": ""})
    return subprocess.run([BENCH, *words], env=environment, capture_output=True, text=True, timeout=300, check=False)


class Smoke(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def rows(self, *words, status=0, gpu=False):
        path = self.folder / "results.json"
        done = bench("--quick", "--json", path, *words, gpu=gpu)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        results = json.loads(path.read_text())
        self.assertEqual((results["version"], results["quick"], bool(results["gpu"])), (1, True, gpu))
        return results["rows"]

    def test_every_case_is_measured_or_said_to_be_skipped(self):
        listed = bench("--list").stdout.splitlines()
        rows = self.rows(*dict.fromkeys(line.split(":")[0] for line in listed), gpu=ON_GPU)
        cases = {
            kind: {f"{row['group']}: {row['case']}" for row in rows if row["kind"] == kind}
            for kind in ("figure", "skipped")
        }
        self.assertEqual(cases["figure"] | cases["skipped"], set(listed))
        self.assertLessEqual({"chain: CPU device", "signal: fir", "sockets: six UDP feeds"}, cases["figure"])
        self.assertEqual("chain: pinned arrays" in cases["skipped"], not ON_GPU)
        for row in rows:
            with self.subTest(row):
                if row["kind"] == "figure":
                    self.assertGreaterEqual(row["p99"], row["median"])
                for goal in row.get("goals", []):
                    if row["name"] != "MiB gained":
                        self.assertGreaterEqual(row["value"], 0)
                    within = goal.get("at_least", -float("inf")) <= row["value"] <= goal.get("at_most", float("inf"))
                    self.assertEqual(goal["met"], within)

    def test_a_ratio_is_that_of_its_figures(self):
        rows = {(row["case"], row.get("name")): row for row in self.rows("signal", "--peers", PEERS)}
        ours = rows["fir", "sluice, CPU device"]
        theirs = rows["the same work in Python", "fir: SciPy"]
        ratio = rows["the same work in Python", "fir: sluice, CPU device / SciPy"]
        self.assertAlmostEqual(ratio["value"] * theirs["median"] / ours["median"], 1, places=4)

    def test_a_failure_is_reported_as_text_and_the_rest_go_on(self):
        script = self.folder / "peers.py"
        script.write_text(r"print('failed\ta \"quoted\" \\ reason\nskipped\tlater')")
        rows = [(row["kind"], row["text"]) for row in self.rows("graphs", "--peers", script, status=1)]
        self.assertEqual(rows[-2:], [("failure", 'a "quoted" \\ reason'), ("skipped", "later")])

    def test_cases_are_picked_by_part_of_their_title(self):
        def listed(*words):
            return bench("--list", *words).stdout.splitlines()

        self.assertEqual(listed("chain:KiB chunks"), ["chain: 64 KiB chunks", "chain: 4 KiB chunks"])
        for line in listed():
            self.assertEqual(listed(line), [line])
        cases = {(row["group"], row["case"]) for row in self.rows("signal:puls", "chain:CPU dev")}
        self.assertEqual(cases, {("signal", "pulses"), ("chain", "CPU device")})
        self.assertEqual(bench("chain:no such title").returncode, 2)

    def test_bad_arguments_are_named(self):
        for word in ("chains", "--fast", "--json"):
            done = bench(word)
            self.assertEqual(done.returncode, 2)
            self.assertIn(word, done.stderr)


if __name__ == "__main__":
    if not ON_GPU:
        unittest.main()
    elif "no GPU" in bench("--quick", "graphs", gpu=True).stdout:
        sys.exit(77)
    else:
        unittest.main(defaultTest="Smoke.test_every_case_is_measured_or_said_to_be_skipped")
