#pragma once

#include "runtime/intake.hpp"

namespace sluice::detail {

/// Appends to an array or vector that has `used` bytes so far. Throws `error` if an array is too short.
void append_to(const any_output& to, std::size_t used, any_chunk more);

/// The outputs of a run into arrays and sinks.
class outlet {
 public:
  /// Which outputs a run writes.
  enum class scope : std::uint8_t { all, fixed_rate, the_others };

  /// Checks the outputs against the graph and the input's length.
  outlet(const graph& source, std::span<const any_output> outputs, std::optional<std::uint64_t> input_items,
         scope writes);

  /// Whether an output is also an input. Throws `usage_error` for any overlap that would not work.
  [[nodiscard]] bool overwrites(std::span<const any_input> inputs, bool splits) const;
  [[nodiscard]] std::vector<memory> routes(const site& where) const;

  /// Sizes the vectors. Nothing was changed before this.
  void open();
  /// Gives the slot the job's place in each array that the device writes itself.
  void lend(const plan& running, slot& sealed) const;
  /// Writes the results whose place is known. Any number of threads may call it.
  void write_in_any_order(conveyor& belt, slot& retired) const;
  /// Whether that leaves anything.
  [[nodiscard]] bool needs_order(const plan& running, const slot& retired) const;
  /// Writes the rest. One thread at a time calls it, in the jobs' order.
  void write_in_order(conveyor& belt, slot& delivered);
  void append(std::size_t output, any_chunk more, const std::stop_token& stop);

  /// The records that a range kept for the merge.
  [[nodiscard]] const std::vector<std::byte>& kept(std::size_t output) const { return targets_[output].kept; }

 private:
  struct target {
    any_output given;
    bool in_scope = true;
    bool placed = false;                 ///< Each result's place is known without those before it.
    std::optional<std::uint64_t> bytes;  ///< The whole output's, if known.
    std::uint64_t appended = 0;
    std::vector<std::byte> kept;

    [[nodiscard]] bool will_move() const { return given.resize != nullptr && bytes != given.bytes; }
  };

  [[nodiscard]] std::string title(std::size_t output) const;
  [[nodiscard]] bool is_appended(const plan& running, const slot& retired, std::size_t output) const;

  const graph& source_;
  std::vector<target> targets_;
};

}  // namespace sluice::detail
