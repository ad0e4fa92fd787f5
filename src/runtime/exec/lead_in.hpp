#pragma once

#include <cstring>

#include "runtime/exec/executor.hpp"

namespace sluice::detail {

/// Gives each independent job the warm-up before its items, for inputs that can only be read once.
class lead_in {
 public:
  explicit lead_in(const execution_plan& plan) : plan_(plan) {
    for (std::size_t input = 0; plan.lead_in != 0 && input < plan.inputs.size(); ++input) {
      tails_.emplace_back(plan.lead_in * plan.source->input(input).item_bytes());
    }
  }

  /// Call it in the jobs' order, once the slot has its job and its items.
  void prepend(slot& to, std::size_t input) {
    if (tails_.empty()) return;
    std::vector<std::byte>& tail = tails_[input];
    const std::span<std::byte> own = to.owner->input_area(to, input, to.work.end() - to.work.owned_from);
    std::memcpy(own.data() - tail.size(), tail.data(), tail.size());
    std::memcpy(tail.data(), own.data() + own.size() - tail.size(), tail.size());
    point_at_warm_up(plan_, to, input);
  }

  /// The slot has room for a whole warm-up before its items, but the input's first jobs have a shorter one.
  /// Returns where the job's items start, warm-up included.
  static std::byte* point_at_warm_up(const execution_plan& plan, slot& of, std::size_t input) {
    const int buffer = plan.inputs[input].buffer;
    const std::uint64_t unused = plan.independent ? plan.lead_in - (of.work.owned_from - of.work.position) : 0;
    return of.buffers.addresses[buffer].data =
               of.buffers.own_addresses[buffer].data + unused * plan.source->input(input).item_bytes();
  }

 private:
  const execution_plan& plan_;
  std::vector<std::vector<std::byte>> tails_;
};

}  // namespace sluice::detail
