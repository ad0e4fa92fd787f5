// The report and the timeline as JSON.
#include <fmt/core.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "inspect/bars.hpp"
#include "inspect/words.hpp"
#include "sluice/inspect/diagnosis.hpp"
#include "sluice/inspect/timeline.hpp"

namespace sluice::inspect {
namespace {

using namespace detail;
using json = nlohmann::ordered_json;

constexpr int report_version = 1;

/// Bytes that are not UTF-8 become U+FFFD.
std::string dump(const json& value, int indent = -1) {
  return value.dump(indent, ' ', false, json::error_handler_t::replace);
}

json or_null(const std::optional<double>& value) { return value ? json(*value) : json(); }

json describe(const part& which) {
  return {{"kind", name_of(which.what)},
          {"name", which.name},
          {"bytes", which.bytes},
          {"seconds", which.seconds},
          {"busy_seconds", which.busy_seconds},
          {"device_seconds", which.device_seconds},
          {"issue_seconds", which.issue_seconds}};
}

json name_event(const char* of, unsigned process, unsigned thread, const std::string& name) {
  return {{"ph", "M"}, {"name", of}, {"pid", process}, {"tid", thread}, {"args", {{"name", name}}}};
}

}  // namespace

std::string detail::valid_utf8(std::string_view text) { return json::parse(dump(text)); }

std::string to_json(const report& run, link_speed link) {
  const diagnosis found = diagnose(run, link);
  json parts = json::array();
  for (const std::size_t index : parts_in_order(run)) parts.push_back(describe(run.parts[index]));
  json gaps = json::array();
  for (const extent& gap : run.gaps) gaps.push_back({{"position", gap.position}, {"count", gap.count}});
  const json all{
      {"version", report_version},
      {"device", run.device},
      {"notices", run.notices},
      {"mode", to_string(run.mode)},
      {"chunk", run.chunk},
      {"streams", run.streams},
      {"slots", run.slots},
      {"threads", run.threads},
      {"items", run.items},
      {"input_bytes", run.input_bytes},
      {"stored_bytes", run.stored_bytes},
      {"chunks", run.chunks},
      {"outputs", run.outputs},
      {"spare_bytes", run.spare_bytes},
      {"seconds", run.seconds},
      {"dropped", run.dropped},
      {"gaps", gaps},
      {"ring_depth", run.ring_depth},
      {"latency_seconds", {{"median", run.latency.median}, {"p99", run.latency.p99}, {"worst", run.latency.worst}}},
      {"timed", run.timed},
      {"parts", parts},
      {"overlap", or_null(found.overlap)},
      {"upload_share", or_null(found.upload_share)},
      {"download_share", or_null(found.download_share)},
      {"bottleneck", found.bottleneck ? describe(run.parts[*found.bottleneck]) : json()},
      {"verdict", found.verdict}};
  return dump(all, 2) + "\n";
}

std::string to_perfetto(const report& run) {
  std::string events;
  const auto add = [&](const json& event) { events += (events.empty() ? "\n" : ",\n") + dump(event); };
  const auto microseconds = [](std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; };
  const auto nanoseconds = [](double seconds) -> std::int64_t { return std::llround(seconds * 1e9); };

  // The host and each device are processes. Perfetto drops bars that overlap within a row, which rounding could cause.
  std::map<std::pair<unsigned, unsigned>, std::int64_t> row_free_at;
  for (const bar& each : bars_of(run)) {
    const unsigned process = each.on_host ? 1 : 2 + each.device;
    const unsigned thread = process * 10'000 + each.row;
    const auto [row, is_new] = row_free_at.try_emplace({process, thread}, 0);
    if (is_new) {
      add(name_event("process_name", process, thread, each.on_host ? "host" : fmt::format("device {}", each.device)));
      add(name_event("thread_name", process, thread,
                     fmt::format("{} {}", each.on_host ? "thread" : "stream", each.row)));
    }
    const std::int64_t start = std::max(nanoseconds(each.start), row->second);
    row->second = std::max(nanoseconds(each.end), start);
    const part& what = run.parts[each.part];
    json details{{"chunk", each.chunk}};
    if (is_copy(what)) details["queued_us"] = microseconds(nanoseconds(each.queued_seconds));
    add({{"ph", "X"},
         {"name", what.name},
         {"cat", name_of(what.what)},
         {"pid", process},
         {"tid", thread},
         {"ts", microseconds(start)},
         {"dur", microseconds(row->second - start)},
         {"args", details}});
  }
  return R"({"displayTimeUnit":"ns","traceEvents":[)" + events + "\n]}\n";
}

}  // namespace sluice::inspect
