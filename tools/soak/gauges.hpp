#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "options.hpp"
#include "sluice/device/simulator.hpp"

namespace soak {

/// Something that the process holds, and must not hold ever more of.
struct gauge {
  std::string name;
  double allowance = 0;  ///< See `grows`.
  std::function<double()> read;
  std::vector<double> samples;
};

/// `malloc_trim` cannot empty the allocator's further arenas, whose free pages would look like slow growth. Call this
/// before any thread starts.
void keep_one_heap();

/// Those that mean something on the chosen device. `simulated` is the chain's device, if that is simulated.
std::vector<gauge> make_gauges(const options& chosen, const sluice::simulator& simulated);

/// By all processes.
std::size_t gpu_bytes_in_use(int index);

}  // namespace soak
