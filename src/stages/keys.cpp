// The launcher of the keyed stages. The CPU takes the items in order, in the state's phase. A GPU groups them first,
// and only its last steps wait for the state.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "device/fill.hpp"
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
constexpr std::size_t most_key_bytes = 1024;
constexpr std::uint64_t most_late_periods = 4096;

std::size_t entries_of(const key_request& asked) { return std::max(asked.keys, asked.capacity); }

void require_one_for_each_item(const key_request& asked, const char* what, const dims& given, const dims& of_values) {
  if (given.count() == 1) return;
  throw usage_error(
      fmt::format("stage '{0}' takes one {1} for each item, but its {1}s have the dimensions {2} and its values {3}",
                  asked.name, what, to_string(given), to_string(of_values)));
}

void check_request(const key_request& asked, const port& keys, const dims& of_values) {
  const std::size_t entries = entries_of(asked);
  if (std::min(asked.keys, asked.capacity) != 0 || entries == 0 || entries > most_entries) {
    throw usage_error(
        fmt::format("stage '{}' needs either `keys` or `capacity`, from 1 to 2^28, but they are {} and {}", asked.name,
                    asked.keys, asked.capacity));
  }
  require_one_for_each_item(asked, "key", keys.dims, of_values);
  if (keys.type == element_type::opaque && asked.keys != 0) {
    throw usage_error(fmt::format(
        "stage '{}' has keys that are no integers, so it needs a `capacity` in place of `keys`", asked.name));
  }
  if (keys.value_bytes > most_key_bytes) {
    throw usage_error(
        fmt::format("stage '{}' has keys of {} bytes; the most is {}", asked.name, keys.value_bytes, most_key_bytes));
  }
  if (entries * open_periods(asked) > most_entries) {
    throw usage_error(fmt::format("stage '{}' would keep {} keys for each of {} open periods; the most is 2^28 in all",
                                  asked.name, entries, open_periods(asked)));
  }
  if (entries * open_periods(asked) * of_values.count() > most_totals) {
    throw usage_error(
        fmt::format("stage '{}' would keep totals of the dimensions {} for {} keys; the most is 2^31 - 1 "
                    "totals",
                    asked.name, to_string(of_values), entries * open_periods(asked)));
  }
}

