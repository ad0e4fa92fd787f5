// sluice::fft, sluice::inspect and the ready pipelines.
#include <algorithm>
#include <complex>
#include <numbers>
#include <sluice/fft/fft.hpp>
#include <sluice/inspect/diagnosis.hpp>
#include <sluice/inspect/timeline.hpp>
#include <sluice/inspect/tune.hpp>

#include "chain.hpp"
#include "common.hpp"
#include "endpoints.hpp"
#include "ready.hpp"

namespace released {
namespace {

using namespace std::chrono_literals;
using complexes = std::vector<std::complex<double>>;
using io::sample_type;

/// The first `bins` bins of each frame of `length`.
template <class T>
complexes dft(const std::vector<T>& x, std::size_t length, std::size_t bins) {
  return tabulate(x.size() / length * bins, [&](std::size_t k) {
    std::complex<double> total;
    for (std::size_t n = 0; n < length; ++n) {
      const double turns = static_cast<double>(n * (k % bins)) / static_cast<double>(length);
      total += std::complex<double>(x[k / bins * length + n]) * std::polar(1.0, -2 * std::numbers::pi * turns);
    }
    return total;
  });
}

template <class Out, class... In>
std::vector<Out> run_untyped(const any_pipeline& what, const schedule& how, const In&... given) {
  std::vector<Out> found;
  what.run(std::array{any_input(given)...}, std::array{any_output(found)}, how);
  return found;
}

template <class Out, class... In>
std::vector<Out> run_job(const ready::job& job, const In&... given) {
  return run_untyped<Out>(job.pipeline, {accelerator(), 100}, given...);
}

/// Only frames of floats come from nvcc, so the other types are framed here and stay on the CPU.
template <class Real>
void try_transforms(const sluice::signal<Real>& x, const sluice::signal<Real>& framed, const schedule& how) {
  const floats a = made_up(120);
  const std::vector<Real> given(a.begin(), a.end());
  const sluice::signal<sluice::complex<Real>> bins = fft::forward(framed);
  const auto of = [&](const auto& y) { return pipeline{inputs(x), outputs(y)}; };
  CHECK(bins.shape() == shape{1, 7});
  CHECK(within(1e-3, run_untyped<std::complex<Real>>(of(bins), how, given), dft(a, 12, 7)));
  CHECK(within(1e-3, run_untyped<Real>(of(fft::inverse_real(bins, 12)), how, given), given));
  const auto again = fft::forward(bins);
  CHECK(within(1e-2, run_untyped<std::complex<Real>>(of(again), how, given), dft(dft(a, 12, 7), 7, 7)));
  CHECK(within(1e-3, run_untyped<std::complex<Real>>(of(fft::inverse(again)), how, given), dft(a, 12, 7)));
  CHECK_THROWS_AS(fft::inverse_real(bins, 20), usage_error);
}

TEST_CASE("Fourier transforms") {
  const auto x = input<float>("x");
  const auto wide = input<double>("x");
  try_transforms(x, in_frames(x, 12), {accelerator(), 50});
  try_transforms(wide, frames(wide, 12), {device::cpu(), 50});
}

TEST_CASE("a report is diagnosed and shown") {
  using kind = part::kind;
  // The upload, the stage and the download of three chunks overlap from 0.5 s to 0.75 s.
  const report made{
      .device = "cuda:0",
      .notices = {"a notice"},
      .mode = mode::streams,
      .chunk = 100,
      .streams = 3,
      .slots = 3,
      .threads = 1,
      .items = 1000,
      .input_bytes = 4000,
      .chunks = 10,
      .outputs = {1000},
      .spare_bytes = 0,
      .seconds = 1,
      .dropped = 0,
      .gaps = {},
      .ring_depth = 0,
      .latency = {.median = 0.1, .p99 = 0.2, .worst = 0.3},
      .timed = true,
      .parts = {{.what = kind::upload, .name = "up", .bytes = 4000, .seconds = 0.25, .busy_seconds = 0.25},
                {kind::stage, "Slow", 4000, 0.99, 0.99},
                {kind::download, "down", 2000, 0.25, 0.25},
                {kind::source, "source"},
                {kind::staging, "staging"},
                {kind::sink, "sink"}},
      .timeline = {{.part = 0, .on_host = false, .device = 0, .row = 0, .chunk = 2, .start = 0.5, .end = 0.75},
                   {1, false, 0, 1, 1, 0, 1},
                   {2, false, 0, 2, 0, 0.5, 0.75}}};
  const inspect::diagnosis found = inspect::diagnose(made, {.up = 8000, .down = 8000});
  CHECK((found.bottleneck == 1 && contains(found.verdict, "Slow") && found.overlap > 0.9));
  CHECK((found.upload_share == 0.5 && found.download_share == 0.25 && !inspect::diagnose(made).upload_share));
  CHECK(inspect::diagnosis{1, "verdict", 0.1, 0.2, 0.3}.download_share == 0.3);
  CHECK(inspect::three_way_seconds(made) == doctest::Approx(0.25));

  CHECK((contains(inspect::to_text(made), "Slow") && inspect::to_text(made, {1e9, 1e9}).ends_with('\n')));
  CHECK((contains(inspect::to_json(made), "\"Slow\"") && contains(inspect::to_json(made, {1e9, 1e9}), "a notice")));
  CHECK((contains(inspect::to_perfetto(made), "traceEvents") && contains(inspect::to_svg(made), "<svg")));
  CHECK(contains(inspect::to_svg(made, inspect::picture{.title = "My title", .chunks = 3}), "My title"));

  const report in_order{"cpu", {}, mode::graph, 1,  2,        3,  4,         5,    6,  7,
                        {8},   9,  10,          11, {{1, 2}}, 12, {1, 2, 3}, true, {}, {}};
  CHECK((in_order.items == 5 && in_order.dropped == 11 && in_order.ring_depth == 12 && in_order.timed));
}

TEST_CASE("tuning keeps what is fixed") {
  const floats a = made_up(20'000);
  doubles found;
  const std::array from{any_input(a)};
  const std::array to{any_output(found)};
  const device where = accelerator();
  const inspect::tuning_goal goal{.fixed = {.chunk = 1000}, .budget = 50ms, .latency = 1h, .devices = {where}};
  const inspect::tuning tuned = inspect::tune(accumulating(), from, to, goal);
  CHECK((tuned.best.device == where && tuned.best.chunk == 1000 && tuned.meets_latency));
  CHECK((tuned.flags == inspect::to_flags(tuned.best) && contains(inspect::to_text(tuned), tuned.verdict)));
  const inspect::trial& best = tuned.trials.at(0);
  CHECK((best.how.chunk == 1000 && best.runs > 0 && best.items_per_second > 0 && best.latency_seconds > 0));
  CHECK(run_untyped<double>(accumulating(), tuned.best, a) == running_sums(a));
  CHECK(inspect::tuning{{}, false, "flags", "verdict", {{{}, 1, 2, 3}}}.trials[0].latency_seconds == 3);

  CHECK(inspect::to_flags({.device = device::cuda(), .chunk = 2U << 20U, .streams = 4, .mode = mode::graph}) ==
        "--device cuda:0 --chunk 2M --streams 4 --mode graph");
  trickle once(a);
  CHECK_THROWS_AS(inspect::tune(accumulating(), std::array{any_input(once)}, to), usage_error);
}

TEST_CASE("the ready chain and convert") {
  const floats a = made_up(500, 1);
  const floats b = made_up(500, 2);
  const floats wanted = tabulate(500, [&](std::size_t n) { return a[n] + b[n] + a[n]; });
  for (const ready::chain_pipeline& chain : {ready::fused_chain(), ready::four_stage_chain()}) {
    CHECK(run_untyped<float>(chain, {accelerator()}, a, b, a) == wanted);
  }
  const io::stream_format plain{.shape = counts{500}};
  const ready::job fused = ready::chain(plain, plain, plain);
  CHECK((fused.kind == ready::result_kind::samples && fused.output.shape == counts{500}));
  CHECK((run_job<float>(fused, a, b, a) == wanted && fused.check_length(500).empty()));
  const ready::job mixed = ready::chain(plain, plain, {sample_type::f64, 1, counts{500}}, {.fuse = false});
  CHECK(mixed.output.type == sample_type::f64);
  CHECK(run_job<double>(mixed, a, b, doubles(a.begin(), a.end())) == doubles(wanted.begin(), wanted.end()));
  CHECK(run_job<float>(ready::convert(plain), a) == a);
  CHECK(ready::job{fused.pipeline, plain, ready::result_kind::samples, {8, 8, 0}}.check_length(9).size() == 1);
  CHECK(ready::chain_options{}.fuse);
}

TEST_CASE("the ready stats, fir and pulses") {
  const ready::job stats = ready::stats({.type = sample_type::f32, .channels = 2});
  const auto columns = run_job<ready::channel_stats>(stats, floats{1, 5, 2, std::nanf(""), 6, 5});
  REQUIRE((stats.kind == ready::result_kind::stats && columns.size() == 2));
  const auto [count, nan_count, least, most, average, variance] = columns[0];
  CHECK((count == 3 && nan_count == 0 && least == 1 && most == 6));
  CHECK((average == doctest::Approx(3) && variance == doctest::Approx(14.0 / 3)));
  const ready::channel_stats& other = columns[1];
  CHECK((other.count == 2 && other.nan_count == 1 && other.min == 5 && other.max == 5));
  CHECK((other.mean == doctest::Approx(5) && other.variance == doctest::Approx(0)));

  const floats a = made_up(500);
  const ready::job real = ready::fir({}, {.taps = {1, 1, 1}, .complex_taps = false, .decimate = 2});
  const floats sums = sums_of_three(a);
  CHECK(within(1e-4, run_job<float>(real, a), tabulate(250, [&](std::size_t n) { return sums[2 * n]; })));
  const ready::job turning = ready::fir({}, ready::fir_options{{{0, 1}}, true, 1});
  CHECK(turning.output.type == sample_type::cf32);
  CHECK(within(1e-4, run_job<std::complex<float>>(turning, a),
               tabulate(500, [&](std::size_t n) { return std::complex<double>(0, a[n]); })));

  for (const ready::pulses_options options : {ready::pulses_options{.threshold = 3, .fuse = false}, {3, true}}) {
    const ready::job pulses = ready::pulses({}, options);
    const auto found = run_job<ready::pulse>(pulses, floats{0, 2, -3, 1, 4});
    REQUIRE(found == std::vector<ready::pulse>{{.start = 1, .length = 2, .peak = 9}, {4, 1, 16}});
    const auto [start, length, peak] = found[1];
    CHECK((start == 4 && length == 1 && peak == 16 && pulses.kind == ready::result_kind::pulses));
  }
}

TEST_CASE("the ready spectrum and fm") {
  const floats a = made_up(400);
  const complexes bins = dft(a, 8, 5);
  doubles rows(25 * 5);
  for (std::size_t k = 0; k < bins.size(); ++k) {
    rows[k / 10 * 5 + k % 5] += std::norm(bins[k]) / 64 * (k % 5 == 0 || k % 5 == 4 ? 1 : 2) / 2;
  }
  const ready::job waterfall =
      ready::spectrum({}, {.fft = 8, .overlap = 0, .window = ready::window_kind::boxcar, .average = 2, .fuse = true});
  CHECK((waterfall.kind == ready::result_kind::waterfall && within(1e-3, run_job<float>(waterfall, a), rows)));
  const ready::framing cut = waterfall.framing;
  CHECK((cut.length == 8 && cut.hop == 8 && cut.frames_per_row == 2 && !waterfall.check_length(403).empty()));
  CHECK_THROWS_AS((void)waterfall.check_length(7), sluice::error);

  // A Hann window spreads a constant over the first two bins.
  const ready::job spectrum = ready::spectrum({}, ready::spectrum_options{8, 2, ready::window_kind::hann, 0, false});
  const auto [length, hop, frames_per_row] = spectrum.framing;
  CHECK((spectrum.kind == ready::result_kind::spectrum && length == 8 && hop == 6 && frames_per_row == 0));
  CHECK(within(1e-4, run_job<float>(spectrum, floats(400, 2)), doubles{4, 2, 0, 0, 0}));
  CHECK_THROWS_AS(ready::spectrum({}, {.fft = 8, .overlap = 8}), usage_error);

  // A carrier 30 kHz above the centre.
  const io::stream_format radio{.type = sample_type::cf32, .rate_hz = 480e3};
  const auto carrier = tabulate(4800, [](std::size_t n) {
    return std::complex<float>(std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(n) / 16));
  });
  const ready::fm_options options{.shift_hz = 10e3,
                                  .bandwidth_hz = 200e3,
                                  .deviation_hz = 40e3,
                                  .deemphasis_seconds = 50e-6,
                                  .audio_rate_hz = 24e3,
                                  .discriminator = false};
  const floats audio = run_job<float>(ready::fm(radio, options), carrier);
  CHECK((audio.size() == 240 && std::abs(audio.back() - 0.5) < 1e-2 && ready::fm(radio).output.rate_hz == 48e3));
  CHECK(within(1e-4, run_job<float>(ready::fm(radio, {0, 200e3, 75e3, 75e-6, 48e3, true}), carrier),
               tabulate(4800, [](std::size_t n) { return n == 0 ? 0 : std::numbers::pi / 8; })));
}

}  // namespace
}  // namespace released
