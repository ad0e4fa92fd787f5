// The launcher of medians and quantiles. An axis, groups and moving windows differ only in their `quantile_plan`.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "device/fill.hpp"
#include "sluice/detail/cpu_loops.hpp"
#include "sluice/detail/item_launchers.hpp"
#include "stages/cpu_ranks.hpp"
#include "stages/host_room.hpp"
#include "stages/reduced_axis.hpp"

namespace sluice::detail {
namespace {

/// The CPU puts windows of up to so many keys through a network. Those that slide share a sort sooner, on a GPU too.
constexpr unsigned most_sorted_keys = 128;
constexpr unsigned most_sorted_sliding_keys = 32;
/// One sort serves so many sliding windows, or else so many times their size.
constexpr std::size_t least_slides = 2048;
constexpr std::size_t slides_per_key = 4;
/// From so many keys on, a GPU's block has all the threads that it can.
constexpr unsigned least_keys_of_full_block = 16384;
/// What every GPU gives a block, which here holds a key and a 16-bit row for each row of a sliding tile.
constexpr std::size_t sliding_tile_bytes = 48U << 10U;
constexpr std::size_t least_sliding_tile_rows = 256;

/// Turns the rows that a chunk's windows cover into keys, and then ranks each window.
template <class T>
class cpu_quantiles {
 public:
  using key = rank_key<T>;

  static void run(const call& arguments, const bound_input& from, const quantile_plan& plan, bool widens) {
    const cpu_quantiles chunk(arguments, plan, widens);
    chunk.make_keys(from);
    if (plan.hop == 1 && plan.size > most_sorted_sliding_keys) return chunk.slide();
    spread_over(arguments, plan.outputs(), divide_up(1U << 11U, plan.size) * key_lanes<key>::count,
                std::bind_front(plan.size > most_sorted_keys ? &cpu_quantiles::count : &cpu_quantiles::sort, &chunk));
  }

 private:
  cpu_quantiles(const call& arguments, const quantile_plan& plan, bool widens)
      : arguments_(arguments),
        plan_(plan),
        widens_(widens),
        columns_(plan.columns.divisor()),
        keys_(static_cast<key*>(arguments.scratch)) {}

  [[nodiscard]] key* row_at(std::int64_t row) const { return keys_ + (row - plan_.first_row) * columns_; }
  [[nodiscard]] const key* window_of(std::size_t output) const {
    return row_at(plan_.first_row_of(output)) + plan_.columns.remainder(output);
  }

  void make_keys(const bound_input& from) const {
    const std::int64_t last = plan_.first_row_of(plan_.outputs() - 1) + plan_.size;
    const std::int64_t begin = std::max(plan_.first_row, plan_.begin_row);
    const std::int64_t end = std::min(last, plan_.end_row);
    const std::size_t block = values_in_block(sizeof(T));
    std::fill(keys_, row_at(begin), last_key<key>);
    spread_over(arguments_, (end - begin) * columns_, 8 * block, [&](std::size_t first, std::size_t stop) {
      host_room room(block * sizeof(T));
      for (; first < stop; first += block) {
        const std::size_t count = std::min(block, stop - first);
        const auto* const values = reinterpret_cast<const T*>(
            from.read(arguments_, begin * columns_ + static_cast<std::ptrdiff_t>(first), count, room.data()));
        vectorised([=, to = row_at(begin) + first] { std::transform(values, values + count, to, key_of_value<T>); });
      }
    });
    std::fill(row_at(end), row_at(last), plan_.pads ? 0 : last_key<key>);
    const auto position = static_cast<std::int64_t>(arguments_.in.known.position);
    for (const extent gap : plan_.absent != nullptr ? arguments_.gaps : std::span<const extent>()) {
      const std::int64_t first = static_cast<std::int64_t>(gap.position) - position;
      std::fill(row_at(std::clamp(first, begin, end)),
                row_at(std::clamp(first + static_cast<std::int64_t>(gap.count), begin, end)), last_key<key>);
    }
  }

