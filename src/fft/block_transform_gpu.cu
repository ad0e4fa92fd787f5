// The block transform for a stage that has nothing to fuse with.
#include "fft/transform.hpp"
#include "sluice/detail/row_signal.hpp"

namespace sluice::fft::detail {
namespace {

namespace core = sluice::detail;

template <kind Kind>
core::row_kernels kernels_of_kind(const core::wire& from, std::size_t length) {
  using rows = core::transformed_rows<core::no_rows, Kind>;
  return {link_transform(core::stage_input(from), Kind, length, {}, core::row_type_of<rows>()),
          SLUICE_DETAIL_KERNELS(core::kernels_for_rows, core::store_rows_kernels<rows>)};
}

}  // namespace

core::wire with_block_transform(const core::wire& made, const transform& what) {
  const auto kernels = what.kind == kind::forward_real      ? kernels_of_kind<kind::forward_real>
                       : what.kind == kind::forward_complex ? kernels_of_kind<kind::forward_complex>
                       : what.kind == kind::inverse_complex ? kernels_of_kind<kind::inverse_complex>
                                                            : kernels_of_kind<kind::inverse_real>;
  return with_link(made, kernels(made.from->operands.front().signal, what.length));
}

}  // namespace sluice::fft::detail
