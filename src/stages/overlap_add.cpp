#include <fmt/core.h>

#include "sluice/detail/stream_launchers.hpp"
#include "sluice/kernels/overlap_add.hpp"
#include "stages/stored_input.hpp"

namespace sluice::detail {
namespace {

/// A row is one channel of one frame.
void add_overlaps_on_cpu(const bound_input& from, const overlap_plan& plan, add_values add, const call& arguments) {
  const std::ptrdiff_t first = plan.first_value(arguments.in.get().position);
  const std::size_t size = from.size(arguments);
  const std::byte* const values = stored_values(from, arguments, first, static_cast<std::ptrdiff_t>(size),
                                                from.is_stored ? nullptr : static_cast<std::byte*>(arguments.scratch));
  const std::size_t hop = plan.hop.divisor();
  spread_over(arguments, size / plan.size, 1 + (1U << 15U) / plan.size, [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) {
      std::byte* const totals = static_cast<std::byte*>(arguments.buffers.back()) + row * hop * from.value_bytes;
      std::memset(totals, 0, hop * from.value_bytes);
      for (std::uint32_t back = plan.history + 1; back-- != 0;) {
        const std::ptrdiff_t piece = static_cast<std::ptrdiff_t>(row * plan.size) - back * plan.step();
        if (piece < first) continue;
        add(totals, values + piece * static_cast<std::ptrdiff_t>(from.value_bytes),
            std::min(hop, plan.size - back * hop));
      }
    }
  });
}

}  // namespace

wire add_overlap_add(const stage_input& input, std::size_t overlap, add_values add, const gpu_code& kernels) {
  std::vector<std::size_t> sizes(input.values.dims.begin(), input.values.dims.end());
  const std::size_t size = sizes.empty() ? 1 : sizes.back();
  if (overlap >= size) {
    throw usage_error(fmt::format("'{}' has frames of {}, which can overlap by {} at most, not {}", input.name, size,
                                  size - 1, overlap));
  }
  const std::size_t hop = size - overlap;
  const std::size_t width = input.values.dims.count();
  const overlap_plan plan{divider64(hop), static_cast<std::uint32_t>(width / size * hop),
                          static_cast<std::uint32_t>(size), static_cast<std::uint32_t>(width),
                          static_cast<std::uint32_t>((size - 1) / hop)};
  const bool has_channels = sizes.size() > 1;
  if (has_channels) sizes.back() = hop;
  stage adding{.name = "overlap-add",
               .outputs = {input.values},
               .rate = {has_channels ? 1 : plan.out_width, 1},
               .history = plan.history,
               .launches = {.capturable = true, .reads_position = true, .needs_no_zeros = true}};
  adding.outputs[0].dims = has_channels ? dims(sizes) : dims();
  std::vector<operand> operands;
  const bound_input from = input.add_to(adding, operands);
  adding.cpu = std::bind_front(add_overlaps_on_cpu, from, plan, add);
  if (!input.is_stored) {
    adding.scratch_bytes = [history = plan.history, item_bytes = input.values.item_bytes()](
                               std::size_t items, bool on_gpu) { return on_gpu ? 0 : (history + items) * item_bytes; };
  }
  if (kernels) {
    kernels->prepare(adding, 1);
    const std::size_t per_block = std::size_t{block_threads} * values_per_thread(input.facts.widest, from.value_bytes);
    adding.cuda = [from, plan, kernels, per_block](const call& arguments) {
      const unsigned blocks = blocks_for(arguments.in.known.count * plan.out_width, per_block);
      kernel_parameter reader;
      kernels->launch(arguments, 0, {blocks, block_threads},
                      {from.append_reader(arguments, reader).data(), &plan, &arguments.buffers.back()});
    };
  }
  return connect(std::move(adding), std::move(operands));
}

}  // namespace sluice::detail
