// Chooses what a schedule leaves open. The sizes here come from `sluice-bench` on an H100 with PCIe 5.
#include <algorithm>
#include <bit>

#include "device/host.hpp"
#include "plan/plan.hpp"
#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t KiB = 1024;
constexpr std::size_t MiB = 1024 * KiB;

// Bytes that cross the link in the busier direction, for one chunk.
constexpr std::size_t direct_chunk_bytes = 24 * MiB;  // Long copies hide the gaps between them.
constexpr std::size_t staged_chunk_bytes = 4 * MiB;   // Larger slots fall out of the host's cache.
constexpr std::size_t longest_copy_bytes = 8 * MiB;
constexpr std::size_t smallest_bulk_bytes = 768 * KiB;
constexpr std::size_t message_chunk_bytes = 384 * KiB;
constexpr std::size_t mapped_limit_bytes = 1 * MiB;
constexpr std::size_t graph_limit_bytes = 2 * MiB;

constexpr std::size_t slot_device_limit_bytes = 192 * MiB;
constexpr double largest_chunk_bytes = 0x1p52;  // So that no size of a ring can wrap.
constexpr std::size_t largest_chunk = std::size_t{1} << 40U;
// Two or four streams are at times as fast, but on some machines or runs lose a quarter of the link.
constexpr unsigned usual_streams = 8;
constexpr unsigned most_streams = 128;

template <class T>
void require_range(const std::optional<T>& given, const std::string& name, T most) {
  if (given && (*given == 0 || *given > most)) {
    throw usage_error(name + " is " + std::to_string(*given) + "; give 1 to " + std::to_string(most) +
                      ", or leave it out to have it chosen");
  }
}

class chooser {
 public:
  chooser(const graph& source, const request& asked, const hardware& on) : source_(source), asked_(asked), on_(on) {
    constexpr std::size_t sample = 1 * MiB;
    double up = 0;
    double down = 0;
    for (const edge& each : source.edges) all_bytes_ += bytes_per_input(each, sample);
    for (const int input : source.inputs) up += bytes_per_input(source.edges[input], sample);
    for (const int output : source.outputs) {
      if (source.edges[output].description.yield == yield::fixed) down += bytes_per_input(source.edges[output], sample);
    }
    link_bytes_ = std::max(up, down);
    for (const int input : source.inputs) {
      widest_input_bytes_ = std::max(widest_input_bytes_, bytes_per_input(source.edges[input], sample));
    }
    stages_bulk_ = std::ranges::count(asked.inputs, memory::pageable) != 0;
    for (std::size_t index = 0; index < asked.outputs.size(); ++index) {
      const edge& output = source.edges[source.outputs[index]];
      stages_bulk_ |= asked.outputs[index] == memory::pageable && output.description.yield == yield::fixed &&
                      bytes_per_input(output, sample) > up / 16;
    }
  }

  plan choose() const {
    const std::size_t wanted = asked_.chunk ? *asked_.chunk : automatic_chunk();
    std::size_t chunk = std::min<std::size_t>(wanted, std::max<std::uint64_t>(asked_.items.value_or(wanted), 1));
    if (chunk > largest_chunk || static_cast<double>(chunk) * all_bytes_ > largest_chunk_bytes) {
      throw usage_error("a chunk of " + std::to_string(chunk) +
                        " items is too large for any memory; give a smaller one. `whole` needs a known length");
    }
    for (;; chunk /= 2) {
      plan made = build(chunk);
      if (fit(made, asked_.chunk || chunk < 1024)) return made;
      if (asked_.chunk || chunk == 1) refuse(made);
    }
  }

 private:
  double bytes_per_input(const edge& signal, std::size_t sample) const {
    return static_cast<double>(source_.clocks.capacity(signal.clock, sample)) *
           static_cast<double>(signal.description.item_bytes()) / static_cast<double>(sample);
  }

  bool on_cpu() const { return on_.device.kind == device_kind::cpu; }
  bool has_host_stage() const {
    return std::ranges::any_of(source_.vertices,
                               [](const vertex& at) { return at.what->runs_on != processor::device; });
  }

  bool reads_inputs_once() const {
    return std::ranges::all_of(source_.inputs, [&](int input) {
      const std::vector<int>& readers = source_.edges[input].readers;
      return readers.size() == 1 && (source_.vertices[readers[0]].what->reads == reading::each_value ||
                                     source_.vertices[readers[0]].what->reads == reading::whole_message);
    });
  }

