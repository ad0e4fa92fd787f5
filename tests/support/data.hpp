#pragma once

#include <filesystem>
#include <string_view>

namespace test {

/// A recording under SLUICE_TEST_DATA. Tests that use it belong to the suite "data".
std::filesystem::path data_file(std::string_view relative_path);

}  // namespace test
