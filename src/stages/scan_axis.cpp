// A scan within each item. Its rows are the indices of the axis, and its groups start from the identity.
#include "sluice/detail/cpu_loops.hpp"
#include "sluice/detail/item_launchers.hpp"
#include "sluice/kernels/reductions.hpp"
#include "stages/cpu_fold.hpp"
#include "stages/gpu_fold.hpp"
#include "stages/host_room.hpp"
#include "stages/item_axis.hpp"

namespace sluice::detail {
namespace {

void scan_groups_on_cpu(const reducer_code& code, const bound_input& from, const item_axis& along,
                        const call& arguments) {
  const std::size_t width = along.inner;
  const std::size_t block_rows = divide_up(values_in_block(from.value_bytes), width);
  auto* const out = static_cast<std::byte*>(arguments.buffers.back());
  spread_over(arguments, arguments.in.get().count * along.outer, divide_up(1U << 16U, along.length * width),
              [&](std::size_t begin, std::size_t end) {
                host_room totals(width * code.identity.size());
                const auto scan_block = [&](const std::byte* values, std::size_t first, std::size_t count) {
                  std::size_t row = first / width % along.length;
                  for (std::size_t left = count / width, done = 0; left != 0; row = 0) {
                    const std::size_t rows = std::min(left, along.length - row);
                    if (row == 0) fill_with_identity(code, width, totals.data());
                    code.scan(code.reducer.object.get(), {values + done * from.value_bytes, rows, width, width},
                              totals.data(), out + (first + done) * code.result.value_bytes, width);
                    done += rows * width;
                    left -= rows;
                  }
                };
                for_blocks_in(from, arguments, begin * along.length * width, end * along.length * width,
                              block_rows * width, scan_block);
              });
}

}  // namespace

wire add_scan_axis(const stage_input& input, int axis, const reducer_code& code, const gpu_code& kernels) {
  const item_axis along("scan_axis", input.values.dims, axis);
  const fold_family family{scan_kernels};
  const auto matrix_of = [along](extent_ref items) {
    return fold_matrix{items, along.inner, along.outer * along.length, along.length, 0, false};
  };
  stage scan{.name = "scan_axis",
             .outputs = {input.port_of_type(code.result)},
             .scratch_bytes =
                 [=, total_bytes = code.identity.size()](std::size_t items, bool on_gpu) {
                   return on_gpu ? family.most_stored_totals(matrix_of({{0, items}})) * total_bytes : 0;
                 },
             .launches = {.capturable = true, .takes_records = true},
             .settings = digest().add({along.inner, along.length}).add(code.settings)};
  std::vector<operand> operands;
  const bound_input from = input.add_to(scan, operands);
  scan.cpu = std::bind_front(scan_groups_on_cpu, code, from, along);
  if (kernels) {
    kernels->prepare(scan, family.used_for(matrix_of({})));
    scan.cuda = [=](const call& arguments) {
      gpu_fold launcher(*kernels, family, matrix_of(arguments.in), arguments.scratch, arguments);
      launcher.fold.append(scan_arguments{nullptr, arguments.buffers.back(), along.inner}).append(code.reducer);
      from.append_reader(arguments, launcher.source.append(static_cast<std::uint32_t>(along.inner)));
      for (const unsigned step : {0U, 1U, 2U}) launcher.scan_step(step, nullptr);
    };
  }
  return connect(std::move(scan), std::move(operands));
}

}  // namespace sluice::detail
