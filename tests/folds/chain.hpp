// Records that hold their length: a plain loop, random streams, and the GPU's steps on the host.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "sluice/detail/record_chain.hpp"

namespace test {

/// A header ends with a little-endian field, and the record's length is that and `added`.
struct record_format {
  std::size_t header;
  std::size_t field_bytes;
  std::size_t added;
  std::size_t skip;
  std::size_t longest;

  SLUICE_FN std::uint64_t operator()(const char* start, std::size_t, std::uint64_t) const {
    std::uint64_t field = 0;
    for (std::size_t at = header; at != header - field_bytes; --at) field = field * 256 + (start[at - 1] & 255U);
    return field + added;
  }
};

struct found_records {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> records;  ///< Offsets and sizes.
  std::optional<std::pair<std::uint64_t, unsigned>> fault;

  bool operator==(const found_records&) const = default;
};

inline found_records records_by_hand(const record_format& form, std::span<const char> all) {
  using enum sluice::detail::chain_fault;
  if (all.empty()) return {};
  if (all.size() < form.skip) return {{}, {{0, cut_short}}};
  found_records found;
  for (std::size_t at = form.skip; at != all.size(); at += found.records.back().second) {
    if (all.size() - at < form.header) return {found.records, {{at, cut_short}}};
    const std::uint64_t length = form(&all[at], 0, 0);
    if (length < form.header) return {found.records, {{at, shorter_than_header}}};
    if (length > form.longest) return {found.records, {{at, longer_than_longest}}};
    if (length > all.size() - at) return {found.records, {{at, cut_short}}};
    found.records.emplace_back(at, length);
  }
  return found;
}

/// Up to about so many bytes. Bodies are noise, or look like headers at every byte. Some streams are damaged.
inline std::pair<record_format, std::vector<char>> random_records(std::uint64_t seed, std::size_t bytes) {
  std::mt19937_64 random(seed);
  const std::size_t header = std::array{1, 2, 3, 5, 16}[random() % 5];
  record_format form{header, std::min<std::size_t>(header, 1 + random() % 3), seed % 8 == 1 ? 0 : random() % 2 * header,
                     random() % 2 * (random() % (bytes / 3)), 0};
  const std::size_t most = (std::size_t{1} << 8 * form.field_bytes) - 1;
  form.longest = std::min(header + random() % std::array{3, 40, 1500, 70'000}[random() % 4], most - 1);
  std::vector<char> all(form.skip, 'h');
  for (const std::size_t size = random() % bytes; all.size() < size;) {
    std::size_t length = random() % 8 == 0 ? form.longest : header + random() % (form.longest - header + 1);
    const std::size_t start = all.size();
    const std::uint64_t noise = random() % 2 == 0 ? random() : (header + random() % 3) * 0x0100'0001'0000'0100U;
    for (std::size_t at = 0; at < length; ++at) all.push_back(static_cast<char>(noise >> at % 8 * 8));
    if (seed % 8 == 1 && start > size / 2) length = 0;
    if (seed % 8 == 2 && start > size / 2) length = form.longest + 1;
    for (std::size_t at = 0; at < form.field_bytes; ++at) {
      all[start + header - form.field_bytes + at] = static_cast<char>((length - form.added) >> 8 * at);
    }
  }
  if (seed % 8 == 3) all.resize(all.size() - random() % (all.size() + 1) / 2);
  return {form, all};
}

/// It goes backwards, since no step may depend on the order.
struct lone_team {
  template <class Body>
  void each(unsigned count, const Body& body) const {
    while (count != 0) body(--count);
  }
};

#ifndef __CUDACC__
template <class Give>
void follow_in_tiles(const sluice::detail::chained_bytes& bytes, const record_format& form,
                     sluice::detail::chain_state& state, const Give& give) {
  using tiles = sluice::detail::chain_tiles<16, 4>;
  tiles chain{bytes};
  std::vector<std::uint32_t> scratch(chain.lay_out(nullptr) / sizeof(std::uint32_t), 0xABAB'ABABU);
  chain.lay_out(scratch.data());
  tiles::room own{};
  for (std::uint32_t tile = 0; tile < chain.tiles; ++tile) chain.find_tile_exits(lone_team(), form, tile, own);
  for (std::uint32_t cell = 0; cell < (chain.groups() - 1) * chain.reach; ++cell) chain.find_group_exit(cell);
  chain.enter_tiles(lone_team(), state);
  std::size_t count = 0;
  for (std::uint32_t tile = chain.tiles; tile-- != 0;) {
    chain.list_starts(lone_team(), form, tile, own, state, [&](std::uint32_t more) {
      chain.group_counts[tile / chain.group_tiles] += more;
      count += more;
    });
  }
  std::vector<std::pair<std::size_t, std::size_t>> records(count);
  for (std::uint32_t tile = 0; tile < chain.tiles; ++tile) {
    chain.give_records(
        tile, 0, 1, [&](std::size_t index, std::size_t start, std::size_t end) { records.at(index) = {start, end}; });
  }
  for (const auto& [start, end] : records) give(start, end);
}

/// Whether the ways of both the CPU and the GPU agree with the plain loop, in chunks of that size.
inline bool chains_agree(const record_format& form, std::span<const char> all, std::size_t chunk) {
  for (const bool in_tiles : {false, true}) {
    found_records found;
    sluice::detail::chain_state state{form.skip, 0};
    unsigned long long earliest = 0;
    std::uint32_t raised = 0;
    for (std::size_t first = 0; first <= all.size(); first += chunk) {
      const std::size_t offset = first - std::min(first, form.longest);
      const std::span window = all.subspan(offset, std::min(first + chunk, all.size()) - offset);
      const std::vector copy(window.begin(), window.end());
      const sluice::detail::chained_bytes bytes{copy.data(),         offset,       copy.size(),
                                                form.header,         form.longest, first + chunk > all.size(),
                                                {&earliest, &raised}};
      const auto give = [&](std::size_t start, std::size_t end) {
        return found.records.emplace_back(offset + start, end - start), true;
      };
      in_tiles ? follow_in_tiles(bytes, form, state, give) : bytes.follow(form, state, give);
    }
    if (raised != 0) found.fault = {~earliest >> 4U, ~earliest % 16};
    if (found != records_by_hand(form, all)) return false;
  }
  return true;
}
#endif

}  // namespace test
