// Chooses what a schedule leaves open, and says why.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "plan/passes.hpp"
#include "plan/signal_places.hpp"
#include "plan/traffic.hpp"
#include "plan/tuning.hpp"

namespace sluice::detail {
namespace {

constexpr double largest_chunk_bytes = 0x1p52;  // So that no size of a ring can wrap.
constexpr std::size_t largest_chunk = std::size_t{1} << 40U;
constexpr unsigned most_streams = 128;

template <class T>
void require_range(const std::optional<T>& given, const char* name, T most) {
  if (given && (*given == 0 || *given > most)) {
    throw usage_error(fmt::format("{} is {}; give 1 to {}, or leave it out to have it chosen", name, *given, most));
  }
}

std::size_t items_in(std::size_t bytes, double bytes_per_item) {
  const double items = std::min(static_cast<double>(bytes) / bytes_per_item, static_cast<double>(largest_chunk));
  return std::bit_floor(std::max<std::size_t>(1, static_cast<std::size_t>(items)));
}

std::size_t bytes_in(std::size_t items, double bytes_per_item) {
  return static_cast<std::size_t>(std::min(static_cast<double>(items) * bytes_per_item, 0x1p62));
}

template <class T>
struct choice {
  T value;
  std::string why;

  void lower_to(T bound, const char* reason) {
    if (bound < value) *this = {bound, reason};
  }
};

/// The last step is on the main stream, after all others. With timing, an event still follows it.
void add_block_counter(execution_plan& plan, const hardware& on) {
  const int last = plan.steps.empty() ? none : plan.steps.back().operation;
  if (last == none || on.device.is_host() || plan.asked.timed()) return;
  const operation& kernel = plan.operations[last];
  if (kernel.code == nullptr || !kernel.code->launches.raises_flag) return;
  const std::size_t bytes = plan.slots * sizeof(std::uint32_t);
  plan.block_counter = static_cast<int>(plan.buffers.size());
  plan.buffers.push_back({home::shared, false, bytes, plan.shared_bytes});
  plan.shared_bytes += bytes;
}

class chooser {
 public:
  chooser(const graph& source, const request& asked, const hardware& on)
      : source_(source),
        asked_(asked),
        on_(on),
        forms_(choose_forms(source, on.device)),
        moved_(source, asked, forms_) {}

  execution_plan choose() const {
    choice<std::size_t> chunk = asked_.chunk ? choice{*asked_.chunk, "as asked"} : in_whole_frames(automatic_chunk());
    if (asked_.items) chunk.lower_to(std::max<std::uint64_t>(*asked_.items, 1), "the whole input fits in one");
    if (chunk.value > largest_chunk || static_cast<double>(chunk.value) * moved_.worst_case > largest_chunk_bytes) {
      throw usage_error(fmt::format(
          "a chunk of {} items is too large for any memory; give a smaller one. `whole` needs a known length",
          chunk.value));
    }
    for (;;) {
      execution_plan plan = build(chunk);
      // Overlap is given up only when a smaller chunk would not help.
      const bool last_resort =
          asked_.chunk || chunk.value == 1 || bytes_in(chunk.value, moved_.ends) < 16 * tuning::KiB;
      if (fit(plan, last_resort)) return plan;
      if (asked_.chunk || chunk.value == 1) refuse(plan);
      chunk = {chunk.value / 2, plan.pinned_bytes() > asked_.pinned_budget
                                    ? "larger ones would not fit the schedule's pinned memory"
                                    : "larger ones would not fit the device's free memory"};
    }
  }

 private:
  bool serves() const { return asked_.front_end == front_end::serve; }
  bool is_live() const { return asked_.front_end == front_end::start; }
  bool lends_results() const { return std::ranges::count(asked_.outputs, location::left_on_device) != 0; }
  bool stays_on_device() const { return !moved_.is_bulk(moved_.link); }
  bool has_host_stage() const { return source_.find_host_stage() != nullptr; }
  bool interprets() const {
    return source_.find([](const stage& what) { return what.launches.is_interpreted; }) != nullptr;
  }

