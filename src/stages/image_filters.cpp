// Turns an image filter into a stencil with a table of taps.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "sluice/flow/ndimage.hpp"
#include "stages/cpu_ranks.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t most_image_axes = 3;
/// Far more than a tile holds. It keeps a mistake from taking all memory before the stencil refuses it.
constexpr std::size_t most_image_taps = std::size_t{1} << 20U;

struct placed_tap {
  std::array<int, most_image_axes> offsets{};  ///< Along the planes, the rows and the columns.
  double weight = 1;
};

/// A pass over an item in which neighbouring axes that it does not move along count as one.
struct image_geometry {
  std::vector<std::size_t> item;
  std::vector<std::size_t> stencil;  ///< Its sizes are odd, so that an output's own value is in the middle.
  std::vector<placed_tap> taps;
  int opposite = 0;  ///< As in `image_settings`.

  image_geometry(const image_pass& pass, const dims& whole) {
    const dims& sizes = pass.sizes;
    if (sizes.rank() > whole.rank() || sizes.count() > most_image_taps) {
      throw usage_error(fmt::format("a filter of the size {} does not fit {}", to_string(sizes),
                                    sizes.rank() > whole.rank() ? "items of the shape " + to_string(whole) : "a tile"));
    }
    if (!pass.weights.empty() && pass.weights.size() != sizes.count()) {
      throw usage_error(fmt::format("a filter of the size {} needs {} weights, not {}", to_string(sizes), sizes.count(),
                                    pass.weights.size()));
    }
    taps.resize(sizes.count());
    for (std::size_t at = 0; at < pass.weights.size(); ++at) taps[at].weight = pass.weights[at];
    std::size_t repeats = 1;
    for (unsigned back = 1; back <= whole.rank(); ++back) {
      const bool is_given = back <= sizes.rank();
      const std::size_t size = is_given ? sizes[sizes.rank() - back] : 1;
      const int origin = is_given && !pass.origin.empty() ? pass.origin.at(sizes.rank() - back) : 0;
      add_axis(whole[whole.rank() - back], size, static_cast<int>(size / 2) + origin, repeats);
      repeats *= size;
    }
    if (item.empty()) item = stencil = {1};
    if (stencil.size() > most_image_axes) stencil.erase(stencil.begin());
    if (pass.operation == image_operation::gaussian || pass.operation == image_operation::mean) {
      opposite = fold();
    } else {
      std::erase_if(taps, [](const placed_tap& each) { return each.weight == 0; });
    }
  }

  /// Puts an axis before the others. `repeats` consecutive taps have the same index on it.
  void add_axis(std::size_t length, std::size_t size, int own_index, std::size_t repeats) {
    if (size == 1 && !stencil.empty() && stencil.front() == 1) {
      item.front() *= length;
      return;
    }
    item.insert(item.begin(), length);
    stencil.insert(stencil.begin(), 2 * std::max(own_index, static_cast<int>(size) - 1 - own_index) + 1);
    if (size == 1) return;
    if (stencil.size() > most_image_axes) {
      throw usage_error("a filter that is not separable may span three axes of an item, and this one spans four");
    }
    for (std::size_t at = 0; at < taps.size(); ++at) {
      taps[at].offsets[most_image_axes - stencil.size()] = static_cast<int>(at / repeats % size) - own_index;
    }
  }

  /// Keeps the middle tap and those before it, if each stands for its opposite too. Returns the sign of those, or 0.
  int fold() {
    const std::size_t middle = taps.size() / 2;
    if (taps.size() % 2 == 0 || taps[middle].offsets != placed_tap().offsets) return 0;
    const int sign = std::equal(taps.begin(), taps.end(), taps.rbegin(),
                                [](const placed_tap& a, const placed_tap& b) { return a.weight == b.weight; })
                         ? 1
                         : -1;
    taps.resize(middle + 1);
    std::rotate(taps.begin(), taps.end() - 1, taps.end());
    taps.front().weight /= 2;
    return sign;
  }
};

template <class Stencil, class T>
void image_row(const call&, const void* given, const stencil_reach&, const void* first, int count, void* to) {
  vectorised([stencil = *static_cast<const Stencil*>(given), centre = static_cast<const T*>(first), count,
              out = static_cast<T*>(to)] {
    const auto in_strips = [&]<int Count>(std::integral_constant<int, Count>) {
      for (int next = 0; next < count; next += Count) {
        const int at = std::min(next, count - Count);  // The last strip overlaps the one before.
        T results[Count];
        stencil.strip(centre + at, 1, results);
        std::copy_n(results, Count, out + at);
      }
    };
    constexpr int lanes = 32;
    count >= lanes ? in_strips(std::integral_constant<int, lanes>()) : in_strips(std::integral_constant<int, 1>());
  });
}

template <class T>
void ranked_image_row(const call&, const void* given, const stencil_reach&, const void* first, int count, void* to) {
  using lanes = key_lanes<rank_key<T>>;
  const auto& [taps, settings] = *static_cast<const image_stencil<T>*>(given);
  std::vector<lanes> rows(settings.taps);
  for (int at = 0; at < count; at += lanes::count) {
    const int now = std::min<int>(lanes::count, count - at);
    vectorised([now, own = taps, size = settings.taps, centre = static_cast<const T*>(first) + at, keys = rows.data()] {
      for (unsigned tap = 0; tap < size; ++tap) {
        std::transform(centre + own[tap].offset, centre + own[tap].offset + now, keys[tap].keys, key_of_value<T>);
      }
    });
    sort_lanes(rows.data(), settings.taps);
    const lanes& middle = rows[settings.taps / 2];
    std::transform(middle.keys, middle.keys + now, static_cast<T*>(to) + at, value_of_key<T>);
  }
}

