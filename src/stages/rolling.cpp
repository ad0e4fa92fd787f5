// The launchers of `shift` and `rolling`.
#include <array>

#include "device/fill.hpp"
#include "device/move.hpp"
#include "sluice/detail/rolling_code.hpp"
#include "sluice/detail/stream_launchers.hpp"
#include "stages/stored_input.hpp"

namespace sluice::detail {
namespace {

class rolling_stage {
 public:
  rolling_stage(bound_input from, reach window, rolling_code code, gpu_code kernels)
      : from_(std::move(from)), window_(window), code_(std::move(code)), kernels_(std::move(kernels)) {
    using namespace rolling_tuning;
    for (std::size_t size = window.history + 1 + window.ahead; size >= segment;) {
      const std::size_t middle = size - segment;
      const std::size_t wholes = middle > most_loose ? middle / segment : 0;
      levels_.push_back({size, static_cast<int>(middle - wholes * segment), wholes});
      size = wholes > most_wholes ? wholes : 0;
    }
  }

  [[nodiscard]] unsigned kernels_used() const {
    if (levels_.empty()) return 1U << short_windows;
    const auto bit = [&](rolling_kernel kernel, std::size_t at, bool needs_wholes) {
      return at < levels_.size() && (!needs_wholes || levels_[at].wholes != 0) ? 1U << kernel : 0;
    };
    return bit(segment_windows, 0, false) | bit(segment_totals, 0, true) | bit(upper_windows, 1, false) |
           bit(upper_totals, 1, true);
  }

  /// Scratch memory has the absent items, the CPU's values of an expression, and what each level gives the one above.
  [[nodiscard]] std::size_t scratch_bytes(std::size_t items, bool on_gpu) const {
    std::size_t bytes = absent_bytes(items) + values_bytes(items, on_gpu);
    for (const level& each : levels_) {
      items = divide_up(items + rolling_tuning::segment - 1, rolling_tuning::segment);
      bytes += each.totals_rows(items) * row_bytes() + each.windows_rows(items) * row_bytes();
    }
    return bytes;
  }

  void run(bool on_gpu, const call& arguments) const {
    const extent items = on_gpu ? arguments.in.known : arguments.in.get();
    if (items.count == 0) return;
    const fill_queue queue{on_gpu, arguments.stream};
    const std::uint64_t history = std::min<std::uint64_t>(items.position, window_.history);
    const std::uint64_t later = items.count + (arguments.ends_stream ? 0 : window_.ahead);
    rolling_task task{levels_.empty() ? short_windows : segment_windows,
                      {.history = static_cast<std::int64_t>(window_.history),
                       .ahead = static_cast<std::int64_t>(window_.ahead),
                       .out = arguments.buffers.back()},
                      from_.chunk(arguments),
                      nullptr};
    auto* room = static_cast<std::byte*>(arguments.scratch);
    if (!arguments.gaps.empty()) {
      mark_stretches(room, {items.position - history, history + later}, arguments.gaps, 1, queue);
      task.pass.absent = static_cast<const std::uint8_t*>(arguments.scratch);
    }
    room += absent_bytes(items.count);
    const std::size_t width = from_.width.divisor();
    if (!on_gpu) {
      task.values = stored_values(from_, arguments, -static_cast<std::ptrdiff_t>(history * width),
                                  static_cast<std::ptrdiff_t>(later * width), from_.is_stored ? nullptr : room);
    }
    if (levels_.empty()) {
      issue(on_gpu, arguments, task,
            divide_up(items.count * width, on_gpu ? rolling_tuning::short_batch : rolling_task::short_values));
    } else {
      run_level(on_gpu, arguments, 0, task, {items.position + window_.ahead, items.count},
                room + values_bytes(items.count, on_gpu));
    }
    fill_stretches({arguments.buffers.back(), arguments.out.known, width * code_.result.value_bytes},
                   arguments.output_gaps, queue);
  }

 private:
  struct level {
    std::size_t size;
    int loose;
    std::size_t wholes;

    [[nodiscard]] std::size_t totals_rows(std::size_t segments) const {
      return wholes != 0 ? wholes - 1 + segments : 0;
    }
    [[nodiscard]] std::size_t windows_rows(std::size_t segments) const {
      return wholes > rolling_tuning::most_wholes ? segments : 0;
    }
  };

  static std::size_t aligned(std::size_t bytes) {
    return divide_up(bytes, host_room::alignment) * host_room::alignment;
  }
  [[nodiscard]] std::size_t absent_bytes(std::size_t items) const {
    return aligned(window_.history + items + window_.ahead);
  }
  [[nodiscard]] std::size_t values_bytes(std::size_t items, bool on_gpu) const {
    if (on_gpu || from_.is_stored) return 0;
    return aligned((window_.history + items + window_.ahead) * from_.width.divisor() * from_.value_bytes);
  }
  [[nodiscard]] std::size_t row_bytes() const { return from_.width.divisor() * code_.total_bytes; }

