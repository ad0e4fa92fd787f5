"""How a name leads to datasets, which types they may have, and what is refused."""

import json
import os
import subprocess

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
            file.update({f"step{number}": [number, number] for number in (8, 10, 13, 100)}, other=[1])
        np.testing.assert_array_equal(self.result("convert steps.h5:/"), np.repeat([8, 10, 13, 100], 2))
        self.assertIn("unevenly around /step10", self.messages)
        self.assertIn("without its 1 other member", self.messages)
        with self.file("steps.h5", "r+") as file:
            file["step103"] = [[1, 2]]
        self.refused("stats steps.h5:/", "steps.h5:/step103: has (1, 2) of i64, which cannot follow the (2,)")

    def test_a_series_must_be_whole(self):
        for numbers, missing in (((1, 2, 4), 3), ((1, 3), 2), ((0, 100, 300), 200), ((0, 100, 200), None)):
            with self.file("x.h5") as file:
                file.update({f"data_{number:06}": [number] for number in numbers})
            if missing:
                self.refused("stats x.h5:/", f"number {missing} of its series is missing")
            else:
                np.testing.assert_array_equal(self.result("convert x.h5:/"), numbers)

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
            (np.array([(1, 4), (2, 5), (3, 6)], [("I", "i1"), ("Q", "i1")]), complex_values),
            (np.array([(4, 1), (5, 2), (6, 3)], [("Ex_imag", "f4"), ("Ex_real", ">i8")]), complex_values),
            (pairs([("r", "f4"), ("i", "f4")]).view([("channel", [("Real", "f4"), ("Imag", "f4")])]), complex_values),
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

    def test_a_field_by_its_name_or_its_number(self):
        events = np.array([(1, b"a", 0.5), (2, b"b", 1.5)], [("time", "u8"), ("kind", "S3"), ("energy", ">f4")])
        with self.file("x.h5") as file:
            file.create_dataset("events", data=events, compression="lzf")
        self.assert_same(self.result("convert x.h5 --column energy"), events["energy"])
        self.assert_same(self.result("convert x.h5:events --column 1"), events["time"])
        for flags, cause in (("", "holds records"), ("--column e", "no field 'e'"), ("--column kind", "no numbers")):
            self.refused(f"stats x.h5 {flags}", cause, "--column with one of 'time', 'energy'", status=2)

    def test_what_hdf5_2_writes_is_read_or_called_too_new(self):
        if h5py.version.hdf5_version_tuple < (2,):
            self.skipTest("it needs an h5py with HDF5 2")
        values = np.complex64([1 + 2j, 3 - 4j])
        with self.file("latest.h5", libver="latest") as file:
            file.create_dataset("x", data=values, compression="gzip")
        with self.file("native.h5") as file:
            made = h5py.h5d.create(file.id, b"x", h5py.h5t.COMPLEX_IEEE_F32LE, h5py.h5s.create_simple((2,)))
            h5py.Dataset(made)[:] = values
        for name in ("latest.h5", "latest.h5:x", "native.h5:x"):
            command = self.run_command(f"convert {name} -o out.npy")
            done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
            if done.returncode:
                self.assertRegex(done.stderr, r"libhdf5 1\.\d+\.\d+ is too old")
            else:
                self.assert_same(self.load("out.npy"), values)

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
            file.update(text=[b"a"], record=np.zeros(2, "S4,S4"), nothing=h5py.Empty("f4"))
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

    def test_a_file_that_is_being_written(self):
        for libver in ("earliest", ("v110", "v110")):
            with self.file("x.h5", libver=libver) as file:
                file["x"] = [1, 2]
                file.flush()
                self.refused("stats x.h5", "x.h5: cannot be read as HDF5: it is open for writing")
                self.write("copy.h5", self.read("x.h5"))
            np.testing.assert_array_equal(self.result("convert x.h5"), [1, 2])
        self.refused("stats copy.h5", "copy.h5", "open for write", "h5clear")

    def test_names_stay_text(self):
        with self.file("x.h5") as file:
            file.update({"a\x1b[2J{}": [1], "b": [2]})
        self.refused("stats x.h5", r"a\x1b[2J{}")


if __name__ == "__main__":
    main()
