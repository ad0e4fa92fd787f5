#pragma once

// Filters and transforms, for signals whose types are known at run time.

#include <optional>
#include <string>

#include "sluice/plan/stage.hpp"

namespace sluice::binding {

using detail::wire;
using constant_pointer = std::shared_ptr<const detail::constant>;

/// For a stage whose name is the user's or a formula, and so may change between a checkpoint and its use.
inline void define_without_name(detail::stage& made, const detail::digest& what, std::size_t operands) {
  made.is_defined_by_steps = true;
  made.definition.resize(operands);
  made.definition.push_back({what, static_cast<unsigned>(operands)});
}

// f32, f64, cf32 and cf64.
wire add_fir(const std::string& name, const wire& values, const constant_pointer& taps, bool complex_taps,
             std::size_t up, std::size_t down);
wire add_fft(const wire& frames);
/// With a length, the result is real.
wire add_inverse_fft(const wire& bins, std::optional<std::size_t> real_length);
wire add_channelize(const wire& values, const constant_pointer& taps, std::size_t bins);

}  // namespace sluice::binding
