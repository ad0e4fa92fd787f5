"""How a name leads to datasets, which types they may have, and what is refused."""

import json
import os
import resource

import h5py
import hdf5plugin
import numpy as np
from hdf5_case import Hdf5Case, main


class Names(Hdf5Case):
    def test_one_array_needs_no_path(self):
        with self.file("one: file.h5", userblock_size=1024) as file:
            file.update({"/a/values": np.arange(5.0), "count": 5, "note": "text", "alias": h5py.SoftLink("/a/values")})
        for name in ("one: file.h5", "one: file.h5:/a", "one: file.h5:alias"):
            np.testing.assert_array_equal(self.result(["convert", name]), np.arange(5.0))

    def test_several_arrays_are_listed(self):
        self.write_master(self.counts((4, 6, 7)), 2)
        for name in ("master.h5", "master.h5:/entry", "master.h5:/entry/dta"):
            self.refused(f"stats {name}", "'/entry/data/data_000001' (2, 6, 7)", "pixel_mask", "'/entry/data' joins")

    def test_numbers_give_the_order_and_what_is_odd_is_said(self):
        with self.file("steps.h5") as file:
            file.update({f"step{number}": [number, number] for number in (9, 10, 11, 100)}, other=[1])
        np.testing.assert_array_equal(self.result("convert steps.h5:/"), np.repeat([9, 10, 11, 100], 2))
        self.assertIn("unevenly around /step11", self.messages)
        self.assertIn("without its 1 other member", self.messages)
        with self.file("steps.h5", "r+") as file:
            file["step101"] = [[1, 2]]
        self.refused("stats steps.h5:/", "steps.h5:/step101: has (1, 2) of i64, which cannot follow the (2,)")

    def test_a_master_may_link_to_more_files_than_can_be_open(self):
        frames = self.counts((150, 2, 3))
        self.write_master(frames, 1)
        limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (120, 120))  # noqa: E731
        np.testing.assert_array_equal(self.result("convert master.h5:/entry/data", preexec_fn=limit), frames)

    def test_links_lead_to_files_beside_the_master_and_nowhere_else(self):
        (self.folder / "run").mkdir()
        for name, values in (("run/data.h5", [1, 2]), ("data.h5", [3, 4]), ("outside.h5", [5, 6])):
            with self.file(name) as file:
                file["x"] = values
        os.mkfifo(self.folder / "run/pipe.h5")
        targets = {"near": "data.h5", "moved": str(self.folder / "gone/data.h5")}
        bad = {"up": "../outside.h5", "far": str(self.folder / "outside.h5"), "here": "outside.h5", "pipe": "pipe.h5"}
        with self.file("run/master.h5") as file:
            file.update({name: h5py.ExternalLink(target, "x") for name, target in (targets | bad).items()})
        (self.folder / "shortcut").mkdir()
        (self.folder / "shortcut/master.h5").symlink_to("../run/master.h5")
        for name in ("run/master.h5:near", "run/master.h5:moved", "shortcut/master.h5:near"):
            np.testing.assert_array_equal(self.result(f"convert {name}"), [1, 2])
        for name, target in bad.items():
            self.refused(f"stats run/master.h5:{name}", "links to", target.split("/")[-1])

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

    def test_a_virtual_dataset(self):
        values = self.counts((4, 5))
        self.write_frames("part.h5", values, "x", compression="gzip")
        layout = h5py.VirtualLayout((8, 5), "u2")
        layout[:4] = h5py.VirtualSource("part.h5", "x", (4, 5))
        layout[4:] = h5py.VirtualSource("absent.h5", "x", (4, 5))
        with self.file("whole.h5") as file:
            file.create_virtual_dataset("x", layout, fillvalue=7)
        np.testing.assert_array_equal(self.result("convert whole.h5"), np.vstack([values, np.full((4, 5), 7)]))
        self.assertIn("absent.h5 cannot be opened", self.messages)

    def test_the_flags_of_other_inputs(self):
        pairs = self.noise((6, 2), "f4")
        with self.file("iq.h5") as file:
            file.update(x=pairs, taps=[0.5, 0.5])
        np.testing.assert_array_equal(self.result("convert iq.h5:x --iq"), pairs.view("c8")[:, 0])
        smooth = self.result("fir iq.h5:x --taps iq.h5:taps")
        np.testing.assert_allclose(smooth[1:], (pairs[1:] + pairs[:-1]) / 2, atol=1e-6)
        self.refused("convert iq.h5 --type u8 -o bytes.npy", "has several arrays")
        self.refused("stats iq.h5:x --channels 3", "has 2 channels", status=2)
        self.refused("convert iq.h5:x -o iq.h5", "also an input", status=2)


