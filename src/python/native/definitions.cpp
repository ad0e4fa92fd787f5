// Signals and stages. The Python code knows their NumPy types and shapes, and shows each stage the layout that it
// needs.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "python/native/parts.hpp"
#include "python/native/python_stage.hpp"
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
  return {.value_bytes = value_bytes,
          .alignment = alignment,
          .type = detail::element_type_named(type).value(),
          .dims = dims(sizes)};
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

bool follows_records(const wire& signal) {
  const detail::node* at = signal.from.get();
  while (at->what->yield != yield::records && !at->operands.empty()) {
    at = std::ranges::find(at->operands, nullptr, &detail::operand::table)->signal.from.get();
  }
  return at->what->yield == yield::records;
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
      .def_prop_ro("trails", [](const wire& self) { return self.from->trails; })
      .def_prop_ro("follows_records", follows_records)
      .def("viewed", viewed);
  nb::class_<constant>(module, "Constant")
      .def("__init__",
           [](constant* self, const nb::bytes& values, bool changeable, const std::vector<std::size_t>& sizes) {
             new (self) constant(detail::shared_values(), std::make_shared<detail::constant>(detail::constant{
                                                              bytes_from(values), changeable, dims(sizes)}));
           })
      .def("values", [](const constant& self) { return bytes_of(constant_of(self)->bytes); });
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
      .def(nb::init<wire, std::size_t, std::size_t, std::optional<wire>, std::int64_t, bool>(), "keys"_a, "dense"_a,
           "capacity"_a, "times"_a.none(), "period"_a, "unsigned_times"_a);
  const nb::class_<owned_by_python<void>> memory(module, "Memory");
}

}  // namespace

void bind_definitions(nb::module_& module) {
  bind_values(module);
  module.def("input", detail::make_input);
  module.def("map", map_from);
  module.def("compile_kernel", [](const std::string& source, int capability) {
    const auto compile = [&] {
      const gil_released released;
      return compile_kernel(source, capability);
    };
    return bytes_of(compile());
  });
  module.def("python_stage",
             [](std::uint64_t callback, std::string name, const std::vector<given_operand>& operands,
                const port& output, std::size_t history, std::size_t ahead, std::uint32_t outputs_per_group,
                std::size_t group, leftover rest, const nb::bytes& state) {
               return add_python_stage(callback,
                                       {.name = std::move(name),
                                        .outputs = {output},
                                        .rate = {outputs_per_group, group, group - 1},
                                        .leftover = group > 1 ? std::optional(rest) : std::nullopt,
                                        .history = history,
                                        .ahead = ahead,
                                        .state = bytes_from(state)},
                                       operands_from(operands));
             });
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
