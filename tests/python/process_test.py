"""Signals, the interpreter's exit and the process's memory, each in a Python of its own."""

import signal
import subprocess
import sys
import textwrap
import unittest

from package_case import DEVICE, DEVICES, PackageCase, main

PATIENCE_SECONDS = 60
PRELUDE = f"""
import itertools, os, signal, sys, threading, time
import numpy as np, sluice

signal.signal(signal.SIGINT, signal.default_int_handler)
device = {DEVICE!r}
x = sluice.input("x", "f4")
ones = np.ones(1000, "f4")
endless = np.broadcast_to(ones[0], 2**50)
total = sluice.Pipeline([x], [sluice.sum(x)])
started = threading.Event()

def copy(chunk, out):
    started.set()
    out[:] = chunk

def stuck(*arguments):
    started.set()
    while True:
        time.sleep(0.01)

def through(function):
    return sluice.Pipeline([x], [sluice.sum(sluice.stage(function, x))])

def in_background(function, *arguments, **keywords):
    threading.Thread(target=function, args=arguments, kwargs=keywords, daemon=True).start()

def interrupt_once_started():
    in_background(lambda: (started.wait(), time.sleep(0.2), os.kill(os.getpid(), signal.SIGINT)))
"""


class ProcessCase(PackageCase):
    def python(self, code, *arguments):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)

    def assert_ends_quietly(self, code, *arguments):
        ended = self.python(code, *arguments)
        self.assertEqual((ended.returncode, ended.stderr), (0, ""))
        return ended.stdout


class CtrlC(ProcessCase):
    """Each of these would never end by itself, and the thread that sends the signal needs the GIL."""

    def test_it_stops_any_wait(self):
        for wait in (
            "total.run(ones, device=device); total.run(endless, device=device, progress=lambda _: started.set())",
            "total.run(ones, device=device); started.set(); total.run(endless, device=device)",
            "through(stuck).run(ones, device=device)",
            "started.set(); total.run(sluice.open('udp://127.0.0.1:0', dtype='f32'), device=device)",
            "with total.start(stuck, device=device) as live: live.push(ones)",
            "with sluice.Pipeline([x], [x]).start(stuck, device=device, chunk=10) as live: live.push(ones)",
            "with sluice.Pipeline([x], [x]).start(stuck, device=device, chunk=5000) as live:\n"
            "    while True: live.push(ones)",
            "started.set(); os.mkfifo(sys.argv[1]); sluice.open(sys.argv[1])",
        ):
            with self.subTest(wait):
                ended = self.python(f"interrupt_once_started()\n{wait}", self.folder / "pipe")
                self.assertEqual(
                    (ended.returncode, ended.stderr.splitlines()[-1]), (-signal.SIGINT, "KeyboardInterrupt")
                )

    def test_the_pipeline_works_afterwards(self):
        code = """
            pipeline = through(copy)
            interrupt_once_started()
            try:
                pipeline.run(endless, device=device)
            except KeyboardInterrupt:
                print(pipeline.run(ones, device=device))
        """
        self.assertEqual(self.assert_ends_quietly(code), "1000.0\n")

    def test_a_handler_of_the_programs_own_decides(self):
        code = """
            source = sluice.open("udp://127.0.0.1:0", dtype="f32")
            signal.signal(signal.SIGINT, lambda *_: source.end())
            started.set()
            interrupt_once_started()
            print(total.run(source, device=device))
        """
        self.assertEqual(self.assert_ends_quietly(code), "0.0\n")

    def test_it_reaches_the_program_during_the_first_compilation(self):
        code = """
            os.environ["XDG_CACHE_HOME"] = sys.argv[1]
            signal.signal(signal.SIGINT, lambda *_: print("handled"))
            sender = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
            summed = sluice.sum(x * x)
            sender.start()
            if sluice._native.has_cuda:
                sluice._native.compile_stage(summed._clock.handle, 90)
            sender.join()
        """
        self.assertEqual(self.assert_ends_quietly(code, self.folder), "handled\n")


