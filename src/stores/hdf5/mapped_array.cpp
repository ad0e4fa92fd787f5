#include "stores/hdf5/mapped_array.hpp"

#include <algorithm>

#include "stores/chunk_reader.hpp"

namespace sluice::hdf5::detail {
namespace {

constexpr std::uint64_t most_stretches = std::uint64_t{1} << 20U;
/// Runs of a source that are shorter than this, and no further apart, are read together with what lies between them.
constexpr std::size_t short_run_bytes = std::size_t{32} << 10U;
constexpr std::size_t most_span_bytes = std::size_t{4} << 20U;

/// Calls `take` with each run of the ordinals from `ordinal` up to `end`.
template <class Take>
void for_each_run(const selection& of, std::uint64_t ordinal, std::uint64_t end, const Take& take) {
  while (ordinal < end) {
    selection::run next = of.run_at(ordinal);
    next.count = std::min(next.count, end - ordinal);
    take(next);
    ordinal += next.count;
  }
}

}  // namespace

mapped_array::mapped_array(std::string its_title, extents its_shape, io::sample_type its_type,
                           std::vector<mapping> mappings, std::vector<std::byte> fill, buffer_pool buffers)
    : mappings_(std::move(mappings)),
      fill_(std::move(fill)),
      buffers_(std::move(buffers)),
      value_bytes_(io::size_of(its_type)) {
  title = std::move(its_title);
  shape = std::move(its_shape);
  type = its_type;
  for (const mapping& each : mappings_) {
    if (each.to.size() == 0) continue;
    reaches_.push_back({each.to.run_at(0).position, each.to.run_at(each.to.size() - 1).position + 1, &each});
  }
  std::ranges::sort(reaches_, {}, &reach::first);
  std::uint64_t furthest = 0;
  for (reach& each : reaches_) each.furthest_end = furthest = std::max(furthest, each.furthest_end);
  if (!list_stretches()) stretches_ = std::vector<stretch>();
  frames = joined_frames();
}

/// Returns whether they hold each value once.
bool mapped_array::list_stretches() {
  std::uint64_t runs = 0;
  for (const mapping& each : mappings_) runs += std::min(std::max(each.from.runs(), each.to.runs()), most_stretches);
  if (runs >= most_stretches) return false;
  for (const mapping& each : mappings_) {
    for (std::uint64_t ordinal = 0; ordinal < each.to.size(); ordinal += stretches_.back().count) {
      const selection::run from = each.from.run_at(ordinal);
      const selection::run to = each.to.run_at(ordinal);
      stretches_.push_back({to.position, std::min(from.count, to.count), each.source.get(), from.position});
    }
  }
  std::ranges::sort(stretches_, {}, &stretch::position);
  std::uint64_t end = 0;
  for (const stretch& each : stretches_) {
    if (each.position != std::exchange(end, end + each.count)) return false;
  }
  return end == product_of(shape);
}

std::optional<frame_sizes> mapped_array::joined_frames() const {
  std::vector<framed_part> parts;
  bool has_whole_frames = true;
  for (const stretch& each : stretches_) {
    const std::optional<frame_sizes>& own = each.source->frames;
    if (!own) return std::nullopt;
    parts.push_back({own, each.count * value_bytes_});
    has_whole_frames &= own->joints == 0 && each.position * value_bytes_ % own->decoded_bytes == 0 &&
                        each.source_position * value_bytes_ % own->decoded_bytes == 0;
  }
  std::optional<frame_sizes> joined = joined_sizes(parts);
  if (joined && has_whole_frames) {  // A joint then adds no frame to a packet.
    joined->joints = 0;
    joined->joint_span = frame_sizes{}.joint_span;
  }
  return joined;
}

std::unique_ptr<packet> mapped_array::pack(std::uint64_t offset, std::size_t bytes) {
  auto next = std::prev(std::ranges::upper_bound(stretches_, offset / value_bytes_, {}, &stretch::position));
  std::unique_ptr<packet> whole;
  for (; !whole || bytes != 0; ++next) {
    const std::uint64_t skip = offset - next->position * value_bytes_;
    const std::size_t count = std::min<std::uint64_t>(bytes, next->count * value_bytes_ - skip);
    std::unique_ptr<packet> part = next->source->pack(next->source_position * value_bytes_ + skip, count);
    if (whole) {
      whole->append(std::move(part));
    } else {
      whole = std::move(part);
    }
    offset += count;
    bytes -= count;
  }
  return whole;
}

/// Reads the source's values with the ordinals from `ordinal` up to `end`.
void mapped_array::gather(const mapping& each, std::uint64_t ordinal, std::uint64_t end, std::byte* to) {
  std::vector<selection::run> near;
  const auto read_near = [&] {
    const std::uint64_t first = near.front().position;
    const std::size_t bytes = (near.back().position + near.back().count - first) * value_bytes_;
    const buffer_pool::buffer span = near.size() > 1 ? buffers_.take(bytes) : nullptr;
    each.source->read_values(first, {span ? span.get() : to, bytes});
    for (const selection::run& run : near) {
      if (span) std::copy_n(span.get() + (run.position - first) * value_bytes_, run.count * value_bytes_, to);
      to += run.count * value_bytes_;
    }
    near.clear();
  };
  for_each_run(each.from, ordinal, end, [&](const selection::run& next) {
    const std::uint64_t reached = next.position + next.count;
    if (!near.empty() && ((reached - near.back().position) * value_bytes_ > 2 * short_run_bytes ||
                          (reached - near.front().position) * value_bytes_ > most_span_bytes)) {
      read_near();
    }
    near.push_back(next);
  });
  read_near();
}

void mapped_array::read_mapping(const mapping& each, std::uint64_t first, std::span<std::byte> into) {
  const std::uint64_t ordinal = each.to.count_before(first);
  const std::uint64_t end = each.to.count_before(first + into.size() / value_bytes_);
  if (ordinal == end) return;
  const auto place_of = [&](const selection::run& run) { return into.data() + (run.position - first) * value_bytes_; };
  if (const selection::run start = each.to.run_at(ordinal); start.count >= end - ordinal)
    return gather(each, ordinal, end, place_of(start));
  const buffer_pool::buffer values = buffers_.take((end - ordinal) * value_bytes_);
  gather(each, ordinal, end, values.get());
  const std::byte* next = values.get();
  for_each_run(each.to, ordinal, end, [&](const selection::run& run) {
    std::copy_n(next, run.count * value_bytes_, place_of(run));
    next += run.count * value_bytes_;
  });
}

void mapped_array::read_values(std::uint64_t first, std::span<std::byte> into) {
  if (stretches_.empty()) repeat_value(fill_, 0, into);
  std::vector<const mapping*> touched;
  for (auto each = std::ranges::upper_bound(reaches_, first, {}, &reach::furthest_end);
       each != reaches_.end() && each->first < first + into.size() / value_bytes_; ++each) {
    touched.push_back(each->of);
  }
  std::ranges::sort(touched);
  for (const mapping* each : touched) read_mapping(*each, first, into);
}

}  // namespace sluice::hdf5::detail
