#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "support/data.hpp"
#include "support/devices.hpp"

namespace {

constexpr int skipped = 77;

bool gpu_asked_for = false;

const char* data_folder() { return std::getenv("SLUICE_TEST_DATA"); }

}  // namespace

std::filesystem::path test::data_file(std::string_view relative_path) {
  return std::filesystem::path(data_folder()) / relative_path;
}

bool test::on_gpu() { return gpu_asked_for; }

int main(int argc, char** argv) {
  const auto given = [&](std::string_view flag) { return std::find(argv + 1, argv + argc, flag) != argv + argc; };
  doctest::Context context(argc, argv);
  gpu_asked_for = given("--gpu");
  if (!gpu_asked_for) {
    context.addFilter("test-suite-exclude", "gpu");
  } else if (const sluice::gpu_list found = sluice::list_gpus(); found.gpus.empty()) {
    std::printf("skipped: %s\n", found.problem.c_str());
    return skipped;
  } else {
    context.addFilter("test-suite-exclude", "simulated");
  }
  if (data_folder() == nullptr) {
    if (given("--test-suite=data")) {
      std::puts("skipped: SLUICE_TEST_DATA is not set");
      return skipped;
    }
    context.addFilter("test-suite-exclude", "data");
  }
  return context.run();
}
