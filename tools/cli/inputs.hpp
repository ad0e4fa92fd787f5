#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "cli/checkpoint_file.hpp"
#include "cli/files.hpp"
#include "cli/request.hpp"

namespace sluice::cli {

/// True for a socket's address, a pipe and a terminal. It opens nothing.
bool is_stream(const std::string& name);

/// A request's inputs, open, and the job that its pipeline makes for them.
class inputs {
 public:
  /// `interrupt` abandons the wait for a header or a connection, and later ends the inputs if they are live.
  /// `explain` opens no socket. The job keeps its state as the one that is `resumed` did.
  inputs(const request& asked, const std::stop_token& interrupt, const std::optional<saved_job>& resumed);
  ~inputs();

  [[nodiscard]] const ready::job& job() const { return *job_; }
  [[nodiscard]] const std::vector<any_input>& arguments() const { return arguments_; }
  /// Where the job writes: to `result`, and any count of bad samples to `notices`.
  [[nodiscard]] std::vector<any_output> outputs(sink& result);
  /// The length, if it is known before reading.
  [[nodiscard]] std::optional<std::uint64_t> items() const;
  /// Of all inputs together.
  [[nodiscard]] std::size_t item_bytes() const;
  /// True if one is a stream of no stated length, for which a signal is a normal end.
  [[nodiscard]] bool live() const;
  /// After the run: why a connection ended early, or an empty string.
  [[nodiscard]] std::string failure() const;

  /// All that the job reads: those of the inputs, and then those that flags name.
  [[nodiscard]] std::vector<std::string> files() const;
  /// What the user should hear of so far, and with `ended` the sockets' counters.
  [[nodiscard]] std::vector<std::string> notices(bool ended) const;
  /// A JSON array of the sockets' counters, or an empty string if there is no socket.
  [[nodiscard]] std::string counters_as_json() const;
  /// The same in Prometheus's text format. Any thread may call it.
  [[nodiscard]] std::string counters_as_metrics() const;

 private:
  class input;

  void announce_sockets();

  std::unique_ptr<source> unopened_;
  std::vector<std::unique_ptr<input>> opened_;
  std::vector<any_input> arguments_;
  std::optional<ready::job> job_;
  findings found_;
  std::vector<std::uint64_t> not_finite_;  ///< For each channel.
  bool announced_ = false;
};

}  // namespace sluice::cli
