#pragma once

#include <cstddef>
#include <functional>

namespace sluice {

/// The cores that this process may use, by its affinity mask and its container's quota.
unsigned usable_cores();

namespace detail {

/// Calls `body(begin, end)` on pieces of [0, count), of about `grain` or more, on oneTBB's threads.
void parallel_for(std::size_t count, std::size_t grain, const std::function<void(std::size_t, std::size_t)>& body);

}  // namespace detail
}  // namespace sluice
