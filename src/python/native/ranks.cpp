// Quantiles and image filters. NVRTC compiles their kernels for the exact number of values that each output ranks.
#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "jit/kernels.hpp"
#include "jit/program.hpp"
#include "python/native/parts.hpp"
#include "sluice/flow/ndimage.hpp"

namespace sluice::binding {
namespace {

/// More keys than this would not stay in a thread's registers.
constexpr std::size_t most_keys_in_registers = 64;
/// An image filter whose taps read more than this loops over them.
constexpr std::size_t most_unrolled_tap_bytes = 512;

std::string ranked_type(element_type type) { return fmt::format("operations::{}", to_string(type)); }

/// For outputs that rank `size` values each.
detail::quantile_code quantile_code_for(const jit::input& values, std::size_t size, const detail::quantile_rule& rule,
                                        bool gives_doubles) {
  const element_type result = gives_doubles ? element_type::f64 : values.values.type;
  const auto slots_among = [size](std::size_t threads) {
    return static_cast<unsigned>(std::min(detail::divide_up(size, threads), most_keys_in_registers));
  };
  const detail::quantile_slots slots{slots_among(1), slots_among(detail::warp_threads)};
  return {rule, result, slots,
          jit::kernels_for(
              "quantile.cuh", values.evaluator("input", ranked_type(values.values.type)),
              fmt::format("quantile_kernels<input, {}, {}, {}>", ranked_type(result), slots.alone, slots.in_warp))};
}

std::string image_stencil_for(const detail::image_pass& pass, const port& values) {
  using enum detail::image_operation;
  std::string arguments = ranked_type(values.type);
  const bool is_extreme = pass.operation == minimum || pass.operation == maximum;
  if (is_extreme) arguments += fmt::format(", {}", pass.operation == maximum);
  if (const auto places = detail::tap_places(pass, values.dims);
      places.size() * values.value_bytes <= most_unrolled_tap_bytes) {
    for (const int each : places) arguments += fmt::format(", {}", each);
  }
  return fmt::format("{}<{}>",
                     is_extreme                 ? "extreme_neighbour"
                     : pass.operation == median ? "middle_neighbour"
                                                : "weighted_sum",
                     arguments);
}

wire add_run_time_image_pass(const jit::input& values, detail::image_operation operation,
                             const std::vector<std::size_t>& sizes, std::vector<double> weights,
                             std::vector<int> origin, int edge_number, double outside,
                             std::optional<std::int64_t> whole_outside) {
  const detail::image_pass pass{operation,          dims(sizes),
                                std::move(weights), {static_cast<sluice::edge>(edge_number), outside},
                                std::move(origin),  whole_outside};
  const std::string type = ranked_type(values.values.type);
  return detail::add_image_pass(
      values, pass,
      jit::kernels_for("stencil.cuh", values.evaluator("input", type),
                       fmt::format("stencil_kernels<input, {}, {}>", image_stencil_for(pass, values.values), type)));
}

}  // namespace

void bind_ranks(nb::module_& module) {
  using detail::image_operation;
  using detail::quantile_method;
  using detail::quantile_rule;
  nb::enum_<quantile_method>(module, "QuantileMethod")
      .value("linear", quantile_method::linear)
      .value("median", quantile_method::median)
      .value("lower", quantile_method::lower)
      .value("higher", quantile_method::higher)
      .value("nearest", quantile_method::nearest)
      .value("midpoint", quantile_method::midpoint);
  nb::class_<quantile_rule>(module, "QuantileRule").def(nb::init<double, quantile_method, bool>());
  module.def("quantile_axis", [](const jit::input& values, const quantile_rule& rule, bool gives_doubles) {
    return detail::add_quantile_axis(values, 1, quantile_code_for(values, values.values.dims[1], rule, gives_doubles));
  });
  module.def("quantile_every", [](const jit::input& values, const quantile_rule& rule, bool gives_doubles,
                                  std::size_t size, leftover last) {
    return detail::add_quantile_every(values, size, last, quantile_code_for(values, size, rule, gives_doubles));
  });
  module.def("rolling_quantile", [](const jit::input& values, const quantile_rule& rule, bool gives_doubles,
                                    std::size_t size, bool centred) {
    return detail::add_rolling_quantile(values, size, centred, quantile_code_for(values, size, rule, gives_doubles));
  });

  nb::enum_<image_operation>(module, "ImageOperation")
      .value("correlate", image_operation::correlate)
      .value("gaussian", image_operation::gaussian)
      .value("mean", image_operation::mean)
      .value("minimum", image_operation::minimum)
      .value("maximum", image_operation::maximum)
      .value("median", image_operation::median);
  module.def("image_pass", add_run_time_image_pass, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none());
}

}  // namespace sluice::binding
