#include "runtime/pipeline/pipeline_state.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/worker_threads.hpp"

namespace sluice::detail {

pipeline_state::pipeline_state(detail::graph flattened, pipeline_state* defined)
    : graph_(std::move(flattened)), defined_(defined != nullptr ? *defined : *this), forks_(forks_so_far()) {
  parameter_values first;
  for (const auto& each : graph_.constants) {
    if (each->changeable) first.push_back(each->bytes);
  }
  was_set_.resize(first.size());
  if (!first.empty()) parameters_ = std::make_shared<parameter_values>(std::move(first));
}

pipeline_state::~pipeline_state() { disown_after_fork(); }

/// A child has neither the workspaces' threads nor their CUDA context, so it must not use them or take them down.
void pipeline_state::disown_after_fork() {
  const unsigned now = forks_so_far();
  if (std::exchange(forks_, now) == now) return;
  new auto(std::move(latest_devices_));
  new auto(idle_.drop_all());
}

const definition_digests& pipeline_state::digests() {
  std::call_once(digests_made_, [this] { digests_.emplace(graph_); });
  return *digests_;
}

std::uint64_t pipeline_state::fingerprint() {
  if (const std::lock_guard lock(mutex_); fingerprint_) return *fingerprint_;
  return digests().whole.value;
}

void pipeline_state::replace_fingerprint(std::uint64_t value) {
  const std::lock_guard lock(mutex_);
  fingerprint_ = value;
}

std::shared_ptr<pipeline_state> pipeline_state::between(const std::shared_ptr<pipeline_state>& defined,
                                                        std::span<const any_input> inputs,
                                                        std::span<const any_output> outputs) {
  const std::vector<conversion_of_end> conversions = check_ends(defined->graph_, inputs, outputs);
  if (conversions.empty()) return defined;
  const std::lock_guard lock(defined->mutex_);
  auto& known = defined->converting_;
  auto found = std::ranges::find_if(known, [&](const auto& each) { return each.first == conversions; });
  if (found == known.end()) {
    found =
        known.emplace(found, conversions,
                      std::make_unique<pipeline_state>(with_conversions(defined->graph_, conversions), defined.get()));
  }
  return {defined, found->second.get()};
}

std::shared_ptr<const device_set> pipeline_state::open_devices(const sluice::device& asked) {
  const std::lock_guard lock(mutex_);
  disown_after_fork();
  if (!latest_devices_ || latest_devices_->asked != asked) latest_devices_ = idle_.devices_for(asked);
  if (!latest_devices_) latest_devices_ = std::make_shared<device_set>(graph_, asked);
  return latest_devices_;
}

hardware pipeline_state::measure(const device_set& on) {
  hardware measured = on.measure();
  const std::lock_guard lock(mutex_);
  measured.free_bytes += idle_.device_bytes(on);
  return measured;
}

execution_plan pipeline_state::plan_for(const device_set& on, const request& asked, const hardware& measured) const {
  execution_plan plan;
  // Stages may ask their libraries how much scratch memory they need.
  on.first().with_device([&] { plan = make_plan(graph_, asked, measured); });
  if (!on.notice.empty()) plan.reasons.insert(plan.reasons.begin(), on.notice);
  return plan;
}

explanation pipeline_state::explain(const device_set& on, const request& asked) {
  return describe(plan_for(on, asked, measure(on)), on.name, static_cast<unsigned>(on.members.size()));
}

std::unique_ptr<workspace> pipeline_state::lease(const std::shared_ptr<const device_set>& on, const request& asked) {
  if (const std::lock_guard lock(mutex_); auto kept = idle_.take(*on, asked)) return kept;
  const hardware measured = measure(*on);
  execution_plan plan = plan_for(*on, asked, measured);
  if (edit_plan) edit_plan(plan);
  {
    workspace_cache::list dropped;
    const std::lock_guard lock(mutex_);
    dropped = idle_.make_room(plan, measured.free_bytes);
  }
  try {
    return blaming([&] { return "setting up " + on->name; }, 0,
                   [&] { return std::make_unique<workspace>(on, std::move(plan)); });
  } catch (const failure& broke) {
    throw run_error(reason_of(broke.cause), broke.where, 0, 0, broke.cause);
  }
}

void pipeline_state::give_back(std::unique_ptr<workspace> used) {
  const std::lock_guard lock(mutex_);
  idle_.keep(std::move(used));
}

void pipeline_state::release() {
  std::vector<pipeline_state*> others;
  {
    workspace_cache::list dropped;
    const std::lock_guard lock(mutex_);
    disown_after_fork();
    dropped = idle_.drop_all();
    latest_devices_.reset();
    for (const auto& each : converting_) others.push_back(each.second.get());
  }
  for (pipeline_state* each : others) each->release();
}

pipeline_state::run_list::iterator pipeline_state::enrol(std::function<report()> read_report) {
  const std::lock_guard lock(defined_.runs_mutex_);
  return defined_.runs_.insert(defined_.runs_.end(), std::move(read_report));
}

void pipeline_state::dismiss(run_list::iterator ended) {
  const std::lock_guard lock(defined_.runs_mutex_);
  defined_.runs_.erase(ended);
}

std::vector<report> pipeline_state::reports() {
  const std::lock_guard lock(runs_mutex_);
  std::vector<report> all;
  all.reserve(runs_.size());
  for (const auto& read_report : runs_) all.push_back(read_report());
  return all;
}

std::shared_ptr<const parameter_values> pipeline_state::parameters() {
  const std::lock_guard lock(defined_.mutex_);
  return defined_.parameters_;
}

void pipeline_state::set_parameter(const constant& which, std::span<const std::byte> value) {
  const std::lock_guard lock(mutex_);
  parameters_ = with_parameter(parameters_.get(), which, value);
  was_set_[number_of(which)] = true;
}

bool pipeline_state::was_set(std::size_t parameter) {
  const std::lock_guard lock(defined_.mutex_);
  return defined_.was_set_[parameter];
}

std::size_t pipeline_state::number_of(const constant& parameter) const {
  const auto found = std::ranges::find(graph_.constants, &parameter, [](const auto& each) { return each.get(); });
  if (found == graph_.constants.end() || !parameter.changeable) {
    throw usage_error("no stage of this pipeline reads that parameter");
  }
  return std::count_if(graph_.constants.begin(), found, [](const auto& each) { return each->changeable; });
}

std::shared_ptr<const parameter_values> pipeline_state::with_parameter(const parameter_values* values,
                                                                       const constant& which,
                                                                       std::span<const std::byte> value) const {
  const std::size_t index = number_of(which);
  if (value.size() != which.bytes.size()) {
    throw usage_error(fmt::format(
        "the parameter holds {} bytes but its new value has {}; its length cannot change, so pad it with zeros",
        which.bytes.size(), value.size()));
  }
  auto changed = std::make_shared<parameter_values>(*values);
  (*changed)[index].assign(value.begin(), value.end());
  return changed;
}

request request_for(front_end kind, const graph& source, const schedule& how) {
  if (kind != front_end::run && how.on_checkpoint) {
    throw usage_error("only run takes checkpoints by itself; call checkpoint on a live run or on a producer");
  }
  return {.front_end = kind,
          .inputs = std::vector(source.inputs.size(), location::in_order),
          .outputs = std::vector(source.outputs.size(), location::in_order),
          .may_have_gaps = kind == front_end::start || kind == front_end::serve,
          .timing = how.timeout.count() > 0            ? timing::watchdog
                    : how.observe != observe::counters ? timing::report
                                                       : timing::nobody,
          .chunk = how.chunk,
          .streams = how.streams,
          .slots = how.slots,
          .threads = how.threads,
          .mode = how.mode,
          .pinned_budget = how.memory};
}

}  // namespace sluice::detail
