// Pipelines and their runs.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <forward_list>

#include "python/native/arrays.hpp"
#include "python/native/parts.hpp"
#include "python/stages/gpu_threads.hpp"
#include "python/stages/imported.hpp"
#include "sluice/detail/ranges.hpp"
#include "sluice/flow/check.hpp"
#include "sluice/flow/untyped.hpp"
#include "sluice/python/bind.hpp"

namespace sluice::binding {
namespace {

using namespace nb::literals;
using constant = parameter<std::byte[]>;
using pipeline_handle = owned_by_python<const any_pipeline>;
using detail::wire;

cuda_stream stream_from(std::uintptr_t handle) {
  return reinterpret_cast<cuda_stream>(handle);  // NOLINT(performance-no-int-to-ptr)
}

std::chrono::nanoseconds duration_from(double seconds) {
  constexpr double longest = 1e9;
  return std::chrono::nanoseconds(static_cast<std::int64_t>(std::min(seconds, longest) * 1e9));
}

/// What a schedule has for one run alone. Callbacks are numbers, or 0.
struct run_options {
  std::vector<std::stop_source> stops;
  std::uint64_t progress = 0;
  std::uint64_t on_checkpoint = 0;
  std::optional<std::uintptr_t> after;
  std::optional<nb::bytes> resume;
};

/// A run's schedule, which stops when any of its reasons does. It is made with the GIL.
class run_schedule {
 public:
  run_schedule(schedule settled, const run_options* more) : how_(std::move(settled)) {
    how_.stop = exit_token();
    if (more == nullptr) return;
    const request_stop all{std::stop_source()};
    links_.emplace_front(std::exchange(how_.stop, all.target.get_token()), all);
    for (const std::stop_source& each : more->stops) links_.emplace_front(each.get_token(), all);
    if (more->after) how_.after = stream_from(*more->after);
    if (more->resume) how_.resume = span_of(*more->resume);
    if (const std::uint64_t callback = more->progress) {
      how_.progress = [callback](std::uint64_t items) { call_back(callback, [&] { return nb::make_tuple(items); }); };
    }
    if (const std::uint64_t callback = more->on_checkpoint) {
      how_.on_checkpoint = [callback](std::span<const std::byte> bytes) {
        call_back(callback, [&] { return nb::make_tuple(bytes_of(bytes)); });
      };
    }
  }

  operator const schedule&() const { return how_; }

 private:
  struct request_stop {
    std::stop_source target;
    void operator()() noexcept { target.request_stop(); }
  };

