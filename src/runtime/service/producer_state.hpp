#pragma once

#include "runtime/run/reorder_buffer.hpp"
#include "runtime/service/callback_queue.hpp"
#include "runtime/service/service_run.hpp"

namespace sluice::detail {

/// One producer: its lane, and its messages in order. One thread sends; any may wait for a message.
class producer_state {
 public:
  /// Its last reference may be dropped by one of its own callbacks.
  static std::shared_ptr<producer_state> connect(std::shared_ptr<service_run> to);
  explicit producer_state(std::shared_ptr<service_run> of);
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
    std::shared_ptr<message> of;  ///< For the zeros of a gap, the message after it, which gets their results.
    bool ends_message = false;
    std::uint64_t end = 0;  ///< Of the message, if it ends it.
    bool fills_gap = false;
    std::shared_ptr<const chunk_gaps> gaps;
  };

  template <class Body>
  bool guarded(Body body) noexcept;
  template <class Body>
  void for_user(Body body);
  bool send_chunks(const std::shared_ptr<message>& sent, bool may_refuse);
  bool send_chunk(const outgoing& chunk, const std::shared_ptr<message>& of, bool ends_message, bool may_refuse);
  [[nodiscard]] bool has_room(std::uint64_t sequence) const;
  void refuse(message& sent);
  bool has_arrived(const parcel& sent);
  bool collect(flight& oldest, bool wait);
  template <class Done>
  void collect_until(const Done& is_done);
  void collect_message(const message& sent);
  void drain();

  std::shared_ptr<service_run> service_;
  run_context& run_;
  transport& transport_;
  std::shared_ptr<lane_memory> lane_memory_;
  lane& lane_;
  unsigned first_place_ = 0;

  // The sending thread's own.
  std::vector<address> inputs_;
  std::vector<std::byte*> device_outputs_;
  bool ended_ = false;

  reorder_buffer<flight> flights_;
  double checked_at_ = 0;  // The collecting thread's own.
  std::vector<std::atomic<unsigned>> flights_in_place_;
  std::atomic<unsigned> used_places_ = 0;
  callback_queue callbacks_;
};

}  // namespace sluice::detail
