#pragma once

// What the CPU code of all stages shares.

#include "sluice/device/call.hpp"
#include "sluice/device/vectors.hpp"
#include "sluice/kernels/portable.hpp"

namespace sluice::detail {

/// Calls `body(begin, end)` on all of [0, count), on several cores if the call allows. It leaves the rest out once the
/// run has stopped, so `grain` should be well under a second's work.
template <class Body>
void spread_over(const call& arguments, std::size_t count, std::size_t grain, const Body& body) {
  const auto in_steps = [&](std::size_t begin, std::size_t end) {
    for (; begin < end && !arguments.stop.stop_requested(); begin += grain) {
      body(begin, end - begin < grain ? end : begin + grain);
    }
  };
  if (!arguments.spread || count <= grain) return in_steps(0, count);
  parallel_for(count, grain, std::cref(in_steps));
}

/// Copies `count` values of one size between places whose steps, in bytes, may be any.
class strided_copy {
 public:
  strided_copy(std::size_t value_bytes, std::size_t to_step, std::size_t from_step);

  void operator()(void* to, const void* from, std::size_t count) const { loop_(*this, to, from, count); }

 private:
  template <std::size_t Bytes, std::size_t ToStep, std::size_t FromStep>
  static void loop(const strided_copy& how, void* to, const void* from, std::size_t count);
  template <std::size_t Bytes>
  void choose();

  std::size_t value_bytes_;
  std::size_t to_step_;
  std::size_t from_step_;
  void (*loop_)(const strided_copy&, void*, const void*, std::size_t) = nullptr;
};

template <class T>
const T* operand_at(const call& arguments, std::size_t index) {
  return static_cast<const T*>(arguments.buffers[index]);
}

}  // namespace sluice::detail
