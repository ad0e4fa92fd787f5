#pragma once

#include "runtime/batch/batch_setup.hpp"
#include "runtime/batch/ordered_reader.hpp"
#include "runtime/run/chunk_driver.hpp"
#include "runtime/run/ready_ring.hpp"
#include "runtime/run/slot_delivery.hpp"

namespace sluice::detail {

/// A run over arrays and sources. Make it with `make_run`.
///
/// Drivers claim chunks by position. If a source can only be read in order, a reader claims them and passes them
/// through the ready ring.
class batch_run {
 public:
  batch_run(std::shared_ptr<pipeline_state> of, batch_setup setup, const schedule& how);

  /// Sizes the vectors, and restores a checkpoint.
  void open();
  /// Returns once the outputs are complete.
  report run();
  /// Returns once all is queued, between the past and the future work of `stream`.
  void enqueue(stream_id stream);

  [[nodiscard]] run_context& context() noexcept { return run_; }
  void close() noexcept {}
  [[nodiscard]] range_merger& merger() { return order_.merger(); }
  [[nodiscard]] output_binding& outputs() noexcept { return setup_.out; }

 private:
  void wait_for_callers_stream();
  void find_losses(std::uint64_t items, std::vector<stretches> of_ordered = {});
  job claim_next();
  void load(slot& claimed);
  next_slot claim_slot(bool wait);
  next_slot pop_slot(bool wait);
  void read_in_order(unsigned reader);
  [[nodiscard]] bool is_checkpoint_due() const;
  void take_checkpoint();
  void drive();
  void note_ends(std::uint64_t spare_bytes);

  // In direct_run.cpp.
  [[nodiscard]] bool is_direct() const;
  void issue_all(bool waits);
  void require_no_earlier_fault();

  batch_setup setup_;
  run_context run_;
  lane& lane_;
  slot_delivery order_;
  std::optional<ordered_reader> reader_;
  std::optional<ready_ring> ring_;
  std::optional<cuda_stream> after_;
  std::function<void(std::span<const std::byte>)> on_checkpoint_;
  double checkpoint_seconds_;
  double checkpoint_due_ = 0;

  std::mutex claim_mutex_;  // Orders the claims.
  std::uint64_t end_ = 0;
  ending ends_ = ending::stream;
  std::atomic<bool> exhausted_ = false;
};

}  // namespace sluice::detail
