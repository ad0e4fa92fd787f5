#include "sluice/flow/check.hpp"

#include <algorithm>
#include <random>

#include "sluice/device/simulator.hpp"

namespace sluice::detail {
namespace {

using outputs = std::vector<std::vector<std::byte>>;

outputs run_under(const any_pipeline& subject, std::span<const any_input> inputs, schedule how) {
  how.memory = SIZE_MAX;
  outputs results(subject.outputs().size());
  subject.run(inputs, std::vector<any_output>(results.begin(), results.end()), how);
  return results;
}

/// Chunk sizes are even on a log scale, down to what keeps a run to a few thousand chunks.
schedule random_schedule(std::mt19937_64& random, std::uint64_t items, const check_options& options) {
  constexpr std::array modes{mode::streams, mode::graph, mode::mapped};
  const double longest = static_cast<double>(items) + 1;
  const double chunk =
      std::exp(std::uniform_real_distribution(std::log(std::max(1.0, longest / 2000)), std::log(longest + 1))(random));
  const simulation setup{.seed = random(), .copy_engines = 1 + static_cast<int>(random() % 2)};
  return {.device = options.device ? *options.device : simulator(setup),
          .chunk = std::max<std::size_t>(1, static_cast<std::size_t>(chunk)),
          .streams = 1 + random() % 8,
          .mode = modes[random() % modes.size()],
          .threads = 1 + random() % 3};
}

void compare(check_result& result, const any_pipeline& subject, const outputs& expected, const outputs& found,
             std::span<const comparison> comparisons, double tolerance) {
  const std::vector<port> ports = subject.outputs();
  for (std::size_t output = 0; output < ports.size(); ++output) {
    const std::size_t common = std::min(expected[output].size(), found[output].size()) / ports[output].value_bytes;
    const std::size_t index = comparisons[output](expected[output].data(), found[output].data(), common, tolerance);
    if (index == common && expected[output].size() == found[output].size()) continue;
    result.output = output;
    result.position = index / ports[output].dims.count();
    result.problem = "output '" + ports[output].name + "' differs from that of one whole chunk at item " +
                     std::to_string(*result.position);
    return;
  }
}

}  // namespace

check_result check_schedules(const any_pipeline& subject, std::span<const any_input> inputs,
                             std::span<const comparison> comparisons, const check_options& options) {
  if (std::ranges::any_of(inputs, [](const any_input& each) { return each.endpoint != nullptr || each.lies_on; })) {
    throw usage_error("check reads its inputs many times, so they must be host arrays");
  }
  const std::uint64_t items = inputs.front().bytes / subject.inputs().front().item_bytes();
  check_result result{
      .schedule = {.device = options.device.value_or(device::simulated()), .chunk = whole, .streams = 1}};
  try {
    const outputs expected = run_under(subject, inputs, result.schedule);
    std::mt19937_64 random(options.seed);
    for (unsigned round = 0; round < options.schedules && result; ++round) {
      result.schedule = random_schedule(random, items, options);
      compare(result, subject, expected, run_under(subject, inputs, result.schedule), comparisons, options.tolerance);
    }
  } catch (const run_error& failed) {
    result.problem = failed.what();
  }
  subject.release();
  if (!result) {
    result.problem += ", with chunks of " + std::to_string(std::min<std::uint64_t>(*result.schedule.chunk, items)) +
                      " on " + std::to_string(*result.schedule.streams) + " streams in mode " +
                      std::string(to_string(result.schedule.mode));
  }
  return result;
}

}  // namespace sluice::detail
