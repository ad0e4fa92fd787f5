// On the CPU each instruction runs over a block of values that stays in the cache, so they share its cost.
#include "python/stages/map.hpp"

#include <algorithm>
#include <cstring>

#include "python/stages/loops.hpp"
#include "python/stages/stages.hpp"
#include "sluice/detail/broadcast.hpp"
#include "sluice/flow/generate.hpp"

namespace sluice::binding {
namespace {

constexpr std::size_t block_values = 1024;
/// A block of the widest numbers, and a cache line so that registers fall into different sets.
constexpr std::size_t register_bytes = block_values * sizeof(std::uint64_t) + 64;

/// Copies numbers between two steps in bytes, which are constants where they are not 0.
template <std::size_t Bytes, std::size_t ToStep = 0, std::size_t FromStep = 0>
void copy_with_steps(std::byte* __restrict to, std::size_t to_step, const std::byte* __restrict from,
                     std::size_t from_step, std::size_t count) {
  for (std::size_t at = 0; at < count; ++at) {
    std::memcpy(to + at * (ToStep != 0 ? ToStep : to_step), from + at * (FromStep != 0 ? FromStep : from_step), Bytes);
  }
}

using copier = decltype(&copy_with_steps<1>);

/// The parts of complex numbers get vector code.
template <std::size_t Bytes>
copier copier_of(std::size_t to_step, std::size_t from_step) {
  if (to_step == Bytes && from_step == Bytes) return copy_with_steps<Bytes, Bytes, Bytes>;
  if (to_step == Bytes && from_step == 2 * Bytes) return copy_with_steps<Bytes, Bytes, 2 * Bytes>;
  return copy_with_steps<Bytes>;
}

void copy_numbers(std::size_t bytes, std::byte* to, std::size_t to_step, const void* from, std::size_t from_step,
                  std::size_t count) {
  const auto choose = bytes == 1 ? copier_of<1> : bytes == 2 ? copier_of<2> : bytes == 4 ? copier_of<4> : copier_of<8>;
  choose(to_step, from_step)(to, to_step, static_cast<const std::byte*>(from), from_step, count);
}

class interpreter {
 public:
  explicit interpreter(const map_program& program)
      : stores_(program.stores), value_bytes_(program.result.value_bytes), width_(program.result.dims.count()) {
    for (const detail::operand& each : program.operands) {
      const std::size_t bytes =
          each.table ? each.table->bytes.size() / each.table->dims.count() : detail::port_of(each.signal).value_bytes;
      sources_.push_back(
          {detail::broadcast_of(each, program.result.dims), bytes, each.table && each.table->dims.count() == 1});
    }
    for (const instruction& each : program.instructions) steps_.push_back(step_for(each));
    for (const step& each : steps_) {
      if (each.what != kind::load || !sources_[each.arguments[0]].layout.repeats) continue;
      spread_bytes_ = std::max(spread_bytes_, block_values * sources_[each.arguments[0]].value_bytes);
    }
    assign_registers();
    std::size_t stored_bytes = 0;
    for (const store& each : stores_) stored_bytes += steps_.at(each.instruction).bytes;
    has_padding_ = stored_bytes != value_bytes_;
    ends_in_result_ = stores_.size() == 1 && !has_padding_ && stores_[0].instruction + 1 == steps_.size() &&
                      steps_.back().what == kind::loop;
  }

  void operator()(const detail::call& arguments) const {
    const extent items = arguments.in.get();
    detail::spread_over(arguments, items.count * width_.divisor(), 64 * block_values,
                        [&](std::size_t begin, std::size_t end) { run(arguments, items.position, begin, end); });
  }

 private:
  enum class kind : std::uint8_t { loop, load, position, literal, single_load };

  struct source {
    detail::broadcast layout;
    std::size_t value_bytes;
    bool is_single;
  };

  struct step {
    kind what;
    std::size_t bytes;
    std::vector<std::uint64_t> arguments;
    loop function = nullptr;
    std::size_t register_offset = 0;

    /// Whether it gives the same for every value, and so fills its register once.
    [[nodiscard]] bool is_uniform() const { return what >= kind::literal; }
  };

  [[nodiscard]] step step_for(const instruction& given) const {
    step made{kind::loop, given.bytes, given.arguments};
    if (given.operation == "load") {
      made.what = sources_.at(given.arguments.at(0)).is_single ? kind::single_load : kind::load;
    } else if (given.operation == "literal") {
      made.what = kind::literal;
    } else if (given.operation == "position") {
      made.what = kind::position;
    } else {
      made.function = find_loop(given.operation, given.type);
    }
    return made;
  }

  /// A register is free again after its last reader.
  void assign_registers() {
    std::vector<std::size_t> readers(steps_.size());
    const auto reads = [](const step& each) {
      return std::span(each.arguments).first(each.what == kind::loop ? each.arguments.size() : 0);
    };
    for (const store& each : stores_) ++readers.at(each.instruction);
    for (const step& each : steps_) {
      for (const std::uint64_t read : reads(each)) ++readers.at(read);
    }
    std::vector<std::size_t> unused;
    for (step& each : steps_) {
      if (each.is_uniform() || unused.empty()) {
        each.register_offset = std::exchange(registers_bytes_, registers_bytes_ + register_bytes);
      } else {
        each.register_offset = unused.back();
        unused.pop_back();
      }
      for (const std::uint64_t read : reads(each)) {
        if (--readers[read] == 0 && !steps_[read].is_uniform()) unused.push_back(steps_[read].register_offset);
      }
    }
  }

