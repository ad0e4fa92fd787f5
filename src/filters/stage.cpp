#include "filters/devices.hpp"

namespace sluice::detail {

namespace {

entry reading_ahead(const entry& filter, std::size_t bytes) {
  if (!filter) return nullptr;
  return [=](call arguments) {
    arguments.buffers[0] = static_cast<std::byte*>(arguments.buffers[0]) + bytes;
    filter(arguments);
  };
}

}  // namespace

stage filter_stage(const filter_definition& filter) {
  constexpr std::size_t limit = std::size_t{1} << 31U;
  const std::size_t taps = filter.tap_count();
  if (taps == 0) throw usage_error(filter.name + " needs a number of taps of at least 1, not 0");
  if (taps >= limit) throw usage_error(filter.name + " has " + std::to_string(taps) + " taps; the most is 2^31 - 1");
  for (const std::size_t factor : {filter.up, filter.down}) {
    if (factor != 0 && factor < limit) continue;
    throw usage_error(filter.name + " needs a factor of at least 1 and at most 2^31 - 1, not " +
                      std::to_string(factor));
  }
  stage made{.name = filter.name};
  made.outputs = {filter.output};
  made.rate = {static_cast<std::uint32_t>(filter.up), filter.down};
  made.history = (taps - 1) / filter.up;
  made.edge = filter.edge;
  made.reach = {.history = made.history};  // The code for a device may keep more.
  made.launches.reads_position = true;
  made.launches.capturable = true;
  add_cpu_filter(made, filter, best_vector_unit());
  add_gpu_filter(made, filter);
  if (filter.ahead == 0) return made;
  made.ahead = made.reach->ahead = filter.ahead;
  for (std::size_t* history : {&made.history, &made.reach->history}) *history -= std::min(*history, filter.ahead);
  for (entry* code : {&made.cpu, &made.cuda})
    *code = reading_ahead(*code, filter.ahead * port_of(filter.values).item_bytes());
  return made;
}

}  // namespace sluice::detail
