#pragma once

#include <memory>
#include <span>
#include <vector>

#include "sluice/runtime/any_live.hpp"

namespace sluice {

/// What became of one message.
struct receipt {
  std::uint64_t position = 0;          ///< Of its first item, among all that its producer has sent.
  bool dropped = false;                ///< It found no room, under `overload::drop`, and has no result.
  std::vector<std::uint64_t> outputs;  ///< Items written, for each output.
};

namespace detail {

class service_run;
class producer_state;
struct message;

}  // namespace detail

/// A message that is under way. Destroying it waits for the message, so that its arrays can go too.
class future {
 public:
  future(future&&) noexcept = default;
  future& operator=(future other) noexcept {
    sender_.swap(other.sender_);
    sent_.swap(other.sent_);
    return *this;
  }
  ~future();

  /// Whether `get` would return at once.
  [[nodiscard]] bool ready();
  /// Waits until the results are in the message's arrays.
  const receipt& get();

 private:
  friend class any_producer;
  future(std::shared_ptr<detail::producer_state> sender, std::shared_ptr<detail::message> sent) noexcept
      : sender_(std::move(sender)), sent_(std::move(sent)) {}

  [[nodiscard]] detail::message& sent() const;

  std::shared_ptr<detail::producer_state> sender_;
  std::shared_ptr<detail::message> sent_;
};

/// A `producer` whose types are known only at run time. That class documents these functions.
class any_producer {
 public:
  any_producer(any_producer&&) noexcept = default;
  any_producer& operator=(any_producer other) noexcept {
    state_.swap(other.state_);
    return *this;
  }
  ~any_producer();

  receipt call(std::span<const any_input> inputs, std::span<const any_output> outputs);
  receipt call(cuda_stream stream, std::span<const any_input> inputs, std::span<const any_output> outputs);
  [[nodiscard]] future submit(std::span<const any_input> inputs, std::span<const any_output> outputs);
  [[nodiscard]] future submit(cuda_stream stream, std::span<const any_input> inputs,
                              std::span<const any_output> outputs);
  bool submit(std::span<const any_input> inputs, result_callback on_result);
  void wait();
  [[nodiscard]] std::vector<std::byte> checkpoint();
  receipt finish(std::span<const any_output> outputs);

 private:
  friend class any_service;
  explicit any_producer(std::shared_ptr<detail::producer_state> connected) : state_(std::move(connected)) {}

  [[nodiscard]] detail::producer_state& state() const;

  std::shared_ptr<detail::producer_state> state_;
};

/// A `service` whose types are known only at run time. That class documents these functions.
class any_service {
 public:
  /// There is no move, so that no service is ever empty.
  any_service(const any_service&) = default;
  any_service& operator=(const any_service&) = default;

  [[nodiscard]] any_producer connect() const;
  [[nodiscard]] any_producer connect(std::span<const std::byte> checkpoint) const;
  void cancel() const noexcept;
  [[nodiscard]] sluice::report report() const;

 private:
  friend class any_pipeline;
  explicit any_service(std::shared_ptr<detail::service_run> run);

  std::shared_ptr<detail::service_run> run_;
};

}  // namespace sluice
