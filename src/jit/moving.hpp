#pragma once

// The stages that look along the stream, for inputs whose types are known at run time.

#include "jit/stages.hpp"

namespace sluice::jit {

/// `argmin` and `argmax` take values of 64 bits.
wire add_rolling(const input& values, const reducer_choice& reducer, std::size_t history, std::size_t ahead);
/// For i64, f32, f64, cf32 and cf64.
wire add_overlap_add(const input& values, std::size_t overlap);
wire add_snippets(const input& where, const wire& values, const port& record, std::size_t before, std::size_t after,
                  std::size_t spacing);

}  // namespace sluice::jit
