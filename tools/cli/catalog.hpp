#pragma once

#include <span>
#include <string_view>

#include "cli/files.hpp"
#include "cli/request.hpp"

namespace sluice::cli {

struct command_entry {
  std::string_view name;
  cli::command command;
  std::string_view operands;
  std::string_view summary;
  std::string_view example;  ///< What follows the command's name.
};

struct pipeline_entry {
  std::string_view name;
  std::string_view operands;
  std::size_t inputs = 1;
  std::string_view summary;
  std::string_view example;         ///< Its inputs and flags.
  std::string_view example_output;  ///< Empty for a result that is text, which needs no `-o`.
  /// Adds to `notices` what the user should hear of.
  ready::job (*make)(const request& asked, std::span<const io::stream_format> formats, findings& found);
  /// Null, or changes the request by the samples of the one input before that, and gives the reader to go on with.
  std::shared_ptr<io::reader> (*look_at)(std::shared_ptr<io::reader> opened, request& asked, findings& found) = nullptr;
};

/// To end a message that calls inputs by their letters: `; A is a.npy, B is b.npy`.
std::string name_operands(const request& asked);

std::span<const command_entry> commands();
std::span<const pipeline_entry> pipelines();

}  // namespace sluice::cli
