#include "sluice/detail/row_links.hpp"

#include <algorithm>
#include <bit>

namespace sluice::detail {
namespace {

/// They keep a kernel's parameters within 4 KiB, and its compilation short.
constexpr std::size_t most_link_bytes = 3072;
constexpr std::size_t most_links = 12;

std::size_t last_axis_of(const dims& sizes) { return sizes.rank() == 0 ? 1 : sizes[sizes.rank() - 1]; }

/// A link follows the one before it. One whose signal is in memory is not computed, and stays zeros.
void append_link(const row_link& link, const call& arguments, void* const* operands, kernel_parameter& to) {
  chunk_form chunk = link.from.chunk(arguments);
  if (link.frames) {
    const auto& [hop, pieces] = *link.frames;
    const std::ptrdiff_t width = link.from.width.divisor();
    chunk.items = {arguments.earliest};
    to.append(frame_places{
        static_cast<std::ptrdiff_t>(arguments.in.known.position * hop - arguments.earliest.position) * width,
        static_cast<std::ptrdiff_t>(hop) * width,
        pieces == 0 ? nullptr : static_cast<const float*>(operands[link.operands - 1]),
        static_cast<std::uint32_t>(pieces)});
  } else {
    if (link.earlier.link && operands[link.earlier.operand] == nullptr) {
      append_link(*link.earlier.link, arguments, operands + link.operands, to);
    }
    to.pad_to(link.earlier.bytes);
  }
  link.from.code->append_reader(operands, chunk, to);
  to.pad_to(link.type.bytes);
}

link_pointer completed_link(row_link link, const stage_input& input) {
  link.from = {input.code, 0, input.values.value_bytes, divider64(input.values.dims.count())};
  link.operands += input.operands.size();
  link.reads_position = link.frames || input.facts.reads_position;
  if (const link_pointer& earlier = link.earlier.link) {
    link.length = earlier->length + 1;
    link.reads_position = link.reads_position || earlier->reads_position;
  }
  if (link.type.bytes == 0) {
    kernel_parameter measured;
    std::byte stored{};
    append_link(link, {}, std::vector<void*>(link.operands, &stored).data(), measured);
    link.type.bytes = divide_up(measured.size(), alignof(no_rows)) * alignof(no_rows);
  }
  return link.type.bytes <= most_link_bytes ? std::make_shared<const row_link>(std::move(link)) : nullptr;
}

wire with_stage(const wire& made, stage changed) {
  return {std::make_shared<node>(std::make_shared<stage>(std::move(changed)), made.from->operands), made.output,
          made.seen_as};
}

}  // namespace

void row_link::append_source(const call& arguments, kernel_parameter& to) const {
  append_link(*this, arguments, arguments.buffers.data(), to);
  to.append(points).append(earlier.crop);
}

bool can_follow(const wire& signal) {
  const stage& giving = *signal.from->what;
  return giving.link && giving.link->length < most_links &&
         port_of(signal).value_bytes == giving.outputs.front().value_bytes;
}

earlier_rows find_earlier_rows(const stage_input& input, const std::vector<bool>& linked, const row_type& expected,
                               std::optional<std::size_t> even_values) {
  const auto first = static_cast<std::size_t>(std::ranges::find(linked, true) - linked.begin());
  earlier_rows stored{.operand = first, .bytes = expected.bytes};
  if (first == linked.size()) return stored;
  const wire& signal = input.operands[first].signal;
  const link_pointer& link = signal.from->what->link;
  if (!can_follow(signal) || link->type.tag != expected.tag ||
      even_values.value_or(last_axis_of(input.values.dims)) % link->row_values != 0 ||
      port_of(signal).dims.count() != input.values.dims.count()) {
    return stored;
  }
  for (std::size_t index = 0; index < linked.size(); ++index) {
    const wire& other = input.operands[index].signal;
    if (linked[index] != (other.from == signal.from) ||
        (linked[index] && port_of(other).dims != port_of(signal).dims)) {
      return stored;
    }
  }
  return {link, first, link->type.bytes};
}

wire link_frames(const wire& made, const stage_input& input, std::size_t pieces, row_type type) {
  const stage& framing = *made.from->what;
  const bool takes_weights = input.values.type == element_type::f32 || input.values.type == element_type::cf32;
  // After the stream's end a stored signal has zeros, but an expression does not.
  if ((pieces != 0 && !takes_weights) || (framing.leftover == leftover::pad && !input.is_stored)) return made;
  return with_link(made, {completed_link({.type = std::move(type),
                                          .operands = pieces != 0 ? 1U : 0U,
                                          .frames = frame_form{framing.rate.in, pieces},
                                          .row_values = last_axis_of(port_of(made).dims)},
                                         input)});
}

link_pointer link_map(const stage_input& input, const earlier_rows& earlier, row_type type) {
  row_link link{.type = std::move(type), .earlier = earlier, .row_values = last_axis_of(input.values.dims)};
  if (earlier.link) {
    link.row_values = earlier.link->row_values;
    link.layout = earlier.link->layout;
    link.points = earlier.link->points;
    link.links_after_transform = earlier.link->links_after_transform + 1;
  }
  return completed_link(std::move(link), input);
}

link_pointer link_transform(const stage_input& stored, transform_kind kind, std::size_t length, earlier_rows earlier,
                            row_type type) {
  const std::size_t points = layout_before(kind) == row_layout::complex ? length : length / 2;
  if (component_of(stored.values.type) != element_type::f32 || !std::has_single_bit(length) ||
      length < 2 * std::size_t{block_fft_tuning::least_points} || points > block_fft_tuning::most_points) {
    return nullptr;
  }
  const auto fits = [&](const row_link& given) {
    return given.row_values == values_in_row(layout_before(kind), points) &&
           (given.points == 0 || given.layout == layout_before(kind));
  };
  if (earlier.link && !fits(*earlier.link)) earlier.link = nullptr;
  return completed_link({.type = std::move(type),
                         .earlier = earlier,
                         .row_values = values_in_row(layout_after(kind), points),
                         .layout = layout_after(kind),
                         .points = static_cast<unsigned>(points)},
                        stored);
}

wire with_fused_form(const wire& made, const row_kernels& rows, const entry& run,
                     const std::function<void(stage&)>& complete) {
  stage plain = *made.from->what;
  fused_stage fused{.code = plain,
                    .least_stages = rows.link->links_after_transform,
                    .shared_bytes = transform_block{rows.link->points}.shared_bytes()};
  for (const row_link* link = rows.link.get(); link->earlier.link; link = link->earlier.link.get()) {
    fused.through.push_back(link->earlier.operand);
  }
  stage& code = fused.code;
  code.fused = nullptr;
  code.cuda = run;
  code.setup = nullptr;
  code.begin_setup = nullptr;
  code.scratch_bytes = nullptr;
  code.launches.capturable = code.launches.capturable && !rows.link->reads_position;
  code.launches.raises_flag = false;
  complete(code);
  plain.fused = std::make_shared<const fused_stage>(std::move(fused));
  return with_stage(made, std::move(plain));
}

wire with_link(const wire& made, const row_kernels& rows) {
  stage linked = *made.from->what;
  linked.link = rows.link;
  wire result = with_stage(made, std::move(linked));
  if (!rows) return result;
  const auto store = [rows, per_item = port_of(made).dims.count() / rows.link->row_values](const call& arguments) {
    const transform_block block{rows.link->points};
    const std::size_t count = arguments.in.known.count * per_item;
    kernel_parameter source;
    rows.link->append_source(arguments, source);
    rows.kernels->launch(
        arguments, rows.link->kernel(),
        {block.blocks_for(count, arguments.gpu.multiprocessors), block.threads(), block.shared_bytes()},
        {source.data(), &count, &arguments.buffers.back()});
  };
  return with_fused_form(result, rows, store,
                         [&](stage& code) { rows.kernels->prepare(code, 1U << rows.link->kernel()); });
}

}  // namespace sluice::detail
