// The launcher of the keyed stages. The CPU takes the items in order, in the state's phase. A GPU sorts them by group,
// and only the last steps of its scan wait for the state.
#include <fmt/core.h>

#include <algorithm>

#include "sluice/error.hpp"
#include "stages/cpu_fold.hpp"
#include "stages/gpu_fold.hpp"
#include "stages/host_room.hpp"
#include "stages/key_groups.hpp"
#include "stages/key_table.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t most_entries = std::size_t{1} << 28U;
constexpr std::size_t most_totals = (std::size_t{1} << 31U) - 1;

std::size_t entries_of(const key_request& asked) { return std::max(asked.keys, asked.capacity); }

void require_one_for_each_item(const key_request& asked, const char* what, const dims& given, const dims& of_values) {
  if (given.count() == 1) return;
  throw usage_error(
      fmt::format("stage '{0}' takes one {1} for each item, but its {1}s have the dimensions {2} and its values {3}",
                  asked.name, what, to_string(given), to_string(of_values)));
}

void check_request(const key_request& asked, const dims& of_keys, const dims& of_values) {
  const std::size_t entries = entries_of(asked);
  if (std::min(asked.keys, asked.capacity) != 0 || entries == 0 || entries > most_entries) {
    throw usage_error(
        fmt::format("stage '{}' needs either `keys` or `capacity`, from 1 to 2^28, but they are {} and {}", asked.name,
                    asked.keys, asked.capacity));
  }
  require_one_for_each_item(asked, "key", of_keys, of_values);
  if (entries * of_values.count() > most_totals) {
    throw usage_error(
        fmt::format("stage '{}' would keep totals of the dimensions {} for {} keys; the most is 2^31 - 1 "
                    "totals",
                    asked.name, to_string(of_values), entries));
  }
}

void check_periods(const key_request& asked, const dims& of_times, const dims& of_values) {
  if (asked.period <= 0) {
    throw usage_error(fmt::format("stage '{}' needs periods of at least 1, not {}", asked.name, asked.period));
  }
  require_one_for_each_item(asked, "time", of_times, of_values);
}

dims summary_dims(const key_request& asked, const dims& of_values) {
  if (of_values.rank() == dims::most) {
    throw usage_error(fmt::format("stage '{}' cannot add a dimension of {} keys to {}; the most is {} dimensions",
                                  asked.name, entries_of(asked), to_string(of_values), dims::most));
  }
  std::vector sizes{entries_of(asked)};
  sizes.insert(sizes.end(), of_values.begin(), of_values.end());
  return dims(sizes);
}

std::vector<std::byte> empty_state(const key_table& layout, const reducer_code& code) {
  const std::size_t totals = layout.capacity() * layout.columns();
  std::vector<std::byte> state(layout.totals_offset() + totals * code.identity.size());
  const key_table table = layout.at(state.data());
  fill_with_identity(code, totals, table.totals<std::byte>());
  if (table.is_direct()) return state;
  table.head() = {};
  std::fill_n(table.index(), table.index_size(), key_table::no_entry);
  return state;
}

struct keyed_stage {
  static constexpr fold_family family{keyed_kernels};

  keyed_result kind;
  key_table layout;
  reducer_code code;
  bound_input from;
  gpu_code kernels;

  [[nodiscard]] keyed_chunk chunk_of(const call& arguments) const {
    return {layout.at(arguments.state),
            static_cast<const std::uint64_t*>(arguments.buffers[0]),
            layout.has_periods() ? static_cast<const std::int64_t*>(arguments.buffers[1]) : nullptr,
            arguments.in,
            arguments.fault,
            arguments.records,
            arguments.last};
  }

  void merge(void* earlier_state, const void* later_state) const {
    const key_table earlier = layout.at(earlier_state);
    const key_table later = layout.at(const_cast<void*>(later_state));
    const std::size_t entry_bytes = layout.columns() * code.identity.size();
    merge_entries(earlier, later, [&](std::size_t to, std::size_t entry_id) {
      std::byte* const into = earlier.totals<std::byte>() + to * entry_bytes;
      code.combine(code.reducer.object.get(), into, later.totals<std::byte>() + entry_id * entry_bytes,
                   layout.columns(), into);
    });
  }

