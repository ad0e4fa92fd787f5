// Each instruction runs over a block of values that stays in the cache, so they share its cost.
#include <algorithm>
#include <cstring>

#include "jit/loops.hpp"
#include "jit/program.hpp"
#include "sluice/detail/cpu_loops.hpp"

namespace sluice::jit {
namespace {

using detail::chunk_form;
using detail::strided_copy;

constexpr std::size_t line_bytes = 64;
/// A block of the widest numbers, and a cache line so that registers fall into different sets.
constexpr std::size_t register_bytes = 8192 + line_bytes;

/// Moves the two parts of complex numbers, and of other pairs, between memory and two registers.
struct pair_loops {
  void (*split)(const void* pairs, void* even, void* odd, std::size_t count) = nullptr;
  void (*join)(const void* even, const void* odd, void* pairs, std::size_t count) = nullptr;

  template <class Word>
  static pair_loops of() {
    using any_word [[gnu::may_alias, gnu::aligned(1)]] = Word;
    return {[](const void* pairs, void* even, void* odd, std::size_t count) {
              detail::vectorised([=] {
#pragma GCC ivdep
                for (std::size_t at = 0; at < count; ++at) {
                  static_cast<Word*>(even)[at] = static_cast<const any_word*>(pairs)[2 * at];
                  static_cast<Word*>(odd)[at] = static_cast<const any_word*>(pairs)[2 * at + 1];
                }
              });
            },
            [](const void* even, const void* odd, void* pairs, std::size_t count) {
              detail::vectorised([=] {
#pragma GCC ivdep
                for (std::size_t at = 0; at < count; ++at) {
                  static_cast<any_word*>(pairs)[2 * at] = static_cast<const Word*>(even)[at];
                  static_cast<any_word*>(pairs)[2 * at + 1] = static_cast<const Word*>(odd)[at];
                }
              });
            }};
  }
  static pair_loops of_parts(std::size_t bytes) {
    return bytes == 1 ? of<std::uint8_t>() : bytes == 2 ? of<std::uint16_t>() : bytes == 4 ? of<float>() : of<double>();
  }
};

class interpreter final : public detail::input_code {
 public:
  explicit interpreter(std::shared_ptr<const program> code) : code_(std::move(code)) {
    for (const instruction& each : code_->instructions) {
      block_values_ = std::min(block_values_, std::max<std::size_t>(4096 / each.bytes(), 1024));
    }
    // Short blocks keep the memory of all operands in flight while their parts are taken apart.
    const auto is_part = [&](const instruction& each) {
      return each.operation == "load" && code_->leaves.at(each.arguments[0]).value_bytes != each.bytes();
    };
    const bool takes_apart = std::ranges::any_of(code_->instructions, is_part);
    if (takes_apart) block_values_ = 256;
    prefetches_ = takes_apart || code_->instructions.size() > 3;
    for (const instruction& each : code_->instructions) steps_.push_back(step_for(each));
    for (const leaf& each : code_->leaves) {
      if (!each.layout.is_plain) spread_bytes_ = std::max(spread_bytes_, block_values_ * each.value_bytes);
    }
    loops_ = std::ranges::count(steps_, kind::loop, &step::what);
    pair_loads();
    assign_registers();
    const std::vector<store>& stores = code_->stores;
    std::size_t stored_bytes = 0;
    for (const store& each : stores) stored_bytes += steps_.at(each.instruction).bytes;
    has_padding_ = stored_bytes != code_->value_bytes;
    ends_in_result_ = stores.size() == 1 && !has_padding_ && stores[0].instruction + 1 == steps_.size();
    if (stores.size() == 2 && !has_padding_ && 2 * stores[1].offset == stored_bytes) {
      result_pairs_ = pair_loops::of_parts(stored_bytes / 2);
    }
  }

  const void* read(void* const* operands, const chunk_form& chunk, std::ptrdiff_t first, std::size_t count,
                   void* room) const override {
    thread_local workspace kept;
    workspace& own = kept;
    own.bytes.resize(std::max(own.bytes.size(), line_bytes + registers_bytes_ + spread_bytes_));
    own.registers = own.bytes.data() + -reinterpret_cast<std::uintptr_t>(own.bytes.data()) % line_bytes;
    own.numbers.resize(steps_.size());
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      const step& each = steps_[index];
      if (each.what == kind::literal) own.numbers[index] = each.literals.data();
      if (each.what != kind::single_load) continue;
      own.numbers[index] = own.registers + each.register_offset;
      strided_copy(each.bytes, each.bytes, 0)(
          own.registers + each.register_offset,
          static_cast<const std::byte*>(operands[each.arguments[0]]) + each.arguments[1],
          std::min(block_values_, count));
    }
    for (std::size_t done = 0; done < count; done += block_values_) {
      run_block({operands, chunk, first + static_cast<std::ptrdiff_t>(done), std::min(block_values_, count - done)},
                static_cast<std::byte*>(room) + done * code_->value_bytes, own);
    }
    return room;
  }

