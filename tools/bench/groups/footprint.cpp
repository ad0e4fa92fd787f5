// What a whole process costs: its peak memory, the time to its first result, and its CPU time while it waits.
#include <atomic>
#include <ctime>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>

#include "groups/groups.hpp"
#include "harness/process.hpp"
#include "sluice/device/simulator.hpp"
#include "work/chain_work.hpp"

namespace bench {
namespace {

/// Input 0, 1 or 2 of the chain, made as it is read.
class generator final : public sluice::source {
 public:
  generator(unsigned input, std::uint64_t items) : input_(input), items_(items) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return items_ * sizeof(float); }
  [[nodiscard]] bool random_access() const override { return true; }

  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override {
    throw std::logic_error("a source with random access was read in order");
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    const std::span values(reinterpret_cast<float*>(into.data()), into.size() / sizeof(float));
    const std::size_t first = 3 * (offset / sizeof(float)) + input_;
    for (std::size_t at = 0; at < values.size(); ++at) values[at] = noise_value(first + 3 * at);
  }

 private:
  unsigned input_;
  std::uint64_t items_;
};

/// Checks the chain's result on the generators' values, and keeps none of it.
class verifier final : public sluice::sink {
 public:
  [[nodiscard]] std::uint64_t verified_items() const { return verified_items_; }
  [[nodiscard]] bool random_access() const override { return true; }

  void write(std::span<const std::byte> bytes, const std::stop_token&) override {
    write_at(verified_items_ * sizeof(float), bytes);
  }

  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) override {
    const std::span values(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float));
    unsigned wrong = 0;
    for (std::size_t at = 0, index = 3 * (offset / sizeof(float)); at < values.size(); ++at, index += 3) {
      wrong += values[at] != (noise_value(index) + noise_value(index + 1)) + noise_value(index + 2) ? 1 : 0;
    }
    require(wrong == 0, "Result is not (A + B) + D");
    verified_items_ += values.size();
  }

 private:
  std::atomic<std::uint64_t> verified_items_ = 0;
};

void probe_memory(std::uint64_t input_bytes) {
  const std::uint64_t items = input_bytes / (3 * sizeof(float));
  generator a(0, items);
  generator b(1, items);
  generator d(2, items);
  verifier result;
  const auto chain = sluice::ready::fused_chain();
  const std::size_t pinned_bytes = chain.explain({a, b, d}, {result}).pinned_bytes;
  chain.run({a, b, d}, {result});
  require(result.verified_items() == items, "the result has the wrong length");
  std::cout << pinned_bytes << ' ' << peak_resident_bytes() << '\n';
}

void probe_first_result(bool by_hand) {
  std::vector<std::byte> memory(4 * message_items * sizeof(float));
  const chain_arrays arrays = make_chain(arena(memory), message_items);
  const auto announce = [&] {
    verify_chain(arrays);
    std::cout << "done\n" << std::flush;
  };
  if (by_hand) {
    const auto gpu = open_gpu(memory.size());
    gpu->round_trip(0, arrays);
    announce();
  } else {
    const auto chain = sluice::ready::fused_chain();
    chain.run({arrays.a, arrays.b, arrays.d}, {arrays.result});
    announce();
  }
}

contender time_to_first_line(std::string name, const std::string& probe) {
  return {std::move(name), "ms", [probe] {
            std::vector<double> samples;
            const double start = now_seconds();
            run_program({own_path(), "--probe", probe},
                        [&](const std::string&) { samples.push_back(1e3 * (now_seconds() - start)); });
            return samples;
          }};
}

contender cpu_time_of(std::string name, action wait) {
  return {std::move(name), "% of a core", [wait = std::move(wait)] {
            const std::clock_t before = std::clock();
            const double seconds = seconds_of(wait);
            return std::vector{100 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / seconds};
          }};
}

}  // namespace

/// Some sandboxes report no peak. The present size is then close to it, for as long as the pipeline lives.
std::size_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::size_t peak_kib = 0;
  for (std::string word; status >> word;) {
    std::size_t kib = 0;
    if ((word == "VmHWM:" || word == "VmRSS:") && status >> kib) peak_kib = std::max(peak_kib, kib);
  }
  require(peak_kib != 0, "/proc/self/status does not give the resident size");
  return peak_kib * KiB;
}

void run_probe(const std::string& name) {
  if (name.starts_with("hits:")) return probe_hits(name.substr(name.find(':') + 1));
  if (name.starts_with("zarr:")) return probe_zarr(name.substr(name.find(':') + 1));
  if (name == "sluice" || name == "by-hand") return probe_first_result(name == "by-hand");
  probe_memory(std::stoull(name));
}

void peak_memory(workbench& bench) {
  double most_pinned_mib = 0;
  const auto peak_for = [&](std::size_t input_bytes) {
    double pinned_bytes = 0;
    double peak_bytes = 0;
    run_program({own_path(), "--probe", std::to_string(input_bytes)},
                [&](const std::string& line) { std::istringstream(line) >> pinned_bytes >> peak_bytes; });
    const std::string input = std::to_string((input_bytes + MiB - 1) / MiB) + " MiB of input";
    bench.add({"pinned, " + input, "MiB", {pinned_bytes / MiB}});
    bench.add({"peak resident, " + input, "MiB", {peak_bytes / MiB}});
    most_pinned_mib = std::max(most_pinned_mib, pinned_bytes / MiB);
    return peak_bytes;
  };
  const double small = peak_for(bench.scaled(100 * MiB));
  const double large = peak_for(bench.scaled(10240 * MiB));
  bench.compare("most pinned MiB", most_pinned_mib, {at_most(256)});
  bench.compare("peak for the large input / for the small", large / small, {at_most(1.05)});
}

/// The simulated device stands in for a kernel of a second, which is waited for as a GPU's is.
void cost_of_waiting(workbench& bench) {
  const std::chrono::duration<double> wait = std::chrono::milliseconds(bench.scaled(1000));
  const sluice::simulator slow({.kernel_bytes_per_second = 4 * sizeof(float) / wait.count(), .paced = true});
  auto live = sluice::ready::fused_chain().start({.device = slow, .chunk = 1});
  const auto one_item = [&] {
    const std::array one{1.0F};
    live.push(one, one, one);
    const auto result = live.next();
    require(result && (*result)[0] == 3, "Result is not (A + B) + D");
  };
  const auto [input, kernel] =
      bench.race(bench.rounds(3), cpu_time_of("for input", [&] { std::this_thread::sleep_for(wait); }),
                 cpu_time_of("for a long kernel", one_item));
  bench.compare("the greater, % of a core", std::max(input.median(), kernel.median()), {at_most(5)});
}

void first_result(workbench& bench) {
  std::vector contenders{time_to_first_line("sluice", "sluice")};
  if (bench.has_gpu()) contenders.push_back(time_to_first_line("the loop", "by-hand"));
  const auto figures = bench.race_all(contenders, bench.rounds(3), 0);
  if (!bench.has_gpu()) return;
  bench.compare("sluice / loop", figures[0] / figures[1]);
  bench.note("this process holds the GPU open, so the driver is already awake");
}

}  // namespace bench
