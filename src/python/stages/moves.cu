// The stages that only move values, and so need to know no more of them than their size.
#include <algorithm>

#include "python/stages/stages.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reshape.hpp"
#include "sluice/flow/window.hpp"

namespace sluice::binding {

/// A search whose records have a size that is known at run time. It stands in for them with one byte each.
struct selection {
  static constexpr bool looks_around = false;
  static constexpr unsigned most = 1;

  detail::sample_locator locate;
  const std::byte* values;
  std::byte* records;
  std::size_t share_bytes;
  std::size_t record_bytes;
  std::size_t offset;
  std::size_t word_bytes;

  SLUICE_FN static unsigned count(std::uint8_t passes, std::size_t) { return passes != 0 ? 1 : 0; }
  SLUICE_FN unsigned write(std::uint8_t, std::size_t index, const std::byte* stand_in) const {
    std::byte* const record = records + (stand_in - records) * record_bytes;
    if (offset != 0) {
      const detail::sample_place place = locate(index);
      auto* const words = reinterpret_cast<std::uint64_t*>(record);
      words[record_bytes / 8 - 1] = 0;
      words[0] = place.position;
      words[1] = place.length.quotient(place.column) | std::uint64_t{place.length.remainder(place.column)} << 32U;
    }
    const std::byte* const share = values + index * share_bytes;
    if (word_bytes == 8) return copy<std::uint64_t>(record + offset, share);
    return word_bytes == 4 ? copy<std::uint32_t>(record + offset, share) : copy<std::uint8_t>(record + offset, share);
  }

  template <class Word>
  SLUICE_FN unsigned copy(std::byte* to, const std::byte* from) const {
    SLUICE_DETAIL_KEEP_LOOP
    for (std::size_t at = 0; at < share_bytes / sizeof(Word); ++at) {
      reinterpret_cast<Word*>(to)[at] = reinterpret_cast<const Word*>(from)[at];
    }
    return 1;
  }
};

namespace {

template <class Build>
wire with_words(const wire& values, const Build& build) {
  switch (detail::port_of(values).value_bytes) {
    case 1: return wire_of(build(signal<std::uint8_t>(values)));
    case 2: return wire_of(build(signal<std::uint16_t>(values)));
    case 4: return wire_of(build(signal<std::uint32_t>(values)));
    case 8: return wire_of(build(signal<std::uint64_t>(values)));
    case 16: return wire_of(build(signal<complex<double>>(values)));
    default: throw usage_error("only values of 1, 2, 4, 8 or 16 bytes can be rearranged; take their fields one by one");
  }
}

}  // namespace

wire add_frames(const wire& values, std::size_t size, std::size_t overlap, leftover rest) {
  return with_words(values, [&](const auto& words) { return frames(words, size, overlap, rest); });
}

wire add_decimate(const wire& values, std::size_t factor) {
  return with_words(values, [&](const auto& words) { return decimate(words, factor); });
}

wire add_transpose(const wire& values, const std::vector<int>& order) {
  return with_words(values, [&](const auto& words) { return transpose(words, order); });
}

wire add_slice(const wire& values, int axis, std::size_t first, std::size_t end, std::size_t step) {
  return with_words(values, [&](const auto& words) { return slice(words, axis, first, end, step); });
}

wire add_unframe(const wire& values) {
  return with_words(values, [](const auto& words) { return unframe(words); });
}

wire add_selection(const wire& values, const wire& passes, const port& record, std::size_t offset) {
  const auto flags = detail::fuse_input(signal<std::uint8_t>(passes));
  const port& whole = detail::port_of(values);
  const auto make = [length = detail::divider32(flags.shape.length), share = whole.item_bytes() / flags.shape.width(),
                     record_bytes = record.item_bytes(), offset, word = std::min<std::size_t>(whole.alignment, 8)](
                        const detail::chunk_form& chunk, const detail::call& arguments) {
    return selection{{chunk, length},
                     static_cast<const std::byte*>(arguments.buffers[1]),
                     static_cast<std::byte*>(arguments.buffers[2]),
                     share,
                     record_bytes,
                     offset,
                     word};
  };
  const signal<std::byte> stand_ins = detail::connect_search<std::byte>(
      {.name = offset != 0 ? "find" : "filter", .launches = {.reads_position = offset != 0}}, flags, 1, make);
  detail::stage made = *wire_of(stand_ins).from->what;
  made.definition.clear();
  made.outputs = {record};
  return detail::connect(std::move(made), {{passes}, {values}});
}

}  // namespace sluice::binding
