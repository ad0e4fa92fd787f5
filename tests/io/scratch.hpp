#pragma once

#include <doctest/doctest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <span>
#include <string>
#include <string_view>

namespace test {

/// A folder that lasts as long as this object.
class scratch {
 public:
  scratch() { REQUIRE(::mkdtemp(folder_.data()) != nullptr); }
  scratch(const scratch&) = delete;
  scratch& operator=(const scratch&) = delete;
  ~scratch() { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }

  std::string file(const std::string& name, std::string_view content) const {
    std::ofstream(path(name)) << content;
    return path(name);
  }

  [[nodiscard]] std::string fifo(const std::string& name) const {
    REQUIRE(::mkfifo(path(name).c_str(), 0600) == 0);
    return path(name);
  }

  [[nodiscard]] std::string content(const std::string& name, std::size_t most_bytes = 4096) const {
    std::string bytes(most_bytes, 0);
    bytes.resize(std::ifstream(path(name)).read(bytes.data(), std::ssize(bytes)).gcount());
    return bytes;
  }

  [[nodiscard]] std::ptrdiff_t entries() const {
    return std::distance(std::filesystem::directory_iterator(folder_), std::filesystem::directory_iterator());
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "sluice-test-XXXXXX";
};

inline std::span<const std::byte> bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

inline doctest::Contains saying(const char* words) { return doctest::Contains(words); }

}  // namespace test
