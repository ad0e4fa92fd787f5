#include "plan/gaps.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace sluice::detail {
namespace {

extent back_from(std::uint64_t end, std::uint64_t most) { return {end - std::min(end, most), std::min(end, most)}; }

stretches widened(const stretches& all, reach of_reader) {
  stretches wide;
  for (const extent each : all) {
    append_stretch(wide, back_from(each.position, of_reader.ahead).position, each.end() + of_reader.history);
  }
  return wide;
}

class gap_follower {
 public:
  gap_follower(const graph& source, const chunk_gaps* before, extent items, bool ends_stream)
      : source_(source), before_(before), ends_stream_(ends_stream) {
    now.edges.resize(source.edges.size());
    now.stages.resize(source.vertices.size());
    for (int clock = 0; clock < std::ssize(source.clocks); ++clock) {
      const bool is_fixed = source.clocks[clock].yield() == yield::fixed;
      const std::uint64_t first = is_fixed ? source.clocks.count(clock, items.position, false) : 0;
      ranges_.push_back({first, is_fixed ? source.clocks.count(clock, items.end(), ends_stream) - first : 0});
    }
  }

  chunk_gaps now;

  void set_edge(int index, const signal_gaps& found) {
    const edge& signal = source_.edges[index];
    const extent range = ranges_[signal.clock];
    for (const auto kind : kinds) {
      const stretches earlier = before_ != nullptr
                                    ? within(before_->edges[index].*kind, back_from(range.position, signal.history))
                                    : stretches();
      now.edges[index].*kind = united(earlier, within(found.*kind, range));
    }
  }

  void add_stage(int index) {
    const vertex& at = source_.vertices[index];
    const stage& code = *at.what;
    const reach reached = code.reach.value_or(reach{code.history, code.ahead});
    signal_gaps& read = now.stages[index];
    for (const auto kind : kinds) {
      for (const vertex::use& use : at.operands) {
        if (use.edge != none) read.*kind = united(read.*kind, now.edges[use.edge].*kind);
      }
      if (code.leaves_out_absent()) read.*kind = united(read.*kind, open_gap(index, kind));
      if (reached.history > code.history) read.*kind = united(read.*kind, remembered_gap(index, kind, reached));
    }
    if (code.leaves_out_absent()) read.absent = reaching(at, read.absent, reached);
    if (code.yield != yield::fixed || code.absence == absence::ends) return;

    const stretches absent = through_leftover(at, read.absent);
    const signal_gaps results{results_of(at, code.leaves_out_absent() ? absent : deciding(at, absent, reached)),
                              results_of(at, through_leftover(at, read.lost))};
    for (const int output : at.outputs) set_edge(output, results);
  }

 private:
  static constexpr std::array kinds{&signal_gaps::absent, &signal_gaps::lost};

  /// The items whose results those gaps make absent.
  [[nodiscard]] stretches deciding(const vertex& at, const stretches& gaps, reach reached) const {
    const bool thins = at.what->absence == absence::thins;
    if (!thins && at.what->absence != absence::moves) return reaching(at, gaps, reached);
    const std::uint64_t stream_end = ends_stream_ ? ranges_[at.in_clock].end() : UINT64_MAX;
    stretches found;
    for (const extent each : gaps) {
      const std::uint64_t first = each.position + reached.history;
      const std::uint64_t end = back_from(each.end(), reached.ahead).position;
      if (thins) {
        append_stretch(found, each.position == 0 ? 0 : first, each.end() >= stream_end ? stream_end : end);
      } else {
        append_stretch(found, back_from(first, reached.ahead).position, end + reached.history);
      }
    }
    return found;
  }

  /// The items that have a gap within their reach, or its reflection beyond an end of the stream.
  [[nodiscard]] stretches reaching(const vertex& at, const stretches& gaps, reach reached) const {
    const sluice::edge rule = at.what->edge;
    if (gaps.empty() || rule == sluice::edge::zero || rule == sluice::edge::nearest) return widened(gaps, reached);
    const std::uint64_t turn = rule == sluice::edge::reflect ? 0 : 1;
    // How many items at an end reach the reflection of one that lies so far inside.
    const auto affected = [&](std::uint64_t items, std::uint64_t inside) {
      return items + turn - std::min(items + turn, inside);
    };
    stretches ends;
    append_stretch(ends, 0, affected(reached.history, gaps.front().position));
    const std::uint64_t end = ranges_[at.in_clock].end();
    const std::uint64_t last = affected(reached.ahead, end - std::min(end, gaps.back().end()));
    if (ends_stream_) append_stretch(ends, back_from(end, std::min<std::uint64_t>(last, reached.ahead)).position, end);
    return united(ends, widened(gaps, reached));
  }

  /// The gap with which a group or a summary has ended so far. Only that one can still cover it whole.
  [[nodiscard]] stretches open_gap(int index, stretches signal_gaps::* kind) const {
    const vertex& at = source_.vertices[index];
    const std::uint64_t first = ranges_[at.in_clock].position;
    if (before_ == nullptr || (at.what->rate.lead == 0 && at.what->yield != yield::summary)) return {};
    return within(touching(before_->stages[index].*kind, {first, 0}), {0, first});
  }

  /// The latest gap before the chunk, for as long as it lasts in the state of a stage.
  [[nodiscard]] stretches remembered_gap(int index, stretches signal_gaps::* kind, reach reached) const {
    if (before_ == nullptr) return {};
    const std::uint64_t first = ranges_[source_.vertices[index].in_clock].position;
    const stretches earlier = within(before_->stages[index].*kind, back_from(first, reached.history));
    return earlier.empty() ? earlier : stretches{earlier.back()};
  }

  /// A gap with which the stream ends also covers what its last group lacks.
  [[nodiscard]] stretches through_leftover(const vertex& at, stretches gaps) const {
    if (ends_stream_ && !gaps.empty() && gaps.back().end() >= ranges_[at.in_clock].end()) {
      gaps.back().count += at.what->rate.lead;
    }
    return gaps;
  }

  /// Those whose newest item lies in a gap, or whose whole group does if the stage leaves gaps out.
  static stretches results_of(const vertex& at, const stretches& gaps) {
    const rate& step = at.what->rate;
    const std::uint64_t group_lead = at.what->leaves_out_absent() ? step.lead : 0;
    stretches results;
    for (const extent each : gaps) {
      append_stretch(results, step.count(each.position + group_lead), step.count(each.end()));
    }
    return results;
  }

  const graph& source_;
  const chunk_gaps* before_;
  bool ends_stream_;
  std::vector<extent> ranges_;  // For each clock.
};

}  // namespace

std::shared_ptr<const chunk_gaps> follow_gaps(const graph& source, const chunk_gaps* before,
                                              std::span<const stretches> inputs, extent items, bool ends_stream) {
  if (before == nullptr && std::ranges::all_of(inputs, &stretches::empty)) return nullptr;
  gap_follower follower(source, before, items, ends_stream);
  for (std::size_t input = 0; input < source.inputs.size(); ++input) {
    follower.set_edge(source.inputs[input], inputs.empty() ? signal_gaps() : signal_gaps{inputs[input], inputs[input]});
  }
  for (int index = 0; index < std::ssize(source.vertices); ++index) follower.add_stage(index);
  const auto is_empty = [](const signal_gaps& each) { return each.absent.empty() && each.lost.empty(); };
  if (std::ranges::all_of(follower.now.edges, is_empty) && std::ranges::all_of(follower.now.stages, is_empty)) {
    return nullptr;
  }
  return std::make_shared<const chunk_gaps>(std::move(follower.now));
}

}  // namespace sluice::detail
