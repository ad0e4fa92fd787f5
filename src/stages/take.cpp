// The launchers of `take`, `concatenate` and `stack`.
#include <algorithm>
#include <numeric>

#include "sluice/detail/cpu_loops.hpp"
#include "sluice/detail/item_launchers.hpp"
#include "stages/item_axis.hpp"
#include "stages/take.hpp"

namespace sluice::detail {
namespace {

/// The CPU fills so many bytes at a time, from so many indices at most.
constexpr std::size_t taken_block_bytes = 32768;
constexpr std::size_t taken_block_places = 4096;

/// Rows that share their indices. Steps count bytes.
struct taken_block {
  const std::byte* from;
  std::size_t from_step;
  std::byte* to;
  std::size_t to_step;
  std::size_t rows;
  std::span<const std::uint32_t> places;
  std::size_t place_bytes;
};

/// A size of 0 is known only at run time.
template <std::size_t Bytes>
void copy_places(taken_block block) {
  const std::size_t bytes = Bytes != 0 ? Bytes : block.place_bytes;
  const std::size_t count = block.places.size();
  for (; block.rows != 0; --block.rows, block.from += block.from_step, block.to += block.to_step) {
    SLUICE_UNROLL_BY(4)
    for (std::size_t at = 0; at < count; ++at) {
      std::memcpy(block.to + at * bytes, block.from + block.places[at] * bytes, bytes);
    }
  }
}

auto place_copier(std::size_t bytes) {
  switch (bytes) {
    case 1: return copy_places<1>;
    case 2: return copy_places<2>;
    case 4: return copy_places<4>;
    case 8: return copy_places<8>;
    case 16: return copy_places<16>;
    default: return copy_places<0>;
  }
}

/// Reads the indices from `first` on.
void find_places(const take_chunk& chunk, std::size_t first, std::uint32_t length, std::span<std::uint32_t> places) {
  std::uint32_t highest = 0;
  chunk.indices.visit([&](const auto* indices) {
    vectorised([&highest, from = indices + first, length, places] {
      std::uint32_t own = 0;
      for (std::size_t at = 0; at < places.size(); ++at) own = std::max(own, places[at] = place_of(from[at], length));
      highest = own;
    });
  });
  for (std::size_t at = 0; highest >= length && at < places.size(); ++at) {
    if (places[at] < length) continue;
    places[at] = 0;
    const std::size_t item = (first + at) / chunk.places;
    for (std::size_t each = item; each < (chunk.indices.vary ? item + 1 : chunk.items.get().count); ++each) {
      chunk.report_index(each);
    }
  }
}

void take_on_cpu(const take_chunk& chunk, const take_source& source, const call& arguments) {
  const std::size_t items = chunk.items.get().count;
  if (items == 0) return;
  // The chunk is so many groups of rows that share their indices. A plain look-up is one long row.
  const bool is_one_row = source.is_table && chunk.item_rows == 1;
  const std::size_t groups = chunk.indices.vary && !is_one_row ? items : 1;
  const std::size_t rows = chunk.item_rows * (chunk.indices.vary ? 1 : items);
  const std::size_t places = chunk.places * (is_one_row ? items : 1);
  const std::size_t block_places =
      std::min({places, taken_block_places, divide_up(taken_block_bytes, chunk.place_bytes)});
  const std::size_t block_rows = std::min(rows, divide_up(8 * taken_block_bytes, block_places * chunk.place_bytes));
  const std::size_t across = divide_up(places, block_places);
  const std::size_t down = divide_up(rows, block_rows);
  const std::size_t from_step = source.places * chunk.place_bytes;
  const auto copy = place_copier(chunk.place_bytes);
  const std::size_t grain = divide_up(8 * taken_block_bytes, block_rows * block_places * chunk.place_bytes);
  spread_over(arguments, groups * down * across, grain, [&](std::size_t begin, std::size_t end) {
    std::uint32_t room[taken_block_places];
    for (std::size_t index = begin; index < end; ++index) {
      const std::size_t place = index % across * block_places;
      const std::size_t row = index / across % down * block_rows;
      const std::size_t group = index / across / down;
      const std::span found(room, std::min(block_places, places - place));
      find_places(chunk, group * places + place, source.places, found);
      copy({source.values + ((source.is_table ? 0 : group * rows) + row) * from_step, from_step,
            chunk.out + ((group * rows + row) * places + place) * chunk.place_bytes, places * chunk.place_bytes,
            std::min(block_rows, rows - row), found, chunk.place_bytes});
    }
  });
}

void concatenate_on_cpu(const take_chunk& chunk, std::span<const take_source> sources, const call& arguments) {
  const std::size_t row_bytes = chunk.places * chunk.place_bytes;
  const auto copy_rows = [&](std::size_t begin, std::size_t end) {
    std::byte* to = chunk.out;
    for (const take_source& source : sources) {
      const std::size_t bytes = source.places * chunk.place_bytes;
      const bool repeats = source.is_table && chunk.item_rows != 1;
      const std::size_t step = source.is_table && !repeats ? 0 : bytes;
      const strided_copy copy(bytes, row_bytes, step);
      for (std::size_t row = begin; row < end;) {
        const std::size_t own = repeats ? row % chunk.item_rows : row;
        const std::size_t rows = repeats ? std::min(end - row, chunk.item_rows - own) : end - row;
        copy(to + row * row_bytes, source.values + own * step, rows);
        row += rows;
      }
      to += bytes;
    }
  };
  spread_over(arguments, chunk.items.get().count * chunk.item_rows, divide_up(taken_block_bytes, row_bytes), copy_rows);
}

/// The operands are the sources, and last of all the indices if there are any.
wire connect_take(stage taking, std::vector<operand> operands, const take_chunk& unbound,
                  const std::vector<take_source>& unbound_sources) {
  const bool has_indices = operands.size() > unbound_sources.size();
  const std::size_t longest = std::ranges::max(unbound_sources, {}, &take_source::places).places;
  if (std::max(longest, unbound.places) * unbound.place_bytes > INT32_MAX) {
    throw usage_error(fmt::format("{} moves less than 2 GiB along an axis of one item", taking.name));
  }
  const auto entry_for = [&](bool on_gpu) {
    return [=](const call& arguments) {
      take_chunk chunk = unbound;
      chunk.items = arguments.in;
      chunk.out = static_cast<std::byte*>(arguments.buffers.back());
      chunk.indices.values = has_indices ? arguments.buffers[arguments.buffers.size() - 2] : nullptr;
      chunk.absent = arguments.absent;
      chunk.lead_in = arguments.lead_in;
      chunk.fault = arguments.fault;
      std::vector<take_source> sources = unbound_sources;
      for (std::size_t at = 0; at < sources.size(); ++at) sources[at].values = operand_at<std::byte>(arguments, at);
      if (on_gpu) return take_on_gpu(chunk, sources, arguments.stream);
      has_indices ? take_on_cpu(chunk, sources[0], arguments) : concatenate_on_cpu(chunk, sources, arguments);
    };
  };
  taking.cpu = entry_for(false);
  if (take_on_gpu != nullptr) taking.cuda = entry_for(true);
  taking.launches = {.capturable = true, .reads_position = !taking.faults.empty(), .takes_records = true};
  return connect(std::move(taking), std::move(operands));
}

/// One axis of channels stays one of channels.
port result_port(port type, const std::vector<std::size_t>& sizes, const operand& read) {
  type.dims = dims(sizes);
  type.has_bins = sizes.size() != 1 || (!read.table && port_of(read.signal).shape().length != 1);
  return type;
}

/// Checks a table of indices. Where they come in aligned runs, each run becomes one place.
std::shared_ptr<const constant> fixed_places(const constant& table, take_chunk& chunk, take_source& source) {
  std::vector<std::uint32_t> places(chunk.places);
  take_indices{table.bytes.data(), chunk.indices.type}.visit([&](const auto* indices) {
    for (std::size_t at = 0; at < places.size(); ++at) {
      places[at] = place_of(indices[at], source.places);
      if (places[at] < source.places) continue;
      throw usage_error(fmt::format("the index {} lies outside an axis of {}", indices[at], source.places));
    }
  });
  std::size_t run = std::gcd<std::size_t>(places.size(), source.places);
  for (std::size_t at = 0; at < places.size() && run != 1; ++at) {
    if (at == 0 || places[at] != places[at - 1] + 1) run = std::gcd(run, std::gcd<std::size_t>(at, places[at]));
  }
  chunk.places /= run;
  chunk.place_bytes *= run;
  chunk.indices.type = element_type::u32;
  source.places /= run;
  for (std::size_t at = 0; at < chunk.places; ++at) places[at] = places[at * run] / run;
  return std::make_shared<constant>(
      constant{.bytes = bytes_of<std::uint32_t>(std::span(places).first(chunk.places)), .derived = true});
}

}  // namespace

std::string describe_operand(const sized_operand& given) {
  return fmt::format("{} of dimensions {}",
                     given.values.table ? "a table" : "'" + port_of(given.values.signal).name + "'",
                     to_string(given.sizes));
}

wire add_take(const port& type, const sized_operand& from, element_type index_type, const sized_operand& indices,
              int axis) {
  const item_axis along("take", from.sizes, axis);
  std::vector<std::size_t> sizes(from.sizes.begin(), from.sizes.end());
  sizes.insert(sizes.erase(sizes.begin() + along.index), indices.sizes.begin(), indices.sizes.end());
  stage take{.name = "take",
             .outputs = {result_port(type, sizes, from.values.table ? indices.values : from.values)},
             .settings = digest().add(from.sizes).add({along.index, static_cast<std::uint64_t>(index_type)})};
  take_chunk chunk{.item_rows = along.outer,
                   .places = indices.sizes.count(),
                   .place_bytes = along.inner * type.value_bytes,
                   .indices = {nullptr, index_type, !indices.values.table}};
  take_source source{nullptr, static_cast<std::uint32_t>(along.length), from.values.table != nullptr};
  std::vector<operand> operands{from.values, indices.values};
  if (const auto& table = indices.values.table; table && !table->changeable) {
    take.settings.add(table->bytes);
    operands.back().table = fixed_places(*table, chunk, source);
  } else {
    take.absence = absence::left_out;
    take.faults = {fmt::format("an index lies outside an axis of {}; limit the indices with clip", along.length)};
  }
  return connect_take(std::move(take), std::move(operands), chunk, {source});
}

wire add_concatenation(const port& type, std::vector<sized_operand> pieces, int axis, bool stacks) {
  const char* const name = stacks ? "stack" : "concatenate";
  const auto sizes_of = [&](const sized_operand& piece) {
    std::vector<std::size_t> sizes(piece.sizes.begin(), piece.sizes.end());
    const auto rank = static_cast<int>(sizes.size());
    if (stacks) sizes.insert(sizes.begin() + std::clamp(axis < 0 ? axis + rank + 1 : axis, 0, rank), 1);
    return sizes;
  };
  std::vector<std::size_t> sizes = sizes_of(pieces.at(0));
  const item_axis along(name, dims(sizes), axis);
  stage joining{.name = name, .settings = digest().add({along.index})};
  std::vector<operand> operands;
  std::vector<take_source> sources;
  std::size_t length = 0;
  std::size_t run = 0;  // The longest that divides every piece is one place.
  for (const sized_operand& piece : pieces) {
    const std::vector<std::size_t> own = sizes_of(piece);
    if (own.size() == sizes.size()) sizes[along.index] = own[along.index];
    if (own != sizes) {
      throw usage_error(fmt::format("{} cannot join {} with {} on axis {}", name, describe_operand(pieces[0]),
                                    describe_operand(piece), axis));
    }
    length += own[along.index];
    run = std::gcd(run, own[along.index]);
    joining.settings.add(piece.sizes);
    operands.push_back(piece.values);
    sources.push_back({nullptr, static_cast<std::uint32_t>(own[along.index]), piece.values.table != nullptr});
  }
  for (take_source& each : sources) each.places /= run;
  sizes[along.index] = length;
  joining.outputs = {result_port(type, sizes, pieces[0].values)};
  return connect_take(
      std::move(joining), std::move(operands),
      {.item_rows = along.outer, .places = length / run, .place_bytes = run * along.inner * type.value_bytes}, sources);
}

}  // namespace sluice::detail
