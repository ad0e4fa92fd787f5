#pragma once

#include <functional>

#include "runtime/combiner.hpp"
#include "runtime/meter.hpp"
#include "runtime/tenancy.hpp"

namespace sluice::detail {

/// The ring of slots for one lane: acquire, fill, seal, launch, retire, deposit. Any thread may take a slot through
/// any step; results are delivered in order, by one thread at a time.
class conveyor {
 public:
  /// Hands a slot's results over, and has the slot given to `release`, at once or later.
  using delivery = std::function<void(slot&)>;

  conveyor(std::shared_ptr<definition> of, const std::shared_ptr<const site>& where, const request& asked,
           const schedule& how, delivery deliver);
  conveyor(const conveyor&) = delete;
  conveyor& operator=(const conveyor&) = delete;
  ~conveyor();

  [[nodiscard]] detail::halt& halt() noexcept { return control_.halt; }
  [[nodiscard]] const patience& waits() const noexcept { return control_.waits; }
  [[nodiscard]] detail::tenancy& tenancy() noexcept { return tenancy_; }
  [[nodiscard]] const detail::plan& plan() const noexcept { return tenancy_.plan(); }
  [[nodiscard]] detail::meter& meter() noexcept { return meter_; }
  /// Only for a run over a range, or on several devices.
  [[nodiscard]] detail::combiner& combiner() { return combiner_.value(); }

  /// A free slot of the least busy device. Without `wait`, null if there is none.
  slot* acquire(bool wait);
  /// The spare slot, once all jobs before `sequence` have been delivered.
  slot& acquire_spare(std::uint64_t sequence);
  /// Returns a slot that was acquired and never launched.
  void put_back(slot& unused);
  /// Counts a delivered slot in the report, and frees it.
  void release(slot& delivered);

  /// Where the new items of an input go in a slot. The warm-up lies before them.
  std::byte* fill_area(slot& of, std::size_t input, std::size_t items);
  /// Puts the warm-up before the items of an input that can only be read once. Call it in the jobs' order.
  void add_lead_in(slot& to, std::size_t input);

  // The next five say what comes next on the lane. One thread at a time may call them.
  /// Starts the lane at `position`; what comes before `owned_from` only warms it up.
  void start_at(std::uint64_t position, std::uint64_t owned_from);
  job claim(std::uint64_t count, bool ends_input, bool wants_summary);
  /// Sets aside the numbers of the jobs, full but for the last, that follow the one just claimed.
  void claim_more(std::uint64_t count) noexcept {
    sequence_ += (count + plan().chunk - 1) / plan().chunk;
    position_ += count;
  }
  void jump(std::uint64_t items) noexcept { position_ += items; }
  void set_parameters(std::shared_ptr<const parameter_values> values) { parameters_ = std::move(values); }

  [[nodiscard]] std::uint64_t position() const noexcept { return position_; }
  [[nodiscard]] std::uint64_t claimed_jobs() const noexcept { return sequence_; }
  [[nodiscard]] const parameter_values& parameters() const noexcept { return *parameters_; }

  void launch(slot& filled);
  void retire(slot& launched);
  void deposit(slot& retired);
  /// The same for a job whose results are all written. Its slot need not wait for those of earlier jobs.
  void deposit_written(slot& retired);
  /// Counts a job as delivered, for a caller that never waits for single jobs.
  void count_delivered(std::uint64_t position);

  /// Waits until every claimed job has been delivered.
  void wait_for_deliveries();
  [[nodiscard]] bool is_delivering_thread() const noexcept { return deliverer_ == std::this_thread::get_id(); }
  [[noreturn]] void raise() const { control_.halt.raise(delivered_position_); }
  [[nodiscard]] report read_report() const;

 private:
  /// A job that waits for its turn to be delivered.
  struct parked_job {
    std::uint64_t sequence;
    std::uint64_t end;
    slot* results;  ///< Null if they are written already.
  };

  void recycle(slot& used);
  void park(parked_job retired);
  void deliver(parked_job head);
  void hand_over(slot& head);
  void combine(slot& head);

  run_control control_;
  detail::tenancy tenancy_;
  detail::meter meter_;
  delivery deliver_;
  std::function<void(std::uint64_t)> progress_;
  detail::lane lane_;
  std::optional<detail::combiner> combiner_;
  gate freed_;

  std::uint64_t sequence_ = 0;
  std::uint64_t position_ = 0;
  std::uint64_t owned_from_ = 0;
  std::shared_ptr<const parameter_values> parameters_;
  std::vector<std::vector<std::byte>> tails_;

  std::mutex order_mutex_;  // Guards `parked_`, and changes of `deliverer_`.
  std::vector<parked_job> parked_;
  std::atomic<std::thread::id> deliverer_;
  std::atomic<std::uint64_t> delivered_jobs_ = 0;
  std::atomic<std::uint64_t> delivered_position_ = 0;
};

}  // namespace sluice::detail
