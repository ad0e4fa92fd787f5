// A gather's plan and its launcher.
#include "sluice/flow/gather.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "sluice/flow/unpack.hpp"
#include "stages/host_room.hpp"
#include "support/text.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t largest_count = std::size_t{1} << 31U;

/// What any GPU gives a block unasked, less room to align the tile.
constexpr std::size_t most_tile_bytes = (std::size_t{48} << 10U) - widest_word_bytes;
/// Neighbouring tiles overlap by the items that both read. Tiles pay while no item is computed more often than this.
constexpr std::size_t most_recomputing = 4;
/// Output values for one block: enough to outweigh filling its tile, and few enough that a chunk makes many blocks.
constexpr std::size_t usual_block_values = 4096;
constexpr std::size_t fewest_block_values = 1024;
constexpr std::size_t enough_blocks = 512;
/// Output values for one CPU thread at a time.
constexpr std::size_t usual_piece_values = std::size_t{1} << 15U;
constexpr std::size_t most_piece_values = std::size_t{1} << 20U;

/// An odd number of 4-byte banks, or of values that are wider than a bank.
std::size_t padded_pitch(std::size_t width, std::size_t value_bytes) {
  const std::size_t bank_values = std::max<std::size_t>(1, 4 / value_bytes);
  return width % (2 * bank_values) == 0 ? width + bank_values : width;
}

/// With `Bytes` 0, the size of a value is known only at run time. Bands of rows keep the lines in use in the cache.
template <std::size_t Bytes>
void transpose_values(const std::byte* from, std::size_t value_bytes, std::size_t rows, std::size_t columns,
                      std::byte* __restrict to) {
  constexpr std::size_t band = 8;
  const std::size_t bytes = Bytes != 0 ? Bytes : value_bytes;
  const auto copy_rows = [&](std::size_t first, auto count) {
    for (std::size_t column = 0; column < columns; ++column) {
      for (std::size_t row = first; row < first + count; ++row) {
        std::memcpy(to + (column * rows + row) * bytes, from + (row * columns + column) * bytes, bytes);
      }
    }
  };
  std::size_t done = 0;
  for (; done + band <= rows; done += band) copy_rows(done, std::integral_constant<std::size_t, band>());
  copy_rows(done, rows - done);
}

/// `tile_items` gets the number of outputs for each tile.
launch_size tiled_launch(const gather_plan& plan, std::size_t outputs, unsigned& tile_items) {
  const std::size_t width = plan.out_width.divisor();
  const std::size_t block_values = std::clamp(outputs * width / enough_blocks, fewest_block_values, usual_block_values);
  const std::size_t overlap = (plan.items_read_by(1) - 1) * plan.rate.out / plan.rate.in;
  const std::size_t wanted = std::max({block_values / width, overlap, std::size_t{1}});
  const std::size_t items =
      std::min<std::size_t>(divide_up(wanted, gather_items_per_thread) * gather_items_per_thread, plan.most_tile_items);
  const std::size_t held = plan.items_read_by(items) * plan.pitch;
  tile_items = static_cast<unsigned>(items);
  return {blocks_for(outputs, items), block_threads, held * plan.value_bytes + widest_word_bytes,
          blocks_for(items * width / std::max(block_values, held), 1)};
}

/// Outside the stream a stage must see zeros, and not what an expression makes of zeros.
void compute_items_or_zeros(const bound_input& from, const call& arguments, std::int64_t first, std::int64_t items,
                            std::byte* to) {
  const extent own = arguments.in.get();
  const std::int64_t last = first + items;
  const std::int64_t begin =
      std::clamp(-static_cast<std::int64_t>(std::min<std::uint64_t>(own.position, largest_count)), first, last);
  const std::int64_t end = arguments.ends_stream ? std::clamp(static_cast<std::int64_t>(own.count), first, last) : last;
  const std::int64_t width = from.width.divisor();
  const std::size_t item_bytes = width * from.value_bytes;
  std::memset(to, 0, (begin - first) * item_bytes);
  from.read(arguments, begin * width, (end - begin) * width, to + (begin - first) * item_bytes);
  std::memset(to + (end - first) * item_bytes, 0, (last - end) * item_bytes);
}

}  // namespace

