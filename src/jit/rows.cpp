#include "jit/rows.hpp"

#include <fmt/core.h>

#include <numeric>

#include "jit/kernels.hpp"

namespace sluice::jit {
namespace {

using detail::earlier_rows;
using detail::link_pointer;

/// Weights and transforms need their numbers. Any other value only has to keep its bytes.
std::string type_in_rows(const port& values) {
  if (values.type == element_type::f32) return "float";
  return values.type == element_type::cf32 ? "complex<float>" : words_type(values.value_bytes, values.alignment);
}

/// A kernel steps evenly along a row. So many values of an item, and each later so many, allow that in every leaf.
std::size_t even_values_of(const input& values) {
  std::size_t even = values.values.dims.count();
  if (values.is_stored) return even;
  for (const leaf& each : values.computed->leaves) {
    if (each.what == leaf::kind::signal || each.what == leaf::kind::table)
      even = std::gcd(even, each.layout.lengths[0].divisor());
  }
  return even;
}

/// Prefers a signal that follows a transform. `linked` gets the operands that read it.
earlier_rows earlier_rows_of(const input& values, std::vector<bool>& linked) {
  const auto is_plain = [&](std::size_t index) {
    return values.is_stored || values.computed->leaves[index].what == leaf::kind::plain;
  };
  earlier_rows best;
  for (const detail::operand& candidate : values.operands) {
    std::vector<bool> reads(values.operands.size());
    for (std::size_t index = 0; index < reads.size(); ++index) {
      reads[index] =
          candidate.signal.from && values.operands[index].signal.from == candidate.signal.from && is_plain(index);
    }
    const earlier_rows found =
        find_earlier_rows(values, reads, {.bytes = sizeof(detail::no_rows)}, even_values_of(values));
    if (!found.link || (best.link && best.link->points != 0)) continue;
    best = found;
    linked = reads;
  }
  return best;
}

/// For an expression that reads one stretch of each row of a transform, such as the lags that have not wrapped round.
earlier_rows cropped_rows_of(const input& values, std::vector<bool>& linked) {
  for (std::size_t index = 0; !values.is_stored && index < values.operands.size(); ++index) {
    const leaf& read = values.computed->leaves[index];
    const detail::wire& signal = values.operands[index].signal;
    if (read.what != leaf::kind::signal || !signal.from->what->link) continue;
    const link_pointer& link = signal.from->what->link;
    const detail::row_crop crop{read.layout.offset, read.layout.lengths[0].divisor()};
    const std::size_t rows = read.layout.item_step / link->row_values;
    const bool has_every_row =
        values.values.dims.count() == rows * crop.count &&
        (rows == 1 || (read.layout.steps[1] == link->row_values && read.layout.lengths[1].divisor() == rows));
    std::size_t readers = 0;
    for (std::size_t other = 0; other < values.operands.size(); ++other) {
      const bool is_used = values.computed->leaves[other].what != leaf::kind::unused;
      readers += is_used && values.operands[other].signal.from == signal.from ? 1 : 0;
    }
    if (!can_follow(signal) || link->points == 0 || link->type.tag != nullptr || !has_every_row ||
        read.layout.steps[0] != 1 || std::size_t{crop.first} + crop.count > link->row_values ||
        even_values_of(values) % crop.count != 0 || readers != 1) {
      continue;
    }
    linked.assign(values.operands.size(), false);
    linked[index] = true;
    return {link, index, link->type.bytes, crop};
  }
  return {};
}

/// Each link's names end in its place in the chain.
struct link_source {
  explicit link_source(const earlier_rows& earlier)
      : name(fmt::format("rows{}", earlier.link ? earlier.link->length : 0)),
        earlier_name(earlier.link ? earlier.link->type.name : "no_rows"),
        before(earlier.link ? checked(*earlier.link) : "") {}

  /// The launcher has put the link together member by member.
  static std::string checked(const detail::row_link& link) {
    return fmt::format("{}static_assert(sizeof({}) == {});\n", link.type.definitions, link.type.name, link.type.bytes);
  }
  [[nodiscard]] detail::row_type defined_as(const std::string& type, const std::string& evaluator = {}) const {
    return {.name = name, .definitions = fmt::format("{}{}using {} = {};\n", before, evaluator, name, type)};
  }

  std::string name;
  std::string earlier_name;
  std::string before;
};

link_pointer link_of_input(const input& values, const std::string& type, bool may_crop = false) {
  std::vector<bool> linked;
  earlier_rows earlier = earlier_rows_of(values, linked);
  if (may_crop && !earlier.link) earlier = cropped_rows_of(values, linked);
  const link_source source(earlier);
  link_pointer link =
      detail::link_map(values, earlier,
                       source.defined_as(fmt::format("mapped_rows<{}, {}_input>", source.earlier_name, source.name),
                                         values.evaluator(source.name + "_input", type, linked, source.earlier_name)));
  return link && even_values_of(values) % link->kept_values() == 0 ? link : nullptr;
}

detail::gpu_code storing_kernels(const link_pointer& link) {
  if (!link || link->points == 0 || !link->earlier.link) return nullptr;
  return kernels_for("rows.cuh", link_source::checked(*link),
                     fmt::format("store_rows_kernels<{}, {}>", link->type.name, link->points));
}

}  // namespace

detail::wire link_frames(const detail::wire& made, const input& values, std::size_t pieces) {
  const link_source source({});
  return detail::link_frames(made, values, pieces,
                             source.defined_as(fmt::format("framed_rows<{}_input>", source.name),
                                               values.evaluator(source.name + "_input", type_in_rows(values.values))));
}

detail::wire link_map(const detail::wire& made, const input& values, bool is_named) {
  const link_pointer link = link_of_input(values, type_in_rows(values.values));
  const detail::wire fused = with_link(made, {link, storing_kernels(link)});
  return is_named ? with_link(fused, {}) : fused;
}

detail::wire link_transform(const detail::wire& made, detail::transform_kind kind, std::size_t length) {
  const input stored(made.from->operands.front().signal);
  std::vector<bool> linked;
  const earlier_rows earlier = earlier_rows_of(stored, linked);
  const link_source source(earlier);
  const link_pointer link =
      detail::link_transform(stored, kind, length, earlier,
                             source.defined_as(fmt::format("transformed_rows<{}, transform_kind{{{}}}>",
                                                           source.earlier_name, static_cast<int>(kind))));
  return with_link(made, {link, storing_kernels(link)});
}

detail::row_kernels fold_rows(const input& values, const std::string& type, const std::string& reducer,
                              std::size_t total_bytes, bool over_bins) {
  const link_pointer link = link_of_input(values, type, over_bins);
  if (!link || !folds_in_team(link->layout, over_bins, values.values.value_bytes, total_bytes)) return {};
  const char* const direction = !over_bins                      ? "along_stream"
                                : link->earlier.crop.count == 0 ? "over_bins"
                                                                : "over_cropped_bins";
  return {link, kernels_for("row_folds.cuh", link_source::checked(*link),
                            fmt::format("fold_rows_kernels<{}, {}, fold_direction::{}, {}>", reducer, link->type.name,
                                        direction, link->points))};
}

}  // namespace sluice::jit
