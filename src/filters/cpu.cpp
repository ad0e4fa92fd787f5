// Every filter as real ones: a complex value is two columns, and complex taps are two filters.
#include <vector>

#include "filters/cpu_kernels.hpp"
#include "filters/devices.hpp"

namespace sluice::detail {
namespace {

// Flattening compiles the kernel's templates for each function's target.
template <class Real>
[[gnu::flatten]] void run_baseline(const filter_piece<Real>& piece) {
  cpu_filter_kernel<baseline_vectors, Real>(piece).run();
}

#ifdef __x86_64__
template <class Real>
[[gnu::flatten, gnu::target("avx2,fma")]] void run_avx2(const filter_piece<Real>& piece) {
  cpu_filter_kernel<avx2_vectors, Real>(piece).run();
}

template <class Real>
[[gnu::flatten, gnu::target("avx512f,fma")]] void run_avx512(const filter_piece<Real>& piece) {
  cpu_filter_kernel<avx512_vectors, Real>(piece).run();
}
#endif

template <class Real>
struct kernel_choice {
  void (*run)(const filter_piece<Real>&);
  std::size_t lanes;
};

template <class Real>
kernel_choice<Real> kernel_for([[maybe_unused]] vector_unit unit) {
#ifdef __x86_64__
  if constexpr (!std::is_same_v<Real, long double>) {
    if (unit == vector_unit::avx512) return {run_avx512<Real>, avx512_vectors::bytes / sizeof(Real)};
    if (unit == vector_unit::avx2) return {run_avx2<Real>, avx2_vectors::bytes / sizeof(Real)};
  }
#endif
  return {run_baseline<Real>, baseline_vectors::bytes / sizeof(Real)};
}

/// A slot's taps, laid out for dot products.
template <class Real>
class laid_out_taps {
 public:
  laid_out_taps(const polyphase& filter, std::size_t parts)
      : filter_(filter),
        parts_(parts),
        source_(filter.taps * parts),
        values_(end_of_phase<Real>(filter, filter.up - 1) * parts) {}

  /// Lays them out if they are not the ones that it has, which at first are zeros.
  void update(const Real* taps) {
    if (std::memcmp(source_.data(), taps, source_.size() * sizeof(Real)) == 0) return;
    std::copy_n(taps, source_.size(), source_.begin());
    for (std::size_t index = 0; index < parts_; ++index) lay_out_taps(filter_, taps + index, parts_, part(index));
  }

  /// The real or the imaginary parts.
  Real* part(std::size_t index) { return values_.data() + index * values_.size() / parts_; }

 private:
  polyphase filter_;
  std::size_t parts_;
  std::vector<Real> source_;
  std::vector<Real> values_;
};

template <class Real>
class cpu_filter {
 public:
  cpu_filter(const filter_definition& defined, vector_unit unit)
      : filter_(defined.tap_count(), defined.up, defined.down,
                defined.output.dims.count() * (defined.complex_values ? 2 : 1)),
        kernel_(kernel_for<Real>(unit)),
        complex_values_(defined.complex_values),
        tap_parts_(defined.complex_taps ? 2 : 1) {}

  void add_to(stage& to) const {
    to.cpu = *this;
    if (tap_parts_ == 2) {
      to.scratch_bytes = [step = to.rate, columns = filter_.columns](std::size_t items, bool on_gpu) {
        return on_gpu ? 0 : 2 * step.count(items) * columns * sizeof(Real);
      };
    }
    // Checkpoints hold the history, so it must not depend on the processor. This is what the widest vectors need.
    constexpr std::size_t most_lanes = 64 / sizeof(Real);
    if (uses_dot_products(filter_, most_lanes)) to.history += divide_up(most_lanes, filter_.columns);
    if (!uses_dot_products(filter_, kernel_.lanes)) return;
    to.setup = [filter = filter_, parts = tap_parts_](std::size_t, bool on_gpu) {
      return on_gpu ? nullptr : std::make_shared<laid_out_taps<Real>>(filter, parts);
    };
  }

  void operator()(const call& arguments) const {
    auto* const laid_out = static_cast<laid_out_taps<Real>*>(arguments.resource);
    if (laid_out != nullptr) laid_out->update(static_cast<const Real*>(arguments.buffers[1]));
    spread_over(arguments, arguments.out.get().count, piece_outputs(),
                [&](std::size_t begin, std::size_t end) { run_piece(arguments, laid_out, begin, end - begin); });
  }

 private:
  /// Enough for the kernels' blocks in every phase, and otherwise as the tuning says.
  [[nodiscard]] std::size_t piece_outputs() const {
    using namespace cpu_filter_tuning;
    const std::size_t values = std::min(piece_values, piece_products / filter_.depth());
    return std::max(values / filter_.columns, sums * std::max(filter_.period, kernel_.lanes / filter_.columns + 1));
  }

  void run_piece(const call& arguments, laid_out_taps<Real>* laid_out, std::size_t first, std::size_t count) const {
    const auto run = [&](std::size_t part, Real* to) {
      const Real* const taps =
          laid_out != nullptr ? laid_out->part(part) : static_cast<const Real*>(arguments.buffers[1]) + part;
      kernel_.run({filter_, static_cast<const Real*>(arguments.buffers[0]), arguments.in.get().position,
                   extent{arguments.out.get().position + first, count}, to, taps, tap_parts_});
    };
    auto* const out = static_cast<Real*>(arguments.buffers.back());
    const std::size_t start = first * filter_.columns;
    if (tap_parts_ == 1) return run(0, out + start);

    const std::size_t values = count * filter_.columns;
    Real* const by_real = static_cast<Real*>(arguments.scratch) + 2 * start;
    Real* const by_imaginary = by_real + values;
    run(0, by_real);
    run(1, by_imaginary);
    if (complex_values_) {
      for (std::size_t at = 0; at < values; at += 2) {
        out[start + at] = by_real[at] - by_imaginary[at + 1];
        out[start + at + 1] = by_real[at + 1] + by_imaginary[at];
      }
    } else {
      for (std::size_t at = 0; at < values; ++at) {
        out[2 * (start + at)] = by_real[at];
        out[2 * (start + at) + 1] = by_imaginary[at];
      }
    }
  }

  polyphase filter_;
  kernel_choice<Real> kernel_;
  bool complex_values_;
  std::size_t tap_parts_;
};

}  // namespace

vector_unit best_vector_unit() {
#ifdef __x86_64__
  __builtin_cpu_init();  // A pipeline may be defined before `main`.
  if (__builtin_cpu_supports("avx512f")) return vector_unit::avx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return vector_unit::avx2;
#endif
  return vector_unit::baseline;
}

void add_cpu_filter(stage& to, const filter_definition& filter, vector_unit unit) {
  if (filter.real_bytes == sizeof(float)) return cpu_filter<float>(filter, unit).add_to(to);
  if (filter.real_bytes == sizeof(double)) return cpu_filter<double>(filter, unit).add_to(to);
  cpu_filter<long double>(filter, unit).add_to(to);
}

}  // namespace sluice::detail