  /// Slots that stay in the cache spare the host's memory two of its three passes. Only a lone mapped kernel turns
  /// such small chunks round fast enough, and only if its loads are wide and it has few of them in flight.
  bool stages_through_cache() const {
    const auto is_wide = [](const edge& each) {
      return each.description.item_bytes() >= 4 * each.description.shape.width();
    };
    const bool one_light_map = source_.vertices.size() == 1 && source_.vertices[0].what->reads == reading::each_value;
    return one_light_map && stages_bulk_ && asked_.only_arrays && on_.devices == 1 &&
           (asked_.mode == mode::automatic || asked_.mode == mode::mapped) && reads_inputs_once() &&
           std::ranges::all_of(source_.edges, is_wide);
  }
  bool stays_in_cache() const { return on_cpu() || stages_through_cache(); }

  static std::size_t items_in(std::size_t bytes, double bytes_per_item) {
    return std::bit_floor(
        std::max<std::size_t>(1, static_cast<std::size_t>(static_cast<double>(bytes) / bytes_per_item)));
  }

  std::size_t automatic_chunk() const {
    // History is copied for every chunk, so a chunk should be several times as long.
    std::size_t reach = on_.devices > 1 ? source_.warm_up : 0;
    for (const edge& each : source_.edges) reach = std::max(reach, each.history);
    const std::size_t least = std::bit_ceil(4 * reach);
    if (asked_.usage == usage::service) return items_in(message_chunk_bytes, link_bytes_);
    if (stays_in_cache()) return std::max(least, items_in(core_cache_bytes, all_bytes_));
    std::size_t chunk = items_in(stages_bulk_ ? staged_chunk_bytes : direct_chunk_bytes, link_bytes_);
    chunk = std::min(chunk, items_in(longest_copy_bytes, widest_input_bytes_));
    chunk = std::min(chunk, items_in(slot_device_limit_bytes, std::min(all_bytes_, 16 * link_bytes_)));
    if (asked_.items) {  // Short inputs still need enough chunks to overlap.
      const std::size_t share = std::bit_floor(*asked_.items / (std::size_t{16} * on_.devices));
      chunk = std::min(chunk, std::max(share, items_in(smallest_bulk_bytes, link_bytes_)));
    }
    return std::max(least, chunk);
  }

  std::pair<mode, std::string> choose_mode(std::size_t chunk) const {
    if (on_cpu()) return {mode::streams, "the CPU runs each chunk on one thread, where its data lies"};
    if (asked_.mode != mode::automatic) return {asked_.mode, "as asked"};
    const auto bytes = static_cast<std::size_t>(link_bytes_ * static_cast<double>(chunk));
    const auto capturable = std::ranges::count_if(
        source_.vertices, [](const vertex& at) { return at.what->launches.capturable && at.what->state.empty(); });
    if (capturable > 3 && bytes <= graph_limit_bytes && asked_.usage != usage::service &&
        asked_.usage != usage::enqueue) {
      return {mode::graph, "one replay costs less than " + std::to_string(capturable) + " launches on a small chunk"};
    }
    const bool read_once = reads_inputs_once();
    if (read_once && bytes <= mapped_limit_bytes) {
      return {mode::mapped, "the chunk is small and each input is read once, so copies would only add delay"};
    }
    return {mode::streams, read_once ? "large chunks cross fastest on the copy engines"
                                     : "an input is read more than once, which is cheaper in device memory"};
  }

  plan build(std::size_t chunk) const {
    plan made{.source = &source_, .asked = asked_, .chunk = chunk, .independent = on_.devices > 1};
    made.lead_in = made.independent ? source_.warm_up : 0;
    const auto [how, why] = choose_mode(chunk);
    made.mode = how;
    made.reasons.push_back("mode " + std::string(to_string(how)) + ": " + why);
    made.reasons.push_back(asked_.chunk       ? "chunk: as asked"
                           : stays_in_cache() ? "chunk: sized so that its buffers stay in a core's cache"
                           : stages_bulk_     ? "chunk: sized for staging through pinned slots"
                                              : "chunk: sized for long copies straight from the arrays");
    lower(made, on_);
    arrange(made, on_);
    choose_ring(made);
    return made;
  }