axes::axes(const dims& sizes) {
  for (unsigned axis = sizes.rank(); axis-- > 0;) values[axis] = values[axis + 1] * static_cast<int>(sizes[axis]);
}

void copy_transposed(const void* from, std::size_t value_bytes, std::size_t rows, std::size_t columns, void* to) {
  const auto copy = value_bytes == 1   ? transpose_values<1>
                    : value_bytes == 2 ? transpose_values<2>
                    : value_bytes == 4 ? transpose_values<4>
                    : value_bytes == 8 ? transpose_values<8>
                                       : transpose_values<0>;
  copy(static_cast<const std::byte*>(from), value_bytes, rows, columns, static_cast<std::byte*>(to));
}

void refuse_read(const char* what, std::ptrdiff_t index, std::ptrdiff_t first, std::ptrdiff_t last) {
  throw error(fmt::format("it read {} {}, but only {} to {} were declared", what, index, first, last));
}

item_range range_of(const stage& declared) {
  return {-static_cast<std::int64_t>(declared.history - declared.rate.lead),
          static_cast<std::int64_t>(declared.rate.lead + declared.ahead)};
}

stage gather_stage(const gather_options& declared) {
  if (std::max<std::uint64_t>({declared.history, declared.rate.lead, declared.rate.out}) >= largest_count) {
    throw usage_error(fmt::format("stage '{}' has a history, a lead or a rate of 2^31 or more", declared.name));
  }
  const bool groups = declared.rate.out == 1 && declared.rate.lead != 0;
  return {.name = declared.name,
          .rate = declared.rate,
          .leftover = groups || declared.leftover != leftover::drop ? std::optional(declared.leftover) : std::nullopt,
          .history = declared.history + declared.rate.lead,
          .ahead = declared.ahead,
          .edge = declared.edge,
          .launches = {
              .capturable = declared.leftover != leftover::shorten, .reads_position = true, .takes_records = true}};
}

axes axes_of(const operand& given, std::size_t value_bytes) {
  if (!given.table) return axes(port_of(given.signal).dims);
  if (given.table->dims.rank() != 0) return axes(given.table->dims);
  return axes(dims{given.table->bytes.size() / value_bytes});
}

dims unpacked_dims(const dims& bytes, unsigned bits) {
  std::vector<std::size_t> sizes(std::max(bytes.rank(), 1U), 1);
  std::ranges::copy(bytes, sizes.begin());
  if (8 * sizes.back() % bits != 0) {
    throw usage_error(fmt::format("unpack needs whole samples of {} bits along the last axis, but that has {}", bits,
                                  counted(sizes.back(), "byte")));
  }
  sizes.back() = 8 * sizes.back() / bits;
  return dims(sizes);
}

gather_plan::gather_plan(const stage& declared, const port& in, const dims& out, rows layout)
    : rate(declared.rate),
      range(range_of(declared)),
      shortens(declared.leftover == leftover::shorten),
      in_axes(in.dims),
      in_width(in.dims.count()),
      out_width(out.count()),
      out_columns(out.count()),
      out_rank(out.rank()),
      value_bytes(static_cast<std::uint32_t>(in.value_bytes)) {
  const axes out_axes(out);
  for (unsigned axis = 0; axis < out.rank(); ++axis) {
    out_steps[axis] = divider32(out_axes.values[axis + 1]);
    out_sizes[axis] = divider32(out[axis]);
  }
  if (rate.out == 0 || rate.in == 0 || rate.in >= largest_count ||
      std::max(declared.history, declared.ahead) >= largest_count) {
    return;  // `connect` refuses it.
  }
  rate_out = divider64(rate.out);
  const std::size_t width = in.dims.count();
  const std::size_t item_values = layout == rows::padded ? padded_pitch(width, in.value_bytes) : width;
  const std::size_t fitting = most_tile_bytes / in.value_bytes / item_values;
  const std::size_t reach = items_read_by(1);
  const bool skips_items = rate.in > reach * rate.out;
  if (fitting <= reach || skips_items || in.alignment > widest_word_bytes || in.value_bytes > most_tiled_value_bytes)
    return;
  const std::size_t outputs = std::min((fitting - reach) * rate.out / rate.in + 1, (largest_count - 1) / out.count());
  if (outputs < gather_items_per_thread || items_read_by(outputs) * rate.out > most_recomputing * outputs * rate.in)
    return;
  pitch = static_cast<std::uint32_t>(item_values);
  most_tile_items = static_cast<std::uint32_t>(outputs);
}

