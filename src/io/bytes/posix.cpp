#include "io/bytes/posix.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "io/bytes/layers.hpp"
#include "io/text.hpp"
#include "support/waiter.hpp"

namespace sluice::io::detail {
namespace {

using shared_descriptor = std::shared_ptr<file_descriptor>;

input_ptr read_file(origin& from, const shared_descriptor& file, std::uint64_t start, std::uint64_t end) {
  return positioned(from, end - start, 1, [&from, file, start](std::uint64_t offset, std::span<std::byte> into) {
    const int code = file->read_at(start + offset, into);
    if (code == ENODATA) from.fail("shrank while it was being read");
    if (code != 0) from.fail_call("read", code);
  });
}

/// A FIFO that may have no writer yet must be polled at first, as it would read as ended.
input_ptr read_pipe(origin& from, const shared_descriptor& pipe, bool has_had_writer) {
  constexpr int wanted_bytes = 1 << 20;  // the most that Linux grants by default; a refusal does no harm
  if (::fcntl(pipe->get(), F_GETPIPE_SZ) < wanted_bytes) ::fcntl(pipe->get(), F_SETPIPE_SZ, wanted_bytes);
  const bool non_blocking = (::fcntl(pipe->get(), F_GETFL) & O_NONBLOCK) != 0;
  const auto sleeper = std::make_shared<waiter>();
  return streamed(from, [=, &from](auto into, auto deadline, auto& stop) mutable -> read_result {
    for (bool ready = non_blocking && has_had_writer;; ready = false) {
      if (ready || sleeper->wait(*pipe, POLLIN, deadline, stop)) {
        has_had_writer = true;
        const ssize_t count = ::read(pipe->get(), into.data(), into.size());
        if (count >= 0) return count > 0 ? read_result(count) : std::nullopt;
        if (errno != EINTR && errno != EAGAIN) from.fail_call("read");
      }
      if (time_is_up(deadline, stop)) return 0;
    }
  });
}

}  // namespace

input_ptr open_bytes(origin& from, const std::string& path) {
  constexpr int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  file_descriptor file(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path.c_str(), flags));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) from.fail_call("open");
  if (S_ISDIR(status.st_mode))
    from.fail("is a directory, not a file of samples; to read its files as one stream, add a pattern such as /*.npy");
  if (S_ISREG(status.st_mode)) from.note_file(path == "-" ? "/dev/stdin" : path);
  if (path == "-" && S_ISFIFO(status.st_mode)) {
    // Opening a pipe afresh makes it non-blocking for us without changing it for whoever shares it.
    if (file_descriptor own{::open("/proc/self/fd/0", flags)}) file = std::move(own);
  }
  const auto shared = std::make_shared<file_descriptor>(std::move(file));
  if (!S_ISREG(status.st_mode)) return read_pipe(from, shared, path == "-");
  // Standard input may be a file that someone has read a part of.
  return read_file(from, shared, std::clamp<off_t>(::lseek(shared->get(), 0, SEEK_CUR), 0, status.st_size),
                   status.st_size);
}

input_ptr with_random_access(const input_ptr& bytes) {
  if (bytes->random_access()) return bytes;
  origin& from = bytes->from();
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
  const std::string doing = "make a temporary copy in " + excerpt(folder) + " (set TMPDIR to use another folder)";
  std::string path = folder + "/sluice-XXXXXX";
  file_descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) from.fail_call(doing);
  ::unlink(path.c_str());

  std::uint64_t size = 0;
  for (std::string block; append_some(*bytes, block, forever, from.stop); block.clear()) {
    if (from.stop.stop_requested()) throw cancelled();
    if (const int code = file.write_at(size, std::as_bytes(std::span(block)))) from.fail_call(doing, code);
    size += block.size();
  }
  return read_file(from, std::make_shared<file_descriptor>(std::move(file)), 0, size);
}

}  // namespace sluice::io::detail