  bool has_many_launches() const {
    unsigned phases = 0;
    for (const stage_form& each : forms_) phases += each.code != nullptr ? each.code->phases : 0;
    return phases >= tuning::many_launches;
  }

  bool reads_inputs_once() const {
    return std::ranges::all_of(source_.inputs, [&](int input) {
      const std::vector<int>& readers = source_.edges[input].readers;
      if (readers.size() != 1) return false;
      const reading how = source_.vertices[readers[0]].what->reads;
      return how == reading::each_value || how == reading::whole_message;
    });
  }

  /// A plan's `seam_items`. A stage with an edge needs a whole history beyond the items that it trails by.
  std::size_t seam_items(std::size_t chunk) const {
    const bool is_batch = asked_.front_end == front_end::run || asked_.front_end == front_end::enqueue;
    const bool has_reader = std::ranges::count(asked_.inputs, location::in_order) != 0;
    if (!is_batch || has_reader || !asked_.items || asked_.chunk || on_.devices != 1 || asked_.may_have_gaps ||
        (asked_.mode != mode::automatic && asked_.mode != mode::streams) ||
        bytes_in(chunk, moved_.ends) <
            (on_.device.is_host() ? tuning::cpu_history_in_place_bytes : tuning::history_in_place_bytes)) {
      return 0;
    }
    std::size_t items = 0;
    for (std::size_t input = 0; input < source_.inputs.size(); ++input) {
      if (!can_read_history_in_place(source_, asked_, on_.device.is_host(), input)) continue;
      items = std::max({items, std::bit_ceil(2 * source_.edges[source_.inputs[input]].history),
                        items_in(tuning::least_seam_bytes, moved_.ends)});
    }
    return 4 * items <= chunk ? items : 0;
  }

  /// Whether all stages work on the way to summaries, and need no more memory for a chunk of so many items.
  bool only_summarizes(std::size_t items) const {
    for (std::size_t input = 0; input < source_.inputs.size(); ++input) {
      const bool is_in_place = can_read_history_in_place(source_, asked_, on_.device.is_host(), input) &&
                               seam_items(std::min<std::uint64_t>(items, asked_.items.value_or(items))) != 0;
      if (source_.edges[source_.inputs[input]].history != 0 && !is_in_place) return false;
    }
    for (std::size_t index = 0; index < forms_.size(); ++index) {
      const auto& [code, joined] = forms_[index];
      if (code == nullptr || source_.clocks[source_.vertices[index].in_clock].yield() == yield::summary) continue;
      if (code->yield != yield::summary) return false;
      // The totals of a fused stage are as many as the GPU holds in registers.
      const bool is_lean =
          code->launches.takes_records &&
          (!code->scratch_bytes || code->scratch_bytes(items, true) <= tuning::most_summary_scratch_bytes);
      if (!is_lean && joined.empty()) return false;
    }
    return true;
  }

