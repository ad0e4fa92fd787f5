// The code of docs/tutorial.md.
#include <algorithm>
#include <cstdio>
#include <vector>

#include "example.hpp"
#include "sluice/flow/check.hpp"
#include "sluice/sluice.hpp"

namespace {

using namespace std::chrono_literals;

struct iq {
  short i, q;
};

struct power {
  SLUICE_FN float operator()(iq sample) const { return static_cast<float>(sample.i * sample.i + sample.q * sample.q); }
};

#ifdef __CUDACC__
__global__ void power_kernel(const iq* samples, float* powers, std::size_t count) {
  const std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count) powers[index] = power{}(samples[index]);
}

void by_hand(const std::vector<iq>& samples, std::vector<float>& powers) {
  constexpr std::size_t chunk = 1 << 16, streams = 4;
  cudaStream_t stream[streams];
  iq* in[streams];
  float* out[streams];
  for (std::size_t k = 0; k < streams; ++k) {
    cudaStreamCreate(&stream[k]);
    cudaMalloc(&in[k], chunk * sizeof(iq));
    cudaMalloc(&out[k], chunk * sizeof(float));
  }
  for (std::size_t at = 0, k = 0; at < samples.size(); at += chunk, k = (k + 1) % streams) {
    const std::size_t count = std::min(chunk, samples.size() - at);
    cudaMemcpyAsync(in[k], &samples[at], count * sizeof(iq), cudaMemcpyHostToDevice, stream[k]);
    power_kernel<<<(count + 255) / 256, 256, 0, stream[k]>>>(in[k], out[k], count);
    cudaMemcpyAsync(&powers[at], out[k], count * sizeof(float), cudaMemcpyDeviceToHost, stream[k]);
  }
  for (std::size_t k = 0; k < streams; ++k) {
    cudaStreamSynchronize(stream[k]);
    cudaFree(in[k]);
    cudaFree(out[k]);
    cudaStreamDestroy(stream[k]);
  }
}
#endif

struct peak {
  SLUICE_FN float operator()(sluice::recent<float> last) const {
    float most = 0;
    for (std::size_t k = 0; k < last.size(); ++k) most = last[k] > most ? last[k] : most;
    return most;
  }
};

struct power_stage {
#ifdef __CUDACC__
  void operator()(const sluice::context& chunk, sluice::device_span<const iq> in,
                  sluice::device_span<float> out) const {
    power_kernel<<<(in.size() + 255) / 256, 256, 0, chunk.stream>>>(in.data(), out.data(), in.size());
  }
#endif
  void operator()(const sluice::context&, std::span<const iq> in, std::span<float> out) const {
    std::transform(in.begin(), in.end(), out.begin(), power{});
  }
};

}  // namespace

void run_example(const sluice::device& device) {
  std::vector<iq> samples(200'003);
  std::vector<float> right_powers, right_peaks;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    const int i = static_cast<int>(index * 7919 % 2001) - 1000;
    const int q = static_cast<int>(index * 613 % 1777) - 888;
    samples[index] = {static_cast<short>(i), static_cast<short>(q)};
    right_powers.push_back(static_cast<float>(i * i + q * q));
    right_peaks.push_back(
        *std::max_element(right_powers.end() - std::min<std::size_t>(index + 1, 8), right_powers.end()));
  }

  const auto x = sluice::input<iq>("samples");
  const auto p = sluice::map(power{}, x);
  const sluice::pipeline meter{sluice::inputs(x), sluice::outputs(p)};

  std::vector<float> powers;
  meter.run({samples}, {powers}, {.device = device});
  expect(powers == right_powers, "the pipeline gives each sample's power");

#ifdef __CUDACC__
  if (device.kind() == sluice::device_kind::cuda) {
    std::vector<float> from_loop(samples.size());
    by_hand(samples, from_loop);
    expect(from_loop == right_powers, "the loop gives the same");
  }
#endif

  const sluice::schedule like_the_loop{.device = device, .chunk = 1 << 16, .streams = 4};
  std::fputs(meter.explain({samples}, {powers}, like_the_loop).text.c_str(), stdout);

  const sluice::pipeline peak_meter{sluice::inputs(x), sluice::outputs(sluice::window(8, peak{}, p))};

  std::vector<float> peaks;
  const auto keep = [&](sluice::chunk<float> result) { peaks.insert(peaks.end(), result.begin(), result.end()); };
  auto live = peak_meter.start(keep, {.device = device, .max_delay = 1ms});
  for (std::span<const iq> rest = samples; !rest.empty();) {
    const auto piece = rest.first(std::min<std::size_t>(rest.size(), 365));
    live.push(piece);
    rest = rest.subspan(piece.size());
  }
  live.finish();
  expect(peaks == right_peaks, "the window looks back across pieces and chunks");

  const auto own = sluice::custom<float>({.name = "power"}, power_stage{}, x);
  const sluice::pipeline own_meter{sluice::inputs(x), sluice::outputs(own)};
  std::vector<float> own_powers;
  own_meter.run({samples}, {own_powers}, like_the_loop);
  expect(own_powers == right_powers, "the stage with its own kernel gives the same");

  const sluice::check_result verdict = sluice::check(own_meter, {std::span(samples).first(1000)});
  if (!verdict) std::puts(verdict.problem.c_str());
  expect(static_cast<bool>(verdict), "no schedule changes the answer");
}
