#pragma once

// What a stage reads, without its types: a stored signal, or an expression that the stage computes on the way.

#include "sluice/detail/gpu_code.hpp"
#include "sluice/kernels/evaluator.hpp"

namespace sluice::detail {

/// What one item holds.
struct item_form {
  sluice::shape shape;
  sluice::dims dims;
};

/// The items that a map of these operands gives. Signals and tables with dimensions take part, and without any it is
/// `otherwise`. Throws `usage_error`, with both dimensions, if they do not go together.
item_form broadcast_form(const std::string& stage_name, std::span<const operand> operands,
                         const item_form& otherwise = {});

/// Some of the values of an item or a table, as an array of their own.
struct strided_view {
  sluice::dims dims;
  std::size_t steps[most_axes] = {};
  std::size_t offset = 0;

  /// All of them.
  explicit strided_view(const sluice::dims& sizes);
};

/// `item_values` is zero for what is the same in every item.
broadcast broadcast_of(const strided_view& from, std::size_t item_values, const dims& to);
broadcast broadcast_of(const operand& from, const dims& to);
/// Whether a signal among the operands has other than the result's number of values.
bool repeats_a_signal(std::span<const operand> operands, const dims& to);

/// Where an operand's share in `count` values of the result lies, from `first` on. It is copied to `room` unless it
/// lies side by side.
const void* broadcast_values(const broadcast& layout, const divider64& width, const void* from, std::size_t value_bytes,
                             std::ptrdiff_t first, std::size_t count, void* room);
void write_positions(const chunk_form& chunk, std::ptrdiff_t first, std::size_t count, std::uint64_t* to);
void write_columns(const column_leaf& which, const chunk_form& chunk, std::ptrdiff_t first, std::size_t count,
                   std::uint32_t* to);

/// Computes an input's values from its `operands`, which are some of a call's buffers.
class input_code {
 public:
  virtual ~input_code() = default;

  /// On the CPU: where `count` values from `first` on lie. They are computed into `room` unless they are stored.
  virtual const void* read(void* const* operands, const chunk_form& chunk, std::ptrdiff_t first, std::size_t count,
                           void* room) const = 0;
  /// Appends the `reader` that a kernel takes.
  virtual void append_reader(void* const* operands, const chunk_form& chunk, kernel_parameter& to) const = 0;
};

/// An input among the operands of its stage.
struct bound_input {
  std::shared_ptr<const input_code> code;
  std::size_t first_operand;
  std::size_t value_bytes;
  divider64 width;
  bool is_stored;

  [[nodiscard]] chunk_form chunk(const call& arguments) const { return {arguments.in, width, arguments.ends_stream}; }
  /// The number of values, for a CPU entry. The host of a GPU knows only `most_values`.
  [[nodiscard]] std::size_t size(const call& arguments) const { return arguments.in.get().count * width.divisor(); }
  [[nodiscard]] std::size_t most_values(const call& arguments) const {
    return arguments.in.known.count * width.divisor();
  }
  const std::byte* read(const call& arguments, std::ptrdiff_t first, std::size_t count, void* room) const {
    return static_cast<const std::byte*>(
        code->read(arguments.buffers.data() + first_operand, chunk(arguments), first, count, room));
  }
  kernel_parameter& append_reader(const call& arguments, kernel_parameter& to) const {
    code->append_reader(arguments.buffers.data() + first_operand, chunk(arguments), to);
    return to;
  }
};

// The members of the next two are in the library, since every definition would otherwise compile them again.

/// Operands that a move leaves in place, so that no expression is ever empty.
struct operand_list : std::vector<operand> {
  /// For a leaf that is no operand, such as a number.
  operand_list(const digest& leaf);
  operand_list();
  operand_list(const wire& signal);
  operand_list(const std::shared_ptr<const constant>& table);
  operand_list(const operand_list& other);
  operand_list& operator=(const operand_list& other);
  ~operand_list();

  void append(const operand_list& more);
  /// Says that a function takes the results of so many lists that were appended.
  void apply(const digest& function, unsigned arguments);

  std::vector<definition_step> definition;
};

struct stage_input {
  std::string name;
  port values;  ///< Their type and form, without a name.
  operand_list operands;
  leaf_facts facts;
  bool is_stored = false;
  bool is_plain = true;  ///< Each value comes from the same value of its signals alone.
  std::shared_ptr<const input_code> code;

  explicit stage_input(const wire& stored);
  /// An expression, still without its code. Throws `usage_error` if the operands cannot be broadcast together.
  stage_input(const std::string& its_name, const operand_list& its_operands, const port& type, leaf_facts its_facts);
  stage_input();
  stage_input(const stage_input& other);
  ~stage_input();

  /// Takes the code over.
  void set_code(const input_code* owned);
  /// A port of the same form, for the values of another.
  [[nodiscard]] port port_of_type(port type) const;

  /// Appends its operands to a stage's, and declares what reading it needs. Call it once the stage has its history,
  /// look-ahead, leftover and launch facts.
  bound_input add_to(stage& reading, std::vector<operand>& all) const;
};

}  // namespace sluice::detail
