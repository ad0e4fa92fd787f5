#pragma once

#include <deque>

#include "runtime/service/callback_queue.hpp"
#include "runtime/service/service_run.hpp"

namespace sluice::detail {

/// One producer: its lane, and its messages in order. One thread sends; any may wait for a message.
class producer_state {
 public:
  /// Its last reference may be dropped by one of its own callbacks.
  static std::shared_ptr<producer_state> connect(std::shared_ptr<service_run> to);
  explicit producer_state(std::shared_ptr<service_run> of);
  producer_state(const producer_state&) = delete;
  producer_state& operator=(const producer_state&) = delete;
  ~producer_state();

  [[nodiscard]] std::size_t output_count() const noexcept { return run_.graph().outputs.size(); }

  /// Before the first message.
  void resume(std::span<const std::byte> checkpoint);
  /// Sends a message in chunks. Its host inputs have been copied when this returns.
  void send(const std::shared_ptr<message>& sent, std::span<const any_input> inputs);
  void wait_for(message& sent);
  /// The same without throwing.
  void settle(message& sent) noexcept;
  bool poll(message& sent);
  /// Waits for all that was sent, callbacks included.
  void wait_for_all();
  std::vector<std::byte> checkpoint();
  /// Waits for all without throwing, and ends the callbacks' thread.
  void close() noexcept;
  /// Takes what has arrived, unless another thread is at it.
  void collect_arrivals();

 private:
  struct flight {
    parcel where;
    std::shared_ptr<message> of;  ///< For the zeros of a gap, the message after it, which gets their records.
    bool ends_message = false;
  };

  template <class Body>
  bool guarded(Body body) noexcept;
  template <class Body>
  void for_user(Body body);
  bool send_chunks(const std::shared_ptr<message>& sent, bool may_refuse);
  bool send_gap(const std::shared_ptr<message>& next, bool may_refuse);
  bool send_chunk(const outgoing& chunk, const std::shared_ptr<message>& of, bool ends_message, bool may_refuse);
  bool has_room();
  void refuse(message& sent);
  bool has_arrived(const parcel& sent);
  bool collect_oldest(bool wait);
  void collect_until(const message& sent);
  void drain();

  std::shared_ptr<service_run> service_;
  run_context& run_;
  transport& transport_;
  std::shared_ptr<lane_memory> lane_memory_;
  std::unique_ptr<enrolled_lane> own_lane_;
  lane& lane_;
  std::size_t most_places_;
  unsigned first_place_ = 0;

  // The sending thread's own.
  std::vector<address> inputs_;
  std::vector<std::byte*> device_outputs_;
  bool ended_ = false;

  std::mutex collect_mutex_;  // Held while waiting for the oldest flight.
  double checked_at_ = 0;
  brief_mutex mutex_;  // Guards the next two.
  std::deque<flight> flights_;
  std::size_t places_ = 0;
  callback_queue callbacks_;
};

}  // namespace sluice::detail
