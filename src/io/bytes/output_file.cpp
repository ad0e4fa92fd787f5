#include "sluice/io/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include "io/origin.hpp"
#include "support/stored_file.hpp"
#include "support/waiter.hpp"

namespace sluice::io {
namespace {

namespace fs = std::filesystem;

std::string path_of_descriptor(int number) { return "/proc/self/fd/" + std::to_string(number); }

/// The descriptor of this process that `path` stands for, as `/dev/fd/3` does.
std::optional<int> descriptor_named_by(const fs::path& path) {
  if (path == "-") return STDOUT_FILENO;
  if (path.parent_path() != "/dev/fd" && path.parent_path() != "/proc/self/fd") return std::nullopt;
  const std::string digits = path.filename();
  int number = -1;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

/// Follows symbolic links, even to a file that does not exist yet.
fs::path final_target(fs::path path) {
  std::error_code failure;
  for (int hops = 0; hops < 40 && !descriptor_named_by(path); ++hops) {
    const fs::path link = fs::read_symlink(path, failure);
    if (failure) break;
    path = path.parent_path() / link;
  }
  return path;
}

/// `write` with SIGPIPE held back and discarded, on this thread alone.
ssize_t write_without_signal(int file, std::span<const std::byte> bytes) {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t count = ::write(file, bytes.data(), bytes.size());
  const int code = errno;
  const timespec at_once{};
  if (count != std::ssize(bytes) && sigismember(&before, SIGPIPE) == 0) sigtimedwait(&broken_pipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = code;
  return count;
}

}  // namespace

struct output_file::state {
  explicit state(const std::string& name) : to(name == "-" ? "standard output" : name) {}
  state(const state&) = delete;
  state& operator=(const state&) = delete;
  ~state() {
    if (!temporary.empty() && temporary != kept) ::unlink(temporary.c_str());
  }

  void adopt(int number) {
    struct stat status{};
    if (::fstat(number, &status) != 0) to.fail_call("write");
    is_socket = S_ISSOCK(status.st_mode);
    // Opening a pipe afresh makes it non-blocking for us without changing it for whoever shares it.
    if (S_ISFIFO(status.st_mode)) file = open_directly(path_of_descriptor(number));
    if (!file) file = file_descriptor(::fcntl(number, F_DUPFD_CLOEXEC, 0));
  }

  void open_special(bool is_fifo, const std::stop_token& stop) {
    for (file = open_directly(target); !file; file = open_directly(target)) {
      if (!is_fifo || errno != ENXIO) to.fail_call("write");
      if (stop.stop_requested()) throw cancelled();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));  // nothing announces a FIFO's first reader
    }
    seekable = ::lseek(file.get(), 0, SEEK_CUR) == 0;
  }

