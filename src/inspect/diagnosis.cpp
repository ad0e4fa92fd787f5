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

/// What a part can run out of. All but the first are shared with other parts.
enum class resource : std::uint8_t { own_time, threads, device, issuing_thread };

struct suspect {
  const part* which = nullptr;
  resource uses = resource::own_time;
  double share = 0;   ///< The part's own use of it.
  double load = 0;    ///< The use by all parts.
  double weight = 1;  ///< Settles near ties. It is lower where the time may have been spent waiting.
};

class doctor {
 public:
  doctor(const report& run, link_speed link) : run_(run), link_(link) {
    double stages = 0;  // Those on a device cannot hide behind each other.
    for (const part& each : run.parts) {
      all_busy_ += is_on_device(each) ? 0 : busy(each);
      if (is_on_device(each)) stages = std::min(1.0, stages + busy(each));
      most_busy_ = std::max({most_busy_, busy(each), stages});
    }
    all_busy_ += stages;
  }

  [[nodiscard]] diagnosis diagnose() const {
    diagnosis found{.overlap = overlap()};
    for (const part& each : run_.parts) {
      if (each.what == part::kind::upload) found.upload_share = link_share(each);
      if (each.what == part::kind::download) found.download_share = link_share(each);
    }
    if (run_.chunks == 0 || run_.parts.empty()) {
      found.verdict = "No chunk has been delivered, so there is nothing to judge.";
      return found;
    }
    const suspect top = std::ranges::max(suspects(), {}, [](const suspect& each) { return each.load * each.weight; });
    if (const std::string cause = why_serial(); !cause.empty() && top.load < dominant) {
      found.verdict = fmt::format("The parts ran one after another, because {}.", cause);
    } else if (top.load >= saturated) {
      found.bottleneck = top.which - run_.parts.data();
      found.verdict = fmt::format("{} sets the pace, {}; {}.", title_of(*top.which), evidence(top), advice(top));
      found.verdict[0] = static_cast<char>(std::toupper(found.verdict[0]));
    } else {
      found.verdict = why_nothing_is_busy(top);
    }
    return found;
  }

 private:
  [[nodiscard]] bool on_cpu() const { return run_.device == "cpu"; }
  [[nodiscard]] double busy(const part& which) const { return std::min(1.0, ratio(which.busy_seconds, run_.seconds)); }

  [[nodiscard]] bool is_on_threads(const part& which) const {
    return which.what == part::kind::stage ? on_cpu() : !is_copy(which);
  }
  [[nodiscard]] static bool is_on_device(const part& which) { return which.device_seconds > 0; }
  /// Whether several threads were at it at once.
  [[nodiscard]] static bool is_parallel(const part& which) { return which.seconds > 1.05 * which.busy_seconds; }

  /// A copy's time may include a wait behind kernels, or behind the direction with more bytes.
  [[nodiscard]] double weight_of_copy(const part& copy) const {
    if (link_share(copy) >= near_link_speed) return 1.1;
    const auto is_larger = [&](const part& other) { return is_copy(other) && other.bytes > copy.bytes; };
    return std::ranges::any_of(run_.parts, is_larger) ? 0.85 : 0.95;
  }

  /// The whole load of what is shared goes to the part that takes most of it.
  template <class Seconds>
  [[nodiscard]] suspect main_user(resource shared, double weight, const Seconds& seconds_of) const {
    const part& most = *std::ranges::max_element(run_.parts, {}, seconds_of);
    double all = 0;
    for (const part& each : run_.parts) all += seconds_of(each);
    const auto of_run = [&](double seconds) { return std::min(1.0, ratio(seconds, run_.seconds)); };
    return {&most, shared, of_run(seconds_of(most)), of_run(all), weight};
  }

  [[nodiscard]] std::vector<suspect> suspects() const {
    std::vector<suspect> all;
    for (const part& each : run_.parts) {
      // One that several threads share is seldom idle on all of them, so only their load counts.
      if (is_on_device(each) || (is_on_threads(each) && is_parallel(each))) continue;
      const double weight = is_copy(each) ? weight_of_copy(each) : is_parallel(each) ? 0.9 : 1;
      all.push_back({&each, resource::own_time, busy(each), busy(each), weight});
    }
    all.push_back(main_user(resource::threads, 1, [&](const part& each) {
      return is_on_threads(each) ? ratio(each.seconds, run_.threads) : 0;
    }));
    // A call may be waiting for the device. Or the device may be waiting for the call, between the stage's two events.
    const suspect calls =
        main_user(resource::issuing_thread, 0.85, [](const part& each) { return each.issue_seconds; });
    all.push_back(calls);
    all.push_back(main_user(resource::device, 1, [&](const part& each) {
      return std::max(0.0, each.device_seconds - (calls.load >= saturated ? each.issue_seconds : 0));
    }));
    return all;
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

  [[nodiscard]] std::string evidence(const suspect& top) const {
    const part& which = *top.which;
    std::string text = fmt::format("busy for {} of the run", percent(busy(which)));
    if (const auto share = is_copy(which) ? link_share(which) : std::nullopt) {
      text += fmt::format(" at {} of the link's speed", percent(*share));
    } else if (top.uses == resource::threads && is_parallel(which)) {
      text = fmt::format("taking {} of the time of {}", percent(top.share), counted(run_.threads, "thread"));
    } else if (top.uses == resource::device) {
      text = fmt::format("keeping the device busy for {} of the run", percent(top.share));
    } else if (top.uses == resource::issuing_thread) {
      text = fmt::format("holding up the thread that issues chunks for {} of the run", percent(top.share));
    }
    if (top.load - top.share < 0.05) return text;
    return fmt::format("{} ({} with the other {})", text, percent(top.load),
                       top.uses == resource::threads ? "parts" : "stages");
  }

  [[nodiscard]] std::string advice(const suspect& blamed) const {
    const part& top = *blamed.which;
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
        if (blamed.uses == resource::issuing_thread) {
          return "try a larger chunk, or make its host code cheaper and see that it does not wait for the device";
        }
        if (run_.mode == mode::mapped) return "it reaches across the link in mode mapped, so try mode streams";
        if (blamed.uses == resource::device) return "make it cheaper, or use more devices";
        return "make it cheaper, let it run in parallel, or move it to the device";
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

  [[nodiscard]] std::string why_nothing_is_busy(const suspect& top) const {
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
        title_of(*top.which), percent(top.load), on_cpu() ? "threads" : "streams and threads");
  }

  const report& run_;
  link_speed link_;
  double all_busy_ = 0;  // These two are shares of the run's time.
  double most_busy_ = 0;
};

}  // namespace

diagnosis diagnose(const report& run, link_speed link) { return doctor(run, link).diagnose(); }

}  // namespace sluice::inspect
