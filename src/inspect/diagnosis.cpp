#include "sluice/inspect/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "inspect/words.hpp"

namespace sluice::inspect {
namespace {

using namespace detail;

constexpr double saturated = 0.7;  // A part that is this loaded sets the pace.
constexpr double dominant = 0.85;  // Overlap could gain little beside a part that is this loaded.
constexpr double idle = 0.5;       // All parts together were busy for less of the run than this.
constexpr double near_link_speed = 0.8;
constexpr double short_chunk_seconds = 50e-6;  // Issuing a chunk takes a good part of this.

class doctor {
 public:
  doctor(const report& run, link_speed link) : run_(run), link_(link) {
    for (const part& each : run.parts) {
      all_busy_ += busy(each);
      most_busy_ = std::max(most_busy_, busy(each));
      if (is_on_threads(each)) threads_busy_ += ratio(each.seconds, run.seconds * run.threads);
    }
  }

  [[nodiscard]] diagnosis diagnose() const {
    diagnosis found{.overlap = overlap()};
    for (const part& each : run_.parts) {
      if (each.what == part::kind::upload) found.upload_share = link_share(each);
      if (each.what == part::kind::download) found.download_share = link_share(each);
    }
    const auto top = std::ranges::max_element(run_.parts, {}, [&](const part& each) { return rank(each); });
    if (run_.chunks == 0 || top == run_.parts.end()) {
      found.verdict = "No chunk has been delivered, so there is nothing to judge.";
    } else if (const std::string cause = why_serial(); !cause.empty() && load(*top) < dominant) {
      found.verdict = fmt::format("The parts ran one after another, because {}.", cause);
    } else if (load(*top) >= saturated) {
      found.bottleneck = top - run_.parts.begin();
      found.verdict = fmt::format("{} sets the pace, {}; {}.", title_of(*top), evidence(*top), advice(*top));
      found.verdict[0] = static_cast<char>(std::toupper(found.verdict[0]));
    } else {
      found.verdict = why_nothing_is_busy(*top);
    }
    return found;
  }

 private:
  [[nodiscard]] bool on_cpu() const { return run_.device == "cpu"; }
  [[nodiscard]] double busy(const part& which) const { return std::min(1.0, ratio(which.busy_seconds, run_.seconds)); }

  [[nodiscard]] bool is_on_threads(const part& which) const {
    return which.what == part::kind::stage ? on_cpu() : !is_copy(which);
  }
  /// Whether it was at several chunks at once. A copy only seems so, while it queues.
  [[nodiscard]] static bool is_parallel(const part& which) {
    return !is_copy(which) && which.seconds > 1.05 * which.busy_seconds;
  }

  /// How near a part came to the most it could do. One that several threads share is seldom idle on all of them,
  /// so it is judged by the threads instead, whose whole load goes to the part that takes most of their time.
  [[nodiscard]] double load(const part& which) const {
    if (!is_on_threads(which)) return busy(which);
    const bool takes_most = std::ranges::none_of(
        run_.parts, [&](const part& other) { return is_on_threads(other) && other.seconds > which.seconds; });
    return std::max(is_parallel(which) ? 0 : busy(which), takes_most ? std::min(1.0, threads_busy_) : 0);
  }

  /// Settles near ties. A part that ran beside itself may have had room for more, and the direction with fewer
  /// bytes may only have queued behind the other.
  [[nodiscard]] double rank(const part& which) const {
    const bool lesser_copy = is_copy(which) && std::ranges::any_of(run_.parts, [&](const part& other) {
                               return is_copy(other) && other.bytes > which.bytes;
                             });
    return load(which) * (lesser_copy || (is_parallel(which) && !is_on_threads(which)) ? 0.9 : 1);
  }

  [[nodiscard]] std::optional<double> overlap() const {
    const double could_hide = all_busy_ - most_busy_;
    if (!run_.timed || all_busy_ < idle || could_hide < 0.05) return std::nullopt;
    return std::clamp((all_busy_ - 1) / could_hide, 0.0, 1.0);
  }

