// The parts of a user's stage that need no types.
#include <fmt/core.h>

#include <algorithm>

#include "sluice/detail/stage_input.hpp"
#include "sluice/flow/stage_options.hpp"
#include "stages/counts.hpp"
#include "support/text.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t most_records = std::size_t{1} << 31U;

bool keeps_leftover(const stage_options& declared) {
  return declared.leftover.value_or(leftover::drop) != leftover::drop;
}

void check_options(const stage_options& declared, reading how) {
  const auto refuse_if = [&](bool wrong, std::string_view why) {
    if (wrong) throw usage_error(fmt::format("stage '{}' {}", declared.name, why));
  };
  const bool fixed = declared.yield == yield::fixed;
  refuse_if(how == reading::in_place && (declared.history != 0 || declared.ahead != 0 || declared.rate != rate{} ||
                                         declared.shape || declared.dims.rank() != 0 || !fixed),
            "updates in place, so it cannot have history, a rate, a shape, look-ahead, records or a summary");
  refuse_if(declared.shape && declared.dims.rank() != 0, "declares both a shape and dimensions; give one of them");
  refuse_if(!fixed && (declared.rate != rate{} || declared.leftover),
            "gives records or a summary, so it cannot have a rate or groups");
  refuse_if(declared.yield == yield::summary && declared.state.empty(), "gives a summary, so it needs a state");
  refuse_if(declared.merge && declared.yield != yield::summary, "declares `merge`, which only a summary can have");
  refuse_if(keeps_leftover(declared) && declared.history < declared.rate.lead,
            "keeps its last group, so its history must be at least `rate.lead`");
  refuse_if(std::max(declared.records_per_item, declared.extra_records) >= most_records,
            "asks for room for 2^31 records or more for one item");
}

item_form output_form(const stage_options& declared, const std::vector<operand>& operands) {
  if (declared.dims.rank() != 0) return {shape_of(declared.dims), declared.dims};
  if (declared.shape) {
    const auto alike = std::ranges::find_if(
        operands, [&](const operand& each) { return !each.table && port_of(each.signal).shape() == *declared.shape; });
    return {*declared.shape, alike != operands.end() ? port_of(alike->signal).dims : dims_of(*declared.shape)};
  }
  const auto first = std::ranges::find(operands, nullptr, &operand::table);
  if (first == operands.end() || declared.yield == yield::records) return {};
  return {port_of(first->signal).shape(), port_of(first->signal).dims};
}

/// Runs a stage that gives records between zeroing their count and giving them their position. The number of records
/// so far follows the user's state. A stage without one takes a second phase for that, so only it waits its turn.
entry counting(const entry& user, bool on_gpu, std::size_t state_bytes, unsigned last_phase) {
  if (!user) return nullptr;
  return [=](const call& arguments) {
    if (arguments.phase == 0) {
      clear_record_count(arguments, on_gpu);
      call own = arguments;
      own.state_bytes = state_bytes;
      own.out.live = nullptr;
      if (arguments.in.known.count != 0 || arguments.last) user(own);
    }
    if (arguments.phase == last_phase) settle_record_count(arguments, on_gpu);
  };
}

}  // namespace

void refuse_state(std::size_t wanted_bytes, std::size_t declared_bytes) {
  if (declared_bytes == 0) throw error("it asks for its state, but declared none; give it `.state = carried(...)`");
  throw error(fmt::format("it takes its state as a type of {}, but declared {}", counted(wanted_bytes, "byte"),
                          counted(declared_bytes, "byte")));
}

void refuse_resource() { throw error("it asks for its resource, but no `setup` made one"); }

custom_stage::custom_stage(const stage_options& declared, std::vector<operand> reads,
                           std::span<const std::size_t> value_bytes, std::vector<port> outputs, reading how)
    : operands(std::move(reads)) {
  check_options(declared, how);
  const bool replays = declared.capturable && declared.yield == yield::fixed && !keeps_leftover(declared);
  made = {.name = declared.name,
          .outputs = std::move(outputs),
          .stream = declared.stream,
          .rate = declared.rate,
          .leftover = declared.leftover,
          .yield = declared.yield,
          // One at least, so that the last call is made even if it has no items.
          .most_records = {declared.records_per_item, 1, std::max<std::size_t>(declared.extra_records, 1)},
          .reads = how,
          .history = declared.history,
          .ahead = declared.ahead,
          .edge = declared.edge,
          .touches = declared.padded ? room::full_chunk : room::its_items,
          .state = declared.state,
          .setup = declared.setup,
          .launches = {replays, declared.reads_position, declared.takes_records}};
  made.settings.add(declared.state);
  if (declared.scratch_bytes) {
    made.scratch_bytes = [bytes = declared.scratch_bytes](std::size_t items, bool on_gpu) {
      return bytes.on_device(items, on_gpu);
    };
  }
  if (declared.merge) {
    made.split =
        splits::by_merging{[merge = declared.merge, bytes = made.state.size()](void* earlier, const void* later) {
          merge({static_cast<std::byte*>(earlier), bytes}, {static_cast<const std::byte*>(later), bytes});
        }};
  }
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const operand& each = operands[index];
    if (each.table) {
      rules.push_back({.after = each.table->bytes.size() / value_bytes[index]});
      continue;
    }
    const std::size_t width = port_of(each.signal).shape().width();
    rules.push_back({width, declared.history * width, declared.ahead * width,
                     keeps_leftover(declared) ? declared.rate.lead * width : 0});
  }
  const item_form form = output_form(declared, operands);
  for (port& output : made.outputs) {
    output.has_bins = form.shape.length != 1;
    output.dims = form.dims;
    rules.push_back({.width = form.shape.width(), .output = true});
  }
}

std::vector<wire> custom_stage::finish(entry cpu, entry cuda) && {
  if (made.yield == yield::records) {
    const std::size_t own_bytes = made.state.size();
    made.phases = own_bytes == 0 ? 2 : 1;
    made.state_phase = made.phases - 1;
    made.state.resize((own_bytes + sizeof(std::uint64_t) - 1) / sizeof(std::uint64_t) * sizeof(std::uint64_t) +
                      sizeof(std::uint64_t));
    if (own_bytes == 0) made.split = splits::by_counting{};
    made.faults = {"it gave more records than `records_per_item` and `extra_records` make room for"};
    cpu = counting(cpu, false, own_bytes, made.state_phase);
    cuda = counting(cuda, true, own_bytes, made.state_phase);
  }
  made.cpu = std::move(cpu);
  made.cuda = std::move(cuda);
  const std::size_t outputs = made.outputs.size();
  std::vector<wire> wires{connect(std::move(made), std::move(operands))};
  while (wires.size() < outputs) wires.push_back({wires.front().from, wires.size()});
  return wires;
}

}  // namespace sluice::detail
