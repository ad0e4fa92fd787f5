#include "harness/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "harness/measure.hpp"
#include "sluice/device/device.hpp"
#include "sluice/io/writer.hpp"

namespace bench {

descriptor::descriptor(const std::string& path, int flags)
    : file_descriptor(checked(::open(path.c_str(), flags | O_CLOEXEC, 0600), path.c_str())) {}

void descriptor::read_at(std::uint64_t offset, std::span<std::byte> into) const {
  require(file_descriptor::read_at(offset, into) == 0, "a file cannot be read to its end");
}

void descriptor::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
  require(file_descriptor::write_at(offset, bytes) == 0, "a file cannot be written; is the disk full?");
}

scratch_folder::scratch_folder() {
  std::string pattern = std::filesystem::temp_directory_path() / "sluice-bench-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw std::system_error(errno, std::generic_category(), pattern);
  path_ = pattern;
}

scratch_folder::~scratch_folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void for_each_block(std::size_t file_bytes, const std::function<void(unsigned, std::size_t, std::size_t)>& body) {
  static const unsigned cores = sluice::usable_cores();
  std::atomic<std::size_t> next = 0;
  on_threads(cores, [&](unsigned thread) {
    for (std::size_t at = next.fetch_add(file_block_bytes); at < file_bytes; at = next.fetch_add(file_block_bytes)) {
      body(thread, at, std::min(file_block_bytes, file_bytes - at));
    }
  });
}

std::string save(const std::string& path, std::span<const std::byte> samples, const sluice::io::stream_format& format) {
  const auto file = sluice::io::open_writer(path, format);
  file->write(samples, {});
  file->commit();
  return path;
}

}  // namespace bench
