#include "python/native/python_stage.hpp"

#include <algorithm>
#include <atomic>

#include "python/native/gil.hpp"
#include "python/stages/gpu_threads.hpp"
#include "python/stages/stages.hpp"

namespace sluice::binding {
namespace {

/// What a Python stage sees of a call. Groups of items reach it whole, wherever the chunks end.
struct python_stage {
  std::uint64_t callback;
  std::vector<std::size_t> item_bytes;  ///< For each buffer.
  std::vector<bool> is_table;           ///< For each operand.
  std::size_t history;
  std::size_t ahead;
  sluice::rate rate;
  bool on_gpu = false;
  unsigned number = 0;

  void operator()(const detail::call& arguments) const {
    const std::span out(static_cast<std::byte*>(arguments.buffers.back()),
                        arguments.out.known.count * item_bytes.back());
    if (out.empty()) return;
    const auto work = [&](cuda_stream stream) {
      call_back(callback, [&] {
        return nb::make_tuple(places_of(arguments), owned_by_python<void>(arguments.memory), on_gpu,
                              reinterpret_cast<std::uintptr_t>(stream));
      });
    };
    if (on_gpu) return call_on_gpu_thread(number, arguments.stream, out, work);
    std::ranges::fill(out, std::byte{});
    work(nullptr);
  }

  /// The address and the bytes of each view.
  [[nodiscard]] nb::list places_of(const detail::call& arguments) const {
    const extent out = arguments.out.known;
    const auto first = static_cast<std::ptrdiff_t>(out.position / rate.out * rate.in - arguments.in.known.position);
    const std::size_t items = history + out.count / rate.out * rate.in + ahead;
    nb::list places;
    const auto add = [&](const void* start, std::size_t bytes) {
      places.append(nb::make_tuple(reinterpret_cast<std::uintptr_t>(start), bytes));
    };
    for (std::size_t index = 0; index < item_bytes.size(); ++index) {
      const auto* const data = static_cast<const std::byte*>(arguments.buffers[index]);
      const auto bytes = static_cast<std::ptrdiff_t>(item_bytes[index]);
      if (index >= is_table.size()) {
        add(data, out.count * bytes);
      } else if (is_table[index]) {
        add(data, bytes);
      } else {
        add(data + (first - static_cast<std::ptrdiff_t>(history)) * bytes, items * bytes);
      }
    }
    if (arguments.state_bytes != 0) add(arguments.state, arguments.state_bytes);
    return places;
  }
};

}  // namespace

detail::wire add_python_stage(std::uint64_t callback, detail::stage declared, std::vector<detail::operand> operands) {
  python_stage entry{.callback = callback, .history = declared.history, .ahead = declared.ahead, .rate = declared.rate};
  for (const detail::operand& each : operands) {
    entry.is_table.push_back(each.table != nullptr);
    entry.item_bytes.push_back(each.table ? each.table->bytes.size() : detail::port_of(each.signal).item_bytes());
  }
  entry.item_bytes.push_back(declared.outputs.front().item_bytes());
  static std::atomic<unsigned> stages_so_far = 0;
  entry.number = stages_so_far++;
  declared.history += declared.rate.lead;
  declared.may_outlast_run = true;
  declared.cpu = entry;
  entry.on_gpu = true;
  declared.cuda = entry;
  define_without_name(declared, detail::digest().add(declared.outputs.front()).add({entry.history, entry.ahead}),
                      operands.size());
  return detail::connect(std::move(declared), std::move(operands));
}

}  // namespace sluice::binding
