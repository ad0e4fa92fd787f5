// Overlap-save on the CPU, a row at a time.
#include <algorithm>

#include "fft/overlap_save.hpp"
#include "fft/transform.hpp"

namespace sluice::fft::detail {
namespace {

/// Calls `loop(step)` with a constant for a step of 1, so that the loop becomes vector code in that case.
template <class Loop>
void with_step(std::size_t step, const Loop& loop) {
  if (step == 1) return loop(std::integral_constant<std::size_t, 1>());
  loop(step);
}

template <class T, class Tap>
class cpu_convolution {
 public:
  explicit cpu_convolution(const block_layout& layout) : layout_(layout) {}

  [[nodiscard]] device_code code() const {
    const transform what{kind::forward_complex, layout_.points, sizeof(real)};
    return {*this, [what](std::size_t) { return plan_on_cpu(what); },
            [what](std::size_t) { return 2 * what.input_bytes(); }};
  }

  void operator()(const call& arguments) const {
    const extent outputs = arguments.out.known;
    const std::uint64_t last = layout_.block_of(outputs.end() - 1);
    for (std::uint64_t block = layout_.block_of(outputs.position); block <= last; ++block) {
      for (std::size_t column = 0; column < layout_.columns; ++column) {
        if (arguments.stop.stop_requested()) return;
        run_row(arguments, block, column);
      }
    }
  }

 private:
  using real = real_t<T>;
  using pair = complex<real>;
  using Out = filtered_t<T, Tap>;

  void run_row(const call& arguments, std::uint64_t block, std::size_t column) const {
    const auto columns = static_cast<std::int64_t>(layout_.columns);
    const std::int64_t start = layout_.first_point(block);
    const T* const samples = static_cast<const T*>(arguments.buffers[samples_operand]) + column +
                             (start - static_cast<std::int64_t>(arguments.in.known.position)) * columns;
    auto* const row = static_cast<pair*>(arguments.scratch);
    const bool has_outliers = gather(samples, row);
    filter_row(arguments, row);

    const extent chunk = arguments.out.known;
    Out* const out = static_cast<Out*>(arguments.buffers.back()) + column;
    for (std::size_t stretch = 0; stretch < layout_.stretches; ++stretch) {
      const std::uint64_t first_item = block * layout_.block_items() + stretch * layout_.hop();
      const extent outputs = layout_.outputs_in(first_item, layout_.hop(), chunk);
      const std::size_t first_point = outputs.position * layout_.decimation - first_item + layout_.taps - 1;
      if (outputs.count == 0) continue;
      scatter(row + first_point, stretch, outputs.count, out + (outputs.position - chunk.position) * layout_.columns);
    }
    if (has_outliers) add_outliers(arguments, block, samples, out);
  }

  /// Returns whether it left outliers out.
  bool gather(const T* samples, pair* row) const {
    const std::size_t points = layout_.points;
    const std::span parts(reinterpret_cast<real*>(row), 2 * points);
    const auto* const first = reinterpret_cast<const real*>(samples);
    const real* const second = first + (is_complex<Out> ? 1 : layout_.hop() * layout_.columns);
    with_step(layout_.columns, [=](auto step) {
      for (std::size_t at = 0; at < points; ++at) {
        const std::size_t from = at * step * (is_complex<T> ? 2 : 1);
        parts[2 * at] = first[from];
        parts[2 * at + 1] = is_complex<T> == is_complex<Out> ? second[from] : 0;
      }
    });
    unsigned outliers = 0;
    for (const real part : parts) outliers += is_outlier(part) ? 1 : 0;
    if (outliers == 0) return false;
    if constexpr (is_complex<T>) {
      std::replace_if(row, row + points, is_outlier<real>, pair{});
    } else {
      std::ranges::replace_if(parts, [](real part) { return is_outlier(part); }, real{});
    }
    return true;
  }

  void filter_row(const call& arguments, pair* row) const {
    auto& plan = *static_cast<cpu_plan*>(arguments.resource);
    const auto* const spectrum = static_cast<const pair*>(arguments.buffers[layout_.spectrum_operand]);
    const std::size_t points = layout_.points;
    pair* const bins = row + points;
    plan.run(row, bins);
    for (std::size_t at = 0; at < points; ++at) bins[at] = conj(bins[at] * spectrum[at]);
    plan.run(bins, row);
  }

  void scatter(const pair* points, std::size_t stretch, std::size_t count, Out* out) const {
    const auto* const from = reinterpret_cast<const real*>(points);
    auto* const to = reinterpret_cast<real*>(out);
    with_step(layout_.decimation, [&](auto from_step) {
      with_step(layout_.columns, [=](auto to_step) {
        for (std::size_t at = 0; at < count; ++at) {
          const Out value = output_from<Out>({from[2 * at * from_step], from[2 * at * from_step + 1]}, stretch);
          if constexpr (is_complex<Out>) {
            to[2 * at * to_step] = value.re;
            to[2 * at * to_step + 1] = value.im;
          } else {
            to[at * to_step] = value;
          }
        }
      });
    });
  }

  void add_outliers(const call& arguments, std::uint64_t block, const T* samples, Out* out) const {
    const auto* const taps = static_cast<const Tap*>(arguments.buffers[taps_operand]);
    const extent chunk = arguments.out.known;
    extent open = layout_.outputs_in(block * layout_.block_items(), layout_.block_items(), chunk);
    for (std::size_t at = 0; at < layout_.block_items() + layout_.taps - 1; ++at) {
      const T sample = samples[at * layout_.columns];
      if (!is_outlier(sample)) continue;
      if (arguments.stop.stop_requested()) return;
      const std::uint64_t position = layout_.first_point(block) + at;
      const extent reached = layout_.outputs_in(position, layout_.taps, open);
      const std::uint64_t end = reached.end();
      for (std::uint64_t output = reached.position; output < end; ++output) {
        Out& total = out[(output - chunk.position) * layout_.columns];
        total = total + sample * taps[output * layout_.decimation - position];
      }
      // Nothing can change those outputs again, so a long gap of NaNs costs little.
      if (is_all_nan(sample)) open = {end, open.end() - end};
    }
  }

  block_layout layout_;
};

}  // namespace

device_code overlap_save_on_cpu(const filter_definition& filter, const block_layout& layout) {
  return code_for<cpu_convolution>(filter, layout);
}

}  // namespace sluice::fft::detail
