#include "python/native/parts.hpp"

namespace sluice::binding {

void bind_own_stages(nb::module_& /*module*/) {}

}  // namespace sluice::binding
