#pragma once

// A random pipeline on 32-bit integers, which wrap, so that every schedule must give the same bits.

#include <cstdint>
#include <string>
#include <vector>

#include "dice.hpp"
#include "sluice/flow/signal.hpp"
#include "sluice/runtime/any_pipeline.hpp"

namespace soak {

using word = std::uint32_t;

struct step {
  /// Those after `text` need a signal of fixed rate, which `filter` and `text` do not give.
  enum class kind : std::uint8_t {
    map,
    position,
    window,
    fork,
    scan,
    keys,
    filter,
    text,
    decimate,
    look_ahead,
    gather,
    stencil,
    convolve,
    shift,
    rolling,
    median,
    recursion,
    transform,
    serial_host,
    parallel_host,
  };

  kind what = kind::map;
  word size = 1;         ///< A window's length, a factor, or just a number to compute with.
  bool variant = false;  ///< Picks one of two forms, such as dense or sparse keys.
};

struct recipe {
  std::vector<step> steps;
  bool has_setting = false;  ///< A parameter is added to the input, before the steps.
  bool has_summary = false;  ///< A second output digests the first.

  [[nodiscard]] bool has(step::kind what) const;
};

recipe random_recipe(dice& roll);
std::string describe(const recipe& chosen);

/// The most bytes between the line feeds of a `text` step.
inline constexpr word longest_line = 63;
/// A `convolve` step's taps. They and its input are small integers, so that rounding its result leaves no error.
inline word tap_at(word age) { return (age * age + age / 3) % 4; }

/// The points of a `transform` step's frames: the fewest that a GPU keeps in registers, or a length for cuFFT.
inline word points_of(step transform) { return transform.variant ? 64 : 3 * transform.size; }

struct subject {
  sluice::parameter<word> setting;
  sluice::any_pipeline pipeline;
};

subject build(const recipe& chosen);

}  // namespace soak
