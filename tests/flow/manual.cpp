// The examples of docs/stages.md and docs/custom-stages.md that no other program has.
#include "shapes.hpp"
#include "sluice/flow/reshape.hpp"
#include "sluice/flow/unpack.hpp"
#include "sluice/flow/untyped.hpp"

namespace {

using floats = std::vector<float>;

struct average {
  SLUICE_FN float operator()(sluice::recent<float> near) const {
    float total = 0;
    for (std::size_t k = 0; k < near.size(); ++k) total += near[k];
    return total / static_cast<float>(near.size());
  }
};

}  // namespace

TEST_SUITE_BEGIN("simulated");

TEST_CASE("the manual's maps, windows and packed samples") {
  const auto rows = sluice::input<float>("rows", sluice::dims{2, 3});
  const auto exposure = sluice::input<float>("exposure");
  const sluice::table gain_of_row(std::vector<float>{1, 10}, {2, 1});
  const sluice::pipeline level{sluice::inputs(rows, exposure), sluice::outputs(rows * gain_of_row / exposure)};
  floats found;
  level.run({floats{2, 4, 6, 2, 4, 6}, floats{2}}, {found}, {.device = test::accelerator()});
  CHECK(found == floats{1, 2, 3, 10, 20, 30});

  const auto price = sluice::input<float>("price");
  const auto detrended = price - sluice::window({.history = 1, .ahead = 1}, average{}, price);
  test::check_everywhere<float, float>(price, detrended, {3, 6, 9, 12}, {0, 0, 0, 5}, 1);

  const auto bytes = sluice::input<std::uint8_t>("bytes", 3);
  const auto samples = sluice::unframe(sluice::unpack<12, std::int16_t>(bytes));
  test::check_everywhere<std::uint8_t, std::int16_t>(bytes, samples, {0x23, 0xE1, 0xFF}, {0x123, -2}, 2);
}

TEST_CASE("the manual's stage that holds a record back") {
  const auto x = sluice::input<float>("x");
  const auto stretches = [](const sluice::context& chunk, std::span<const float> in, std::span<int> lengths) {
    int& open = *chunk.state<int>();
    for (const float value : in) {
      if (value != 0) ++open;
      if (value == 0 && open != 0) lengths[(*chunk.records)++] = std::exchange(open, 0);
    }
    if (chunk.last && open != 0) lengths[(*chunk.records)++] = open;
  };
  const auto lengths =
      sluice::custom<int>({.state = sluice::carried(0), .yield = sluice::yield::records}, stretches, x);
  test::check_everywhere<float, int>(x, lengths, {1, 0, 0, 1, 1, 1, 0, 1, 1}, {1, 3, 2}, 3, false);
}

TEST_CASE("the manual's untyped stage") {
  const sluice::any_signal x = sluice::input("x", sluice::element_type::f32);
  const auto delay = [](const sluice::context&, std::span<const sluice::any_view> views) {
    if (views[0].on_gpu) throw std::runtime_error("this stage is for the CPU");
    std::memcpy(views[1].data, views[0].data, views[1].bytes);
  };
  const sluice::any_signal late = sluice::custom({.history = 2}, {x.port().type}, delay, {x}).front();
  test::check_everywhere<float, float>(x.as<float>(), late.as<float>(), {1, 2, 3, 4}, {0, 0, 1, 2}, 4);
}

TEST_SUITE_END();
