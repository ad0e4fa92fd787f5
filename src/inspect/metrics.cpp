#include "sluice/inspect/metrics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "inspect/words.hpp"
#include "sluice/error.hpp"
#include "support/printable.hpp"

namespace sluice::inspect {
namespace {

using namespace detail;

constexpr std::array own_labels{"device", "mode", "output", "part", "kind", "name"};

void check_label_name(const std::string& name) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  const auto is_allowed = [&](char letter) {
    return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
  };
  if (name.empty() || is_digit(name[0]) || name.starts_with("__") || !std::ranges::all_of(name, is_allowed)) {
    throw usage_error(fmt::format(
        "'{}' cannot name a label: use letters, digits and _, and start with neither a digit nor __", printable(name)));
  }
  if (std::ranges::count(own_labels, name) != 0) {
    throw usage_error(fmt::format("the metrics have a label '{}' of their own; choose another name", name));
  }
}

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : valid_utf8(value)) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

class exposition {
 public:
  explicit exposition(const std::map<std::string, std::string>& labels) {
    for (const auto& [name, value] : labels) {
      check_label_name(name);
      common_ += (common_.empty() ? "" : ",") + label(name, value);
    }
  }

  /// Starts a metric. Its name says whether it is a counter.
  exposition& begin(std::string_view name, std::string_view help) {
    name_ = fmt::format("sluice_{}", name);
    text +=
        fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }

  template <class Number>
  void add(Number value, const std::string& own = "") {
    const std::string all = common_ + (common_.empty() || own.empty() ? "" : ",") + own;
    text += fmt::format("{}{} {}\n", name_, all.empty() ? "" : "{" + all + "}", value);
  }

  std::string text;

 private:
  std::string common_;
  std::string name_;
};

}  // namespace

std::string to_prometheus(const report& run, const std::map<std::string, std::string>& labels) {
  exposition out(labels);
  out.begin("run_info", "Where and how the run works.");
  if (!run.device.empty()) out.add(1, label("device", run.device) + "," + label("mode", to_string(run.mode)));
  out.begin("run_seconds_total", "Time since the run began.").add(run.seconds);
  out.begin("input_items_total", "Input items whose results were delivered.").add(run.items);
  out.begin("input_bytes_total", "The bytes of those items.").add(run.input_bytes);
  out.begin("chunks_total", "Chunks or messages that were delivered.").add(run.chunks);
  out.begin("dropped_items_total", "Input items that were dropped or skipped.").add(run.dropped);
  out.begin("output_items_total", "Items of each output.");
  for (std::size_t index = 0; index < run.outputs.size(); ++index) {
    out.add(run.outputs[index], label("output", std::to_string(index)));
  }
  out.begin("slots", "Chunks that can be under way at once, on each device.").add(run.slots);
  out.begin("slots_in_use", "Chunks that are under way.").add(run.ring_depth);
  out.begin("latency_median_seconds", "From a chunk's first item to its result.").add(run.latency.median);
  out.begin("latency_p99_seconds", "The same at the 99th percentile.").add(run.latency.p99);
  out.begin("latency_worst_seconds", "The same at its longest.").add(run.latency.worst);

  const auto add_parts = [&](auto part::* counter) {
    for (const std::size_t index : parts_in_order(run)) {
      const part& each = run.parts[index];
      out.add(each.*counter,
              fmt::format("part=\"{}\",{},{}", index, label("kind", name_of(each.what)), label("name", each.name)));
    }
  };
  out.begin("part_bytes_total", "Bytes through each part of the run.");
  add_parts(&part::bytes);
  out.begin("part_seconds_total", "Each part's time, added up over threads or streams.");
  add_parts(&part::seconds);
  out.begin("part_busy_seconds_total", "For how long at least one of them was at it.");
  add_parts(&part::busy_seconds);
  return std::move(out.text);
}

}  // namespace sluice::inspect
