"""Links and virtual datasets: what exists is read, and what does not is an error."""

import json
import os
import resource

import h5py
import hdf5plugin
import numpy as np
from hdf5_case import Hdf5Case, main


class ReferenceCase(Hdf5Case):
    def values(self, name, values, **options):
        (self.folder / name).parent.mkdir(exist_ok=True)
        with self.file(name) as file:
            file.create_dataset("x", data=values, **options)

    def stack(self, name, sources, shape, dtype="u2"):
        """Each source has that shape."""
        layout = h5py.VirtualLayout((len(sources) * shape[0], *shape[1:]), dtype)
        for number, source in enumerate(sources):
            layout[number * shape[0] : (number + 1) * shape[0]] = h5py.VirtualSource(str(source), "x", shape)
        with self.file(name) as file:
            file.create_virtual_dataset("x", layout, fillvalue=7)

    def refer(self, name, target):
        """Gives the same one target as a link and as a source."""
        self.stack(name, [target], (2,), "i8")
        with self.file(name, "r+") as file:
            file["link"] = h5py.ExternalLink(str(target), "x")
        return f"{name}:x", f"{name}:link"


class Links(ReferenceCase):
    def test_a_master_may_link_to_more_files_than_can_be_open(self):
        frames = self.counts((150, 2, 3))
        self.write_master(frames, 1)
        limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (120, 120))  # noqa: E731
        np.testing.assert_array_equal(self.result("convert master.h5:/entry/data", preexec_fn=limit), frames)

    def test_a_linked_file_is_an_input_too(self):
        self.write_master(self.counts((600, 2, 3)), 300)
        os.symlink("data_2.h5", self.folder / "link.raw")
        self.refused("convert master.h5:/entry/data -o link.raw", "is also an input", status=2)
        job = "convert master.h5:/entry/data -o out.npy --chunk 10 --checkpoint job --checkpoint-every 0"
        self.job(job, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)))
        os.utime(self.folder / "data_2.h5", (1e9, 1e9))
        self.refused(job, "data_2.h5: has changed")

    def test_a_missing_data_file_is_an_error(self):
        self.write_master(self.counts((6, 2, 3)), 2)
        (self.folder / "data_3.h5").unlink()
        self.refused("stats master.h5:/entry/data", "data_000003: links to", "data_3.h5")

    def test_where_a_file_is_found(self):
        for name, values in (("run/data.h5", [1, 2]), ("data.h5", [3, 4]), ("raw/data.h5", [5, 6])):
            self.values(name, values)
        (self.folder / "shortcut").mkdir()
        (self.folder / "shortcut/master.h5").symlink_to("../run/master.h5")
        targets = {"data.h5": [1, 2], "../raw/data.h5": [5, 6], self.folder / "raw/data.h5": [5, 6]}
        for target, expected in (targets | {"raw/data.h5": [5, 6], self.folder / "gone/data.h5": [1, 2]}).items():
            for name in self.refer("run/master.h5", target):
                np.testing.assert_array_equal(self.result(["convert", name]), expected)
        self.assertIn("gone are not there", self.messages)
        for name in self.refer("run/master.h5", "data.h5"):
            np.testing.assert_array_equal(self.result(["convert", name.replace("run", "shortcut")]), [1, 2])
        (self.folder / "run/data.h5").unlink()
        prefixes = os.environ | {"HDF5_EXT_PREFIX": "nowhere:raw", "HDF5_VDS_PREFIX": "${ORIGIN}/../raw"}
        for name in self.refer("run/master.h5", "data.h5"):
            self.refused(["stats", name], "data.h5", "is missing")
            np.testing.assert_array_equal(self.result(["convert", name], env=prefixes), [5, 6])

    def test_a_namesake_never_stands_in_for_a_file_that_cannot_be_read(self):
        self.values("run/data.h5", [1, 2])
        self.values("raw/data.h5", [3, 4])
        os.truncate(self.folder / "raw/data.h5", 1000)
        os.mkfifo(self.folder / "raw/pipe.h5")
        causes = {"raw/data.h5": "truncated", "raw/pipe.h5": "not a regular file", "gone/master.h5": "is missing"}
        for target, cause in causes.items():
            for name in self.refer("run/master.h5", self.folder / target):
                self.refused(["stats", name], target, cause)

    def test_circles(self):
        for name in self.refer("x.h5", "x.h5"):
            self.refused(["stats", name], "under 8 virtual datasets")
        with self.file("x.h5") as file:
            file.update(a=h5py.SoftLink("/b"), b=h5py.ExternalLink("x.h5", "a"), c=h5py.SoftLink("nothing"))
        self.refused("stats x.h5:a", "over 16 links")
        self.refused("stats x.h5:c", "x.h5:/c: links to nothing, which is missing")