  schedule how_;
  std::forward_list<std::stop_callback<request_stop>> links_;
};

struct live_state {
  run_schedule how;
  any_live run;
};

using live_handle = owned_by_python<live_state>;

/// Calls `body(arguments, schedule)` without the GIL.
template <class Body>
auto with_run(nb::handle inputs, nb::handle outputs, const schedule& settled, const run_options* more,
              const Body& body) {
  const borrowed_arguments given(inputs, outputs);
  run_schedule prepared(settled, more);
  const gil_released released;
  const run_schedule how = std::move(prepared);
  return body(given, how);
}

report run(const pipeline_handle& self, nb::handle inputs, nb::handle outputs, const schedule& settled,
           const run_options* more) {
  return with_run(inputs, outputs, settled, more, [&](const borrowed_arguments& given, const schedule& how) {
    return self->run(given.inputs, given.outputs, how);
  });
}

/// Results are copied, so that the callback may keep them. Their positions follow them.
live_handle start(const pipeline_handle& self, std::uint64_t callback, const schedule& settled,
                  const run_options* more) {
  const auto deliver = [callback](std::span<const any_chunk> results) {
    std::vector<std::vector<std::byte>> copies;
    for (const any_chunk& each : results) copies.emplace_back(each.data, each.data + each.bytes);
    call_back(callback, [&] {
      nb::list arrays;
      for (std::vector<std::byte>& each : copies) arrays.append(array_of(std::move(each)));
      for (const any_chunk& each : results) arrays.append(each.position);
      return nb::tuple(arrays);
    });
  };
  run_schedule how(settled, more);
  const gil_released released;
  any_live started = self->start(deliver, how);
  return live_handle(std::make_shared<live_state>(live_state{std::move(how), std::move(started)}));
}

/// Floating-point outputs are compared within the tolerance, and any others byte by byte.
std::string check(const pipeline_handle& self, nb::handle inputs, std::uint64_t seed, double tolerance,
                  const std::optional<std::string>& device_name) {
  const borrowed_arguments given(inputs);
  const gil_released released;
  std::vector<detail::comparison> comparisons;
  for (const port& each : self->outputs()) {
    comparisons.push_back(each.type == element_type::f32   ? detail::first_difference<float>
                          : each.type == element_type::f64 ? detail::first_difference<double>
                                                           : detail::first_difference<std::uint8_t>);
  }
  check_options options{.schedules = 1, .seed = seed, .tolerance = tolerance};
  if (device_name) options.device = device::parse(*device_name);
  return detail::check_schedules(*self.get(), given.inputs, comparisons, options).problem;
}

pipeline_handle pipeline_from(const std::vector<wire>& inputs, const std::vector<wire>& outputs) {
  return pipeline_handle(std::make_shared<any_pipeline>(std::vector<any_signal>(inputs.begin(), inputs.end()),
                                                        std::vector<any_signal>(outputs.begin(), outputs.end())));
}

pipeline_handle import_pipeline(const nb::capsule& from) {
  const auto& given = *static_cast<const python::detail::exported*>(from.data(python::detail::exported::capsule_name));
  std::vector<wire> inputs;
  for (port& each : given.pipeline.inputs()) inputs.push_back(detail::make_input(std::move(each)));
  return pipeline_from(inputs, instantiate_imported(given.pipeline, inputs, given.take_launch_error));
}

/// Calls `body(run)` without the GIL. The copy keeps the run while another thread closes it.
template <class Body>
auto with_live(const live_handle& self, const Body& body) {
  const live_handle kept = self;  // NOLINT(performance-unnecessary-copy-initialization)
  if (kept.get() == nullptr) {
    end_thread_at_exit();  // The exit closes runs that daemon threads still use.
    throw usage_error("the run has ended");
  }
  const gil_released released;
  return body(kept->run);
}

void bind_live(nb::module_& module) {
  nb::class_<live_handle>(module, "Live")
      .def(
          "push",
          [](const live_handle& self, nb::handle pieces, std::optional<std::uintptr_t> stream) {
            const borrowed_arguments given(pieces);
            return with_live(self, [&](any_live& live) {
              return stream ? live.push(stream_from(*stream), given.inputs) : live.push(given.inputs);
            });
          },
          "pieces"_a, "stream"_a.none())
      .def("has_room",
           [](const live_handle& self, std::uint64_t items) {
             const report now = with_live(self, std::mem_fn(&any_live::report));
             constexpr unsigned slots_for_gaps = 1;
             return now.ring_depth + slots_for_gaps + (items + now.chunk - 1) / now.chunk <= now.slots;
           })
      .def("skip", [](const live_handle& self,
                      std::uint64_t items) { with_live(self, [&](any_live& live) { live.skip(items); }); })
      .def("set",
           [](const live_handle& self, const constant& which, const nb::bytes& value) {
             return with_live(self, [&, bytes = span_of(value)](any_live& live) { return live.set(which, bytes); });
           })
      .def("checkpoint",
           [](const live_handle& self) { return bytes_of(with_live(self, std::mem_fn(&any_live::checkpoint))); })
      .def("suspend",
           [](const live_handle& self) { return bytes_of(with_live(self, std::mem_fn(&any_live::suspend))); })
      .def("flush", [](const live_handle& self) { with_live(self, std::mem_fn(&any_live::flush)); })
      .def("snapshot", [](const live_handle& self) { with_live(self, std::mem_fn(&any_live::snapshot)); })
      .def("finish", [](const live_handle& self) { return with_live(self, std::mem_fn(&any_live::finish)); })
      .def("report", [](const live_handle& self) { return with_live(self, std::mem_fn(&any_live::report)); })
      .def("close", &live_handle::reset);
}

void bind_schedule(nb::module_& module) {
  nb::enum_<overload>(module, "Overload")
      .value("block", overload::block)
      .value("drop", overload::drop)
      .value("fail", overload::fail);
  nb::enum_<observe>(module, "Observe")
      .value("counters", observe::counters)
      .value("timing", observe::timing)
      .value("trace", observe::trace);
  nb::class_<schedule> settings(module, "Schedule");
  settings.def(nb::init<>())
      .def("set_device", [](schedule& self, const std::string& name) { self.device = device::parse(name); })
      .def(
          "take_gpu_of_place",
          [](schedule& self, int place) {
            const int gpu = detail::gpu_of_place(place);
            self.device = self.device.kind() == device_kind::cuda ? device::cuda(gpu) : device::automatic(gpu);
          },
          nb::call_guard<gil_released>())
      .def("set_mode", [](schedule& self, const std::string& name) { self.mode = parse_mode(name); })
      .def_rw("chunk", &schedule::chunk)
      .def_rw("streams", &schedule::streams)
      .def_rw("slots", &schedule::slots)
      .def_rw("threads", &schedule::threads)
      .def_rw("memory", &schedule::memory)
      .def_rw("overload", &schedule::overload)
      .def_rw("observe", &schedule::observe);
  for (const auto& [name, field] : {std::pair{"max_delay", &schedule::max_delay},
                                    {"timeout", &schedule::timeout},
                                    {"spin", &schedule::spin},
                                    {"checkpoint_every", &schedule::checkpoint_every}}) {
    settings.def_prop_rw(
        name, [at = field](const schedule& self) { return std::chrono::duration<double>(self.*at).count(); },
        [at = field](schedule& self, double seconds) { self.*at = duration_from(seconds); });
  }
  nb::class_<run_options>(module, "RunOptions")
      .def(nb::init<std::vector<std::stop_source>, std::uint64_t, std::uint64_t, std::optional<std::uintptr_t>,
                    std::optional<nb::bytes>>(),
           "stops"_a, "progress"_a, "on_checkpoint"_a, "after"_a.none(), "resume"_a.none());
}

/// Calls `body(state)` without the GIL.
template <class Body>
auto with_definition(const pipeline_handle& self, const Body& body) {
  const gil_released released;
  return body(*definition_of(*self.get()));
}

void bind_checkpoints(nb::module_& module, nb::class_<pipeline_handle>& pipelines) {
  pipelines
      .def("fingerprint", [](const pipeline_handle& self) { return with_definition(self, detail::fingerprint_of); })
      .def("replace_fingerprint",
           [](const pipeline_handle& self, std::uint64_t value, std::uint8_t lowering) {
             with_definition(self, [&](detail::pipeline_state& defined) {
               detail::replace_fingerprint(defined, value);
               detail::set_lowering(defined, static_cast<detail::lowering>(lowering));
             });
           })
      .def("accept_changes",
           [](const pipeline_handle& self, const nb::bytes& checkpoint) {
             return bytes_of(with_definition(
                 self, [&, bytes = span_of(checkpoint)](auto&) { return self->accept_changes(bytes); }));
           })
      .def("without_conversions",
           [](const pipeline_handle& self, const pipeline_handle& made_by, const nb::bytes& checkpoint) {
             return bytes_of(with_definition(self, [&, bytes = span_of(checkpoint)](detail::pipeline_state& defined) {
               return detail::without_conversions(defined, *definition_of(*made_by.get()), bytes);
             }));
           });
  module.def("inspect_checkpoint", [](const nb::bytes& bytes) {
    const checkpoint_info found = inspect_checkpoint(span_of(bytes));
    return nb::make_tuple(found.position, found.outputs);
  });
  module.def("origin_of_checkpoint", [](const nb::bytes& bytes) {
    const auto [version, fingerprint, lowering] = detail::origin_of_checkpoint(span_of(bytes));
    return nb::make_tuple(version, fingerprint, static_cast<int>(lowering));
  });
}

void bind_ranges(nb::module_& module) {
  using range = std::pair<std::uint64_t, std::uint64_t>;  // The first item, and the one after the last.
  module.def("items_to_split", [](const pipeline_handle& what, nb::handle inputs, nb::handle outputs) {
    return with_run(inputs, outputs, {}, nullptr, [&](const borrowed_arguments& given, const schedule&) {
      return detail::items_to_split(*what.get(), given.inputs, given.outputs);
    });
  });
  module.def("items_before_range", [](const pipeline_handle& what) { return detail::items_before_range(*what.get()); });
  module.def("split", [](const pipeline_handle& what, std::uint64_t items, unsigned count) {
    std::vector<range> ranges;
    for (const extent each : what->split(items, count)) ranges.emplace_back(each.position, each.end());
    return ranges;
  });
  module.def("run_range", [](const pipeline_handle& what, range own, nb::handle inputs, nb::handle outputs,
                             const schedule& settled, const run_options& more) {
    partial made = with_run(inputs, outputs, settled, &more, [&](const borrowed_arguments& given, const schedule& how) {
      return what->run_range({own.first, own.second - own.first}, given.inputs, given.outputs, how);
    });
    return nb::make_tuple(std::move(made.report), bytes_of(made.bytes));
  });
  module.def("join_ranges", [](const pipeline_handle& what, const std::vector<std::pair<report, nb::bytes>>& results,
                               double seconds, nb::handle outputs, const schedule& settled, const run_options& more) {
    std::vector<partial> ranges;
    ranges.reserve(results.size());
    for (const auto& [done, bytes] : results) ranges.push_back({done, {span_of(bytes).begin(), span_of(bytes).end()}});
    return with_run(nb::tuple(), outputs, settled, &more, [&](const borrowed_arguments& given, const schedule& how) {
      return detail::join_ranges(*what.get(), std::move(ranges), given.outputs, how, seconds);
    });
  });
}

}  // namespace

void bind_runs(nb::module_& module) {
  bind_schedule(module);
  bind_live(module);
  const nb::call_guard<gil_released> unlocked;
  nb::class_<pipeline_handle> pipelines(module, "Pipeline");
  pipelines.def("inputs", [](const pipeline_handle& self) { return self->inputs(); })
      .def("outputs", [](const pipeline_handle& self) { return self->outputs(); })
      .def("output_items", [](const pipeline_handle& self, std::size_t output,
                              std::uint64_t items) { return self->output_items(output, items); })
      .def("input_items", [](const pipeline_handle& self,
                             nb::handle inputs) { return self->input_items(borrowed_arguments(inputs).inputs); })
      .def("instantiate",
           [](const pipeline_handle& self, const std::vector<wire>& inputs) {
             return detail::instantiate(*definition_of(*self.get()), inputs);
           })
      .def("run", run, "inputs"_a, "outputs"_a, "schedule"_a, "options"_a.none())
      .def("start", start, "callback"_a, "schedule"_a, "options"_a.none())
      .def("check", check, "inputs"_a, "seed"_a, "tolerance"_a, "device"_a.none())
      .def("explain",
           [](const pipeline_handle& self, nb::handle inputs, nb::handle outputs, const schedule& how) {
             const borrowed_arguments given(inputs, outputs);
             const gil_released released;
             return self->explain(given.inputs, given.outputs, how);
           })
      .def(
          "explain_start", [](const pipeline_handle& self, const schedule& how) { return self->explain_start(how); },
          unlocked)
      .def("set",
           [](const pipeline_handle& self, const constant& which, const nb::bytes& value) {
             const std::span bytes = span_of(value);
             const gil_released released;
             self->set(which, bytes);
           })
      .def("release", [](const pipeline_handle& self) { self->release(); }, unlocked);
  module.def("pipeline", pipeline_from);
  module.def("import_pipeline", import_pipeline);
  module.def(
      "order_streams",
      [](int gpu, std::uintptr_t earlier, std::uintptr_t later) {
        order_streams(gpu, stream_from(earlier), stream_from(later));
      },
      unlocked);
  bind_checkpoints(module, pipelines);
  bind_ranges(module);
}

}  // namespace sluice::binding
