// The parts of a histogram that need no types. A GPU counts straight into the state, in phase 1. The CPU counts into
// scratch memory in phase 0, so that chunks are counted side by side, unless clearing and adding that would cost more.
#include "sluice/flow/histogram.hpp"

#include <fmt/core.h>

namespace sluice::detail {
namespace {

constexpr std::size_t most_bins = std::size_t{1} << 26U;
constexpr std::size_t most_counters = (std::size_t{1} << 31U) - 1;

void add_counts(std::uint64_t* to, const std::uint64_t* more, std::size_t counters) {
  for (std::size_t each = 0; each < counters; ++each) to[each] += more[each];
}

bool counts_apart(const binning& bins, std::size_t values) { return values >= bins.counters(); }

void count_into(std::uint64_t* counters, const binning& given, std::size_t size, const std::stop_token& stop,
                const std::function<void(std::size_t, std::size_t, double*)>& read) {
  constexpr std::size_t block = cpu_fold_tuning::block_bytes / sizeof(double);
  vectorised([&] {
    const binning bins = given;  // A copy, so that the compiler knows that no store changes it.
    double values[block];
    std::int32_t found[block];
    for (std::size_t first = 0; first < size && !stop.stop_requested(); first += block) {
      const std::size_t count = std::min(block, size - first);
      read(first, count, values);
      for (std::size_t at = 0; at < count; ++at) found[at] = bins.bin_of(values[at]);
      for (std::size_t at = 0; at < count; ++at) {
        if (found[at] >= 0) ++counters[(bins.has_channels() ? bins.first_counter(first + at) : 0) + found[at]];
      }
    }
  });
}

}  // namespace

binning::binning(const shape& form, std::size_t bins, double low, double high, int digits)
    : low_(low),
      first_edge_(low),
      last_edge_(high),
      step_((high - low) / static_cast<double>(bins)),
      scale_(static_cast<double>(bins) / (high - low)),
      bins_(static_cast<std::int32_t>(bins)),
      counters_(static_cast<std::uint32_t>(form.channels * bins)),
      width_(form.width()),
      length_(form.length) {
  if (bins == 0 || bins > most_bins || !(low < high) || !std::isfinite(high - low) || !std::isfinite(scale_)) {
    throw usage_error(
        fmt::format("a histogram needs 1 to 2^26 bins over a finite range that is not empty, not {} from {} to {}",
                    bins, low, high));
  }
  if (form.channels * bins > most_counters) {
    throw usage_error(
        fmt::format("a histogram of {} bins for each of {} channels is too large; the most is 2^31 - 1 in all", bins,
                    form.channels));
  }
  const double largest = std::max(std::abs(low), std::abs(high));
  const bool tells_bins_apart = step_ > std::ldexp(largest, 1 - digits);  // `bin_of` corrects its guess by one at most.
  const bool rounds = digits != DBL_MANT_DIG && largest <= FLT_MAX && tells_bins_apart;
  clear_of_edges_ = 0.5 - std::ldexp(largest, rounds ? 1 - digits : 6 - DBL_MANT_DIG) * scale_;
  if (!rounds) return;
  splitter_ = std::ldexp(1, DBL_MANT_DIG - digits) + 1;
  first_edge_ = rounded(low);
  last_edge_ = rounded(high);
}

stage histogram_stage(const binning& bins, const shape& form) {
  const std::size_t counters = bins.counters();
  const auto merge = [counters](void* earlier, const void* later) {
    add_counts(static_cast<std::uint64_t*>(earlier), static_cast<const std::uint64_t*>(later), counters);
  };
  const auto scratch_bytes = [bins, form](std::size_t items, bool on_gpu) {
    return !on_gpu && counts_apart(bins, items * form.width()) ? bins.counters() * sizeof(std::uint64_t) : 0;
  };
  return {.name = "histogram",
          .outputs = {port_for<std::uint64_t>({form.channels, counters / form.channels})},
          .yield = yield::summary,
          .phases = 2,
          .state_phase = 1,
          .state = std::vector<std::byte>(counters * sizeof(std::uint64_t)),
          .split = splits::by_merging{merge},
          .scratch_bytes = scratch_bytes,
          .launches = {.takes_records = true}};
}

void histogram_on_cpu(const binning& bins, std::size_t values, const call& arguments,
                      const std::function<void(std::size_t, std::size_t, double*)>& read) {
  auto* const own = static_cast<std::uint64_t*>(arguments.scratch);
  auto* const state = static_cast<std::uint64_t*>(arguments.state);
  if (arguments.phase == 0) {
    if (!counts_apart(bins, values)) return;
    std::fill_n(own, bins.counters(), 0);
    return count_into(own, bins, values, arguments.stop, read);
  }
  counts_apart(bins, values) ? add_counts(state, own, bins.counters())
                             : count_into(state, bins, values, arguments.stop, read);
  if (arguments.out.known.count != 0) {
    std::copy_n(state, bins.counters(), static_cast<std::uint64_t*>(arguments.buffers.back()));
  }
}

}  // namespace sluice::detail
