#pragma once

#include <memory>
#include <span>
#include <vector>

#include "sluice/runtime/live_handle.hpp"

namespace sluice {

/// What became of one message.
struct receipt {
  std::uint64_t position = 0;          ///< Of its first item, among all that its producer has sent.
  bool dropped = false;                ///< It found no room, under `overload::drop`, and has no result.
  std::vector<std::uint64_t> outputs;  ///< Items written, for each output.
};

namespace detail {

class service_run;
class client;
struct message;

}  // namespace detail

/// A message that is under way. Destroying it waits for the message, so that its arrays can go too.
class future {
 public:
  future(std::shared_ptr<detail::client> sender, std::shared_ptr<detail::message> sent) noexcept
      : sender_(std::move(sender)), sent_(std::move(sent)) {}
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
  std::shared_ptr<detail::client> sender_;
  std::shared_ptr<detail::message> sent_;
};

namespace detail {

/// `producer<>` without its types. That class documents these functions.
class producer_handle {
 public:
  explicit producer_handle(std::shared_ptr<client> state) : client_(std::move(state)) {}
  producer_handle(producer_handle&&) noexcept = default;
  producer_handle& operator=(producer_handle other) noexcept {
    client_.swap(other.client_);
    return *this;
  }
  ~producer_handle();

  receipt call(std::span<const any_input> inputs, std::span<const any_output> outputs);
  future submit(std::span<const any_input> inputs, std::span<const any_output> outputs);
  bool submit(std::span<const any_input> inputs, chunk_callback on_result);
  void wait();
  receipt finish(std::span<const any_output> outputs);

 private:
  std::shared_ptr<client> client_;
};

/// `service<>` without its types.
class service_handle {
 public:
  service_handle(const any_pipeline& of, const schedule& how);

  [[nodiscard]] producer_handle connect() const;
  void cancel() const noexcept;
  [[nodiscard]] sluice::report report() const;

 private:
  std::shared_ptr<service_run> run_;
};

}  // namespace detail
}  // namespace sluice
