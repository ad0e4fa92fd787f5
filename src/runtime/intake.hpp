#pragma once

#include "runtime/conveyor.hpp"

namespace sluice::detail {

/// Throws `usage_error` unless a pipeline was given as many inputs or outputs as it has.
void require_count(std::size_t given, std::size_t wanted, const char* what);
/// The items in `bytes` of a port. Throws `usage_error` if they are not whole.
std::uint64_t whole_items(std::uint64_t bytes, const port& of, const char* side);
/// The common length of pieces of host memory, one for each input. Throws `usage_error` if they have none.
std::size_t items_of_pieces(const graph& source, std::span<const any_input> pieces);

/// How a run reaches an array: where it lies, or `pageable` through the slots.
memory route_for(const site& where, const port& of, const void* data, std::size_t bytes,
                 std::optional<device_kind> lies_on);

/// The inputs of a run over arrays and sources.
class intake {
 public:
  /// Checks the inputs against the graph and each other.
  intake(const graph& source, std::span<const any_input> inputs);

  /// The length, if any input knows its own.
  [[nodiscard]] std::optional<std::uint64_t> items() const noexcept { return items_; }
  [[nodiscard]] std::uint64_t spare_bytes() const noexcept { return spare_bytes_; }
  [[nodiscard]] bool has_ordered_source() const noexcept { return !ordered_.empty(); }
  [[nodiscard]] std::span<const any_input> arguments() const noexcept { return inputs_; }
  [[nodiscard]] std::vector<memory> routes(const site& where) const;

  struct reading {
    std::size_t items = 0;
    bool ended = false;
  };

  /// Reads the next items of the sources that have no random access. One thread at a time calls it.
  reading read_in_order(conveyor& belt, slot& into, std::chrono::nanoseconds max_delay);
  void add_lead_in(conveyor& belt, slot& sealed) const;
  /// Lends or copies the job's part of all the other inputs. Any number of threads may call it.
  void load(conveyor& belt, slot& sealed) const;

 private:
  [[nodiscard]] std::string title(std::size_t input) const;
  reading read_leader(conveyor& belt, slot& into, std::size_t most, std::chrono::nanoseconds max_delay);
  void read_follower(conveyor& belt, slot& into, std::size_t input, reading leader);
  std::optional<std::size_t> read_some(conveyor& belt, std::size_t input, std::span<std::byte> into,
                                       source::time_point deadline);
  [[noreturn]] void fail_unequal(std::size_t input, std::uint64_t position, const char* how) const;

  const graph& source_;
  std::span<const any_input> inputs_;
  std::optional<std::uint64_t> items_;
  std::uint64_t spare_bytes_ = 0;
  std::vector<std::size_t> ordered_;  // The first of them sets the pace.
  std::vector<std::byte> unfinished_item_;
};

}  // namespace sluice::detail
