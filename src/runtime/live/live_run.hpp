#pragma once

#include "runtime/live/input_zipper.hpp"
#include "runtime/live/result_queue.hpp"
#include "runtime/run/chunk_driver.hpp"
#include "sluice/runtime/any_live.hpp"

namespace sluice::detail {

/// A run over input that arrives with time: a chunk builder, the ready ring, drivers, and a callback or a queue.
class live_run {
 public:
  /// With a stream, the results stay on the device and are lent to its work.
  static std::shared_ptr<live_run> start(const std::shared_ptr<pipeline_state>& of, result_callback on_result,
                                         std::optional<cuda_stream> results_stream, const schedule& how);
  live_run(const std::shared_ptr<pipeline_state>& of, result_callback on_result,
           std::optional<cuda_stream> results_stream, const schedule& how);

  /// Runs one of the user's calls.
  template <class Body>
  auto for_user(Body body) {
    return run_.for_user(lane_, body);
  }

  [[nodiscard]] run_context& context() noexcept { return run_; }
  /// For calls that take or order all the inputs at once, so no input may be ahead of the others.
  chunk_builder& level_builder();
  [[nodiscard]] chunk_builder& builder() noexcept { return builder_; }
  [[nodiscard]] input_zipper& zipper() noexcept { return zipper_; }
  std::span<const any_chunk> next(bool wait);
  void finish();
  std::vector<std::byte> suspend();
  [[nodiscard]] bool finished() { return results_.is_drained(); }
  /// Cancels the run unless all its slots are free, so that only then its workspace is kept.
  void close() noexcept;

 private:
  void drive();
  next_slot pop_slot(zero_jobs& zeros, bool wait);
  slot* acquire_spare(std::uint64_t sequence, bool wait);
  void deliver(slot& ready);

  result_callback on_result_;
  std::optional<cuda_stream> results_stream_;
  run_context run_;
  lane& lane_;
  slot_delivery order_;
  ready_ring ring_;
  result_queue results_;
  chunk_builder builder_;
  input_zipper zipper_;
};

}  // namespace sluice::detail
