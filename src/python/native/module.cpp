// The module, and what it only reads: reports, explanations and the machine's GPUs.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "python/native/parts.hpp"
#include "sluice/detail/ranges.hpp"
#include "sluice/inspect/diagnosis.hpp"
#include "sluice/inspect/timeline.hpp"
#include "sluice/version.hpp"

namespace sluice::binding {
namespace {

/// The fields that a report and an explanation share.
template <class T>
nb::class_<T> with_schedule(nb::class_<T> bound) {
  return bound.def_ro("device", &T::device)
      .def_prop_ro("mode", [](const T& self) { return text_of(to_string(self.mode)); })
      .def_ro("chunk", &T::chunk)
      .def_ro("streams", &T::streams)
      .def_ro("slots", &T::slots)
      .def_ro("threads", &T::threads);
}

void bind_reports(nb::module_& module) {
  nb::class_<part>(module, "Part", "The time and bytes of one part of a run.")
      .def_prop_ro("kind",
                   [](const part& self) {
                     constexpr std::array names{"source", "staging", "upload", "stage", "download", "sink"};
                     return names.at(static_cast<std::size_t>(self.what));
                   })
      .def_ro("name", &part::name)
      .def_ro("bytes", &part::bytes)
      .def_ro("seconds", &part::seconds)
      .def_ro("busy_seconds", &part::busy_seconds)
      .def_ro("device_seconds", &part::device_seconds)
      .def_ro("issue_seconds", &part::issue_seconds);
  nb::class_<latency>(module, "Latency", "Seconds from a chunk's first item to its result.")
      .def_ro("median", &latency::median)
      .def_ro("p99", &latency::p99)
      .def_ro("worst", &latency::worst);
  with_schedule(nb::class_<report>(module, "Report", "What a run did. Printing it shows where the time went."))
      .def_prop_ro("notices", [](const report& self) { return texts_of(self.notices); })
      .def_prop_ro("warnings", [](const report& self) { return texts_of(self.warnings); })
      .def_ro("items", &report::items)
      .def_ro("input_bytes", &report::input_bytes)
      .def_ro("stored_bytes", &report::stored_bytes)
      .def_ro("chunks", &report::chunks)
      .def_ro("outputs", &report::outputs)
      .def_ro("spare_bytes", &report::spare_bytes)
      .def_ro("seconds", &report::seconds)
      .def_ro("dropped", &report::dropped)
      .def_ro("latency", &report::latency)
      .def_ro("parts", &report::parts)
      .def_prop_ro("gaps",
                   [](const report& self) {
                     nb::list gaps;
                     for (const extent& each : self.gaps) gaps.append(nb::make_tuple(each.position, each.count));
                     return gaps;
                   })
      .def("to_json", [](const report& self) { return inspect::to_json(self); })
      .def("to_perfetto", inspect::to_perfetto)
      .def("__getstate__", [](const report& self) { return bytes_of(detail::encode_report(self)); })
      .def("__setstate__",
           [](report* self, const nb::bytes& stored) { new (self) report(detail::decode_report(span_of(stored))); })
      .def("__repr__", [](const report& self) { return text_of(inspect::to_text(self)); });
  with_schedule(nb::class_<explanation>(module, "Explanation", "What a run would do. Printing it gives the reasons."))
      .def_ro("pinned_bytes", &explanation::pinned_bytes)
      .def_ro("device_bytes", &explanation::device_bytes)
      .def_ro("text", &explanation::text)
      .def_ro("dot", &explanation::dot)
      .def("__repr__", [](const explanation& self) { return text_of(self.text); });
}

std::vector<std::string> usable_gpus() {
  std::vector<std::string> names;
  for (const gpu_info& each : list_gpus().gpus) {
    if (each.problem.empty()) names.push_back("cuda:" + std::to_string(each.index));
  }
  return names;
}

}  // namespace
}  // namespace sluice::binding

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace sluice::binding;
  nb::set_leak_warnings(false);  // A daemon thread keeps its objects until the process ends.
  module.attr("version") = sluice::version();
  module.attr("has_cuda") = SLUICE_HAS_CUDA != 0;
  module.def("gpus", usable_gpus, nb::call_guard<gil_released>());
  bind_threads(module);
  bind_cuda_libraries(module);
  bind_definitions(module);
  bind_recursive(module);
  bind_moving(module);
  bind_items(module);
  bind_ranks(module);
  bind_own_stages(module);
  bind_arrays(module);
  bind_files(module);
  bind_streams(module);
  bind_reports(module);
  bind_runs(module);
}
