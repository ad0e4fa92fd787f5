#include "harness/workbench.hpp"

namespace bench {

workbench::workbench(bool quick) : quick_(quick) {
  const sluice::gpu_list found = sluice::list_gpus();
  about_gpu_ = found.gpus.empty() ? found.problem : found.gpus.front().problem;
  if (found.gpus.empty() || !about_gpu_.empty()) return;
  about_gpu_ = found.gpus.front().model;
  gpu_ = open_gpu(4 * array_bytes());
}

arena workbench::pinned() {
  if (pinned_.size() == 0) pinned_ = sluice::pinned_array<std::byte>(4 * array_bytes(), gpu_->device());
  return arena(pinned_);
}

arena workbench::pageable() {
  pageable_.resize(4 * array_bytes());
  return arena(pageable_);
}

std::vector<figure> workbench::race_all(const std::vector<contender>& contenders, unsigned rounds, unsigned warm_ups) {
  std::vector<figure> figures = interleave(contenders, rounds, warm_ups);
  for (const figure& each : figures) add(each);
  return figures;
}

}  // namespace bench
