#pragma once

// A random pipeline on 32-bit integers, which wrap, so that every schedule must give the same bits.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "dice.hpp"
#include "sluice/flow/pipeline.hpp"

namespace soak {

using word = std::uint32_t;
using word_pipeline = sluice::pipeline<sluice::in<word>, sluice::out<word>>;

struct step {
  enum class kind : std::uint8_t { map, position, window, fork, scan, filter, decimate, serial_host, parallel_host };

  kind what = kind::map;
  word size = 1;  ///< A window's length, a factor, or just a number to compute with.
};

using recipe = std::vector<step>;

recipe random_recipe(dice& roll);
std::string describe(const recipe& steps);
bool has(const recipe& steps, step::kind what);

/// Each value follows from its position and the key.
std::vector<word> make_input(std::size_t items, std::uint64_t key);
/// What the recipe must give, worked out in plain loops that share no code with its stages.
std::vector<word> reference(const recipe& steps, std::span<const word> input);

word_pipeline build(const recipe& steps);

}  // namespace soak
