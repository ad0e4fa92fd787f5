#pragma once

#include <cstdint>
#include <vector>

#include "harness/workbench.hpp"

namespace bench {

std::vector<bench_case> chain_cases();
std::vector<bench_case> graph_cases();
std::vector<bench_case> message_cases();
std::vector<bench_case> sweep_cases();

// These two cases measure a fresh process, so they start this program again as `--probe NAME`.
void peak_memory(workbench& bench);
void first_result(workbench& bench);
void run_probe(const std::string& name);

}  // namespace bench
