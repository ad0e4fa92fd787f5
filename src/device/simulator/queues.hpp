#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <random>

#include "device/simulator/hazards.hpp"
#include "sluice/device/simulator.hpp"

namespace sluice::detail {

/// A point in a simulated stream.
struct milestone {
  vector_clock clock;
  double time = 0;
  bool reached = false;
  std::exception_ptr failure;
};

/// A copy or a kernel, with its arguments frozen.
struct simulated_work {
  std::string name;
  std::function<void()> run;
  std::vector<access> accesses;
  std::optional<direction> link;              ///< Set for a copy over the link.
  std::array<std::size_t, 2> mapped_bytes{};  ///< What a kernel reads, and writes, in pinned memory.
};

/// The streams of a simulated device: their order, their virtual clock, and the running of their work.
/// The caller holds the device's mutex throughout.
class simulated_queues {
 public:
  explicit simulated_queues(const simulation& setup);

  std::size_t open_stream();
  void close_stream(std::size_t stream);

  void submit(std::size_t stream, simulated_work work);
  std::shared_ptr<milestone> mark(std::size_t stream);
  void wait(std::size_t stream, std::shared_ptr<milestone> other);

  /// Runs ready work of any stream, in a seeded order, until `goal` is reached or nothing more can run now.
  /// Work runs with `lock` released. `hurry` ignores pacing.
  bool advance(const milestone& goal, std::unique_lock<std::mutex>& lock, bool hurry);

  void check_host_access(const access& touched, std::string_view by) const { hazards_.check({&touched, 1}, host_, by); }
  /// Whether the host has seen all of a stream's work end.
  [[nodiscard]] bool is_seen_idle(std::size_t stream) const { return queues_[stream].clock[stream] <= host_[stream]; }
  [[nodiscard]] bool in_use(const access& memory) const { return hazards_.in_use(memory); }
  [[nodiscard]] double end_time() const { return end_time_; }
  [[nodiscard]] double start_seconds() const { return start_seconds_; }

 private:
  struct task {
    std::function<void()> run;
    std::shared_ptr<milestone> after;    ///< An event, or the engine's previous copy.
    std::shared_ptr<milestone> reaches;  ///< Reached when this task ends.
    double end_time = 0;
  };
  struct queue {
    std::deque<task> tasks;
    vector_clock clock;
    double time = 0;
    std::exception_ptr failure;
    bool open = false;
    bool running = false;
  };

  [[nodiscard]] double now() const;
  queue& catch_up(std::size_t stream);
  void run_head(queue& from, std::unique_lock<std::mutex>& lock);

  simulation setup_;
  double start_seconds_;
  double end_time_ = 0;
  double kernels_until_ = 0;
  std::mt19937_64 random_;
  std::deque<queue> queues_;
  std::array<std::shared_ptr<milestone>, 2> last_copy_;
  std::array<double, 2> mapped_until_{};  // Kernels share each direction of the link.
  vector_clock host_;
  hazard_tracker hazards_;
};

}  // namespace sluice::detail
