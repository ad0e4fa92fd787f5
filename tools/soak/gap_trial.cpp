#include "gap_trial.hpp"

#include <fmt/core.h>

#include "witness.hpp"

namespace soak {
namespace {

struct delivery {
  std::vector<std::optional<word>> values;  ///< By position.
  std::optional<word> summary;
  bool is_in_order = true;

  void add(std::span<const sluice::any_chunk> results) {
    if (results.size() > 1 && results[1].bytes != 0) summary = words_of(results[1]).back();
    if (results[0].bytes == 0) return;
    is_in_order = is_in_order && results[0].position >= values.size();
    values.resize(results[0].position);
    for (const word each : words_of(results[0])) values.emplace_back(each);
  }
};

void compare(delivery got, const expectation& expected, bool has_summary) {
  if (!got.is_in_order || got.values.size() > expected.values.size()) {
    throw wrong_result("results came out of order, or past the end");
  }
  got.values.resize(expected.values.size());
  word summary = 0;
  for (std::size_t at = 0; at < got.values.size(); ++at) {
    if (got.values[at].has_value() == expected.lost[at]) {
      throw wrong_result(fmt::format("element {} {}", at, expected.lost[at] ? "was lost, but came" : "did not come"));
    }
    if (expected.absent[at]) continue;
    if (!expected.lost[at] && got.values[at] != expected.values[at])
      throw wrong_result(fmt::format("element {} is wrong", at));
    summary = digest(summary, expected.values[at]);
  }
  if (has_summary && got.summary != summary) throw wrong_result("the summary is not that of what was present");
}

}  // namespace

void perform_with_gaps(const recipe& chosen, const subject& built, std::size_t items, sluice::schedule how, dice& roll,
                       ledger& book) {
  if (chosen.has_setting) built.pipeline.set(built.setting, 0);
  delivery got;
  const sluice::result_callback callback = [&](auto results) { got.add(results); };
  sluice::any_live live = built.pipeline.start(callback, how);
  std::vector<word> input;
  std::vector<bool> lost;
  std::vector<std::byte> checkpoint;
  while (input.size() < items) {
    const std::size_t count = roll.scale(1 + items / 200, 1 + items / 3);
    const bool skips = roll.one_in(3);
    lost.resize(lost.size() + count, skips);
    while (input.size() < lost.size()) input.push_back(skips ? 0 : static_cast<word>(roll.any()));
    skips ? live.skip(count) : void(live.push(one(std::span<const word>(input).last(count))));
    book.gaps += skips ? 1 : 0;
    if (roll.one_in(8)) live.snapshot();
    if (!roll.one_in(12)) continue;
    how.resume = checkpoint = live.suspend();
    live = built.pipeline.start(callback, how);
  }
  live.finish();
  book.checked_elements += got.values.size();
  compare(std::move(got), reference(chosen, input, lost), chosen.has_summary);
}

}  // namespace soak
