#pragma once

#include "runtime/batch/input_binding.hpp"
#include "runtime/exec/lead_in.hpp"

namespace sluice::detail {

/// Reads a run's sources that have no random access, such as pipes and sockets, into slots. The first of them sets the
/// pace. One thread uses it.
class ordered_reader {
 public:
  ordered_reader(run_context& run, const input_binding& inputs, std::chrono::nanoseconds max_delay);

  struct reading {
    std::size_t items = 0;  ///< What all the sources gave.
    bool ended = false;
    std::optional<failure> broke;  ///< Why there will be no more, if that is not their end.
  };

  /// Reads until the slot is full or its first item has waited for `max_delay`.
  reading read(slot& into, std::uint64_t position);
  /// Once the slot has its job, puts the warm-up before what was read, and sends what is compressed.
  void complete(slot& claimed);
  /// Reads and drops the items before a checkpoint's position. Throws `failure` if there are fewer.
  void discard(std::uint64_t items);

  /// What was left after the last whole item.
  [[nodiscard]] std::uint64_t spare_bytes() const noexcept { return spare_bytes_; }

 private:
  /// Where an input's next bytes go. Those of a compressed one stay with their source, so they have no `data`.
  struct area {
    std::byte* data = nullptr;
    std::size_t bytes = 0;
  };

  [[nodiscard]] bool is_compressed(std::size_t input) const { return run_.plan().inputs[input].compressed; }
  [[nodiscard]] area area_in(slot& of, std::size_t input, std::size_t items) const;
  [[nodiscard]] area area_in(std::vector<std::byte>& memory, std::size_t input, std::size_t items) const;
  std::optional<std::size_t> read_some(std::size_t input, area into, std::size_t filled, source::time_point deadline);
  void read_all(std::size_t input, area into, std::size_t& filled);
  void read_leader(slot& into, reading& got);
  void read_follower(slot& into, std::size_t input, reading& got);
  [[nodiscard]] failure unequal(std::size_t input, std::uint64_t position, const char* how) const;

  run_context& run_;
  const input_binding& inputs_;
  std::chrono::nanoseconds max_delay_;
  lead_in lead_in_;
  std::uint64_t position_ = 0;
  std::uint64_t spare_bytes_ = 0;
  std::vector<std::byte> unfinished_item_;
};

}  // namespace sluice::detail