  /// The chunk that suits the way by which the data comes and goes.
  choice<std::size_t> chunk_for_transport() const {
    if (on_.device.is_host()) {
      return {items_in(core_cache_bytes, moved_.signals), "sized so that its buffers stay in a core's cache"};
    }
    const bool fills_slots =
        moved_.is_bulk(moved_.in_order) || (asked_.mode == mode::mapped && moved_.is_bulk(moved_.pageable));
    const bool feeds_device = lends_results() && on_.devices == 1 && asked_.mode != mode::mapped && !has_host_stage();
    if (stays_on_device() && !is_live() && on_.devices == 1 && !has_host_stage()) {
      const std::size_t items = std::min<std::size_t>(items_in(tuning::summarized_chunk_bytes, moved_.ends), 1U << 30U);
      if (only_summarizes(items)) return {items, "long, since its summaries need no memory for it"};
    }
    if (stays_on_device() || feeds_device) {
      choice chunk{items_in(is_live() ? tuning::live_device_chunk_bytes : tuning::device_chunk_bytes, moved_.ends),
                   "sized so that launches cost little beside data that stays on the device"};
      chunk.lower_to(items_in(tuning::device_slot_signal_bytes, moved_.signals),
                     "sized for the signals between stages");
      return chunk;
    }
    choice chunk = fills_slots ? choice{items_in(tuning::slot_chunk_bytes, moved_.ends),
                                        "sized for pinned slots that hold it whole"}
                               : choice{items_in(tuning::link_chunk_bytes, moved_.ends), "sized for long transfers"};
    if (fills_slots && asked_.lends_slots)
      chunk = {items_in(tuning::lent_slot_chunk_bytes, moved_.ends),
               "sized for slots in which datagrams are put in order"};
    chunk.lower_to(items_in(tuning::longest_copy_bytes, moved_.widest_input), "sized for long transfers");
    const bool may_grow = !fills_slots && !is_live();
    const unsigned factor = may_grow && has_many_launches() ? tuning::many_launches_factor : 1;
    if (factor != 1) chunk = {factor * chunk.value, "sized so that its many launches cost little"};
    const std::size_t decoded_items = items_in(tuning::decoded_chunk_bytes, moved_.signals);
    if (!asked_.compressed.empty() && asked_.items && !fills_slots && decoded_items > chunk.value) {
      chunk = {decoded_items, "sized so that its compressed blocks fill the GPU"};
    }
    if (may_grow && interprets()) {
      chunk = {items_in(tuning::interpreted_chunk_bytes, moved_.ends), "sized so that calls into Python cost little"};
    } else {
      chunk.lower_to(
          items_in(factor * tuning::slot_signal_bytes, std::min(moved_.signals, tuning::most_expansion * moved_.ends)),
          "sized for the signals between stages");
    }
    chunk.lower_to(items_in(tuning::device_slot_signal_bytes, moved_.signals), "sized for what its items expand to");
    if (asked_.items) {
      const std::size_t share = std::bit_floor(*asked_.items / (tuning::fewest_chunks * on_.devices));
      chunk.lower_to(std::max(share, items_in(tuning::smallest_bulk_bytes, moved_.ends)),
                     "the input is short, and needs several chunks to overlap");
    }
    return chunk;
  }

  choice<std::size_t> automatic_chunk() const {
    if (serves()) return {items_in(tuning::message_chunk_bytes, moved_.ends), "sized for messages"};
    choice chunk = chunk_for_transport();
    const std::size_t reach = std::max<std::size_t>(moved_.reach, on_.devices > 1 ? source_.warm_up : 0);
    // A chunk that is huge anyway is better kept near its history's length, or too few would overlap.
    std::size_t least =
        std::max(std::bit_ceil(reach), std::min(std::bit_ceil(tuning::chunk_per_reach * reach),
                                                items_in(tuning::live_device_chunk_bytes, moved_.ends)));
    // Where items expand, as into overlapping frames, reading the history again is the least of a chunk's work.
    if (on_.devices == 1)
      least = std::min(least, items_in(bytes_in(least, tuning::most_expansion * moved_.ends), moved_.signals));
    if (chunk.value >= least) return chunk;
    return {least, fmt::format("long beside the {} items that each chunk reads again", reach)};
  }

  /// A compressed frame that two chunks share crosses the link twice.
  choice<std::size_t> in_whole_frames(choice<std::size_t> chunk) const {
    for (const auto& [input, frame] : asked_.compressed) {
      const std::size_t item_bytes = source_.input(input).item_bytes();
      const std::size_t period = frame.decoded_bytes / std::gcd(frame.decoded_bytes, item_bytes);
      std::size_t items = std::max(chunk.value, (frame.decoded_bytes - 1) / item_bytes + 1);
      if (period <= items) items += (period - items % period) % period;
      if (items != chunk.value) chunk = {items, chunk.why + ", and to hold whole compressed frames"};
    }
    return chunk;
  }

