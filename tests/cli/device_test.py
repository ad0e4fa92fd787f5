"""Each pipeline and command once on a GPU: the simulated one, or with SLUICE_TEST_DEVICE=cuda a real one."""

import json
import unittest

import references
from cli_case import ON_GPU, Case, has_gpu, main

CHAIN = "chain A.npy B.npy D.npy"


class OnDevice(Case):
    device = "cuda" if ON_GPU else "simulated"

    def setUp(self):
        super().setUp()
        self.jobs = references.splittable_jobs(self)
        self.sum = self.jobs[0][1]

    def check(self, jobs, flags):
        for line, expected, within in jobs:
            with self.subTest(line, flags=flags):
                self.assert_close(self.result(f"{line} {flags}"), expected, within)
                self.assertIn(f" on {self.device}", self.messages)

    def test_splittable_pipelines(self):
        self.check(self.jobs, "--chunk 8k")

    def test_fm(self):
        self.save(x=references.station(1.2e6, 200e3, 0.1))
        audio = self.result("fm x.npy --rate 1.2M --shift 200k --chunk 16k")
        self.assertGreater(references.tone_over_rest_db(audio, 48e3), 50)

    def test_modes(self):
        self.check(self.jobs[:1], "--chunk 1000 --mode graph --no-fuse")
        self.check(self.jobs[:1], "--chunk 1000 --mode mapped")

    def test_mixed_types_from_a_pipe(self):
        a, b, d = self.noise((999, 3), "i2"), self.noise((999, 3), "f4"), self.noise((999, 3), "c16")
        self.save(A=a, B=b, D=d)
        self.assert_same(self.result("chain - B.npy D.npy --chunk 100", stdin=self.read("A.npy")), (a + b) + d)

    def test_report_and_trace_of_the_four_stages(self):
        self.check(self.jobs[:1], "--chunk 4k --no-fuse --mode streams --streams 32 --report r.json --trace t.json")
        self.assertEqual(json.loads(self.read("r.json"))["items"], len(self.sum))
        names = " ".join(event["name"] for event in json.loads(self.read("t.json"))["traceEvents"])
        for part in ["upload", "Result", "download"]:
            self.assertIn(part, names)

    def test_tuned_flags_give_the_same_bits(self):
        self.check(self.jobs[:1], self.sluice(f"tune {CHAIN} --device {self.device} --budget 300ms").decode())

    @unittest.skipUnless(ON_GPU, "needs a GPU")
    def test_one_gpu_named_twice(self):
        self.check([self.jobs[index] for index in (0, 3, 4, 6)], "--chunk 8k --device cuda:0,0")

    @unittest.skipUnless(ON_GPU, "needs a GPU")
    def test_the_gpu_is_listed_and_taken(self):
        self.assertRegex(self.sluice("devices").decode(), r"(?s)cuda:0 .*copy engine.*link: [\d.]+ GB/s up")
        self.check(self.jobs[:1], "--device auto")
        self.assert_refused(f"{CHAIN} --device cuda:99 -o out.npy", 2, "cuda:99")


if __name__ == "__main__":
    main(not ON_GPU or has_gpu(), "there is no GPU")