  /// One thread's memory.
  struct workspace {
    std::vector<std::byte> bytes;
    std::vector<const void*> numbers;  ///< Where each step has left the block's.
    std::byte* registers = nullptr;
  };

  void run(const detail::call& arguments, std::uint64_t position, std::size_t begin, std::size_t end) const {
    constexpr std::size_t line_bytes = 64;
    thread_local workspace kept;
    workspace& own = kept;
    own.bytes.resize(std::max(own.bytes.size(), line_bytes + registers_bytes_ + spread_bytes_));
    own.registers = own.bytes.data() + -reinterpret_cast<std::uintptr_t>(own.bytes.data()) % line_bytes;
    own.numbers.resize(steps_.size());
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      const step& each = steps_[index];
      if (!each.is_uniform()) continue;
      const void* const number =
          each.what == kind::literal
              ? static_cast<const void*>(each.arguments.data())
              : static_cast<const std::byte*>(arguments.buffers[each.arguments[0]]) + each.arguments[1];
      std::byte* const filled = own.registers + each.register_offset;
      copy_numbers(each.bytes, filled, each.bytes, number, 0, std::min(block_values, end - begin));
      own.numbers[index] = filled;
    }
    for (std::size_t first = begin; first < end; first += block_values) {
      run_block(arguments, position, first, std::min(block_values, end - first), own);
    }
  }

  /// Loops work on whole groups, so only a block of those can use the chunk's own buffers.
  void run_block(const detail::call& arguments, std::uint64_t position, std::size_t first, std::size_t count,
                 workspace& own) const {
    std::byte* const result = static_cast<std::byte*>(arguments.buffers.back()) + first * value_bytes_;
    const bool writes_result = ends_in_result_ && count % group_values == 0;
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      const step& each = steps_[index];
      std::byte* const to = writes_result && index + 1 == steps_.size() ? result : own.registers + each.register_offset;
      own.numbers[index] = to;
      if (each.what == kind::loop) {
        const void* from[3] = {};
        for (std::size_t at = 0; at < each.arguments.size(); ++at) from[at] = own.numbers[each.arguments[at]];
        each.function(to, from, (count + group_values - 1) / group_values);
      } else if (each.what == kind::load) {
        own.numbers[index] = load(each, arguments, first, count, to, own.registers + registers_bytes_);
      } else if (each.what == kind::position) {
        auto* const positions = reinterpret_cast<std::uint64_t*>(to);
        for (std::size_t at = 0; at < count; ++at) positions[at] = position + width_.quotient(first + at);
      }
    }
    if (writes_result) return;
    if (has_padding_) std::memset(result, 0, count * value_bytes_);
    for (const store& each : stores_) {
      const std::size_t bytes = steps_[each.instruction].bytes;
      if (own.numbers[each.instruction] == result) continue;  // A copy in place.
      copy_numbers(bytes, result + each.offset, value_bytes_, own.numbers[each.instruction], bytes, count);
    }
  }

  const void* load(const step& what, const detail::call& arguments, std::size_t first, std::size_t count, std::byte* to,
                   std::byte* spread) const {
    const source& from = sources_[what.arguments[0]];
    const auto* values = static_cast<const std::byte*>(arguments.buffers[what.arguments[0]]);
    const bool is_plain = from.value_bytes == what.bytes;
    const auto start = static_cast<std::ptrdiff_t>(first);
    const detail::broadcast::run stretch = from.layout.repeats ? from.layout.run_at(detail::locate(width_, start))
                                                               : detail::broadcast::run{start, block_values};
    if (from.layout.step == 1 && stretch.count >= count) {
      values += stretch.first * from.value_bytes;
      if (is_plain && count % group_values == 0) return values;
    } else {
      detail::copy_broadcast(from.layout, width_, values, from.value_bytes, start, count, is_plain ? to : spread);
      if (is_plain) return to;
      values = spread;
    }
    copy_numbers(what.bytes, to, what.bytes, values + what.arguments[1], from.value_bytes, count);
    return to;
  }

  std::vector<source> sources_;
  std::vector<step> steps_;
  std::vector<store> stores_;
  std::size_t value_bytes_;
  detail::divider64 width_;
  std::size_t registers_bytes_ = 0;
  std::size_t spread_bytes_ = 0;  // For a block of an operand that is broadcast.
  bool has_padding_ = false;
  bool ends_in_result_ = false;  // The last loop can write the result where it goes.
};

}  // namespace

detail::wire add_map(std::string name, std::string formula, const map_program& program, map_kernel kernel) {
  const bool reads_position = std::ranges::count(program.instructions, "position", &instruction::operation) != 0;
  const bool repeats = detail::repeats_a_signal(program.operands, program.result.dims);
  detail::stage made{.name = std::move(name),
                     .formula = std::move(formula),
                     .outputs = {program.result},
                     .cpu = interpreter(program),
                     .reads = repeats ? detail::reading::items : detail::reading::each_value,
                     .launches = {.capturable = true, .reads_position = reads_position, .takes_records = true}};
  detail::digest own = detail::digest().add(program.result);
  for (const instruction& each : program.instructions) {
    own.add(each.operation).add(each.type).add(std::as_bytes(std::span(each.arguments)));
  }
  define_without_name(made, own, program.operands.size());
  add_kernel(made, std::move(kernel));
  return detail::connect(std::move(made), program.operands);
}

}  // namespace sluice::binding
