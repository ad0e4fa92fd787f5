// Stages that work within each item.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "jit/scan_axis.hpp"
#include "python/native/parts.hpp"
#include "sluice/flow/take.hpp"
#include "sluice/linalg/linalg.hpp"

namespace sluice::binding {
namespace {

/// A signal or a constant, and its dimensions.
using given_array = std::pair<std::variant<detail::wire, parameter<std::byte[]>>, std::vector<std::size_t>>;

detail::sized_operand sized_from(const given_array& given) {
  const auto* const signal = std::get_if<detail::wire>(&given.first);
  return {signal != nullptr ? detail::operand{*signal} : detail::operand{{}, constant_of(std::get<1>(given.first))},
          dims(given.second)};
}

}  // namespace

void bind_items(nb::module_& module) {
  module.def("matmul", [](const port& values, const given_array& left, const given_array& right) {
    return detail::add_product(values.type, sized_from(left), sized_from(right));
  });
  module.def("covariance", detail::add_covariance);
  module.def("take", [](const port& values, const given_array& from, const port& index, const given_array& indices) {
    return detail::add_take(values, sized_from(from), index.type, sized_from(indices), 1);
  });
  module.def("concatenate", [](const port& values, const std::vector<given_array>& given) {
    std::vector<detail::sized_operand> pieces(given.size());
    std::ranges::transform(given, pieces.begin(), sized_from);
    return detail::add_concatenation(values, std::move(pieces), 1, false);
  });
  module.def("scan_axis", jit::add_scan_axis);
}

}  // namespace sluice::binding
