#include "sluice/detail/cpu_loops.hpp"
#include "sluice/detail/launchers.hpp"
#include "stages/host_room.hpp"

namespace sluice::detail {

wire add_map(const stage_input& input, const map_options& options, const gpu_code& kernels,
             const resident_code& resident) {
  stage map{.name = input.name,
            .outputs = {input.values},
            .stream = options.stream,
            .reads = input.is_plain ? reading::each_value : reading::items,
            .launches = {.capturable = true, .takes_records = true, .raises_flag = kernels != nullptr},
            .resident = resident,
            .is_defined_by_steps = !options.name_counts};
  std::vector<operand> operands;
  const bound_input from = input.add_to(map, operands);
  map.formula = options.formula;
  map.cpu = [from](const call& arguments) {
    spread_over(arguments, from.size(arguments), 1U << 16U, [&](std::size_t begin, std::size_t end) {
      copy_input(from, arguments, static_cast<std::ptrdiff_t>(begin), end - begin,
                 static_cast<std::byte*>(arguments.buffers.back()) + begin * from.value_bytes);
    });
  };
  if (kernels) {
    kernels->prepare(map, 1);
    map.cuda = [from, kernels, count = values_per_thread(input.facts.widest, from.value_bytes)](const call& arguments) {
      // Packs start where the output is aligned.
      const std::size_t early = reinterpret_cast<std::uintptr_t>(arguments.buffers.back()) / from.value_bytes % count;
      kernel_parameter reader;
      kernels->launch(
          arguments, 0,
          {blocks_for(from.most_values(arguments) + early, std::size_t{block_threads} * count), block_threads},
          {from.append_reader(arguments, reader).data(), &arguments.buffers.back(), &arguments.flag});
    };
  }
  return connect(std::move(map), std::move(operands));
}

}  // namespace sluice::detail
