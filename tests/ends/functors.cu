// What a checkpoint knows of a functor, when nvcc has compiled it.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>
#include <sluice/flow/untyped.hpp>

#include "resuming.hpp"

namespace functors {

using test::contains;
using test::refusal_of;

struct padded {
  std::uint8_t sign;
  double factor;
  const float* unused;

  SLUICE_FN float operator()(float value) const { return static_cast<float>(sign * factor * value); }
};

struct owning {
  std::vector<float> weights;
  std::string note;

  void operator()(std::uint64_t, std::span<const float>, std::span<float> out) const {
    std::ranges::fill(out, weights[0]);
  }
};

template <class F>
sluice::any_pipeline mapping(const F& function) {
  const auto x = sluice::input<float>("x");
  return {{x}, {sluice::map(function, x)}};
}

sluice::any_pipeline with_members(int padding, std::uint8_t sign, double factor, const float* address) {
  padded made;
  std::memset(&made, padding, sizeof made);
  made.sign = sign;
  made.factor = factor;
  made.unused = address;
  return mapping(made);
}

sluice::any_pipeline with_captures(float gain, int offset) {
  return mapping([=] SLUICE_FN(float value) { return gain * value + static_cast<float>(offset); });
}

sluice::any_pipeline with_containers(float weight, const std::string& note) {
  const auto x = sluice::input<float>("x");
  return {{x}, {sluice::on_host<float>("host", sluice::order::parallel, owning{{weight}, note}, x)}};
}

TEST_CASE("a functor's members count, but not its padding or its pointers") {
  const std::vector<float> one(1);
  const float other = 0;
  const sluice::any_pipeline first = with_members(0, 1, 2, one.data());
  CHECK(refusal_of(first, with_members(0x55, 1, 2, &other)) == "");
  CHECK(contains(refusal_of(first, with_members(0, 2, 2, one.data())), "another definition"));
  CHECK(contains(refusal_of(first, with_members(0, 1, 3, one.data())), "another definition"));
}

TEST_CASE("so do a lambda's captures, and the values in containers") {
  CHECK(refusal_of(with_captures(2, 1), with_captures(2, 1)) == "");
  CHECK(contains(refusal_of(with_captures(2, 1), with_captures(3, 1)), "another definition"));
  CHECK(contains(refusal_of(with_captures(2, 1), with_captures(2, 0)), "another definition"));
  CHECK(refusal_of(with_containers(1, "a"), with_containers(1, "a")) == "");
  CHECK(contains(refusal_of(with_containers(1, "a"), with_containers(2, "a")), "another definition"));
  CHECK(contains(refusal_of(with_containers(1, "a"), with_containers(1, "b")), "another definition"));
}

}  // namespace functors
