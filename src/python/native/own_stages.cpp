// Stages that call a `PythonStage` of _stage.py.
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <atomic>

#include "python/native/parts.hpp"
#include "python/stages/gpu_threads.hpp"
#include "python/stages/stages.hpp"
#include "sluice/flow/stage_options.hpp"
#include "sluice/flow/untyped.hpp"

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
  std::size_t records_per_item;  ///< 0 if its rate is fixed.
  bool clears_outputs;
  bool on_gpu = false;
  unsigned number = 0;

  void operator()(const detail::call& arguments) const {
    const std::size_t rows =
        records_per_item != 0 ? arguments.in.known.count * records_per_item : arguments.out.known.count;
    if (rows == 0) return;
    std::vector<std::span<std::byte>> cleared;
    for (std::size_t index = is_table.size(); clears_outputs && index < item_bytes.size(); ++index)
      cleared.emplace_back(static_cast<std::byte*>(arguments.buffers[index]), rows * item_bytes[index]);
    const auto work = [&](cuda_stream stream) {
      call_back(callback, [&] {
        return nb::make_tuple(places_of(arguments, rows), owned_by_python<void>(arguments.memory), on_gpu,
                              reinterpret_cast<std::uintptr_t>(stream));
      });
    };
    if (on_gpu) return call_on_gpu_thread(number, arguments.stream, cleared, work);
    for (const std::span<std::byte> each : cleared) std::ranges::fill(each, std::byte{});
    work(nullptr);
  }

  /// The address and the bytes of each operand, each output, the state and the count of records.
  [[nodiscard]] nb::list places_of(const detail::call& arguments, std::size_t rows) const {
    extent read = arguments.in.known;
    if (records_per_item == 0) read = {arguments.out.known.position / rate.out * rate.in, rows / rate.out * rate.in};
    const auto first = static_cast<std::ptrdiff_t>(read.position - arguments.in.known.position - history);
    nb::list places;
    const auto add = [&](const void* start, std::size_t bytes) {
      places.append(nb::make_tuple(reinterpret_cast<std::uintptr_t>(start), bytes));
    };
    for (std::size_t index = 0; index < item_bytes.size(); ++index) {
      const auto* const data = static_cast<const std::byte*>(arguments.buffers[index]);
      const auto bytes = static_cast<std::ptrdiff_t>(item_bytes[index]);
      if (index >= is_table.size()) {
        add(data, rows * bytes);
      } else if (is_table[index]) {
        add(data, bytes);
      } else {
        add(data + first * bytes, (history + read.count + ahead) * bytes);
      }
    }
    if (arguments.state_bytes != 0) add(arguments.state, arguments.state_bytes);
    if (records_per_item != 0) add(&arguments.records->count, sizeof(std::uint64_t));
    return places;
  }
};

/// Its rate has a 1 on one side.
std::vector<wire> add_python_stage(std::uint64_t callback, stage_options declared,
                                   const std::vector<std::variant<wire, parameter<std::byte[]>>>& given,
                                   const std::vector<port>& outputs, bool clears_outputs) {
  python_stage entry{.callback = callback,
                     .history = declared.history,
                     .ahead = declared.ahead,
                     .rate = declared.rate,
                     .records_per_item = declared.yield == yield::records ? declared.records_per_item : 0,
                     .clears_outputs = clears_outputs};
  std::vector<detail::operand> operands;
  for (const auto& each : given) {
    const wire* const signal = std::get_if<wire>(&each);
    operands.push_back(signal != nullptr ? detail::operand{*signal}
                                         : detail::operand{{}, constant_of(std::get<1>(each))});
    entry.is_table.push_back(signal == nullptr);
    entry.item_bytes.push_back(signal != nullptr ? detail::port_of(*signal).item_bytes()
                                                 : operands.back().table->bytes.size());
  }
  detail::digest definition;
  for (const port& each : outputs) {
    entry.item_bytes.push_back(each.item_bytes());
    definition.add(each);
  }
  static std::atomic<unsigned> stages_so_far = 0;
  entry.number = stages_so_far++;
  declared.history += declared.rate.lead;
  detail::custom_stage stage(declared, std::move(operands), entry.item_bytes, outputs, detail::reading::items);
  stage.made.outputs = outputs;
  stage.made.may_outlast_run = true;
  stage.made.launches.is_interpreted = true;
  define_without_name(stage.made, definition.add({entry.history, entry.ahead}), given.size());
  const python_stage on_host = entry;
  entry.on_gpu = true;
  return std::move(stage).finish(on_host, entry);
}

}  // namespace

void bind_own_stages(nb::module_& module) {
  nb::enum_<sluice::edge>(module, "Edge")
      .value("zero", sluice::edge::zero)
      .value("nearest", sluice::edge::nearest)
      .value("reflect", sluice::edge::reflect)
      .value("mirror", sluice::edge::mirror)
      .value("odd", sluice::edge::odd);
  nb::class_<stage_options>(module, "StageOptions")
      .def(nb::init<>())
      .def_rw("name", &stage_options::name)
      .def_rw("history", &stage_options::history)
      .def_rw("ahead", &stage_options::ahead)
      .def_rw("edge", &stage_options::edge)
      .def("set_state", [](stage_options& self,
                           const nb::bytes& first) { self.state = {span_of(first).begin(), span_of(first).end()}; })
      .def("set_rate",
           [](stage_options& self, std::uint32_t outputs, std::size_t group, leftover rest) {
             self.rate = {outputs, group, group - 1};
             if (group > 1) self.leftover = rest;
           })
      .def("give_records", [](stage_options& self, std::size_t per_item) {
        self.yield = yield::records;
        self.records_per_item = per_item;
      });
  module.def("python_stage", add_python_stage);
}

}  // namespace sluice::binding
