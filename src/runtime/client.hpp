#pragma once

#include <deque>

#include "runtime/carrier.hpp"
#include "runtime/meter.hpp"
#include "sluice/runtime/service_handle.hpp"

namespace sluice::detail {

struct message {
  receipt outcome;
  std::vector<any_output> outputs;
  chunk_callback on_result;
  std::vector<std::vector<std::byte>> storage;  ///< A callback's results, so that a slow one holds no slot.
  std::vector<std::uint64_t> positions;
  std::uint64_t items = 0;
  double born = 0;
  std::exception_ptr overflow;  ///< Its arrays were too short, which concerns nobody else.
  std::atomic<bool> complete = false;
};

/// What producers have done, for the service's report.
struct client_totals {
  std::uint64_t items = 0;
  std::uint64_t messages = 0;
  std::uint64_t dropped = 0;
  std::vector<std::uint64_t> outputs;
  latency_histogram latencies;

  void add(const client_totals& other);
};

/// What the producers of one service share. It ends with the last of them.
class service_run {
 public:
  service_run(std::shared_ptr<definition> of, const schedule& how);

  void enrol(client& added);
  void dismiss(client& gone);
  /// Frees the places of all the results that have arrived, whoever they belong to.
  void sweep();
  [[nodiscard]] report read_report();

  std::shared_ptr<definition> defined_by;
  run_control control;
  std::unique_ptr<carrier> transport;
  report heading;
  overload policy;
  bool needs_whole_messages = false;
  std::atomic<bool> abandoned = false;

 private:
  double start_;
  std::mutex mutex_;  // Guards all below.
  std::vector<client*> clients_;
  unsigned enrolled_ = 0;
  client_totals departed_;
};

/// One producer: its lane, and its messages in order. One thread sends; any may wait for a message.
class client {
 public:
  explicit client(std::shared_ptr<service_run> of);
  client(const client&) = delete;
  client& operator=(const client&) = delete;
  ~client();

  /// Copies the inputs and sends them. No inputs at all end the lane.
  void send(const std::shared_ptr<message>& sent, std::span<const any_input> inputs);
  void wait_for(message& sent);
  /// The same without throwing.
  void settle(message& sent) noexcept;
  bool poll(message& sent);
  /// Waits for all that was sent, callbacks included.
  void wait_for_all();
  /// The same without throwing, and ends the callbacks' thread.
  void close() noexcept;
  /// Takes what has arrived, unless another thread is at it.
  void collect_arrivals();
  [[nodiscard]] client_totals totals();
  [[nodiscard]] std::size_t output_count() const noexcept { return graph_.outputs.size(); }

  unsigned home = 0;  ///< Where it looks for room first, away from the other producers.

 private:
  struct flight {
    parcel where;
    std::shared_ptr<message> of;  ///< Null for the zeros of a gap.
    bool ends_message = false;
  };

  template <class Body>
  bool guarded(Body body) noexcept;
  template <class Body>
  void for_user(Body body);
  template <class Body>
  auto locked(Body body) {
    const std::lock_guard lock(mutex_);
    return body();
  }
  std::size_t pending_callbacks() {
    const std::lock_guard lock(mutex_);
    return callbacks_.size();
  }
  void drain();
  void collect_until(const message& sent);
  void check_room(const message& sent, std::size_t items) const;
  bool admit_callback(bool may_refuse);
  bool send_piece(const std::shared_ptr<message>& of, std::uint64_t count, bool ends_message, bool ends_lane,
                  bool may_refuse);
  void refuse(message& sent);
  void send_gap();
  bool has_arrived(const parcel& sent);
  bool collect_oldest(bool wait);
  void store(message& into, const parcel& arrived);
  void run_callbacks(const std::stop_token& dismissed);

  std::shared_ptr<service_run> service_;
  const graph& graph_;
  carrier& transport_;
  std::shared_ptr<lane> lane_;
  std::size_t most_flights_;

  // The sending thread's own.
  std::vector<const std::byte*> sources_;
  std::uint64_t position_ = 0;
  std::uint64_t sequence_ = 0;
  std::uint64_t gap_ = 0;
  bool ended_ = false;

  std::mutex collect_mutex_;  // Held while waiting for the oldest flight.
  double checked_at_ = 0;
  brief_mutex mutex_;  // Guards all below.
  std::deque<flight> flights_;
  std::deque<std::shared_ptr<message>> callbacks_;
  std::exception_ptr callback_failure_;
  client_totals totals_;
  gate callbacks_changed_;
  std::jthread callback_thread_;
};

}  // namespace sluice::detail
