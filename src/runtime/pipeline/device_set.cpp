#include "runtime/pipeline/device_set.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace sluice::detail {
namespace {

const vertex* first_without(const graph& source, entry stage::* code) {
  return source.find([&](const stage& what) { return what.runs_on == processor::device && !(what.*code); });
}

std::string no_gpu_code(const vertex& lacking) {
  return lacking.title() + " has no GPU code; compile the file that defines it with nvcc";
}

/// Loads the libraries that the stages call on a GPU. Returns why one is missing, or else nothing.
std::string load_cuda_libraries(const graph& source) {
  std::string problem;
  const vertex* const lacking = source.find([&](const stage& what) {
    return what.load_cuda_library != nullptr && !(problem = what.load_cuda_library()).empty();
  });
  return lacking != nullptr ? problem : "";
}

}  // namespace

device_set::device_set(const graph& source, const sluice::device& wanted) : asked(wanted) {
  const vertex* const cpu_only = first_without(source, &stage::cuda);
  const vertex* const gpu_only = first_without(source, &stage::cpu);
  std::vector<target> targets = targets_of(asked);
  if (asked.kind() == device_kind::automatic) {
    targets.resize(1);
    std::string reason = why_no_gpu();
    if (reason.empty()) reason = cpu_only != nullptr ? no_gpu_code(*cpu_only) : why_no_code_for(targets.front().index);
    if (reason.empty()) reason = load_cuda_libraries(source);
    if (!reason.empty()) notice = "running on the CPU: " + reason;
    targets.front().kind = reason.empty() ? device_kind::cuda : device_kind::cpu;
  }
  if (targets.size() > 1) require_splittable(source);
  if (targets.front().kind == device_kind::cuda && why_no_gpu().empty()) {
    if (cpu_only != nullptr) throw usage_error(no_gpu_code(*cpu_only));
    if (const std::string problem = load_cuda_libraries(source); !problem.empty()) throw usage_error(problem);
  }
  for (const target& each : targets) members.push_back(open(each));
  name = targets.size() == 1   ? about().name
         : about().runs_cuda() ? asked.name()
                               : fmt::format("{} simulated", targets.size());
  if (!about().runs_cuda() && gpu_only != nullptr) {
    throw usage_error(
        fmt::format("stage '{}' has no CPU twin, so it cannot run on the {} device; give it one, or use a GPU{}",
                    gpu_only->name, name, notice.empty() ? "" : " (" + notice + ")"));
  }
}

hardware device_set::measure() const {
  hardware on{about(), static_cast<unsigned>(members.size()), cores, SIZE_MAX / 2};
  for (const open_device& each : members) {
    const auto sharers = std::ranges::count(members, each.backend->about().name,
                                            [](const open_device& other) { return other.backend->about().name; });
    on.device.copy_engines = std::min(on.device.copy_engines, each.backend->about().copy_engines);
    on.device.gpu.shared_bytes = std::min(on.device.gpu.shared_bytes, each.backend->about().gpu.shared_bytes);
    // An application's pool may hold all that the driver has, so only the pool can say what fits.
    if (!each.device_memory) on.free_bytes = std::min(on.free_bytes, each.backend->free_bytes() / sharers);
  }
  return on;
}

}  // namespace sluice::detail
