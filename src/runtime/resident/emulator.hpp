#pragma once

#include "plan/graph.hpp"
#include "runtime/control/stop_state.hpp"
#include "sluice/device/resident_board.hpp"

namespace sluice::detail {

/// One launch of the resident kernel, on the calling thread and with the stage's CPU code, for the simulated device.
/// Throws `failure`.
void emulate_resident_kernel(const resident_board& board, const vertex& at);

}  // namespace sluice::detail
