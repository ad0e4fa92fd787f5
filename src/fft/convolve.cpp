// Chooses between `fir` and overlap-save for each kind of device.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "fft/overlap_save.hpp"
#include "fft/transform.hpp"
#include "fft/tuning.hpp"
#include "sluice/fft/fft.hpp"

namespace sluice::fft::detail {
namespace {

/// Beyond it, blocks and their history would pass the limit of 2^31 items.
constexpr std::size_t most_taps = std::size_t{1} << 26U;

/// Blocks of so many points, or none if `fir` is cheaper.
std::optional<block_layout> cheaper_layout(const filter_definition& filter, std::size_t points,
                                           std::size_t products_per_point, bool on_gpu) {
  const block_layout layout{.points = points,
                            .taps = filter.tap_count(),
                            .stretches = filter.complex_values || filter.complex_taps ? 1U : 2U,
                            .columns = filter.output.dims.count(),
                            .decimation = filter.down};
  std::size_t direct =
      layout.taps * (filter.complex_values ? 2 : 1) * (filter.complex_taps ? 2 : 1) * layout.block_items();
  if (!on_gpu && filter.down != 1) direct *= 2;  // Dot products load more, and reach about half the rate.
  const std::size_t in_blocks = points * products_per_point * (layout.columns > narrow_columns ? 2 : 1);
  return in_blocks < direct / filter.down ? std::optional(layout) : std::nullopt;
}

/// For blocks at fixed positions. They decide the stage's history, whose length checkpoints depend on.
std::optional<block_layout> layout_for(const filter_definition& filter, bool on_gpu) {
  const std::size_t taps = filter.tap_count();
  if (filter.real_bytes > sizeof(double) || taps > most_taps) return {};
  std::size_t points =
      std::bit_ceil(std::max((on_gpu ? gpu_points_per_tap : cpu_points_per_tap) * taps, shortest_block));
  while (points >= 4 * taps && points > block_bytes / filter.output.item_bytes()) points /= 2;
  return cheaper_layout(filter, points, on_gpu ? gpu_products_per_point : cpu_products_per_point, on_gpu);
}

/// The longest transform has few registers, so it serves only where the next would repeat more than half its input.
std::optional<block_layout> fused_layout_for(const filter_definition& filter) {
  constexpr std::size_t longest = sluice::detail::block_fft_tuning::most_points;
  const std::size_t history = filter.tap_count() - 1;
  if (filter.real_bytes != sizeof(float) || filter.ahead != 0 || history > longest * 3 / 4) return {};
  const std::size_t points = std::clamp(std::bit_ceil(fused_points_per_tap * history), shortest_fused_block,
                                        history > longest / 4 ? longest : longest / 2);
  return cheaper_layout(filter, points, fused_products_per_point, true);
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
  return std::make_shared<sluice::detail::constant>(
      sluice::detail::constant{.bytes = sluice::detail::bytes_of<complex<Real>>(scaled), .derived = true});
}

sluice::detail::wire add_cheaper(const filter_definition& filter) {
  stage made = filter_stage(filter);
  made.name = "fir";  // Plans and reports name what is computed, and the formula says how.
  made.reach_is_derived = true;
  made.settings.add("convolve");
  std::vector<sluice::detail::operand> operands = filter.operands();
  const std::size_t direct_history = made.history;
  std::map<std::size_t, std::size_t> spectra;  // The operand for each length of block.
  const auto add_spectrum = [&](block_layout& layout) {
    const auto [found, is_new] = spectra.emplace(layout.points, operands.size());
    layout.spectrum_operand = found->second;
    if (!is_new) return;
    operands.push_back(
        {{}, (filter.real_bytes == sizeof(float) ? spectrum_of<float> : spectrum_of<double>)(filter, layout.points)});
  };
  for (const bool on_gpu : {false, true}) {
    std::optional<block_layout> layout = layout_for(filter, on_gpu);
    if (!layout) continue;
    add_spectrum(*layout);
    set_code(made, on_gpu, (on_gpu ? overlap_save_on_gpu : overlap_save_on_cpu)(filter, *layout));
    made.ahead = std::max(made.ahead, layout->block_items() - 1);
    made.history = direct_history + made.ahead;
    made.launches.capturable = false;  // How many blocks a chunk touches depends on its position.
    if (on_gpu) made.launches.raises_flag = false;
    made.formula += fmt::format("{}blocks of {} points on a {}", made.formula.empty() ? "" : ", ", layout->points,
                                on_gpu ? "GPU" : "CPU");
  }
  if (std::optional<block_layout> layout = fused_layout_for(filter); layout && made.cuda) {
    add_spectrum(*layout);
    layout->has_edge = filter.edge != edge::zero;
    sluice::detail::fused_stage fused{
        .code = made,
        .shared_bytes = sluice::detail::transform_block{static_cast<unsigned>(layout->points)}.shared_bytes()};
    set_code(fused.code, true, block_convolution_on_gpu(filter, *layout));
    fused.code.launches = {.needs_no_zeros = true};
    fused.code.formula = fmt::format("blocks of {} points", layout->points);
    made.fused = std::make_shared<const sluice::detail::fused_stage>(std::move(fused));
  }
  return connect(std::move(made), std::move(operands));
}

}  // namespace
}  // namespace sluice::fft::detail

sluice::detail::wire sluice::detail::add_convolution(const filter_definition& filter) {
  return fft::detail::add_cheaper(filter);
}
