#include "runtime/definition.hpp"

#include <unistd.h>

#include <algorithm>

#include "runtime/engine.hpp"
#include "runtime/halt.hpp"

namespace sluice::detail {
namespace {

const stage* first_without(const graph& source, entry stage::* code) {
  const auto found = std::ranges::find_if(
      source.vertices, [&](const vertex& at) { return at.what->runs_on == processor::device && !((*at.what).*code); });
  return found == source.vertices.end() ? nullptr : found->what.get();
}

std::string no_gpu_code(const stage& lacking) {
  return "stage '" + lacking.name + "' has no GPU code; compile the file that defines it with nvcc";
}

}  // namespace

rig::rig() = default;
rig::~rig() = default;

definition::definition(detail::graph flattened) : graph_(std::move(flattened)), process_(getpid()) {
  parameter_values first;
  for (const auto& each : graph_.constants) {
    if (each->changeable) first.push_back(each->bytes);
  }
  parameters_ = std::make_shared<parameter_values>(std::move(first));
}

definition::~definition() { disown_after_fork(); }

/// A child has neither the rigs' threads nor their CUDA context, so it must not use them or take them down.
void definition::disown_after_fork() {
  const pid_t now = getpid();
  if (std::exchange(process_, now) == now) return;
  new auto(std::move(site_));
  new auto(std::move(idle_));
}

site definition::open_site(const sluice::device& asked) const {
  site made{.asked = asked, .cores = usable_cores()};
  const stage* const cpu_only = first_without(graph_, &stage::cuda);
  const stage* const gpu_only = first_without(graph_, &stage::cpu);
  std::vector<target> targets = targets_of(asked);
  if (targets.empty()) {
    std::string reason = why_no_gpu();
    if (reason.empty() && cpu_only != nullptr) reason = no_gpu_code(*cpu_only);
    if (!reason.empty()) made.notice = "running on the CPU: " + reason;
    targets.push_back({reason.empty() ? device_kind::cuda : device_kind::cpu});
  }
  if (targets.size() > 1) require_splittable(graph_);
  for (const target& each : targets) made.backends.push_back(open(each));
  made.name = targets.size() == 1                ? made.backends.front()->about().name
              : made.kind() == device_kind::cuda ? asked.name()
                                                 : std::to_string(targets.size()) + " simulated";
  if (made.kind() == device_kind::cuda && cpu_only != nullptr) throw usage_error(no_gpu_code(*cpu_only));
  if (made.kind() != device_kind::cuda && gpu_only != nullptr) {
    throw usage_error("stage '" + gpu_only->name + "' has no CPU twin, so it cannot run on the " + made.name +
                      " device; give it one, or use a GPU" + (made.notice.empty() ? "" : " (" + made.notice + ")"));
  }
  return made;
}

std::shared_ptr<const site> definition::site_for(const sluice::device& asked) {
  const std::lock_guard lock(mutex_);
  disown_after_fork();
  if (!site_ || site_->asked != asked) site_ = std::make_shared<site>(open_site(asked));
  return site_;
}

plan definition::plan_for(const site& where, const request& asked) const {
  if (asked.usage != usage::service) {
    if (asked.mode == mode::resident) throw usage_error("resident mode answers messages: use it with serve");
    for (const vertex& at : graph_.vertices) {
      if (at.what->reads == reading::whole_message)
        throw usage_error("stage '" + at.what->name + "' works on whole messages: use serve");
    }
  }
  const auto devices = static_cast<unsigned>(where.backends.size());
  hardware on{where.backends.front()->about(), devices, where.cores, SIZE_MAX};
  for (const auto& each : where.backends) {
    const auto sharers =
        std::ranges::count(where.backends, each->about().name, [](const auto& other) { return other->about().name; });
    on.device.copy_engines = std::min(on.device.copy_engines, each->about().copy_engines);
    on.free_bytes = std::min(on.free_bytes, each->free_bytes() / sharers);
  }
  detail::plan made = make_plan(graph_, asked, on);
  if (!where.notice.empty()) made.reasons.insert(made.reasons.begin(), where.notice);
  return made;
}

std::unique_ptr<rig> definition::lease(const std::shared_ptr<const site>& where, const request& asked) {
  {
    std::vector<std::unique_ptr<rig>> unwanted;  // Freed outside the lock, and before their successor is made.
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(
        idle_, [&](const auto& each) { return each->where == where && each->plan.asked == asked; });
    if (found != idle_.end()) {
      std::unique_ptr<rig> kept = std::move(*found);
      idle_.erase(found);
      return kept;
    }
    unwanted.swap(idle_);
  }
  auto made = std::make_unique<rig>();
  made->where = where;
  made->plan = plan_for(*where, asked);
  if (edit_plan) edit_plan(made->plan);
  try {
    blaming([&] { return "setting up " + where->name; }, 0,
            [&] {
              for (const auto& each : where->backends) {
                made->engines.push_back(std::make_unique<engine>(made->plan, each, made->engines.size()));
              }
            });
  } catch (const failure& broke) {
    throw run_error(reason_of(broke.cause), broke.where, 0, 0, broke.cause);
  }
  return made;
}

void definition::give_back(std::unique_ptr<rig> used) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(used));
}

void definition::release() {
  std::vector<std::unique_ptr<rig>> unwanted;
  const std::lock_guard lock(mutex_);
  disown_after_fork();
  unwanted.swap(idle_);
  site_.reset();
}

std::shared_ptr<const parameter_values> definition::parameters() {
  const std::lock_guard lock(mutex_);
  return parameters_;
}

void definition::set_parameter(const constant& which, std::span<const std::byte> value) {
  const std::lock_guard lock(mutex_);
  parameters_ = with_parameter(*parameters_, which, value);
}

std::shared_ptr<const parameter_values> definition::with_parameter(const parameter_values& values,
                                                                   const constant& which,
                                                                   std::span<const std::byte> value) const {
  const auto found = std::ranges::find(graph_.constants, &which, [](const auto& each) { return each.get(); });
  if (found == graph_.constants.end()) throw usage_error("no stage of this pipeline reads that parameter");
  if (value.size() != which.bytes.size()) {
    throw usage_error("the parameter holds " + std::to_string(which.bytes.size()) + " bytes but its new value has " +
                      std::to_string(value.size()) + "; its length cannot change, so pad it with zeros");
  }
  auto changed = std::make_shared<parameter_values>(values);
  const auto index = std::count_if(graph_.constants.begin(), found, [](const auto& each) { return each->changeable; });
  (*changed)[index].assign(value.begin(), value.end());
  return changed;
}

request request_for(usage kind, const graph& source, const schedule& how) {
  return {.usage = kind,
          .inputs = std::vector(source.inputs.size(), memory::pageable),
          .outputs = std::vector(source.outputs.size(), memory::pageable),
          .timed = how.observe != observe::counters || how.timeout.count() > 0,
          .chunk = how.chunk,
          .streams = how.streams,
          .slots = how.slots,
          .threads = how.threads,
          .mode = how.mode,
          .pinned_budget = how.memory};
}

}  // namespace sluice::detail
