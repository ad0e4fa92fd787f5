#include "stores/hdf5/series.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codecs/unshuffle.hpp"

namespace sluice::hdf5::detail {
namespace {

using storage = dataset_facts::storage;

/// A master file can link to more files than a process may have open.
constexpr std::size_t most_open = 32;
constexpr std::uint64_t never_written = UINT64_MAX;

std::optional<frame_layout> layout_of(const dataset& opened) {
  const dataset_facts& facts = opened.facts();
  if (facts.stored_as != storage::chunks || !facts.grid.is_sequence() || facts.filters.size() != 1) return {};
  const filter& only = facts.filters.front();
  if (only.what != filter::kind::bitshuffle_lz4 || only.value_bytes != facts.value_bytes()) return {};
  frame_layout layout{only.value_bytes, facts.swapped_bytes() - 1, static_cast<uint32_t>(facts.chunk_bytes()),
                      only.block_bytes};
  // A detector writes its chunks past the filter, whose parameters may then say something else.
  const std::optional<stored_chunk> first = opened.find(0);
  if (first && first->skipped_filters == 0 && first->bytes >= frame_header_bytes) {
    std::array<uint8_t, frame_header_bytes> header{};
    opened.read_stored(0, first, 0, std::as_writable_bytes(std::span(header)));
    layout.block_bytes = big_endian_32(header.data() + 8);
  }
  return is_block_size(layout.block_bytes, layout.value_bytes) ? std::optional(layout) : std::nullopt;
}

}  // namespace

series::series(file_set& files, const std::vector<std::string>& paths) : files_(files) {
  for (const std::string& path : paths) append(dataset(files, path));
  std::size_t chunk_bytes = 1;
  std::size_t layer_bytes = 1;
  for (const member& each : members_) {
    if (each.facts.stored_as != storage::chunks || each.facts.filters.empty()) continue;
    chunk_bytes = std::max(chunk_bytes, each.facts.chunk_bytes());
    layer_bytes = std::max(layer_bytes, each.facts.chunk_bytes() * each.facts.grid.layer_chunks());
  }
  cache_.emplace(chunks_, chunk_bytes, (layer_bytes - 1) / chunk_bytes + 1, [this](std::uint64_t chunk) {
    const member& of = member_with(&member::first_chunk, chunk);
    chunk -= of.first_chunk;
    chunk_cache::decoded whole{buffers_.take(of.facts.chunk_bytes()),
                               of.facts.grid.box_of(chunk).values * of.facts.value_bytes()};
    decode(of, chunk, {whole.data.get(), of.facts.chunk_bytes()});
    return whole;
  });
}

void series::append(const dataset& next) {
  const dataset_facts& facts = next.facts();
  const std::uint64_t values = product_of(facts.shape);
  const std::uint64_t first_frame = shape_.empty() ? 0 : shape_.front();
  if (members_.empty()) {
    shape_ = facts.shape;
  } else {
    const dataset_facts& first = members_.front().facts;
    if (facts.type != first.type || facts.shape.size() != shape_.size() ||
        !std::equal(shape_.begin() + 1, shape_.end(), facts.shape.begin() + 1)) {
      fail(facts.title,
           fmt::format("has {} of {}, which cannot follow the {} of {} in {}", to_string(facts.shape),
                       io::name_of(facts.type), to_string(first.shape), io::name_of(first.type), first.path));
    }
    shape_.front() += facts.shape.front();
    if (std::max(values_ + values, shape_.front()) > most_values)
      fail(facts.title, "takes the stream past 2^56 values");
  }
  if (values != 0) {
    const std::optional<frame_layout> own = layout_of(next);
    const bool continues = frames_ && frames_ == own && values_ * own->value_bytes % own->bytes == 0;
    frames_ = values_ == 0 || continues ? own : std::nullopt;
  }
  members_.push_back({facts, first_frame, values_, chunks_});
  values_ += values;
  if (facts.stored_as == storage::chunks) chunks_ += facts.grid.chunks();
}

const series::member& series::member_with(std::uint64_t member::* first, std::uint64_t position) const {
  return *std::prev(std::ranges::upper_bound(members_, position, {}, first));
}

std::shared_ptr<const dataset> series::open(const member& which) {
  const std::lock_guard lock(open_mutex_);
  for (const auto& [owner, opened] : open_) {
    if (owner == &which) return opened;
  }
  auto opened = std::make_shared<const dataset>(files_, which.facts.path);
  if (opened->facts() != which.facts) fail(which.facts.title, "has changed since it was opened");
  if (open_.size() == most_open) open_.pop_back();
  open_.emplace_front(&which, opened);
  return opened;
}

void series::decode(const member& of, std::uint64_t chunk, std::span<std::byte> into) {
  const std::shared_ptr<const dataset> from = open(of);
  const std::optional<stored_chunk> found = from->find(chunk);
  if (!found) return from->read_stored(chunk, found, 0, into);
  try {
    if (found->bytes > most_filtered_bytes(into.size())) {
      throw damaged_chunk{fmt::format("is damaged: it takes {} bytes to store {}", found->bytes, into.size())};
    }
    const buffer_pool::buffer stored = buffers_.take(found->bytes);
    from->read_stored(chunk, found, 0, {stored.get(), found->bytes});
    undo_filters(of.facts.filters, found->skipped_filters, {stored.get(), found->bytes}, into, buffers_);
  } catch (const damaged_chunk& damaged) {
    fail(of.facts.title, name_chunk(of.facts.grid, chunk, of.first_frame) + " " + damaged.reason);
  }
}

/// Only what is needed is read.
void series::read_unfiltered(const member& of, const chunk_part& part, std::byte* to) {
  const std::shared_ptr<const dataset> from = open(of);
  const std::optional<stored_chunk> found = from->find(part.chunk);
  if (found && found->bytes != of.facts.chunk_bytes()) {
    fail(of.facts.title,
         fmt::format("{} is damaged: it has {} bytes instead of {}",
                     name_chunk(of.facts.grid, part.chunk, of.first_frame), found->bytes, of.facts.chunk_bytes()));
  }
  const std::size_t value_bytes = of.facts.value_bytes();
  const std::size_t bytes = part.chunk_span * value_bytes;
  const buffer_pool::buffer rows = part.is_one_run ? nullptr : buffers_.take(bytes);
  from->read_stored(part.chunk, found, part.in_chunk * value_bytes, {rows ? rows.get() : to, bytes});
  if (rows) of.facts.grid.copy(part, value_bytes, rows.get(), to);
}

void series::read_chunks(const member& of, std::uint64_t first, std::span<std::byte> into) {
  const chunk_grid& grid = of.facts.grid;
  const std::size_t value_bytes = of.facts.value_bytes();
  grid.for_each_part(first, into.size() / value_bytes, [&](const chunk_part& part) {
    std::byte* const to = into.data() + (part.in_array - first) * value_bytes;
    const std::size_t bytes = part.values * value_bytes;
    if (of.facts.filters.empty()) return read_unfiltered(of, part, to);
    if (part.is_one_run && part.values == grid.chunk_values()) return decode(of, part.chunk, {to, bytes});
    const buffer_pool::buffer whole = cache_->take(of.first_chunk + part.chunk, bytes, into.size());
    grid.copy(part, value_bytes, whole.get() + part.in_chunk * value_bytes, to);
  });
}

void series::read_values(std::uint64_t first, std::span<std::byte> into) {
  while (!into.empty()) {
    const member& of = member_with(&member::first_value, first);
    const std::uint64_t own_first = first - of.first_value;
    const std::size_t values = std::min(into.size() / of.facts.value_bytes(), product_of(of.facts.shape) - own_first);
    const std::span part = into.first(values * of.facts.value_bytes());
    of.facts.stored_as == storage::chunks ? read_chunks(of, own_first, part) : open(of)->read_values(own_first, part);
    reverse_bytes(part, of.facts.swapped_bytes());
    first += values;
    into = into.subspan(part.size());
  }
}

frame_store::place series::find(std::uint64_t chunk) {
  const member& of = member_with(&member::first_chunk, chunk);
  const std::optional<stored_chunk> found = open(of)->find(chunk - of.first_chunk);
  if (!found) return {never_written, of.facts.chunk_bytes(), true};
  return {found->offset, found->bytes, (found->skipped_filters & 1U) != 0};
}

void series::read(std::uint64_t chunk, const place& found, std::size_t skip, std::span<std::byte> into) {
  const member& of = member_with(&member::first_chunk, chunk);
  const auto stored = found.offset == never_written ? std::nullopt : std::optional(stored_chunk{found.offset});
  open(of)->read_stored(chunk - of.first_chunk, stored, skip, into);
}

std::string series::name(std::uint64_t chunk) {
  const member& of = member_with(&member::first_chunk, chunk);
  return of.facts.title + ": " + name_chunk(of.facts.grid, chunk - of.first_chunk, of.first_frame);
}

}  // namespace sluice::hdf5::detail
