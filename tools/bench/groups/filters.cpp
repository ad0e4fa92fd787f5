// Filters and transforms: against the link, on device arrays for filter_peers.py to compare, and on one core.
#include <complex>
#include <ctime>
#include <numbers>

#include "groups/groups.hpp"
#include "sluice/fft/fft.hpp"
#include "sluice/flow/pipeline.hpp"
#include "work/chain_work.hpp"
#include "work/total_power.hpp"

namespace bench {
namespace {

/// On floats, with real taps.
struct filter_form {
  std::size_t taps;
  std::size_t up = 1;
  std::size_t down = 1;
  bool is_complex = true;
  std::size_t channels = 1;

  [[nodiscard]] std::size_t item_floats() const { return channels * (is_complex ? 2 : 1); }
};

enum class method : bool { direct, cheaper };

/// A filter and its arrays. The input repeats, so that all of a large result is quick to check.
class filter_work {
 public:
  filter_work(const filter_form& form, arena from, std::size_t input_bytes)
      : form_(form), taps_(form.taps), period_(1021 * form.item_floats()) {
    const std::size_t items = input_bytes / sizeof(float) / form.item_floats();
    fill_with(std::span(taps_), [](std::size_t at) { return signed_noise(~at); });
    input = fill_with(from.take<float>(items * form.item_floats()),
                      [&](std::size_t at) { return signed_noise(at % (period_ * form.down)); });
    output = from.take<float>((items * form.up + form.down - 1) / form.down * form.item_floats());
    settled_ = (form.taps / form.down + 1) * form.item_floats();
    expected_.resize(std::min(output.size(), settled_ + period_ * form.up));
    fill_with(std::span(expected_), [&](std::size_t at) { return by_definition(at); });
  }

  [[nodiscard]] sluice::any_pipeline define(method how) const {
    return form_.is_complex ? define_on<std::complex<float>>(how) : define_on<float>(how);
  }

  [[nodiscard]] expectation expected() const {
    const auto is_right = [this, repeat = period_ * form_.up](std::size_t at) {
      return std::abs(output[at] - expected_[at < settled_ ? at : settled_ + (at - settled_) % repeat]) < 5e-3F;
    };
    return {[this] { poison(output); }, [=, this] { require_each(output.size(), is_right, "an output is wrong"); }};
  }

  [[nodiscard]] action run(method how, const sluice::schedule& where) const {
    return [=, this, filter = define(how)] {
      filter.run(std::array{sluice::any_input(input)}, std::array{sluice::any_output(output)}, where);
    };
  }

  std::span<float> input;
  std::span<float> output;

 private:
  template <class T>
  [[nodiscard]] sluice::any_pipeline define_on(method how) const {
    const auto x = sluice::input<T>("x", form_.channels);
    const sluice::table taps(taps_);
    const auto y = how == method::cheaper ? sluice::fft::convolve(x, taps, form_.down)
                                          : sluice::resample(x, taps, form_.up, form_.down);
    return sluice::pipeline(sluice::inputs(x), sluice::outputs(y));
  }

  [[nodiscard]] float by_definition(std::size_t at) const {
    const std::size_t width = form_.item_floats();
    const std::size_t stuffed = at / width * form_.down;
    const float* newest = input.data() + stuffed / form_.up * width + at % width;
    double total = 0;
    for (std::size_t tap = stuffed % form_.up, back = 0; tap < std::min(taps_.size(), stuffed + 1);
         tap += form_.up, back += width) {
      total += static_cast<double>(taps_[tap]) * *(newest - back);
    }
    return static_cast<float>(total);
  }

