#pragma once

#include "cli/request.hpp"
#include "cli/signals.hpp"
#include "cli/team.hpp"

namespace sluice::cli {

/// Returns the exit status, which is the signal's if one ended a live input.
int run(const request& asked, team& crew, const signals& received);
void explain(const request& asked, const signals& received);
void tune(const request& asked, const signals& received);
void list_devices();

}  // namespace sluice::cli
