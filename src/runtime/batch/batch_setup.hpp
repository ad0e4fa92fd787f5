#pragma once

#include "runtime/batch/output_binding.hpp"
#include "runtime/checkpoint.hpp"

namespace sluice::detail {

/// The checked arguments of a run over whole inputs, or over a range of them. Making it changes nothing.
struct batch_setup {
  batch_setup(pipeline_state& of, std::span<const any_input> inputs, std::span<const any_output> outputs,
              const schedule& how, front_end kind, std::optional<extent> part = {},
              output_binding::scope writes = output_binding::scope::all);

  input_binding in;
  std::shared_ptr<const device_set> devices;
  output_binding out;
  std::optional<extent> range;
  bool summarizes;
  std::optional<lane_snapshot> resumed;
  saved_ends ends;  ///< The inputs, if the run has checkpoints.
  request asked;

 private:
  void check_range() const;
  void prepare_checkpoints(pipeline_state& of, const schedule& how);
  void require_same_input(const saved_ends& before) const;
};

}  // namespace sluice::detail
