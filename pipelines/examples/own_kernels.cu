// An application's kernel feeds a live run, and another takes its results. Nothing passes through the host, and
// neither side waits for the other there.
#include <sluice/sluice.hpp>

#include "example.hpp"

namespace {

constexpr std::size_t piece = 1 << 20;
constexpr int pieces = 20;

/// The squares of the positions, modulo 2^32.
__global__ void make_squares(std::uint32_t* to, std::uint32_t first) {
  const std::uint32_t at = blockIdx.x * blockDim.x + threadIdx.x;
  to[at] = (first + at) * (first + at);
}

/// Neighbouring squares differ by an odd number.
__global__ void count_right(const std::uint32_t* steps, std::size_t count, std::uint32_t first, unsigned* right) {
  const std::uint32_t at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count && steps[at] == (first + at == 0 ? 0 : 2 * (first + at) - 1)) atomicAdd(right, 1);
}

struct step {
  SLUICE_FN std::uint32_t operator()(sluice::recent<std::uint32_t> last) const { return last[1] - last[0]; }
};

}  // namespace

void run_example(const sluice::device& device) {
  const auto x = sluice::input<std::uint32_t>("x");
  const sluice::pipeline differences{sluice::inputs(x), sluice::outputs(sluice::window(2, step{}, x))};
  sluice::device_array<std::uint32_t> buffer(piece, device);
  sluice::device_array<unsigned> right(std::vector<unsigned>{0}, device);
  cudaStream_t before = nullptr;
  cudaStream_t after = nullptr;
  expect(cudaStreamCreateWithFlags(&before, cudaStreamNonBlocking) == cudaSuccess &&
             cudaStreamCreateWithFlags(&after, cudaStreamNonBlocking) == cudaSuccess,
         "the streams can be made");

  const auto consume = [&](sluice::device_chunk<std::uint32_t> steps) {
    const unsigned blocks = (steps.size() + 255) / 256;
    count_right<<<blocks, 256, 0, after>>>(steps.data(), steps.size(), steps.position, right.span().data());
  };
  auto live = differences.start_on_device(after, consume, {.device = device});
  for (int number = 0; number < pieces; ++number) {
    make_squares<<<piece / 256, 256, 0, before>>>(buffer.span().data(), number * piece);
    live.push(before, buffer);  // The next kernel on this stream may overwrite the buffer.
  }
  live.finish();

  expect(cudaStreamSynchronize(after) == cudaSuccess, "the kernels ran");
  expect(right.to_vector()[0] == pieces * piece, "every difference is right, also between pieces");
  cudaStreamDestroy(before);
  cudaStreamDestroy(after);
}
