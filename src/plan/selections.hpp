#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "sluice/plan/stage.hpp"

namespace sluice::detail {

/// The selections that have the same mask, and whose records some stage joins. Each of a group also waits for the
/// signals of the others, and passes over their absent items. So they give as many records in every chunk.
class joint_selections {
 public:
  joint_selections() = default;
  /// Each node comes after its operands.
  explicit joint_selections(std::span<const node* const> nodes);

  [[nodiscard]] bool empty() const { return members_.empty(); }
  /// The same for all of a group. It is null for a node that is in none.
  [[nodiscard]] const node* group_of(const node& member) const;
  /// Its own, and then the signals of the rest of its group.
  [[nodiscard]] const std::vector<operand>& operands_of(const node& any) const;

 private:
  struct membership {
    const node* group;
    std::vector<operand> operands;
  };

  void unite(const node* first, const node* second);

  std::unordered_map<const node*, membership> members_;
};

}  // namespace sluice::detail
