// The launchers of `present` and `fill`.
#include "device/fill.hpp"
#include "sluice/detail/stream_launchers.hpp"
#include "sluice/flow/signal.hpp"

namespace sluice::detail {
namespace {

/// `write(call, queue)` serves both devices.
template <class Write>
wire connect_ending(stage ending, std::vector<operand> operands, const Write& write) {
  ending.absence = absence::ends;
  ending.launches.takes_records = true;
  ending.cpu = [write](const call& arguments) { write(arguments, fill_queue{false, nullptr}); };
  ending.cuda = [write](const call& arguments) { write(arguments, fill_queue{true, arguments.stream}); };
  return connect(std::move(ending), std::move(operands));
}

}  // namespace

wire add_present(const stage_input& input) {
  stage present{.name = "present", .outputs = {port_with_dims<bool>({})}};
  std::vector<operand> operands;
  input.add_to(present, operands);
  return connect_ending(std::move(present), std::move(operands), [](const call& arguments, fill_queue on) {
    mark_stretches(arguments.buffers.back(), arguments.out.known, arguments.gaps, 0, on);
  });
}

wire add_fill(const wire& values, const std::shared_ptr<const constant>& pattern) {
  const stage_input input(values);
  const auto write = [item_bytes = input.values.item_bytes(), pattern_bytes = pattern->bytes.size()](
                         const call& arguments, fill_queue on) {
    fill_stretches({arguments.buffers.back(), arguments.out.known, item_bytes, arguments.buffers[1], pattern_bytes},
                   arguments.gaps, on);
  };
  return connect_ending({.name = "fill", .outputs = {input.values}, .reads = reading::in_place},
                        {{values}, {{}, pattern}}, write);
}

}  // namespace sluice::detail
