#include "python/stages/map.hpp"
#include "sluice/error.hpp"

namespace sluice::binding {

std::vector<char> compile_kernel(const std::string&, int) { throw error("sluice was built without CUDA"); }

void add_kernel(detail::stage&, map_kernel) {}  // NOLINT(performance-unnecessary-value-param)

}  // namespace sluice::binding
