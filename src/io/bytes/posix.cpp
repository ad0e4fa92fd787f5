#include "io/bytes/posix.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "io/bytes/layers.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

class file_source final : public positioned_source {
 public:
  file_source(const origin& from, file_descriptor file, std::uint64_t start, std::uint64_t end)
      : positioned_source(end - start), from_(from), file_(std::move(file)), start_(start) {}

 private:
  void read_items(std::uint64_t offset, std::span<std::byte> into) override {
    const int code = file_.read_at(start_ + offset, into);
    if (code == ENODATA) from_.fail("shrank while it was being read");
    if (code != 0) from_.fail_call("read", code);
  }

  const origin& from_;
  file_descriptor file_;
  std::uint64_t start_;
};

class pipe_source final : public source {
 public:
  pipe_source(const origin& from, file_descriptor pipe) : from_(from), pipe_(std::move(pipe)) {
    ::fcntl(pipe_.get(), F_SETPIPE_SZ, 1 << 20);  // fewer wake-ups; a refusal does no harm
  }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    // Polling comes first, as a FIFO that has no writer yet would read as ended.
    while (!into.empty() && wait_until_ready(from_, pipe_, POLLIN, deadline, stop)) {
      const ssize_t count = ::read(pipe_.get(), into.data(), into.size());
      if (count > 0) return count;
      if (count == 0) return std::nullopt;
      if (errno != EINTR && errno != EAGAIN) from_.fail_call("read");
    }
    return 0;
  }

 private:
  const origin& from_;
  file_descriptor pipe_;
};

}  // namespace

bool wait_until_ready(const origin& from, const file_descriptor& file, short events, source::time_point deadline,
                      const std::stop_token& stop) {
  using namespace std::chrono;
  std::array<pollfd, 2> watched = {{{file.get(), events, 0}, {-1, POLLIN, 0}}};
  if (::poll(watched.data(), 1, 0) > 0) return true;

  const file_descriptor wake(::eventfd(0, EFD_CLOEXEC));
  if (!wake) from.fail_call("wait");
  watched[1].fd = wake.get();
  const std::stop_callback on_stop(stop, [&] { ::eventfd_write(wake.get(), 1); });
  for (auto now = steady_clock::now(); now < deadline && !stop.stop_requested(); now = steady_clock::now()) {
    const nanoseconds left = deadline - now;
    const timespec timeout = {duration_cast<seconds>(left).count(), (left % 1s).count()};
    if (::ppoll(watched.data(), watched.size(), &timeout, nullptr) < 0 && errno != EINTR) from.fail_call("wait");
    if (watched[0].revents != 0) return true;
  }
  return false;
}

std::unique_ptr<source> open_bytes(const origin& from, const std::string& path) {
  file_descriptor file(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) from.fail_call("open");
  if (S_ISDIR(status.st_mode)) from.fail("is a directory, not a file of samples");
  if (!S_ISREG(status.st_mode)) return std::make_unique<pipe_source>(from, std::move(file));
  // Standard input may be a file that someone has read a part of.
  const off_t start = std::clamp<off_t>(::lseek(file.get(), 0, SEEK_CUR), 0, status.st_size);
  return std::make_unique<file_source>(from, std::move(file), start, status.st_size);
}

std::unique_ptr<source> spool(const origin& from, source& bytes, const std::stop_token& stop) {
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
  const std::string doing = "make a temporary copy in " + excerpt(folder) + " (set TMPDIR to use another folder)";
  std::string path = folder + "/sluice-XXXXXX";
  file_descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) from.fail_call(doing.c_str());
  ::unlink(path.c_str());

  std::uint64_t size = 0;
  for (std::string block; append_some(bytes, block, source::time_point::max(), stop); block.clear()) {
    if (stop.stop_requested()) throw cancelled();
    if (const int code = file.write_at(size, std::as_bytes(std::span(block)))) from.fail_call(doing.c_str(), code);
    size += block.size();
  }
  return std::make_unique<file_source>(from, std::move(file), 0, size);
}

}  // namespace sluice::io::detail
