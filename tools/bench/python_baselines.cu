// The C++ pipelines that python_speed.py compares the package with. It loads them with ctypes.
#include <chrono>
#include <string_view>

#include "sluice/fft/fft.hpp"
#include "sluice/flow/histogram.hpp"
#include "sluice/flow/keys.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/reshape.hpp"
#include "sluice/sluice.hpp"

namespace {

using sample = sluice::complex<float>;

struct power {
  SLUICE_FN float operator()(sample z) const { return norm(z); }
};

struct square {
  SLUICE_FN float operator()(float x) const { return x * x; }
};

struct above_one {
  SLUICE_FN bool operator()(float x) const { return x > 1; }
};

struct centred {
  SLUICE_FN sample operator()(sluice::complex<std::uint8_t> z) const { return sample(z) - sample(127.5F, 127.5F); }
};

struct key_of {
  SLUICE_FN std::uint64_t operator()(float x) const { return static_cast<std::uint8_t>(static_cast<int>(x * 16)); }
};

/// The stages of `STAGES`, after the same expressions.
sluice::any_pipeline fused_stage(std::string_view name, std::span<const float> weights) {
  using namespace sluice;
  const auto x = input<float>("x");
  const auto image = input<float>("image", dims{64, weights.size()});
  const auto of_values = [&](const auto& result) { return pipeline(inputs(x), outputs(result)); };
  const auto of_images = [&](const auto& result) { return pipeline(inputs(image), outputs(result)); };
  const auto values = x * x - 1;
  const auto images = image * table(weights, dims{weights.size()}) - 1;
  const sum<float, float> total;
  if (name == "map") return of_images(images);
  if (name == "sum") return of_values(reduce(values, total));
  if (name == "sum of images") return of_images(reduce(images, total));
  if (name == "max of rows") return of_images(reduce_axis(images, 1, maximum<float>{}));
  if (name == "scan") return of_values(scan(values, total));
  if (name == "histogram") return of_values(histogram(values, 1000, -1, 9));
  if (name == "selection") return of_values(filter(values, above_one{}));
  if (name == "frames") return of_values(frames(values, table(weights)));
  if (name == "slice") return of_images(slice(images, 1, 0, weights.size() / 2));
  if (name == "transpose") return of_images(transpose(images));
  return of_values(reduce_by_key(map(key_of{}, x), values, total, dense_keys{256}));
}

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
  if (name == "convolve") return pipeline(inputs(x), outputs(sluice::fft::convolve(x, table)));
  if (name == "channelize") return pipeline(inputs(x), outputs(sluice::fft::channelize(x, table, weights.size() / 4)));
  if (!name.ends_with("spectrum")) return fused_stage(name, weights);
  const auto mean_power = [&](const auto& given, const auto& values) {
    const auto cut = name.starts_with("tapered") ? frames(values, table) : frames(values, weights.size());
    return pipeline(inputs(given),
                    outputs(reduce(map(power{}, sluice::fft::forward(cut)), sluice::mean<float, float>{})));
  };
  const auto bytes = sluice::input<sluice::complex<std::uint8_t>>("bytes");
  if (name == "cu8 spectrum") return mean_power(bytes, map(centred{}, bytes));
  if (name == "real spectrum") return mean_power(a, a);
  return mean_power(x, x);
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
