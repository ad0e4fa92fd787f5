#pragma once

#include <mpi.h>

#include <functional>
#include <span>

#include "sluice/runtime/any_pipeline.hpp"

/// Runs a pipeline across the ranks of a communicator. Starting and ending MPI are left to the caller.
///
/// Every function here is collective, and calls MPI only on the calling thread, so `MPI_THREAD_FUNNELED` is enough.
/// If one rank fails, all throw its message: as `usage_error` or `cancelled` if that is what it threw, and otherwise
/// as `error`. The message names the rank unless all failed.
namespace sluice::mpi {

/// Calls `step` on each rank, and returns only if it returned on all. `step` itself must call nothing collective.
void together(MPI_Comm ranks, const std::function<void()>& step);

/// The GPU whose number is this rank's place on its node, modulo the GPUs that it sees. Without any, `cuda:0`.
device gpu_of_rank(MPI_Comm ranks);

/// Gives the answer of `what.run`. Each rank names the whole of the inputs, which need random access, and reads only
/// its range and the history before it. The automatic device is `gpu_of_rank` where it would be a GPU, and opens no
/// other.
///
/// Each rank writes its part of an output of fixed rate; see `open_writer`. Records and summaries pass through the
/// memory of rank 0, which merges them in the order of the ranks and alone writes them.
/// A failure or a stop request on one rank stops the others. `how.progress` hears of the whole job's items.
/// The report's items, bytes, chunks, outputs, notices and seconds are the job's, and the rest is this rank's.
report run(MPI_Comm ranks, const any_pipeline& what, std::span<const any_input> inputs,
           std::span<const any_output> outputs, const schedule& how = {});

}  // namespace sluice::mpi
