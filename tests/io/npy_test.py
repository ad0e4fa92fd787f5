import io
import json
import unittest
import warnings
import zipfile
from unittest import mock

import numpy as np
from io_case import Case


def npy(array, version=None):
    saved = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        np.lib.format.write_array(saved, np.asanyarray(array), version)
    return saved.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


class Arrays(Case):
    def check(self, array, *options):
        for source in (self.file("in.npy", npy(array)), npy(array)):
            self.assert_same(self.read(source, *options), array)
            self.assertEqual(self.messages, "")

    def test_every_type_in_either_byte_order(self):
        for code in ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]:
            for order in "<>":
                with self.subTest(order + code):
                    values = self.random.uniform(0, 100, (37, 3)).round(1)
                    self.check((values * (1 + 2j) if code[0] == "c" else values).astype(order + code), "piece=23")

    def test_long_doubles_are_rounded(self):
        for array in (np.array([1.5, -2.25], np.longdouble), np.array([1.5 - 2j], np.clongdouble)):
            self.assertEqual(self.read(npy(array)).tolist(), array.tolist())

    def test_shapes_survive(self):
        for shape in [(), (1,), (0,), (0, 3), (3, 0), (5, 1), (1, 1, 1), (2, 3, 4, 5)]:
            with self.subTest(shape):
                self.check(self.random.normal(size=shape))

    def test_fortran_order_of_random_shapes_in_random_pieces(self):
        for _ in range(25):
            shape = self.random.integers(1, 9, self.random.integers(2, 6))
            piece = self.random.integers(8, 400)
            with self.subTest(shape=shape, piece=piece):
                self.check(np.asfortranarray(self.random.normal(size=shape).astype(">f4")), f"piece={piece}")

    def test_large_fortran_arrays(self):
        for shape in [(100_000, 3), (3, 100_000), (3001, 3003), (2000, 3, 5), (40, 50, 60), (5000, 45), (2, 99, 77)]:
            with self.subTest(shape):
                self.check(np.asfortranarray(np.arange(np.prod(shape), dtype="i4").reshape(shape)))

    def test_versions_and_old_headers(self):
        for version in [(1, 0), (2, 0), (3, 0)]:
            self.assert_same(self.read(npy([1.0, 2.0], version)), [1.0, 2.0])
        old = with_header("{u'shape': (2L,), \"descr\": '<i2', 'fortran_order': False}\n", b"\1\0\2\0")
        self.assert_same(self.read(old), np.int16([1, 2]))

    def test_fields(self):
        kinds = [("tag", "U3"), (("title", "é"), ">i2"), ("at", "M8[s]"), ("in", [("x", "f8")]), ("时", "f4", (2, 3))]
        records = np.zeros((4, 5), np.dtype(kinds, align=True), order="F")
        fields = {"é": records["é"], "in.x": records["in"]["x"], "时": records["时"]}
        for values in fields.values():
            values[...] = self.random.integers(0, 999, values.shape)
        path = self.file("records.npy", npy(records))
        for name, values in fields.items():
            self.assert_same(self.read(f"{path}:{name}"), values)
            self.assert_same(self.read(npy(records), f"column={name}"), values)
        self.assert_refused(path, "pick one of 'tag', 'é', 'at', 'in.x', '时'")
        self.assert_refused(f"{path}:at", "'<M8[s]', which is not a numeric type")
        self.assert_same(self.read(npy(np.ones(2, [("é", "i1")])), "column=é"), np.int8([1, 1]))

    def test_two_channels_as_iq(self):
        self.assert_same(self.read(npy(np.float32([[1, 2], [3, 4]])), "iq"), np.complex64([1 + 2j, 3 + 4j]))
        self.assert_refused(npy(np.zeros((2, 3))), "--iq needs pairs", "iq", status=2)

    def test_content_wins_over_name_and_type(self):
        self.assert_same(self.read(self.file("in.cf32", npy([1.0, 2.0])), "type=i16"), [1.0, 2.0])

    def test_bad_arrays(self):
        def promising(shape):
            return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}", b"1234")

        whole = npy(np.arange(10.0))
        for content, cause in [
            (whole[:-3], "promises 80 bytes of data, but it has 77"),
            (whole[:40], "cut off in its header"),
            (promising((10**12,)), "promises 4000000000000 bytes"),
            (promising((2**40, 2**40)), "more bytes than a file can hold"),
            (promising((-1,)), "expected a length"),
            (npy(np.array([{}])), "pickled"),
            (npy(["a"]), "not a numeric type"),
            (with_header("{'\x1b[2J': 1}"), "'\\x1b[2J'"),
        ]:
            with self.subTest(cause):
                self.assert_refused(self.file("bad.npy", content), cause)
                self.assert_refused(content, cause)

    def test_spare_bytes_are_reported(self):
        for source in (npy([1.0]) + b"abc", self.file("in.npy", npy([1.0]) + b"abc")):
            self.assert_same(self.read(source), [1.0])
            self.assertIn("3 spare bytes", self.messages)


class Archives(Case):
    def test_members(self):
        arrays = {"a": np.arange(100_000), "f": np.asfortranarray(self.random.normal(size=(300, 70)))}
        records = np.array([(1, 2.5)], "i4,f8")
        path = self.folder / "in.npz"
        for save in (np.savez, np.savez_compressed):
            for zip64_limit in (zipfile.ZIP64_LIMIT, 100):
                with mock.patch("zipfile.ZIP64_LIMIT", zip64_limit):
                    save(path, r=records, **arrays)
                for name, array in arrays.items():
                    self.assert_same(self.read(f"{path}:{name}"), array)
                self.assert_same(self.read(f"{path}:r:f1"), [2.5])
                self.assertEqual(self.messages, "")
            self.assert_refused(path, "pick one of 'r', 'a', 'f'")
            self.assert_refused(f"{path}:b", "has no member 'b'")
            save(path, arrays["a"])
            self.assert_same(self.read(path.read_bytes()), arrays["a"])

    def test_damage(self):
        np.savez_compressed(self.folder / "in.npz", self.random.normal(size=5000))
        content = bytearray((self.folder / "in.npz").read_bytes())
        self.assert_refused(bytes(content[:-30]), "cut-off")
        content[20_000] ^= 1
        self.assert_refused(bytes(content), "damaged")
        np.savez(self.folder / "in.npz", np.ones(1000))
        content = bytearray((self.folder / "in.npz").read_bytes())
        content[2000] ^= 1
        self.assert_refused(self.file("in.npz", bytes(content)), "damaged")


class Text(Case):
    def test_csv_reads_back_exactly(self):
        for array in (self.random.normal(size=(9000, 3)), np.array([np.nan, np.inf, 1e-310]), np.array([-(2**63), 7])):
            self.assert_same(np.loadtxt(self.copy(npy(array), "out.csv"), array.dtype, delimiter=","), array)

    def test_every_float16(self):
        halves = np.arange(65536, dtype="u2").view("f2")
        self.assert_same(np.loadtxt(self.copy(npy(halves), "out.csv"), "f4"), halves.astype("f4"))

    def test_json(self):
        cube = np.arange(24).reshape(2, 3, 4)
        for array, expected in [
            (cube, cube.tolist()),
            ([1.5, np.nan, -np.inf], [1.5, None, None]),
            ([1 + 2j], [[1, 2]]),
            ([True, False], [1, 0]),
            (np.zeros(0), []),
        ]:
            self.assertEqual(json.loads(self.copy(npy(array), "out.json").read_text()), expected)


if __name__ == "__main__":
    unittest.main()
