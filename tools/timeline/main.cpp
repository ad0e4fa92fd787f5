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
    "usage: sluice-timeline [--balanced] OUT.svg\n"
    "Runs the four-stage chain on the GPU, or else on the simulated device, and draws a few of its chunks.\n"
    "  --balanced  keeps B and D on the device, so that as many bytes come down as go up\n";

report trace_chain(const device& where, std::size_t chunk, bool balanced) {
  const std::size_t items = 32 * chunk;
  pinned_array<float> a(items, where);
  pinned_array<float> b(items, where);
  pinned_array<float> d(items, where);
  pinned_array<float> result(items, where);
  for (std::size_t index = 0; index < items; ++index) a[index] = static_cast<float>(index % 4093);
  std::ranges::fill(b, 2.0F);
  std::ranges::fill(d, 3.0F);
  const auto b_there = balanced ? device_array<float>(b, where) : device_array<float>();
  const auto d_there = balanced ? device_array<float>(d, where) : device_array<float>();

  const ready::chain_pipeline chain = ready::four_stage_chain();
  const schedule how{.device = where, .chunk = chunk, .streams = 4, .mode = mode::streams, .observe = observe::trace};
  const auto run = [&] {
    return balanced ? chain.run({a, b_there, d_there}, {result}, how) : chain.run({a, b, d}, {result}, how);
  };
  run();  // Loads the kernels and makes the ring.
  std::ranges::fill(result, 0.0F);
  report traced = run();
  if (!std::ranges::equal(result, a, {}, {}, [](float value) { return value + 5; })) throw error("a result is wrong");
  return traced;
}

void draw(const std::string& path, bool balanced) {
  io::output_file picture(path);
  const gpu_list found = list_gpus();
  const std::string problem = found.gpus.empty() ? found.problem : found.gpus.front().problem;
  const bool on_gpu = problem.empty();
  if (!on_gpu) std::fprintf(stderr, "This is the simulated device, as no GPU can be used: %s\n", problem.c_str());

  // A simulated device is slow enough for the host to keep it fed.
  const device where = on_gpu
                           ? device::cuda()
                           : simulator({.link_bytes_per_second = 1e8, .kernel_bytes_per_second = 4e8, .paced = true});
  const report run = trace_chain(where, on_gpu ? 1U << 21U : 1U << 16U, balanced);
  const std::string model = on_gpu ? found.gpus.front().model : "a simulated device";
  picture.write(inspect::to_svg(
      run, {.title = "Result = (A + B) + D on " + model + (balanced ? ", with B and D kept there" : "")}));
  picture.commit();

  std::fputs(inspect::to_text(run, on_gpu ? measure_link(where) : link_speed{}).c_str(), stdout);
  const double at_once = inspect::three_way_seconds(run);
  std::printf("An upload, a kernel and a download of three different chunks ran at once for %.3f ms of %.3f ms.\n",
              1e3 * at_once, 1e3 * run.seconds);
  if (at_once == 0 && !balanced)
    std::puts(
        "Three arrays go up and one comes down, so a download can end before the next kernel starts; see --balanced.");
}

}  // namespace

int main(int count, char** words) {
  const bool balanced = count > 1 && words[1] == std::string_view("--balanced");
  const std::string_view path = count == (balanced ? 3 : 2) ? words[count - 1] : "";
  if (path.empty() || path.starts_with('-')) {
    std::fputs(usage, path == "--help" ? stdout : stderr);
    return path == "--help" ? 0 : 2;
  }
  try {
    draw(std::string(path), balanced);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "sluice-timeline: %s\n", failure.what());
    return 1;
  }
}
