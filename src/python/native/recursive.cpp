#include "python/native/parts.hpp"

namespace sluice::binding {

void bind_recursive(nb::module_& /*module*/) {}

}  // namespace sluice::binding
