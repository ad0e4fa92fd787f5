#include "python/native/parts.hpp"

namespace sluice::binding {

void bind_items(nb::module_& /*module*/) {}

}  // namespace sluice::binding
