#pragma once

// The library's stages, for inputs whose types are known at run time. Each gives its launcher the CPU's loops for the
// type and kernels that NVRTC will compile.

#include <optional>

#include "jit/program.hpp"
#include "sluice/detail/key_code.hpp"

namespace sluice::jit {

using detail::wire;

/// `formula` is what the input's name stands for, if the user gave that.
wire add_map(const input& values, const std::string& formula);

/// A taper is real, and has the precision of the values.
wire add_frames(const input& values, std::size_t size, std::size_t overlap, leftover rest,
                const std::shared_ptr<const detail::constant>& taper);
wire add_decimate(const input& values, std::size_t factor);
wire add_transpose(const input& values, const std::vector<int>& order);
wire add_slice(const input& values, int axis, std::size_t first, std::size_t end, std::size_t step);
wire add_unframe(const input& values);

/// Each value of `passes`, a byte, stands for an equal share of an item of `values`.
wire add_selection(const input& values, const input& passes, const port& record, bool gives_hits);
/// For f32 and f64. The edges are floating-point numbers of so many binary `digits`.
wire add_histogram(const input& values, std::size_t bins, double low, double high, int digits);

/// Results have the type of the values. Those that compare take every real type but f16. The others take f32, f64, cf32
/// and cf64, and `sum`, `first` and `last` take i64 too. A variance is real, and `count` gives a u64 for f32 or f64.
struct reducer_choice {
  enum class kind : std::uint8_t { sum, mean, min, max, argmin, argmax, one_pole, var, std, first, last, count };

  kind what = kind::sum;
  double gain = 1;
  double feedback = 0;
  std::uint32_t ddof = 0;
};

/// How a summary finds that its stream had no values, which then fails the run.
enum class values_check : std::uint8_t { none, by_position, by_state };

wire add_reduce(const input& values, const reducer_choice& reducer, values_check check);
wire add_reduce_every(const input& values, const reducer_choice& reducer, std::size_t size, leftover last);
wire add_reduce_axis(const input& values, const reducer_choice& reducer, int axis);
wire add_scan(const input& values, const reducer_choice& reducer);

/// The keys are u64, and the times are i64.
wire add_keyed(bool scans, const detail::key_request& asked, const wire& keys, const std::optional<wire>& times,
               const input& values, const reducer_choice& reducer);
/// Each value is a `flagged` number of `type`, which has 64 bits. The runs have their accumulators.
wire add_runs(const input& values, element_type type, const reducer_choice& reducer);

}  // namespace sluice::jit