  void append_reader(void* const* operands, const chunk_form& chunk, detail::kernel_parameter& to) const override {
    const std::size_t after_chunk = to.append(chunk).size();
    for (const leaf& each : code_->leaves) {
      if (const void* const data = *operands++; each.what != leaf::kind::unused) to.append(data);
      if (each.what == leaf::kind::signal || each.what == leaf::kind::table) to.append(each.layout);
    }
    // The position's leaf and the function are empty, but take room.
    const bool reads_position = std::ranges::count(code_->instructions, "position", &instruction::operation) != 0;
    if (reads_position && to.size() != after_chunk) to.append(std::uint64_t{});
    to.append(std::byte{});
  }

 private:
  enum class kind : std::uint8_t { loop, load, pair_load, paired, position, literal, single_load };

  struct step {
    kind what;
    std::size_t bytes;
    std::vector<std::uint64_t> arguments;
    loop function = nullptr;
    std::size_t register_offset = 0;
    std::vector<std::byte> literals;  ///< A block of them.
    std::size_t partner = 0;          ///< The later step whose part a `pair_load` loads too.
    pair_loops pairs;

    /// Whether it gives the same for every value, and so is not done for each block.
    [[nodiscard]] bool is_uniform() const { return what >= kind::literal; }
  };

  /// One thread's memory.
  struct workspace {
    std::vector<std::byte> bytes;
    std::vector<const void*> numbers;  ///< Where each step has left the block's.
    std::byte* registers = nullptr;
  };

  struct block {
    void* const* operands;
    const chunk_form& chunk;
    std::ptrdiff_t first;
    std::size_t count;
  };

  [[nodiscard]] bool divides_by_constant(const instruction& given) const {
    if (given.operation != "floor_divide" && given.operation != "floored_remainder") return false;
    const instruction& divisor = code_->instructions.at(given.arguments.at(1));
    if (divisor.operation != "literal" || given.type.starts_with('f') || given.type == "u64") return false;
    const std::size_t digits = 8 * given.bytes() - (given.type.starts_with('i') ? 1 : 0);
    return divisor.arguments[0] > 1 && divisor.arguments[0] >> std::min<std::size_t>(digits, 31) == 0;
  }

  [[nodiscard]] step step_for(const instruction& given) const {
    step own{kind::loop, given.bytes(), given.arguments};
    if (given.operation == "load") {
      own.what = code_->leaves.at(given.arguments.at(0)).what == leaf::kind::single ? kind::single_load : kind::load;
    } else if (given.operation == "literal") {
      own.what = kind::literal;
      own.literals.resize(block_values_ * own.bytes);
      strided_copy(own.bytes, own.bytes, 0)(own.literals.data(), given.arguments.data(), block_values_);
    } else if (given.operation == "position") {
      own.what = kind::position;
    } else {
      own.function =
          find_loop(given.operation + (divides_by_constant(given) ? " by constant" : ""), given.argument_type);
    }
    return own;
  }

  void pair_loads() {
    for (auto first = steps_.begin(); first != steps_.end(); ++first) {
      if (first->what != kind::load || code_->leaves[first->arguments[0]].value_bytes != 2 * first->bytes) continue;
      const auto other = std::find_if(first + 1, steps_.end(), [&](const step& each) {
        return each.what == kind::load && each.bytes == first->bytes && each.arguments[0] == first->arguments[0] &&
               each.arguments[1] + first->arguments[1] == first->bytes && each.arguments[1] % each.bytes == 0;
      });
      if (other == steps_.end()) continue;
      first->what = kind::pair_load;
      first->partner = other - steps_.begin();
      first->pairs = pair_loops::of_parts(first->bytes);
      other->what = kind::paired;
    }
  }

