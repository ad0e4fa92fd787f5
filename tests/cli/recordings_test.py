"""Files that other programs wrote, from SLUICE_TEST_DATA, with their known answers."""

import json
import os
import socket
import struct
import sys
from pathlib import Path

import numpy as np
import references
from cli_case import DATA, Case, main

sys.path.append(str(Path(__file__).resolve().parents[1] / "io"))
from io_case import sndfile_read

PULSAR = DATA / "astro/GBT_J1807-0847.dat"
TRANSPONDERS = DATA / "iq/modes1.bin"


def expected_arrays(path):
    """For each array in a file: the input's name, and what NumPy or libsndfile reads."""
    if path.suffix == ".wav":
        return {path: np.float32(sndfile_read(path))}
    if path.suffix == ".csv":
        return {path: np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)}
    if path.suffix.startswith(".sigmf"):
        samples = np.fromfile(path.with_suffix(".sigmf-data"), "<i2").reshape(-1, 2) / np.float32(32768)
        return {path: samples, path.with_suffix(""): samples}
    loaded = np.load(path)
    parts = loaded.files if path.suffix == ".npz" else loaded.dtype.names
    return {f"{path}:{part}": loaded[part] for part in parts} if parts else {path: loaded}


class Recordings(Case):
    def test_convert_of_every_file(self):
        paths = [path for folder in ("npy", "wav", "sigmf", "csv") for path in sorted((DATA / folder).iterdir())]
        self.assertGreater(len(paths), 20)
        for path in paths:
            for name, expected in expected_arrays(path).items():
                with self.subTest(name):
                    self.assert_same(self.result(["convert", name]), expected)
                    self.assertEqual("cut off" in self.messages, "early-eof" in path.name, self.messages)

    def test_chain_of_the_pulsar(self):
        x = np.fromfile(PULSAR, np.float32)
        for device in ["cpu", "simulated"]:
            for chunk, streams in [("1000", 1), ("4097", 32), ("64k", 3), ("1M", 2)]:
                flags = f"--type f32 --device {device} --chunk {chunk} --streams {streams}".split()
                self.assert_same(self.result(["chain", PULSAR, PULSAR, PULSAR, *flags]), (x + x) + x)

    def test_stats_of_the_pulsar(self):
        (channel,) = json.loads(self.job(["stats", PULSAR, "--type", "f32"]))["channels"]
        self.assertAlmostEqual(channel["mean"], 445_404.08956, delta=1e-5)
        self.assertAlmostEqual(channel["variance"], 14_087_470.857, delta=1e-2)

    def test_transponders(self):
        x = references.from_cu8(np.fromfile(TRANSPONDERS, np.uint8))
        given = [TRANSPONDERS, "--type", "cu8", "--chunk", "1024"]
        pulses = self.result(["pulses", *given, "--threshold", 10000 / 255**2])
        self.assertEqual((len(pulses), pulses[0, 0], pulses[:, 1].sum()), (19_917, 6_315, 25_343))
        self.save(mean=np.ones(64) / 64)
        filtered = self.result(["fir", *given, "--taps", "mean.npy", "--decimate", 8])
        self.assert_close(filtered, references.fir(x, np.ones(64) / 64, 8))
        self.assert_close(self.result(["spectrum", *given, "--fft", 1024]), references.spectrum(x, 1024))

    def test_lidar_on_loopback(self):
        capture, payloads, at = next((DATA / "pcap").iterdir()).read_bytes(), [], 24
        while at < len(capture):
            (length,) = struct.unpack_from("<I", capture, at + 8)
            payloads.append(capture[at + 16 + 42 : at + 16 + length])
            at += 16 + length
        process = self.start("convert udp://127.0.0.1:0 --type u8 --sequence 8:u16_le:16 --count 64 -o -")
        port = self.port_of(process)
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            # Eight at a time fit the smallest receive buffer.
            for first in range(0, 64, 8):
                for payload in payloads[first : first + 8]:
                    sender.sendto(payload, ("127.0.0.1", port))
                self.assertEqual(self.take(process, 8 * 6464), b"".join(payloads[first : first + 8]))
        self.finish(process)
        self.assertIn("received 64, delivered 64, lost 0", self.messages)


if __name__ == "__main__":
    main("SLUICE_TEST_DATA" in os.environ, "SLUICE_TEST_DATA is not set")
