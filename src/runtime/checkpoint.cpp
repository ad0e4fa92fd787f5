#include "runtime/checkpoint.hpp"

#include <fmt/core.h>

#include <numeric>

#include "sluice/runtime/any_pipeline.hpp"

namespace sluice::detail {
namespace {

std::vector<int> stages_with_host_state(const graph& source) {
  std::vector<int> found;
  for (int index = 0; index < std::ssize(source.vertices); ++index) {
    if (source.vertices[index].what->on_host.save) found.push_back(index);
  }
  return found;
}

std::vector<const constant*> parameters_of(const graph& source) {
  std::vector<const constant*> found;
  for (const auto& each : source.constants) {
    if (each->changeable) found.push_back(each.get());
  }
  return found;
}

std::vector<std::uint64_t> carried_of(pipeline_state& defined) {
  std::vector<std::uint64_t> all;
  for (const carried_part& each : defined.digests().carried) all.push_back(each.of.value);
  return all;
}

/// A checkpoint lists what is carried as the pipeline without conversions does. For each entry of that list, this
/// gives the place in the list of `converting`, where the history of a converted input comes later.
std::vector<std::size_t> places_of_carried(const graph& converting, const graph& defined) {
  std::vector<int> ranks(converting.edges.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  for (const int input : converting.inputs) {
    const edge& stored = converting.edges[input];
    if (stored.readers.size() != 1) continue;
    const vertex& reader = converting.vertices[stored.readers.front()];
    const auto is_reader = [&](const vertex& each) { return each.what == reader.what; };
    const bool is_added = std::ranges::none_of(defined.vertices, is_reader);
    if (is_added) ranks[reader.outputs.front()] = input;
  }
  std::vector<int> carried;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    if (converting.edges[index].history != 0) carried.push_back(ranks[index]);
  }
  for (const vertex& at : converting.vertices) {
    if (!at.what->state.empty()) carried.push_back(static_cast<int>(ranks.size()));
  }
  std::vector<std::size_t> places(carried.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, [&](std::size_t place) { return carried[place]; });
  return places;
}

template <class Gaps>
auto& gaps_of(Gaps& all, const carried_value& which) {
  return which.edge != none ? all.edges[which.edge] : all.stages[which.vertex];
}

bool has_sizes_of(pipeline_state& defined, const lane_snapshot& saved) {
  const graph& source = defined.graph();
  const auto size = [](const lane_snapshot::bytes& each) { return each.size(); };
  const auto are_parameters = [&](const std::vector<lane_snapshot::bytes>& list) {
    return std::ranges::equal(list, parameters_of(source), {}, size,
                              [](const constant* each) { return each->bytes.size(); });
  };
  return saved.outputs.size() == source.outputs.size() &&
         (saved.carried.empty() ||
          std::ranges::equal(saved.carried, defined.digests().carried, {}, size, &carried_part::bytes)) &&
         are_parameters(saved.parameters) &&
         (saved.first_parameters.empty() || are_parameters(saved.first_parameters)) &&
         saved.host_states.size() == stages_with_host_state(source).size();
}

/// They take the checkpoint's values, unless the pipeline has been given others since the stream began.
void restore_parameters(run_context& run, lane& fresh, const lane_snapshot& saved) {
  if (!fresh.parameters()) return;
  const parameter_values given = *fresh.parameters();
  parameter_values now = saved.parameters;
  parameter_values first = saved.first_parameters.empty() ? given : saved.first_parameters;
  for (std::size_t index = 0; index < now.size(); ++index) {
    if (!run.pipeline().was_set(index) || given[index] == now[index]) continue;
    if (given[index] == first[index]) {
      run.add_warning(
          "a parameter has the value that it had at the checkpoint, and not the one that was set on the pipeline");
      continue;
    }
    require_changeable_midway(run.graph(), *parameters_of(run.graph())[index]);
    now[index] = first[index] = given[index];
  }
  if (now != given) fresh.set_parameters(std::make_shared<parameter_values>(std::move(now)));
  fresh.set_first_parameters(std::make_shared<parameter_values>(std::move(first)));
}

}  // namespace

void require_checkpoints(const graph& source, const device_set& devices) {
  if (devices.members.size() > 1) throw usage_error("a run on several devices has no checkpoints; use one device");
  for (const vertex& at : source.vertices) {
    if (at.what->runs_on != processor::host_serial || at.what->on_host.save) continue;
    throw usage_error(at.title() +
                      " runs on the host and may remember what it has seen; for checkpoints, give its function save and"
                      " restore members");
  }
}

lane_snapshot snapshot_for(pipeline_state& of, const device_set& devices, std::span<const std::byte> bytes) {
  require_checkpoints(of.graph(), devices);
  pipeline_state& defined = of.defined();
  lane_snapshot saved = decode(bytes);
  if (saved.fingerprint != (saved.version == 1 ? first_fingerprint(defined.graph()) : defined.fingerprint())) {
    throw usage_error(fmt::format(
        "the checkpoint belongs to another definition: a stage, a setting, a function or a table differs; {}",
        how_to_accept));
  }
  // An earlier lowering follows from the definition alone, and its stages are not those that were.
  const bool names_carried = saved.version > 2 || (saved.version == 2 && defined.lowering == lowering::fused);
  if (!has_sizes_of(defined, saved) || (names_carried && saved.carried_of != carried_of(defined))) {
    throw usage_error(
        "the checkpoint belongs to another definition, in which other maps were fused into the stages that look back");
  }
  return saved;
}

lane_snapshot accepted_by(pipeline_state& of, lane_snapshot saved) {
  if (!has_sizes_of(of, saved)) {
    throw usage_error(
        "the checkpoint cannot be accepted: this definition has other outputs, parameters, history or state");
  }
  saved.fingerprint = of.fingerprint();
  saved.carried_of = carried_of(of);
  saved.lowering = of.lowering;
  saved.ends.input_items.reset();
  saved.ends.input_files.clear();
  return saved;
}

std::vector<std::byte> without_conversions(pipeline_state& of, const pipeline_state& made_by,
                                           std::span<const std::byte> checkpoint) {
  lane_snapshot saved = decode(checkpoint);
  const std::vector<std::size_t> places = places_of_carried(made_by.graph(), of.graph());
  if (saved.version != 1 || saved.fingerprint != first_fingerprint(made_by.graph()))
    return {checkpoint.begin(), checkpoint.end()};
  if (saved.carried.size() == places.size()) {
    const std::vector<lane_snapshot::bytes> stored = saved.carried;
    for (std::size_t index = 0; index < places.size(); ++index) saved.carried[index] = stored[places[index]];
  }
  return encode(accepted_by(of, std::move(saved)));
}

std::vector<std::byte> save_lane(run_context& run, const lane& idle, saved_ends ends) {
  pipeline_state& defined = run.pipeline().defined();
  lane_snapshot saved{defined.fingerprint(), idle.position(), idle.gap(), idle.output_positions()};
  saved.carried_of = carried_of(defined);
  saved.lowering = defined.lowering;
  saved.ends = std::move(ends);
  blaming([] { return "the checkpoint"; }, idle.position(),
          [&] {
            if (!idle.has_state()) return;
            for (const std::size_t place : places_of_carried(run.graph(), defined.graph())) {
              const carried_value& each = run.plan().carried[place];
              saved.carried.push_back(run.first_executor().read_carried(idle.memory(), each, idle.position()));
              if (idle.latest_gaps() != nullptr) saved.gaps.push_back(gaps_of(*idle.latest_gaps(), each));
            }
          });
  if (idle.parameters()) {
    saved.parameters = *idle.parameters();
    saved.first_parameters = *idle.first_parameters();
  }
  for (const int vertex : stages_with_host_state(run.graph())) {
    const stage& code = *run.graph().vertices[vertex].what;
    saved.host_states.push_back(blaming([&] { return run.graph().vertices[vertex].title(); }, idle.position(),
                                        [&] { return code.on_host.save(idle.host_function(vertex)); }));
  }
  return encode(saved);
}

void restore_lane(run_context& run, lane& fresh, const lane_snapshot& saved) {
  restore_parameters(run, fresh, saved);
  const std::vector<std::size_t> places = places_of_carried(run.graph(), run.pipeline().defined().graph());
  blaming([] { return "the checkpoint"; }, saved.position,
          [&] {
            for (std::size_t index = 0; index < saved.carried.size(); ++index) {
              run.first_executor().write_carried(fresh.memory(), run.plan().carried[places[index]], saved.position,
                                                 saved.carried[index]);
            }
          });
  auto state = saved.host_states.begin();
  for (const int vertex : stages_with_host_state(run.graph())) {
    const stage& code = *run.graph().vertices[vertex].what;
    blaming([&] { return run.graph().vertices[vertex].title(); }, saved.position,
            [&] { code.on_host.restore(fresh.host_function(vertex), *state++); });
  }
  chunk_gaps latest{std::vector<signal_gaps>(run.graph().edges.size()),
                    std::vector<signal_gaps>(run.graph().vertices.size())};
  for (std::size_t index = 0; index < saved.gaps.size(); ++index) {
    gaps_of(latest, run.plan().carried[places[index]]) = saved.gaps[index];
  }
  fresh.resume_at(saved.position, saved.gap, saved.outputs, !saved.carried.empty(),
                  saved.gaps.empty() ? nullptr : std::make_shared<const chunk_gaps>(std::move(latest)));
}

}  // namespace sluice::detail
