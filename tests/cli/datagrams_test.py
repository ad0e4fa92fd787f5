"""Datagrams in parts, on several ports of loopback and in captures."""

import gzip
import json
import socket
import struct

import numpy as np
from cli_case import Case, main

HERE = "127.0.0.1"
LAYOUT = "--type i16 --header 3 --sequence 0:u16_be --part 2:u8:3"
PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)


def pcap(datagrams):
    """Of pairs of a port and a payload, in Ethernet frames."""
    records = []
    for port, payload in datagrams:
        udp = struct.pack(">HHHH", 5000, port, 8 + len(payload), 0) + payload
        address = socket.inet_aton(HERE)
        frame = (
            bytes(12) + b"\x08\0" + struct.pack(">BBHIBBH", 0x45, 0, 20 + len(udp), 0, 64, 17, 0) + 2 * address + udp
        )
        records.append(struct.pack("<IIII", 1, 0, len(frame), len(frame)) + frame)
    return PCAP_HEADER + b"".join(records)


def free_ports(count):
    """The first of so many in a row."""
    while True:
        held = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(count)]
        try:
            held[0].bind((HERE, 0))
            first = held[0].getsockname()[1]
            for offset in range(1, count):
                held[offset].bind((HERE, first + offset))
            return first
        except (OSError, OverflowError):
            continue
        finally:
            for each in held:
                each.close()


class Parts(Case):
    """Ten stretches of three parts, each with four samples of two channels."""

    def setUp(self):
        super().setUp()
        self.x = self.random.integers(1, 1000, (10, 3, 4, 2), dtype="i2")
        self.items = self.x.transpose(0, 2, 1, 3).reshape(40, 3, 2)

    def datagrams(self, first_port=7000, lost=()):
        return [
            (first_port + part, struct.pack(">HB", stretch, part) + self.x[stretch, part].tobytes())
            for stretch in range(10)
            for part in self.random.permutation(3)
            if (stretch, part) not in lost
        ]

    def test_a_range_of_ports_is_one_input(self):
        first = free_ports(3)
        address = f"udp://{HERE}:{first}-{first + 2}"
        process = self.start(f"convert {address} {LAYOUT} --channels 2 --count 30 -o out.npy --report report.json")
        self.assertIn(f"listening on {address}", next(line for line in process.stderr if b"listening" in line).decode())
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for port, payload in self.datagrams(first):
                sender.sendto(payload, (HERE, port))
        self.finish(process)
        self.assert_same(self.load("out.npy"), self.items)
        (seen,) = json.loads(self.read("report.json"))["sockets"]
        self.assertEqual(
            [(each["port"], each["received"]) for each in seen["ports"]], [(first + k, 10) for k in range(3)]
        )
        self.assertEqual([(each["arrived"], each["lost"]) for each in seen["parts"]], [(10, 0)] * 3)
        self.assertIn(b"received", self.sluice(f"explain stats {address} {LAYOUT} --partial --device cpu"))

    def test_a_capture_reads_as_its_socket(self):
        datagrams = self.datagrams()
        whole = pcap([(53, b"noise"), *datagrams])
        self.write("a.pcap", whole)
        self.write("a.pcap.gz", gzip.compress(whole))
        self.write("b1.pcap", pcap(datagrams[:14]))
        self.write("b2.pcap", pcap(datagrams[14:]))
        flags = f"{LAYOUT} --port 7000-7002"
        for source in ("a.pcap", "a.pcap.gz", "b?.pcap", "-"):
            self.assert_same(self.result(f"convert {source} {flags} --channels 2", stdin=whole), self.items)
            self.assertIn("datagrams received 30", self.messages)
        self.assert_same(self.result(f"convert a.pcap {flags} --channels 2 --range 3:9"), self.items[3:9])
        self.assert_same(self.result(f"convert a.pcap {flags} --shape 12,2"), self.x.reshape(10, 12, 2))
        self.assert_same(
            self.result(f"convert a.pcap {flags} --iq"), self.items.astype("f4").view("c8")[..., 0] / 32768
        )
        self.assert_same(self.result("convert a.pcap --type i16 --header 3 --port 7001"), self.x[:, 1].ravel())
        for line, status, cause in [
            (f"a.pcap {flags} --shape 8,3", 2, "evenly"),
            (f"a.pcap {flags} --skip 2", 2, "--header"),
            (f"a.pcap {flags} --partial --range 1:", 2, "--range"),
            ("a.pcap --port 7000", 2, "--type"),
            (f"udp://{HERE}:0 --type u8 --port 7000", 2, "for captures"),
            ("result.npy --port 7000", 2, "for sockets and captures"),
        ]:
            self.assert_refused(f"convert {line} -o out.npy", status, cause)

    def test_stats_leave_out_what_was_lost(self):
        lost = {(2, 0), (5, 0), (5, 2)}
        self.write("a.pcap", pcap(self.datagrams(lost=lost)))
        came = np.array([[(stretch, part) not in lost for part in range(3)] for stretch in range(10)])
        line = f"a.pcap {LAYOUT} --port 7000-7002 --chunk 7"
        for flag, kept in (("--partial", came), ("", came.all(1, keepdims=True).repeat(3, 1))):
            values = np.where(kept[:, :, None, None], self.x, np.nan)
            for shape, table in (
                ("--channels 2", values.transpose(0, 2, 1, 3).reshape(40, 6)),
                ("--shape 12,2", values.reshape(10, 24)),
            ):
                with self.subTest(flag, shape=shape):
                    moments = [each(table, 0) for each in (np.nanmin, np.nanmax, np.nanmean, np.nanvar)]
                    expected = np.c_[np.isfinite(table).sum(0), np.zeros(table.shape[1]), np.transpose(moments)]
                    self.assert_close(self.result(f"stats {line} {shape} {flag}"), expected, 1e-12)
        silenced = self.x * came[:, :, None, None]
        self.assert_same(self.result(f"convert {line} --shape 12,2 --partial"), silenced.reshape(10, 12, 2))


if __name__ == "__main__":
    main()
