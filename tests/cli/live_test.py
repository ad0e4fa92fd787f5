"""Pipes, sockets on loopback, and the signals that end them."""

import fcntl
import itertools
import json
import os
import shutil
import signal
import socket
import struct
import termios
import time
import unittest

import numpy as np
import references
from cli_case import PATIENCE_SECONDS, Case, main

HERE = "127.0.0.1"
STOPS = {signal.SIGHUP: 129, signal.SIGINT: 130, signal.SIGTERM: 143}
RESET_ON_CLOSE = (socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
socket.setdefaulttimeout(PATIENCE_SECONDS)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The programs would inherit it if the tests ran under nohup.


def is_empty(pipe):
    return fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)) == bytes(4)


class Live(Case):
    def setUp(self):
        super().setUp()
        self.x = self.noise(10_000, "f4")
        self.save(x=self.x)


class Pipes(Live):
    def test_in_and_out(self):
        filtered = self.job("fir - --type f32 --taps 1,-1 --chunk 999 -o -", stdin=self.x.tobytes() + b"!")
        self.assert_close(np.frombuffer(filtered, "f4"), references.fir(self.x, [1, -1]))
        self.assertIn("1 spare byte", self.messages)

    def test_formats_are_recognised(self):
        self.assert_same(self.result("convert -", stdin=self.read("x.npy")), self.x)
        self.assert_same(self.result("convert -", stdin=b"1;2\n3;4\n"), [[1.0, 2], [3, 4]])
        self.assert_same(self.result("convert - --type i16"), np.int16([]))

    def test_a_slow_source_holds_nothing_back(self):
        process = self.start("convert - --type f32 --chunk 1M --max-delay 5ms -o -")
        for piece in np.split(self.x[:300], 3):
            process.stdin.write(piece.tobytes())
            self.assertEqual(self.take(process, 400), piece.tobytes())
        process.stdin.close()
        self.finish(process)

    def test_a_reader_that_leaves_is_an_error_and_no_signal(self):
        self.endless_file("zeros.f32")
        process = self.start("convert zeros.f32 -o -")
        self.take(process, 100)
        process.stdout.close()
        self.finish(process, 1)
        self.assertIn("Broken pipe", self.messages)


