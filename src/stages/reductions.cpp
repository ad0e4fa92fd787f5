// Reductions and scans of a chunk's columns. Phase 0 totals the chunk on its own, and phase 1, which alone waits for
// the chunk before, adds those totals to the state. A scan then stores its results in phase 2.
//
// A chunk with few rows for its width skips phase 0, and is folded straight into the state in phase 1. That needs no
// scratch memory, and so many columns keep a GPU busy anyway.
#include "sluice/kernels/reductions.hpp"

#include <algorithm>

#include "device/fill.hpp"
#include "stages/cpu_fold.hpp"
#include "stages/gpu_fold.hpp"
#include "stages/host_room.hpp"
#include "stages/reduced_axis.hpp"

namespace sluice::detail {
namespace {

bool folds_into_state(const fold_matrix& matrix) {
  return matrix.most_rows() < cpu_fold_tuning::least_rows_for_scratch;
}

/// What a stage's entries share.
struct fold_stage {
  reducer_code code;
  bound_input from;
  fold_matrix layout;
  fold_family family;
  gpu_code kernels;
  bool pads;
  link_pointer chain;  ///< For the fused form.

  [[nodiscard]] fold_matrix matrix_for(const call& arguments) const {
    fold_matrix matrix = layout;
    matrix.items = arguments.in;
    if (matrix.ends_open && matrix.group_rows != fold_matrix::endless) {
      matrix.lead_in = arguments.in.known.position % matrix.group_rows;
    }
    return matrix;
  }

  [[nodiscard]] gpu_fold launcher_for(const fold_matrix& matrix, const call& arguments) const {
    return {*kernels,
            {family.kernels, family.packed_columns, arguments.absent != nullptr, chain.get(),
             arguments.gpu.multiprocessors},
            matrix,
            arguments.scratch,
            arguments};
  }

  /// A group of no items gives zeros.
  void reduce(bool on_gpu, const call& arguments) const {
    on_gpu ? reduce_on_gpu(arguments) : reduce_on_cpu(arguments);
    if (arguments.phase != 1) return;
    fill_stretches({arguments.buffers.back(), arguments.out.known, layout.columns * code.result.value_bytes},
                   arguments.output_gaps, {on_gpu, arguments.stream});
  }

  void scan(bool on_gpu, const call& arguments) const { on_gpu ? scan_on_gpu(arguments) : scan_on_cpu(arguments); }

  /// The total of the zeros that complete the open group, by doubling.
  void total_padding(const fold_matrix& matrix, void* total) const {
    const void* const reducer = code.reducer.object.get();
    host_room zero(from.value_bytes);
    host_room power(code.identity.size());
    std::memset(zero.data(), 0, from.value_bytes);
    fill_with_identity(code, 1, power.data());
    fill_with_identity(code, 1, total);
    code.fold(reducer, {zero.data(), 1, 1, 1}, 1, power.data());
    for (auto count = matrix.group_rows - (matrix.lead_in + matrix.most_rows()) % matrix.group_rows; count != 0;
         count /= 2) {
      if (count % 2 != 0) code.combine(reducer, total, power.data(), 1, total);
      if (count > 1) code.combine(reducer, power.data(), power.data(), 1, power.data());
    }
  }

  /// The totals of the first and the open group wait in scratch memory for the state.
  void reduce_on_cpu(const call& arguments) const {
    const fold_matrix matrix = matrix_for(arguments);
    const cpu_fold rows(code, from, matrix.columns, arguments);
    auto* const out = static_cast<std::byte*>(arguments.buffers.back());
    const std::size_t count = matrix.rows();
    const std::size_t closed = (matrix.lead_in + count) / matrix.group_rows;
    if (!matrix.ends_open) return rows.reduce_groups(0, closed, matrix.group_rows, out);

    const bool direct = folds_into_state(matrix);
    const std::size_t result_bytes = matrix.columns * code.result.value_bytes;
    auto* const first = static_cast<std::byte*>(direct ? arguments.state : arguments.scratch);
    std::byte* const open = direct || closed == 0 ? first : first + rows.totals_bytes();
    if (arguments.phase == (direct ? 1 : 0)) {
      const std::size_t first_end = matrix.group(0, count).end;
      if (!direct) rows.clear(first);
      rows.fold(0, first_end, first);
      if (closed != 0) {
        if (direct) rows.finish(first, out);
        rows.reduce_groups(first_end, closed - 1, matrix.group_rows, out + result_bytes);
        rows.clear(open);
        rows.fold(matrix.group(closed, count).begin, count, open);
      }
    }
    if (arguments.phase == 0 || arguments.stop.stop_requested()) return;
    if (!direct) rows.combine(arguments.state, first, arguments.state);
    if (!direct && closed != 0) {
      rows.finish(arguments.state, out);
      std::memcpy(arguments.state, open, rows.totals_bytes());
    }
    if (arguments.out.known.count == closed) return;
    if (!pads || !arguments.ends_stream) return rows.finish(arguments.state, out + closed * result_bytes);
    host_room padded(rows.totals_bytes());
    total_padding(matrix, padded.data());
    for (std::size_t at = code.identity.size(); at < rows.totals_bytes(); at += code.identity.size()) {
      std::memcpy(padded.data() + at, padded.data(), code.identity.size());
    }
    rows.combine(arguments.state, padded.data(), padded.data());
    rows.finish(padded.data(), out + closed * result_bytes);
  }

