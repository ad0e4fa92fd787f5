"""Zarr stores and HDF5 files as the command line's outputs, and as the files of one stream."""

import functools
import json
import os
import resource
import time

import h5py
import hdf5plugin
import numpy as np
from cli_case import ON_GPU, Case, main

OUTPUTS = ("out.zarr", "out.h5:/entry/x")


class Stores(Case):
    device = "cuda" if ON_GPU else "simulated"

    def setUp(self):
        super().setUp()
        self.x = self.random.poisson(1, (40, 64, 64)).astype("u2")
        self.save(x=self.x)

    def test_samples_and_tables_with_every_compression(self):
        for output in OUTPUTS:
            for flag in ("", "--compress zstd", "--compress gzip", "--compress none"):
                with self.subTest(output, flag=flag):
                    self.job(f"convert - --type u16 --shape 64,64 -o {output} {flag}", stdin=self.x.tobytes())
                    self.assert_same(self.result(f"convert {output}"), self.x)
            self.assert_refused(f"convert {output} -o {output}", 2, "is also an input")
            self.job(f"hits x.npy --threshold 4 -o {output} --compress zstd")
            self.assert_same(self.result(f"convert {output}"), np.c_[np.argwhere(self.x > 4), self.x[self.x > 4] * 1.0])
        self.assert_refused("convert x.npy -o other.zarr --compress lz5", 2, "lz4")
        self.assert_refused("convert x.npy -o other.zarr:/x", 2, "one array")

    def test_a_range_of_many_stores_crosses_the_link_compressed(self):
        for number, part in enumerate(np.split(self.x, [7, 8, 30])):
            with h5py.File(self.folder / f"run_{number}.h5", "w") as file:
                file.create_dataset("data", data=part, chunks=(min(3, len(part)), 64, 64), **hdf5plugin.Bitshuffle())
                file.create_dataset("even", data=part, chunks=(1, 64, 64), **hdf5plugin.Bitshuffle())
                file.create_dataset("scaled", data=part).attrs["scale_factor"] = 2.0 + number
            self.job(f"convert x.npy -o run_{number}.zarr")
        for name, expected in [
            ("run_*.h5:/data", self.x),
            ("run_*.h5:/even", self.x),
            ("run_*.h5:/scaled --stored", self.x),
            ("run_*.h5:/scaled", self.x * np.repeat([2.0, 3, 4, 5], [7, 1, 22, 10])[:, None, None]),
            ("run_*.zarr", np.tile(self.x, (4, 1, 1))),
        ]:
            with self.subTest(name):
                found = self.result(f"convert {name} --range 2:99 --chunk 9 --report report.json")
                np.testing.assert_array_equal(found, expected[2:99])
        for name in ("run_*.h5:/even", "run_*.zarr"):
            self.assertIn(b"decode", self.sluice(f"explain convert {name} --range 2: --device {self.device}"))
        report = json.loads(self.read("report.json"))
        self.assertLess(report["stored_bytes"], report["input_bytes"])

    def test_many_stores_need_few_descriptors(self):
        frames = np.zeros((1, 512, 1024), "u2")
        frames[0, 3, 4] = 1
        for number in range(45):
            with h5py.File(self.folder / f"{number}.h5", "w") as file:
                file.create_dataset("data", data=frames * number, chunks=frames.shape, **hdf5plugin.Bitshuffle())
        few = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (40, 40))
        found = self.result("hits *.h5 --threshold 0 --chunk 45 --slots 1", preexec_fn=few)
        self.assert_same(found, [[number, 3.0, 4, number] for number in range(1, 45)])

    def test_a_job_goes_on_into_its_store(self):
        self.device = "cpu"
        x = self.noise(3_000_000, "i2")
        self.save(x=x)
        for output in OUTPUTS:
            line = f"convert x.npy -o {output} --checkpoint job --checkpoint-every 0"
            process = self.start(f"{line} --chunk 7")
            self.wait_until(lambda: "job" in self.files())
            time.sleep(0.1)
            process.kill()
            process.wait()
            self.assertEqual([name for name in self.files() if name.endswith("job.partial")], [])
            other = "convert x.npy -o other.npy --checkpoint job --accept-changes"
            self.job(other, status=2)
            self.job(line)
            self.assertIn("resuming from job", self.messages)
            self.assert_same(self.result(f"convert {output}"), x)
            os.remove(self.folder / "result.npy")
        self.assertEqual([name for name in self.files() if "partial" in name or name == "job"], [])


if __name__ == "__main__":
    main()
