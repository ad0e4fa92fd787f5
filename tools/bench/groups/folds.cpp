// Folds and searches: on device arrays for fold_peers.py to compare, and a very wide sum against the link.
#include "work/folds.hpp"

#include <cmath>
#include <numeric>

#include "groups/groups.hpp"
#include "work/chain_work.hpp"

namespace bench {
namespace {

std::span<const float> large_input(workbench& bench) {
  return fill_with(bench.pinned().take<float>(bench.array_bytes() / sizeof(float)), signed_noise);
}

/// The result stays on the device, and is fetched off the clock.
template <class Out>
void race_on_device(workbench& bench, const float_pipeline<Out>& pipeline, std::span<const float> values,
                    const std::vector<Out>& expected, std::size_t room) {
  const sluice::schedule where = bench.on_gpu();
  const sluice::device_array<float> input(values, where.device);
  sluice::device_array<Out> output(room, where.device);
  std::vector<Out> found(expected.size());
  const std::size_t bytes = std::span(found).size_bytes();
  std::uint64_t items = 0;
  const auto prepare = [&] {
    poison(std::span(found));
    bench.by_hand().copy(output.span().data(), found.data(), bytes);
  };
  const auto verify = [&] {
    bench.by_hand().copy(found.data(), output.span().data(), bytes);
    require(items * pipeline.outputs()[0].shape().width() == expected.size() && found == expected, "a result is wrong");
  };
  bench.race(bench.rounds(5),
             rate(device_arrays_row, values.size_bytes(),
                  [&] { items = pipeline.run({input}, {output}, where).outputs[0]; }, {prepare, verify}));
}

void sum_on_device(workbench& bench) {
  const std::span values = large_input(bench);
  race_on_device(bench, sum_of_floats(), values, {std::accumulate(values.begin(), values.end(), 0.0)}, 1);
}

void histogram_on_device(workbench& bench) {
  constexpr std::size_t bins = 4096;
  const std::span values = large_input(bench);
  std::vector<std::uint64_t> counts(bins);
  for (const double value : values) ++counts[static_cast<int>((value + 1) * bins / 2)];
  race_on_device(bench, histogram_of_floats(bins), values, counts, bins);
}

void records_on_device(workbench& bench) {
  const std::span values = large_input(bench);
  std::vector<float> kept(values.size());
  std::size_t count = 0;
  for (const float value : values) {
    kept[count] = value;
    count += value > 0 ? 1 : 0;
  }
  kept.resize(count);
  race_on_device(bench, positive_floats(), values, kept, values.size());
}

void wide_sum(workbench& bench) {
  constexpr std::size_t channels = 64;
  const std::size_t frame = bench.scaled(std::size_t{1} << 18U);
  arena memory = bench.pinned();
  const std::span values = fill_with(memory.take<float>(2 * bench.array_bytes() / sizeof(float)), signed_noise);
  const std::span sums = memory.take<double>(channels * frame);
  const auto is_right = [&](std::size_t at) {
    double sum = 0;
    for (std::size_t index = at; index < values.size(); index += sums.size()) sum += values[index];
    return sums[at % channels * frame + at / channels] == sum;
  };
  const auto by_sluice = [&](std::string name, std::size_t pinned_bytes) {
    sluice::schedule how = bench.on_gpu();
    how.memory = pinned_bytes;
    return rate(std::move(name), values.size_bytes(),
                [=, pipeline = sum_of_floats(channels, frame)] { pipeline.run({values}, {sums}, how); },
                {[&] { poison(sums); }, [&] { require_each(sums.size(), is_right, "a sum is wrong"); }});
  };
  const auto [ceiling, by_default, with_room] = bench.race(
      bench.rounds(3), link(bench, "link, up", std::as_bytes(values), {}),
      by_sluice("sluice, pinned", bench.on_gpu().memory), by_sluice("the same with 1 GiB to pin", 1024 * MiB));
  bench.compare("the default / with 1 GiB to pin", by_default / with_room, {at_least(0.9), at_least(1)});
  bench.compare("pinned / link", by_default / ceiling);
}

/// Floats in memory, of which one datagram's worth in every `period` was lost, or none for 0.
class lossy_floats final : public sluice::source {
 public:
  static constexpr std::size_t datagram_bytes = 8192;

  lossy_floats(std::span<const float> values, std::size_t period) : bytes_(std::as_bytes(values)), period_(period) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return bytes_.size(); }
  [[nodiscard]] bool random_access() const override { return true; }
  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override { return {}; }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    std::ranges::copy(bytes_.subspan(offset, into.size()), into.begin());
  }
  [[nodiscard]] bool may_lose() const override { return period_ != 0; }
  [[nodiscard]] std::vector<sluice::extent> missing(sluice::extent bytes) override {
    const std::size_t step = period_ * datagram_bytes;
    std::vector<sluice::extent> lost;
    for (std::uint64_t at = bytes.position / step * step; at < bytes.end(); at += step) {
      lost.push_back({at, datagram_bytes});
    }
    return lost;
  }

 private:
  std::span<const std::byte> bytes_;
  std::size_t period_;
};

void sum_with_gaps(workbench& bench) {
  const std::span values = large_input(bench);
  std::vector<double> found;
  const auto losing = [&](std::string name, std::size_t period) {
    double expected = 0;
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (period == 0 || at * sizeof(float) / lossy_floats::datagram_bytes % period != 0) expected += values[at];
    }
    const auto run = [&, period, pipeline = sum_of_floats()] {
      lossy_floats from(values, period);
      pipeline.run({from}, {found}, bench.on_gpu());
    };
    return rate(std::move(name), values.size_bytes(), run,
                {[&] { found.clear(); }, [&, expected] { require(found == std::vector{expected}, "a sum is wrong"); }});
  };
  const auto [whole, few, half] = bench.race(bench.rounds(5), losing("nothing lost", 0), losing("1% lost", 100),
                                             losing("every other 8 KiB lost", 2));
  bench.compare("1% lost / nothing lost", few / whole);
  bench.compare("half lost / nothing lost", half / whole);
}

}  // namespace

std::vector<bench_case> fold_cases() {
  return {
      {"sum", needs::gpu, sum_on_device},
      {"histogram, 4,096 bins", needs::gpu, histogram_on_device},
      {"filter, half survive", needs::gpu, records_on_device},
      {"64 channels by frames of 2^18, summed", needs::gpu, wide_sum},
      {"a sum with gaps", needs::gpu, sum_with_gaps},
  };
}

}  // namespace bench
