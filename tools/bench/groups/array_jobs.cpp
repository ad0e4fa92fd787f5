// The examples that use images and gathers, on a GPU and against their plain loops on one core.
#include <cmath>

#include "examples/correlator.hpp"
#include "examples/detector.hpp"
#include "examples/pulsar.hpp"
#include "groups/jobs.hpp"

namespace bench {
namespace {

/// Fills the rest of `values` with its first `period` again and again.
template <class T>
void repeat_start(std::span<T> values, std::size_t period) {
  fill_with(values.subspan(period), [=](std::size_t at) { return values[at % period]; });
}

/// It takes twice the bytes, since the largest frames would otherwise be few. They repeat, and the plain loop is run on
/// one repeat. A quick run has room for smaller frames only.
template <std::size_t Side>
struct detector_work {
  static constexpr std::size_t most_period = 64 * MiB;  // In values.

  detector_job::calibration known;
  detector_job::pipeline pipeline = detector_job::define(known);
  std::span<std::uint16_t> input;
  std::size_t period = std::min(input.size(), most_period);
  std::vector<detector_job::hit> hits;
  std::span<float> mean;
  detector_job::results plain;

  detector_work(arena from, std::size_t bytes)
      : known(detector_job::made_up_calibration(bytes >= Side * Side ? Side : Side / 16)),
        input(from.take<std::uint16_t>(bytes)),
        mean(from.take<float>(known.dark.size())) {
    detector_job::make_up(input.first(period), known.side);
    repeat_start(input, period);
  }

  void solve() {
    detector_job::by_plain_loop(input.first(period), known, plain);
    const std::size_t count = plain.hits.size();
    plain.hits.resize(input.size() / period * count);
    for (std::size_t at = count; at < plain.hits.size(); ++at) {
      plain.hits[at] = plain.hits[at - count];
      plain.hits[at].position += period / mean.size();
    }
  }
  void run(const sluice::schedule& how) { pipeline.run({input}, {hits, mean}, how); }
  [[nodiscard]] std::size_t result_bytes() const { return std::span(plain.hits).size_bytes() + mean.size_bytes(); }
  expectation expected() {
    return {[this] { poison(std::span(hits)), poison(mean); },
            [this] { require(detector_job::agree(hits, mean, plain), "a hit or a mean is wrong"); }};
  }
};

/// The plain loop is slow, so the samples repeat, and it is run on one repeat and the look-ahead after it.
struct pulsar_work {
  static constexpr std::size_t frame_bytes = pulsar_job::frame * pulsar_job::item_bytes;
  static constexpr std::size_t most_period = 16 * frame_bytes;

  pulsar_job::pipeline pipeline = pulsar_job::define();
  std::size_t tail = pulsar_job::delay_of(pulsar_job::trials - 1, pulsar_job::channels - 1) * pulsar_job::item_bytes;
  std::size_t period;
  std::size_t repeats;
  std::span<std::uint8_t> input;
  std::vector<pulsar_job::peak> found;
  std::vector<pulsar_job::peak> plain;

  pulsar_work(arena from, std::size_t bytes)
      : period(std::clamp(bytes / frame_bytes * frame_bytes, frame_bytes, most_period)),
        repeats(std::max<std::size_t>(bytes / period, 1)),
        input(from.take<std::uint8_t>(repeats * period + tail)) {
    pulsar_job::make_up(input.first(period));
    repeat_start(input, period);
  }

  void solve() {
    pulsar_job::by_plain_loop(input.first(period + tail), plain);
    for (pulsar_job::peak& each : plain) each.value *= static_cast<double>(repeats);
  }
  void run(const sluice::schedule& how) { pipeline.run({input}, {found}, how); }
  expectation expected() {
    return {[this] { found.clear(); }, [this] { require(pulsar_job::agree(found, plain), "a peak is wrong"); }};
  }
};

/// Its samples repeat in the same way.
struct correlator_work {
  static constexpr std::size_t block = correlator_job::bins * correlator_job::antennas;
  static constexpr std::size_t group = correlator_job::summed_spectra * block;
  static constexpr std::size_t tail = (correlator_job::taps_per_bin - 1) * block;
  static constexpr std::size_t most_period = 15 * group;

  correlator_job::pipeline pipeline = correlator_job::define();
  std::size_t period;
  std::span<correlator_job::sample> input;
  std::span<correlator_job::visibility> found;
  std::vector<correlator_job::visibility> plain;

  correlator_work(arena from, std::size_t bytes)
      : period(std::clamp(bytes / 2 / group * group, group, most_period)),
        input(from.take<correlator_job::sample>(std::max<std::size_t>(bytes / 2 / period, 1) * period + tail)),
        found(from.take<correlator_job::visibility>(correlator_job::result_size(input.size()))) {
    correlator_job::make_up(input.first(period));
    repeat_start(input, period);
  }

  void solve() { correlator_job::by_plain_loop(input.first(period + tail), plain); }
  void run(const sluice::schedule& how) { pipeline.run({input}, {found}, how); }
  [[nodiscard]] std::size_t result_bytes() const { return found.size_bytes(); }
  expectation expected() {
    const auto is_right = [this](std::size_t repeat) {
      return correlator_job::agree(found.subspan(repeat * plain.size(), plain.size()), plain);
    };
    return {[this] { poison(found); },
            [=, this] { require_each(found.size() / plain.size(), is_right, "a visibility is wrong"); }};
  }
};

/// It is bound by compute, so its goals are a rate, and CuPy's in array_peers.py.
void pulsar_on_gpu(workbench& bench) {
  pulsar_work pinned(bench.pinned(), bench.array_bytes());
  pulsar_work pageable(bench.pageable(), bench.array_bytes());
  pinned.solve();
  pageable.plain = pinned.plain;
  const auto [from_pinned, from_vector] =
      bench.race(bench.rounds(3), by_sluice("sluice, pinned", pinned, bench.on_gpu()),
                 by_sluice("sluice, pageable", pageable, bench.on_gpu()));
  bench.compare("pinned, GB/s", from_pinned.median(), {at_least(8)});
  bench.compare("pageable, GB/s", from_vector.median(), {at_least(8)});
}

}  // namespace

std::vector<bench_case> array_job_cases() {
  return {
      {"detector", needs::gpu, [](workbench& bench) { against_the_link<detector_work<2048>>(bench, 0.85, 0.7); }},
      {"detector, 4096 by 4096", needs::gpu,
       [](workbench& bench) { against_the_link<detector_work<4096>>(bench, 0.85, 0.7); }},
      {"pulsar", needs::gpu, pulsar_on_gpu},
      {"correlator", needs::gpu, [](workbench& bench) { against_the_link<correlator_work>(bench, 0.8, 0.65); }},
      {"detector on one core", needs::nothing,
       [](workbench& bench) { on_one_core<detector_work<2048>>(bench, detector_work<2048>::most_period); }},
      {"pulsar on one core", needs::nothing,
       [](workbench& bench) { on_one_core<pulsar_work>(bench, pulsar_work::most_period); }},
      {"correlator on one core", needs::nothing,
       [](workbench& bench) { on_one_core<correlator_work>(bench, 2 * correlator_work::most_period); }},
  };
}

}  // namespace bench