  /// The file has no name where the file system allows, so that not even a killed process leaves anything behind.
  void stage(mode_t mode) {
    staged = seekable = true;
    if (::access("/proc/self/fd", X_OK) == 0) {
      file = file_descriptor(::open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    }
    if (file) return;
    name_temporary([&](const char* path) {
      file = file_descriptor(::open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
      return static_cast<bool>(file);
    });
  }

  void link_temporary() {
    if (!temporary.empty()) return;
    const std::string nameless = path_of_descriptor(file.get());
    name_temporary(
        [&](const char* path) { return ::linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0; });
  }

  /// A name is not used again, since a process that was to write a part of an earlier output may still open it.
  template <class Create>
  void name_temporary(Create create) {
    const std::string stem = ".sluice-" + std::to_string(::getpid()) + "-";
    for (std::random_device random; temporary.empty();) {
      const fs::path path = target.parent_path() / (stem + std::to_string(random()) + ".part");
      if (create(path.c_str())) temporary = path;
      if (temporary.empty() && errno != EEXIST) to.fail_call("create");
    }
  }

  /// A mount point, such as one file mounted into a container, cannot be replaced. It is overwritten.
  void replace_target() {
    if (::rename(temporary.c_str(), target.c_str()) == 0) return temporary.clear();
    std::error_code failure(errno, std::generic_category());
    if (errno == EBUSY || errno == EXDEV)
      fs::copy_file(temporary, target, fs::copy_options::overwrite_existing, failure);
    if (!failure) return;
    to.fail("cannot replace: {}; the result is kept as {}", failure.message(), std::exchange(temporary, {}).string());
  }

  /// Makes a file beside the output the unfinished one.
  void go_on_in(stored_file found) {
    found.lock();
    if (!temporary.empty() && temporary != kept) ::unlink(temporary.c_str());
    file = open_directly(temporary = kept = found.path());
    if (!file) to.fail_call("write");
    partial = std::move(found);
  }

  /// The empty file reserves a name that nobody else has.
  void name_partial() {
    link_temporary();
    std::string path = target.string() + ".XXXXXX.partial";
    if (!file_descriptor(::mkostemps(path.data(), 8, O_CLOEXEC)) || ::rename(temporary.c_str(), path.c_str()) != 0)
      to.fail_call("create");
    temporary.clear();
    go_on_in(stored_file(path, O_RDWR));
    sync_folder_of(path);
  }

  void grow_to(std::uint64_t end) {
    for (std::uint64_t seen = written; seen < end && !written.compare_exchange_weak(seen, end);) {
    }
  }

  static file_descriptor open_directly(const fs::path& path) {
    return file_descriptor(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
  }

  detail::origin to;
  file_descriptor file;
  fs::path target;
  fs::path temporary;
  fs::path kept;
  std::optional<stored_file> partial;  // If it is kept for checkpoints.
  bool staged = false;
  bool seekable = false;
  bool is_socket = false;
  std::atomic<std::uint64_t> written = 0;
};

output_file::output_file(const std::string& name, const std::stop_token& stop) : state_(std::make_unique<state>(name)) {
  state& self = *state_;
  if (name.empty()) throw usage_error("an output needs a name");
  const fs::path target = final_target(name);
  if (const auto number = descriptor_named_by(target)) {
    self.adopt(*number);
    self.target = path_of_descriptor(*number);
    return;
  }
  self.target = fs::absolute(target);
  struct stat older{};
  if (::stat(self.target.c_str(), &older) != 0) {
    if (errno != ENOENT) self.to.fail_call("create");
    self.stage(0666);
  } else if (S_ISREG(older.st_mode)) {
    if (::access(self.target.c_str(), W_OK) != 0) self.to.fail_call("replace");
    self.stage(0600);
    // The new file takes the older one's place in these respects too, as far as we are allowed.
    std::ignore = ::fchown(self.file.get(), older.st_uid, older.st_gid);
    ::fchmod(self.file.get(), older.st_mode & 0777);
  } else {
    self.open_special(S_ISFIFO(older.st_mode), stop);
  }
}

output_file::~output_file() = default;

void output_file::write(std::span<const std::byte> bytes, const std::stop_token& stop) {
  state& self = *state_;
  if (self.seekable) return write_at(self.written, bytes);
  while (!bytes.empty()) {
    const ssize_t count = self.is_socket
                              ? ::send(self.file.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                              : write_without_signal(self.file.get(), bytes);
    if (count >= 0) {
      self.written += count;
      bytes = bytes.subspan(count);
    } else if (errno != EAGAIN && errno != EINTR) {
      self.to.fail_call("write");
    } else {
      waiter().wait_or_cancel(self.file, POLLOUT, stop);
    }
  }
}

bool output_file::random_access() const { return state_->seekable; }

void output_file::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (!random_access()) state_->to.refuse("can only be written in order");
  if (const int code = state_->file.write_at(offset, bytes)) state_->to.fail_call("write", code);
  if (!bytes.empty()) state_->grow_to(offset + bytes.size());
}

std::uint64_t output_file::size() const {
  if (state_->temporary.empty()) return state_->written;
  // Opening the file again makes a network file system show what other machines wrote.
  const file_descriptor fresh = state::open_directly(state_->temporary);
  struct stat status{};
  if (::fstat(fresh ? fresh.get() : state_->file.get(), &status) != 0) state_->to.fail_call("measure");
  return status.st_size;
}

std::string output_file::share() {
  if (!random_access()) state_->to.refuse("can only be written in order, so by one process");
  if (!state_->staged) return state_->target;
  state_->link_temporary();
  return state_->temporary;
}

bool output_file::use_partial_file(const std::string& path) {
  if (!state_->staged) return false;
  if (!state_->temporary.empty()) ::unlink(state_->temporary.c_str());
  state_->file = state::open_directly(state_->temporary = state_->kept = path);
  if (!state_->file) state_->to.fail_call("write");
  return true;
}

std::vector<std::string> output_file::files() const { return {state_->target}; }

std::vector<std::byte> output_file::keep_for_checkpoint(std::uint64_t bytes) {
  return detail::headed_output{*this}.keep(bytes);
}

void output_file::resume_after(std::uint64_t bytes, std::span<const std::byte> kept) {
  if (const detail::headed_output all{*this}; !all.take_up(kept)) all.require(bytes);
}

std::vector<std::byte> detail::headed_output::keep(std::uint64_t bytes) const {
  output_file::state& self = *file.state_;
  const bool is_callers = !self.kept.empty() && !self.partial;
  if (bytes == 0 || !self.staged || is_callers) return {};
  if (!self.partial) self.name_partial();
  self.partial->sync();
  sluice::detail::field_writer kept;
  kept.put_text(self.target.filename());
  kept.put_text(self.partial->path().filename());
  for (const std::uint64_t number : {header_bytes, bytes, self.partial->checksum_of_samples(header_bytes, bytes)})
    kept.put_number(number);
  return std::move(kept.bytes);
}

bool detail::headed_output::take_up(std::span<const std::byte> kept) const {
  output_file::state& self = *file.state_;
  sluice::detail::field_reader fields(kept, "the checkpoint was taken with another kind of sink");
  if (kept.empty() || !self.staged || fields.take_text() != self.target.filename()) return false;
  const fs::path partial = self.target.parent_path() / fs::path(fields.take_text()).filename();
  if (fields.take_number() != header_bytes) self.to.refuse("was begun with another header");
  const std::uint64_t bytes = fields.take_number();
  const std::uint64_t end = header_bytes + bytes;
  const auto holds_them = [&, checksum = fields.take_number()](const fs::path& path) {
    if (!is_file(path)) return false;
    const stored_file found(path, O_RDONLY);
    return found.size() >= end && found.checksum_of_samples(header_bytes, bytes) == checksum;
  };
  if (partial.extension() == ".partial" && holds_them(partial)) {
    if (self.kept != partial) self.go_on_in(stored_file(partial, O_RDWR | O_NOFOLLOW));
    self.partial->resize(end);
    self.written = end;
    return true;
  }
  if (!holds_them(self.target)) {
    self.to.refuse("the results before the checkpoint were kept in {}, which is missing or has changed",
                   partial.string());
  }
  // The run went on to its end, and so they are in the output.
  const stored_file finished(self.target, O_RDONLY);
  std::vector<std::byte> block;
  for (std::uint64_t offset = header_bytes; offset < end; offset += block.size()) {
    block.resize(std::min<std::uint64_t>(end - offset, std::size_t{1} << 20U));
    finished.read_at(offset, block);
    file.write_at(offset, block);
  }
  return true;
}

void detail::headed_output::require(std::uint64_t bytes) const {
  if (bytes == 0 || !file.state_->staged || !file.state_->kept.empty() || file.size() >= header_bytes + bytes) return;
  file.state_->to.refuse("the results before the checkpoint were not written to this file, which would lack them");
}

void output_file::commit() {
  state& self = *state_;
  if (!self.file) self.to.refuse("was committed twice");
  if (self.staged) self.link_temporary();
  if (const int code = self.file.close()) self.to.fail_call("write", code);
  if (self.staged) self.replace_target();
}

}  // namespace sluice::io
