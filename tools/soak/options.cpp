#include "options.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <random>
#include <sstream>

#include "sluice/error.hpp"

namespace soak {

const char* const usage = R"(usage: sluice-soak [options]
Runs the four-stage chain at full rate beside random short-lived pipelines, checks every result, and watches for
growth, decay and stalls.

  --duration T     such as 10s, 5m or 8h (10s)
  --seed N         decides the pipelines, schedules and data (random)
  --device D       auto, cpu, simulated, cuda, cuda:1 or cuda:0,1 (auto)
  --json           prints the report as JSON
  --churn N        random pipelines at once; 0 leaves only the chain (3)
  --stall-after T  how long a load may make no progress (60s)
  --schedules N    instead runs N tiny random pipelines, by default on the simulated device
  --first N        the number of the first random pipeline, for replaying one (0)
  --plant F        plants a fault that must be caught: corrupt, drop, reorder, leak or stall

Exit status: 0 passed, 1 failed, 2 wrong usage, 130 or 143 after SIGINT or SIGTERM.
Example: sluice-soak --duration 10s --seed 1
)";

namespace {

using sluice::usage_error;

constexpr std::array<std::string_view, 6> fault_names{"none", "corrupt", "drop", "reorder", "leak", "stall"};

[[noreturn]] void refuse(const std::string& flag, const std::string& value, const std::string& wanted) {
  throw usage_error(flag + " takes " + wanted + ", not '" + value + "'");
}

std::uint64_t parse_count(const std::string& flag, const std::string& text, std::uint64_t least = 0,
                          std::uint64_t most = UINT64_MAX) {
  std::uint64_t count = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (status == std::errc() && *end == '\0' && count >= least && count <= most) return count;
  refuse(flag, text, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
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

}  // namespace

std::string options::command(std::uint64_t episode) const {
  const options plain;
  std::ostringstream text;
  text.precision(12);
  text << "sluice-soak --seed " << seed << " --device " << device.name();
  if (schedules) {
    text << " --schedules " << *schedules - (episode - first_episode);
  } else {
    text << " --duration " << seconds << "s";
  }
  if (episode != 0) text << " --first " << episode;
  if (churners != plain.churners) text << " --churn " << churners;
  if (stall_seconds != plain.stall_seconds) text << " --stall-after " << stall_seconds << "s";
  if (plant != fault::none) text << " --plant " << fault_names.at(static_cast<std::size_t>(plant));
  return text.str();
}

options parse_options(int count, char** words) {
  options chosen{.seed = std::random_device()()};
  bool timed = false;
  for (int next = 1; next < count;) {
    const std::string word = words[next++];
    const std::string flag = word.substr(0, word.find('='));
    const auto value = [&]() -> std::string {
      if (flag != word) return word.substr(flag.size() + 1);
      if (next == count) throw usage_error(flag + " needs a value");
      return words[next++];
    };
    if (word == "--help" || word == "-h") return {.help = true};
    timed |= flag == "--duration";
    if (word == "--json") {
      chosen.json = true;
    } else if (flag == "--duration") {
      chosen.seconds = parse_seconds(flag, value());
    } else if (flag == "--stall-after") {
      chosen.stall_seconds = parse_seconds(flag, value());
    } else if (flag == "--seed") {
      chosen.seed = parse_count(flag, value());
    } else if (flag == "--first") {
      chosen.first_episode = parse_count(flag, value(), 0, INT64_MAX);
    } else if (flag == "--schedules") {
      chosen.schedules = parse_count(flag, value(), 1, INT64_MAX);
    } else if (flag == "--churn") {
      chosen.churners = parse_count(flag, value(), 0, 64);
    } else if (flag == "--device") {
      chosen.device = sluice::device::parse(value());
    } else if (flag == "--plant") {
      chosen.plant = parse_fault(flag, value());
    } else {
      throw usage_error("unknown option '" + word + "'");
    }
  }
  if (chosen.schedules && (timed || chosen.churners == 0 || chosen.plant >= fault::leak)) {
    throw usage_error("--schedules cannot go with --duration, --churn 0, --plant leak or --plant stall");
  }
  settle_device(chosen);
  return chosen;
}

}  // namespace soak
