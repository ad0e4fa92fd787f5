#pragma once

#include <string>
#include <vector>

#include "harness/workbench.hpp"

namespace bench {

/// The peers' scripts are compared with the rows of this name.
inline constexpr const char* device_arrays_row = "sluice, device arrays";

/// Runs peers.py, and compares its figures with those that earlier cases left in the table.
void run_peers(workbench& bench, const std::string& script);

void cost_of_waiting(workbench& bench);

// These two cases measure a fresh process, so they start this program again as `--probe NAME`.
void peak_memory(workbench& bench);
void first_result(workbench& bench);
void run_probe(const std::string& name);
void probe_hits(const std::string& path);
void probe_zarr(const std::string& path);
std::size_t peak_resident_bytes();

}  // namespace bench
