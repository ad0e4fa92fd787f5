#include "plan/fusion.hpp"

namespace sluice::detail {
namespace {

std::vector<int> stages_to_join(const graph& source, int latest, const fused_stage& fused) {
  std::vector<int> joined;
  for (const std::size_t operand : fused.through) {
    const int reader = joined.empty() ? latest : joined.back();
    const int signal = source.vertices[reader].operands[operand].edge;
    const edge& read = source.edges[signal];
    if (read.clock != source.vertices[reader].in_clock || std::ranges::count(source.outputs, signal) != 0 ||
        std::ranges::count(read.readers, reader) != std::ssize(read.readers)) {
      break;
    }
    joined.push_back(read.producer);
  }
  return joined;
}

}  // namespace

std::vector<stage_form> choose_forms(const graph& source, const capabilities& device) {
  std::vector<stage_form> forms;
  forms.reserve(source.vertices.size());
  for (const vertex& at : source.vertices) forms.push_back({at.what.get()});
  for (auto index = static_cast<int>(forms.size()); device.runs_cuda() && index-- > 0;) {
    const fused_stage* const fused = forms[index].code != nullptr ? forms[index].code->fused.get() : nullptr;
    if (fused == nullptr || fused->shared_bytes > device.gpu.shared_bytes ||
        source.clocks[source.vertices[index].in_clock].yield() == yield::records) {
      continue;
    }
    std::vector<int> joined = stages_to_join(source, index, *fused);
    if (joined.size() < fused->least_stages) continue;
    for (const int each : joined) forms[each].code = nullptr;
    forms[index] = {&fused->code, std::move(joined)};
  }
  return forms;
}

}  // namespace sluice::detail