  /// Folds items that make a block at most, or else one item, onto their entries' totals.
  void fold_items(const call& arguments, std::size_t first, std::size_t count, const std::uint32_t* entries) const {
    const std::size_t columns = layout.columns();
    const std::size_t block = values_in_block(from.value_bytes);
    host_room room(from.value_bytes);
    for (std::size_t column = 0; column < columns && !arguments.stop.stop_requested(); column += block) {
      const std::size_t index = first * columns + column;
      const std::size_t width = std::min(block, columns - column);
      const void* const values = from.read(arguments, static_cast<std::ptrdiff_t>(index), count * width, room.data());
      auto* const out = static_cast<std::byte*>(arguments.buffers.back());
      code.fold_by_key(code.reducer.object.get(), {values, count, width, width}, entries, columns,
                       layout.at(arguments.state).totals<std::byte>() + column * code.identity.size(),
                       kind == keyed_result::running ? out + index * code.result.value_bytes : nullptr);
    }
  }

  void on_cpu(const call& arguments) const {
    if (arguments.phase == 0) return;
    const keyed_chunk chunk = chunk_of(arguments);
    const key_table& table = chunk.table;
    std::size_t closed = 0;
    const auto give = [&](std::size_t count) {
      code.give_totals(
          code.reducer.object.get(), chunk, count * table.columns(),
          static_cast<std::byte*>(arguments.buffers.back()) + closed * table.columns() * code.result.value_bytes);
    };
    const auto close_period = [&] {
      give(table.head().used);
      fill_with_identity(code, table.head().used * table.columns(), table.totals<std::byte>());
      closed += table.head().used;
      clear_entries(table);
    };
    std::uint32_t entries[cpu_fold_tuning::block_bytes];
    const std::size_t block_items = values_in_block(table.columns() * from.value_bytes);
    const std::size_t items = chunk.items.get().count;
    for (std::size_t first = 0; first < items && !arguments.stop.stop_requested();) {
      const std::size_t wanted = std::min(block_items, items - first);
      const assigned_entries got = assign_entries(chunk, first, wanted, entries);
      fold_items(arguments, first, got.count, entries);
      first += got.count;
      if (got.failed) break;
      if (kind == keyed_result::periods && got.count != wanted) close_period();
    }
    if (kind == keyed_result::periods) {
      if (chunk.last) close_period();
      *chunk.records = {table.head().records, closed};
      table.head().records += closed;
    } else if (kind != keyed_result::running && arguments.out.known.count != 0) {
      give(table.capacity());
    }
  }

  // A GPU's scratch memory has the groups, the totals of parts, and totals that are set aside.

  [[nodiscard]] std::size_t parts_bytes(std::size_t items) const {
    const std::size_t alignment = std::max(code.total_alignment, alignof(group_total<char>));
    const std::size_t part_bytes = divide_up(code.identity.size() + sizeof(group_total<char>), alignment) * alignment;
    return divide_up(family.most_stored_totals({.items = {{0, items}}, .columns = layout.columns()}) * part_bytes,
                     256) *
           256;
  }
  /// A scan keeps each group's new total aside until all its items have read the old one, by entry or by row. A period
  /// that closes keeps its totals aside, as the next one takes their place.
  [[nodiscard]] std::size_t scratch_bytes(std::size_t items, bool is_gpu) const {
    const std::size_t aside = kind == keyed_result::running   ? std::min<std::size_t>(items, layout.capacity())
                              : kind == keyed_result::periods ? layout.capacity()
                                                              : 0;
    return is_gpu ? key_groups_bytes(items) + parts_bytes(items) + aside * layout.columns() * code.identity.size() : 0;
  }