  choice<mode> choose_mode(std::size_t chunk) const {
    if (on_.device.is_host()) return {mode::streams, "the CPU runs each chunk on one thread, where its data lies"};
    if (asked_.mode != mode::automatic) return {asked_.mode, "as asked"};
    const std::size_t bytes = bytes_in(chunk, moved_.ends);
    const auto capturable = std::ranges::count_if(forms_, [](const stage_form& each) {
      return each.code != nullptr && each.code->launches.capturable && each.code->state.empty();
    });
    if (capturable > 3 && bytes <= tuning::graph_limit_bytes && !serves() && asked_.front_end != front_end::enqueue) {
      return {mode::graph, fmt::format("one replay costs less than {} launches on a small chunk", capturable)};
    }
    if (stays_on_device()) return {mode::streams, "the data is on the device already"};
    if (!reads_inputs_once()) {
      return {mode::streams, "an input is read by more than one map, or by another stage, so it goes to device memory"};
    }
    if (bytes > tuning::mapped_limit_bytes) return {mode::streams, "large chunks cross the link fastest as copies"};
    return {mode::mapped, "the chunk is small and each input is read once, so copies would only add delay"};
  }

  /// Sizes the pieces before it is known whether any are needed. They take half the pinned memory at most.
  void choose_pieces(execution_plan& plan) const {
    const unsigned cores = on_.cores > 4 ? on_.cores - 2 : on_.cores;
    const unsigned usual =
        serves() ? std::min(cores, tuning::service_stagers) : std::min(cores / on_.devices, tuning::most_stagers);
    plan.stagers = std::max(1U, asked_.threads ? *asked_.threads / on_.devices : usual);
    const std::size_t pieces = std::size_t{plan.stagers} * tuning::pieces_per_stager;
    std::size_t bytes = tuning::piece_bytes;
    if (asked_.items) {
      const std::size_t share = bytes_in(*asked_.items, moved_.ends) / (2 * pieces);
      bytes = std::clamp(std::bit_floor(share), tuning::short_input_piece_bytes, bytes);
    }
    const std::size_t affordable = std::bit_floor(asked_.pinned_budget / 2 / pieces);
    plan.piece_bytes = std::clamp(affordable, tuning::least_piece_bytes, bytes);
    plan.stagers = std::clamp<std::size_t>(asked_.pinned_budget / 2 / tuning::pieces_per_stager / plan.piece_bytes, 1,
                                           plan.stagers);
    const std::size_t staged = bytes_in(plan.chunk, is_live() ? moved_.ends : moved_.pageable);
    plan.stages_in_pieces = !on_.device.is_host() && plan.mode != mode::mapped &&
                            staged > std::clamp(affordable, tuning::least_piece_bytes, tuning::piece_bytes);
  }

  bool needs_stagers(const execution_plan& plan) const {
    if (on_.device.is_host()) return false;
    const auto in_pieces = [&](const input_place& each) {
      return each.route == route::pieces ||
             (is_live() && plan.stages_in_pieces && !plan.independent && each.uploaded != none);
    };
    bool needed = std::ranges::any_of(plan.inputs, in_pieces);
    for (std::size_t index = 0; index < plan.outputs.size(); ++index) {
      const output_place& each = plan.outputs[index];
      const bool is_reachable = asked_.outputs[index] == location::pinned || asked_.outputs[index] == location::device;
      const std::size_t most = source_.clocks.capacity(each.where.clock, plan.job_capacity()) * each.where.bytes;
      const bool fits_window = each.window != none && most <= plan.buffers[each.window].bytes;
      needed |= each.route == route::pieces && !is_reachable && !fits_window;
    }
    return needed;
  }

