// The C++ pipelines that python_speed.py compares the package with. It loads them with ctypes.
#include <chrono>
#include <string_view>

#include "sluice/fft/fft.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/sluice.hpp"

namespace {

using sample = sluice::complex<float>;

struct power {
  SLUICE_FN float operator()(sample z) const { return norm(z); }
};

struct square {
  SLUICE_FN float operator()(float x) const { return x * x; }
};

sluice::any_pipeline define(std::string_view name, std::span<const float> weights) {
  using sluice::inputs, sluice::outputs, sluice::pipeline;
  const auto a = sluice::input<float>("A");
  const auto b = sluice::input<float>("B");
  const auto d = sluice::input<float>("D");
  const auto x = sluice::input<sample>("x");
  if (name == "chain") return pipeline(inputs(a, b, d), outputs(a + b + d));
  if (name == "square") return pipeline(inputs(a), outputs(map(square{}, a)));
  const sluice::table table(weights);
  if (name == "filter") return pipeline(inputs(x), outputs(fir(x, table, 4)));
  const auto powers = map(power{}, sluice::fft::forward(frames(x, table)));
  return pipeline(inputs(x), outputs(reduce(powers, sluice::mean<float, float>{})));
}

}  // namespace

extern "C" {

sluice::any_pipeline* make_pipeline(const char* name, const float* weights, std::size_t count) {
  return new sluice::any_pipeline(define(name, {weights, count}));
}

void drop_pipeline(const sluice::any_pipeline* pipeline) { delete pipeline; }

/// The mean seconds of so many runs, over inputs of equal size.
double time_pipeline(const sluice::any_pipeline* pipeline, const char* device, const std::byte* const* inputs,
                     std::size_t input_bytes, std::byte* output, std::size_t output_bytes, int runs) {
  std::vector<sluice::any_input> from;
  while (from.size() < pipeline->inputs().size()) from.emplace_back(std::span(inputs[from.size()], input_bytes));
  const sluice::any_output to[] = {std::span(output, output_bytes)};
  const sluice::schedule how{.device = sluice::device::parse(device)};
  const auto start = std::chrono::steady_clock::now();
  for (int run = 0; run < runs; ++run) pipeline->run(from, to, how);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
}

double upload_rate(const char* device) { return sluice::measure_link(sluice::device::parse(device)).up; }
}
