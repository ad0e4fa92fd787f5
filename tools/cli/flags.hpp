#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/request.hpp"

namespace sluice::cli {

struct flag {
  std::string_view name;
  std::string_view value;  ///< What help calls it. Empty for a flag that takes none.
  std::string_view help;
  void (*apply)(request& to, const std::string& value);
  bool required = false;
};

struct flag_group {
  std::string_view title;
  std::optional<cli::command> command;  ///< The only one that heeds these flags, if any.
  std::string_view pipeline;            ///< The only one that takes them, if any.
  std::vector<flag> flags;
  bool decides_result = true;
};

std::vector<flag_group> flag_groups();

/// The library speaks of a schedule's chunk, slots and so on. This adds the flags that set those it mentions.
[[noreturn]] void rethrow_naming_flags(const usage_error& refusal);

template <class Plan>
auto naming_flags(const Plan& plan) {
  try {
    return plan();
  } catch (const usage_error& refusal) {
    rethrow_naming_flags(refusal);
  }
}

}  // namespace sluice::cli
