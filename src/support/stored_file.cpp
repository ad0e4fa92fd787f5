#include "support/stored_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <boost/crc.hpp>
#include <tuple>

#include "sluice/error.hpp"

namespace sluice {
namespace {

constexpr const char* label_name = "user.sluice";
constexpr std::array stamp_fields{&file_stamp::bytes, &file_stamp::modified, &file_stamp::born, &file_stamp::changed,
                                  &file_stamp::samples};

[[noreturn]] void refuse_second_process(const std::filesystem::path& path) {
  throw error(path.string() + ": another process is running this job");
}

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

void put_stamps(detail::field_writer& to, const std::vector<file_stamp>& stamps) {
  to.put_number(stamps.size());
  for (const file_stamp& each : stamps) {
    for (const auto field : stamp_fields) to.put_number(each.*field);
  }
}

std::vector<file_stamp> take_stamps(detail::field_reader& from) {
  std::vector<file_stamp> stamps;
  for (std::uint64_t left = from.take_number(); left != 0; --left) {
    file_stamp& stamp = stamps.emplace_back();
    for (const auto field : stamp_fields) stamp.*field = from.take_number();
  }
  return stamps;
}

std::uint64_t checksum_of(std::span<const std::byte> bytes) {
  boost::crc_32_type sum;
  sum.process_bytes(bytes.data(), bytes.size());
  return sum.checksum();
}

std::uint64_t checksum_of_samples(std::uint64_t bytes, const read_function& read) {
  constexpr std::size_t blocks = 32;
  constexpr std::size_t block_bytes = 4096;
  std::vector<std::byte> samples(std::min<std::uint64_t>(bytes, blocks * block_bytes));
  if (samples.size() == bytes) {
    read(0, samples);
    return checksum_of(samples);
  }
  for (std::size_t index = 0; index < blocks; ++index) {
    const std::uint64_t last = bytes - block_bytes;
    read(index + 1 == blocks ? last : last / (blocks - 1) * index,
         std::span(samples).subspan(index * block_bytes, block_bytes));
  }
  return checksum_of(samples);
}

bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

std::string identity_of(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0)
    return S_ISREG(status.st_mode) ? fmt::format("{}:{}", status.st_dev, status.st_ino) : "";
  std::error_code ignored;
  fs::path target = fs::absolute(path, ignored);
  for (int hops = 0; hops < 40 && fs::is_symlink(target, ignored); ++hops) {
    target = target.parent_path() / fs::read_symlink(target, ignored);
  }
  return fs::weakly_canonical(target, ignored);
}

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
  if (code_of(::flock(file_.get(), LOCK_EX | LOCK_NB)) == EWOULDBLOCK) refuse_second_process(path_);
}

void stored_file::rename(const std::filesystem::path& to) {
  check(code_of(::rename(path_.c_str(), to.c_str())), "rename");
  path_ = to;
}

void stored_file::set_label(const std::string& text) const {
  text.empty() ? ::fremovexattr(file_.get(), label_name)
               : ::fsetxattr(file_.get(), label_name, text.data(), text.size(), 0);
}

bool stored_file::has_label(const std::string& text) const {
  std::string found(text.size(), '\0');
  return ::fgetxattr(file_.get(), label_name, found.data(), found.size()) == std::ssize(text) && found == text;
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
  return sluice::checksum_of_samples(bytes,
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

// Each name stands for one byte of its folder. A folder takes only shared locks, so this asks who else has one.
file_descriptor reserve_name(const std::filesystem::path& path) {
  file_descriptor folder(
      ::open(std::filesystem::absolute(path).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::string name = path.filename();
  struct flock own{
      .l_type = F_RDLCK, .l_start = static_cast<off_t>(checksum_of(std::as_bytes(std::span(name)))), .l_len = 1};
  struct flock others = own;
  others.l_type = F_WRLCK;
  if (::fcntl(folder.get(), F_OFD_SETLK, &own) == 0 && ::fcntl(folder.get(), F_OFD_GETLK, &others) == 0 &&
      others.l_type != F_UNLCK) {
    refuse_second_process(path);
  }
  return folder;
}

}  // namespace sluice