  /// A register is free again after its last reader.
  void assign_registers() {
    std::vector<std::size_t> readers(steps_.size());
    const auto reads = [](const step& each) {
      return std::span(each.arguments).first(each.what == kind::loop ? each.arguments.size() : 0);
    };
    for (const store& each : code_->stores) ++readers.at(each.instruction);
    for (const step& each : steps_) {
      for (const std::uint64_t read : reads(each)) ++readers.at(read);
    }
    std::vector<std::size_t> unused;
    for (step& each : steps_) {
      if (each.what == kind::literal) continue;
      if (each.is_uniform() || each.what == kind::paired || unused.empty()) {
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

  /// Loops work on whole groups, so only a block of those can use the chunk's own buffers.
  void run_block(const block& now, std::byte* result, workspace& own) const {
    const bool writes_result = ends_in_result_ && now.count % group_values == 0;
    for (std::size_t index = 0, loops = 0; index < steps_.size(); ++index) {
      const step& each = steps_[index];
      if (each.is_uniform()) continue;
      std::byte* const to = writes_result && index + 1 == steps_.size() ? result : own.registers + each.register_offset;
      own.numbers[index] = to;
      if (each.what == kind::loop) {
        const void* from[3] = {};
        for (std::size_t at = 0; at < each.arguments.size(); ++at) from[at] = own.numbers[each.arguments[at]];
        each.function(to, from, detail::divide_up(now.count, group_values));
        if (prefetches_) prefetch_after(now, result, loops++);
      } else if (each.what == kind::load || each.what == kind::pair_load) {
        own.numbers[index] = load(each, now, to, own.registers);
      } else if (each.what == kind::position) {
        detail::write_positions(now.chunk, now.first, now.count, reinterpret_cast<std::uint64_t*>(to));
      }
    }
    const std::vector<store>& stores = code_->stores;
    if (result_pairs_.join != nullptr) {
      return result_pairs_.join(own.numbers[stores[0].instruction], own.numbers[stores[1].instruction], result,
                                now.count);
    }
    if (has_padding_) std::memset(result, 0, now.count * code_->value_bytes);
    for (const store& each : stores) {
      const std::size_t bytes = steps_[each.instruction].bytes;
      if (own.numbers[each.instruction] == result) continue;
      strided_copy(bytes, code_->value_bytes, bytes)(result + each.offset, own.numbers[each.instruction], now.count);
    }
  }

  /// While the loops work in the cache, each asks for its share of the next block's memory.
  void prefetch_after(const block& now, const std::byte* result, std::size_t share) const {
    const auto prefetch = [&](const void* values, std::ptrdiff_t first, std::size_t value_bytes) {
      const std::size_t lines = block_values_ * value_bytes / line_bytes;
      const auto next = reinterpret_cast<std::uintptr_t>(values) + (first + block_values_) * value_bytes;
      for (std::size_t line = lines * share / loops_; line < lines * (share + 1) / loops_; ++line) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the array's end.
        __builtin_prefetch(reinterpret_cast<const void*>(next + line * line_bytes), 0, 3);
        asm volatile("");  // GCC drops a function that only prefetches.
      }
    };
    for (std::size_t index = 0; index < code_->leaves.size(); ++index) {
      const leaf& each = code_->leaves[index];
      if (each.what == leaf::kind::plain) prefetch(now.operands[index], now.first, each.value_bytes);
    }
    prefetch(result, 0, code_->value_bytes);
  }

  const void* load(const step& what, const block& now, std::byte* to, std::byte* registers) const {
    const leaf& from = code_->leaves[what.arguments[0]];
    const bool is_whole = from.value_bytes == what.bytes;
    const void* const values =
        detail::broadcast_values(from.layout, now.chunk.width, now.operands[what.arguments[0]], from.value_bytes,
                                 now.first, now.count, is_whole ? to : registers + registers_bytes_);
    if (what.what == kind::pair_load) {
      std::byte* const other = registers + steps_[what.partner].register_offset;
      what.pairs.split(values, what.arguments[1] == 0 ? to : other, what.arguments[1] == 0 ? other : to, now.count);
      return to;
    }
    if (is_whole && (values == to || now.count % group_values == 0)) return values;
    strided_copy(what.bytes, what.bytes, from.value_bytes)(
        to, static_cast<const std::byte*>(values) + what.arguments[1], now.count);
    return to;
  }

  std::shared_ptr<const program> code_;
  std::vector<step> steps_;
  std::size_t block_values_ = 4096;
  std::size_t loops_ = 0;
  std::size_t registers_bytes_ = 0;
  std::size_t spread_bytes_ = 0;  // For a block of an operand that is broadcast.
  bool prefetches_ = false;       // A single loop streams from memory by itself.
  bool has_padding_ = false;
  bool ends_in_result_ = false;  // The last step can write the result where it goes.
  pair_loops result_pairs_;      // For a result of two equal parts.
};

}  // namespace

std::shared_ptr<const detail::input_code> interpreter_of(std::shared_ptr<const program> code) {
  return std::make_shared<interpreter>(std::move(code));
}

}  // namespace sluice::jit
