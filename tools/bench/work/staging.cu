#include "work/staging.hpp"

#include <cstring>

#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/window.hpp"

namespace bench {
namespace {

struct bits_of {
  SLUICE_FN std::uint32_t operator()(float x) const {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &x, sizeof bits);
    return bits;
  }
};

struct add_three {
  SLUICE_FN float operator()(float a, float b, float d) const { return (a + b) + d; }
};

struct halve {
  SLUICE_FN float operator()(float x) const { return x / 2; }
};

struct difference {
  SLUICE_FN float operator()(sluice::recent<float> last) const { return last[1] - last[0]; }
};

}  // namespace

float_pipeline<std::uint64_t> sum_of_bits() {
  const auto x = sluice::input<float>("x");
  return {sluice::inputs(x), sluice::outputs(sluice::reduce(sluice::map(bits_of{}, x), sluice::sum<std::uint32_t>{}))};
}

sluice::pipeline<six_inputs, sluice::out<std::uint64_t>> sum_of_six() {
  const auto named = [](const char* name) { return sluice::input<std::uint32_t>(name); };
  const auto a = named("a"), b = named("b"), c = named("c"), d = named("d"), e = named("e"), f = named("f");
  return {sluice::inputs(a, b, c, d, e, f),
          sluice::outputs(sluice::reduce(a + b + c + d + e + f, sluice::sum<std::uint32_t>{}))};
}

sluice::ready::chain_pipeline chain_by_functor() {
  const auto a = sluice::input<float>("A");
  const auto b = sluice::input<float>("B");
  const auto d = sluice::input<float>("D");
  return {sluice::inputs(a, b, d), sluice::outputs(sluice::map(add_three{}, a, b, d))};
}

float_pipeline<float> halves() {
  const auto x = sluice::input<float>("x");
  return {sluice::inputs(x), sluice::outputs(sluice::map(halve{}, x))};
}

float_pipeline<float> differences() {
  const auto x = sluice::input<float>("x");
  return {sluice::inputs(x), sluice::outputs(sluice::window(2, difference{}, x))};
}

}  // namespace bench
