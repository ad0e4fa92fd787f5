// Ranges of sources, and sources one after another.
#include <doctest/doctest.h>

#include <atomic>
#include <cstring>
#include <random>
#include <sluice/open/sources.hpp>
#include <sluice/sluice.hpp>

#include "support/devices.hpp"

namespace {

/// Bytes that count up from `first`, of which every seventh was lost.
class counting_source final : public sluice::source {
 public:
  counting_source(std::uint64_t first, std::uint64_t count, bool by_position, std::atomic<int>& open)
      : first_(first), count_(count), by_position_(by_position), open_(open) {
    CHECK(++open_ <= 10);
  }
  counting_source(const counting_source&) = delete;
  counting_source& operator=(const counting_source&) = delete;
  ~counting_source() override { --open_; }

  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    return by_position_ ? std::optional(count_) : std::nullopt;
  }
  [[nodiscard]] bool random_access() const override { return by_position_; }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    for (std::byte& each : into) each = static_cast<std::byte>(first_ + offset++);
  }
  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    into = into.first(std::min({into.size(), std::size_t{5}, count_ - next_}));
    read_at(std::exchange(next_, next_ + into.size()), into);
    return into.empty() ? std::nullopt : std::optional(into.size());
  }
  [[nodiscard]] bool may_lose() const override { return true; }
  [[nodiscard]] std::uint64_t next_byte() const override { return next_; }
  [[nodiscard]] std::vector<sluice::extent> missing(sluice::extent bytes) override {
    std::vector<sluice::extent> gaps;
    for (std::uint64_t at = bytes.position; at < bytes.position + bytes.count; ++at) {
      if ((first_ + at) % 7 == 0) gaps.push_back({at, 1});
    }
    return gaps;
  }
  [[nodiscard]] sluice::item_format carries() const override {
    return {.type = sluice::element_type::u8, .rate_hz = 5, .name = "at " + std::to_string(first_)};
  }
  [[nodiscard]] std::vector<std::string> files() const override { return {"/" + std::to_string(first_)}; }
  [[nodiscard]] std::vector<std::string> notices() const override { return {carries().name + ": counts"}; }

 private:
  std::uint64_t first_;
  std::uint64_t count_;
  bool by_position_;
  std::atomic<int>& open_;
  std::uint64_t next_ = 0;
};

TEST_CASE("a range of many sources has their bytes, gaps, format, files and notices") {
  const auto x = sluice::input<std::uint8_t>("x");
  const sluice::pipeline copy{sluice::inputs(x), sluice::outputs(x)};
  for (unsigned seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector<std::uint64_t> starts{0, 1};
    for (std::size_t more = 1 + random() % 60; more > 0; --more) starts.push_back(starts.back() + random() % 20);
    const std::uint64_t start = random() % starts.back();
    const std::uint64_t end = start + random() % (starts.back() - start + 1);
    std::atomic<int> open = 0;
    const auto open_part = [&](std::size_t index) {
      const bool by_position = seed % 3 == 0 || (seed % 3 == 1 && index % 2 == 0);
      return std::make_unique<counting_source>(starts[index], starts[index + 1] - starts[index], by_position, open);
    };
    const auto part = sluice::range_of(sluice::concatenate_sources(starts.size() - 1, open_part), 1, start, end);
    CHECK((part->random_access() == (seed % 3 == 0) && part->files().size() == starts.size() - 1));
    CHECK((part->carries().rate_hz == 5 && part->carries().type == sluice::element_type::u8));

    std::vector<std::uint8_t> found;
    const sluice::report done =
        copy.run({*part}, {found}, {.device = test::accelerator(), .chunk = 1 + random() % 40, .threads = 4});
    std::vector<std::uint8_t> wanted;
    std::vector<std::uint64_t> lost;
    for (std::uint64_t at = start; at < end; ++at) {
      wanted.push_back(static_cast<std::uint8_t>(at));
      if (at % 7 == 0) lost.push_back(at - start);
    }
    REQUIRE(found.size() == wanted.size());
    for (const std::uint64_t at : lost) found[at] = wanted[at];
    CHECK(found == wanted);
    CHECK(std::ranges::equal(done.gaps, lost, {}, &sluice::extent::position));
    REQUIRE(part->notices().size() == 1);
    CHECK(part->notices()[0].starts_with("at 0: counts (likewise "));
  }
}

}  // namespace
