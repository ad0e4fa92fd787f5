#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::cli {

/// Occupies the standard descriptors that are closed, so that no file takes their place and gets the messages.
/// Using one still fails. Call it first of all.
void reserve_standard_descriptors();

/// Since the program began.
double seconds_since_start();

/// One line on standard error, in which nothing can steer a terminal.
void say(std::string_view line);
void say(const std::vector<std::string>& lines);
/// The same, less the lines that it has said before. Any thread may call it.
void say_once(const std::vector<std::string>& lines);
/// Writes the program's own text to standard output, or throws.
void print(std::string_view text);

/// Shows how far a run is, if standard error is a terminal, and clears its line at the end.
/// `beside_output` says that the result goes to standard output, where the bar must not draw over it.
class progress_bar {
 public:
  progress_bar(std::optional<std::uint64_t> total_items, std::size_t item_bytes, bool beside_output);
  progress_bar(const progress_bar&) = delete;
  progress_bar& operator=(const progress_bar&) = delete;
  ~progress_bar();

  /// One thread calls it at a time.
  void show(std::uint64_t items);

 private:
  using clock = std::chrono::steady_clock;

  std::optional<std::uint64_t> total_items_;
  std::size_t item_bytes_;
  clock::time_point start_ = clock::now();
  clock::time_point next_drawing_;
  bool drawn_ = false;
};

}  // namespace sluice::cli