  filter_form form_;
  std::vector<float> taps_;
  std::size_t period_;       // Times `down` in the input, and times `up` in the output.
  std::size_t settled_ = 0;  // From this value on the output repeats.
  std::vector<float> expected_;
};

void against_the_link(workbench& bench, const filter_form& form) {
  const filter_work work(form, bench.pinned(), bench.array_bytes());
  const auto [ceiling, ours] = bench.race(
      bench.rounds(), link(bench, "link, both ways", std::as_bytes(work.input), std::as_writable_bytes(work.output)),
      rate("sluice, pinned", work.input.size_bytes(), work.run(method::cheaper, bench.on_gpu()), work.expected()));
  bench.compare("pinned / link", ours / ceiling, {at_least(0.8), at_least(0.95)});
}

void filter_on_device(workbench& bench, const filter_form& form, method how) {
  const filter_work work(form, bench.pinned(), bench.array_bytes());
  const sluice::schedule where = bench.on_gpu();
  const sluice::device_array<float> input(work.input, where.device);
  sluice::device_array<float> output(work.output.size(), where.device);
  const sluice::any_pipeline filter = work.define(how);
  const auto run = [&] {
    filter.run(std::array{sluice::any_input(input)}, std::array{sluice::any_output(output)}, where);
  };
  const expectation on_host = work.expected();
  const auto prepare = [&] {
    on_host.prepare();
    bench.by_hand().copy(output.span().data(), work.output.data(), work.output.size_bytes());
  };
  const auto verify = [&] {
    bench.by_hand().copy(work.output.data(), output.span().data(), work.output.size_bytes());
    on_host.verify();
  };
  bench.race(bench.rounds(3), rate(device_arrays_row, work.input.size_bytes(), run, {prepare, verify}));
}

/// Each frame is a tone in one bin, and the bins take turns.
void power_on_device(workbench& bench) {
  constexpr std::size_t bins = 4096;
  std::vector<std::complex<float>> roots(bins);
  fill_with(std::span(roots),
            [](std::size_t at) { return std::polar(1.0F, 2 * std::numbers::pi_v<float> * at / bins); });
  const auto samples = fill_with(bench.pinned().take<std::complex<float>>(bench.array_bytes() / sizeof roots[0]),
                                 [&](std::size_t at) { return roots[at / bins * at % bins]; });
  const sluice::schedule where = bench.on_gpu();
  const sluice::device_array<std::complex<float>> input(samples, where.device);
  std::vector<double> power;
  const sluice::any_pipeline spectrum = total_power(bins);
  const auto run = [&] {
    spectrum.run(std::array{sluice::any_input(input)}, std::array{sluice::any_output(power)}, where);
  };
  const auto is_right = [&](std::size_t bin) {
    const std::size_t tones = (samples.size() / bins + bins - 1 - bin) / bins;
    return power.size() == bins && std::abs(power[bin] / (bins * bins) - static_cast<double>(tones)) < 1e-3;
  };
  bench.race(bench.rounds(5), rate(device_arrays_row, samples.size_bytes(), run,
                                   {[&] { power.clear(); }, [&] { require_each(bins, is_right, "a bin is wrong"); }}));
}

/// In millions of input values, real or complex, for each second of CPU time.
contender on_one_core(std::string name, const filter_work& work, const filter_form& form, method how) {
  const double values = static_cast<double>(work.input.size()) / (form.is_complex ? 2 : 1);
  const auto turn = [values, run = work.run(how, {.device = sluice::device::cpu(), .threads = 1}),
                     expected = work.expected()] {
    expected.prepare();
    const std::clock_t start = std::clock();
    run();
    const double seconds = static_cast<double>(std::max<std::clock_t>(std::clock() - start, 1)) / CLOCKS_PER_SEC;
    expected.verify();
    return std::vector{1e-6 * values / seconds};
  };
  return {std::move(name), "M/CPU s", turn};
}

void filter_on_cpu(workbench& bench, const filter_form& form) {
  const filter_work work(form, bench.pageable(), bench.array_bytes() / 16);
  bench.race(bench.rounds(3), on_one_core("fir", work, form, method::direct),
             on_one_core("fft::convolve", work, form, method::cheaper));
}

void stereo_on_cpu(workbench& bench) {
  const std::size_t bytes = bench.array_bytes() / 16;
  const filter_form one{.taps = 128, .is_complex = false};
  const filter_form two{.taps = 128, .is_complex = false, .channels = 2};
  arena memory = bench.pageable();
  const filter_work mono_work(one, arena(memory.take<std::byte>(2 * bytes)), bytes);
  const filter_work stereo_work(two, memory, bytes);
  const auto [mono, stereo] = bench.race(bench.rounds(5), on_one_core("mono", mono_work, one, method::direct),
                                         on_one_core("stereo", stereo_work, two, method::direct));
  bench.compare("stereo / mono, for each value", stereo / mono, {at_least(0.7), at_least(1)});
}

}  // namespace

std::vector<bench_case> filter_cases() {
  const auto pinned = [](filter_form form) { return [=](workbench& bench) { against_the_link(bench, form); }; };
  const auto resident = [](filter_form form, method how) {
    return [=](workbench& bench) { filter_on_device(bench, form, how); };
  };
  const auto on_cpu = [](filter_form form) { return [=](workbench& bench) { filter_on_cpu(bench, form); }; };
  return {
      {"convolve, 1,024 taps, pinned", needs::gpu, pinned({.taps = 1024})},
      {"convolve, 16,384 taps, pinned", needs::gpu, pinned({.taps = 16384})},
      {"fir, 128 taps", needs::gpu, resident({.taps = 128}, method::direct)},
      {"convolve, 1,024 taps", needs::gpu, resident({.taps = 1024}, method::cheaper)},
      {"convolve, 16,384 taps", needs::gpu, resident({.taps = 16384}, method::cheaper)},
      {"fir, 1,024 taps, every 32nd", needs::gpu, resident({.taps = 1024, .down = 32}, method::direct)},
      {"resample 160/147", needs::gpu,
       resident({.taps = 3200, .up = 160, .down = 147, .is_complex = false}, method::direct)},
      {"fft 4,096, power, sum", needs::gpu, power_on_device},
      {"128 taps on one core", needs::nothing, on_cpu({.taps = 128})},
      {"1,024 taps on one core", needs::nothing, on_cpu({.taps = 1024})},
      {"stereo on one core", needs::nothing, stereo_on_cpu},
  };
}

}  // namespace bench
