#include "witness.hpp"

#include <fmt/core.h>

namespace soak {

witness::witness(const trial& plan, const recipe& steps, unsigned producer, ledger& book, post& mine)
    : steps_(steps),
      plant_(plan.plant),
      book_(book),
      post_(mine),
      pace_(plan, ~producer),
      input_(make_input(plan.items, plan.seed + producer)),
      expected_(reference(steps, input_)) {}

std::size_t witness::results_of(std::size_t items) const {
  if (items > input_.size()) throw wrong_result(fmt::format("it claims {} items, more than it was given", items));
  return items == input_.size() ? expected_.size() : reference(steps_, std::span(input_).first(items)).size();
}

void witness::see(std::span<const word> results, std::optional<std::uint64_t> position) {
  ++post_.beats;
  pace_.pause();  // Before looking, so that a slot that is reused too early shows.
  if (results.empty() || !problem_.empty()) return;
  std::vector<word> spoiled;
  if (plant_ != fault::none) {
    spoiled.assign(results.begin(), results.end());
    results = sabotage(plant_, std::span(spoiled));
  }
  problem_ = position.value_or(seen_) == seen_
                 ? fault_in(results)
                 : fmt::format("results came for position {} when {} was next", *position, seen_);
  seen_ += results.size();
  book_.checked_elements += results.size();
}

std::string witness::fault_in(std::span<const word> results) const {
  const auto [got, wanted] = std::ranges::mismatch(results, std::span(expected_).subspan(seen_));
  if (got == results.end()) return {};
  const auto at = static_cast<std::size_t>(seen_ + (got - results.begin()));
  if (at == expected_.size()) return fmt::format("more than the {} expected elements came", at);
  const auto home = std::ranges::find(expected_, *got);
  return fmt::format("element {} is {}, not {}", at, *got, *wanted) +
         (home == expected_.end() ? "" : fmt::format("; that belongs at {}", home - expected_.begin()));
}

void witness::require(std::size_t items) const {
  if (!problem_.empty()) throw wrong_result(problem_);
  const std::size_t due = results_of(items);
  if (seen_ < due) throw wrong_result(fmt::format("only {} of {} elements came", seen_, due));
}

}  // namespace soak
