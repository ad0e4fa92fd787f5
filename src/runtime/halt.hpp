#pragma once

#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <string>

#include "device/backend.hpp"
#include "runtime/waiting.hpp"

namespace sluice::detail {

/// An exception, with the part of the run that it came from.
struct failure {
  std::string where;
  std::uint64_t position = 0;
  std::exception_ptr cause;
};

/// Runs `body`, and turns what it throws into a `failure` of the part that `where()` names.
template <class Where, class Body>
decltype(auto) blaming(Where where, std::uint64_t position, Body body) {
  try {
    return body();
  } catch (const halted&) {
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

/// Stops a run, and remembers the first reason. Thread-safe.
class halt {
 public:
  /// `on_first` runs if this is the first reason, once it can be raised and before any waiter wakes.
  void fail(failure what, const std::function<void()>& on_first = {});
  void cancel() noexcept { source_.request_stop(); }
  [[nodiscard]] bool requested() const noexcept { return source_.stop_requested(); }
  [[nodiscard]] std::stop_token token() const noexcept { return source_.get_token(); }

  /// Throws the `run_error`, or `cancelled`.
  [[noreturn]] void raise(std::uint64_t delivered) const;

  /// Runs `body` to its end or to the run's. Returns false if it threw.
  template <class Body>
  bool guard(Body body) noexcept {
    try {
      blaming([] { return "the run"; }, 0, body);
      return true;
    } catch (const halted&) {
      return false;
    } catch (failure& what) {
      fail(std::move(what));
      return false;
    }
  }

 private:
  std::stop_source source_;
  mutable std::mutex mutex_;
  std::optional<failure> first_;
};

}  // namespace sluice::detail
