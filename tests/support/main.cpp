#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "support/data.hpp"

namespace {

constexpr int skipped = 77;

const char* data_folder() { return std::getenv("SLUICE_TEST_DATA"); }

}  // namespace

std::filesystem::path test::data_file(std::string_view relative_path) {
  return std::filesystem::path(data_folder()) / relative_path;
}

int main(int argc, char** argv) {
  const auto given = [&](std::string_view flag) { return std::find(argv + 1, argv + argc, flag) != argv + argc; };
  doctest::Context context(argc, argv);
  if (data_folder() == nullptr) {
    if (given("--test-suite=data")) {
      std::puts("skipped: SLUICE_TEST_DATA is not set");
      return skipped;
    }
    context.addFilter("test-suite-exclude", "data");
  }
  return context.run();
}
