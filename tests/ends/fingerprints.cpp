// A checkpoint is refused by any pipeline that differs in one setting of one stage.
#include <doctest/doctest.h>

#include <algorithm>
#include <bitset>
#include <sluice/fft/fft.hpp>
#include <sluice/flow/gather.hpp>
#include <sluice/flow/histogram.hpp>
#include <sluice/flow/keys.hpp>
#include <sluice/flow/records.hpp>
#include <sluice/flow/reduce.hpp>
#include <sluice/flow/reshape.hpp>
#include <sluice/flow/runs.hpp>
#include <sluice/flow/stencil.hpp>
#include <sluice/flow/text.hpp>
#include <sluice/flow/unpack.hpp>
#include <sluice/flow/untyped.hpp>

#include "resuming.hpp"

namespace {

using namespace sluice;
using test::contains;
using test::refusal_of;
using stream = sluice::signal<float>;
using floats = std::vector<float>;
using settings = std::bitset<8>;

/// Any kind of stage can call it.
struct constant {
  float value;

  float operator()(const auto&...) const { return value; }
};

struct above {
  float level;

  bool operator()(float value) const { return value > level; }
};

struct emit_constant {
  float value;

  void operator()(sample<float>, emitter<float>& emit) const { emit(value); }
};

struct fill {
  float value;

