#pragma once

#include <string>
#include <vector>

#include "cli/signals.hpp"
#include "cli/team.hpp"

namespace sluice::cli {

/// Carries out a command line, given without the program's name, and returns the exit status.
int run_program(const std::vector<std::string>& words, team& crew, const signals& received);

}  // namespace sluice::cli
