#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "device/backend.hpp"
#include "sluice/plan/schedule.hpp"
#include "support/wait_policy.hpp"

namespace sluice::detail {

/// An exception, with the part of the run that it came from.
struct failure {
  std::string where;
  std::uint64_t position = 0;
  std::exception_ptr cause;
};

inline failure failure_of(std::string where, std::uint64_t position, const std::string& reason) {
  return {std::move(where), position, std::make_exception_ptr(error(reason))};
}

/// Runs `body`, and turns what it throws into a `failure` of the part that `where()` names.
template <class Where, class Body>
decltype(auto) blaming(Where where, std::uint64_t position, const Body& body) {
  try {
    return body();
  } catch (const stopped&) {
    throw;
  } catch (const failure&) {
    throw;
  } catch (const kernel_failure& late) {
    throw failure{"stage '" + std::string(late.what()) + "'", late.origin, late.cause};
  } catch (...) {
    throw failure{where(), position, std::current_exception()};
  }
}

std::string reason_of(const std::exception_ptr& cause);

/// The one way in which a run stops early. It remembers the first reason, and wakes every thread that waits by its
/// `waits`. Thread-safe.
class stop_state {
 public:
  /// It follows the schedule's stop token.
  explicit stop_state(const schedule& how)
      : waits_{source_.get_token(), how.spin}, follow_(how.stop, [this] { cancel(); }) {}

  /// The stop has been requested when it returns. `on_first` runs if this is the first reason, once it can be raised
  /// and before any waiter wakes.
  void fail(failure what, const std::function<void()>& on_first = {});
  void cancel() noexcept { source_.request_stop(); }
  [[nodiscard]] bool requested() const noexcept { return source_.stop_requested(); }
  void throw_if_requested() const {
    if (requested()) throw stopped{};
  }
  [[nodiscard]] const wait_policy& waits() const noexcept { return waits_; }

  /// Throws the `run_error`, or `cancelled`.
  [[noreturn]] void raise(std::uint64_t delivered) const;

  /// Runs `body`, and stops the run if it throws. Returns false in that case, and if the run's stop unwound it.
  template <class Body>
  bool guard(Body body) noexcept {
    try {
      blaming([] { return "the run"; }, 0, body);
      return true;
    } catch (const stopped&) {
      return false;
    } catch (failure& what) {
      fail(std::move(what));
      return false;
    }
  }

 private:
  std::stop_source source_;
  wait_policy waits_;
  std::stop_callback<std::function<void()>> follow_;
  mutable std::mutex mutex_;
  std::optional<failure> first_;
};

}  // namespace sluice::detail