  void operator()(const context&, std::span<const float>, std::span<float> out) const { std::ranges::fill(out, value); }
  void operator()(std::uint64_t, std::span<const float>, std::span<float> out) const { std::ranges::fill(out, value); }
};

float number(bool setting) { return setting ? 2 : 1; }
std::size_t count(bool setting) { return setting ? 2 : 1; }
leftover rest(bool setting) { return setting ? leftover::pad : leftover::drop; }
auto weights(bool setting) { return table(floats{1, 2, 3, number(setting)}); }
const auto add = sum<float, float>();
auto filter_with(bool setting) { return one_pole<float>{number(setting), 0.5}; }
stream squares(const stream& x) { return reshape(frames(x, 16), {4, 4}); }
stream flat(const stream& items) { return unframe(reshape(items, {items.dims().count()})); }
auto key(const stream& x) { return cast<int>(x * 0); }

template <class Result>
struct kind {
  const char* name;
  std::size_t settings_count;
  Result (*build)(const stream&, settings);
};

const auto middles = std::to_array<kind<stream>>({
    {"arithmetic", 2, [](const stream& x, settings is) { return is[0] ? stream(x * number(is[1])) : stream(x + number(is[1])); }},
    {"order of operands", 1, [](const stream& x, settings is) { return is[0] ? stream(x - 1) : stream(1 - x); }},
    {"map", 1, [](const stream& x, settings is) -> stream { return map(constant{number(is[0])}, x); }},
    {"placeholder", 1, [](const stream& x, settings is) { return is[0] ? stream(map(constant{}, x, at::bin)) : stream(map(constant{}, x, at::channel)); }},
    {"table", 1, [](const stream& x, settings is) { return flat(frames(x, 4) * table(floats{1, 2, 3, number(is[0])}, dims{4})); }},
    {"window", 2, [](const stream& x, settings is) -> stream { return window(1 + count(is[0]), constant{number(is[1])}, x); }},
    {"decimate", 1, [](const stream& x, settings is) -> stream { return decimate(x, 1 + count(is[0])); }},
    {"frames", 3, [](const stream& x, settings is) { return flat(frames(x, 2 + count(is[0]), count(is[1]), rest(is[2]))); }},
    {"taper", 1, [](const stream& x, settings is) { return flat(frames(x, weights(is[0]))); }},
    {"transpose", 1, [](const stream& x, settings is) { return flat(transpose(reshape(frames(x, 8), {2, 2, 2}), is[0] ? std::vector{1, 0, 2} : std::vector{0, 2, 1})); }},
    {"slice", 3, [](const stream& x, settings is) { return flat(slice(squares(x), is[0] ? 1 : 0, count(is[1]) - 1, count(is[1]) + count(is[2]), count(is[2]))); }},
    {"stencil", 4, [](const stream& x, settings is) { return flat(stencil(is[0] ? dims{1, 3} : dims{3, 1}, constant{number(is[1])}, squares(x), static_cast<edge>(count(is[2]) + 2 * count(is[3]) - 2))); }},
    {"gather", 4, [](const stream& x, settings is) -> stream { return gather<float>({.rate = {1, count(is[0])}, .history = count(is[1]), .ahead = count(is[2])}, constant{number(is[3])}, x); }},
    {"unpack", 1, [](const stream& x, settings is) { return flat(cast<float>(unpack<4>(frames(cast<std::uint8_t>(x * 0), 2), is[0] ? bit_order::highest_first : bit_order::lowest_first))); }},
    {"fir", 2, [](const stream& x, settings is) -> stream { return fir(x, weights(is[0]), count(is[1])); }},
    {"resample", 3, [](const stream& x, settings is) -> stream { return resample(x, weights(is[0]), count(is[1]), 1 + 2 * count(is[2])); }},
    {"convolve", 2, [](const stream& x, settings is) -> stream { return fft::convolve(x, table(floats(400, number(is[0]))), count(is[1])); }},
    {"channelize", 2, [](const stream& x, settings is) { return flat(map(constant{}, fft::channelize(x, weights(is[0]), 2 * count(is[1])))); }},
    {"inverse_real", 1, [](const stream& x, settings is) { return flat(fft::inverse_real(fft::forward(frames(x, 4)), 3 + count(is[0]))); }},
    {"direction", 1, [](const stream& x, settings is) { const auto bins = fft::inverse(fft::forward(frames(x, 4))); return flat(map(constant{}, is[0] ? signal<complex<float>>(fft::inverse(bins)) : fft::forward(bins))); }},
    {"reduce_every", 3, [](const stream& x, settings is) -> stream { return reduce_every(x, 1 + count(is[0]), filter_with(is[1]), rest(is[2])); }},
    {"reduce_axis", 2, [](const stream& x, settings is) { return flat(reduce_axis(squares(x), is[0] ? 1 : 0, filter_with(is[1]))); }},
    {"scan", 1, [](const stream& x, settings is) -> stream { return scan(x, filter_with(is[0])); }},
    {"scan_by_key", 3, [](const stream& x, settings is) -> stream { return is[0] ? scan_by_key(key(x), x, filter_with(is[1]), dense_keys{count(is[2])}) : scan_by_key(key(x), x, filter_with(is[1]), sparse_keys{count(is[2])}); }},
    {"custom", 3, [](const stream& x, settings is) -> stream { return custom<float>({.history = count(is[0]), .ahead = count(is[1])}, fill{number(is[2])}, x); }},
    {"on_host", 1, [](const stream& x, settings is) -> stream { return on_host<float>("host", order::parallel, fill{number(is[0])}, x); }},
});

const auto lasts = std::to_array<kind<any_signal>>({
    {"reduce", 1,
     [](const stream& x, settings is) {
       return is[0] ? any_signal(reduce(x, minimum<float>())) : any_signal(reduce(x, maximum<float>()));
     }},
    {"histogram", 3,
     [](const stream& x, settings is) -> any_signal {
       return histogram(x, count(is[0]), -number(is[1]), number(is[2]));
     }},
    {"filter", 1, [](const stream& x, settings is) -> any_signal { return filter(x, above{number(is[0])}); }},
    {"find", 1, [](const stream& x, settings is) -> any_signal { return find(x, above{number(is[0])}); }},
    {"runs", 2,
     [](const stream& x, settings is) -> any_signal { return runs(x, above{number(is[0])}, filter_with(is[1])); }},
    {"emit", 3,
     [](const stream& x, settings is) -> any_signal {
       return emit<float>({.history = count(is[0]), .ahead = count(is[1])}, emit_constant{number(is[2])}, x);
     }},
    {"keys", 2,
     [](const stream& x, settings is) -> any_signal {
       return reduce_by_key(key(x), x, filter_with(is[0]), dense_keys{count(is[1])});
     }},
    {"periods", 2,
     [](const stream& x, settings is) -> any_signal {
       return reduce_by_key(key(x), x, add, {.capacity = count(is[0]), .per = period(key(x), is[1] ? 2 : 1)});
     }},
    {"split", 2,
     [](const stream& x, settings is) -> any_signal {
       return map(constant{}, split(cast<char>(x * 0), is[0] ? ',' : ';', {.longest = 4096 * count(is[1])}));
     }},
    {"contains", 1,
     [](const stream& x, settings is) -> any_signal {
       return find(split(cast<char>(x * 0)), sluice::contains(is[0] ? "a" : "b"));
     }},
});

/// The last of its steps is one of `lasts`.
struct recipe {
  struct step {
    std::size_t kind;
    settings chosen;
  };

