// Which GPUs get a context. The linker sends three calls here, which act as a machine with four that are all taken.
#include <set>

#include "subjects.hpp"

namespace {

std::set<int> touched;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {

cudaError_t __wrap_cudaGetDeviceCount(int* count) {
  *count = 4;
  return cudaSuccess;
}

cudaError_t __wrap_cudaGetDeviceProperties(cudaDeviceProp* about, int) {
  *about = {.name = "mock", .major = 99};
  return cudaSuccess;
}

cudaError_t __wrap_cudaGetDeviceProperties_v2(cudaDeviceProp* about, int index) {
  return __wrap_cudaGetDeviceProperties(about, index);
}

cudaError_t __wrap_cudaSetDevice(int index) {
  touched.insert(index);
  return cudaErrorDevicesUnavailable;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

TEST_CASE("only the GPU that a run names gets a context") {
  CHECK(sluice::list_gpus().gpus.size() == 4);
  const sluice::device third = sluice::device::parse("cuda:2");
  CHECK(touched.empty());
  test::ints found;
  CHECK(test::contains(test::error_from([&] { test::doubler().run({test::ints(10)}, {found}, {.device = third}); }),
                       "cannot use cuda:2"));
  CHECK(touched == std::set{2});
}
