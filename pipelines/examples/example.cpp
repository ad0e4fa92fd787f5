#include "example.hpp"

#include <cstdio>
#include <stdexcept>

#include "sluice/error.hpp"

void expect(bool holds, const char* claim) {
  if (!holds) throw std::runtime_error(std::string("expected that ") + claim);
}

int main(int argc, char** argv) try {
  constexpr int skipped = 77;
  if (argc > 2) throw sluice::usage_error("the only argument is a device: auto, cpu, simulated or cuda");
  const auto device = sluice::device::parse(argc > 1 ? argv[1] : "auto");
  if (device.kind() == sluice::device_kind::cuda) {
    if (const sluice::gpu_list found = sluice::list_gpus(); found.gpus.empty()) {
      std::fprintf(stderr, "skipped: %s\n", found.problem.c_str());
      return skipped;
    }
  }
  run_example(device);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s: %s\n", argv[0], failure.what());
  return 1;
}