class VirtualDatasets(ReferenceCase):
    def test_sources_cross_the_link_compressed(self):
        self.device = "simulated"
        frames = self.counts((12, 64, 64))
        for number in range(3):
            self.values(f"{number}.h5", frames[4 * number :][:4], chunks=(1, 64, 64), **hdf5plugin.Bitshuffle())
        self.stack("inner.h5", ["0.h5", "1.h5", "2.h5"], (4, 64, 64))
        self.stack("outer.h5", ["inner.h5"], frames.shape)
        self.assert_same(self.result("convert outer.h5 --chunk 5 --report r.json"), frames)
        parts = json.loads(self.read("r.json"))["parts"]
        self.assertLess(sum(part["bytes"] for part in parts if part["kind"] == "upload"), frames.nbytes / 3)
        self.refused("convert outer.h5 -o 1.h5", "is also an input", status=2)

    def test_a_source_that_is_missing_or_short(self):
        self.values("a.h5", self.counts((4, 5)))
        self.stack("v.h5", ["a.h5", "b.h5"], (4, 5))
        self.refused("stats v.h5", "v.h5:/x: its source b.h5:/x is missing")
        self.file("b.h5").close()
        self.refused("stats v.h5", "v.h5:/x: its source b.h5:/x is missing")
        self.values("b.h5", self.counts((3, 5)))
        self.refused("stats v.h5", "v.h5:/x, source b.h5:/x: has the shape (3, 5)")

    def test_a_rank_that_is_damaged(self):
        self.values("a.h5", self.counts((3, 40)))
        layout = h5py.VirtualLayout((12, 40), "u2")
        layout[[1, 3, 9]] = h5py.VirtualSource("a.h5", "x", (3, 40))
        with self.file("v.h5") as file:
            file.create_virtual_dataset("x", layout)
        shape = bytes.fromhex("0100 00000000 0c00000000000000 2800000000000000")
        self.write("v.h5", self.read("v.h5").replace(b"\1\2" + shape, b"\1\1" + shape))
        self.refused("stats v.h5:x", "v.h5:/x")

    def unlimited(self, *mappings):
        """Each mapping is a file's name, the start, stride and block of its frames, and whether it grows itself."""
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        endless = h5py.h5s.UNLIMITED
        for name, start, stride, block, grows in mappings:
            here, there = (h5py.h5s.create_simple((size, 3), (endless, 3)) for size in (0, block))
            here.select_hyperslab((start, 0), (endless, 1), (stride, 1), (block, 3))
            if grows:
                there.select_hyperslab((0, 0), (1, 1), (1, 1), (endless, 3))
            creation.set_virtual(here, name.encode(), b"x", there)
        with self.file("v.h5") as file:
            space = h5py.h5s.create_simple((0, 3), (endless, 3))
            h5py.h5d.create(file.id, b"x", h5py.h5t.NATIVE_UINT16, space, dcpl=creation).close()

    def assert_read_as_by_h5py(self, frames):
        with self.file("v.h5", "r") as file:
            self.assertEqual(len(file["x"]), frames)
            self.assert_same(self.result("convert v.h5"), file["x"][()])

    def test_sources_that_grow_in_turn(self):
        self.unlimited(("a.h5", 0, 4, 2, True), ("b.h5", 2, 4, 2, True))
        self.values("a.h5", self.noise((5, 3), "u2"))
        self.refused("stats v.h5", "its source b.h5:/x is missing")
        self.values("b.h5", self.noise((3, 3), "u2"))
        self.refused("stats v.h5", "its source b.h5:/x ends before the others")
        self.values("b.h5", self.noise((4, 3), "u2"))
        self.assert_read_as_by_h5py(9)

    def test_numbered_sources(self):
        self.unlimited(("%%_%b.h5", 0, 2, 2, False))
        self.refused("stats v.h5", "its source %_0.h5:/x is missing")
        for number in range(4):
            self.values(f"%_{number}.h5", self.noise((2, 3), "u2"))
        self.assert_read_as_by_h5py(8)
        (self.folder / "%_2.h5").unlink()
        self.refused("stats v.h5", "its source %_2.h5:/x is missing")


if __name__ == "__main__":
    main()
