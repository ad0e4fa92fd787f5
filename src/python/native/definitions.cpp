// Signals and stages. The Python code knows their NumPy types and shapes, and shows each stage the layout that it
// needs.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "jit/kernels.hpp"
#include "jit/stages.hpp"
#include "python/native/parts.hpp"
#include "python/stages/stages.hpp"
#include "sluice/detail/row_links.hpp"
#include "sluice/flow/absent.hpp"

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

detail::operand operand_from(const given_operand& given) {
  const auto* const signal = std::get_if<wire>(&given);
  return signal != nullptr ? detail::operand{*signal} : detail::operand{{}, constant_of(std::get<constant>(given))};
}

/// The same bytes in another layout.
wire viewed(const wire& from, port layout) {
  const port& before = detail::port_of(from);
  if (layout.item_bytes() != before.item_bytes()) throw usage_error("a view must have the same bytes in each item");
  if (layout.name.empty()) layout.name = before.name;
  return {from.from, from.output, std::make_shared<const port>(std::move(layout))};
}

using sizes_list = std::vector<std::size_t>;

void make_expression(
    jit::input* self, std::string name,
    const std::vector<std::tuple<given_operand, std::size_t, sizes_list, sizes_list, std::size_t>>& given,
    const std::vector<std::tuple<std::string, std::string, std::string, sizes_list>>& code,
    const std::vector<std::tuple<std::size_t, std::size_t>>& results, const sizes_list& sizes, const port& seen) {
  std::vector<jit::viewed_operand> operands;
  for (const auto& [whole, alignment, shape, steps, offset] : given) {
    detail::strided_view view{dims(shape)};
    std::ranges::copy(steps, view.steps);
    view.offset = offset;
    operands.push_back({operand_from(whole), alignment, view});
  }
  std::vector<jit::instruction> instructions(code.size());
  std::ranges::transform(code, instructions.begin(),
                         [](const auto& each) { return std::make_from_tuple<jit::instruction>(each); });
  std::vector<jit::store> stores(results.size());
  std::ranges::transform(results, stores.begin(),
                         [](const auto& each) { return std::make_from_tuple<jit::store>(each); });
  new (self) jit::input(std::move(name), operands, std::move(instructions), std::move(stores), dims(sizes), seen);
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
      .def_prop_ro("follows_transform",
                   [](const wire& self) { return self.from->what->link && self.from->what->link->points != 0; })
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
  nb::class_<jit::input>(module, "Input").def(nb::init<wire>()).def("__init__", make_expression);
  using kind = jit::reducer_choice::kind;
  nb::enum_<kind>(module, "ReducerKind")
      .value("sum", kind::sum)
      .value("mean", kind::mean)
      .value("min", kind::min)
      .value("max", kind::max)
      .value("argmin", kind::argmin)
      .value("argmax", kind::argmax)
      .value("one_pole", kind::one_pole)
      .value("var", kind::var)
      .value("std", kind::std)
      .value("first", kind::first)
      .value("last", kind::last)
      .value("count", kind::count);
  nb::class_<jit::reducer_choice>(module, "Reducer")
      .def(nb::init<kind, double, double, std::uint32_t>(), "kind"_a, "gain"_a, "feedback"_a, "ddof"_a = 0);
  nb::enum_<jit::values_check>(module, "ValuesCheck")
      .value("none", jit::values_check::none)
      .value("by_position", jit::values_check::by_position)
      .value("by_state", jit::values_check::by_state);
  nb::class_<detail::key_request>(module, "Keys")
      .def(nb::init<std::string, std::size_t, std::size_t, std::int64_t, bool, std::int64_t>());
  const nb::class_<owned_by_python<void>> memory(module, "Memory");
}

}  // namespace

void bind_definitions(nb::module_& module) {
  bind_values(module);
  module.def("input", detail::make_input);
  module.def("map", jit::add_map);
  module.def("compile_kernels", [](const std::string& source, const std::vector<std::string>& kernels, int capability) {
    return bytes_of(jit::compile_kernels(source, kernels, capability));
  });
  module.def("compile_stage", [](const wire& result, int capability) {
    const auto compile = [&] {
      const gil_released released;
      return jit::compile_stage(result, capability);
    };
    return bytes_of(compile());
  });
  module.def(
      "frames",
      [](const jit::input& values, std::size_t size, std::size_t overlap, leftover rest, const constant* taper) {
        return jit::add_frames(values, size, overlap, rest, taper != nullptr ? constant_of(*taper) : nullptr);
      },
      "values"_a, "size"_a, "overlap"_a, "rest"_a, "taper"_a.none());
  module.def("decimate", jit::add_decimate);
  module.def("transpose", jit::add_transpose);
  module.def("slice", jit::add_slice);
  module.def("unframe", jit::add_unframe);
  module.def("present", [](const jit::input& values) { return detail::add_present(values); });
  module.def("fill",
             [](const wire& values, const constant& with) { return detail::add_fill(values, constant_of(with)); });
  module.def("select", jit::add_selection);
  module.def("fir",
             [](const std::string& name, const wire& values, const constant& taps, bool complex_taps, std::size_t up,
                std::size_t down) { return add_fir(name, values, constant_of(taps), complex_taps, up, down); });
  module.def("fft", add_fft);
  module.def("inverse_fft", add_inverse_fft, "bins"_a, "real_length"_a.none());
  module.def("channelize", [](const wire& values, const constant& taps, std::size_t bins) {
    return add_channelize(values, constant_of(taps), bins);
  });
  module.def("reduce", jit::add_reduce);
  module.def("reduce_every", jit::add_reduce_every);
  module.def("reduce_axis", jit::add_reduce_axis);
  module.def("scan", jit::add_scan);
  module.def("histogram", jit::add_histogram);
  module.def("keyed", jit::add_keyed, "scans"_a, "which"_a, "keys"_a, "times"_a.none(), "values"_a, "reducer"_a);
  module.def("runs", [](const jit::input& values, const std::string& type, const jit::reducer_choice& reducer) {
    return jit::add_runs(values, detail::element_type_named(type).value(), reducer);
  });
}

}  // namespace sluice::binding
