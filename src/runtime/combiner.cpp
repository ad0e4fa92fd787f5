#include "runtime/combiner.hpp"

#include <utility>

namespace sluice::detail {

combiner::combiner(const graph& source)
    : source_(source), held_back_(source.outputs.size()), records_so_far_(source.outputs.size()) {
  for (const vertex& at : source.vertices) {
    if (!std::holds_alternative<splits::by_merging>(at.what->split)) continue;
    merging_.push_back(at.what.get());
    states_.push_back(at.what->state);
  }
}

void combiner::merge(const std::vector<std::span<const std::byte>>& later) {
  for (std::size_t index = 0; index < merging_.size(); ++index) {
    std::get<splits::by_merging>(merging_[index]->split).merge(states_[index].data(), later[index].data());
  }
}

any_chunk combiner::continue_records(std::size_t output, any_chunk records, bool last,
                                     std::vector<std::byte>& storage) {
  const std::size_t item_bytes = source_.output(output).item_bytes();
  const stage& producer = *source_.producer_of_output(output);
  if (const auto* joins = std::get_if<splits::by_stitching>(&producer.split)) {
    std::span<const std::byte> fresh(records.data, records.bytes);
    storage = std::exchange(held_back_[output], {});
    if (!storage.empty() && !fresh.empty() && joins->stitch(storage.data(), fresh.data())) {
      fresh = fresh.subspan(item_bytes);
    }
    storage.insert(storage.end(), fresh.begin(), fresh.end());
    if (!last && !storage.empty()) {
      held_back_[output].assign(storage.end() - static_cast<std::ptrdiff_t>(item_bytes), storage.end());
      storage.resize(storage.size() - item_bytes);
    }
    records = {storage.data(), storage.size()};
  }
  records.position = records_so_far_[output];
  records_so_far_[output] += records.bytes / item_bytes;
  return records;
}

}  // namespace sluice::detail