  [[nodiscard]] std::optional<double> link_share(const part& copy) const {
    const double speed = copy.what == part::kind::upload ? link_.up : link_.down;
    if (!(speed > 0) || on_cpu()) return std::nullopt;
    return ratio(static_cast<double>(copy.bytes), run_.seconds) / speed;
  }

  [[nodiscard]] std::string why_serial() const {
    if (on_cpu() || overlap().value_or(1) > 0.25) return {};
    if (run_.chunks < 3)
      return fmt::format("the input made only {}; try a smaller chunk", counted(run_.chunks, "chunk"));
    if (run_.slots == 1) return "the ring has one slot; try more slots, a smaller chunk or more pinned memory";
    if (run_.streams == 1) return "they share one stream; try 3 or more streams";
    return {};
  }

  [[nodiscard]] std::string evidence(const part& top) const {
    std::string time = fmt::format("busy for {} of the run", percent(busy(top)));
    if (const auto share = is_copy(top) ? link_share(top) : std::nullopt) {
      return fmt::format("{} at {} of the link's speed", time, percent(*share));
    }
    if (!is_on_threads(top) || !is_parallel(top)) return time;
    return fmt::format("taking {} of the time of {}", percent(ratio(top.seconds, run_.seconds * run_.threads)),
                       counted(run_.threads, "thread"));
  }

  [[nodiscard]] std::string advice(const part& top) const {
    const bool parallel = is_parallel(top);
    switch (top.what) {
      case part::kind::source:
        return parallel ? "try more threads, or faster storage"
                        : "unless it is waiting for live data, try a faster one, or one with random access";
      case part::kind::staging: return "try pinned arrays, which need no staging, or more threads";
      case part::kind::sink:
        return parallel ? "try more threads, or faster storage"
                        : "try a faster one, or one with random access, or deliver less";
      case part::kind::stage:
        if (on_cpu()) return "try a GPU, or make it cheaper";
        if (run_.mode == mode::mapped) return "it reaches across the link in mode mapped, so try mode streams";
        return "make it cheaper, or if it runs on the host, let it run in parallel or move it to the device";
      case part::kind::upload:
      case part::kind::download: break;
    }
    const std::string fewer_bytes = top.what == part::kind::upload
                                        ? "send narrower samples, or keep the data on the device"
                                        : "reduce or narrow the results on the device";
    const std::optional<double> share = link_share(top);
    if (!share) return "try a larger chunk, or " + fewer_bytes;
    return *share >= near_link_speed ? "only fewer bytes will help: " + fewer_bytes
                                     : "try a larger chunk, and see that nothing else is using the link";
  }

  [[nodiscard]] std::string why_nothing_is_busy(const part& top) const {
    const double chunk_seconds = run_.seconds / static_cast<double>(run_.chunks);
    if (chunk_seconds < short_chunk_seconds) {
      return fmt::format("A chunk lasts only {}, so the cost of issuing it weighs most; try a larger chunk.",
                         with_si_prefix(chunk_seconds, "s"));
    }
    if (!run_.timed) {
      return "The source, staging and sink do not set the pace; to judge copies and stages, run with timing.";
    }
    if (all_busy_ < idle) {
      return fmt::format(
          "The pipeline was idle for at least {} of the run, waiting for input or for its results to be taken; it has "
          "room for more.",
          percent(1 - all_busy_));
    }
    return fmt::format(
        "No part is always busy ({} comes nearest, at {}), so they wait for each other; try more {}, or another chunk "
        "size.",
        title_of(top), percent(load(top)), on_cpu() ? "threads" : "streams and threads");
  }

  const report& run_;
  link_speed link_;
  double all_busy_ = 0;  // These three are shares of the run's time.
  double most_busy_ = 0;
  double threads_busy_ = 0;
};

}  // namespace

diagnosis diagnose(const report& run, link_speed link) { return doctor(run, link).diagnose(); }

}  // namespace sluice::inspect
