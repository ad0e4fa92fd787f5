// The count, range, mean and variance of each channel.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "parts/decode.hpp"
#include "ready.hpp"
#include "sluice/flow/reduce.hpp"

namespace sluice::ready {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Sums of the distances from a pivot, and of their squares. While the pivot is near the mean, they do not cancel.
struct moments {
  double pivot = 0;
  double sum = 0;
  double squares = 0;

  [[nodiscard]] SLUICE_FN moments about(double other, double count) const {
    const double shift = pivot - other;
    return {other, sum + count * shift, squares + (2 * sum + count * shift) * shift};
  }
};

/// Chan's merge: both sets move to their joint mean.
SLUICE_FN moments merged(const moments& a, double a_count, const moments& b, double b_count) {
  const double mean = a.pivot + (a.sum + b.about(a.pivot, b_count).sum) / (a_count + b_count);
  const moments first = a.about(mean, a_count);
  const moments second = b.about(mean, b_count);
  return {mean, first.sum + second.sum, first.squares + second.squares};
}

struct describe {
  /// Single values join without a division, and move the pivot only this often.
  static constexpr std::uint64_t values_per_pivot = 64;

  struct total {
    std::uint64_t count;
    std::uint64_t nan_count;
    double min;
    double max;
    moments spread;
  };

  static constexpr std::size_t block_values = 256;
  static constexpr std::size_t lanes = 4;

  /// A multiple of `2 * lanes` values about the first, in vectors. Empty if any of them is not finite.
  static std::optional<total> lift_finite(std::span<const double> block) {
    using vector = double __attribute__((vector_size(lanes * sizeof(double))));
    const vector pivot = block[0] - vector{};
    vector least[2]{pivot, pivot}, most[2]{pivot, pivot}, sum[2]{}, squares[2]{};
    for (std::size_t at = 0; at < block.size(); at += 2 * lanes) {
      for (std::size_t half = 0; half < 2; ++half) {
        vector x;
        std::memcpy(&x, &block[at + half * lanes], sizeof x);
        least[half] = x < least[half] ? x : least[half];
        most[half] = x > most[half] ? x : most[half];
        sum[half] += x - pivot;
        squares[half] += (x - pivot) * (x - pivot);
      }
    }
    total all{block.size(), 0, block[0], block[0], {block[0]}};
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      all.min = std::min({all.min, least[0][lane], least[1][lane]});
      all.max = std::max({all.max, most[0][lane], most[1][lane]});
      all.spread.sum += sum[0][lane] + sum[1][lane];
      all.spread.squares += squares[0][lane] + squares[1][lane];
    }
    return std::isfinite(all.spread.squares) ? std::optional(all) : std::nullopt;
  }

  SLUICE_FN total identity() const { return {0, 0, infinite, -infinite, {}}; }

  SLUICE_FN total lift(double x) const {
    return x != x ? total{0, 1, infinite, -infinite, {}} : total{1, 0, x, x, {x}};
  }

  SLUICE_FN total combine(const total& earlier, const total& later) const {
    total all{earlier.count + later.count, earlier.nan_count + later.nan_count,
              later.min < earlier.min ? later.min : earlier.min, later.max > earlier.max ? later.max : earlier.max,
              earlier.spread};
    if (later.count == 1 && earlier.count % values_per_pivot != 0) {
      const double distance = later.spread.pivot - all.spread.pivot;
      all.spread.sum += distance;
      all.spread.squares += distance * distance;
    } else if (earlier.count == 0) {
      all.spread = later.spread;
    } else if (later.count != 0) {
      all.spread =
          merged(earlier.spread, static_cast<double>(earlier.count), later.spread, static_cast<double>(later.count));
    }
    return all;
  }

  [[nodiscard]] total lift_all(std::span<const double> values) const {
    total all = identity();
    while (!values.empty()) {
      const std::size_t in_vectors = std::min(values.size(), block_values) / (2 * lanes) * (2 * lanes);
      const auto block = in_vectors != 0 ? values.first(in_vectors) : values;
      values = values.subspan(block.size());
      if (const auto quick = in_vectors != 0 ? lift_finite(block) : std::nullopt) {
        all = combine(all, *quick);
      } else {
        for (const double x : block) all = combine(all, lift(x));
      }
    }
    return all;
  }

  SLUICE_FN channel_stats finish(const total& all) const {
    if (all.count == 0) return {0, all.nan_count, not_a_number, not_a_number, not_a_number, not_a_number};
    if (all.min == -infinite || all.max == infinite) {
      return {all.count, all.nan_count, all.min, all.max, all.min + all.max, not_a_number};
    }
    const auto count = static_cast<double>(all.count);
    const double offset = all.spread.sum / count;
    const double variance = all.spread.squares / count - offset * offset;
    return {all.count, all.nan_count, all.min, all.max, all.spread.pivot + offset, variance < 0 ? 0 : variance};
  }
};