  /// `select(rank)` gives the `ranked_keys` among `numbers` of them.
  template <class Select>
  void store(std::size_t output, unsigned numbers, const Select& select) const {
    ranked_keys<key> found{last_key<key>, last_key<key>};
    quantile_place place;
    if (plan_.rule.gives_number(numbers, plan_.size)) {
      place = plan_.place_among(numbers);
      found = select(place.rank);
    }
    void* const out = arguments_.buffers.back();
    if (widens_) {
      static_cast<double*>(out)[output] = plan_.rule.result<double, T>(found, place.fraction);
    } else {
      static_cast<T*>(out)[output] = plan_.rule.result<T, T>(found, place.fraction);
    }
  }

  void gather(std::size_t first_output, std::size_t lanes, key_lanes<key>* rows) const {
    const unsigned size = plan_.size;
    const std::ptrdiff_t step = columns_;
    const key* const first = window_of(first_output);
    if (lanes == key_lanes<key>::count && window_of(first_output + lanes - 1) == first + lanes - 1) {
      for (unsigned row = 0; row < size; ++row) std::memcpy(rows[row].keys, first + row * step, sizeof rows->keys);
      return;
    }
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const key* const window = window_of(first_output + lane);
      for (unsigned row = 0; row < size; ++row) rows[row].keys[lane] = window[row * step];
    }
  }

  void sort(std::size_t begin, std::size_t end) const {
    const unsigned size = plan_.size;
    std::vector<key_lanes<key>> rows(size + 1);
    for (; begin < end; begin += key_lanes<key>::count) {
      const std::size_t lanes = std::min(key_lanes<key>::count, end - begin);
      gather(begin, lanes, rows.data());
      sort_lanes(rows.data(), size);
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        unsigned numbers = size;
        while (numbers != 0 && rows[numbers - 1].keys[lane] > last_number_key<T>) --numbers;
        store(begin + lane, numbers,
              [&](unsigned rank) { return ranked_keys<key>{rows[rank].keys[lane], rows[rank + 1].keys[lane]}; });
      }
    }
  }

  void count(std::size_t begin, std::size_t end) const {
    const unsigned size = plan_.size;
    std::vector<key> gathered(columns_ == 1 ? 0 : size);
    for (; begin < end && !arguments_.stop.stop_requested(); ++begin) {
      const key* window = window_of(begin);
      if (columns_ != 1) {
        for (unsigned row = 0; row < size; ++row) gathered[row] = window[row * columns_];
        window = gathered.data();
      }
      store(begin, count_in_row(window, size, last_number_key<T>),
            [&](unsigned rank) { return select_in_row(window, size, rank, last_number_key<T>); });
    }
  }

  void slide() const {
    const std::size_t columns = columns_;
    const std::size_t rows = plan_.outputs() / columns;
    const std::size_t size = plan_.size;
    const std::size_t slides = std::min(rows, std::max(least_slides, slides_per_key * size));
    spread_over(arguments_, divide_up(rows, slides) * columns, divide_up(1U << 16U, slides + size),
                [&](std::size_t part, std::size_t end) {
                  for (sliding_ranks<key> window; part < end; ++part) {
                    const std::size_t first_row = part / columns * slides;
                    const std::size_t first = first_row * columns + part % columns;
                    const std::size_t own = std::min(slides, rows - first_row);
                    window.assign(window_of(first), columns, own + size - 1);
                    for (std::size_t row = 0; row + 1 < size; ++row) window.toggle(row);
                    for (std::size_t row = 0; row < own; ++row) {
                      window.toggle(row + size - 1);
                      store(first + row * columns, window.size(), [&](unsigned rank) { return window.select(rank); });
                      window.toggle(row);
                    }
                  }
                });
  }

  const call& arguments_;
  const quantile_plan& plan_;
  bool widens_;
  std::ptrdiff_t columns_;
  key* keys_;
};

/// What a stage's entries share.
struct quantile_stage {
  quantile_code code;
  element_type values;
  bound_input from;
  quantile_plan layout;
  bool is_along_stream;  ///< Its rows are items.
  sluice::rate rate;
  reach window;

