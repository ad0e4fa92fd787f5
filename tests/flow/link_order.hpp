#pragma once

// A stage of every kind that makes a kernel. Both compilers see the same types, as with functors in a user's header.

#include "sluice/flow/gather.hpp"
#include "sluice/flow/histogram.hpp"
#include "sluice/flow/keys.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/reshape.hpp"
#include "sluice/flow/stencil.hpp"
#include "sluice/flow/unpack.hpp"
#include "sluice/flow/untyped.hpp"
#include "sluice/sluice.hpp"

struct any_function {
  SLUICE_FN bool operator()(float value) const { return value > 0; }
  SLUICE_FN float operator()(sluice::recent<float> last) const { return last[0]; }
  SLUICE_FN float operator()(sluice::neighbours<float> near) const { return near(0); }
  SLUICE_FN float operator()(sluice::gather_index, sluice::signal_view<float> x) const { return x(0); }
  SLUICE_FN void operator()(const sluice::block&, sluice::device_span<const float>, sluice::device_span<float>) const {}

  template <class... T>
  void operator()(const sluice::context&, std::span<T>...) const {}
#ifdef __CUDACC__
  template <class... T>
  void operator()(const sluice::context&, sluice::device_span<T>...) const {}
#endif
};

std::vector<sluice::any_signal> stages_from_nvcc();

/// Each of the two files gets its own copy of this, but they ask for the same templates.
static std::vector<sluice::any_signal> make_stages() {
  const auto x = sluice::input<float>("x");
  const auto row = sluice::input<float>("row", 4);
  const auto key = sluice::input<std::uint32_t>("key");
  const any_function f;
  const sluice::maximum<float> greatest;
  return {x + x,
          sluice::window(2, f, x),
          sluice::frames(x, 2),
          sluice::decimate(x, 2),
          sluice::transpose(row),
          sluice::slice(row, 0, 0, 1),
          sluice::unframe(row),
          sluice::gather<float>({}, f, x),
          sluice::stencil({3}, f, row),
          sluice::unpack<4>(sluice::input<std::uint8_t>("bytes")),
          sluice::custom<float>({}, f, x),
          sluice::update({.name = "update"}, f, x),
          sluice::per_message<float>("per_message", 32, f, x),
          sluice::reduce(x, greatest),
          sluice::reduce_every(x, 2, greatest),
          sluice::scan(x, greatest),
          sluice::reduce_axis(row, 0, greatest),
          sluice::reduce_by_key(key, x, greatest, {.keys = 4}),
          sluice::scan_by_key(key, x, greatest, {.keys = 4}),
          sluice::histogram(x, 4, 0, 1),
          sluice::filter(x, f),
          sluice::runs(x, f, greatest)};
}
