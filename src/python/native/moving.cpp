#include "jit/moving.hpp"

#include "python/native/parts.hpp"
#include "sluice/flow/events.hpp"
#include "sluice/flow/rolling.hpp"

namespace sluice::binding {

void bind_moving(nb::module_& module) {
  module.def("shift", detail::add_shift);
  module.def("rolling", jit::add_rolling);
  module.def("overlap_add", jit::add_overlap_add);
  module.def("hold_off", detail::add_hold_off);
  module.def("snippets", jit::add_snippets);
}

}  // namespace sluice::binding