class Values(Hdf5Case):
    def test_types_that_need_converting(self):
        def pairs(dtype):
            made = np.zeros(3, dtype)
            for name in made.dtype.names:
                made[name] = [1, 2, 3] if name[0] in "rR" else [4, 5, 6]
            return made

        complex_values = [1 + 4j, 2 + 5j, 3 + 6j]
        padded = {"names": ["re", "im"], "formats": [">f4", ">f4"], "offsets": [0, 8], "itemsize": 12}
        cases = [
            (pairs([("real", "f8"), ("imag", "f8")]), complex_values),
            (pairs([("Im", "f4"), ("Re", "f4")]), complex_values),
            (pairs(padded), complex_values),
            (pairs([("r", "f2"), ("i", "f2")]), complex_values),
            (pairs([("r", ">i2"), ("i", ">i2")]), complex_values),
            (np.array([1, 2.5], np.longdouble), [1, 2.5]),
            (np.array([2, 300], h5py.enum_dtype({"a": 2, "b": 300}, basetype=">i2")), [2, 300]),
        ]
        for stored, expected in cases:
            with self.subTest(stored.dtype), self.file("x.h5") as file:
                file["x"] = stored
                file.close()
                np.testing.assert_array_equal(self.result("convert x.h5"), expected)

    def test_integers_of_odd_size(self):
        with self.file("x.h5") as file:
            stored = h5py.h5t.STD_I16BE.copy()
            stored.set_precision(12)
            stored.set_offset(2)
            made = h5py.h5d.create(file.id, b"x", stored, h5py.h5s.create_simple((3,)))
            h5py.Dataset(made)[:] = [-2048, 5, 2047]
        np.testing.assert_array_equal(self.result("convert x.h5"), [-2048, 5, 2047])

    def test_a_chunk_that_many_reads_share_is_decoded_once(self):
        values = self.counts((24, 100, 100))
        for chunks in ((24, 100, 100), (7, 30, 30), (1, 100, 100)):
            with self.subTest(chunks), self.file("x.h5") as file:
                stored = file.create_dataset("x", data=values, chunks=chunks, compression="gzip").id.get_storage_size()
                file.close()
                np.testing.assert_array_equal(self.result("convert x.h5 --chunk 1 --threads 4 --report r.json"), values)
                self.assertEqual(json.loads(self.read("r.json"))["stored_bytes"], stored)


class Refusals(Hdf5Case):
    def test_a_type_whose_size_is_damaged(self):
        self.write_frames("x.h5", np.ones((12, 32, 32), "u2"), "d", fletcher32=True)
        content = bytearray(self.read("x.h5"))
        size_at = content.index(bytes.fromhex("1000000002000000 00001000")) + 4
        for content[size_at] in 3, 6, 10:
            self.write("x.h5", content)
            self.refused("stats x.h5:/d", "x.h5")

    def test_what_is_not_numbers(self):
        with self.file("x.h5") as file:
            file.update(text=[b"a"], record=np.zeros(2, "i4,f4"), nothing=h5py.Empty("f4"))
        self.refused("stats x.h5", "x.h5: has no array of numbers")
        self.refused("stats x.h5:text", "x.h5:/text: holds neither")
        self.refused("stats x.h5:record", "x.h5:/record: holds neither")
        self.refused("stats x.h5:nothing", "has no shape")

    def test_an_unknown_filter_is_named(self):
        self.write_frames("x.h5", self.counts((2, 99)), "x", **hdf5plugin.BZip2())
        environment = os.environ | {"HDF5_PLUGIN_PATH": str(self.folder)}
        self.job("stats x.h5", status=1, env=environment)
        self.assertIn("x.h5:/x: needs filter 307 (bzip2)", self.messages)

    def test_values_in_a_raw_file_are_not_followed(self):
        self.write("raw", bytes(8))
        with self.file("x.h5") as file:
            file.create_dataset("x", (8,), "u1", external=[("raw", 0, 8)])
        self.refused("stats x.h5", "in a raw file")

    def test_sizes_past_the_limits(self):
        with self.file("x.h5") as file:
            file.create_dataset("frame", (1, 2**20, 2**20), "u1", chunks=(1, 64, 64))
            file.create_dataset("chunk", (2**31,), "u1", chunks=(2**31,), compression="gzip")
            file.create_dataset("layer", (2**20, 2**16), "u1", chunks=(2**20, 1), compression="gzip")
        self.refused("stats x.h5:frame", "2^28 values in a frame")
        self.refused("stats x.h5:chunk", "the most is 1 GiB")
        self.refused("stats x.h5:layer", "over 4 GiB")

    def test_a_chunk_that_claims_too_much(self):
        for filters in (hdf5plugin.Bitshuffle(), hdf5plugin.LZ4()):
            self.write_frames("x.h5", self.counts((1, 9999)), "x", **filters)
            with self.file("x.h5", "r+") as file:
                chunk = file["x"].id.read_direct_chunk((0, 0))[1]
                file["x"].id.write_direct_chunk((0, 0), b"\x7f" + chunk[1:])
            self.refused("convert x.h5 -o -", "x.h5:/x: frame 0 is damaged")

    def test_a_damaged_index_is_not_taken_for_unwritten_chunks(self):
        self.write_frames("x.h5", self.counts((3, 99)), "x", compression="gzip")
        self.write("x.h5", self.read("x.h5").replace(b"TREE\x01", b"TRUE\x01"))
        self.refused("stats x.h5", "x.h5:/x: frame 0 cannot be found")

    def test_a_file_that_is_cut_off(self):
        self.write_frames("x.h5", self.counts((3, 9999)))
        self.write("x.h5", self.read("x.h5")[:-100])
        self.refused("stats x.h5", "x.h5: cannot be read as HDF5: truncated")

    def test_names_stay_text(self):
        with self.file("x.h5") as file:
            file.update({"a\x1b[2J{}": [1], "b": [2]})
        self.refused("stats x.h5", r"a\x1b[2J{}")


if __name__ == "__main__":
    main()
