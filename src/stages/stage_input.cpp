#include "sluice/detail/stage_input.hpp"

#include "sluice/error.hpp"
#include "sluice/kernels/reader.hpp"

namespace sluice::detail {
namespace {

class stored_code final : public input_code {
 public:
  explicit stored_code(std::size_t value_bytes) : value_bytes_(static_cast<std::ptrdiff_t>(value_bytes)) {}

  const void* read(void* const* operands, const chunk_form&, std::ptrdiff_t first, std::size_t, void*) const override {
    return static_cast<const std::byte*>(*operands) + first * value_bytes_;
  }
  void append_reader(void* const* operands, const chunk_form& chunk, kernel_parameter& to) const override {
    to.append(reader<plain_leaf<std::byte>>{chunk, {{static_cast<const std::byte*>(*operands)}}});
  }

 private:
  std::ptrdiff_t value_bytes_;
};

}  // namespace

erased_object::erased_object(const void* owned, void (*destroy)(const void*), std::size_t its_bytes,
                             std::size_t its_alignment)
    : object(owned, destroy), bytes(its_bytes), alignment(its_alignment) {}

kernel_parameter& kernel_parameter::append(const void* member, std::size_t bytes, std::size_t alignment) {
  constexpr std::size_t most_padding = 256;  // A launch reads the padding at the struct's end too.
  const std::size_t offset = divide_up(size_, alignment) * alignment;
  if (offset + bytes + most_padding > sizeof small_) {
    if (large_.empty()) large_.assign(small_, small_ + size_);
    large_.resize(offset + bytes + most_padding);
  }
  std::memcpy((large_.empty() ? small_ : large_.data()) + offset, member, bytes);
  size_ = offset + bytes;
  return *this;
}

kernel_parameter& kernel_parameter::pad_to(std::size_t bytes) {
  static constexpr std::byte zeros[256] = {};
  while (size_ < bytes) append(zeros, least_of(bytes - size_, sizeof zeros), 1);
  return *this;
}

operand_list::operand_list() = default;
operand_list::operand_list(const digest& leaf) : definition{{leaf, 0}} {}
operand_list::operand_list(const wire& signal) : vector(1, operand{signal}), definition(1) {}
operand_list::operand_list(const std::shared_ptr<const constant>& table)
    : vector(1, operand{{}, table}), definition(1) {}
operand_list::operand_list(const operand_list& other) = default;
operand_list& operand_list::operator=(const operand_list& other) = default;
operand_list::~operand_list() = default;

void operand_list::append(const operand_list& more) {
  insert(end(), more.begin(), more.end());
  definition.insert(definition.end(), more.definition.begin(), more.definition.end());
}

void operand_list::apply(const digest& function, unsigned arguments) { definition.push_back({function, arguments}); }

stage_input::stage_input(const wire& stored)
    : name(port_of(stored).name),
      values(port_of(stored)),
      operands(stored),
      facts{.operands = 1, .widest = values.value_bytes, .varies_by_item = true},
      is_stored(true),
      code(std::make_shared<stored_code>(values.value_bytes)) {
  values = port_of_type(values);
}

stage_input::stage_input(const std::string& its_name, const operand_list& its_operands, const port& type,
                         leaf_facts its_facts)
    : name(its_name), values(type), operands(its_operands), facts(its_facts) {
  const item_form form = broadcast_form(name, operands);
  values.dims = form.dims;
  values.has_bins = form.shape.length != 1;
  is_plain = !repeats_a_signal(operands, form.dims);
}

stage_input::stage_input() = default;
stage_input::stage_input(const stage_input& other) = default;
stage_input::~stage_input() = default;

void stage_input::set_code(const input_code* owned) { code.reset(owned); }

port stage_input::port_of_type(port type) const {
  type.name.clear();
  type.yield = yield::fixed;
  type.dims = values.dims;
  type.has_bins = values.shape().length != 1;
  return type;
}

bound_input stage_input::add_to(stage& reading, std::vector<operand>& all) const {
  bound_input bound{code, all.size(), values.value_bytes, divider64(values.dims.count()), is_stored};
  if (reading.definition.empty()) reading.definition.resize(all.size());
  reading.definition.insert(reading.definition.end(), operands.definition.begin(), operands.definition.end());
  all.insert(all.end(), operands.begin(), operands.end());
  if (is_stored) return bound;
  if (reading.edge != sluice::edge::zero)
    throw error("stage '" + reading.name + "' has an edge, so its input must be stored");
  reading.formula += (reading.formula.empty() ? "" : ", ") + name;
  // Zeros outside the stream take the position, and whether this call ends the stream.
  reading.launches.reads_position = reading.launches.reads_position || facts.reads_position || reading.history != 0;
  if (reading.ahead != 0 || reading.leftover.value_or(leftover::drop) != leftover::drop) {
    reading.launches.capturable = false;
  }
  return bound;
}

}  // namespace sluice::detail
