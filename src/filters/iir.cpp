// The launchers of the recursive filters.
#include <fmt/core.h>

#include <algorithm>

#include "filters/cascade.hpp"
#include "filters/recursion.hpp"
#include "sluice/detail/cpu_loops.hpp"
#include "support/text.hpp"

namespace sluice::detail {
namespace {

constexpr std::int64_t longest_look_ahead = std::int64_t{1} << 26U;
constexpr std::int64_t longest_warm_up = std::int64_t{1} << 31U;
/// Sixteen warps on each multiprocessor of an H100. More make the segments shorter, so more of each is read twice.
constexpr std::size_t most_gpu_threads = 67584;

template <class T>
operand table_operand(const std::vector<T>& values, bool is_derived) {
  return {{}, std::make_shared<constant>(constant{.bytes = bytes_of(std::span(values)), .derived = is_derived})};
}

/// Makes the passes of one filter over one signal. Its scratch memory starts with what a pass needs.
class pass_maker {
 public:
  pass_maker(const std::string& name, const port& values, const cascade& filter)
      : has_doubles_(component_of(values.type) == element_type::f64),
        columns_(values.dims.count() * (sluice::is_complex(values.type) ? 2 : 1)),
        section_count_(static_cast<unsigned>(filter.sections().size())),
        // Far below the rounding of the input, however large its offset.
        settling_items_(filter.settling_items(has_doubles_ ? 0x1p-56 : 0x1p-34)) {
    if (!has_doubles_ && component_of(values.type) != element_type::f32) {
      throw usage_error(fmt::format("{} needs floats of 32 or 64 bits, but '{}' holds {}", name, values.name,
                                    to_string(values.type)));
    }
  }

  [[nodiscard]] bool has_doubles() const { return has_doubles_; }
  [[nodiscard]] std::int64_t settling_items() const { return settling_items_; }
  [[nodiscard]] std::size_t state_bytes() const { return columns_ * order() * sizeof(double); }

  [[nodiscard]] std::vector<operand> operands(const wire& values, const cascade& filter) const {
    return {{values}, table_operand(filter.sections(), false), table_operand(filter.powers(settling_items_), true)};
  }

  [[nodiscard]] std::size_t scratch_bytes(std::size_t rows) const {
    const std::size_t threads = columns_ * std::min(most_segments(true), rows / recursion::tile_rows + 1);
    return divide_up(3 * threads * order() * sizeof(double) + columns_ * sizeof(unsigned), 256) * 256;
  }

  /// Forwards, from the call's first buffer to its last. The simulated device cuts it as a GPU does.
  [[nodiscard]] recursion pass(const call& arguments, std::size_t rows, bool on_gpu) const {
    const std::size_t least_rows = divide_up(rows, most_segments(on_gpu || arguments.checks_reads));
    const auto bits =
        static_cast<unsigned>(std::bit_width(std::max<std::size_t>(least_rows, recursion::tile_rows) - 1));
    const std::size_t segments = divide_up(rows, std::size_t{1} << bits);
    const std::size_t numbers = segments * columns_ * order();
    auto* const scratch = static_cast<double*>(arguments.scratch);
    return {.in = arguments.buffers.front(),
            .out = arguments.buffers.back(),
            .has_doubles = has_doubles_,
            .rows = static_cast<std::int64_t>(rows),
            .columns = columns_,
            .settling_rows = settling_items_,
            .section_count = section_count_,
            .sections = operand_at<biquad>(arguments, 1),
            .powers = operand_at<double>(arguments, 2),
            .carried = static_cast<double*>(arguments.state),
            .segment_bits = bits,
            .segments = segments,
            .stride_bits = bits,
            .shares = scratch,
            .summed_shares = scratch + numbers,
            .states = scratch + 2 * numbers,
            .spoiled = reinterpret_cast<unsigned*>(scratch + 3 * numbers)};
  }

 private:
  [[nodiscard]] std::size_t order() const { return std::size_t{2} * section_count_; }
  /// Threads with many sections have work enough, and would need much memory.
  [[nodiscard]] std::size_t most_segments(bool on_gpu) const {
    const std::size_t threads = on_gpu ? most_gpu_threads / divide_up(order(), std::size_t{32}) : cpu_recursion_threads;
    return std::max<std::size_t>(threads / columns_, 1);
  }

  bool has_doubles_;
  std::size_t columns_;
  unsigned section_count_;
  std::int64_t settling_items_;
};

/// `run(call, code, on_gpu)` serves both devices.
template <class Run>
void set_entries(stage& filter, const Run& run) {
  filter.cpu = [run](const call& arguments) { run(arguments, cpu_recursion(), false); };
  if (gpu_recursion().filter == nullptr) return;
  filter.cuda = [run](const call& arguments) { run(arguments, gpu_recursion(), true); };
}

/// SciPy's `padlen`.
std::size_t usual_padding(std::span<const biquad> sections) {
  const auto shortened =
      std::min(std::ranges::count(sections, 0.0, &biquad::b2), std::ranges::count(sections, 0.0, &biquad::a2));
  return 3 * (2 * sections.size() + 1 - static_cast<std::size_t>(shortened));
}

/// Filters a chunk with its history and look-ahead as SciPy does a whole array. So it needs no state, and has SciPy's
/// results at the ends of the stream, where those are cut to the padding.
struct zero_phase_launcher {
  pass_maker maker;
  std::size_t item_bytes;
  std::size_t reach;
  std::size_t padding;  ///< At most `reach`.

