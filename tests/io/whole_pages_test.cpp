#include "io/bytes/whole_pages.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

using sluice::io::detail::whole_pages;

TEST_CASE("no page of a shared file is written by two ranks, and every byte arrives") {
  constexpr std::size_t page_bytes = whole_pages::page_bytes;
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector<std::byte> expected(1 + random() % (seed % 2 == 0 ? 3000 : 9 * page_bytes));
    for (std::byte& each : expected) each = static_cast<std::byte>(1 + random() % 255);

    std::vector<std::byte> file(expected.size());
    std::map<std::size_t, int> rank_of_page;
    const auto write_as = [&](int rank) -> whole_pages::writer {
      return [&, rank](std::uint64_t offset, std::span<const std::byte> bytes) {
        for (std::size_t page = offset / page_bytes; page * page_bytes < offset + bytes.size(); ++page) {
          CHECK(rank_of_page.emplace(page, rank).first->second == rank);
        }
        std::ranges::copy(bytes, &file[offset]);
      };
    };

    std::vector<std::vector<std::byte>> leftovers;
    for (std::size_t at = 0; at < expected.size();) {
      const std::size_t end = std::min<std::size_t>(expected.size(), at + 1 + random() % expected.size());
      std::vector<std::pair<std::size_t, std::size_t>> writes;
      for (; at < end; at += writes.back().second) {
        writes.emplace_back(at, std::min<std::size_t>(end - at, 1 + random() % (random() % 2 == 0 ? 500 : 200'000)));
      }
      std::ranges::shuffle(writes, random);
      whole_pages part(write_as(static_cast<int>(leftovers.size()) + 1));
      for (const auto& [offset, size] : writes) part.write_at(offset, std::span(expected).subspan(offset, size));
      CHECK(leftovers.emplace_back(part.take_leftovers()).size() <= 2 * (page_bytes + 16));
    }
    for (const auto& records : leftovers) whole_pages::write_leftovers(records, write_as(0));
    CHECK(file == expected);
  }
}
