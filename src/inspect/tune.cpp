#include "sluice/inspect/tune.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "inspect/search.hpp"
#include "inspect/words.hpp"
#include "sluice/error.hpp"
#include "support/printable.hpp"

namespace sluice::inspect {
namespace {

using namespace detail;

void require_repeatable(const any_pipeline& what, std::span<const any_input> inputs) {
  const std::vector<port> ports = what.inputs();
  for (std::size_t index = 0; index < std::min(inputs.size(), ports.size()); ++index) {
    if (inputs[index].endpoint == nullptr || inputs[index].endpoint->random_access()) continue;
    throw usage_error(fmt::format(
        "input '{}' can be read only once, but tuning repeats it; give a sample of it as an array or a file",
        printable(ports[index].name)));
  }
}

std::vector<device> devices_for(const tuning_goal& goal, const test_bench& bench) {
  if (!goal.devices.empty()) return goal.devices;
  if (goal.fixed.device.kind() != device_kind::automatic) return {goal.fixed.device};
  if (bench.explain(goal.fixed).device == "cpu") return {device::cpu()};
  return {device::cuda(), device::cpu()};
}

bool on_cpu(const trial& measured) { return measured.how.device.kind() == device_kind::cpu; }

std::string times_as_fast(const trial& one, const trial& other, std::string_view name_of_other) {
  return fmt::format("{:.2f} times as fast as {}", ratio(one.items_per_second, other.items_per_second), name_of_other);
}

std::string verdict_on(const search_result& found, const tuning_goal& goal) {
  const trial& best = found.trials.front();
  if (!keeps_bound(best, goal)) {
    return fmt::format("No schedule kept the latency bound; the nearest takes {}.",
                       with_si_prefix(best.latency_seconds, "s"));
  }
  const trial& standard =
      *std::ranges::find(found.defaults, best.how.device, [](const trial& each) { return each.how.device; });
  std::string text = to_flags(best.how) == to_flags(standard.how)
                         ? "the default schedule is as good as any that was tried"
                         : "this schedule is " + times_as_fast(best, standard, "the default");
  if (!keeps_bound(standard, goal)) text += ", which misses the latency bound";
  const auto rival = std::ranges::find(found.trials, !on_cpu(best), on_cpu);
  if (rival == found.trials.end()) return fmt::format("On {}, {}.", best.how.device.name(), text);
  const char* const loser = on_cpu(best) ? "the GPU" : "the CPU";
  const std::string lead = keeps_bound(*rival, goal) ? times_as_fast(best, *rival, loser)
                                                     : fmt::format("as {} misses the latency bound", loser);
  return fmt::format("The {} wins, {}; there, {}.", on_cpu(best) ? "CPU" : "GPU", lead, text);
}

std::string with_suffix(std::size_t count) {
  constexpr std::size_t kilo = 1024;
  if (count % (kilo * kilo) == 0) return fmt::format("{}M", count / kilo / kilo);
  return count % kilo == 0 ? fmt::format("{}k", count / kilo) : std::to_string(count);
}

}  // namespace

tuning tune(const any_pipeline& what, std::span<const any_input> inputs, std::span<const any_output> outputs,
            const tuning_goal& goal) {
  require_repeatable(what, inputs);
  const auto start = std::chrono::steady_clock::now();
  const test_bench bench{
      [&](const schedule& how) { return what.explain(inputs, outputs, how); },
      [&](const schedule& how) { return what.run(inputs, outputs, how); },
      [&] { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(); }};
  const search_result found = search(bench, devices_for(goal, bench), goal);
  const trial& best = found.trials.front();
  return {best.how, keeps_bound(best, goal), to_flags(best.how), verdict_on(found, goal), found.trials};
}

std::string to_flags(const schedule& how) {
  std::string flags;
  const auto add = [&](const char* flag, const auto& value) {
    flags += fmt::format("{}--{} {}", flags.empty() ? "" : " ", flag, value);
  };
  if (how.device.kind() != device_kind::automatic) add("device", how.device.name());
  if (how.chunk) add("chunk", *how.chunk == whole ? "whole" : with_suffix(*how.chunk));
  if (how.streams) add("streams", *how.streams);
  if (how.mode != mode::automatic) add("mode", to_string(how.mode));
  if (how.threads) add("threads", *how.threads);
  return flags;
}

std::string to_text(const tuning& found) {
  std::vector<std::vector<std::string>> rows{{"items/s", "latency", "runs", "schedule"}};
  for (const trial& each : found.trials) {
    rows.push_back({with_si_prefix(each.items_per_second, ""),
                    each.latency_seconds > 0 ? with_si_prefix(each.latency_seconds, "s") : "-",
                    std::to_string(each.runs), to_flags(each.how)});
  }
  return table(rows) + found.verdict + "\n";
}

}  // namespace sluice::inspect
