// The filters of sluice.signal.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "python/native/parts.hpp"
#include "sluice/flow/fir.hpp"
#include "sluice/flow/iir.hpp"

namespace sluice::binding {
namespace {

using section_rows = std::vector<std::array<double, 6>>;

std::vector<biquad> sections_from(const section_rows& rows) {
  std::vector<biquad> sections;
  sections.reserve(rows.size());
  for (const auto& [b0, b1, b2, a0, a1, a2] : rows) sections.push_back({b0, b1, b2, a0, a1, a2});
  return sections;
}

/// The taps are real, and have the precision of the values.
detail::wire add_centred_fir(const detail::wire& values, const nb::bytes& taps, std::size_t up, std::size_t down,
                             std::size_t ahead, std::uint8_t edge, std::size_t padding) {
  port output = detail::port_of(values);
  output.name.clear();
  const auto* const first = static_cast<const std::byte*>(taps.data());
  const detail::filter_definition filter{
      .name = "centred fir",
      .values = values,
      .taps = std::make_shared<detail::constant>(detail::constant{{first, first + taps.size()}}),
      .output = output,
      .real_bytes = size_of(component_of(output.type)),
      .complex_values = is_complex(output.type),
      .up = up,
      .down = down,
      .edge = sluice::edge{edge},
      .ahead = ahead};
  detail::stage made = detail::filter_stage(filter);
  if (padding != 0) detail::require_longer_than_padding(made, padding);
  return detail::connect(std::move(made), filter.operands());
}

}  // namespace

void bind_recursive(nb::module_& module) {
  module.def("iir", [](const detail::wire& values, const section_rows& sos) {
    return detail::add_iir(values, sections_from(sos));
  });
  module.def(
      "zero_phase_iir",
      [](const detail::wire& values, const section_rows& sos, std::uint8_t edge, std::optional<std::size_t> padding) {
        return detail::add_zero_phase_iir(values, sections_from(sos), {sluice::edge{edge}, padding});
      },
      nb::arg("values"), nb::arg("sos"), nb::arg("edge"), nb::arg("padding").none());
  module.def("centred_fir", add_centred_fir);
}

}  // namespace sluice::binding
