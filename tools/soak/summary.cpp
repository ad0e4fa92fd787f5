#include "summary.hpp"

#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>

namespace soak {
namespace {

using json = nlohmann::ordered_json;

/// A value once the warm-up was over, and at the end.
template <class T>
std::pair<T, T> warm_and_last(const std::vector<T>& samples) {
  return samples.empty() ? std::pair<T, T>() : std::pair(samples[samples.size() / 4], samples.back());
}

std::ostringstream writer() {
  std::ostringstream text;
  text << std::fixed << std::setprecision(1);
  return text;
}

double gigabytes(const summary& of) { return static_cast<double>(of.book.chain_bytes) / 1e9; }

std::string result_of(const summary& ended) {
  return ended.book.first_failure() ? "failed" : ended.interrupted ? "interrupted" : "passed";
}

std::string replay(const summary& ended, const failure& failed) {
  return ended.chosen.command(failed.episode.value_or(ended.chosen.first_episode));
}

std::string as_json(const summary& ended) {
  const ledger& book = ended.book;
  json all{{"version", 1},
           {"result", result_of(ended)},
           {"device", ended.chosen.device.name()},
           {"seed", ended.chosen.seed},
           {"seconds", ended.seconds},
           {"chain_bytes", book.chain_bytes.load()},
           {"checked_elements", book.checked_elements.load()},
           {"episodes", book.episodes.load()},
           {"runs", book.runs.load()},
           {"runs_cut_short", book.runs_cut_short.load()},
           {"probes", book.probes.load()},
           {"samples", ended.rounds.size()},
           {"gauges", json::object()},
           {"failure", nullptr}};
  const auto add = [&](const std::string& name, double warm, double last) {
    all["gauges"][name] = {{"warm", warm}, {"last", last}};
  };
  for (const gauge& each : ended.gauges) {
    const auto [warm, last] = warm_and_last(each.samples);
    add(each.name, warm, last);
    all["gauges"][each.name]["samples"] = each.samples;
  }
  const auto [warm, last] = warm_and_last(ended.rounds);
  add("best_bytes_per_second", warm.chain_bytes_per_second, last.chain_bytes_per_second);
  add("best_latency_seconds", warm.latency_seconds, last.latency_seconds);
  if (const std::optional<failure> failed = book.first_failure()) {
    all["failure"] = {{"kind", failed->kind}, {"message", failed->message}, {"replay", replay(ended, *failed)}};
  }
  return all.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

std::string as_text(const summary& ended) {
  const ledger& book = ended.book;
  std::ostringstream text = writer();
  text << result_of(ended) << " after " << ended.seconds << " s on " << ended.chosen.device.name() << ", seed "
       << ended.chosen.seed << "\n";
  if (!ended.chosen.schedules) {
    text << "chain: " << gigabytes(ended) << " GB of inputs and results, " << gigabytes(ended) / ended.seconds
         << " GB/s\n";
  }
  text << "churn: " << book.episodes << " pipelines, " << book.runs << " runs, " << book.runs_cut_short
       << " of them cut short on purpose\n"
       << "checked: " << book.checked_elements << " elements\n";
  const auto row = [&](const std::string& name, double warm, double last, double unit) {
    text << "  " << std::left << std::setw(22) << name << std::right << std::setw(12) << warm / unit << std::setw(12)
         << last / unit << "\n";
  };
  if (ended.rounds.size() < fewest_samples) {
    text << "too short to judge growth and decay\n";
  } else {
    text << std::left << std::setw(24) << std::to_string(ended.rounds.size()) + " samples" << std::right
         << std::setw(12) << "when warm" << std::setw(12) << "at the end" << "\n";
    for (const gauge& each : ended.gauges) {
      const auto [warm, last] = warm_and_last(each.samples);
      const std::size_t unit = each.name.find("_bytes");
      const bool bytes = unit != std::string::npos;
      row(each.name.substr(0, unit) + (bytes ? " MB" : ""), warm, last, bytes ? 1e6 : 1);
    }
    if (const auto [warm, last] = warm_and_last(ended.rounds); !ended.chosen.schedules) {
      row("best throughput GB/s", warm.chain_bytes_per_second, last.chain_bytes_per_second, 1e9);
      row("best latency us", warm.latency_seconds, last.latency_seconds, 1e-6);
    }
  }
  if (const std::optional<failure> failed = book.first_failure()) {
    text << failed->kind << ": " << failed->message << "\nreplay: " << replay(ended, *failed) << "\n";
  }
  return text.str();
}

}  // namespace

std::string status_line(const summary& so_far) {
  std::ostringstream text = writer();
  text << so_far.seconds << " s  ";
  if (!so_far.chosen.schedules)
    text << gigabytes(so_far) << " GB at " << gigabytes(so_far) / so_far.seconds << " GB/s  ";
  text << so_far.book.episodes << " pipelines";
  if (!so_far.rounds.empty()) text << "  " << so_far.gauges.front().samples.back() / 1e6 << " MB resident";
  return text.str();
}

std::string final_report(const summary& ended) { return ended.chosen.json ? as_json(ended) : as_text(ended); }

}  // namespace soak
