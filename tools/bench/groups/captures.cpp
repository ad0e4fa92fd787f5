// The spectrum of a long capture, from a file and from a pipe.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "groups/groups.hpp"
#include "harness/files.hpp"
#include "sluice/io/output_file.hpp"
#include "sluice/io/reader.hpp"
#include "work/chain_work.hpp"
#include "work/signal_work.hpp"

namespace bench {
namespace {

/// The workload's input, over and over, which has the same mean spectrum.
class capture {
 public:
  capture(workbench& bench, std::size_t repeats)
      : memory_(bench.pageable()), work_(spectrum_work(memory_, bench.array_bytes())), repeats_(repeats) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::span<const std::byte> period() const { return {work_.inputs[0].data, work_.inputs[0].bytes}; }
  [[nodiscard]] std::size_t bytes() const { return repeats_ * period().size(); }

  void write_file() const {
    const descriptor file(path_, O_WRONLY | O_CREAT);
    for_each_block(bytes(), [&](unsigned, std::size_t offset, std::size_t count) {
      file.write_at(offset, period().subspan(offset % period().size(), count));
    });
  }

  /// Runs `read` while another thread writes the capture into the pipe at `path`.
  void feed(const action& read) const {
    on_threads(2, [&](unsigned thread) {
      if (thread == 0) return read();
      sluice::io::output_file pipe(path_);
      for (std::size_t done = 0; done < repeats_; ++done) pipe.write(period(), {});
    });
  }

  [[nodiscard]] action by_sluice(const sluice::schedule& how) const {
    return [this, how, pipeline = work_.define()] {
      const auto file = sluice::io::open_reader(path_, {.type = sluice::io::stored_type{sluice::io::sample_type::cu8}});
      require(pipeline.run(std::array{sluice::any_input(*file)}, {&work_.output, 1}, how).input_bytes == bytes(),
              "some of the capture is missing");
    };
  }
  [[nodiscard]] const expectation& expected() const { return work_.expected; }

 private:
  arena memory_;
  workload work_;
  std::size_t repeats_;
  scratch_folder folder_;
  std::string path_ = folder_ / "capture.cu8";
};

void cached_file(workbench& bench) {
  const capture file(bench, 16);
  file.write_file();
  const auto read_only = [&, buffers = std::vector<std::byte>(sluice::usable_cores() * file_block_bytes)]() mutable {
    const descriptor from(file.path(), O_RDONLY);
    for_each_block(file.bytes(), [&](unsigned thread, std::size_t offset, std::size_t count) {
      from.read_at(offset, std::span(buffers).subspan(thread * file_block_bytes, count));
    });
  };
  constexpr unsigned warm_ups = 1;
  const unsigned rounds = bench.rounds(5);
  std::size_t checkpoints = 0;
  sluice::schedule often = bench.on_gpu();
  often.on_checkpoint = [&](std::span<const std::byte>) { ++checkpoints; };
  often.checkpoint_every = std::chrono::milliseconds(bench.quick() ? 0 : 20);
  const auto [ceiling, reads, plain, saving] =
      bench.race(rounds, link(bench, "link, up", bench.pinned().take<std::byte>(2 * bench.array_bytes()), {}),
                 rate("pread alone", file.bytes(), read_only),
                 rate("sluice", file.bytes(), file.by_sluice(bench.on_gpu()), file.expected()),
                 rate("sluice, a checkpoint every 20 ms", file.bytes(), file.by_sluice(often), file.expected()));
  bench.compare("sluice / link", plain / ceiling, {at_least(0.7), at_least(0.9)});
  bench.compare("sluice / pread alone", plain / reads);
  const double lost_seconds = 1e-9 * static_cast<double>(file.bytes()) * (1 / saving.median() - 1 / plain.median());
  bench.compare("seconds lost to one checkpoint", lost_seconds * (rounds + warm_ups) / static_cast<double>(checkpoints),
                {at_most(0.02)});
}

void from_a_pipe(workbench& bench) {
  const capture pipe(bench, 1);
  checked(::mkfifo(pipe.path().c_str(), 0600), "making a FIFO");
  const auto read_only = [&] {
    const descriptor from(pipe.path(), O_RDONLY);
    ::fcntl(from.get(), F_SETPIPE_SZ, MiB);
    std::vector<std::byte> block(MiB);
    std::size_t total = 0;
    while (const std::size_t count = checked(::read(from.get(), block.data(), block.size()), "reading")) total += count;
    require(total == pipe.bytes(), "some of the capture is missing");
  };
  const action by_sluice = pipe.by_sluice({});
  const auto [loop, ours] =
      bench.race(bench.rounds(5), rate("a read loop", pipe.bytes(), [&] { pipe.feed(read_only); }),
                 rate("sluice", pipe.bytes(), [&] { pipe.feed(by_sluice); }, pipe.expected()));
  bench.compare("sluice / read loop", ours / loop, {at_least(0.8), at_least(0.95)});
}

}  // namespace

std::vector<bench_case> capture_cases() {
  return {{"spectrum of a cached file of 8 GiB", needs::gpu, cached_file},
          {"spectrum from a pipe of 1 MiB", needs::nothing, from_a_pipe}};
}

}  // namespace bench