  void scan_on_cpu(const call& arguments) const {
    const fold_matrix matrix = matrix_for(arguments);
    const cpu_fold rows(code, from, matrix.columns, arguments);
    auto* const own = static_cast<std::byte*>(arguments.scratch);
    const bool direct = folds_into_state(matrix);
    if (arguments.phase == (direct ? 1 : 2)) {
      rows.scan(matrix.rows(), direct ? arguments.state : own, arguments.buffers.back());
    } else if (!direct && arguments.phase == 0) {
      rows.clear(own);
      rows.fold(0, matrix.rows(), own);
    } else if (!direct) {
      std::swap_ranges(own, own + rows.totals_bytes(), static_cast<std::byte*>(arguments.state));
      rows.combine(own, arguments.state, arguments.state);
    }
  }

  void reduce_on_gpu(const call& arguments) const {
    const fold_matrix matrix = matrix_for(arguments);
    const bool is_padded = pads && arguments.ends_stream;
    const std::size_t open_group =
        matrix.ends_open ? (matrix.lead_in + matrix.most_rows()) / matrix.group_rows : fold_matrix::endless;
    host_room padding(code.identity.size());
    if (is_padded) total_padding(matrix, padding.data());
    gpu_fold launcher = launcher_for(matrix, arguments);
    launcher.fold
        .append(group_arguments{arguments.absent, arguments.state, arguments.buffers.back(), matrix.columns,
                                matrix.ends_open ? arguments.out.known.count : fold_matrix::endless, open_group,
                                is_padded})
        .append(is_padded ? padding.data() : code.identity.data(), code.identity.size(), code.total_alignment)
        .append(code.reducer);
    if (chain) {
      chain->append_source(arguments, launcher.source);
    } else {
      from.append_reader(arguments, launcher.source.append(static_cast<std::uint32_t>(matrix.columns)));
    }
    if (arguments.phase == 0) launcher.total_parts();
    if (matrix.ends_open && arguments.phase == 0) return;
    // The first group reads the state, so the open one writes it in a later launch.
    launcher.close({0, open_group});
    if (matrix.ends_open) launcher.close({open_group, open_group + 1});
  }

