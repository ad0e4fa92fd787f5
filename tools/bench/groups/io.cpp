// Reading files, and spreading a run over devices.
#include <fcntl.h>

#include "groups/groups.hpp"
#include "harness/files.hpp"
#include "sluice/device/simulator.hpp"
#include "sluice/io/reader.hpp"
#include "work/chain_work.hpp"

namespace bench {
namespace {

namespace io = sluice::io;

/// The samples are the last bytes of the file.
void read_bare(const std::string& path, std::span<std::byte> into) {
  const descriptor file(path, O_RDONLY);
  const std::size_t header_bytes = std::filesystem::file_size(path) - into.size();
  for_each_block(into.size(), [&](unsigned, std::size_t offset, std::size_t bytes) {
    file.read_at(header_bytes + offset, into.subspan(offset, bytes));
  });
}

/// As a run with a thread for each core would.
void read_by_sluice(const std::string& path, std::span<std::byte> into) {
  const auto file = io::open_reader(path, {.type = io::stored_type{io::sample_type::i16}});
  require(file->size() == into.size(), "the file has the wrong length");
  for_each_block(into.size(), [&](unsigned, std::size_t offset, std::size_t bytes) {
    file->read_at(offset, into.subspan(offset, bytes));
  });
}

void binary_formats(workbench& bench) {
  arena memory = bench.pageable();
  const std::size_t bytes = bench.array_bytes() / 4;
  const auto samples = fill_with(memory.take<std::byte>(bytes), noise_byte);
  const auto copy = memory.take<std::byte>(bytes);
  for (const std::string format : {"npy", "wav", "sigmf-data", "raw"}) {
    const scratch_folder folder;
    const std::string path = save(folder / ("samples." + format), samples,
                                  {.type = io::sample_type::i16, .rate_hz = 48e3, .scaled = format == "wav"});
    const auto [bare, ours] =
        bench.race(bench.rounds(),
                   rate(
                       format + ", parallel pread", bytes, [&] { read_bare(path, copy); }, expect_copy(samples, copy)),
                   rate(format + ", sluice", bytes, [&] { read_by_sluice(path, copy); }, expect_copy(samples, copy)));
    bench.compare(format + ", sluice / pread", ours / bare, {at_least(0.8)});
  }
}

/// The link is so slow that the host's own work hardly counts, and paced so that chunks go to whichever has room.
contender on_simulators(std::string name, const chain_arrays& arrays, std::size_t count) {
  return {std::move(name), "virtual ms", [arrays, count] {
            const expectation expected = expect_chain(arrays);
            expected.prepare();
            std::vector<sluice::simulator> simulators;
            while (simulators.size() < count)
              simulators.emplace_back(sluice::simulation{.link_bytes_per_second = 10e6, .paced = true});
            const sluice::schedule how{.device = sluice::device::several({simulators.begin(), simulators.end()}),
                                       .chunk = arrays.items() / 256,
                                       .mode = sluice::mode::streams};
            sluice::ready::fused_chain().run({arrays.a, arrays.b, arrays.d}, {arrays.result}, how);
            expected.verify();
            const auto last = std::ranges::max_element(simulators, {}, &sluice::simulator::virtual_seconds);
            return std::vector{1e3 * last->virtual_seconds()};
          }};
}

void simulated_devices(workbench& bench) {
  const chain_arrays arrays = make_chain(bench.pageable(), bench.scaled(256 * KiB));
  const auto figures =
      bench.race_all({on_simulators("one", arrays, 1), on_simulators("four", arrays, 4)}, bench.rounds(3), 0);
  bench.compare("four / one", figures[1] / figures[0], {at_most(0.28)});
}

}  // namespace

std::vector<bench_case> io_cases() {
  return {
      {"binary formats from the page cache", needs::nothing, binary_formats},
      {"TCP on loopback", needs::nothing, tcp_on_loopback},
      {"UDP on loopback", needs::nothing, udp_on_loopback},
      {"simulated devices", needs::nothing, simulated_devices},
      {"from the start of a process to its first result", needs::nothing, first_result},
  };
}

}  // namespace bench
