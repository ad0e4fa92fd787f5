#pragma once

#include <string>
#include <thread>

#include "cli/inputs.hpp"

namespace sluice::cli {

/// Rewrites a file with the job's counters, at once and then every second.
class metrics_file {
 public:
  /// Throws if the file cannot be written. A later failure is only reported, so that it costs no results.
  metrics_file(const request& asked, const inputs& watched, std::stop_token interrupt);
  metrics_file(const metrics_file&) = delete;
  metrics_file& operator=(const metrics_file&) = delete;
  /// Writes it for the last time.
  ~metrics_file();

  /// Takes the counters of a run that has ended.
  void end_with(const report& done);

 private:
  void refresh_until(const std::stop_token& ended);
  void write() const;
  void try_write() noexcept;

  const request& asked_;
  const inputs& watched_;
  std::stop_token interrupt_;
  report latest_;
  bool has_failed_ = false;
  std::jthread refresher_;
};

}  // namespace sluice::cli
