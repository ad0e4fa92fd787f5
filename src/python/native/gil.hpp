#pragma once

// The runtime's threads take the GIL for callbacks, perhaps while they hold one of its locks. So no thread may hold the
// GIL while it calls the runtime, and that includes destructors.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <stop_token>

namespace sluice::binding {

namespace nb = nanobind;

/// Releases the GIL for its scope, during which the interpreter's exit waits.
class gil_released {
 public:
  gil_released();
  gil_released(const gil_released&) = delete;
  gil_released& operator=(const gil_released&) = delete;
  ~gil_released();

 private:
  PyThreadState* state_;
};

/// Drops a reference without the GIL. It leaks what would wait for threads that are stuck, or that a fork left behind.
class releaser {
 public:
  releaser();
  void operator()(std::shared_ptr<const void> last) const;

 private:
  int process_;
};

/// What a Python object owns of the runtime's. It is destroyed with the GIL held.
template <class T>
class owned_by_python {
 public:
  explicit owned_by_python(std::shared_ptr<T> made) : held_(std::move(made)) {}
  owned_by_python(const owned_by_python&) = default;
  owned_by_python& operator=(const owned_by_python&) = delete;
  ~owned_by_python() { reset(); }

  void reset() {
    if (held_.use_count() == 1) release_(std::move(held_));
    held_.reset();
  }
  [[nodiscard]] T* get() const { return held_.get(); }
  T* operator->() const { return get(); }

 private:
  std::shared_ptr<T> held_;
  releaser release_;
};

/// A Python exception on its way through the runtime. Any thread may destroy it.
struct python_failure : std::runtime_error {
  using runtime_error::runtime_error;

  std::shared_ptr<PyObject> exception;
};

/// Calls a `Callback` of _threads.py, from any thread that does not hold the GIL. `arguments` runs with it. C++ knows
/// callbacks only by their numbers, so Python's collector sees every reference to them. Throws `python_failure`.
void call_back(std::uint64_t number, const std::function<nb::tuple()>& arguments);

/// Once the interpreter's exit has begun, it throws what quietly ends any thread but the exiting one.
void end_thread_at_exit();
/// The same, and returns the token that stops a run at that exit.
std::stop_token exit_token();

/// Text for Python, whatever its bytes.
nb::str text_of(std::string_view bytes);
nb::list texts_of(std::span<const std::string> lines);

inline nb::bytes bytes_of(std::span<const std::byte> bytes) { return nb::bytes(bytes.data(), bytes.size()); }
inline std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

/// Also turns sluice's exceptions into those of _errors.py.
void bind_threads(nb::module_& module);

}  // namespace sluice::binding
