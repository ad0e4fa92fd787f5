// Signals and stages. The Python code knows their NumPy types and shapes, and shows each stage the layout that it
// needs.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "python/native/parts.hpp"
#include "python/stages/map.hpp"
#include "python/stages/stages.hpp"
#include "sluice/flow/signal.hpp"

namespace sluice::binding {
namespace {

using namespace nb::literals;
using constant = parameter<std::byte[]>;  // A table too.
using given_operand = std::variant<wire, constant>;

port port_from(const std::string& type, std::size_t value_bytes, std::size_t alignment,
               const std::vector<std::size_t>& sizes) {
  port made{.value_bytes = value_bytes, .alignment = alignment, .dims = dims(sizes)};
  made.shape = detail::shape_of(made.dims);
  for (int each = 0; each <= static_cast<int>(element_type::cf64); ++each) {
    if (to_string(static_cast<element_type>(each)) == type) made.type = static_cast<element_type>(each);
  }
  return made;
}

std::vector<std::byte> bytes_from(const nb::bytes& given) {
  const auto* const first = static_cast<const std::byte*>(given.data());
  return {first, first + given.size()};
}

std::vector<detail::operand> operands_from(const std::vector<given_operand>& given) {
  std::vector<detail::operand> operands;
  for (const given_operand& each : given) {
    const auto* const signal = std::get_if<wire>(&each);
    operands.push_back(signal != nullptr ? detail::operand{*signal}
                                         : detail::operand{{}, constant_of(std::get<constant>(each))});
  }
  return operands;
}

/// The same bytes in another layout.
wire viewed(const wire& from, port layout) {
  const port& before = detail::port_of(from);
  if (layout.item_bytes() != before.item_bytes()) throw usage_error("a view must have the same bytes in each item");
  if (layout.name.empty()) layout.name = before.name;
  return {from.from, from.output, std::make_shared<const port>(std::move(layout))};
}

wire map_from(std::string name, std::string formula, const std::vector<given_operand>& operands,
              const std::vector<std::tuple<std::string, std::string, std::size_t, std::vector<std::uint64_t>>>& code,
              const std::vector<std::tuple<std::size_t, std::size_t>>& stores, const port& result, std::string source,
              unsigned thread_values) {
  map_program program{.operands = operands_from(operands), .result = result};
  for (const auto& [operation, type, bytes, arguments] : code) {
    program.instructions.push_back({operation, type, bytes, arguments});
  }
  for (const auto& [instruction, offset] : stores) program.stores.push_back({instruction, offset});
  return add_map(std::move(name), std::move(formula), program, {std::move(source), thread_values});
}

/// What a Python stage sees of a call. Groups of items reach it whole, wherever the chunks end.
struct python_stage {
  std::uint64_t callback;
  std::vector<std::size_t> item_bytes;  ///< For each buffer.
  std::vector<bool> is_table;           ///< For each operand.
  std::size_t history;
  std::size_t ahead;
  sluice::rate rate;
  bool on_gpu = false;

