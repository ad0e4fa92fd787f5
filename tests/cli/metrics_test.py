"""--metrics, read back with Prometheus's own parser."""

import signal
import socket

from cli_case import Case, main
from prometheus_client.parser import text_string_to_metric_families


class Metrics(Case):
    def metrics(self):
        families = text_string_to_metric_families(self.read("m.prom").decode())
        samples = [sample for family in families for sample in family.samples]
        values = {(each.name, *each.labels.values()): each.value for each in samples}
        self.assertEqual(len(values), len(samples))
        return values

    def test_the_last_file_has_the_whole_job(self):
        self.save(x=self.noise(10_000, "f4"))
        self.job("fir x.npy --taps 1,2 --decimate 4 --chunk 1000 -o out.npy --metrics m.prom --report r.json")
        found = self.metrics()
        self.assertEqual(found["sluice_input_bytes_total",], 40_000)
        self.assertEqual(found["sluice_chunks_total",], 10)
        self.assertEqual(found["sluice_output_items_total", "0"], 2500)
        self.assertEqual(self.files(), ["m.prom", "out.npy", "r.json", "x.npy"])

    def test_a_live_run_shows_its_counters_meanwhile(self):
        process = self.start("stats udp://127.0.0.1:0 --type f32 --metrics m.prom")
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            address = "127.0.0.1", self.port_of(process)
            self.assertEqual(self.metrics()["sluice_input_bytes_total",], 0)
            for _ in range(3):
                sender.sendto(bytes(400), address)
        self.wait_until(lambda: self.metrics()["sluice_input_bytes_total",] == 1200)
        self.assertEqual(self.metrics()["sluice_udp_received_total", "0"], 3)
        process.send_signal(signal.SIGTERM)
        self.finish(process, 143)
        self.assertEqual(self.metrics()["sluice_input_items_total",], 300)

    def test_a_file_that_cannot_be_written_is_refused_at_once(self):
        self.save(x=self.noise(10, "f4"))
        self.assert_refused("stats x.npy --metrics nowhere/m.prom", 1, "nowhere/m.prom")
        self.assert_refused("stats x.npy --metrics x.npy", 2, "is also an input")


if __name__ == "__main__":
    main()