  [[nodiscard]] std::size_t tile_row_bytes() const { return from.value_bytes + sizeof(std::uint16_t); }
  [[nodiscard]] std::size_t most_tile_rows() const { return std::bit_floor(sliding_tile_bytes / tile_row_bytes()); }

  [[nodiscard]] quantile_team team() const {
    if (layout.hop == 1 && layout.size > std::min(code.slots.alone, most_sorted_sliding_keys)) {
      return layout.size + warp_threads <= most_tile_rows() ? quantile_team::sliding_block : quantile_team::block;
    }
    if (layout.size <= code.slots.alone) return quantile_team::thread;
    return layout.size <= code.slots.in_warp * warp_threads ? quantile_team::warp : quantile_team::block;
  }

  [[nodiscard]] quantile_plan plan_for(const call& arguments) const {
    quantile_plan plan = layout;
    plan.output_items = arguments.in;
    if (!is_along_stream) return plan;
    const extent in = arguments.in.known;
    plan.output_items = {arguments.out.known};
    plan.first_row = static_cast<std::int64_t>(rate.newest_input(arguments.out.known.position) - in.position) -
                     static_cast<std::int64_t>(window.history);
    plan.begin_row = -static_cast<std::int64_t>(std::min<std::uint64_t>(in.position, window.history));
    plan.end_row = static_cast<std::int64_t>(in.count + (arguments.ends_stream ? 0 : window.ahead));
    if (!arguments.gaps.empty()) plan.absent = static_cast<const std::uint8_t*>(arguments.scratch);
    return plan;
  }

  void launch(const call& arguments, const quantile_plan& plan) const {
    if (plan.absent != nullptr) {
      const extent rows{arguments.in.known.position + plan.begin_row,
                        static_cast<std::uint64_t>(plan.end_row - plan.begin_row)};
      mark_stretches(arguments.scratch, rows, arguments.gaps, 1, {true, arguments.stream});
    }
    const std::size_t outputs = plan.output_items.known.count * plan.outputs_per_item;
    const unsigned teams_in_block[] = {quantile_threads, quantile_threads / warp_threads, 1};
    const auto kernel = static_cast<unsigned>(team());
    kernel_parameter reader;
    from.append_reader(arguments, reader);
    if (team() == quantile_team::sliding_block) {
      const std::size_t rows = plan.output_items.known.count;
      const std::size_t wanted = plan.size + std::min<std::size_t>(rows, plan.size + plan.size / 2);
      const auto tile_rows =
          static_cast<unsigned>(std::clamp(std::bit_ceil(wanted), least_sliding_tile_rows, most_tile_rows()));
      return code.kernels->launch(arguments, kernel,
                                  {blocks_for(divide_up(rows, tile_rows - plan.size + 1) * plan.outputs_per_item, 1),
                                   std::min(tile_rows / 2, most_quantile_threads), tile_rows * tile_row_bytes()},
                                  {reader.data(), &plan, &arguments.buffers.back(), &tile_rows});
    }
    code.kernels->launch(arguments, kernel,
                         {blocks_for(outputs, teams_in_block[kernel]),
                          plan.size < least_keys_of_full_block ? quantile_threads : most_quantile_threads},
                         {reader.data(), &plan, &arguments.buffers.back()});
  }

  void run(bool on_gpu, const call& arguments) const {
    const quantile_plan plan = plan_for(arguments);
    if (on_gpu) {
      launch(arguments, plan);
    } else if (plan.outputs() != 0) {
      const auto on_cpu = values == element_type::f32   ? cpu_quantiles<float>::run
                          : values == element_type::f64 ? cpu_quantiles<double>::run
                                                        : cpu_quantiles<std::int64_t>::run;
      on_cpu(arguments, from, plan, code.result != values);
    }
    if (!is_along_stream) return;
    fill_stretches({arguments.buffers.back(), arguments.out.known, plan.outputs_per_item * size_of(code.result)},
                   arguments.output_gaps, {on_gpu, arguments.stream});
  }
};

