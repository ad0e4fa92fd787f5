"""Files and sockets, written and read by other programs' code."""

import gzip
import json
import socket
import threading
import warnings

import numpy as np
import scipy.io.wavfile
import sluice
from package_case import DEVICE, DEVICES, PackageCase, main


def doubling(dtype, shape=()):
    x = sluice.input("x", dtype, shape)
    return sluice.Pipeline([x], [x * 2])


class Files(PackageCase):
    def test_npy_to_npy(self):
        for dtype, shape in (("f4", ()), ("i2", (3, 4)), ("c16", (1,)), ("f2", (2,))):
            values = self.values(dtype, 3000, *shape)
            np.save(self.folder / "in.npy", values)
            with sluice.open(self.folder / "in.npy") as source:
                self.assertEqual((source.dtype, source.shape, source.length), (values.dtype, shape, 3000))
                for device in DEVICES:
                    out = sluice.open(self.folder / "out.npy", "w")
                    doubling(dtype, shape).run(source, out=out, **self.schedule(3000, device))
                    self.assert_same(np.load(self.folder / "out.npy"), values * 2)

    def test_a_summary_and_records_to_files(self):
        x, values = sluice.input("x", "f4", 3), self.values("f4", 100, 3)
        files = [sluice.open(self.folder / name, "w") for name in ("most.npy", "kept.npy")]
        sluice.Pipeline([x], [sluice.max(x), x[x > 0]]).run(values, out=files, device=DEVICE)
        self.assert_same(np.load(self.folder / "most.npy"), values.max(0))
        self.assert_same(np.load(self.folder / "kept.npy"), values[values > 0])

    def test_scaled_samples_are_decoded_for_a_floating_point_input(self):
        x, gain = sluice.input("x", "c8"), sluice.parameter(1, "f4")
        pipeline = sluice.Pipeline([x], [x * gain])
        pipeline.set(gain, 2)
        for datatype, dtype, zero, scale in (
            ("ci16_be", ">i2", 0, 32768),
            ("cu8", "u1", 127.5, 127.5),
            ("cf32_le", "f4", 0, 1),
        ):
            parts = self.values(np.dtype(dtype).newbyteorder("="), 2000)
            parts.astype(dtype).tofile(self.folder / "capture.sigmf-data")
            meta = {"global": {"core:datatype": datatype, "core:sample_rate": 2e6, "core:version": "1.0.0"}}
            (self.folder / "capture.sigmf-meta").write_text(json.dumps(meta | {"captures": [], "annotations": []}))
            capture = sluice.open(self.folder / "capture.sigmf-data")
            self.assertEqual(capture.rate, 2e6)
            expected = ((parts.astype("f8") - zero) / scale * 2).astype("f4").view("c8")
            self.assert_same(pipeline.run(capture, device=DEVICE), expected, 2e-7)

    def test_samples_that_a_recorder_lost_are_absent(self):
        np.float32([1, 2, 3, 4, 5]).tofile(self.folder / "holes.sigmf-data")
        captures = [{"core:sample_start": at, "core:global_index": index} for at, index in ((0, 50), (2, 55), (4, 58))]
        meta = {"global": {"core:datatype": "rf32_le"}, "captures": captures}
        (self.folder / "holes.sigmf-meta").write_text(json.dumps(meta))
        x = sluice.input("x", "f4")
        pipeline = sluice.Pipeline([x], [sluice.fill(x, -1), sluice.mean(x)])
        whole = [1, 2, -1, -1, -1, 3, 4, -1, 5]
        for copies, chunk in ((1, 2), (1, 100), (2, 4)):
            with self.assertWarnsRegex(RuntimeWarning, "the recorder lost samples"):
                source = sluice.open([self.folder / "holes.sigmf-data"] * copies)
                filled, mean = pipeline.run(source, device=DEVICE, chunk=chunk)
            self.assertEqual((filled.tolist(), mean), (whole * copies, 3))

    def test_wav(self):
        samples = self.values("i2", 1000, 2) // 2
        scipy.io.wavfile.write(self.folder / "in.wav", 8000, samples)
        source = sluice.open(self.folder / "in.wav")
        self.assert_same(doubling("i2", 2).run(source, device=DEVICE), samples * 2)
        doubling("f4", 2).run(source, out=sluice.open(self.folder / "out.wav", "w", rate=source.rate), device=DEVICE)
        rate, written = scipy.io.wavfile.read(self.folder / "out.wav")
        self.assertEqual(rate, 8000)
        self.assert_same(written, samples.astype("f4") / 16384)

    def test_a_stream_of_unknown_length_is_read_once_and_says_what_was_left(self):
        values = self.values("f4", 5000)
        (self.folder / "raw.gz").write_bytes(gzip.compress(values.tobytes() + b"x"))
        source = sluice.open(self.folder / "raw.gz", dtype=np.float32)
        self.assertIsNone(source.length)
        with self.assertWarnsRegex(RuntimeWarning, "1 spare byte") as caught:
            self.assert_same(doubling("f8").run(source, device=DEVICE), values.astype("f8") * 2)
        self.assertEqual(caught.filename, __file__)
        with self.assertRaisesRegex(ValueError, "only once"):
            doubling("f4").run(source)

    def test_fractions_are_not_all_rounded_away(self):
        name, quiet = self.folder / "x.i16", np.full(50_000, 0.2, "f4")
        with self.assertRaisesRegex(OSError, "between -1 and 1"):
            doubling("f4").run(quiet, out=sluice.open(name, "w"), device=DEVICE)
        self.assertFalse(name.exists())
        for values in (np.append(quiet, np.float32(1.4)), np.float32([0, 0.5, -0.5])):
            doubling("f4").run(values, out=sluice.open(name, "w"), device=DEVICE)
            self.assert_same(np.fromfile(name, "i2"), np.rint(2 * values).astype("i2"))

    def test_a_failed_run_leaves_the_old_file(self):
        (self.folder / "out.npy").write_text("old")
        x = sluice.input("x", "f4")
        failing = sluice.Pipeline([x], [sluice.stage(lambda chunk, out: 1 // 0, x)])
        with self.assertRaises(sluice.RunError):
            failing.run(np.ones(9, "f4"), out=sluice.open(self.folder / "out.npy", "w"), device=DEVICE)
        self.assertEqual({each.name: each.read_text() for each in self.folder.iterdir()}, {"out.npy": "old"})

    def test_what_a_file_holds_decides_how_it_may_be_read(self):
        raw, counts = self.folder / "x.raw", self.folder / "counts.npy"
        np.arange(12, dtype="i2").tofile(raw)
        np.save(counts, [2**53 + 1])
        self.assert_same(
            doubling("f4", (2, 3)).run(sluice.open(raw, dtype="i2")), np.arange(0, 24, 2, "f4").reshape(2, 2, 3)
        )
        pairs = sluice.input("pairs", [("a", "i2"), ("b", "i2")])
        second = sluice.Pipeline([pairs], [pairs["b"]])
        self.assert_same(second.run(sluice.open(raw, dtype=bytes)), np.arange(1, 12, 2, "i2"))
        for kind, message, mistake in (
            (TypeError, "dtype=bytes", lambda: second.run(sluice.open(raw, dtype="i4"))),
            (TypeError, "counts.npy holds i64", lambda: doubling("f8").run(sluice.open(counts))),
            (ValueError, "np.int64 or np.int8", lambda: sluice.open(raw, dtype="i8")),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                mistake()

    def test_no_output_overwrites_an_input_or_another_output(self):
        name, values = self.folder / "x.npy", np.arange(100.0)
        np.save(name, values)
        x = sluice.input("x", "f8")
        once, twice = doubling("f8"), sluice.Pipeline([x], [x + 1, x + 2])
        mapped, written = (lambda: np.load(name, "r+")), (lambda: sluice.open(name, "w"))
        for cause, mistake in (
            ("is also an input", lambda: once.run(sluice.open(name), out=written())),
            ("two outputs", lambda: twice.run(values, out=[written(), written()])),
            ("the same file", lambda: once.run(mapped(), out=written())),
            ("the same file", lambda: once.run(sluice.open(name), out=mapped())),
            ("the same file", lambda: once.run(mapped()[:-1], out=mapped()[1:])),
            ("the same file", lambda: twice.run(values, out=[mapped(), mapped()])),
            ("share memory", lambda: once.run(values[::-1], out=values)),
        ):
            with self.subTest(cause), self.assertRaisesRegex(ValueError, cause):
                mistake()
        self.assert_same(np.load(name), np.arange(100.0))
        once.run(mapped()[:50], out=mapped()[50:])
        once.run(both := mapped(), out=both)
        self.assert_same(np.load(name), np.r_[values[:50] * 2, values[:50] * 4])

    def test_a_list_or_a_pattern_is_one_stream(self):
        values = self.values("i4", 2, 120, 3)
        names = [self.folder / f"part_{number}.npy" for number in range(12)]
        for name, part in zip(names, np.split(values, 12, axis=1), strict=True):
            np.save(name, part)
        for given in (names, self.folder / "part_*.npy", iter([self.folder / "part_?.npy", *names[10:]])):
            source = sluice.open(given, axis=1, start=15, stop=111)
            self.assertEqual((source.length, source.shape), (96, (2, 3)))
            found = doubling("i4", (2, 3)).run(source, device=DEVICE, chunk=7)
            self.assert_same(found, 2 * np.moveaxis(values, 1, 0)[15:111])
        source = sluice.open(names, axis=1)
        np.save(names[0], values)
        with self.assertRaisesRegex(sluice.RunError, "part_0.npy: has changed"):
            doubling("i4", (2, 3)).run(source)
        values.tofile(self.folder / "raw")
        self.assertEqual(sluice.open(self.folder / "raw", dtype="i4", shape=(120, 3)).length, 2)
        with self.assertRaises(FileNotFoundError):
            sluice.open(self.folder / "none_*.npy")

    def test_a_list_whose_numbers_go_down_is_read_so_with_a_warning(self):
        names = sorted(str(self.folder / f"part_{number}.npy") for number in (8, 9, 10))
        for number, name in enumerate(names):
            np.save(name, np.full(1, number, "i4"))
        with self.assertWarnsRegex(RuntimeWarning, "part_10.npy is read before .*part_8.npy"):
            self.assertEqual(doubling("i4").run(sluice.open(names)).tolist(), [0, 2, 4])

    def test_raw_samples_are_not_written_into_a_zarr_group(self):
        for metadata in ("zarr.json", ".zgroup"):
            group = self.folder / f"with{metadata}"
            group.mkdir()
            (group / metadata).write_text("{}")
            with self.assertRaisesRegex(ValueError, "end the name with .zarr"):
                doubling("f8").run(np.ones(2), out=sluice.open(group / "filtered", "w"))
            self.assertEqual([each.name for each in group.iterdir()], [metadata])

    def test_mistakes_are_refused_by_name(self):
        doubles, raw = self.folder / "doubles.npy", self.folder / "raw"
        np.save(doubles, np.ones((4, 2)))
        raw.write_bytes(bytes(range(64)))
        for kind, message, mistake in (
            (FileNotFoundError, "missing.npy", lambda: sluice.open(self.folder / "missing.npy")),
            (ValueError, "dtype=", lambda: sluice.open(raw)),
            (TypeError, "unexpected keyword 'type'", lambda: sluice.open(raw, type="u8")),
            (ValueError, "idle= is for sockets", lambda: sluice.open(doubles, idle=1)),
            (ValueError, "give their dtype=", lambda: sluice.open("udp://127.0.0.1:0")),
            (TypeError, "doubles.npy holds f64", lambda: doubling("f4", 2).run(sluice.open(doubles))),
            (ValueError, r"doubles.npy has .* \(2,\)", lambda: doubling("f8").run(sluice.open(doubles))),
            (TypeError, 'not Reader.*mode "w"', lambda: doubling("f8").run(np.ones(2), out=sluice.open(doubles))),
            (
                OSError,
                "nowhere",
                lambda: doubling("f8").run(np.ones(2), out=sluice.open(self.folder / "nowhere/y", "w")),
            ),
        ):
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                mistake()


class Sockets(PackageCase):
    def test_tcp_in_and_out(self):
        values, received = self.values("i4", 100_000), []
        source = sluice.open("tcp-listen://127.0.0.1:0", dtype=np.int32)
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        sink = sluice.open(f"tcp://127.0.0.1:{server.getsockname()[1]}", "w")

        def send():
            with socket.create_connection(("127.0.0.1", source.local_port), 30) as peer:
                peer.sendall(values)

        def receive():
            with server.accept()[0] as peer, peer.makefile("rb") as stream:
                received.append(stream.read())

        peers = [threading.Thread(target=each, daemon=True) for each in (send, receive)]
        for peer in peers:
            peer.start()
        doubling("i4").run(source, out=sink, device=DEVICE)
        peers[1].join(30)
        self.assert_same(np.frombuffer(received[0], "i4"), values * 2)

    def test_udp_fills_and_counts_a_lost_datagram(self):
        source = sluice.open("udp://127.0.0.1:0", dtype="i16_be", header=1, sequence="0:u8", count=2, idle=30)
        with socket.socket(type=socket.SOCK_DGRAM) as peer:
            for number in (0, 2):
                peer.sendto(bytes([number, 0, number + 1]), ("127.0.0.1", source.local_port))
        self.assert_same(doubling("i2").run(source, device=DEVICE), np.int16([2, 0, 6]))
        self.assertEqual(source.counters["lost"], 1)

    def test_received_says_which_parts_came(self):
        layout = {"dtype": np.int8, "header": 2, "sequence": "0:u8", "part": "1:u8:3", "partial": True}
        source = sluice.open("udp://127.0.0.1:0", count=7, idle=30, **layout)
        came = np.array([[1, 1, 1], [0, 1, 0], [1, 1, 1]], bool)
        with socket.socket(type=socket.SOCK_DGRAM) as peer:
            for stretch, part in np.argwhere(came):
                peer.sendto(bytes([stretch, part, 5, 5]), ("127.0.0.1", source.local_port))
        x, received = sluice.input("x", np.int8, 3), sluice.input("received", bool, 3)
        pipeline = sluice.Pipeline([x, received], [np.where(received, x, -1)])
        with warnings.catch_warnings(action="ignore"):
            found = pipeline.run(source, source.received, device=DEVICE)
        self.assert_same(found, np.where(came.repeat(2, 0), 5, -1).astype("i1"))
        self.assertEqual([each["lost"] for each in source.parts], [1, 0, 1])
        self.assertEqual([each["port"] for each in source.ports], [source.local_port])
        with self.assertRaisesRegex(ValueError, "partial"):
            _ = sluice.open("udp://127.0.0.1:0", dtype=np.int8).received


if __name__ == "__main__":
    main()
