// A histogram's launcher. A GPU counts straight into the state, in phase 1. The CPU counts into
// scratch memory in phase 0, so that chunks are counted side by side, unless clearing and adding that would cost more.
#include <fmt/core.h>

#include <algorithm>
#include <cfloat>

#include "device/move.hpp"
#include "sluice/detail/launchers.hpp"
#include "sluice/flow/signal.hpp"
#include "sluice/kernels/binning.hpp"
#include "stages/host_room.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t most_bins = std::size_t{1} << 26U;
constexpr std::size_t most_counters = (std::size_t{1} << 31U) - 1;

void add_counts(std::uint64_t* to, const std::uint64_t* more, std::size_t counters) {
  for (std::size_t each = 0; each < counters; ++each) to[each] += more[each];
}

bool counts_apart(const binning& bins, std::size_t values) { return values >= bins.counters(); }

void count_into(std::uint64_t* counters, const binning& given, const bound_input& from,
                const histogram_options& options, const call& arguments) {
  constexpr std::size_t block = cpu_fold_tuning::block_bytes / sizeof(double);
  for_each_present_block(from, arguments, block, [&](const void* stored, std::size_t first, std::size_t count) {
    vectorised([&] {
      const binning bins = given;  // A copy, so that the compiler knows that no store changes it.
      double values[block];
      std::int32_t found[block];
      options.widen(stored, count, values);
      for (std::size_t at = 0; at < count; ++at) found[at] = bins.bin_of(values[at]);
      for (std::size_t at = 0; at < count; ++at) {
        if (found[at] >= 0) ++counters[(bins.has_channels() ? bins.first_counter(first + at) : 0) + found[at]];
      }
    });
  });
}

void histogram_on_cpu(const binning& bins, const bound_input& from, const histogram_options& options,
                      const call& arguments) {
  auto* const own = static_cast<std::uint64_t*>(arguments.scratch);
  auto* const state = static_cast<std::uint64_t*>(arguments.state);
  const bool apart = counts_apart(bins, from.size(arguments));
  if (arguments.phase == 0) {
    if (!apart) return;
    std::fill_n(own, bins.counters(), 0);
    return count_into(own, bins, from, options, arguments);
  }
  apart ? add_counts(state, own, bins.counters()) : count_into(state, bins, from, options, arguments);
  if (arguments.out.known.count != 0) {
    std::copy_n(state, bins.counters(), static_cast<std::uint64_t*>(arguments.buffers.back()));
  }
}

void histogram_on_gpu(const binning& bins, const bound_input& from, const kernel_set& kernels, const call& arguments) {
  using namespace gpu_fold_tuning;
  const unsigned shared = bins.counters() <= most_shared_counters ? bins.counters() : 0;
  const std::size_t per_block =
      std::max(std::size_t{histogram_threads} * histogram_batch, shared * values_per_shared_counter);
  const unsigned blocks = std::min<unsigned>(blocks_for(from.most_values(arguments), per_block), most_histogram_blocks);
  kernel_parameter reader;
  kernels.launch(arguments, 0, {blocks, histogram_threads, (shared + 1) * sizeof(unsigned)},
                 {from.append_reader(arguments, reader).data(), &bins, &shared, &arguments.state, &arguments.absent});
  if (arguments.out.known.count == 0) return;
  const counted_move result{.to = static_cast<std::byte*>(arguments.buffers.back()),
                            .from = static_cast<const std::byte*>(arguments.state),
                            .fixed_bytes = arguments.state_bytes};
  move_on_gpu({&result, 1}, arguments.stream);
}

}  // namespace

binning::binning(std::size_t channels, std::size_t length, std::size_t bins, double low, double high, int digits)
    : low_(low),
      first_edge_(low),
      last_edge_(high),
      step_((high - low) / static_cast<double>(bins)),
      scale_(static_cast<double>(bins) / (high - low)),
      bins_(static_cast<std::int32_t>(bins)),
      counters_(static_cast<std::uint32_t>(channels * bins)),
      width_(channels * length),
      length_(length) {
  if (bins == 0 || bins > most_bins || !(low < high) || !std::isfinite(high - low) || !std::isfinite(scale_)) {
    throw usage_error(
        fmt::format("a histogram needs 1 to 2^26 bins over a finite range that is not empty, not {} from {} to {}",
                    bins, low, high));
  }
  if (channels * bins > most_counters) {
    throw usage_error(fmt::format(
        "a histogram of {} bins for each of {} channels is too large; the most is 2^31 - 1 in all", bins, channels));
  }
  const double largest = std::max(std::abs(low), std::abs(high));
  const bool tells_bins_apart = step_ > std::ldexp(largest, 1 - digits);  // `bin_of` corrects its guess by one at most.
  const bool rounds = digits != DBL_MANT_DIG && largest <= FLT_MAX && tells_bins_apart;
  clear_of_edges_ = 0.5 - std::ldexp(largest, rounds ? 1 - digits : 6 - DBL_MANT_DIG) * scale_;
  if (largest < 1e30 && scale_ < 1e30) {  // Floats then misplace a value by less than 2^-21 of the largest.
    float_clear_of_edges_ = static_cast<float>(std::max(clear_of_edges_ - std::ldexp(largest, -20) * scale_, 0.0));
    float_low_ = static_cast<float>(low);
    float_scale_ = static_cast<float>(scale_);
  }
  if (!rounds) return;
  splitter_ = std::ldexp(1, DBL_MANT_DIG - digits) + 1;
  first_edge_ = rounded(low);
  last_edge_ = rounded(high);
}

wire add_histogram(const stage_input& input, const histogram_options& options, const gpu_code& kernels) {
  const shape form = input.values.shape();
  const binning bins(form.channels, form.length, options.bins, options.low, options.high, options.digits);
  const std::size_t counters = bins.counters();
  const auto merge = [counters](void* earlier, const void* later) {
    add_counts(static_cast<std::uint64_t*>(earlier), static_cast<const std::uint64_t*>(later), counters);
  };
  const auto scratch_bytes = [bins, form](std::size_t items, bool on_gpu) {
    return !on_gpu && counts_apart(bins, items * form.width()) ? bins.counters() * sizeof(std::uint64_t) : 0;
  };
  stage histogram{.name = "histogram",
                  .outputs = {port_for<std::uint64_t>({form.channels, counters / form.channels})},
                  .yield = yield::summary,
                  .absence = absence::left_out,
                  .phases = 2,
                  .state_phase = 1,
                  .state = std::vector<std::byte>(counters * sizeof(std::uint64_t)),
                  .split = splits::by_merging{merge},
                  .scratch_bytes = scratch_bytes,
                  .launches = {.takes_records = true},
                  .settings = digest_of(options.low, options.high)};
  std::vector<operand> operands;
  const bound_input from = input.add_to(histogram, operands);
  histogram.cpu = [=](const call& arguments) { histogram_on_cpu(bins, from, options, arguments); };
  if (kernels) {
    kernels->prepare(histogram, 1);
    histogram.cuda = [=](const call& arguments) {
      if (arguments.phase == 1) histogram_on_gpu(bins, from, *kernels, arguments);
    };
  }
  return connect(std::move(histogram), std::move(operands));
}

}  // namespace sluice::detail
