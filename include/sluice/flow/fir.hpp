#pragma once

// FIR filters. Taps are a `table`, or a `parameter<T[]>` to change them while running. Data and taps may each be real
// or complex, of one precision. Each output is summed in one fixed order, so chunks do not change its bits.

#include <algorithm>

#include "sluice/flow/window.hpp"

namespace sluice {
namespace detail {

template <class T, class Tap>
struct polyphase_body {
  using sum = decltype(T{} * Tap{});

  rated_input<T> from;
  const Tap* taps;
  std::size_t tap_count;

  /// The first tap that meets a sample and no stuffed zero.
  [[nodiscard]] SLUICE_FN std::size_t phase(std::uint64_t output) const {
    return from.rate.out == 1 ? 0 : output % from.rate.out * from.rate.in % from.rate.out;
  }

  SLUICE_FN sum operator()(const place& where) const {
    const std::uint64_t output = where.position();
    const T* const newest = from.newest(output) + where.column();
    sum total{};
    std::ptrdiff_t back = 0;
    for (std::size_t tap = phase(output); tap < tap_count; tap += from.rate.out, back -= from.width) {
      total = total + newest[back] * taps[tap];
    }
    return total;
  }
};

/// The CPU's filter for one channel and real taps. Each phase's taps are laid out like the data, oldest first and
/// once for each part of a complex value, so that an output is a dot product that vectorises.
template <class T, class Real>
void filter_contiguous(const polyphase_body<T, Real>& body, extent outputs, T* out) {
  constexpr std::size_t parts = is_complex<T> ? 2 : 1;
  constexpr std::size_t lanes = 64 / sizeof(Real);
  const std::size_t up = body.from.rate.out;
  const std::size_t depth = (body.tap_count + up - 1) / up;
  const std::size_t length = depth * parts;
  std::vector<Real> laid_out(std::min(up, body.tap_count) * length);
  for (std::size_t tap = 0; tap < body.tap_count; ++tap) {
    std::fill_n(&laid_out[tap % up * length + (depth - 1 - tap / up) * parts], parts, body.taps[tap]);
  }
  for (std::size_t index = 0; index < outputs.count; ++index) {
    const std::size_t phase = body.phase(outputs.position + index);
    // A phase may be one tap short, and its missing tap must not meet a sample that is not finite.
    const std::size_t used = phase < body.tap_count ? (body.tap_count - phase + up - 1) / up * parts : 0;
    const Real* const x = reinterpret_cast<const Real*>(body.from.newest(outputs.position + index) + 1) - used;
    const Real* const h = used == 0 ? x : laid_out.data() + (phase + 1) * length - used;
    Real sums[lanes] = {};
    std::size_t at = 0;
    for (; at + lanes <= used; at += lanes) {
      for (std::size_t lane = 0; lane < lanes; ++lane) sums[lane] += x[at + lane] * h[at + lane];
    }
    Real total[parts] = {};
    for (std::size_t lane = 0; lane < lanes; ++lane) total[lane % parts] += sums[lane];
    for (; at < used; at += parts) {
      for (std::size_t part = 0; part < parts; ++part) total[part] += x[at + part] * h[at + part];
    }
    std::memcpy(static_cast<void*>(out + index), total, sizeof total);
  }
}

inline namespace SLUICE_COMPILER {

template <class T, class Given>
auto make_filter(const char* name, const signal<T>& x, const constants<Given>& taps, std::size_t up, std::size_t down) {
  using Tap = device_t<Given>;
  static_assert(std::is_floating_point_v<real_t<T>> && std::is_same_v<real_t<T>, real_t<Tap>>,
                "sluice: a filter's data and taps must be both float or both double, real or complex");
  using body = polyphase_body<T, Tap>;
  require_positive(taps.size(), name, "a number of taps");
  require_positive(std::min(up, down), name, "a factor");
  if (up >= std::size_t{1} << 31U)
    throw usage_error(std::string(name) + " cannot interpolate by " + std::to_string(up));
  stage made{.name = name,
             .rate = {static_cast<std::uint32_t>(up), down},
             .history = (taps.size() - 1) / up,
             .reads_position = true};
  const auto bind = [step = made.rate, width = x.shape().width(), count = taps.size()](const call& arguments) {
    return body{{arguments, step, width}, operand_at<Tap>(arguments, 1), count};
  };
  generate<typename body::sum>(made, x.shape(), bind);
  if constexpr (!is_complex<Tap>) {
    if (x.shape().width() == 1) {
      made.cpu = [bind](const call& arguments) {
        const extent outputs = arguments.out.get();
        spread_over(arguments, outputs.count, 1U << 12U, [&](std::size_t begin, std::size_t end) {
          filter_contiguous(bind(arguments), {outputs.position + begin, end - begin},
                            static_cast<T*>(arguments.buffers.back()) + begin);
        });
      };
    }
  }
  return attach<typename body::sum>(std::move(made), x, constant_of(taps));
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// `y[n] = sum of taps[k] * x[n - k]`, of which every `decimation`th is computed, starting with the first.
template <detail::signal_like X, class Tap>
auto fir(const X& values, const detail::constants<Tap>& taps, std::size_t decimation = 1) {
  return detail::make_filter("fir", detail::signal_for<X>(values), taps, 1, decimation);
}

/// Puts `up - 1` zeros after each item, filters, and keeps every `down`th, as SciPy's `upfirdn` does up to the
/// input's end. For unit gain the taps must add up to `up`.
template <detail::signal_like X, class Tap>
auto resample(const X& values, const detail::constants<Tap>& taps, std::size_t up, std::size_t down) {
  return detail::make_filter("resample", detail::signal_for<X>(values), taps, up, down);
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
