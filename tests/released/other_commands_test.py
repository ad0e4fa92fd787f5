"""sluice-soak, sluice-bench, sluice-timeline and sluice-mpi. SLUICE_MPIRUN names MPI's launcher, if there is one."""

import json
import os
import signal
import subprocess
import sys
import unittest
from typing import Any

from command_case import BIN, DEVICE, PATIENCE_SECONDS, Case, fir, main

SOAK = f"sluice-soak --device {DEVICE}"
MPIRUN = os.environ.get("SLUICE_MPIRUN", "")


class Soak(Case):
    def report(self, flags: str, status: int = 0) -> Any:
        return json.loads(self.line(f"{SOAK} --json {flags}", status))

    def test_a_timed_soak(self) -> None:
        process = self.start(f"{SOAK} --json --duration 300ms --seed=7 --churn 1 --stall-after 2m")
        report = json.loads(process.communicate(timeout=PATIENCE_SECONDS)[0])
        self.assertEqual((report["version"], report["seed"]), (1, 7))
        # In so short a time, warming up may look like growth.
        outcome = process.returncode, report["result"], report["failure"] and report["failure"]["kind"]
        self.assertIn(outcome, [(0, "passed", None), (1, "failed", "growth")])
        self.assert_keys(
            report, "device seconds chain_bytes checked_elements episodes runs runs_cut_short probes samples"
        )
        for name in "resident_bytes", "heap_bytes", "device_bytes", "threads", "descriptors":
            self.assert_keys(report["gauges"][name], "warm last samples")
        self.assert_keys(report["gauges"], "best_bytes_per_second best_latency_seconds")

    def test_counted_schedules(self) -> None:
        # The last of two flags counts, and a leading zero is no sign of octal.
        report = self.report("--schedules 1 --schedules 010 --first 5 --seed 18446744073709551615 --plant none --json")
        self.assertEqual((report["episodes"], report["seed"]), (10, 2**64 - 1))
        self.assertTrue(self.line("sluice-soak --schedules=2 --seed 1 --stall-after 1d"))

    def test_planted_faults_fail_it(self) -> None:
        for fault in "corrupt", "drop", "reorder":
            report = self.report(f"--plant {fault} --seed 1 --churn 0 --duration 0.1h", 1)
            self.assertEqual((report["result"], report["failure"]["kind"]), ("failed", "wrong result"))
            self.assert_keys(report["failure"], "message replay")
        stalled = self.report("--plant stall --stall-after 200ms --churn 0 --duration 5m", 1)
        self.assertEqual(stalled["failure"]["kind"], "stall")

    def test_a_signal_ends_it(self) -> None:
        for number, status in (signal.SIGINT, 130), (signal.SIGTERM, 143):
            process = self.start(f"{SOAK} --json --duration 8h --plant leak --seed 1")
            process.stderr.readline()
            process.send_signal(number)
            self.assertEqual(json.loads(self.finish(process, status))["result"], "interrupted")

    def test_usage(self) -> None:
        for flag in "--help", "-h":
            self.assertIn(b"--duration", self.line(f"sluice-soak {flag}"))
        for flags in (
            *("--no-such-flag", "operand", "--seed", "--seed x", "--seed -1", "--schedules 0", "--duration -1s"),
            *("--plant weed", "--device abacus", "--schedules 1 --duration 1s", "--schedules 1 --churn 0"),
        ):
            self.line(f"sluice-soak {flags}", 2)
        self.line("sluice-soak --device cuda:99", 1)


class Bench(Case):
    def groups(self, words: str) -> list[str]:
        lines = self.line(f"sluice-bench {words}").decode().splitlines()
        return list(dict.fromkeys(line.split(": ")[0] for line in lines))

    def test_the_list(self) -> None:
        released = {"chain", "graphs", "messages", "signal", "observe", "io", "sweep", "signal-sweep"}
        self.assertLessEqual(released, set(self.groups("--list")))
        self.assertEqual(self.groups("signal --list chain"), ["signal", "chain"])
        self.assertEqual(self.groups("--list io --peers peers.py --quick --quick"), ["io", "peers"])

    def test_results_as_json(self) -> None:
        self.line("sluice-bench chain --json unused.json --quick --json r.json")
        results = self.load("r.json")
        self.assertEqual((results["version"], results["quick"]), (1, True))
        self.assert_keys(results, "gpu cores")
        self.assertEqual({row["group"] for row in results["rows"]}, {"chain"})
        rows = {row["kind"]: row for row in results["rows"]}
        self.assert_keys(rows["figure"], "case name unit median spread p99 samples")
        self.assert_keys(rows["comparison"], "case name value goals")

    def test_a_failure_has_status_1(self) -> None:
        os.environ["SLUICE_PYTHON"] = sys.executable
        (self.folder / "peers.py").write_text("raise SystemExit(3)")
        self.line("sluice-bench --quick graphs --peers peers.py --json r.json", 1)
        row = self.load("r.json")["rows"][-1]
        self.assertEqual((row["kind"], row["group"], type(row["text"])), ("failure", "peers", str))
        self.line("sluice-bench --quick graphs --json no/such/folder.json", 1)

    def test_usage(self) -> None:
        for flag in "--help", "-h":
            self.assertIn(b"--quick", self.line(f"sluice-bench {flag}"))
        for words in "no-such-group", "--no-such-flag", "--json", "--peers":
            self.line(f"sluice-bench {words}", 2)


class Timeline(Case):
    def test_it_draws(self) -> None:
        self.line("sluice-timeline --balanced t.svg")
        self.assertIn("<svg", (self.folder / "t.svg").read_text("utf-8"))
        self.line("sluice-timeline --help")
        self.line("sluice-timeline", 2)


@unittest.skipUnless(MPIRUN, "this build has no MPI")
class Ranks(Case):
    def on_two_ranks(self, text: str, status: int = 0) -> bytes:
        """All traffic stays in shared memory and on loopback."""
        if b"HYDRA" in subprocess.run([MPIRUN, "--version"], capture_output=True, check=True).stdout:
            flags = "-iface lo -hosts 127.0.0.1 -genv UCX_TLS self,sm"
        else:
            flags = "--allow-run-as-root --oversubscribe --bind-to none"
            flags += " --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
        program, *words = text.split()
        # MPI libraries keep memory until the process ends.
        return self.execute(
            [MPIRUN, *flags.split(), "-n", "2", "env", "ASAN_OPTIONS=detect_leaks=0", BIN / program, *words], status
        )

    def test_the_program(self) -> None:
        run = f"sluice-mpi run --device {DEVICE}"
        self.on_two_ranks(f"{run} fir x.npy --taps 1,2,3 --decimate 2 --chunk 500 -o out.npy --report r.json")
        self.assert_close(self.load("out.npy"), fir(self.x, [1, 2, 3])[::2])
        self.assertEqual(self.load("r.json")["items"], 4000)
        self.assertEqual(json.loads(self.on_two_ranks(f"{run} stats x.npy"))["channels"][0]["count"], 4000)
        self.assertIn(b"sluice-mpi", self.on_two_ranks("sluice-mpi --help"))
        self.on_two_ranks(f"{run} stats missing.npy", 1)
        self.on_two_ranks(f"{run} stats x.npy --no-such-flag", 2)

    def test_the_library(self) -> None:
        self.on_two_ranks("test-released-ranks" + (" --gpu" if DEVICE == "cuda" else ""))


if __name__ == "__main__":
    main()
