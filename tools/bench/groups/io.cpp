// Reading files, and spreading a run over devices.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "groups/groups.hpp"
#include "harness/files.hpp"
#include "harness/process.hpp"
#include "sluice/device/simulator.hpp"
#include "sluice/io/output_file.hpp"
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

/// Reads an input of bytes in order, each block into the same buffer, as a run does. `read` gives 0 at the end.
void read_in_order(std::span<const std::byte> expected, const std::function<std::size_t(std::span<std::byte>)>& read) {
  std::vector<std::byte> block(file_block_bytes);
  std::size_t total = 0;
  while (const std::size_t count = read(block)) {
    total += count;
    require(total <= expected.size() && block[count - 1] == expected[total - 1], "the wrong bytes were read");
  }
  require(total == expected.size(), "some bytes are missing");
}

void stream_by_sluice(const std::string& path, std::span<const std::byte> expected) {
  const auto file = io::open_reader(path, {.type = io::stored_type{io::sample_type::u8}});
  read_in_order(expected,
                [&](auto into) { return file->read(into, sluice::source::time_point::max(), {}).value_or(0); });
}

/// With `-t` a decompressor does all of its work but writes nothing.
void compressed_captures(workbench& bench) {
  const auto samples = fill_with(bench.pageable().take<std::byte>(bench.array_bytes() / 32), noise_byte);
  for (std::byte& each : samples) each &= std::byte{0x1f};  // like the noise of a radio, which halves at best
  const auto run = [](std::vector<std::string> words) { run_program(std::move(words), [](const std::string&) {}); };
  for (const auto& [tool, suffix] : std::to_array<std::array<std::string, 2>>(
           {{"gzip", ".gz"}, {"zstd", ".zst"}, {"xz", ".xz"}, {"bzip2", ".bz2"}})) {
    const scratch_folder folder;
    const std::string plain = save(folder / "capture.u8", samples, {.type = io::sample_type::u8});
    const std::vector<std::string> test = {tool, "-q", "-t", plain + suffix};
    try {
      run({tool, "-q", "-1", plain});
    } catch (const std::system_error&) {
      bench.skip(tool + " is not installed");
      continue;
    }
    const auto [theirs, ours] =
        bench.race(bench.rounds(), rate(tool + " -t", samples.size(), [&] { run(test); }),
                   rate(tool + ", sluice", samples.size(), [&] { stream_by_sluice(test.back(), samples); }));
    bench.compare("sluice / " + tool, ours / theirs, {at_least(0.8)});
  }
}

void pipe_of_samples(workbench& bench) {
  const auto samples = fill_with(bench.pageable().take<std::byte>(bench.array_bytes()), noise_byte);
  const scratch_folder folder;
  const std::string path = folder / "pipe";
  checked(::mkfifo(path.c_str(), 0600), "making a FIFO");
  const auto fed = [&](const action& read) {
    return [&, read] {
      on_threads(2, [&](unsigned thread) {
        if (thread == 0) return read();
        io::output_file(path).write(samples, {});
      });
    };
  };
  const auto bare = [&] {
    const descriptor pipe(path, O_RDONLY);
    ::fcntl(pipe.get(), F_SETPIPE_SZ, 1 << 20);
    read_in_order(samples, [&](auto into) { return checked(::read(pipe.get(), into.data(), into.size()), "reading"); });
  };
  const auto [loop, ours] =
      bench.race(bench.rounds(), rate("a read loop", samples.size(), fed(bare)),
                 rate("sluice's reader", samples.size(), fed([&] { stream_by_sluice(path, samples); })));
  bench.compare("sluice's reader / read loop", ours / loop, {at_least(0.8)});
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
      {"compressed captures", needs::nothing, compressed_captures},
      {"a pipe of 1 MiB", needs::nothing, pipe_of_samples},
      {"simulated devices", needs::nothing, simulated_devices},
      {"from the start of a process to its first result", needs::nothing, first_result},
  };
}

}  // namespace bench