  unsigned automatic_threads(const plan& made) const {
    const unsigned waiting = 4 * on_.devices;  // Threads that mostly sleep while the device works.
    if (asked_.usage == usage::service) return 1;
    if (on_cpu()) return on_.cores;
    if (has_host_stage()) return std::max(on_.cores, waiting);
    if (asked_.usage == usage::live) return waiting;
    if (stages_bulk_) return std::max(std::min(on_.cores, 16 * on_.devices), waiting);
    return made.needs_host() ? waiting : 1;
  }

  void choose_ring(plan& made) const {
    const auto chunks = static_cast<unsigned>(
        asked_.items ? std::clamp<std::uint64_t>((*asked_.items + made.chunk - 1) / made.chunk, 1, most_slots)
                     : most_slots);
    made.threads = std::min(chunks, asked_.threads.value_or(automatic_threads(made)));
    const unsigned each = (made.threads + on_.devices - 1) / on_.devices;
    const unsigned slots = asked_.usage == usage::service ? 32
                           : asked_.usage == usage::live
                               ? std::max(each + 2, 8U)
                               : std::max(2 * each, on_cpu() || made.independent ? 4U : usual_streams);
    // A multiple of the streams, or two chunks in a row would share one.
    const unsigned streams = asked_.streams.value_or(1);
    made.slots = std::min(chunks, asked_.slots.value_or((slots + streams - 1) / streams * streams));
    if (asked_.usage == usage::live) ++made.slots;  // The spare, for gaps and summaries.
  }

  /// Drops slots that were not asked for until the plan fits. Only as a last resort does it give up overlap.
  bool fit(plan& made, bool last_resort) const {
    const auto fits = [&] {
      return made.pinned_bytes() <= asked_.pinned_budget && made.device_bytes() <= device_budget();
    };
    const unsigned spare = asked_.usage == usage::live ? 1 : 0;
    const unsigned fewest = asked_.slots ? made.slots : std::min(made.slots, (last_resort ? 1 : 6) + spare);
    const unsigned wanted = made.slots;
    while (made.slots > fewest && !fits()) --made.slots;
    if (made.slots < wanted) made.reasons.push_back("slots: " + std::to_string(wanted) + " would not fit in memory");
    made.threads = std::min(made.threads, made.slots * on_.devices);
    const unsigned automatic_streams = asked_.usage == usage::service || made.independent ? made.slots : usual_streams;
    made.streams = on_cpu() ? 1 : std::min(made.slots - spare, asked_.streams.value_or(automatic_streams));
    return fits();
  }

  std::size_t device_budget() const { return on_.free_bytes - on_.free_bytes / 8; }

  [[noreturn]] void refuse(const plan& made) const {
    std::size_t chunk = made.chunk / 2;
    for (; chunk != 0; chunk /= 2) {
      plan smaller = build(chunk);
      if (fit(smaller, true)) break;
    }
    const bool pinned = made.pinned_bytes() > asked_.pinned_budget;
    throw usage_error("a ring of " + std::to_string(made.slots) + " slots of " + std::to_string(made.chunk) +
                      " items needs " + std::to_string(pinned ? made.pinned_bytes() : made.device_bytes()) +
                      (pinned ? " pinned bytes, but the schedule's memory is " + std::to_string(asked_.pinned_budget)
                              : " bytes of device memory, but " + std::to_string(device_budget()) + " can be had") +
                      (chunk != 0 ? "; a chunk of " + std::to_string(chunk) + " would fit" : "; no chunk size fits"));
  }

  const graph& source_;
  const request& asked_;
  const hardware& on_;
  double link_bytes_ = 0;  // For each input item.
  double all_bytes_ = 0;
  double widest_input_bytes_ = 0;
  bool stages_bulk_ = false;
};

}  // namespace

bool plan::needs_host() const {
  return independent || asked.ranged || extents != none || std::ranges::count(asked.inputs, memory::pageable) != 0 ||
         std::ranges::count(asked.outputs, memory::pageable) != 0 ||
         std::ranges::any_of(
             operations, [](const operation& each) { return each.what == operation::kind::host || each.fault_word; }) ||
         std::ranges::any_of(steps, [](const step& each) { return !each.host_waits.empty(); });
}

plan make_plan(const graph& source, const request& asked, const hardware& on) {
  if (asked.chunk != whole) require_range(asked.chunk, "the chunk size", largest_chunk);
  require_range(asked.streams, "the number of streams", most_streams);
  require_range(asked.slots, "the number of slots", most_slots);
  require_range(asked.threads, "the number of threads", most_slots);
  return chooser(source, asked, on).choose();
}

}  // namespace sluice::detail
