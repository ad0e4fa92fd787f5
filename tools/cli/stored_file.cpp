#include "cli/stored_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <tuple>

#include "sluice/error.hpp"

namespace sluice::cli {
namespace {

int code_of(int result) { return result < 0 ? errno : 0; }

struct statx status_of(const file_descriptor& file) {
  struct statx status{};
  if (::statx(file.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) == 0) return status;
  throw std::system_error(errno, std::generic_category(), "asking about an open file");
}

std::uint64_t nanoseconds_of(const statx_timestamp& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

stored_file::stored_file(std::filesystem::path path, int flags)
    : path_(std::move(path)), file_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  check(code_of(file_.get()), "open");
}

void stored_file::check(int code, const char* doing) const {
  if (code != 0)
    throw error(fmt::format("{}: cannot {}: {}", path_.string(), doing, std::generic_category().message(code)));
}

void stored_file::read_at(std::uint64_t offset, std::span<std::byte> into) const {
  check(file_.read_at(offset, into), "read");
}

void stored_file::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
  check(file_.write_at(offset, bytes), "write");
}

void stored_file::resize(std::uint64_t bytes) const {
  check(code_of(::ftruncate(file_.get(), static_cast<off_t>(bytes))), "write");
}

void stored_file::sync() const {
  // Some file systems cannot sync a folder.
  if (const int code = code_of(::fsync(file_.get())); code != EINVAL) check(code, "write");
}

void stored_file::lock() const {
  if (code_of(::flock(file_.get(), LOCK_EX | LOCK_NB)) != EWOULDBLOCK) return;
  throw error(path_.string() + ": another process is running this job");
}

void stored_file::rename(const std::filesystem::path& to) {
  check(code_of(::rename(path_.c_str(), to.c_str())), "rename");
  path_ = to;
}

void stored_file::take_access_of(const std::filesystem::path& model) const {
  struct stat older{};
  if (::stat(model.c_str(), &older) != 0 || !S_ISREG(older.st_mode)) return;
  std::ignore = ::fchown(file_.get(), older.st_uid, older.st_gid);
  ::fchmod(file_.get(), (older.st_mode & 0777U) | 0600U);
}

std::uint64_t stored_file::size() const { return status_of(file_).stx_size; }

std::uint64_t stored_file::inode() const { return status_of(file_).stx_ino; }

std::uint64_t stored_file::checksum_of_samples(std::uint64_t offset, std::uint64_t bytes) const {
  return cli::checksum_of_samples(bytes,
                                  [&](std::uint64_t at, std::span<std::byte> into) { read_at(offset + at, into); });
}

file_stamp stored_file::stamp() const {
  const struct statx status = status_of(file_);
  return {.bytes = status.stx_size,
          .modified = nanoseconds_of(status.stx_mtime),
          .born = (status.stx_mask & STATX_BTIME) != 0 ? nanoseconds_of(status.stx_btime) : 0,
          .changed = nanoseconds_of(status.stx_ctime),
          .samples = checksum_of_samples(0, status.stx_size)};
}

void sync_folder_of(const std::filesystem::path& path) {
  stored_file(std::filesystem::absolute(path).parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

}  // namespace sluice::cli
