#include <cstring>

#include "sluice/detail/cpu_loops.hpp"

namespace sluice::detail {

// A size of 0, and a step of `any_step`, are known only at run time. The others get vector code.
constexpr std::size_t any_step = ~std::size_t{0};

template <std::size_t Bytes, std::size_t ToStep, std::size_t FromStep>
void strided_copy::loop(const strided_copy& how, void* its_to, const void* its_from, std::size_t count) {
  const auto copy = [=, bytes = how.value_bytes_, to_step = how.to_step_, from_step = how.from_step_] {
    auto* __restrict const to = static_cast<std::byte*>(its_to);
    const auto* __restrict const from = static_cast<const std::byte*>(its_from);
    SLUICE_UNROLL_BY(4)
    for (std::size_t at = 0; at < count; ++at) {
      std::memcpy(to + at * (ToStep != any_step ? ToStep : to_step),
                  from + at * (FromStep != any_step ? FromStep : from_step), Bytes != 0 ? Bytes : bytes);
    }
  };
  if constexpr (FromStep == any_step) {
    copy();
  } else {
    vectorised(copy);
  }
}

template <std::size_t Bytes>
void strided_copy::choose() {
  loop_ = to_step_ != Bytes         ? loop<Bytes, any_step, any_step>
          : from_step_ == 0         ? loop<Bytes, Bytes, 0>
          : from_step_ == 2 * Bytes ? loop<Bytes, Bytes, 2 * Bytes>
          : from_step_ == 3 * Bytes ? loop<Bytes, Bytes, 3 * Bytes>
          : from_step_ == 4 * Bytes ? loop<Bytes, Bytes, 4 * Bytes>
                                    : loop<Bytes, Bytes, any_step>;
}

strided_copy::strided_copy(std::size_t value_bytes, std::size_t to_step, std::size_t from_step)
    : value_bytes_(value_bytes), to_step_(to_step), from_step_(from_step) {
  if (to_step == value_bytes && from_step == value_bytes) {
    loop_ = [](const strided_copy& how, void* to, const void* from, std::size_t count) {
      std::memcpy(to, from, count * how.value_bytes_);
    };
    return;
  }
  switch (value_bytes) {
    case 1: choose<1>(); break;
    case 2: choose<2>(); break;
    case 4: choose<4>(); break;
    case 8: choose<8>(); break;
    case 16: loop_ = loop<16, any_step, any_step>; break;
    default: loop_ = loop<0, any_step, any_step>;
  }
}

}  // namespace sluice::detail
