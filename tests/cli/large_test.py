"""The chain on npy files of a gibibyte each. It needs SLUICE_TEST_LARGE=1, and 4 GiB under TMPDIR."""

import os

import numpy as np
from cli_case import ON_GPU, Case, main

ITEMS = (1 << 28) + 7
BLOCK = 1 << 24
SCHEDULES = ["--device cpu", "--device cpu --chunk 100003 --streams 32", "--device simulated --chunk 1M --streams 3"]
GPU_SCHEDULES = [
    "",
    "--chunk 4M --streams 1",
    "--chunk 1M --streams 2 --no-fuse --mode streams",
    "--chunk 333333 --streams 7 --no-fuse --mode graph",
    "--chunk 64k --streams 32",
]


class Large(Case):
    def test_chain(self):
        # Each block is the same noise at another offset and scale, so a misplaced chunk shows.
        noise = self.random.random(BLOCK + 1000, np.float32)
        expected = np.zeros(ITEMS, np.float32)
        for number, name in enumerate("ABD"):
            with open(self.folder / f"{name}.npy", "wb") as file:
                np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (ITEMS,)})
                for index, start in enumerate(range(0, ITEMS, BLOCK)):
                    block = noise[100 * number + index :][: min(BLOCK, ITEMS - start)] * np.float32(index + 1.5)
                    block.tofile(file)
                    expected[start : start + BLOCK] += block
        for flags in SCHEDULES + [f"--device cuda {flags}" for flags in GPU_SCHEDULES if ON_GPU]:
            with self.subTest(flags):
                self.job(f"chain A.npy B.npy D.npy -o result.npy {flags}")
                print(flags, self.messages, end="")
                result = np.load(self.folder / "result.npy", mmap_mode="r")
                self.assertTrue(np.array_equal(result.view(np.uint32), expected.view(np.uint32)))
                os.remove(self.folder / "result.npy")


if __name__ == "__main__":
    main(os.environ.get("SLUICE_TEST_LARGE") == "1", "SLUICE_TEST_LARGE is not 1")
