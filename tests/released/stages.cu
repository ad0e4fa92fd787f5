// Every kind of stage. It is the one file here that nvcc compiles, so it also defines the pipelines of the others.
#include "folds.cuh"
#include "maps.cuh"
#include "own_stages.cuh"

namespace released {

pipeline<in<float, float>, out<float>> weighted_sum(const parameter<float>& gain) {
  const auto a = input<float>("A");
  const auto b = input<float>("B");
  return {inputs(a, b), outputs(stage("Sum", a * gain + b))};
}

pipeline<in<float>, out<float>> filtered(const parameter<float[]>& taps) {
  const auto x = input<float>("x");
  return {inputs(x), outputs(fir(x, taps))};
}

pipeline<in<float>, out<float, double, hit<float>>> three_yields() {
  const auto x = input<float>("x");
  return {inputs(x), outputs(fir(x, table(floats{1, 1, 1})), reduce(x, sum<float>{}), find(x, above{5}))};
}

pipeline<in<float>, out<double>> accumulating() {
  const auto x = input<float>("x");
  return {inputs(x), outputs(scan(x, sum<float>{}))};
}

sluice::signal<float> in_frames(const sluice::signal<float>& x, std::size_t length) { return frames(x, length); }

#ifdef __CUDACC__
TEST_CASE("enqueue joins the caller's stream" * doctest::test_suite("gpu")) {
  static_assert(std::is_same_v<cuda_stream, cudaStream_t>);
  const floats a = made_up(1000);
  const device_array<float> there(a, device::cuda());
  device_array<float> between(1000, device::cuda());
  pinned_array<float> back(1000, device::cuda());
  const auto subject = weighted_sum(parameter<float>(2));
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  subject.enqueue(stream, {there, there}, {between});
  const any_pipeline& untyped = subject;
  untyped.enqueue(stream, std::array<any_input, 2>{between, there}, std::array{any_output(back)}, {device::cuda()});
  CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
  CHECK(floats(back.begin(), back.end()) == tabulate(1000, [&](std::size_t n) { return 7 * a[n]; }));
  cudaStreamDestroy(stream);
}
#endif

}  // namespace released
