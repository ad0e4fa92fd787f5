"""Compressed files and archives."""

import bz2
import gzip
import io
import json
import lzma
import subprocess
import tarfile
import time
import unittest
import warnings
import zipfile
from collections.abc import Callable

import numpy as np
from io_case import COPY, Case, chunk, wav


def zstd(data: bytes) -> bytes:
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def unzstd(data: bytes) -> bytes:
    return subprocess.run(["zstd", "-dc"], input=data, capture_output=True, check=True).stdout


PACKERS: dict[str, Callable[[bytes], bytes]] = {
    "gz": gzip.compress,
    "zst": zstd,
    "xz": lambda data: lzma.compress(data, preset=0),
    "bz2": bz2.compress,
}
META = json.dumps({"global": {"core:datatype": "ri16_le"}}).encode()


def tar(members: dict[str, bytes], style: int = tarfile.PAX_FORMAT) -> bytes:
    saved = io.BytesIO()
    with tarfile.open(fileobj=saved, mode="w", format=style) as archive:
        for name, body in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.type = len(body), tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            archive.addfile(member, io.BytesIO(body))
    return saved.getvalue()


def zipped(members: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", method) as archive:
        for name, body in members.items():
            archive.writestr(name, body)
    return saved.getvalue()


class Packed(Case):
    def setUp(self) -> None:
        super().setUp()
        self.x = self.random.integers(-99, 99, 150_000, dtype="i2")
        self.raw = self.x.tobytes()


class Compressed(Packed):
    def test_every_format_that_streams_in_every_compression(self) -> None:
        saved = io.BytesIO()
        np.save(saved, self.x)
        for extension, content, expected, *options in [
            ("s16", self.raw, self.x, "type=i16"),
            ("npy", saved.getvalue(), self.x),
            ("wav", wav(chunk(b"data", self.raw)), self.x.reshape(-1, 2)),
            ("csv", "\n".join(map(str, self.x)).encode(), self.x.astype("f8")),
        ]:
            for suffix, pack in PACKERS.items():
                with self.subTest(name := f"in.{extension}.{suffix}"):
                    packed = pack(content)
                    self.assert_same(self.read(self.file(name, packed), "narrow"), expected)
                    self.assertEqual(self.messages, "")
                    self.assert_same(self.read(self.file("nameless", packed), "narrow", *options), expected)
                    self.assert_same(self.read(packed, "narrow", "piece=1001", *options), expected)

    def test_streams_that_are_joined_or_empty(self) -> None:
        for suffix, pack in PACKERS.items():
            with self.subTest(suffix):
                self.assert_same(self.read(pack(self.raw[:7]) + pack(b"") + pack(self.raw[7:]), "type=i16"), self.x)
                self.assert_same(self.read(pack(b""), "type=i16"), self.x[:0])
        self.assert_same(self.read(gzip.compress(self.raw) + bytes(512), "type=i16"), self.x)

    def test_a_cut_a_flipped_bit_or_trailing_bytes_are_errors(self) -> None:
        for suffix, pack in PACKERS.items():
            whole = pack(self.random.bytes(3000))  # Stored as it is, so that only a checksum can tell.
            flipped = whole[:1500] + bytes([whole[1500] ^ 4]) + whole[1501:]
            for bad in (whole[:11], whole[:1500], whole[:-1], flipped, whole + b"\1" + whole[1:], whole + whole[:2]):
                with self.subTest(suffix, size=len(bad)):
                    self.assert_refused(bad, "cut-off or damaged", "type=u8")
                    self.assert_refused(self.file(f"in.u8.{suffix}", bad), "cut-off or damaged")

    def test_a_pipe_that_starts_late(self) -> None:
        command = [str(COPY), "-", "-", "type=i16"]
        pipes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in PACKERS]
        time.sleep(0.7)  # Opening waits for half a second.
        for process, pack in zip(pipes, PACKERS.values(), strict=True):
            self.assertEqual(process.communicate(pack(self.raw), timeout=60)[0], self.raw)

    def test_zstd_with_any_window_and_after_any_skippable_frame(self) -> None:
        command = ["zstd", "-c", "--long=31"]
        long = subprocess.run(command, input=self.raw, capture_output=True, check=True).stdout
        for first in range(0x50, 0x60):
            skippable = bytes([first, 0x2A, 0x4D, 0x18, 2, 0, 0, 0, 7, 7])
            self.assert_same(self.read(skippable + long + skippable, "type=i16"), self.x)

    def test_every_format_is_written_compressed(self) -> None:
        raw = self.random.integers(0, 9, 2_500_001, dtype="u1").tobytes()
        cases = [("npy", raw), ("wav", raw[:1001]), ("csv", raw[:999]), ("json", b"\1"), ("i16", b""), ("npy", b"")]
        for extension, content in [*cases, ("sigmf-data", raw[:9])]:
            # The length of a pipe shows only at its end.
            for source in (self.file("in.u8", content), content):
                plain = self.copy(source, f"out.{extension}", "type=u8", "rate=8000").read_bytes()
                for suffix, unpack in (("gz", gzip.decompress), ("ZST", unzstd)):
                    with self.subTest(name := f"packed.{extension}.{suffix}"):
                        packed = self.copy(source, name, "type=u8", "rate=8000").read_bytes()
                        self.assertEqual(unpack(packed), plain)
                        self.assertLess(len(packed), 2000 + len(plain) * 0.6)
        self.assert_same(self.read(self.folder / "packed.sigmf-data.gz", "narrow"), np.frombuffer(raw[:9], "u1"))

    def test_other_containers_are_named_and_never_taken_for_samples(self) -> None:
        for name, start in [
            ("LZ4 frame", bytes.fromhex("04224d18604082")),
            ("TIFF", b"II*\0\x08\0\0\0"),
            ("TIFF", b"MM\0*\0\0\0\x08"),
            ("TIFF", b"II+\0\x08\0\0\0"),
            ("Parquet", b"PAR1\x15\4"),
            ("netCDF-3", b"CDF\1\0\0\0\0"),
            ("netCDF-3", b"CDF\2\0\0\0\0"),
            ("Arrow", b"ARROW1\0\0"),
        ]:
            content = start + bytes(100)
            for source in (content, gzip.compress(content), self.file("in.dat", content)):
                for options in ([], ["type=u8"]):
                    self.assert_refused(source, f"holds {name} data", *options)
                    self.assertNotRegex(self.messages, "raw|--type")
        self.assert_same(self.read(content, "type=u8", "skip=8"), np.zeros(100, "u1"))
        self.assert_same(self.read(b"PAR1,PAR2\n1,2\n3,4\n"), [[1.0, 2], [3, 4]])

    def test_one_layer_is_removed(self) -> None:
        once = gzip.compress(self.raw)
        self.assertEqual(self.read(gzip.compress(once), "type=u8").tobytes(), once)
        self.assertIn("starts like gzip", self.messages)

    def test_either_file_of_a_recording(self) -> None:
        self.file("in.sigmf-meta", META)
        self.file("in.sigmf-data.zst", zstd(self.raw))
        for name in ("in", "in.sigmf-meta", "in.sigmf-data.zst"):
            self.assert_same(self.read(self.folder / name, "narrow"), self.x)


