#pragma once

// A lane's state as bytes. docs/checkpoints.md has the format.

#include "runtime/control/run_context.hpp"

namespace sluice::detail {

/// What a checkpoint holds.
struct lane_snapshot {
  using bytes = std::vector<std::byte>;

  std::uint64_t fingerprint = 0;
  std::uint64_t position = 0;
  std::uint64_t gap = 0;
  std::vector<std::uint64_t> outputs;
  std::vector<bytes> carried;  ///< Empty if the lane had not started.
  std::vector<bytes> parameters;
  std::vector<bytes> host_states;
};

std::vector<std::byte> encode(const lane_snapshot& saved);
/// Throws `usage_error` if the bytes are no checkpoint, are damaged or cut, or come from a later release.
lane_snapshot decode(std::span<const std::byte> bytes);

/// Throws `usage_error`, naming the cause, if the pipeline's state cannot be saved on these devices.
void require_checkpoints(const graph& source, const device_set& devices);
/// Decodes a checkpoint, and throws `usage_error` unless it belongs to this definition.
lane_snapshot snapshot_for(const graph& source, const device_set& devices, std::span<const std::byte> bytes);

// The lane must be idle, with all its jobs counted. These throw `failure`.
std::vector<std::byte> save_lane(run_context& run, const lane& idle);
void restore_lane(run_context& run, lane& fresh, const lane_snapshot& saved);

}  // namespace sluice::detail