  [[nodiscard]] std::size_t scratch_bytes(std::size_t items) const {
    return maker.scratch_bytes(items + 2 * reach) + maker.state_bytes() + (items + reach) * item_bytes;
  }

  void operator()(const call& arguments, recursion_code code, bool on_gpu) const {
    const auto [position, items] = arguments.in.known;
    const std::size_t before = std::min<std::uint64_t>(reach, position + padding);
    const std::size_t after = arguments.ends_stream ? padding : reach;
    std::byte* const forwards = static_cast<std::byte*>(arguments.scratch) + maker.scratch_bytes(items + 2 * reach);
    const auto run = [&](const std::byte* in, std::byte* out, std::size_t skipped, std::size_t kept, int direction) {
      recursion pass = maker.pass(arguments, skipped + kept, on_gpu);
      const std::size_t value_bytes = maker.has_doubles() ? sizeof(double) : sizeof(float);
      pass.in = in + (direction > 0 ? 0 : (skipped + kept) * item_bytes - value_bytes);
      pass.out = out + (direction > 0 ? 0 : kept * item_bytes - value_bytes);
      pass.direction = direction;
      pass.skipped_rows = static_cast<std::int64_t>(skipped);
      pass.steady = operand_at<double>(arguments, 3);
      pass.carried = reinterpret_cast<double*>(forwards + divide_up((items + reach) * item_bytes, sizeof(double)) *
                                                              sizeof(double));
      code.find_shares(pass, arguments);
      code.filter(pass, arguments);
    };
    run(operand_at<std::byte>(arguments, 0) - before * item_bytes, forwards, before, items + after, 1);
    run(forwards, static_cast<std::byte*>(arguments.buffers.back()), after, items, -1);
  }
};

void require_finite(std::span<const std::byte> state) {
  const std::span numbers(reinterpret_cast<const double*>(state.data()), state.size() / sizeof(double));
  if (std::ranges::all_of(numbers, [](double each) { return std::isfinite(each); })) return;
  throw error(
      "a NaN or an infinity reached it, and would spoil all later results, which other devices or processes compute; "
      "replace such values before the filter, or do not split the run");
}

port output_like(const wire& values) {
  port output = port_of(values);
  output.name.clear();
  return output;
}

}  // namespace

wire add_iir(const wire& values, std::span<const biquad> sections) {
  stage made{.name = "iir", .outputs = {output_like(values)}, .phases = 2, .state_phase = 1};
  const cascade filter(made.name, sections);
  const pass_maker maker(made.name, port_of(values), filter);
  const auto settling = static_cast<std::size_t>(maker.settling_items());
  made.reach = {.history = maker.settling_items() == cascade::never_settles ? std::size_t{1} << 62U : settling};
  if (maker.settling_items() < longest_warm_up) made.split = splits::by_forgetting{settling, require_finite};
  made.state.resize(maker.state_bytes());
  made.scratch_bytes = [maker](std::size_t items, bool) { return maker.scratch_bytes(items); };
  set_entries(made, [maker](const call& arguments, recursion_code code, bool on_gpu) {
    const recursion pass = maker.pass(arguments, arguments.in.known.count, on_gpu);
    arguments.phase == 0 ? code.find_shares(pass, arguments) : code.filter(pass, arguments);
  });
  return connect(std::move(made), maker.operands(values, filter));
}

wire add_zero_phase_iir(const wire& values, std::span<const biquad> sections, const filter_padding& padding) {
  stage made{
      .name = "zero-phase iir", .outputs = {output_like(values)}, .edge = padding.edge, .reach_is_derived = true};
  const cascade filter(made.name, sections);
  const pass_maker maker(made.name, port_of(values), filter);
  // A pass starts steady, so only changes of the input count here, and not its offset.
  const std::int64_t reach = filter.settling_items(maker.has_doubles() ? 0x1p-50 : 0x1p-26);
  if (reach > longest_look_ahead) {
    throw usage_error(fmt::format(
        "{} has a pole of magnitude {}, so it would look {} ahead, and the most is 2^26 items; {}", made.name,
        filter.radius(), reach == cascade::never_settles ? "endlessly far" : counted(reach, "item"),
        "filter forwards only, or at a lower rate"));
  }
  made.history = made.ahead = static_cast<std::size_t>(reach);
  const std::size_t padding_items = padding.items.value_or(usual_padding(sections));
  made.settings.add({padding_items});
  const zero_phase_launcher launcher{maker, port_of(values).item_bytes(), made.ahead,
                                     std::min(padding_items, made.ahead)};
  made.scratch_bytes = [launcher](std::size_t items, bool) { return launcher.scratch_bytes(items) + sizeof(double); };
  set_entries(made, launcher);
  require_longer_than_padding(made, padding_items);
  std::vector<operand> operands = maker.operands(values, filter);
  operands.push_back(table_operand(filter.steady_state(), true));
  return connect(std::move(made), std::move(operands));
}

void require_longer_than_padding(stage& filter, std::size_t items) {
  filter.launches.capturable = false;
  for (entry* code : {&filter.cpu, &filter.cuda}) {
    if (!*code) continue;
    *code = [items, run = *code](const call& arguments) {
      const std::uint64_t length = arguments.in.known.end();
      if (!arguments.ends_stream || length > items) return run(arguments);
      throw error(fmt::format("its input has {}, but must be longer than the padding of {} at each end",
                              counted(length, "item"), items));
    };
  }
}

}  // namespace sluice::detail