  void scan_on_gpu(const call& arguments) const {
    gpu_fold launcher = launcher_for(matrix_for(arguments), arguments);
    launcher.fold.append(scan_arguments{arguments.absent, arguments.buffers.back(), layout.columns})
        .append(code.reducer);
    from.append_reader(arguments, launcher.source.append(static_cast<std::uint32_t>(layout.columns)));
    launcher.scan_step(arguments.phase, arguments.state);
  }
};

std::size_t stored_totals(const fold_family& family, fold_matrix layout, std::size_t items) {
  layout.items = {{0, items}};
  return family.most_stored_totals(layout);
}

wire with_fused_fold(const wire& made, fold_stage plain, const row_kernels& rows) {
  plain.chain = rows.link;
  plain.family.rows = rows.link.get();
  plain.kernels = rows.kernels;
  const auto shared = std::make_shared<const fold_stage>(std::move(plain));
  return with_fused_form(made, rows, std::bind_front(&fold_stage::reduce, shared, true), [&](stage& code) {
    rows.kernels->prepare(code, shared->family.used_for(shared->layout));
    code.scratch_bytes = [shared](std::size_t items, bool) {
      return stored_totals(shared->family, shared->layout, items) * shared->code.identity.size();
    };
  });
}

/// Completes a stage that reduces the groups of `layout`, or that scans. It has state if the last group is open.
wire add_fold(stage folding, bool scans, const stage_input& input, const fold_matrix& layout, const reducer_code& code,
              const gpu_code& kernels, const row_kernels& rows = {}) {
  const std::size_t total_bytes = code.identity.size();
  folding.settings = scans ? code.settings : folding.settings.add(code.settings);
  if (layout.ends_open) {
    folding.absence = code.add_absent != nullptr ? absence::counted : absence::left_out;
    folding.phases = scans ? 3 : 2;
    folding.state_phase = 1;
    folding.state.resize(layout.columns * total_bytes);
    fill_with_identity(code, layout.columns, folding.state.data());
  }
  fold_family family{scans ? scan_kernels : reduction_kernels};
  // Only the columns of whole items keep their values of a table from row to row.
  if (layout.rows_per_item == 1 || !input.facts.varies_by_column) {
    family.packed_columns = scans ? 1 : gpu_fold_tuning::columns_per_thread(input.facts.widest, total_bytes);
  }
  folding.scratch_bytes = [=](std::size_t items, bool on_gpu) {
    if (on_gpu) return stored_totals(family, layout, items) * total_bytes;
    fold_matrix largest = layout;
    largest.items = {{0, items}};
    if (!layout.ends_open || folds_into_state(largest)) return std::size_t{0};
    return (layout.group_rows == fold_matrix::endless ? 1 : 2) * layout.columns * total_bytes;
  };
  std::vector<operand> operands;
  const auto shared = std::make_shared<const fold_stage>(
      fold_stage{code, input.add_to(folding, operands), layout, family, kernels, folding.leftover == leftover::pad});
  folding.cpu = std::bind_front(scans ? &fold_stage::scan : &fold_stage::reduce, shared, false);
  if (kernels) {
    kernels->prepare(folding, family.used_for(layout));
    folding.cuda = std::bind_front(scans ? &fold_stage::scan : &fold_stage::reduce, shared, true);
  }
  const wire made = connect(std::move(folding), std::move(operands));
  return rows ? with_fused_fold(made, *shared, rows) : made;
}

}  // namespace

wire add_reduce(const stage_input& input, const reducer_code& code, const gpu_code& kernels, const row_kernels& rows) {
  const std::size_t columns = input.values.dims.count();
  const auto merge = [code, columns](void* earlier, const void* later) {
    code.combine(code.reducer.object.get(), earlier, later, columns, earlier);
  };
  return add_fold({.name = "reduce",
                   .outputs = {input.port_of_type(code.result)},
                   .yield = yield::summary,
                   .split = splits::by_merging{merge},
                   .launches = {.takes_records = true}},
                  false, input, {.columns = columns}, code, kernels, rows);
}

wire add_reduce_every(const stage_input& input, std::size_t size, leftover last, const reducer_code& code,
                      const gpu_code& kernels, const row_kernels& rows) {
  return add_fold({.name = "reduce_every",
                   .outputs = {input.port_of_type(code.result)},
                   .rate = {1, size, size - 1},
                   .leftover = last,
                   .split = splits::by_forgetting{size - 1}},
                  false, input, {.columns = input.values.dims.count(), .group_rows = size}, code, kernels, rows);
}

wire add_reduce_axis(const stage_input& input, int axis, const reducer_code& code, const gpu_code& kernels,
                     const row_kernels& rows) {
  const reduced_axis cut(input, axis, code.result, "reduce_axis");
  const bool folds_rows = rows && cut.columns == 1 && cut.size == rows.link->kept_values();
  return add_fold({.name = "reduce_axis",
                   .outputs = {cut.left},
                   .launches = {.capturable = true, .takes_records = true},
                   .settings = digest().add({cut.columns, cut.size})},
                  false, input,
                  {.columns = cut.columns,
                   .rows_per_item = input.values.dims.count() / cut.columns,
                   .group_rows = cut.size,
                   .ends_open = false},
                  code, kernels, folds_rows ? rows : row_kernels{});
}

wire add_scan(const stage_input& input, const std::string& name, const reducer_code& code, const gpu_code& kernels) {
  return add_fold({.name = name, .outputs = {input.port_of_type(code.result)}, .launches = {.takes_records = true}},
                  true, input, {.columns = input.values.dims.count()}, code, kernels);
}

}  // namespace sluice::detail