  execution_plan build(const choice<std::size_t>& chunk) const {
    execution_plan plan{.source = &source_, .asked = asked_, .chunk = chunk.value, .independent = on_.devices > 1};
    plan.forms = forms_;
    plan.seam_items = seam_items(plan.chunk);
    plan.lead_in = plan.independent ? source_.warm_up : 0;
    const choice<mode> how = choose_mode(plan.chunk);
    plan.mode = how.value;
    plan.reasons = {fmt::format("mode {}: {}", to_string(how.value), how.why), "chunk: " + chunk.why};
    choose_pieces(plan);
    plan.orders_uploads = asked_.front_end == front_end::run && plan.mode == mode::streams && !plan.stages_in_pieces &&
                          !stays_on_device() && bytes_in(plan.chunk, moved_.widest_input) > tuning::longest_copy_bytes;
    // Pushes that are gathered need less pinned memory than a chunk, where nothing else in the slot has its size.
    const bool gathers_less =
        lends_results() && !asked_.chunk && plan.stages_in_pieces && !plan.independent && !has_host_stage();
    plan.slot_items = gathers_less ? std::min(plan.chunk, items_in(tuning::slot_chunk_bytes, moved_.ends)) : plan.chunk;

    lower(plan, on_);
    const std::vector<task> tasks = derive_tasks(plan, on_);
    lay_out_buffers(plan, tasks);
    partition(plan, tasks);

    if (!needs_stagers(plan)) plan.stagers = 0;
    choose_ring(plan);
    add_block_counter(plan, on_);
    return plan;
  }

  unsigned automatic_drivers(const execution_plan& plan) const {
    const unsigned waiting = tuning::waiting_drivers * on_.devices;
    const bool watched = asked_.timing == timing::watchdog;
    if (serves()) return watched ? std::max(on_.cores, waiting) : 1;
    if (on_.device.is_host()) return on_.cores;
    if (has_host_stage()) return std::max(on_.cores, waiting);
    const bool copies = !plan.stages_in_pieces && moved_.is_bulk(moved_.pageable);
    if (copies) return std::max(std::min(on_.cores, tuning::most_copying_drivers * on_.devices), waiting);
    if (watched || plan.independent) return plan.stages_in_pieces ? 2 * waiting : waiting;
    const bool blocks = std::ranges::any_of(plan.steps, [](const step& each) { return !each.host_waits.empty(); });
    return blocks || (moved_.is_bulk(moved_.in_order) && !lends_results()) ? waiting : 1;
  }

  unsigned automatic_slots(const execution_plan& plan) const {
    const unsigned each = (plan.drivers + on_.devices - 1) / on_.devices;
    if (serves()) return tuning::service_slots;
    if (is_live()) return std::max(each + 2, tuning::usual_streams);
    if (on_.device.is_host() || plan.independent) return std::max(2 * each, 4U);
    if (stays_on_device() && bytes_in(plan.chunk, moved_.ends) > tuning::link_chunk_bytes)
      return std::max(2 * each, 3U);
    if (!plan.stages_in_pieces && !plan.orders_uploads) return std::max(2 * each, tuning::usual_streams);
    const std::size_t under_way = tuning::bytes_under_way / std::max<std::size_t>(1, bytes_in(plan.chunk, moved_.ends));
    return std::max<unsigned>(each, std::clamp<std::size_t>(under_way, 4, 32));
  }

  void choose_ring(execution_plan& plan) const {
    const auto chunks = static_cast<unsigned>(
        asked_.items
            ? std::clamp<std::uint64_t>((*asked_.items + plan.chunk - 1) / plan.chunk + (plan.seam_items != 0 ? 2 : 0),
                                        1, most_slots)
            : most_slots);
    const unsigned automatic = automatic_drivers(plan);
    // The threads that were asked for stage the pieces, if there are any, and otherwise drive.
    const bool only_issue = plan.stages_in_pieces && !is_live();
    plan.drivers = std::min(chunks, only_issue ? std::min(automatic, asked_.threads.value_or(automatic))
                                               : asked_.threads.value_or(automatic));
    // A multiple of the streams, or two chunks in a row would share one.
    const unsigned streams = asked_.streams.value_or(1);
    plan.slots = std::min(chunks, asked_.slots.value_or((automatic_slots(plan) + streams - 1) / streams * streams));
    plan.slots += plan.spare_slots();
  }