std::size_t gather_plan::items_read_by(std::size_t outputs) const {
  return divide_up((outputs - 1) * rate.in, rate.out) + static_cast<std::size_t>(range.last - range.first) + 1;
}

std::size_t gather_plan::cpu_piece_items() const {
  const std::size_t width = out_width.divisor();
  return std::max({std::size_t{1}, usual_piece_values / width, std::min(items_read_by(1), most_piece_values / width)});
}

bool gather_plan::pays_along_time(std::size_t outputs) const {
  const std::size_t reach = items_read_by(1);
  const std::size_t values = items_read_by(outputs) * in_width.divisor();
  const bool has_columns = in_width.divisor() > 1 || out_width.divisor() > 1;
  return rate.in == 1 && rate.out == 1 && !shortens && has_columns && reach > 1 && outputs >= 32 &&
         values <= 2 * most_recomputing * outputs * out_width.divisor();
}

wire add_gather(stage declared, const stage_input& input, const std::vector<operand>& others, const gather_plan& plan,
                std::unique_ptr<const gather_code> code, const gpu_code& kernels) {
  std::vector<operand> operands;
  const bound_input from = input.add_to(declared, operands);
  const std::size_t skipped = operands.size();
  operands.insert(operands.end(), others.begin(), others.end());
  const std::shared_ptr<const gather_code> body = std::move(code);
  declared.cpu = [=](const call& arguments) {
    const gather_chunk chunk{plan, arguments.in, arguments.out, arguments.ends_stream};
    spread_over(arguments, arguments.out.get().count, from.is_stored ? plan.cpu_piece_items() : plan.most_tile_items,
                [&](std::int64_t begin, std::int64_t end) {
                  void* const* const rest = arguments.buffers.data() + skipped;
                  if (from.is_stored) return body->on_cpu(arguments, rest, chunk, begin, end, arguments.buffers[0], 0);
                  const std::int64_t item = chunk.item_of(begin) + plan.range.first;
                  const std::int64_t items = chunk.item_of(end - 1) + plan.range.last + 1 - item;
                  host_room tile(items * from.width.divisor() * from.value_bytes);
                  compute_items_or_zeros(from, arguments, item, items, tile.data());
                  body->on_cpu(arguments, rest, chunk, begin, end, tile.data(), item);
                });
  };
  if (kernels) {
    declared.launches.raises_flag = true;
    const unsigned kernel = plan.most_tile_items != 0 ? gather_in_tiles : gather_in_place;
    kernels->prepare(declared, 1U << kernel);
    declared.cuda = [=](const call& arguments) {
      const gather_chunk chunk{plan, arguments.in, arguments.out, arguments.ends_stream};
      const std::size_t outputs = arguments.out.known.count;
      unsigned tile_items = 0;
      const launch_size size =
          kernel == gather_in_tiles
              ? tiled_launch(plan, outputs, tile_items)
              : launch_size{blocks_for(outputs * plan.out_width.divisor(), block_threads), block_threads};
      kernel_parameter reader;
      kernel_parameter bound;
      body->append_body(arguments.buffers.data() + skipped, bound);
      kernels->launch(arguments, kernel, size,
                      {from.append_reader(arguments, reader).data(), &chunk, bound.data(), &arguments.buffers.back(),
                       &arguments.flag, &tile_items});
    };
  }
  return connect(std::move(declared), std::move(operands));
}

}  // namespace sluice::detail
