#include "witness.hpp"

#include <fmt/core.h>

#include <numeric>

namespace soak {

witness::witness(const trial& plan, const recipe& chosen, unsigned producer, ledger& book, post& mine)
    : plant_(plan.plant), has_summary_(chosen.has_summary), book_(book), post_(mine), pace_(plan, ~producer) {
  std::vector<word> with_settings;
  auto next = plan.settings.begin();
  word setting = 0;
  for (std::size_t at = 0; at < plan.items; ++at) {
    for (; next != plan.settings.end() && next->from == at; ++next) setting = next->value;
    input_.push_back(static_cast<word>(dice(plan.seed + producer, at).any()));
    with_settings.push_back(input_.back() + setting);
  }
  expected_ = reference(chosen, with_settings);
}

std::size_t witness::results_of(std::size_t items) const {
  if (items > input_.size() && items != at_the_end) {
    throw wrong_result(fmt::format("it claims {} items, more than it was given", items));
  }
  return std::ranges::upper_bound(expected_.due, items) - expected_.due.begin();
}

void witness::see(std::span<const word> results, std::optional<std::uint64_t> position) {
  ++post_.beats;
  pace_.pause();  // Before looking, so that a slot that is reused too early shows.
  if (results.empty()) return;
  std::vector<word> spoiled;
  if (plant_ != fault::none) spoiled.assign(results.begin(), results.end());
  if (problem_.empty()) {
    problem_ = position.value_or(seen_) == seen_
                   ? fault_in(spoiled.empty() ? results : sabotage(plant_, std::span(spoiled)))
                   : fmt::format("results came for position {} when {} was next", *position, seen());
  }
  summary_is_current_ = false;
  book_.checked_elements += results.size();
  seen_ += results.size();
}

void witness::see_summaries(std::span<const word> summaries) {
  for (const word got : summaries) {
    if (problem_.empty()) {
      const word wanted = std::accumulate(expected_.values.data(), expected_.values.data() + seen_, word{0}, digest);
      if (got != wanted) problem_ = fmt::format("the summary of {} elements is {}, not {}", seen(), got, wanted);
    }
    summary_is_current_ = true;
    ++book_.summaries;
    ++summaries_;
  }
}

void witness::see_all(std::span<const sluice::any_chunk> outputs) {
  see(words_of(outputs[0]), outputs[0].position);
  if (has_summary_) see_summaries(words_of(outputs[1]));
}

std::string witness::fault_in(std::span<const word> results) const {
  const std::vector<word>& expected = expected_.values;
  const auto [got, wanted] = std::ranges::mismatch(results, std::span(expected).subspan(seen_));
  if (got == results.end()) return {};
  const auto at = static_cast<std::size_t>(seen_ + (got - results.begin()));
  if (at == expected.size()) return fmt::format("more than the {} expected elements came", at);
  const auto home = std::ranges::find(expected, *got);
  return fmt::format("element {} is {}, not {}", at, *got, *wanted) +
         (home == expected.end() ? "" : fmt::format("; that belongs at {}", home - expected.begin()));
}

void witness::require(std::size_t items) const {
  if (!problem_.empty()) throw wrong_result(problem_);
  const std::size_t due = results_of(items);
  if (seen_ < due) throw wrong_result(fmt::format("only {} of {} elements came", seen(), due));
  if (items == at_the_end && has_summary_ && !summary_is_current_) throw wrong_result("no summary came at the end");
}

void witness::keep(std::vector<std::byte> checkpoint) {
  checkpoint_ = std::move(checkpoint);
  saved_ = sluice::inspect_checkpoint(checkpoint_);
  require(saved_.position);
  if (saved_.outputs[0] >= results_of(saved_.position) && saved_.outputs[0] <= seen_) return;
  throw wrong_result(fmt::format("a checkpoint at item {} counts {} results, but {} came, of which {} were due",
                                 saved_.position, saved_.outputs[0], seen(), results_of(saved_.position)));
}

void witness::rewind() {
  seen_ = saved_.outputs[0];
  summary_is_current_ = false;
}

}  // namespace soak