/// Completes a stage that has its output and its reach. Along the stream, and only there, it leaves absent items out.
wire add_quantile(stage ranking, const stage_input& input, quantile_plan layout, const quantile_code& code) {
  const quantile_rule& rule = code.rule;
  if (!(rule.q >= 0 && rule.q <= 1)) throw usage_error(fmt::format("a quantile must be from 0 to 1, not {}", rule.q));
  layout.rule = rule;
  layout.among_all = rule.place_among(layout.size);
  layout.outputs_per_item = static_cast<std::uint32_t>(ranking.outputs[0].dims.count());
  ranking.settings.add(std::as_bytes(std::span(&rule.q, 1)))
      .add(
          {static_cast<std::uint64_t>(rule.method), rule.spreads_nan ? 1U : 0U, layout.size, layout.columns.divisor()});
  const bool is_along_stream = ranking.absence != absence::spreads;
  // The CPU keeps keys there, and a GPU the marks of absent items. A last group reaches past the stream's end.
  ranking.scratch_bytes = [around = ranking.history + ranking.ahead + ranking.rate.lead,
                           item_bytes = input.values.item_bytes()](std::size_t items, bool on_gpu) {
    return (items + around) * (on_gpu ? 1 : item_bytes);
  };
  std::vector<operand> operands;
  const auto shared = std::make_shared<const quantile_stage>(quantile_stage{code,
                                                                            input.values.type,
                                                                            input.add_to(ranking, operands),
                                                                            layout,
                                                                            is_along_stream,
                                                                            ranking.rate,
                                                                            {ranking.history, ranking.ahead}});
  ranking.cpu = std::bind_front(&quantile_stage::run, shared, false);
  if (code.kernels) {
    code.kernels->prepare(ranking, 1U << static_cast<unsigned>(shared->team()));
    ranking.cuda = std::bind_front(&quantile_stage::run, shared, true);
  }
  return connect(std::move(ranking), std::move(operands));
}

/// For windows of so many items.
quantile_plan plan_along_stream(const stage_input& input, std::size_t size) {
  constexpr std::size_t most = std::size_t{1} << 28U;
  if (size == 0 || size > most) {
    throw usage_error(fmt::format("a quantile of '{}' takes from 1 to 2^28 items at once, not {}", input.name, size));
  }
  return {.size = static_cast<std::uint32_t>(size), .columns = divider64(input.values.dims.count())};
}

port quantile_port(const stage_input& input, const quantile_code& code) {
  return input.port_of_type(typed_port({}, code.result, {}));
}

}  // namespace

wire add_quantile_axis(const stage_input& input, int axis, const quantile_code& code) {
  const reduced_axis cut(input, axis, quantile_port(input, code), "quantile_axis");
  const auto size = static_cast<std::uint32_t>(cut.size);
  return add_quantile(
      {.name = "quantile_axis", .outputs = {cut.left}, .launches = {.capturable = true, .takes_records = true}}, input,
      {.size = size, .hop = size, .columns = divider64(cut.columns)}, code);
}

wire add_quantile_every(const stage_input& input, std::size_t size, leftover last, const quantile_code& code) {
  quantile_plan layout = plan_along_stream(input, size);
  layout.hop = layout.size;
  layout.pads = last == leftover::pad;
  return add_quantile({.name = "quantile_every",
                       .outputs = {quantile_port(input, code)},
                       .rate = {1, size, size - 1},
                       .leftover = last,
                       .history = size - 1,
                       .absence = absence::left_out,
                       .reach = reach{}},
                      input, layout, code);
}

wire add_rolling_quantile(const stage_input& input, std::size_t size, bool centred, const quantile_code& code) {
  const quantile_plan layout = plan_along_stream(input, size);
  const std::size_t ahead = centred ? (size - 1) / 2 : 0;
  return add_quantile({.name = "rolling_quantile",
                       .outputs = {quantile_port(input, code)},
                       .history = size - 1 - ahead,
                       .ahead = ahead,
                       .absence = absence::thins},
                      input, layout, code);
}

}  // namespace sluice::detail
