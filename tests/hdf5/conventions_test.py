"""What attributes say of values, axes and groups. h5py_test.py compares the CF attributes with netCDF4."""

import json

import h5py
import numpy as np
from hdf5_case import Hdf5Case, main


class ConventionCase(Hdf5Case):
    def values(self, values, path="x", mode="w", **attributes):
        with self.file("x.h5", mode) as file:
            file.create_dataset(path, data=values).attrs.update(attributes)


class Values(ConventionCase):
    def test_stored_numbers_cross_the_link(self):
        self.device = "simulated"
        stored = self.noise(9000, "i2")
        self.values(stored, scale_factor=0.01, add_offset=280.0)
        self.assert_same(self.result("convert x.h5 --report r.json"), stored * 0.01 + 280)
        parts = json.loads(self.read("r.json"))["parts"]
        self.assertEqual(sum(part["bytes"] for part in parts if part["kind"] == "upload"), stored.nbytes)
        self.assert_same(self.result("convert x.h5 --stored"), stored)

    def test_every_use_gets_the_values(self):
        self.values(np.int16([10, -1, 30, -1]), _FillValue=np.int16([-1]))
        np.testing.assert_array_equal(self.result("stats x.h5"), [[2, 2, 10, 30, 20, 100]])
        self.values(np.int8([[2, 4], [6, 8]]), scale_factor=np.float32(0.5))
        self.assert_same(self.result("convert x.h5 --iq"), np.complex64([1 + 2j, 3 + 4j]))
        self.values(np.int8([2, 4]), scale_factor=0.25)
        self.assert_same(self.result("fir x.h5 --taps x.h5"), [0.25, 1])

    def test_attributes_that_change_nothing_keep_the_type(self):
        self.values(np.int16([1, 2]), conversion=1.0, offset=0.0, missing_value=1e9)
        self.assert_same(self.result("convert x.h5"), np.int16([1, 2]))
        self.assertIn("missing_value does not fit its type, i16", self.messages)
        self.values(np.int16([1, -1]), offset=5, _Unsigned="true")
        self.assert_same(self.result("convert x.h5"), np.uint16([1, 65535]))

    def test_nwb(self):
        counts = self.noise((700, 3), "u2")
        self.values(counts, "series/data", conversion=2e-7, offset=-0.0065)
        self.assert_same(self.result("convert x.h5:series/data"), counts * 2e-7 - 0.0065)
        self.values([1, 0.5, 3], "series/channel_conversion", "r+")
        self.assert_same(self.result("convert x.h5:series/data --chunk 11"), counts * 2e-7 * [1, 0.5, 3] - 0.0065)

    def test_what_cannot_be_applied_is_refused(self):
        cases = [
            (np.int64([1]), {"_FillValue": -1}, "64-bit integers"),
            (np.int16([1]), {"scale_factor": "0.1"}, "scale_factor is not one finite number"),
            (np.int16([1]), {"add_offset": [1, 2]}, "add_offset is not one finite number"),
            (np.int16([1]), {"missing_value": np.arange(9)}, "over 8 missing values"),
            (np.complex64([1]), {"add_offset": 1}, "is complex"),
        ]
        for stored, attributes, cause in cases:
            self.values(stored, **attributes)
            self.refused("stats x.h5:x", "x.h5:/x", cause, "--stored")
            self.assert_same(self.result("convert x.h5 --stored"), stored)

    def test_a_series_has_one_meaning(self):
        self.values([1], "part1", scale_factor=2.0)
        self.values([2], "part2", "r+", scale_factor=2.0)
        self.assert_same(self.result("convert x.h5:/"), [2.0, 4.0])
        self.values([3], "part3", "r+", scale_factor=3.0)
        self.refused("stats x.h5:/", "part3: has another scale_factor")

    def test_an_empty_matlab_array(self):
        for name, dtype in (("double", "f8"), ("single", "f4"), ("uint16", "u2"), ("int8", "i1")):
            self.values(np.uint64([0, 3]), MATLAB_class=np.bytes_(name), MATLAB_empty=np.uint8(1))
            self.assert_same(self.result("convert x.h5"), np.zeros(0, dtype))

    def test_a_matlab_object(self):
        self.values(np.uint32([[0xDD000000, 2, 1]]), MATLAB_class=np.bytes_("datetime"), MATLAB_object_decode=3)
        self.refused("stats x.h5", "is a MATLAB datetime")


class Axes(ConventionCase):
    def assert_names_the_axis(self, values, does=True):
        self.assert_same(self.result("convert x.h5:x"), values)
        self.assertEqual("--axis 1" in self.messages, does, self.messages)
        self.assert_same(self.result("convert x.h5:x --axis 1"), values.T)
        self.assertNotIn("--axis", self.messages)

    def test_a_matlab_column(self):
        for shape, is_plain in (((1, 9), True), ((2, 99), True), ((99, 1), False), ((8, 9), False)):
            self.values(values := self.noise(shape, "f8"), MATLAB_class=np.bytes_("double"))
            self.assert_names_the_axis(values, is_plain)

    def test_named_axes(self):
        values = self.noise((3, 5), "f4")
        for names, is_second in (([b"locus", b"time"], True), ("x, Time", True), (["time", "lead_time"], False)):
            self.values(values, Dimensions=names)
            self.assert_names_the_axis(values, is_second)
        self.values(values)
        with self.file("x.h5", "r+") as file:
            file["valid_time"] = np.arange(5)
            file["valid_time"].make_scale()
            file["x"].dims[1].attach_scale(file["valid_time"])
        self.assert_names_the_axis(values)
        self.assert_same(self.result("convert x.h5"), values)


class Nexus(ConventionCase):
    def test_a_signal_that_is_a_part_of_the_series(self):
        frames = self.counts((12, 4, 4))
        self.write_master(frames, 12)
        layout = h5py.VirtualLayout((4, 4, 4), "u2")
        layout[:] = h5py.VirtualSource(".", "/entry/data/data_000001", frames.shape)[4:8]
        with self.file("master.h5", "r+") as file:
            file["entry/data"].attrs.update(NX_class="NXdata", signal="data")
        self.assert_same(self.result("convert master.h5:/entry/data"), frames)
        with self.file("master.h5", "r+") as file:
            file["entry/data"].create_virtual_dataset("data", layout)
            file.attrs["default"], file["entry"].attrs["default"] = "entry", np.bytes_("data")
        for name in ("master.h5:/entry/data", "master.h5"):
            self.assert_same(self.result(["convert", name]), frames[4:8])

    def test_a_signal_that_is_one_of_a_series(self):
        with self.file("x.h5") as file:
            file.update(counts1=[1], counts2=[2])
            file.attrs["signal"] = "counts2"
        self.assert_same(self.result("convert x.h5:/"), [2])
        self.assertIn("without the others of that series", self.messages)

    def test_a_signal_that_marks_itself(self):
        self.values([1, 2], "data/angle")
        self.values([3, 4], "data/counts", "r+", signal=1)
        with self.file("x.h5", "r+") as file:
            file["data"].attrs["NX_class"] = "NXdata"
        self.assert_same(self.result("convert x.h5:data"), [3, 4])


if __name__ == "__main__":
    main()