  /// `newest` are the positions at which the level's windows end. Those decide the segments, so no result's rounding
  /// depends on the chunks.
  // NOLINTNEXTLINE(misc-no-recursion): a window has at most ten levels.
  void run_level(bool on_gpu, const call& arguments, std::size_t index, rolling_task task, extent newest,
                 std::byte* room) const {
    const level& own = levels_[index];
    task.pass.phase = static_cast<int>(newest.position % rolling_tuning::segment);
    task.pass.loose = own.loose;
    const std::size_t segments = divide_up(newest.count + task.pass.phase, rolling_tuning::segment);
    if (own.wholes != 0) {
      rolling_task totals = task;
      totals.kernel = index == 0 ? segment_totals : upper_totals;
      totals.pass.out = room;
      totals.pass.first_row = 1 - static_cast<std::int64_t>(own.wholes);
      totals.pass.rows = static_cast<std::int64_t>(own.totals_rows(segments));
      issue(on_gpu, arguments, totals, own.totals_rows(segments) * from_.width.divisor());
      task.pass.above = room + (own.wholes - 1) * row_bytes();
      task.pass.wholes = static_cast<int>(own.wholes);
      room += own.totals_rows(segments) * row_bytes();
    }
    if (index + 1 < levels_.size()) {
      // Its values have been stored for all its history, so it reads them as if the stream had begun long before.
      const rolling_task upper{upper_windows,
                               {.history = static_cast<std::int64_t>(own.wholes) - 1, .out = room},
                               {{{own.wholes, segments}}, from_.width},
                               task.pass.above};
      run_level(on_gpu, arguments, index + 1, upper, {newest.position / rolling_tuning::segment, segments},
                room + segments * row_bytes());
      task.pass.above = room;
      task.pass.wholes = 1;
    }
    issue(on_gpu, arguments, task, segments * from_.width.divisor());
  }

  void issue(bool on_gpu, const call& arguments, const rolling_task& task, std::size_t cells) const {
    if (!on_gpu) {
      return spread_over(arguments, cells, 4096, [&](std::size_t begin, std::size_t end) {
        code_.run(code_.reducer.object.get(), {task.kernel, task.pass, task.chunk, task.values, begin, end});
      });
    }
    kernel_parameter source;
    if (task.values == nullptr) {
      from_.append_reader(arguments, source);
    } else {
      source.append(reader<plain_leaf<std::byte>>{task.chunk, {{static_cast<const std::byte*>(task.values)}}});
    }
    kernels_->launch(arguments, task.kernel, {blocks_for(cells, rolling_tuning::threads), rolling_tuning::threads},
                     {&task.pass, code_.reducer.object.get(), source.data()});
  }

  bound_input from_;
  reach window_;
  rolling_code code_;
  gpu_code kernels_;
  std::vector<level> levels_;  // None for a window that is shorter than a segment.
};

}  // namespace

wire add_shift(const wire& values, std::int64_t items) {
  const stage_input input(values);
  const std::size_t item_bytes = input.values.item_bytes();
  const auto distance = static_cast<std::size_t>(items);
  const auto moves = [items, item_bytes](const call& arguments) {
    return std::array{counted_move{static_cast<std::byte*>(arguments.buffers.back()),
                                   operand_at<std::byte>(arguments, 0) - items * static_cast<std::int64_t>(item_bytes),
                                   arguments.in, 0, item_bytes}};
  };
  return connect({.name = "shift",
                  .outputs = {input.values},
                  .cpu = [moves](const call& arguments) { move_on_cpu(moves(arguments)[0]); },
                  .cuda = [moves](const call& arguments) { move_on_gpu(moves(arguments), arguments.stream); },
                  .history = items > 0 ? distance : 0,
                  .ahead = items < 0 ? 0 - distance : 0,
                  .absence = absence::moves,
                  .launches = {.capturable = true, .takes_records = true}},
                 {{values}});
}

wire add_rolling(const stage_input& input, reach window, const rolling_code& code, const gpu_code& kernels) {
  stage rolling{.name = "rolling",
                .outputs = {input.port_of_type(code.result)},
                .history = window.history,
                .ahead = window.ahead,
                .absence = absence::thins,
                .launches = {.reads_position = true, .takes_records = true},
                .settings = code.settings};
  std::vector<operand> operands;
  const auto shared = std::make_shared<const rolling_stage>(input.add_to(rolling, operands), window, code, kernels);
  rolling.scratch_bytes = std::bind_front(&rolling_stage::scratch_bytes, shared);
  rolling.cpu = std::bind_front(&rolling_stage::run, shared, false);
  if (kernels) {
    kernels->prepare(rolling, shared->kernels_used());
    rolling.cuda = std::bind_front(&rolling_stage::run, shared, true);
  }
  return connect(std::move(rolling), std::move(operands));
}

}  // namespace sluice::detail
