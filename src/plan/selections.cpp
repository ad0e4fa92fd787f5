#include "plan/selections.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

bool is_same_operand(const operand& a, const operand& b) {
  return a.signal.from == b.signal.from && a.signal.output == b.signal.output && a.table == b.table;
}

bool have_one_mask(const node& a, const node& b) {
  const std::optional<selection_mask>& mask = a.what->mask;
  return mask && mask == b.what->mask &&
         std::ranges::equal(std::span(a.operands).first(mask->operands), std::span(b.operands).first(mask->operands),
                            is_same_operand);
}

}  // namespace

joint_selections::joint_selections(std::span<const node* const> nodes) {
  std::unordered_map<const node*, const node*> origins;  // The stage whose records a node gives or follows.
  for (const node* at : nodes) {
    const node* followed = nullptr;
    for (const operand& each : at->operands) {
      const node* const origin = origins[each.signal.from.get()];
      if (followed == nullptr) followed = origin;
      if (origin != nullptr && origin != followed && have_one_mask(*followed, *origin)) unite(followed, origin);
    }
    origins[at] = at->what->yield == yield::records ? at : at->what->yield == yield::fixed ? followed : nullptr;
  }
  for (auto& [at, own] : members_) {
    for (const node* other : nodes) {
      if (group_of(*other) != own.group) continue;
      for (const operand& each : other->operands) {
        const auto is_it = [&](const operand& known) { return is_same_operand(known, each); };
        if (!each.table && std::ranges::none_of(own.operands, is_it)) own.operands.push_back(each);
      }
    }
  }
}

void joint_selections::unite(const node* first, const node* second) {
  const auto enter = [&](const node* at) {
    return members_.try_emplace(at, membership{at, at->operands}).first->second.group;
  };
  const node* const kept = enter(first);
  const node* const merged = enter(second);
  for (auto& [at, own] : members_) {
    if (own.group == merged) own.group = kept;
  }
}

const node* joint_selections::group_of(const node& member) const {
  const auto found = members_.find(&member);
  return found != members_.end() ? found->second.group : nullptr;
}

const std::vector<operand>& joint_selections::operands_of(const node& any) const {
  const auto found = members_.find(&any);
  return found != members_.end() ? found->second.operands : any.operands;
}

}  // namespace sluice::detail
