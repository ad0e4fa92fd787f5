// The libFuzzer target. Its input is an array's metadata and, after a zero byte, what its first files hold.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "sluice/runtime/stored_form.hpp"
#include "sluice/stores/zarr.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace fs = std::filesystem;
  static const fs::path folder = fs::temp_directory_path() / ("sluice-fuzz-" + std::to_string(::getpid()));
  const std::string_view all(reinterpret_cast<const char*>(data), size);
  const std::size_t end = std::min(all.find('\0'), size);
  fs::create_directories(folder);
  std::ofstream(folder / "zarr.json") << all.substr(0, end);
  for (const char* key : {"0", "0.0", "c.0.0"}) std::ofstream(folder / key) << all.substr(std::min(end + 1, size));
  try {
    const auto reader = sluice::zarr::open_reader(folder);
    std::vector<std::byte> values(std::min<std::uint64_t>(*reader->size(), 512));
    (void)reader->compressed_form()->frames();
    reader->read_at(0, values);
    reader->read_at(*reader->size() - values.size(), values);
  } catch (const sluice::error&) {  // NOLINT(bugprone-empty-catch): any other exception is a fault.
  }
  return 0;
}
