#pragma once

// The library's typed stages, for signals whose types are known at run time. Each is compiled for a few types only,
// which are named here. The Python code converts to those and back, and throws for what it cannot convert.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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

// Values of 1, 2, 4, 8 or 16 bytes.
wire add_frames(const wire& values, std::size_t size, std::size_t overlap, leftover rest);
wire add_decimate(const wire& values, std::size_t factor);
wire add_transpose(const wire& values, const std::vector<int>& order);
wire add_slice(const wire& values, int axis, std::size_t first, std::size_t end, std::size_t step);
wire add_unframe(const wire& values);

/// Each value of `passes`, a byte, stands for an equal share of an item of `values`. A record ends with the share of
/// one that is not zero, at `offset`. With an offset, it starts as a `hit` does.
wire add_selection(const wire& values, const wire& passes, const port& record, std::size_t offset);

// f32, f64, cf32 and cf64.
wire add_fir(const std::string& name, const wire& values, const constant_pointer& taps, bool complex_taps,
             std::size_t up, std::size_t down);
wire add_fft(const wire& frames);
/// With a length, the result is real.
wire add_inverse_fft(const wire& bins, std::optional<std::size_t> real_length);
wire add_channelize(const wire& values, const constant_pointer& taps, std::size_t bins);

struct reducer_choice {
  enum class kind : std::uint8_t { sum, mean, maximum, argmax, one_pole };

  kind what = kind::sum;
  double gain = 1;
  double feedback = 0;
};

// f32, f64 and i64, but no mean of i64. Only a scan takes `one_pole`, of f64, and a scan takes no `argmax`.
/// A stream with no values fails the run if it `needs_values`, which is for a maximum or an argmax of i64.
wire add_reduce(const wire& values, const reducer_choice& reducer, bool needs_values);
wire add_reduce_every(const wire& values, const reducer_choice& reducer, std::size_t size, leftover last);
wire add_reduce_axis(const wire& values, const reducer_choice& reducer, int axis);
wire add_scan(const wire& values, const reducer_choice& reducer);
/// f32 and f64. The edges are floating-point numbers of so many binary `digits`.
wire add_histogram(const wire& values, std::size_t bins, double low, double high, int digits);

/// One of `dense` and `capacity` is 0. Keys are u64, and times are i64.
struct key_choice {
  wire keys;
  std::size_t dense = 0;
  std::size_t capacity = 0;
  std::optional<wire> times;
  std::int64_t period = 0;
  bool unsigned_times = false;
};

// A sum or a maximum of f64 or i64, or a mean of f64.
wire add_reduce_by_key(const key_choice& which, const wire& values, const reducer_choice& reducer);
wire add_scan_by_key(const key_choice& which, const wire& values, const reducer_choice& reducer);
/// Each value is a number of `type`, and after it a byte that says whether it passes, in 16 bytes.
wire add_runs(const wire& flagged_values, element_type type, const reducer_choice& reducer);

}  // namespace sluice::binding