class Sockets(Live):
    def test_tcp_in_pieces_that_split_samples(self):
        process = self.start(f"convert tcp-listen://{HERE}:0 --type f32 -o out.npy")
        with socket.create_connection((HERE, self.port_of(process))) as sender:
            sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for piece in np.split(self.x.view("u1"), np.cumsum([1, 3, 7, 1461] * 20)):
                sender.sendall(piece)
        self.finish(process)
        self.assert_same(self.load("out.npy"), self.x)

    def test_tcp_connects_at_both_ends(self):
        raw = self.noise(2000, "u1")
        with socket.create_server((HERE, 0)) as sender, socket.create_server((HERE, 0)) as receiver:
            source, sink = (f"tcp://{HERE}:{server.getsockname()[1]}" for server in (sender, receiver))
            process = self.start(f"convert {source} --type cu8 -o {sink}")
            with sender.accept()[0] as connection:
                connection.sendall(raw)
            with receiver.accept()[0] as connection, connection.makefile("rb") as stream:
                self.assert_close(np.frombuffer(stream.read(), "c8"), references.from_cu8(raw))
        self.finish(process)

    @unittest.skipUnless(shutil.which("socat"), "needs socat")
    def test_socat_at_either_end(self):
        self.write("x.f32", self.x)
        process = self.start(f"convert tcp-listen://{HERE}:0 --type f32 -o out.npy")
        self.execute(["socat", "-u", "FILE:x.f32", f"TCP:{HERE}:{self.port_of(process)}"])
        self.finish(process)
        self.assert_same(self.load("out.npy"), self.x)
        process = self.start(f"stats x.npy -o tcp-listen://{HERE}:0")
        answer = json.loads(self.execute(["socat", "-u", f"TCP:{HERE}:{self.port_of(process)}", "STDOUT"]))
        self.finish(process)
        self.assertEqual(answer["channels"][0]["max"], self.x.max())

    def test_udp_with_loss_a_swap_and_a_repeat(self):
        for name, dtype, fill in [("u8", "u1", 128), ("i16", "i2", 0)]:
            payloads = self.noise((8, 100), dtype)
            layout = "--header 4 --sequence 2:u16_be:3"
            process = self.start(f"convert udp://{HERE}:0 --type {name} {layout} --count 8 --report r.json -o out.npy")
            port = self.port_of(process)
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                for index in [0, 2, 1, 3, 3, 5, 6, 7]:
                    sender.sendto(struct.pack(">2xH", 3 * index) + payloads[index].tobytes(), (HERE, port))
            self.finish(process)
            payloads[4] = fill
            self.assert_same(self.load("out.npy"), payloads.ravel())
            self.assertIn("received 8, delivered 7, lost 1, reordered 1, repeated 1", self.messages)
            self.assertIn(f"at byte {payloads[:4].nbytes}, 1 datagram lost", self.messages)
            (counters,) = json.loads(self.read("r.json"))["sockets"]
            self.assertEqual((counters["lost"], counters["latest_gaps"][0]["offset_bytes"]), (1, payloads[:4].nbytes))

    def receive(self, flags, *bursts):
        """Sends the bursts of datagrams, with a silence between them."""
        process = self.start(f"convert udp://{HERE}:0 --type i16 {flags} --count {sum(map(len, bursts))} -o -")
        port = self.port_of(process)
        output = b""
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for index, burst in enumerate(bursts):
                if index > 0:
                    output += self.take(process, 2)
                    time.sleep(0.5)
                for datagram in burst:
                    sender.sendto(datagram, (HERE, port))
        self.finish(process)
        return output + process.stdout.read()

    def test_a_spectrum_of_tiny_samples_is_refused(self):
        tiny = self.x * np.float32(2.0**-75)
        for samples, status in ((self.x, 0), (tiny, 1)):
            process = self.start(f"spectrum udp://{HERE}:0 --type f32 --fft 64 --count 1 -o out.npy")
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.sendto(samples[:256].tobytes(), (HERE, self.port_of(process)))
            self.finish(process, status)
        self.assertIn("--double", self.messages)

    def test_a_counter_under_flag_bits(self):
        datagrams = [bytes([k % 3 << 6 | k % 16, k, 0]) for k in range(40) if k != 17]
        received = np.frombuffer(self.receive("--header 1 --sequence 0:u8:1:16", datagrams), "i2")
        self.assertEqual(received.tolist(), [0 if k == 17 else k for k in range(40)])

    def test_a_datagram_that_splits_a_frame_is_reported(self):
        self.assertEqual(self.receive("--channels 2", [b"aabb", b"ccddee", b"ffgg", b"hh"]), b"aabbccddeeffgghh")
        self.assertIn("2 datagrams held no whole number of samples, the first at byte 4", self.messages)

    def test_a_numbered_datagram_that_is_cut_short_shifts_nothing(self):
        datagrams = [bytes([k]) + b"llrr"[: 3 if k == 20 else 4] for k in range(24)]
        received = self.receive("--header 1 --sequence 0:u8 --channels 2", datagrams)
        self.assertEqual(received, b"llrr" * 20 + bytes(4) + b"llrr" * 3)

    def test_a_sender_that_restarts_after_a_silence(self):
        first, second = ([bytes([k]) + tag for k in range(5)] for tag in (b"aa", b"bb"))
        self.assertEqual(self.receive("--header 1 --sequence 0:u8", first, second), b"a" * 10 + b"b" * 10)
        self.assertIn("at byte 10, the numbering began anew", self.messages)

    def test_the_fill_is_bounded(self):
        datagrams = [bytes([k]) + b"xx" for k in (0, 1, 4, 5, 100, 101)]
        self.assertEqual(self.receive("--header 1 --sequence 0:u8 --max-gap 4", datagrams), b"xxxx\0\0\0\0xxxxxxxx")
        self.assertIn("restarts 1", self.messages)

    def test_a_reset_keeps_what_had_arrived(self):
        process = self.start(f"convert tcp-listen://{HERE}:0 --type f32 -o out.npy")
        with socket.create_connection((HERE, self.port_of(process))) as sender:
            sender.sendall(self.x[:1000])
            self.wait_until(lambda: fcntl.ioctl(sender, termios.TIOCOUTQ, bytes(4)) == bytes(4))
            sender.setsockopt(*RESET_ON_CLOSE)
        self.finish(process, 1)
        self.assertIn("reset by peer; the output keeps", self.messages)
        self.assert_same(self.load("out.npy"), self.x[:1000])

    def test_a_reset_of_one_of_several_inputs(self):
        process = self.start(f"chain tcp-listen://{HERE}:0 x.npy x.npy --type f32 -o -")
        with socket.create_connection((HERE, self.port_of(process))) as sender:
            sender.sendall(self.x[:100])
            self.assertEqual(self.take(process, 400), ((self.x + self.x) + self.x)[:100].tobytes())
            sender.setsockopt(*RESET_ON_CLOSE)
        self.finish(process, 1)
        self.assertIn("chain of 100 items", self.messages)

    def test_silence_ends_a_socket(self):
        self.assert_same(self.result(f"convert udp://{HERE}:0 --type f32 --idle 50ms"), np.float32([]))

    def test_a_port_that_refuses_or_is_taken(self):
        with socket.socket() as closed, socket.create_server((HERE, 0)) as taken:
            closed.bind((HERE, 0))
            self.assert_refused(f"convert x.npy -o tcp://{HERE}:{closed.getsockname()[1]}", 1, "refused")
            self.assert_refused(f"stats tcp-listen://{HERE}:{taken.getsockname()[1]} --type u8", 1, "in use")


