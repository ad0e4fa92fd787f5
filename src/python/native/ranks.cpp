#include "python/native/parts.hpp"

namespace sluice::binding {

void bind_ranks(nb::module_& /*module*/) {}

}  // namespace sluice::binding