  /// Drops slots that were not asked for until the plan fits.
  bool fit(execution_plan& plan, bool last_resort) const {
    const auto drop_slots = [&](unsigned fewest, std::size_t device_bytes, const char* reason) {
      const auto fits = [&] {
        return plan.pinned_bytes() <= asked_.pinned_budget && plan.device_bytes() <= device_bytes;
      };
      const unsigned wanted = plan.slots;
      while (!asked_.slots && plan.slots > fewest + plan.spare_slots() && !fits()) --plan.slots;
      if (plan.slots < wanted) {
        plan.reasons.push_back(fmt::format("slots: {} {}", wanted,
                                           plan.pinned_bytes() + plan.slot_pinned_bytes > asked_.pinned_budget
                                               ? "would not fit the schedule's pinned memory"
                                               : reason));
      }
      return fits();
    };
    // Slots that hold a whole chunk in pinned memory are better small than few.
    const bool holds_chunks = plan.slot_pinned_bytes > 2 * plan.piece_bytes || !plan.stages_in_pieces;
    const unsigned overlapping = holds_chunks && plan.pinned_bytes() > asked_.pinned_budget ? 6 : 3;
    const bool fits =
        drop_slots(overlapping, on_.free_bytes / tuning::modest_share, "would take much of the device's free memory") ||
        drop_slots(last_resort ? 1 : overlapping, device_budget(), "would not fit the device's free memory");
    const unsigned usable = plan.slots - plan.spare_slots();
    plan.drivers = std::min(plan.drivers, plan.slots * on_.devices);
    plan.parallel_threads = std::min(on_.cores, asked_.threads.value_or(on_.cores));
    plan.spreads = !serves() && plan.drivers * 2 <= plan.parallel_threads;
    const unsigned automatic_streams = serves() || plan.independent ? plan.slots : tuning::usual_streams;
    plan.streams = on_.device.is_host() ? 1 : std::min(usable, asked_.streams.value_or(automatic_streams));
    return fits;
  }

  std::size_t device_budget() const { return on_.free_bytes - on_.free_bytes / 8; }

  [[noreturn]] void refuse(const execution_plan& plan) const {
    std::size_t chunk = plan.chunk / 2;
    for (; chunk != 0; chunk /= 2) {
      execution_plan smaller = build({chunk});
      if (fit(smaller, true)) break;
    }
    const std::string needs =
        plan.pinned_bytes() > asked_.pinned_budget
            ? fmt::format("{} pinned bytes, but the schedule's memory is {}", plan.pinned_bytes(), asked_.pinned_budget)
            : fmt::format("{} bytes of device memory, but {} can be had", plan.device_bytes(), device_budget());
    throw usage_error(fmt::format("a ring of {} slots of {} items needs {}; {}", plan.slots, plan.chunk, needs,
                                  chunk != 0 ? fmt::format("a chunk of {} would fit", chunk) : "no chunk size fits"));
  }

  const graph& source_;
  const request& asked_;
  const hardware& on_;
  std::vector<stage_form> forms_;
  traffic moved_;
};

}  // namespace

execution_plan make_plan(const graph& source, const request& asked, const hardware& on) {
  if (asked.front_end != front_end::serve) {
    if (asked.mode == mode::resident) throw usage_error("resident mode answers messages: use it with serve");
    const vertex* const whole_only =
        source.find([](const stage& what) { return what.reads == reading::whole_message; });
    if (whole_only != nullptr) throw usage_error(whole_only->title() + " works on whole messages: use serve");
  }
  if (asked.mode == mode::resident) {
    execution_plan resident = plan_resident(source, asked, on);
    // The CPU answers on the caller's own thread, which no resident kernel beats. It still refuses what a GPU would.
    if (!on.device.is_host()) return resident;
  }
  if (asked.chunk != whole) require_range(asked.chunk, "the chunk size", largest_chunk);
  require_range(asked.streams, "the number of streams", most_streams);
  require_range(asked.slots, "the number of slots", most_slots);
  require_range(asked.threads, "the number of threads", most_slots);
  return chooser(source, asked, on).choose();
}

}  // namespace sluice::detail