  void on_gpu(const call& arguments) const {
    const std::size_t items = arguments.in.known.count;
    std::byte* const parts = static_cast<std::byte*>(arguments.scratch) + key_groups_bytes(items);
    const key_groups groups = key_groups_in(arguments.scratch, chunk_of(arguments));
    gpu_fold launcher(*kernels, family, {arguments.in, layout.columns()}, parts, arguments);
    launcher.fold.append(keyed_arguments{groups, parts + parts_bytes(items), arguments.buffers.back()})
        .append(code.reducer);
    from.append_reader(arguments, launcher.source.append(groups.labels).append(groups.order));
    const auto for_cells = [&](std::size_t rows) {
      using namespace gpu_fold_tuning;
      kernels->launch(arguments, visit_cells,
                      {std::min<unsigned>(blocks_for(rows * layout.columns(), threads), enough_blocks), threads},
                      {launcher.fold.data()});
    };
    if (arguments.phase == 0) {
      sort_groups(groups, arguments.stream);
      launcher.scan_step(0, nullptr);
      if (launcher.has_parts()) launcher.scan_step(1, nullptr);
      return;
    }
    if (!layout.is_direct()) look_up_groups(groups, arguments.stream);
    if (kind == keyed_result::periods) for_cells(layout.capacity());
    if (!layout.is_direct()) number_groups(groups, arguments.stream);
    launcher.scan_step(launcher.has_parts() ? 2 : 1, nullptr);
    if (kind == keyed_result::running) {
      for_cells(items);
    } else if (kind != keyed_result::periods && arguments.out.known.count != 0) {
      for_cells(layout.capacity());
    }
  }
};

}  // namespace

wire add_keyed(keyed_result kind, key_request asked, const wire& keys, const wire* times, const stage_input& input,
               const reducer_code& code, const gpu_code& kernels) {
  if (asked.name.empty()) asked.name = kind == keyed_result::running ? "scan_by_key" : "reduce_by_key";
  const dims& sizes = input.values.dims;
  std::vector<operand> operands{{keys}};
  if (times != nullptr) {
    check_periods(asked, port_of(*times).dims, sizes);
    operands.push_back({*times});
  }
  check_request(asked, port_of(keys).dims, sizes);
  const key_table layout(entries_of(asked), asked.keys != 0, asked.period, asked.unsigned_times, sizes.count());
  const std::string no_room = asked.keys != 0 ? fmt::format("its key is not from 0 to {}", asked.keys - 1)
                                              : fmt::format("it has more keys{} than its capacity of {}",
                                                            asked.period != 0 ? " in one period" : "", asked.capacity);
  stage keyed{
      .name = asked.name,
      .outputs = {input.port_of_type(code.result)},
      .phases = 2,
      .state_phase = 1,
      .state = empty_state(layout, code),
      .launches = {.takes_records = true},
      .faults = {"its time is earlier than that of the item before", no_room,
                 "the start of its period does not fit a signed 64-bit integer"},
      .settings =
          digest().add({asked.keys, asked.capacity, static_cast<std::uint64_t>(asked.period)}).add(code.settings)};
  const auto shared =
      std::make_shared<const keyed_stage>(keyed_stage{kind, layout, code, input.add_to(keyed, operands), kernels});
  if (kind == keyed_result::periods) {
    keyed.yield = yield::records;
    keyed.most_records = {1, 1, layout.capacity()};
  } else if (kind != keyed_result::running) {
    keyed.outputs = {code.result};
    keyed.outputs[0].dims = summary_dims(asked, sizes);
    keyed.yield = yield::summary;
    keyed.split = splits::by_merging{std::bind_front(&keyed_stage::merge, shared)};
  }
  keyed.scratch_bytes = std::bind_front(&keyed_stage::scratch_bytes, shared);
  keyed.cpu = std::bind_front(&keyed_stage::on_cpu, shared);
  if (kernels) {
    kernels->prepare(keyed, keyed_stage::family.used_for({.columns = sizes.count()}));
    keyed.cuda = std::bind_front(&keyed_stage::on_gpu, shared);
  }
  return connect(std::move(keyed), std::move(operands));
}

}  // namespace sluice::detail