template <class T>
auto image_row_for(image_operation operation) {
  if (operation == image_operation::minimum) return &image_row<extreme_neighbour<T, false>, T>;
  if (operation == image_operation::maximum) return &image_row<extreme_neighbour<T, true>, T>;
  if constexpr (std::is_floating_point_v<T>) {
    if (operation != image_operation::median) return &image_row<weighted_sum<T>, T>;
  }
  return &ranked_image_row<T>;
}

template <class T>
wire add_image_pass_of(const stage_input& input, const image_pass& pass, const gpu_code& kernels) {
  using enum image_operation;
  constexpr std::array names{"correlate",      "gaussian_filter", "uniform_filter",
                             "minimum_filter", "maximum_filter",  "median_filter"};
  const char* const name = names.at(static_cast<std::size_t>(pass.operation));
  const image_geometry geometry(pass, input.values.dims);
  if (geometry.taps.empty() && pass.operation != correlate) {
    throw usage_error(fmt::format("the footprint of {} holds no value", name));
  }
  const image_settings<T> settings{static_cast<unsigned>(geometry.taps.size()), static_cast<T>(geometry.opposite),
                                   static_cast<T>(pass.operation == mean ? pass.sizes.count() : 1)};

  stencil_extras extras{.name = name, .item = dims(geometry.item)};
  const T outside = pass.whole_value ? static_cast<T>(*pass.whole_value) : static_cast<T>(pass.beyond.value);
  std::memcpy(&extras.outside, &outside, sizeof outside);
  extras.table = [&taps = geometry.taps](const stencil_reach& reach) {
    std::vector<std::byte> table((taps.size() + 1) * sizeof(image_tap<T>));  // A table cannot be empty.
    for (std::byte* next = table.data(); const auto& [offsets, weight] : taps) {
      const int offset = offsets[0] * reach.step[0] + offsets[1] * reach.step[1] + offsets[2];
      const auto own_weight = static_cast<T>(weight);
      std::memcpy(next + offsetof(image_tap<T>, offset), &offset, sizeof offset);
      std::memcpy(next + offsetof(image_tap<T>, weight), &own_weight, sizeof own_weight);
      next += sizeof(image_tap<T>);
    }
    return table;
  };
  const digest definition = digest()
                                .add(pass.sizes)
                                .add(std::as_bytes(std::span(pass.weights)))
                                .add(std::as_bytes(std::span(pass.origin)))
                                .add({extras.outside});
  return add_stencil(input, dims(geometry.stencil), pass.beyond.rule,
                     {erased_object::of(settings), definition, input.values, image_row_for<T>(pass.operation)}, kernels,
                     extras);
}

/// A pass along one of `rank` axes.
image_pass pass_along(image_operation operation, std::size_t rank, std::size_t axis, std::size_t size,
                      const border& beyond) {
  std::vector<std::size_t> sizes(rank, 1);
  sizes[axis] = size;
  return {operation, dims(sizes), {}, beyond};
}

}  // namespace

wire add_image_pass(const stage_input& input, const image_pass& pass, const gpu_code& kernels) {
  const element_type type = input.values.type;
  const auto add = type == element_type::f32   ? add_image_pass_of<float>
                   : type == element_type::f64 ? add_image_pass_of<double>
                                               : add_image_pass_of<std::int64_t>;
  return add(input, pass, kernels);
}

std::vector<int> tap_places(const image_pass& pass, const dims& item) {
  std::vector<int> places;
  for (const placed_tap& each : image_geometry(pass, item).taps) {
    const auto [plane, row, column] = each.offsets;
    if (plane != 0 || std::max(std::abs(row), std::abs(column)) >= tap_place::most_columns) return {};
    places.push_back(tap_place::of(row, column));
  }
  return places;
}

std::vector<image_pass> box_passes(image_operation operation, const dims& sizes, const border& beyond) {
  std::vector<image_pass> passes;
  for (unsigned axis = 0; axis < sizes.rank(); ++axis) {
    if (sizes[axis] != 1) passes.push_back(pass_along(operation, sizes.rank(), axis, sizes[axis], beyond));
  }
  if (passes.empty()) passes.push_back({operation, sizes});
  return passes;
}

std::vector<image_pass> gaussian_passes(std::span<const double> sigmas, const border& beyond) {
  constexpr double truncate = 4;
  std::vector<std::size_t> sizes;
  std::vector<double> used;
  for (const double sigma : sigmas) {
    if (!(sigma >= 0 && sigma <= most_image_taps / (2 * truncate))) {
      throw usage_error(fmt::format("the sigma of gaussian_filter must be from 0 to what fits a tile, not {}", sigma));
    }
    sizes.push_back(2 * std::lround(truncate * sigma) + 1);
    if (sizes.back() != 1) used.push_back(sigma);
  }
  std::vector<image_pass> passes = box_passes(image_operation::gaussian, dims(sizes), beyond);
  for (std::size_t at = 0; at < used.size(); ++at) {
    std::vector<double>& weights = passes[at].weights;
    const auto radius = static_cast<int>(passes[at].sizes.count() / 2);
    for (int offset = -radius; offset <= radius; ++offset)
      weights.push_back(std::exp(-std::pow(offset / used[at], 2) / 2));
    const double total = std::reduce(weights.begin(), weights.end());
    for (double& each : weights) each /= total;
  }
  return passes;
}

}  // namespace sluice::detail
