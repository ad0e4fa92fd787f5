#pragma once

#include "ledger.hpp"

namespace soak {

/// Builds a random pipeline, runs it up to three times in random ways, and destroys it. All of that follows from the
/// seed and the episode's number. Throws `wrong_result`, `leak`, or an error that should not have happened.
void run_episode(const options& chosen, std::uint64_t number, ledger& book, post& mine);

class leak : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace soak
