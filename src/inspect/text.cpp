#include <fmt/core.h>

#include "inspect/words.hpp"
#include "sluice/inspect/diagnosis.hpp"
#include "support/printable.hpp"

namespace sluice::inspect {
namespace {

using namespace detail;

std::string heading(const report& run) {
  std::string text =
      fmt::format("{}, mode {}, chunk {}, {}, {}, {}\n", printable(run.device), to_string(run.mode), run.chunk,
                  counted(run.streams, "stream"), counted(run.slots, "slot"), counted(run.threads, "thread"));
  for (const std::string& notice : run.notices) text += printable(notice) + "\n";
  text += fmt::format("{} in {} and {}: {} of input", counted(run.items, "item"), counted(run.chunks, "chunk"),
                      with_si_prefix(run.seconds, "s"),
                      with_si_prefix(ratio(static_cast<double>(run.input_bytes), run.seconds), "B/s"));
  if (run.stored_bytes != 0 && run.stored_bytes != run.input_bytes) {
    text += ", stored as " + with_si_prefix(ratio(static_cast<double>(run.stored_bytes), run.seconds), "B/s");
  }
  return text + "\n";
}

std::string parts_table(const report& run) {
  std::vector<std::vector<std::string>> rows{{"bytes", "busy", "of run", "while busy", "part"}};
  for (const std::size_t index : parts_in_order(run)) {
    const part& each = run.parts[index];
    const auto bytes = static_cast<double>(each.bytes);
    const auto if_timed = [&](const std::string& cell) { return each.busy_seconds > 0 ? cell : "-"; };
    rows.push_back({with_si_prefix(bytes, "B"), if_timed(with_si_prefix(each.busy_seconds, "s")),
                    if_timed(percent(ratio(each.busy_seconds, run.seconds))),
                    if_timed(with_si_prefix(ratio(bytes, each.busy_seconds), "B/s")),
                    each.what == part::kind::stage ? title_of(each) : name_of(each.what)});
    if (ratio(each.issue_seconds, run.seconds) < 0.1) continue;
    rows.back().back() +=
        fmt::format(" ({} in its calls, {} on the device)", percent(ratio(each.issue_seconds, run.seconds)),
                    percent(ratio(each.device_seconds, run.seconds)));
  }
  return rows.size() > 1 ? table(rows) : "";
}

}  // namespace

std::string to_text(const report& run, link_speed link) {
  const diagnosis found = diagnose(run, link);
  std::string text = heading(run) + parts_table(run);
  if (found.overlap) {
    text += fmt::format("overlap: {} of what could hide behind the busiest part\n", percent(*found.overlap));
  }
  if (found.upload_share && found.download_share) {
    text +=
        fmt::format("link: {} of {} up, {} of {} down\n", percent(*found.upload_share), with_si_prefix(link.up, "B/s"),
                    percent(*found.download_share), with_si_prefix(link.down, "B/s"));
  }
  if (run.latency.worst > 0) {
    text += fmt::format("latency: median {}, 99% {}, worst {}\n", with_si_prefix(run.latency.median, "s"),
                        with_si_prefix(run.latency.p99, "s"), with_si_prefix(run.latency.worst, "s"));
  }
  if (run.dropped != 0) text += fmt::format("dropped: {}\n", counted(run.dropped, "item"));
  if (run.spare_bytes != 0) {
    text += fmt::format("left over: {} that made no whole item\n", counted(run.spare_bytes, "byte"));
  }
  return text + found.verdict + "\n";
}

}  // namespace sluice::inspect
