#pragma once

// A lane's state as bytes. docs/checkpoints.md has the format.

#include "runtime/run/run_context.hpp"
#include "sluice/runtime/checkpoint.hpp"
#include "support/stored_file.hpp"

namespace sluice::detail {

inline constexpr std::string_view how_to_accept =
    "if the change is harmless, resume from what accept_changes makes of it";

/// What a checkpoint of `run` knows of its inputs and outputs.
struct saved_ends {
  std::optional<std::uint64_t> input_items;
  std::vector<std::vector<file_stamp>> input_files;  ///< For each input, or empty.
  std::vector<std::vector<std::byte>> sinks;         ///< For each output, or empty.
};

/// What a checkpoint holds.
struct lane_snapshot {
  using bytes = std::vector<std::byte>;
  static constexpr std::uint64_t latest_version = 4;

  std::uint64_t fingerprint = 0;
  std::uint64_t position = 0;
  std::uint64_t gap = 0;
  std::vector<std::uint64_t> outputs;
  std::vector<bytes> carried;  ///< Empty if the lane had not started.
  std::vector<bytes> parameters;
  std::vector<bytes> host_states;

  // Version 1 has none of the rest.
  std::uint64_t version = latest_version;
  std::vector<std::uint64_t> carried_of;  ///< The definition of each signal or stage that has something in `carried`.
  std::vector<bytes> first_parameters;    ///< May be empty.
  saved_ends ends;
  detail::lowering lowering = lowering::unfused;  ///< From version 3 on.
  std::vector<signal_gaps> gaps;  ///< From version 4 on: empty, or the latest ones for each entry of `carried`.
};

/// In the latest version.
std::vector<std::byte> encode(const lane_snapshot& saved);
/// Throws `usage_error` if the bytes are no checkpoint, are damaged or cut, or come from a later release.
lane_snapshot decode(std::span<const std::byte> bytes);

/// Throws `usage_error`, naming the cause, if the pipeline's state cannot be saved on these devices.
void require_checkpoints(const graph& source, const device_set& devices);
/// Decodes a checkpoint, and throws `usage_error` unless it belongs to this definition.
lane_snapshot snapshot_for(pipeline_state& of, const device_set& devices, std::span<const std::byte> bytes);
/// The same state as this definition's, over any input. Throws `usage_error` if it has other sizes.
lane_snapshot accepted_by(pipeline_state& of, lane_snapshot saved);

// The lane must be idle, with all its jobs counted. These throw `failure`.
std::vector<std::byte> save_lane(run_context& run, const lane& idle, saved_ends ends = {});
void restore_lane(run_context& run, lane& fresh, const lane_snapshot& saved);

}  // namespace sluice::detail
