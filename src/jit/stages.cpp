// The stages that take no reducer.
#include "jit/stages.hpp"

#include <fmt/core.h>

#include "jit/kernels.hpp"
#include "jit/reducers.hpp"
#include "jit/rows.hpp"
#include "sluice/detail/strided_code.hpp"
#include "sluice/flow/histogram.hpp"

namespace sluice::jit {
namespace {

/// For a stage that only stores the values.
std::string as_words(const input& values) {
  return values.evaluator("input", words_type(values.values.value_bytes, values.values.alignment));
}

detail::gpu_code strided_kernels(const input& values) {
  return kernels_for("strided.cuh", as_words(values), "strided_kernels<input, no_taper>");
}

template <class T>
wire tapered_frames(const input& values, std::size_t size, std::size_t overlap, leftover rest,
                    const std::shared_ptr<const detail::constant>& taper) {
  using real = detail::real_t<T>;
  return detail::add_frames(values, size, overlap, rest, {taper, detail::apply_taper<T, real>},
                            kernels_for("strided.cuh", values.evaluator("input", spelled<T>()),
                                        fmt::format("strided_kernels<input, {}>", spelled<real>())));
}

}  // namespace

wire add_map(const input& values, const std::string& formula) {
  const wire made = detail::add_map(values, {formula}, kernels_for("map.cuh", as_words(values), "map_kernels<input>"));
  return link_map(made, values, !formula.empty());
}

wire add_frames(const input& values, std::size_t size, std::size_t overlap, leftover rest,
                const std::shared_ptr<const detail::constant>& taper) {
  if (!taper)
    return link_frames(detail::add_frames(values, size, overlap, rest, {}, strided_kernels(values)), values, 0);
  const element_type type = values.values.type;
  const auto add = type == element_type::f32    ? tapered_frames<float>
                   : type == element_type::f64  ? tapered_frames<double>
                   : type == element_type::cf32 ? tapered_frames<complex<float>>
                                                : tapered_frames<complex<double>>;
  return link_frames(add(values, size, overlap, rest, taper), values, 1);
}

wire add_decimate(const input& values, std::size_t factor) {
  return detail::add_decimate(values, factor, strided_kernels(values));
}

wire add_transpose(const input& values, const std::vector<int>& order) {
  return detail::add_transpose(values, order, strided_kernels(values));
}

wire add_slice(const input& values, int axis, std::size_t first, std::size_t end, std::size_t step) {
  return detail::add_slice(values, axis, first, end, step, strided_kernels(values));
}

wire add_unframe(const input& values) { return detail::add_unframe(values, strided_kernels(values)); }

wire add_selection(const input& values, const input& passes, const port& record, bool gives_hits) {
  const std::string kept = words_type(values.values.value_bytes, std::min<std::size_t>(values.values.alignment, 8));
  return detail::add_selection(
      passes, values, record, gives_hits,
      kernels_for(
          "search.cuh", passes.evaluator("passes", "std::uint8_t") + values.evaluator("input", kept),
          fmt::format("search_kernels<mask_search<{}, input>, passes>", gives_hits ? "hit<" + kept + ">" : kept)));
}

wire add_histogram(const input& values, std::size_t bins, double low, double high, int digits) {
  const bool is_float = values.values.type == element_type::f32;
  return detail::add_histogram(
      values, {bins, low, high, digits, is_float ? detail::widen_to_doubles<float> : detail::widen_to_doubles<double>},
      kernels_for("histogram.cuh", values.evaluator("input", is_float ? "float" : "double"),
                  "histogram_kernels<input>"));
}

}  // namespace sluice::jit
