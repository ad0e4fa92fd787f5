#include "python/stages/imported.hpp"

#include <unordered_set>

namespace sluice::binding {

std::vector<detail::wire> instantiate_imported(const any_pipeline& imported, const std::vector<detail::wire>& inputs,
                                               const char* (*take_launch_error)()) {
  std::vector<detail::wire> outputs = detail::instantiate(*definition_of(imported), inputs);
  std::unordered_set<const detail::node*> seen;
  for (std::vector<detail::wire> waiting = outputs; !waiting.empty();) {
    // `instantiate` made these nodes, and nothing else has them yet.
    auto& at = const_cast<detail::node&>(*waiting.back().from);
    waiting.pop_back();
    if (!seen.insert(&at).second) continue;
    for (const detail::operand& each : at.operands) {
      if (!each.table) waiting.push_back(each.signal);
    }
    if (!at.what->cuda) continue;
    const auto checked = std::make_shared<detail::stage>(*at.what);
    checked->cuda = [launch = at.what->cuda, take_launch_error](const detail::call& arguments) {
      take_launch_error();
      launch(arguments);
      if (const char* const reason = take_launch_error()) throw error(std::string("launching: ") + reason);
    };
    at.what = checked;
  }
  return outputs;
}

}  // namespace sluice::binding
