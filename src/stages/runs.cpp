// On the CPU, phase 0 writes the runs that end in the chunk as if nothing came before it, and phase 1 joins them to
// the state.
#include <fmt/core.h>

#include "sluice/detail/launchers.hpp"
#include "sluice/error.hpp"
#include "stages/gpu_fold.hpp"
#include "stages/host_room.hpp"

namespace sluice::detail {

wire add_runs(const stage_input& input, const runs_code& code, const gpu_code& kernels) {
  if (const std::size_t width = input.values.dims.count(); width != 1) {
    throw usage_error(fmt::format("runs takes one channel, but '{}' has {} values an item", input.name, width));
  }
  stage runs{
      .name = "runs",
      .outputs = {code.record},
      .yield = yield::records,
      .most_records = {1, 2},
      .absence = absence::left_out,
      .phases = 3,
      .state_phase = 1,
      .state = code.identity,
      .split = splits::by_stitching{std::bind_front(code.stitch, code)},
      .scratch_bytes = [bytes = code.identity.size()](
                           std::size_t, bool on_gpu) { return (on_gpu ? gpu_fold_tuning::enough_blocks : 1) * bytes; },
      .settings = code.settings};
  std::vector<operand> operands;
  const bound_input from = input.add_to(runs, operands);
  const auto given_by = [](const call& arguments) {
    return runs_arguments{arguments.buffers.back(), arguments.in.known, arguments.records, arguments.last,
                          arguments.absent};
  };
  runs.cpu = [=](const call& arguments) {
    const runs_arguments given = given_by(arguments);
    if (arguments.phase == 1) code.join(code, given, arguments.scratch, arguments.state);
    if (arguments.phase != 0) return;
    std::memcpy(arguments.scratch, code.identity.data(), code.identity.size());
    const auto find = [&](const void* values, std::size_t first, std::size_t count) {
      code.find(code, given, values, first, count, arguments.scratch);
    };
    for_each_stretch(arguments, 0, given.input.count, [&](std::size_t first, std::size_t end, bool is_absent) {
      is_absent ? code.miss(code, given, first, arguments.scratch)
                : for_blocks_in(from, arguments, first, end, values_in_block(from.value_bytes), find);
    });
  };
  if (kernels) {
    kernels->prepare(runs, one_column_scan_kernels);
    runs.cuda = [=](const call& arguments) {
      gpu_fold launcher(*kernels, {one_column_scan_kernels}, {arguments.in}, arguments.scratch, arguments);
      launcher.fold.append(given_by(arguments)).append(code.predicate).append(code.reducer);
      from.append_reader(arguments, launcher.source.append(std::uint32_t{1}));
      launcher.scan_step(arguments.phase, arguments.state);
    };
  }
  return connect(std::move(runs), std::move(operands));
}

}  // namespace sluice::detail
