// Chooses between `fir` and overlap-save for each kind of device.
#include <algorithm>
#include <bit>

#include "fft/overlap_save.hpp"
#include "fft/transform.hpp"
#include "fft/tuning.hpp"
#include "sluice/fft/fft.hpp"

namespace sluice::fft::detail {
namespace {

/// Beyond it, blocks and their history would pass the limit of 2^31 items.
constexpr std::size_t most_taps = std::size_t{1} << 26U;

block_layout layout_for(const filter_definition& filter) {
  const std::size_t taps = filter.tap_count();
  std::size_t points = std::bit_ceil(std::max(block_points_per_tap * taps, shortest_block));
  while (points >= 4 * taps && points > block_bytes / filter.output.item_bytes()) points /= 2;
  return {.points = points,
          .taps = taps,
          .stretches = filter.complex_values || filter.complex_taps ? 1U : 2U,
          .columns = filter.output.shape.width(),
          .decimation = filter.down};
}

bool is_cheaper_than_fir(const filter_definition& filter, const block_layout& layout, std::size_t products_per_point) {
  // The kernels for decimation load more for each product, and reach about half the rate.
  const std::size_t products =
      (layout.decimation == 1 ? 1 : 2) * layout.taps * (filter.complex_values ? 2 : 1) * (filter.complex_taps ? 2 : 1);
  return products * layout.block_items() / layout.decimation > products_per_point * layout.points;
}

/// Divided by the length, as the inverse must be. It is worked out in double for either precision.
template <class Real>
std::shared_ptr<const sluice::detail::constant> spectrum_of(const filter_definition& filter, std::size_t points) {
  const auto* const parts = reinterpret_cast<const Real*>(filter.taps->bytes.data());
  std::vector<complex<double>> taps(points);
  for (std::size_t tap = 0; tap < filter.tap_count(); ++tap) {
    taps[tap] = filter.complex_taps ? complex<double>(parts[2 * tap], parts[2 * tap + 1]) : complex<double>(parts[tap]);
  }
  std::vector<complex<double>> bins(points);
  plan_on_cpu({kind::forward_complex, points, sizeof(double)})->run(taps.data(), bins.data());
  std::vector<complex<Real>> scaled(points);
  std::ranges::transform(bins, scaled.begin(),
                         [&](complex<double> bin) { return complex<Real>(bin / static_cast<double>(points)); });
  return constant_of(table(scaled));
}

sluice::detail::wire add_cheaper(const filter_definition& filter) {
  stage made = filter_stage(filter);
  std::vector<sluice::detail::operand> operands = filter.operands();
  const block_layout layout = layout_for(filter);
  const bool possible = filter.real_bytes <= sizeof(double) && layout.taps <= most_taps;
  const bool on_cpu = possible && is_cheaper_than_fir(filter, layout, cpu_products_per_point);
  const bool on_gpu = possible && is_cheaper_than_fir(filter, layout, gpu_products_per_point);
  if (!on_cpu && !on_gpu) return connect(std::move(made), std::move(operands));

  if (on_cpu) set_code(made, false, overlap_save_on_cpu(filter, layout));
  if (on_gpu) {
    set_code(made, true, overlap_save_on_gpu(filter, layout));
    made.launches.raises_flag = false;
  }
  made.launches.capturable = false;  // How many blocks a chunk touches depends on its position.
  made.formula = "blocks of " + std::to_string(layout.points) + " points" +
                 (on_cpu == on_gpu ? ""
                  : on_cpu         ? " on a CPU"
                                   : " on a GPU");
  made.ahead = layout.block_items() - 1;
  made.history += made.ahead;
  operands.push_back({{},
                      filter.real_bytes == sizeof(float) ? spectrum_of<float>(filter, layout.points)
                                                         : spectrum_of<double>(filter, layout.points)});
  return connect(std::move(made), std::move(operands));
}

}  // namespace
}  // namespace sluice::fft::detail

sluice::detail::wire sluice::detail::add_convolution(const filter_definition& filter) {
  return fft::detail::add_cheaper(filter);
}
