#pragma once

// Expressions that are known only at run time. The CPU interprets them a block of values at a time. For a GPU they are
// written as a functor, with which NVRTC instantiates the kernels that nvcc instantiates for an expression in C++.

#include <cstdint>
#include <string>
#include <vector>

#include "sluice/detail/stage_input.hpp"

namespace sluice::jit {

/// Gives one real number for each value of the result.
struct instruction {
  std::string operation;      ///< `load`, `literal`, `position`, or the name of a loop.
  std::string argument_type;  ///< Such as `f32`.
  std::string type;
  /// A loop's earlier instructions, the operand and the offset within its values for a load, or a literal's bits.
  std::vector<std::uint64_t> arguments;

  [[nodiscard]] std::size_t bytes() const { return std::stoul(type.substr(1)) / 8; }
};

/// Puts an instruction's number at an offset within each value of the result. Bytes that none sets are zero.
struct store {
  std::size_t instruction = 0;
  std::size_t offset = 0;
};

/// How a program reads an operand, which is the leaf that it becomes.
struct leaf {
  enum class kind : std::uint8_t { unused, plain, signal, table, single };

  kind what = kind::unused;
  std::size_t value_bytes = 0;
  std::size_t alignment = 1;
  detail::broadcast layout;
};

struct program {
  std::vector<leaf> leaves;
  std::vector<instruction> instructions;
  std::vector<store> stores;
  std::size_t value_bytes = 0;
};

/// An operand, and which of its values are read.
struct viewed_operand {
  detail::operand whole;
  std::size_t alignment;
  detail::strided_view view;
};

/// What a stage reads.
struct input : detail::stage_input {
  explicit input(const detail::wire& stored) : stage_input(stored) {}
  /// The operands are broadcast to `sizes`. The stage sees those values as `seen`.
  input(std::string its_name, const std::vector<viewed_operand>& given, std::vector<instruction> instructions,
        std::vector<store> stores, const dims& sizes, const port& seen);

  /// Source that defines `alias` as its evaluator, whose values are of `type`. The operands that are `linked` can come
  /// from the link `rows`.
  [[nodiscard]] std::string evaluator(const std::string& alias, const std::string& type,
                                      const std::vector<bool>& linked = {}, const std::string& rows = {}) const;

  std::shared_ptr<const program> computed;  ///< Null if it is stored.
};

/// The name, in such source, of a type that only holds so many bytes.
std::string words_type(std::size_t bytes, std::size_t alignment);

/// Computes a program on the CPU, and binds its evaluator for a GPU.
std::shared_ptr<const detail::input_code> interpreter_of(std::shared_ptr<const program> code);

}  // namespace sluice::jit
