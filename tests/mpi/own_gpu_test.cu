// Prints the GPUs that this rank opens, on a mock of a machine with four. Started by ranks_test.py.
#include <cuda_runtime_api.h>

#include <array>
#include <cstdio>
#include <set>

#include "ready.hpp"
#include "sluice/mpi/run.hpp"

namespace {

std::set<int>& opened() {
  static std::set<int> gpus;
  return gpus;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker sets these names.
extern "C" {

cudaError_t __wrap_cudaGetDeviceCount(int* count) {
  *count = 4;
  return cudaSuccess;
}

cudaError_t __wrap_cudaGetDeviceProperties(cudaDeviceProp* /*about*/, int /*index*/) { return cudaSuccess; }
cudaError_t __wrap_cudaGetDeviceProperties_v2(cudaDeviceProp* /*about*/, int /*index*/) { return cudaSuccess; }

/// It fails in the way that sends the run to the CPU.
cudaError_t __wrap_cudaSetDevice(int index) {
  opened().insert(index);
  return cudaErrorNoKernelImageForDevice;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

int main(int argc, char** argv) {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::vector<float> values(1000, 1);
  std::vector<sluice::ready::channel_stats> result;
  sluice::mpi::run(MPI_COMM_WORLD, sluice::ready::stats({}).pipeline, std::array{sluice::any_input(values)},
                   std::array{sluice::any_output(result)});
  for (const int gpu : opened()) std::printf("rank %d opened %d\n", rank, gpu);
  MPI_Finalize();
}
