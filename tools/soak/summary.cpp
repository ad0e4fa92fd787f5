#include "summary.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "support/text.hpp"

namespace soak {
namespace {

using json = nlohmann::ordered_json;

/// A value once the warm-up was over, and at the end.
template <class T>
std::pair<T, T> warm_and_last(const std::vector<T>& samples) {
  return samples.empty() ? std::pair<T, T>() : std::pair(samples[samples.size() / 4], samples.back());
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
           {"restarts", book.restarts.load()},
           {"summaries", book.summaries.load()},
           {"probes", book.probes.load()},
           {"gaps", book.gaps.load()},
           {"datagrams", book.datagrams.load()},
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
  std::string text = fmt::format("{} after {:.1f} s on {}, seed {}\n", result_of(ended), ended.seconds,
                                 ended.chosen.device.name(), ended.chosen.seed);
  if (!ended.chosen.schedules) {
    text += fmt::format("chain: {:.1f} GB of inputs and results, {:.1f} GB/s\n", gigabytes(ended),
                        gigabytes(ended) / ended.seconds);
  }
  text += fmt::format("churn: {} pipelines, {} runs, {} of them cut short on purpose, {} restarts\n",
                      book.episodes.load(), book.runs.load(), book.runs_cut_short.load(), book.restarts.load());
  text += fmt::format("checked: {} elements, {} summaries, {} gaps, {} datagrams\n", book.checked_elements.load(),
                      book.summaries.load(), book.gaps.load(), book.datagrams.load());
  const auto row = [&](const std::string& name, double warm, double last, double unit) {
    text += fmt::format("  {:<22}{:12.1f}{:12.1f}\n", name, warm / unit, last / unit);
  };
  if (ended.rounds.size() < fewest_samples) {
    text += "too short to judge growth and decay\n";
  } else {
    text +=
        fmt::format("{:<24}{:>12}{:>12}\n", sluice::counted(ended.rounds.size(), "sample"), "when warm", "at the end");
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
    text += fmt::format("{}: {}\nreplay: {}\n", failed->kind, failed->message, replay(ended, *failed));
  }
  return text;
}

}  // namespace

std::string status_line(const summary& so_far) {
  std::string text = fmt::format("{:.1f} s  ", so_far.seconds);
  if (!so_far.chosen.schedules) {
    text += fmt::format("{:.1f} GB at {:.1f} GB/s  ", gigabytes(so_far), gigabytes(so_far) / so_far.seconds);
  }
  text += fmt::format("{} pipelines", so_far.book.episodes.load());
  if (!so_far.rounds.empty()) text += fmt::format("  {:.1f} MB resident", so_far.gauges.front().samples.back() / 1e6);
  return text;
}

std::string final_report(const summary& ended) { return ended.chosen.json ? as_json(ended) : as_text(ended); }

}  // namespace soak