  [[nodiscard]] any_pipeline build() const {
    const stream first = input<float>("x");
    stream x = first;
    for (const step& each : std::span(steps).first(steps.size() - 1)) x = middles[each.kind].build(x, each.chosen);
    return {{first}, {lasts[steps.back().kind].build(x, steps.back().chosen)}};
  }

  std::vector<step> steps;
};

TEST_CASE("a random pipeline takes its own checkpoint, and refuses it once any one setting has changed") {
  std::mt19937_64 random(1);
  for (std::size_t index = 0; index < middles.size() + lasts.size(); ++index) {
    const bool is_last = index >= middles.size();
    const std::size_t which = is_last ? index - middles.size() : index;
    const std::string name = is_last ? lasts[which].name : middles[which].name;
    for (std::size_t setting = 0; setting < (is_last ? lasts[which].settings_count : middles[which].settings_count);
         ++setting) {
      recipe drawn;
      for (std::size_t left = 1 + random() % 3; left != 0; --left)
        drawn.steps.push_back({random() % middles.size(), settings(random())});
      drawn.steps.push_back({random() % lasts.size(), settings(random())});
      recipe::step& changed = is_last ? drawn.steps.back() : drawn.steps[random() % (drawn.steps.size() - 1)];
      changed.kind = which;
      INFO(name, ", setting ", setting);
      const any_pipeline first = drawn.build();
      CHECK(refusal_of(first, drawn.build()) == "");
      changed.chosen.flip(setting);
      CHECK(contains(refusal_of(first, drawn.build()), "belongs to another definition"));
    }
  }
}

TEST_CASE("the names of inputs and fusion are no part of a definition, but a stage's name is") {
  const stream x = input<float>("x");
  const stream y = input<float>("y");
  const any_pipeline fused({x}, {scan(x * 2 + 1, add)});
  const any_pipeline stored({y}, {scan(stream(stream(y * 2) + 1), add)});
  CHECK(refusal_of(fused, stored) == "");
  CHECK(
      contains(refusal_of(fused, any_pipeline({x}, {scan(stage("version 2", x * 2 + 1), add)})), "another definition"));
}

TEST_CASE("the input's length is compared, and a change that is called harmless resumes") {
  const stream x = input<float>("x");
  const pipeline total{inputs(x), outputs(reduce(x, add))};
  std::vector<std::byte> saved;
  floats found;
  total.run({floats(100, 1)}, {found},
            {.device = device::cpu(),
             .chunk = 10,
             .threads = 1,
             .on_checkpoint =
                 [&](std::span<const std::byte> taken) {
                   if (saved.empty()) saved.assign(taken.begin(), taken.end());
                 },
             .checkpoint_every = {}});
  const auto done = static_cast<float>(inspect_checkpoint(saved).position);
  CHECK(contains(test::error_from([&] { total.run({floats(200, 1)}, {found}, {.resume = saved}); }),
                 "an input of 100 items, and this one has 200"));
  const pipeline doubled{inputs(x), outputs(reduce(x * 2, add))};
  doubled.run({floats(200, 1)}, {found}, {.device = device::cpu(), .resume = doubled.accept_changes(saved)});
  CHECK(found == floats{done + 2 * (200 - done)});
  const pipeline other{inputs(x), outputs(fir(x, weights(true)))};
  CHECK(contains(test::error_from([&] { (void)other.accept_changes(saved); }), "cannot be accepted"));
}

}  // namespace
