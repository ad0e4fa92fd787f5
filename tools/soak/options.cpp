// The only file of the soak test that sees CLI11, which is slow to compile.
#include "options.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <charconv>
#include <random>
#include <sstream>

#include "sluice/error.hpp"

namespace soak {

namespace {

using sluice::usage_error;

constexpr std::array<std::string_view, 6> fault_names{"none", "corrupt", "drop", "reorder", "leak", "stall"};

[[noreturn]] void refuse(const std::string& flag, const std::string& value, const std::string& wanted) {
  throw usage_error(fmt::format("{} takes {}, not '{}'", flag, wanted, value));
}

/// CLI11's own conversion would take -1 for the largest number, and 010 for 8.
std::uint64_t parse_count(const std::string& flag, const std::string& text, std::uint64_t least = 0,
                          std::uint64_t most = UINT64_MAX) {
  std::uint64_t count = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (status == std::errc() && *end == '\0' && count >= least && count <= most) return count;
  refuse(flag, text, fmt::format("a whole number from {} to {}", least, most));
}

double parse_seconds(const std::string& flag, const std::string& text) {
  constexpr std::array<std::pair<std::string_view, double>, 5> units{
      {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}}};
  double number = 0;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  for (const auto& [unit, seconds] : units) {
    if (unit == end && number > 0 && number < 1e9) return number * seconds;
  }
  refuse(flag, text, "a time such as 500ms, 10s, 5m, 8h or 2d");
}

fault parse_fault(const std::string& flag, const std::string& text) {
  const auto* const found = std::ranges::find(fault_names, text);
  if (found == fault_names.end()) refuse(flag, text, "corrupt, drop, reorder, leak or stall");
  return static_cast<fault>(found - fault_names.begin());
}

void settle_device(options& chosen) {
  if (chosen.device.kind() == sluice::device_kind::automatic && chosen.schedules) {
    chosen.device = sluice::device::simulated();
  } else if (chosen.device.kind() == sluice::device_kind::automatic) {
    const sluice::gpu_list found = sluice::list_gpus();
    chosen.notice = found.gpus.empty() ? found.problem : found.gpus.front().problem;
    chosen.device = chosen.notice.empty() ? sluice::device::cuda() : sluice::device::cpu();
  }
  if (chosen.device.kind() != sluice::device_kind::cuda) return;
  std::istringstream numbers(chosen.device.name().substr(std::string_view("cuda:").size()));
  for (int index = 0; numbers >> index; numbers.ignore()) chosen.gpus.push_back(index);
}

void declare_options(CLI::App& app, options& chosen) {
  using text = const std::string&;
  const auto option = [&](text flag, const char* value_name, const char* help, auto apply) {
    const auto with_flag = [=](text value) { apply(flag, value); };
    app.add_option_function<std::string>(flag, with_flag, help)->type_name(value_name)->take_last();
  };
  option("--duration", "T", "such as 10s, 5m or 8h (10s)",
         [&](text flag, text value) { chosen.seconds = parse_seconds(flag, value); });
  option("--seed", "N", "decides the pipelines, schedules and data (random)",
         [&](text flag, text value) { chosen.seed = parse_count(flag, value); });
  option("--device", "D", "auto, cpu, simulated, cuda, cuda:1 or cuda:0,1 (auto)",
         [&](text, text value) { chosen.device = sluice::device::parse(value); });
  app.add_flag("--json", chosen.json, "prints the report as JSON")->disable_flag_override();
  option("--churn", "N", "random pipelines at once; 0 leaves only the chain (3)",
         [&](text flag, text value) { chosen.churners = parse_count(flag, value, 0, 64); });
  option("--stall-after", "T", "how long a load may make no progress (60s)",
         [&](text flag, text value) { chosen.stall_seconds = parse_seconds(flag, value); });
  option("--schedules", "N", "instead runs N tiny random pipelines, by default on the simulated device",
         [&](text flag, text value) { chosen.schedules = parse_count(flag, value, 1, INT64_MAX); });
  option("--first", "N", "the number of the first random pipeline, for replaying one (0)",
         [&](text flag, text value) { chosen.first_episode = parse_count(flag, value, 0, INT64_MAX); });
  option("--plant", "F", "plants a fault that must be caught: corrupt, drop, reorder, leak or stall",
         [&](text flag, text value) { chosen.plant = parse_fault(flag, value); });
}

}  // namespace

std::string options::command(std::uint64_t episode) const {
  const options plain;
  std::string text = fmt::format("sluice-soak --seed {} --device {}", seed, device.name());
  text += schedules ? fmt::format(" --schedules {}", *schedules - (episode - first_episode))
                    : fmt::format(" --duration {:.12g}s", seconds);
  if (episode != 0) text += fmt::format(" --first {}", episode);
  if (churners != plain.churners) text += fmt::format(" --churn {}", churners);
  if (stall_seconds != plain.stall_seconds) text += fmt::format(" --stall-after {:.12g}s", stall_seconds);
  if (plant != fault::none) text += fmt::format(" --plant {}", fault_names.at(static_cast<std::size_t>(plant)));
  return text;
}

options parse_options(int count, char** words) {
  options chosen{.seed = std::random_device()()};
  CLI::App app(
      "Runs the four-stage chain at full rate beside random short-lived pipelines, checks every result, and watches\n"
      "for growth, decay and stalls.",
      "sluice-soak");
  app.footer(
      "Exit status: 0 passed, 1 failed, 2 wrong usage, 130 or 143 after SIGINT or SIGTERM.\n"
      "Example: sluice-soak --duration 10s --seed 1");
  declare_options(app, chosen);
  try {
    app.parse(count, words);
  } catch (const CLI::CallForHelp&) {
    return {.help = app.help()};
  } catch (const CLI::ParseError& refusal) {
    throw usage_error(refusal.what());
  }
  const bool timed = app.count("--duration") != 0;
  if (chosen.schedules && (timed || chosen.churners == 0 || chosen.plant >= fault::leak)) {
    throw usage_error("--schedules cannot go with --duration, --churn 0, --plant leak or --plant stall");
  }
  settle_device(chosen);
  return chosen;
}

}  // namespace soak
