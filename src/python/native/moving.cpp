#include "python/native/parts.hpp"

namespace sluice::binding {

void bind_moving(nb::module_& /*module*/) {}

}  // namespace sluice::binding