  void operator()(const detail::call& arguments) const {
    const extent out = arguments.out.known;
    if (out.count == 0) return;
    const auto first = static_cast<std::ptrdiff_t>(out.position / rate.out * rate.in - arguments.in.known.position);
    const std::size_t items = history + out.count / rate.out * rate.in + ahead;
    call_back(callback, [&] {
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
      return nb::make_tuple(places, owned_by_python<void>(arguments.memory), on_gpu,
                            reinterpret_cast<std::uintptr_t>(arguments.stream));
    });
  }
};

/// One of `outputs_per_group` and `group` is 1.
wire add_python_stage(std::uint64_t callback, std::string name, const std::vector<given_operand>& given,
                      const port& output, std::size_t history, std::size_t ahead, std::uint32_t outputs_per_group,
                      std::size_t group, leftover rest, const nb::bytes& state) {
  std::vector<detail::operand> operands = operands_from(given);
  python_stage entry{
      .callback = callback, .history = history, .ahead = ahead, .rate = {outputs_per_group, group, group - 1}};
  for (const detail::operand& each : operands) {
    entry.is_table.push_back(each.table != nullptr);
    entry.item_bytes.push_back(each.table ? each.table->bytes.size() : detail::port_of(each.signal).item_bytes());
  }
  entry.item_bytes.push_back(output.item_bytes());
  detail::stage made{.name = std::move(name),
                     .outputs = {output},
                     .cpu = entry,
                     .rate = entry.rate,
                     .leftover = group > 1 ? std::optional(rest) : std::nullopt,
                     .history = history + group - 1,
                     .ahead = ahead,
                     .state = bytes_from(state)};
  entry.on_gpu = true;
  made.cuda = entry;
  return detail::connect(std::move(made), std::move(operands));
}

void bind_values(nb::module_& module) {
  nb::class_<port>(module, "Port")
      .def("__init__",
           [](port* self, const std::string& type, std::size_t value_bytes, std::size_t alignment,
              const std::vector<std::size_t>& sizes) {
             new (self) port(port_from(type, value_bytes, alignment, sizes));
           })
      .def_rw("name", &port::name)
      .def_ro("value_bytes", &port::value_bytes)
      .def_prop_ro("type", [](const port& self) { return std::string(to_string(self.type)); })
      .def_prop_ro("dims", [](const port& self) { return std::vector(self.dims.begin(), self.dims.end()); })
      .def_prop_ro("is_summary", [](const port& self) { return self.yield == yield::summary; })
      .def_prop_ro("is_records", [](const port& self) { return self.yield == yield::records; });
  nb::class_<wire>(module, "Wire")
      .def_prop_ro("port", [](const wire& self) { return detail::port_of(self); })
      .def("viewed", viewed);
  nb::class_<constant>(module, "Constant")
      .def("__init__",
           [](constant* self, const nb::bytes& values, bool changeable, const std::vector<std::size_t>& sizes) {
             new (self) constant(detail::shared_values(), std::make_shared<detail::constant>(detail::constant{
                                                              bytes_from(values), changeable, dims(sizes)}));
           });
  nb::enum_<leftover>(module, "Leftover")
      .value("drop", leftover::drop)
      .value("pad", leftover::pad)
      .value("shorten", leftover::shorten);
  using kind = reducer_choice::kind;
  nb::enum_<kind>(module, "ReducerKind")
      .value("sum", kind::sum)
      .value("mean", kind::mean)
      .value("maximum", kind::maximum)
      .value("argmax", kind::argmax)
      .value("one_pole", kind::one_pole);
  nb::class_<reducer_choice>(module, "Reducer").def(nb::init<kind, double, double>());
  nb::class_<key_choice>(module, "Keys")
      .def(nb::init<wire, std::size_t, std::size_t, std::optional<wire>, std::int64_t>(), "keys"_a, "dense"_a,
           "capacity"_a, "times"_a.none(), "period"_a);
  const nb::class_<owned_by_python<void>> memory(module, "Memory");
}

}  // namespace

void bind_definitions(nb::module_& module) {
  bind_values(module);
  module.def("input", detail::make_input);
  module.def("map", map_from);
  module.def(
      "compile_kernel",
      [](const std::string& source, int capability) { return compile_kernel(source, capability).size(); },
      nb::call_guard<gil_released>());
  module.def("python_stage", add_python_stage);
  module.def("frames", add_frames);
  module.def("decimate", add_decimate);
  module.def("transpose", add_transpose);
  module.def("slice", add_slice);
  module.def("unframe", add_unframe);
  module.def("select", add_selection);
  module.def("fir",
             [](const std::string& name, const wire& values, const constant& taps, bool complex_taps, std::size_t up,
                std::size_t down) { return add_fir(name, values, constant_of(taps), complex_taps, up, down); });
  module.def("fft", add_fft);
  module.def("inverse_fft", add_inverse_fft, "bins"_a, "real_length"_a.none());
  module.def("channelize", [](const wire& values, const constant& taps, std::size_t bins) {
    return add_channelize(values, constant_of(taps), bins);
  });
  module.def("reduce", add_reduce);
  module.def("reduce_every", add_reduce_every);
  module.def("reduce_axis", add_reduce_axis);
  module.def("scan", add_scan);
  module.def("histogram", add_histogram);
  module.def("reduce_by_key", add_reduce_by_key);
  module.def("scan_by_key", add_scan_by_key);
  module.def("runs", [](const wire& flagged_values, bool is_floating, const reducer_choice& reducer) {
    return add_runs(flagged_values, is_floating ? element_type::f64 : element_type::i64, reducer);
  });
}

}  // namespace sluice::binding