class Exit(ProcessCase):
    def test_with_a_run_alive(self):
        for alive in (
            "live = through(copy).start(print, device=device); live.push(ones); started.wait()",
            "in_background(through(copy).run, endless, device=device); started.wait()",
            "in_background(through(stuck).run, ones, device=device); started.wait()",
            "live = sluice.Pipeline([x], [x]).start(stuck, device=device); live.push(ones); started.wait()",
            "live = through(copy).start(print, device=device)\n"
            "in_background(lambda: [live.push(ones) for _ in itertools.count()]); started.wait()",
            "in_background(lambda: [(total.run(ones, device=device), started.set()) for _ in itertools.count()])\n"
            "started.wait()",
        ):
            with self.subTest(alive):
                self.assert_ends_quietly(alive)

    def test_a_run_in_an_exit_handler(self):
        code = "import atexit; atexit.register(lambda: print(through(copy).run(ones, device=device)))\n"
        ended = subprocess.run([sys.executable, "-c", code + PRELUDE], capture_output=True, text=True, timeout=60)
        self.assertEqual((ended.stdout, ended.stderr), ("1000.0\n", ""))

    def test_a_daemon_thread_that_pushes_after_the_exit_has_closed_its_run(self):
        first = "import atexit; atexit.register(lambda: (started.set(), pusher.join()))\n"
        code = "live = total.start(print, device=device)\n"
        code += "pusher = threading.Thread(target=lambda: (started.wait(), live.push(ones)), daemon=True)\n"
        code += "pusher.start()"
        command = [sys.executable, "-c", first + PRELUDE + code]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
        self.assertEqual((ended.returncode, ended.stderr), (0, ""))

    def test_a_forked_child_runs_and_exits(self):
        code = """
            import warnings
            warnings.simplefilter("ignore", DeprecationWarning)
            pipeline = through(copy)
            pipeline.run(ones, device="cpu", chunk=10)
            live = pipeline.start(lambda _: None, device="cpu")
            if os.fork() == 0:
                print(pipeline.run(ones, device="cpu", chunk=10))
            else:
                print(os.wait()[1])
        """
        self.assertEqual(self.assert_ends_quietly(code), "1000.0\n0\n")


class Memory(ProcessCase):
    @unittest.skipIf(DEVICE == "cuda", "the benchmark measures it, since a GPU's ring alone spans the smaller file")
    def test_it_is_flat_on_memory_mapped_arrays(self):
        code = """
            items = int(sys.argv[1])
            given, result = (np.memmap(name, "f4", "w+", shape=items) for name in sys.argv[2:])
            given[-1] = 5
            sluice.Pipeline([x], [x + 1]).run(given, out=result, device="cpu", threads=2)
            print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
            assert (result[0], result[items // 2], result[-1]) == (1, 1, 6)
        """
        files = (self.folder / "in", self.folder / "out")
        small, large = (int(self.assert_ends_quietly(code, megabytes << 18, *files)) for megabytes in (32, 320))
        self.assertLess(large - small, 32 << 10)

    def test_a_private_mapping_keeps_its_changes(self):
        code = """
            np.zeros(10 << 20, "f4").tofile(sys.argv[1])
            changed = np.memmap(sys.argv[1], "f4", "c")
            changed[::1024] = 1
            print(total.run(changed, device=sys.argv[2]), changed.sum())
        """
        self.assertEqual(self.assert_ends_quietly(code, self.folder / "in", DEVICES[0]), "10240.0 10240.0\n")


class Suspension(ProcessCase):
    def test_the_time_for_which_the_process_is_stopped_does_not_count_against_the_timeout(self):
        printed = self.assert_ends_quietly("""
            import subprocess

            def suspended(chunk):
                time.sleep(0.5)  # The run has seen this chunk by then, and looks again before it ends.
                subprocess.run("kill -STOP $PPID; sleep 3; kill -CONT $PPID", shell=True, check=True)
                time.sleep(0.2)
                return chunk

            print(through(suspended).run(ones[:10], device="cpu", timeout=2))
        """)
        self.assertEqual(printed, "10.0\n")


class Aftermath(ProcessCase):
    def test_a_stage_that_outlasts_ctrl_c_does_not_write_to_the_callers_array(self):
        self.assert_ends_quietly("""
            result, may_write, has_written = np.zeros(1000, "f4"), threading.Event(), threading.Event()

            def late(chunk, out):
                started.set()
                may_write.wait()
                out[:] = 5
                has_written.set()

            interrupt_once_started()
            try:
                sluice.Pipeline([x], [sluice.stage(late, x)]).run(ones, out=result, device="cpu")
            except KeyboardInterrupt:
                may_write.set()
            assert has_written.wait(30)
            time.sleep(0.2)
            assert not result.any()
        """)

    def test_a_forked_child_is_refused_its_parents_run_and_can_make_its_own(self):
        self.assert_ends_quietly("""
            import warnings
            warnings.simplefilter("ignore")

            def transform(size):
                sluice.Pipeline([x], [sluice.rfft(sluice.frames(x, size))]).run(ones, device="cpu")

            live = total.start(len, device="cpu")
            in_background(lambda: [transform(2 + n % 500) for n in itertools.count()])
            for _ in range(15):
                time.sleep(0.003)
                if (child := os.fork()) == 0:
                    signal.alarm(30)
                    transform(77)
                    try:
                        live.push(ones)
                    except ValueError as refusal:
                        os._exit("fork" not in str(refusal))
                    os._exit(1)
                assert os.waitpid(child, 0)[1] == 0
            live.finish()
        """)


if __name__ == "__main__":
    main()