class Archives(Packed):
    def test_a_recording(self) -> None:
        members = {"ré/": b"", "ré/._ré.sigmf-meta": b"\0", "ré/ré.sigmf-data": self.raw, "ré/ré.sigmf-meta": META}
        plain = tar({**members, "README": b"words"})
        for content in (plain, tar(members, tarfile.GNU_FORMAT), zipped(members), zstd(plain), gzip.compress(plain)):
            for source in (self.file("in.sigmf", content), self.file("in.bin", content), content):
                self.assert_same(self.read(source, "narrow", "type=i16"), self.x)
                self.assertEqual(self.messages, "")

    def test_several_recordings_need_a_name(self) -> None:
        members = {"a/a.sigmf-meta": META, "a/a.sigmf-data": b"\1\0", "b/b.sigmf-meta": META, "b/b.sigmf-data": b"\2\0"}
        path = self.file("in.sigmf", tar(members))
        self.assert_refused(path, "has 2 recordings; add :NAME to pick one of 'a/a', 'b/b'")
        self.assert_same(self.read(f"{path}:b/b", "narrow"), np.int16([2]))

    def test_any_file_in_an_archive(self) -> None:
        members = {"时.csv": b"a,b\n1,2\n3,4\n", "x.s16.gz": gzip.compress(self.raw), "inner.zip": zipped({})}
        for content in (tar(members), zipped(members), zipped(members, zipfile.ZIP_STORED)):
            path = self.file("in.bin", content)
            self.assert_same(self.read(f"{path}:时.csv:b"), [2.0, 4.0])
            self.assert_same(self.read(f"{path}:x.s16.gz"), self.x)
            self.assert_refused(f"{path}:inner.zip", "must be unpacked")

    def test_the_last_member_of_a_name_counts(self) -> None:
        members = [("a.u8", b"old"), ("b.u8", b"other"), ("a.u8", b"new")]
        with tarfile.open(self.folder / "in.tar", "w") as tarred, zipfile.ZipFile(self.folder / "in.zip", "w") as zips:
            for name, body in members:
                tarred.add(self.file(name, body), name)
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    zips.writestr(name, body)
        for archive in ("in.tar", "in.zip"):
            self.assertEqual(self.read(self.folder / f"{archive}:a.u8").tobytes(), b"new")
            self.assert_refused(self.folder / archive, "has 2 members")
        self.assertEqual(self.read(tar({"./a": b"old", "a": b"new"}), "type=u8").tobytes(), b"new")

    def test_a_cut_archive(self) -> None:
        data, meta = {"a.sigmf-data": self.raw}, {"a.sigmf-meta": META}
        for content in (tar(meta | data)[:200_000], tar(data | meta)[:200_000], tar(data | meta)[:300_700]):
            self.assert_refused(self.file("in.sigmf", content), "cut-off or damaged")
            self.assert_refused(content, "cut-off or damaged")
        self.assert_refused(tar(meta), "its samples, a.sigmf-data, are missing")


if __name__ == "__main__":
    unittest.main()
