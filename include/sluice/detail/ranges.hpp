#pragma once

// What every run over several processes does around `split` and `run_range`, however the processes talk.

#include "sluice/runtime/any_pipeline.hpp"

namespace sluice::detail {

/// The inputs' length. Throws `usage_error` if one can only be read in order, or if `run` would refuse the ends.
std::uint64_t items_to_split(const any_pipeline& what, std::span<const any_input> inputs,
                             std::span<const any_output> outputs);

/// A range reads no more than so many input items before its first, and none after its last.
std::uint64_t items_before_range(const any_pipeline& what);

/// The GPU whose number is a process's place among those of its machine, modulo the GPUs that it sees.
int gpu_of_place(int place);

/// Writes the records and summaries of all the ranges, and gives the report of the whole. Its schedule and its timeline
/// are the first range's. Its parts keep their share of the ranges' time, within the `seconds` that all took together.
report join_ranges(const any_pipeline& what, std::vector<partial> ranges, std::span<const any_output> outputs,
                   const schedule& how, double seconds);

/// For another process with the same release.
std::vector<std::byte> encode_report(report of);
report decode_report(std::span<const std::byte> bytes);

}  // namespace sluice::detail