void check_periods(const key_request& asked, const dims& of_times, const dims& of_values) {
  if (asked.period <= 0) {
    throw usage_error(fmt::format("stage '{}' needs periods of at least 1, not {}", asked.name, asked.period));
  }
  if (asked.lateness < 0 || open_periods(asked) > most_late_periods + 1) {
    throw usage_error(fmt::format("stage '{}' needs a lateness from 0 to {} periods of {}, not {}", asked.name,
                                  most_late_periods, asked.period, asked.lateness));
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
  const std::size_t totals = layout.entries() * layout.columns();
  std::vector<std::byte> state(layout.totals_offset() + totals * code.identity.size());
  const key_table table = layout.at(state.data());
  fill_with_identity(code, totals, table.totals<std::byte>());
  if (table.is_direct()) return state;
  std::fill_n(&table.head(), table.banks(), key_table::header());
  std::fill(table.index(0), table.index(table.banks()), key_table::no_entry);
  return state;
}

std::size_t record_alignment(const port& keys, const port& result) {
  return std::max({alignof(std::uint64_t), keys.alignment, result.alignment});
}

keyed_record_form record_form(bool has_periods, const port& keys, const port& result) {
  const auto aligned = [](std::size_t offset, std::size_t alignment) {
    return static_cast<std::uint32_t>(divide_up(offset, alignment) * alignment);
  };
  const std::uint32_t key = aligned(has_periods ? sizeof(std::int64_t) : 0, keys.alignment);
  const std::uint32_t total = aligned(key + keys.value_bytes + sizeof(std::uint64_t), result.alignment);
  return {aligned(total + result.value_bytes, record_alignment(keys, result)), key, total};
}

struct keyed_stage {
  static constexpr fold_family family{keyed_kernels};

  keyed_result kind;
  key_table layout;
  keyed_record_form record;
  keyed_code code;
  bound_input from;
  gpu_code kernels;

  [[nodiscard]] keyed_chunk chunk_of(const call& arguments) const {
    return {layout.at(arguments.state),
            static_cast<const std::uint64_t*>(arguments.buffers[0]),
            layout.has_periods() ? static_cast<const std::int64_t*>(arguments.buffers[1]) : nullptr,
            arguments.absent,
            arguments.in,
            arguments.fault,
            arguments.buffers.back(),
            record,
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

  /// Writes so many of a bank's entries as the records from `first_record` on.
  void give_records(const keyed_chunk& chunk, std::uint32_t bank, std::size_t count, std::size_t first_record) const {
    const key_table& table = chunk.table;
    const std::size_t first = std::size_t{bank} * table.capacity();
    const std::byte* total = table.totals<std::byte>() + first * table.columns() * code.identity.size();
    std::size_t cell = first_record * table.columns();
    for (std::size_t entry_id = first; entry_id < first + count; ++entry_id) {
      for (std::size_t column = 0; column < table.columns(); ++column, total += code.identity.size()) {
        code.finish(code.reducer.object.get(), total, 1,
                    chunk.begin_record(cell++, table.head(bank).period_start, entry_id));
      }
    }
  }

  void clear_absent_results(const call& arguments, bool is_gpu) const {
    fill_stretches({arguments.buffers.back(), arguments.out.known, layout.columns() * code.result.value_bytes},
                   arguments.output_gaps, {is_gpu, arguments.stream});
  }

  void on_cpu(const call& arguments) const {
    if (arguments.phase == 0) return;
    const keyed_chunk chunk = chunk_of(arguments);
    const key_table& table = chunk.table;
    std::size_t closed = 0;
    const std::function<void(std::uint32_t)> give_period = [&](std::uint32_t bank) {
      const std::size_t used = table.head(bank).used;
      give_records(chunk, bank, used, std::exchange(closed, closed + used));
      fill_with_identity(code, used * table.columns(),
                         table.totals<std::byte>() + bank * table.columns() * table.capacity() * code.identity.size());
    };
    std::uint32_t entries[cpu_fold_tuning::block_bytes];
    const std::size_t block_items = values_in_block(table.columns() * from.value_bytes);
    bool failed = false;
    for_each_stretch(arguments, 0, chunk.items.get().count, [&](std::size_t first, std::size_t end, bool is_absent) {
      while (first < end && !is_absent && !failed && !arguments.stop.stop_requested()) {
        const std::size_t wanted = std::min(block_items, end - first);
        const assigned_entries got = assign_entries(chunk, first, wanted, entries);
        fold_items(arguments, first, got.count, entries);
        first += got.count;
        failed = got.failed;
        if (!failed && got.count != wanted) close_periods(table, chunk.times[first], give_period);
      }
    });
    if (kind == keyed_result::running) {
      clear_absent_results(arguments, false);
    } else if (table.has_periods()) {
      if (chunk.last) close_periods(table, std::nullopt, give_period);
      *chunk.records = {table.head().records, closed};
      table.head().records += closed;
    } else if (kind == keyed_result::records && arguments.out.known.count != 0) {
      chunk.raise_overflow();
      give_records(chunk, 0, table.capacity(), 0);
    } else if (kind == keyed_result::by_key && arguments.out.known.count != 0) {
      code.finish(code.reducer.object.get(), table.totals<std::byte>(), table.capacity() * table.columns(), chunk.out);
    }
  }

  [[nodiscard]] bool sorts() const {
    return kind != keyed_result::records || !code.ignores_order || layout.columns() != 1;
  }

  /// A GPU's scratch memory has the groups, the totals of parts, and totals that are set aside: a scan keeps each
  /// group's new total there until all its items have read the old one, by entry or by row.
  struct gpu_room {
    key_groups groups;
    void* parts;
    void* aside;
  };

  [[nodiscard]] gpu_room lay_out(const keyed_chunk& chunk, scratch_layout& room) const {
    const std::size_t items = chunk.items.known.count;
    const std::size_t alignment = std::max(code.total_alignment, alignof(group_total<char>));
    const std::size_t part_bytes = divide_up(code.identity.size() + sizeof(group_total<char>), alignment) * alignment;
    const std::size_t parts =
        sorts() ? family.most_stored_totals({.items = {{0, items}}, .columns = layout.columns()}) : 0;
    const std::size_t aside = kind == keyed_result::running ? std::min<std::size_t>(items, layout.capacity()) : 0;
    return {lay_out_groups(chunk, sorts(), kind == keyed_result::records ? code.identity.size() : 0, room),
            room.take<std::byte>(parts * part_bytes),
            room.take<std::byte>(aside * layout.columns() * code.identity.size())};
  }

  [[nodiscard]] std::size_t scratch_bytes(std::size_t items, bool is_gpu) const {
    scratch_layout room;
    if (is_gpu) (void)lay_out({.table = layout, .items = {{0, items}}}, room);
    return room.bytes;
  }

  void on_gpu(const call& arguments) const {
    using namespace gpu_fold_tuning;
    scratch_layout room{arguments.scratch};
    const gpu_room own = lay_out(chunk_of(arguments), room);
    const key_groups& groups = own.groups;
    gpu_fold launcher(*kernels, family, {arguments.in, layout.columns()}, own.parts, arguments);
    launcher.fold.append(keyed_arguments{groups, own.aside, {}}).append(code.reducer);
    from.append_reader(arguments, launcher.source.append(groups.rows[0].labels).append(groups.rows[0].order));
    const auto threads_for = [](std::size_t cells) {
      return launch_size{std::min<unsigned>(blocks_for(cells, threads), 2 * enough_blocks), threads};
    };
    const auto take = [&](keyed_step step, std::size_t rows) {
      kernel_parameter fold;
      fold.append(keyed_arguments{groups, own.aside, step}).append(code.reducer);
      kernels->launch(arguments, visit_cells, threads_for(rows * layout.columns()), {fold.data()});
    };
    const auto store_totals = [&] { launcher.scan_step(launcher.has_parts() ? 2 : 1, nullptr); };

    if (arguments.phase == 0) {
      const auto total_slice = [&](unsigned slice, std::size_t items) {
        kernels->launch(arguments, total_groups, threads_for(items),
                        {launcher.fold.data(), &slice, launcher.source.data()});
      };
      if (!layout.is_direct()) number_groups(groups, code.identity, total_slice, arguments.stream);
      if (!sorts()) return;
      sort_rows(groups, arguments.stream);
      launcher.scan_step(0, nullptr);
      if (launcher.has_parts()) launcher.scan_step(1, nullptr);
      if (kind == keyed_result::records) store_totals();
      return;
    }
    if (!layout.is_direct()) look_up_groups(groups, arguments.stream);
    if (layout.has_periods()) {
      take(keyed_step::add_to_entries, groups.most_groups);
      take(keyed_step::close_banks, layout.capacity());
    }
    if (!layout.is_direct()) take(keyed_step::place_groups, groups.most_groups);
    if (kind != keyed_result::records) store_totals();
    if (kind == keyed_result::running) {
      take(keyed_step::keep_totals, arguments.in.known.count);
      clear_absent_results(arguments, true);
    } else if (!layout.has_periods() && arguments.out.known.count != 0) {
      take(keyed_step::give_summary, layout.capacity());
    }
  }
};

}  // namespace

wire add_keyed(keyed_result kind, key_request asked, const wire& keys, const wire* times, const stage_input& input,
               const keyed_code& code, const gpu_code& kernels) {
  if (asked.name.empty()) asked.name = kind == keyed_result::running ? "scan_by_key" : "reduce_by_key";
  const dims& sizes = input.values.dims;
  std::vector<operand> operands{{keys}};
  if (times != nullptr) {
    check_periods(asked, port_of(*times).dims, sizes);
    operands.push_back({*times});
  }
  check_request(asked, port_of(keys), sizes);
  const key_table layout(asked, port_of(keys).value_bytes / sizeof(std::uint64_t), sizes.count());
  const keyed_record_form record = record_form(layout.has_periods(), port_of(keys), code.result);
  const port result = kind != keyed_result::records ? code.result
                                                    : port{.value_bytes = record.bytes,
                                                           .alignment = record_alignment(port_of(keys), code.result)};
  const std::string no_room = asked.keys != 0 ? fmt::format("its key is not from 0 to {}", asked.keys - 1)
                                              : fmt::format("it has more keys{} than its capacity of {}",
                                                            asked.period != 0 ? " in one period" : "", asked.capacity);
  stage keyed{
      .name = asked.name,
      .outputs = {input.port_of_type(result)},
      .absence = absence::left_out,
      .phases = 2,
      .state_phase = 1,
      .state = empty_state(layout, code),
      .launches = {.takes_records = true},
      .faults = {fmt::format("its period has closed, since its time is more than the lateness of {} before that of an "
                             "earlier item; give `period` a larger one",
                             asked.lateness),
                 no_room, "the start of its period does not fit a signed 64-bit integer"},
      .settings =
          digest().add({asked.keys, asked.capacity, static_cast<std::uint64_t>(asked.period)}).add(code.settings)};
  if (asked.lateness != 0) keyed.settings.add({static_cast<std::uint64_t>(asked.lateness)});
  const auto shared = std::make_shared<const keyed_stage>(
      keyed_stage{kind, layout, record, code, input.add_to(keyed, operands), kernels});
  if (layout.has_periods()) {
    keyed.yield = yield::records;
    keyed.most_records = {1, 1, layout.entries()};
  } else if (kind != keyed_result::running) {
    keyed.outputs = {result};
    keyed.outputs[0].dims = summary_dims(asked, sizes);
    keyed.yield = yield::summary;
    keyed.split = splits::by_merging{std::bind_front(&keyed_stage::merge, shared)};
  }
  keyed.scratch_bytes = std::bind_front(&keyed_stage::scratch_bytes, shared);
  keyed.cpu = std::bind_front(&keyed_stage::on_cpu, shared);
  if (kernels) {
    kernels->prepare(keyed, shared->sorts() ? keyed_stage::family.used_for({.columns = sizes.count()})
                                            : 1U << total_groups | 1U << visit_cells);
    keyed.cuda = std::bind_front(&keyed_stage::on_gpu, shared);
  }
  return connect(std::move(keyed), std::move(operands));
}

}  // namespace sluice::detail
