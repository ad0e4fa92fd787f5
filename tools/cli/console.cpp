#include "cli/console.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <set>

#include "sluice/io/output_file.hpp"
#include "sluice/io/printable.hpp"
#include "support/text.hpp"

namespace sluice::cli {
namespace {

constexpr std::chrono::milliseconds drawing_period(100);
constexpr std::size_t bar_columns = 24;
constexpr std::string_view clear_line = "\r\x1b[K";

const std::chrono::steady_clock::time_point program_start = std::chrono::steady_clock::now();

void to_standard_error(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void reserve_standard_descriptors() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // `open` takes the lowest free number, which is this one.
    if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

double seconds_since_start() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - program_start).count();
}

void say(std::string_view line) { to_standard_error("sluice: " + io::printable(line) + "\n"); }

void say(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) say(line);
}

void say_once(const std::vector<std::string>& lines) {
  static std::mutex mutex;
  static std::set<std::string> said;
  const std::scoped_lock lock(mutex);
  for (const std::string& line : lines) {
    if (said.insert(line).second) say(line);
  }
}

void print(std::string_view text) { io::output_file("-").write(text); }

progress_bar::progress_bar(std::optional<std::uint64_t> total_items, std::size_t item_bytes, bool beside_output)
    : total_items_(total_items),
      item_bytes_(item_bytes),
      next_drawing_(::isatty(STDERR_FILENO) != 0 && !(beside_output && ::isatty(STDOUT_FILENO) != 0)
                        ? start_
                        : clock::time_point::max()) {}

progress_bar::~progress_bar() {
  if (drawn_) to_standard_error(clear_line);
}

void progress_bar::show(std::uint64_t items) {
  const clock::time_point now = clock::now();
  if (now < next_drawing_ || items == 0) return;
  next_drawing_ = now + drawing_period;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  const double bytes = static_cast<double>(items) * static_cast<double>(item_bytes_);
  std::string line = with_si_prefix(bytes, "B", si_style::sentence) + "  " +
                     with_si_prefix(bytes / seconds, "B/s", si_style::sentence);
  if (total_items_) {
    const double done = std::min(1.0, static_cast<double>(items) / static_cast<double>(*total_items_));
    std::string bar(static_cast<std::size_t>(done * bar_columns), '#');
    bar.resize(bar_columns, '.');
    line = "[" + bar + "] " + std::to_string(static_cast<int>(done * 100)) + "%  " + line + "  " +
           with_si_prefix(seconds / done - seconds, "s", si_style::sentence) + " left";
  }
  to_standard_error(std::string(clear_line) + line.substr(0, terminal_columns() - 1));
  drawn_ = true;
}

}  // namespace sluice::cli
