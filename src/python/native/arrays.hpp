#pragma once

#include <deque>
#include <vector>

#include "python/native/gil.hpp"
#include "sluice/runtime/arguments.hpp"

namespace sluice::binding {

/// The arguments of one call. Each is a contiguous buffer, a `DeviceArray`, a `Source`, a `Sink` or a `Growing`, and
/// the caller keeps them alive. It is made and destroyed with the GIL.
class borrowed_arguments {
 public:
  explicit borrowed_arguments(nb::handle input_list, nb::handle output_list = nb::tuple());

  std::vector<any_input> inputs;
  std::vector<any_output> outputs;

 private:
  std::span<std::byte> borrow_buffer(nb::handle exporter, int flags);

  struct buffer_view : Py_buffer {
    ~buffer_view() { PyBuffer_Release(this); }
  };
  std::deque<buffer_view> views_;
};

/// A NumPy array of bytes that owns them.
nb::object array_of(std::vector<std::byte> bytes);

}  // namespace sluice::binding
