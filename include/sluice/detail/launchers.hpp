#pragma once

// The stages that both languages share. Each takes its input, its loops for the CPU and its kernels without their
// types, and throws `usage_error` for what does not fit. src/stages has them.

#include "sluice/detail/row_links.hpp"
#include "sluice/error.hpp"
#include "sluice/kernels/reducers.hpp"
#include "sluice/kernels/runs.hpp"
#include "sluice/kernels/searches.hpp"

namespace sluice::detail {

struct map_options {
  std::string_view formula;  ///< What the input's name stands for, if the user gave that.
  bool name_counts = false;  ///< For checkpoints.
  std::optional<unsigned> stream;
};

/// Stores the input, under its name.
wire add_map(const stage_input& input, const map_options& options, const gpu_code& kernels,
             const resident_code& resident = {});

struct taper_code {
  std::shared_ptr<const constant> table;
  /// Multiplies each value by that of the taper.
  void (*apply)(const void* values, const void* taper, std::size_t count, void* to) = nullptr;
};

wire add_frames(const stage_input& input, std::size_t size, std::size_t overlap, leftover rest, const taper_code& taper,
                const gpu_code& kernels);
wire add_decimate(const stage_input& input, std::size_t factor, const gpu_code& kernels);
wire add_transpose(const stage_input& input, const std::vector<int>& axes, const gpu_code& kernels);
wire add_slice(const stage_input& input, int axis, std::size_t first, std::size_t end, std::size_t step,
               const gpu_code& kernels);
wire add_unframe(const stage_input& input, const gpu_code& kernels);
/// The same values with other dimensions, which takes no stage.
wire reshaped(const wire& from, const dims& sizes);

/// Rows of `width` values, which start `step` values apart.
struct value_rows {
  const void* values;
  std::size_t rows;
  std::size_t width;
  std::size_t step;
};

/// A reducer, and those of its loops that one stage needs. Each takes the reducer first.
struct reducer_code {
  erased_object reducer;
  digest settings;
  port result;                      ///< The type of the stage's outputs.
  std::vector<std::byte> identity;  ///< A total, whose padding is zero, since checkpoints store the bytes.
  std::size_t total_alignment;

  void (*combine)(const void*, const void* earlier, const void* later, std::size_t count, void* to) = nullptr;
  void (*finish)(const void*, const void* totals, std::size_t count, void* results) = nullptr;
  /// Folds each of so many groups of rows, which follow one another, onto its own row of totals.
  void (*fold)(const void*, value_rows group, std::size_t groups, void* totals) = nullptr;
  /// Moves a row of totals on, and stores the results after each row `out_step` apart.
  void (*scan)(const void*, value_rows rows, void* totals, void* out, std::size_t out_step) = nullptr;
  /// Adds so many absent items to each of `count` totals. Null for a reducer that does not count those.
  void (*add_absent)(const void*, std::uint64_t items, std::size_t count, void* totals) = nullptr;
  /// Whether `fold` may get more than a block of one column at a time. Its result does not depend on that.
  bool takes_long_rows = false;
};

// `rows` has kernels from `fold_rows_kernels`, for an input that follows a transform.
wire add_reduce(const stage_input& input, const reducer_code& code, const gpu_code& kernels,
                const row_kernels& rows = {});
wire add_reduce_every(const stage_input& input, std::size_t size, leftover last, const reducer_code& code,
                      const gpu_code& kernels, const row_kernels& rows = {});
wire add_reduce_axis(const stage_input& input, int axis, const reducer_code& code, const gpu_code& kernels,
                     const row_kernels& rows = {});
wire add_scan(const stage_input& input, const std::string& name, const reducer_code& code, const gpu_code& kernels);

/// The edges are floating-point numbers of so many binary `digits`. `widen` makes doubles of the values.
struct histogram_options {
  std::size_t bins;
  double low;
  double high;
  int digits;
  void (*widen)(const void* values, std::size_t count, double* to);
};

wire add_histogram(const stage_input& input, const histogram_options& options, const gpu_code& kernels);

/// A `runs_fold` without its types.
struct runs_code {
  erased_object predicate;
  erased_object reducer;
  digest settings;
  port record;
  std::vector<std::byte> identity;

  /// Adds a block of the chunk's values to a stretch, and writes the runs that end in it.
  void (*find)(const runs_code&, const runs_arguments&, const void* values, std::size_t first, std::size_t count,
               void* stretch);
  /// Adds an absent item to it.
  void (*miss)(const runs_code&, const runs_arguments&, std::size_t item, void* stretch);
  /// Adds the run that was open before the chunk to those, and moves the state on.
  void (*join)(const runs_code&, const runs_arguments&, const void* stretch, void* state);
  bool (*stitch)(const runs_code&, void* earlier, const void* later);
};

wire add_runs(const stage_input& input, const runs_code& code, const gpu_code& kernels);

/// A Search without its types. Its own operands follow those of the input.
class search_code {
 public:
  virtual ~search_code() = default;

  /// Writes the records of a block of the chunk's values from `place` on, and returns the place after them. If they
  /// pass `room`, it writes none of the rest and returns a place beyond that.
  virtual std::uint64_t search(const search_arguments& given, void* const* operands, const void* values,
                               std::size_t first, std::size_t count, std::uint64_t place, std::uint64_t room) const = 0;
  virtual void append_search(const search_arguments& given, void* const* operands, kernel_parameter& to) const = 0;
};

struct search_options {
  std::string_view name;
  digest settings;
  bool reads_position = false;
  bool counts_records = false;  ///< Of each value, as `emit` does.
  unsigned most = 1;
  std::size_t history = 0;
  std::size_t ahead = 0;
  std::size_t items_per_record = 0;  ///< Zero for room for all that the values can give.
  std::size_t extra_records = 1;
  std::span<const operand> others;
};

wire add_search(const stage_input& input, const port& record, const search_options& options,
                std::unique_ptr<const search_code> code, const gpu_code& kernels);
/// A `mask_search`. It gives the values that pass, or hits with `record` as their type.
wire add_selection(const stage_input& passes, const stage_input& values, const port& record, bool gives_hits,
                   const gpu_code& kernels);

}  // namespace sluice::detail