struct received_value {
  double value;
  bool came;
};

struct with_receipt {
  SLUICE_FN received_value operator()(double value, bool came) const { return {value, came}; }
};

struct describe_received {
  using total = describe::total;

  SLUICE_FN total identity() const { return describe().identity(); }
  SLUICE_FN total lift(received_value x) const { return x.came ? describe().lift(x.value) : identity(); }
  SLUICE_FN total combine(const total& earlier, const total& later) const { return describe().combine(earlier, later); }
  SLUICE_FN channel_stats finish(const total& all) const { return describe().finish(all); }
};

/// For 64-bit integers, which a double would round. It describes their distances from the first.
struct describe_integers {
  std::uint64_t sign_bit;  ///< Flipped, so that signed values are in order too.

  struct total {
    std::uint64_t first;
    std::uint64_t min;
    std::uint64_t max;
    describe::total distances;
  };

  SLUICE_FN static double distance(std::uint64_t to, std::uint64_t from) {
    return to >= from ? static_cast<double>(to - from) : -static_cast<double>(from - to);
  }

  SLUICE_FN total identity() const { return {0, 0, 0, describe().identity()}; }
  SLUICE_FN total lift(std::uint64_t x) const { return {x ^ sign_bit, x ^ sign_bit, x ^ sign_bit, describe().lift(0)}; }

  SLUICE_FN total combine(const total& earlier, total later) const {
    if (earlier.distances.count == 0) return later;
    if (later.distances.count == 0) return earlier;
    later.distances.spread.pivot += distance(later.first, earlier.first);
    return {earlier.first, later.min < earlier.min ? later.min : earlier.min,
            later.max > earlier.max ? later.max : earlier.max, describe().combine(earlier.distances, later.distances)};
  }

  [[nodiscard]] total lift_all(std::span<const std::uint64_t> values) const {
    total all = values.empty() ? identity() : lift(values[0]);
    all.distances = describe().identity();
    for (std::array<double, describe::block_values> block; !values.empty();) {
      const std::size_t count = std::min(values.size(), block.size());
      for (std::size_t at = 0; at < count; ++at) {
        const std::uint64_t x = values[at] ^ sign_bit;
        all.min = std::min(all.min, x);
        all.max = std::max(all.max, x);
        block[at] = distance(x, all.first);
      }
      all.distances = describe().combine(all.distances, describe().lift_all(std::span(block).first(count)));
      values = values.subspan(count);
    }
    return all;
  }

  SLUICE_FN integer_stats finish(const total& all) const {
    const channel_stats spread = describe().finish(all.distances);
    return {spread.count,   0, all.min ^ sign_bit, all.max ^ sign_bit, distance(all.first, sign_bit) + spread.mean,
            spread.variance};
  }
};

any_pipeline stats_of_received(encoding from, std::size_t channels, std::size_t parts) {
  if (channels % parts != 0) throw usage_error("the parts of an item must have equally many channels");
  const bytes stored = stored_input(from.type, channels);
  const auto received = input<bool>("received", dims{parts, 1});
  const auto values = decode<double>(stored, from, type_of<double>, dims{parts, channels / parts});
  return pipeline(inputs(stored, received),
                  outputs(reduce(map(with_receipt{}, values, received), describe_received{})));
}

}  // namespace

job stats(const io::stream_format& input, const stats_options& options) {
  if (options.exact_integers && options.parts == 0 && !input.scaled &&
      (input.type == io::sample_type::i64 || input.type == io::sample_type::u64)) {
    const bytes stored = stored_input(input.type, input.channels);
    const describe_integers reducer{input.type == io::sample_type::i64 ? std::uint64_t{1} << 63U : 0};
    return {pipeline(inputs(stored), outputs(reduce(viewed_as<std::uint64_t>(stored), reducer))),
            {.type = input.type, .channels = input.channels, .rate_hz = input.rate_hz},
            result_kind::stats};
  }
  const encoding components{io::component_of(input.type), encoding_of(input).scaling};
  const std::size_t channels = input.channels * (io::is_complex(input.type) ? 2 : 1);
  return {options.parts != 0
              ? stats_of_received(components, channels, options.parts)
              : on_samples<double>(components, channels, true, [](const auto& x) { return reduce(x, describe{}); }),
          {.channels = channels, .rate_hz = input.rate_hz, .centre_hz = input.centre_hz},
          result_kind::stats};
}

}  // namespace sluice::ready
