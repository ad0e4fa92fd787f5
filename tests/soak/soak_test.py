"""Runs sluice-soak as its users do."""

import json
import os
import shlex
import signal
import subprocess
import sys
import unittest
from pathlib import Path

SOAK = Path(os.environ["SLUICE_BIN"], "sluice-soak")
DEVICE = os.environ.get("SLUICE_TEST_DEVICE", "simulated")
ON_GPU = DEVICE.startswith("cuda")


def run(flags):
    return subprocess.run([SOAK, *shlex.split(flags)], capture_output=True, text=True, check=False)


class Soak(unittest.TestCase):
    def report(self, flags, status):
        done = run(f"--device {DEVICE} --seed 1 --json {flags}")
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return json.loads(done.stdout)

    def caught(self, flags, kind):
        failure = self.report(flags, 1)["failure"]
        self.assertEqual(failure["kind"], kind, failure["message"])
        return failure

    def test_a_short_soak_passes(self):
        report = self.report("--duration 5s", 0)
        self.assertEqual(report["result"], "passed")
        self.assertGreater(report["checked_elements"], report["chain_bytes"] / 16)
        for count in "chain_bytes", "episodes", "probes", "datagrams":
            self.assertGreater(report[count], 0, count)
        for name in "resident_bytes", "heap_bytes", "device_bytes", "threads", "descriptors":
            self.assertGreater(report["gauges"][name]["last"], 0, name)
            self.assertEqual(len(report["gauges"][name]["samples"]), report["samples"], name)

    def test_a_planted_leak_is_caught(self):
        self.assertIn("_bytes rose", self.caught("--plant leak --duration 1s --churn 1", "growth")["message"])


@unittest.skipIf(ON_GPU, "these do not depend on the device")
class Program(unittest.TestCase):
    report = Soak.report
    caught = Soak.caught

    def test_the_cpu_passes(self):
        self.assertEqual(self.report("--device cpu --duration 1s", 0)["device"], "cpu")

    def test_random_schedules_pass(self):
        report = self.report("--schedules 500", 0)
        self.assertEqual(report["episodes"], 500)
        for count in "runs_cut_short", "restarts", "summaries", "gaps":
            self.assertGreater(report[count], 50, count)

    def test_wrong_results_are_caught_in_the_chain_and_in_the_churn(self):
        for fault in "corrupt", "drop", "reorder":
            for churn, load in (0, "the chain"), (1, "episode"):
                with self.subTest(fault=fault, load=load):
                    failure = self.caught(f"--plant {fault} --churn {churn} --duration 5m", "wrong result")
                    self.assertTrue(failure["message"].startswith(load), failure["message"])

    def test_the_replay_fails_in_the_same_episode(self):
        failure = self.caught("--plant corrupt --schedules 100 --churn 1", "wrong result")
        self.assertIn("--first", failure["replay"])
        again = run(failure["replay"].removeprefix("sluice-soak"))
        self.assertEqual(again.returncode, 1)
        self.assertIn(failure["message"].split(":")[0], again.stdout)

    def test_a_stall_shows_the_slots(self):
        message = self.caught("--plant stall --stall-after 2s --churn 0 --duration 5m", "stall")["message"]
        self.assertRegex(message, r"slot \d+ on stream \d+")

    def test_a_signal_ends_it_with_a_report(self):
        for number in signal.SIGINT, signal.SIGTERM:
            command = [SOAK, "--duration", "8h", "--device", DEVICE, "--seed", "1"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as soak:
                soak.stderr.readline()
                soak.send_signal(number)
                self.assertRegex(soak.communicate()[0], "^interrupted after")
                self.assertEqual(soak.returncode, 128 + number)

    def test_wrong_usage_is_named(self):
        for flags in "--duration 10", "--duration -1s", "--seed x", "--plant weed", "--device tpu", "--seed", "--soak":
            done = run(flags)
            self.assertEqual(done.returncode, 2, flags)
            self.assertIn(flags.split()[-1], done.stderr)


if __name__ == "__main__":
    if ON_GPU and "sluice-soak: " in run(f"--device {DEVICE} --schedules 1").stderr:
        sys.exit(77)
    unittest.main()
