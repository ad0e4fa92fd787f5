// Draws a few chunks of the four-stage chain as they overlap.
#include <algorithm>
#include <cstdio>
#include <string_view>

#include "chain.hpp"
#include "sluice/device/simulator.hpp"
#include "sluice/inspect/diagnosis.hpp"
#include "sluice/inspect/timeline.hpp"
#include "sluice/io/output_file.hpp"

namespace {

using namespace sluice;

constexpr const char* usage =
    "usage: sluice-timeline OUT.svg\n"
    "Runs the four-stage chain on the GPU, or else on the simulated device, and draws a few of its chunks.\n";

report trace_chain(const device& where, std::size_t chunk) {
  const std::size_t items = 32 * chunk;
  pinned_array<float> a(items, where);
  pinned_array<float> b(items, where);
  pinned_array<float> d(items, where);
  pinned_array<float> result(items, where);
  for (std::size_t index = 0; index < items; ++index) a[index] = static_cast<float>(index % 4093);
  std::ranges::fill(b, 2.0F);
  std::ranges::fill(d, 3.0F);

  const ready::chain_pipeline chain = ready::four_stage_chain();
  const schedule how{.device = where, .chunk = chunk, .mode = mode::streams, .observe = observe::trace};
  chain.run({a, b, d}, {result}, how);  // Loads the kernels and makes the ring.
  std::ranges::fill(result, 0.0F);
  report traced = chain.run({a, b, d}, {result}, how);
  if (!std::ranges::equal(result, a, {}, {}, [](float value) { return value + 5; })) throw error("a result is wrong");
  return traced;
}

void draw(const std::string& path) {
  io::output_file picture(path);
  const gpu_list found = list_gpus();
  const std::string problem = found.gpus.empty() ? found.problem : found.gpus.front().problem;
  const bool on_gpu = problem.empty();
  if (!on_gpu) std::fprintf(stderr, "This is the simulated device, as no GPU can be used: %s\n", problem.c_str());

  // A simulated device is slow enough for the host to keep it fed.
  const device where = on_gpu
                           ? device::cuda()
                           : simulator({.link_bytes_per_second = 1e8, .kernel_bytes_per_second = 4e8, .paced = true});
  const report run = trace_chain(where, on_gpu ? 1U << 21U : 1U << 16U);
  const std::string model = on_gpu ? found.gpus.front().model : "a simulated device";
  picture.write(inspect::to_svg(run, {.title = "Result = (A + B) + D on " + model}));
  picture.commit();

  std::fputs(inspect::to_text(run, on_gpu ? measure_link(where) : link_speed{}).c_str(), stdout);
  std::printf("An upload, a kernel and a download of three different chunks ran at once for %.3f ms of %.3f ms.\n",
              1e3 * inspect::three_way_seconds(run), 1e3 * run.seconds);
}

}  // namespace

int main(int count, char** words) {
  const std::string_view first = count == 2 ? words[1] : "";
  if (first.empty() || first.starts_with('-')) {
    std::fputs(usage, first == "--help" ? stdout : stderr);
    return first == "--help" ? 0 : 2;
  }
  try {
    draw(words[1]);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "sluice-timeline: %s\n", failure.what());
    return 1;
  }
}