class Signals(Live):
    def test_a_pipe_is_finished_and_kept(self):
        for number, status in STOPS.items():
            process = self.start("convert - --type f32 --max-delay 1h -o out.npy")
            process.stdin.write(self.x[:5000].tobytes())
            self.wait_until(lambda: is_empty(process.stdin))  # noqa: B023
            process.stdin.write(self.x[5000:].tobytes() + b"!")
            process.send_signal(number)
            self.finish(process, status)
            self.assert_same(self.load("out.npy"), self.x)
            self.assertIn(f"ended by {number.name}; the output keeps", self.messages)
            os.remove(self.folder / "out.npy")

    def test_a_hangup_that_is_ignored_stays_so(self):
        process = self.spawn(["nohup", *self.run_command("convert - --type f32 -o -")])
        for piece in np.split(self.x[:200], 2):
            process.stdin.write(piece.tobytes())
            self.assertEqual(self.take(process, 400), piece.tobytes())
            process.send_signal(signal.SIGHUP)
        process.stdin.close()
        self.finish(process)

    def test_text_from_a_pipe_is_finished_and_kept(self):
        process = self.start("pulses - --threshold 1")
        process.stdin.write(b"0\n2\n0\n3\n")
        self.assertEqual(self.take(process, 24), b"start,length,peak\n1,1,4\n")
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        self.assertEqual(process.stdout.read(), b"3,1,9\n")

    def test_a_socket_is_finished_and_kept(self):
        for number, status in STOPS.items():
            process = self.start(f"stats udp://{HERE}:0 --type f32")
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.sendto(self.x[:300], (HERE, self.port_of(process)))
            process.send_signal(number)
            self.finish(process, status)
            self.assertEqual(json.loads(process.stdout.read())["channels"][0]["count"], 300)

    def test_a_listener_that_nobody_called(self):
        process = self.start(f"convert tcp-listen://{HERE}:0 --type f32 -o out.npy")
        self.port_of(process)
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        self.assert_same(self.load("out.npy"), np.float32([]))

    def test_several_inputs_keep_what_all_had_sent(self):
        process = self.start("chain - x.npy x.npy --type f32 -o -")
        process.stdin.write(self.x[:100].tobytes())
        self.assertEqual(self.take(process, 400), ((self.x + self.x) + self.x)[:100].tobytes())
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        self.assertIn("chain of 100 items", self.messages)

    def chain_on_pipes(self, lengths):
        """Returns the process, and the open pipes once they have been given that many items each."""
        ends = [os.pipe() for _ in lengths]
        names = " ".join(f"/dev/fd/{reading}" for reading, _ in ends)
        process = self.start(f"chain {names} --type f32 --max-delay 1h -o out.npy", pass_fds=[end[0] for end in ends])
        pipes = [self.enterContext(open(writing, "wb", buffering=0)) for _, writing in ends]  # noqa: SIM115
        for (reading, _), pipe, length in zip(ends, pipes, lengths, strict=True):
            os.close(reading)
            pipe.write(self.x[:length].tobytes())
        self.wait_until(lambda: is_empty(pipes[0]))
        return process, pipes

    def test_pipes_of_different_lengths_keep_what_all_had_sent(self):
        for lengths in itertools.permutations([700, 900, 1000]):
            for signalled in True, False:
                with self.subTest(lengths=lengths, signalled=signalled):
                    process, pipes = self.chain_on_pipes(lengths)
                    if signalled:
                        process.send_signal(signal.SIGTERM)
                    for pipe in [] if signalled else pipes:
                        pipe.close()
                    self.finish(process, 143 if signalled else 1)
                    self.assertIn("the output keeps what had arrived", self.messages)
                    for words in "must be equally long", "; A is /dev/fd/":
                        self.assertEqual(words in self.messages, not signalled)
                    self.assert_same(self.load("out.npy"), ((self.x + self.x) + self.x)[:700])
                    os.remove(self.folder / "out.npy")

    def test_a_second_signal_abandons_a_stalled_output(self):
        with open("/dev/zero", "rb") as zeros:
            process = self.start("convert - --type f32 -o -", stdin=zeros)
        self.take(process, 100)
        process.send_signal(signal.SIGTERM)
        time.sleep(0.7)  # Signals that follow each other more closely count as one.
        self.assertIsNone(process.poll())
        process.send_signal(signal.SIGTERM)
        self.finish(process, 143)
        self.assertIn("interrupted", self.messages)

    def test_a_file_job_leaves_the_older_output(self):
        self.endless_file("zeros.f32")
        self.write("out.npy", "older")
        for number, status in {**STOPS, signal.SIGKILL: -signal.SIGKILL}.items():
            process = self.start("fir zeros.f32 --taps 1,1 --decimate 1000 -o out.npy --report r.json --plot p.png")
            self.wait_until_busy(process.pid)
            process.send_signal(number)
            self.finish(process, status)
            self.assertEqual((self.files(), self.read("out.npy")), (["out.npy", "x.npy", "zeros.f32"], b"older"))


if __name__ == "__main__":
    main()
