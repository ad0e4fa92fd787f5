// A run that goes on from a checkpoint gives exactly what an unbroken run gives.
#include "subjects.hpp"

using namespace test;
using saved_bytes = std::vector<std::byte>;

namespace {

using maker = int_pipeline (*)();
// Each restart makes its pipeline anew, as a new process would.
const std::array<maker, 8> makers{doubler,
                                  sum_of_three,
                                  running_sum,
                                  ends_of_runs,
                                  odd_values,
                                  host_sum,
                                  [] { return plus_later(50); },
                                  [] { return sums_of_groups(7); }};

ints unbroken(maker make, const ints& x) {
  ints expected;
  make().run({x}, {expected}, {.device = accelerator(), .chunk = sluice::whole});
  return expected;
}

saved_bytes checkpoint_after(const int_pipeline& subject, const ints& x) {
  auto live = subject.start([](sluice::chunk<number>) {}, {.device = accelerator()});
  live.push(x);
  return live.checkpoint();
}

}  // namespace

TEST_CASE("a stream may stop and go on anywhere, live or as messages, under any schedule") {
  const ints x = integers(1500, 1, 4);
  std::mt19937_64 random(1);
  for (const maker make : makers) {
    ints found;
    saved_bytes saved = checkpoint_after(make(), {});
    for (std::size_t at = 0, size = 0; at < x.size(); at += size) {
      size = std::min<std::size_t>(random() % 400, x.size() - at);
      const auto piece = std::span(x).subspan(at, size);
      sluice::schedule how = random_schedule(random, size);
      INFO((&make - makers.data()), " at ", at, ": ", describe(how));
      CHECK(sluice::inspect_checkpoint(saved).position == at);
      CHECK(sluice::inspect_checkpoint(saved).outputs.at(0) == found.size());
      if (random() % 2 == 0) {
        auto producer = make().serve(how).connect(saved);
        producer.submit({piece}, append_to(found));
        saved = producer.checkpoint();
        continue;
      }
      how.resume = saved;
      auto live = make().start(append_to(found), how);
      live.push(piece);
      saved = live.checkpoint();
    }
    make().start(append_to(found), {.device = accelerator(), .resume = saved}).finish();
    CHECK(found == unbroken(make, x));
  }
}

TEST_CASE("run takes checkpoints by itself, and goes on from any of them, over arrays and over pipes") {
  const ints x = integers(1000, 2, 4);
  std::mt19937_64 random(2);
  for (const maker make : makers) {
    const ints expected = unbroken(make, x);
    for (const bool in_order : {false, true}) {
      const auto run = [&](ints& found, const sluice::schedule& how) {
        trickle pipe(std::as_bytes(std::span(x)), {333});
        in_order ? make().run({pipe}, {found}, how) : make().run({x}, {found}, how);
      };
      sluice::schedule how = random_schedule(random, x.size());
      INFO((&make - makers.data()), ": ", describe(how));
      std::vector<saved_bytes> saved;
      ints found;
      how.chunk = 90;
      how.checkpoint_every = 0s;
      how.on_checkpoint = [&](std::span<const std::byte> taken) {
        const auto written = static_cast<std::ptrdiff_t>(sluice::inspect_checkpoint(taken).outputs.at(0));
        CHECK(std::equal(expected.begin(), expected.begin() + written, found.begin()));
        saved.emplace_back(taken.begin(), taken.end());
      };
      run(found, how);
      CHECK(found == expected);
      REQUIRE(saved.size() == 11);

      how = random_schedule(random, x.size());
      how.resume = saved[random() % saved.size()];
      found.resize(sluice::inspect_checkpoint(*how.resume).outputs.at(0));
      run(found, how);
      CHECK(found == expected);
    }
  }
}

TEST_CASE("a long history and a changed parameter are in the checkpoint") {
  const ints x = integers(60'000, 3);
  ints found;
  auto before = plus_later(20'000).start(append_to(found), {.device = accelerator(), .chunk = 3000});
  before.push(std::span(x).first(47'111));
  const saved_bytes saved = before.checkpoint();
  for (const std::size_t chunk : {1000, 50'000}) {
    ints all = found;
    plus_later(20'000).run({x}, {all}, {.device = accelerator(), .chunk = chunk, .resume = saved});
    CHECK(all == plus_later(x, 20'000));
  }

  const sluice::parameter<number> gain(1);
  auto live = scaled_sum_of_three(gain).start({.device = accelerator()});
  live.push(ints{1, 1});
  live.set(gain, 10);
  const saved_bytes changed = live.checkpoint();
  auto producer = scaled_sum_of_three(sluice::parameter<number>(1)).serve({.device = accelerator()}).connect(changed);
  producer.call({ints{1, 1, 1}}, {found});
  CHECK(found == ints{12, 21, 30});
}

TEST_CASE("a checkpoint that is cut, damaged, newer or of another definition is refused with the reason") {
  const saved_bytes saved = checkpoint_after(sum_of_three(), {1, 2, 3});
  const auto refusal = [](const int_pipeline& subject, std::span<const std::byte> given) {
    return error_from([&] { (void)subject.start({.device = accelerator(), .resume = given}); });
  };
  const auto subject = sum_of_three();
  for (std::size_t at = 0; at < saved.size(); ++at) {
    CAPTURE(at);
    CHECK(contains(refusal(subject, std::span(saved).first(at)), "cut off"));
    saved_bytes damaged = saved;
    damaged[at] ^= std::byte{4};
    CHECK(contains(refusal(subject, damaged), at < 8    ? "no checkpoint"
                                              : at < 16 ? "format version"
                                              : at < 24 ? "the checkpoint is"
                                                        : "damaged"));
  }
  CHECK(contains(refusal(running_sum(), saved), "another definition"));
  CHECK(contains(refusal(lookup({1, 2}), checkpoint_after(lookup({1, 3}), {})), "another definition"));
  CHECK(contains(error_from([] { checkpoint_after(with_host_hook(), {}); }), "stage 'hook' runs on the host"));
  ints found;
  CHECK(contains(error_from([&] { subject.run({ints{1}}, {found}, {.device = accelerator(), .resume = saved}); }),
                 "at item 3, but the input has only 1"));
  const auto two = sluice::device::several({accelerator(1), accelerator(2)});
  CHECK(contains(error_from([&] { (void)subject.start({.device = two, .resume = saved}); }), "several devices"));
}

TEST_CASE("suspend delivers nothing that the resumed run does") {
  const ints x = integers(300, 1, 4);
  for (const maker make : makers) {
    ints found;
    auto live = make().start(append_to(found), {.device = accelerator()});
    live.push(std::span(x).first(123));
    const saved_bytes saved = live.suspend();
    CHECK(live.finished());
    CHECK_THROWS_AS(live.push(x), sluice::usage_error);
    auto later = make().start(append_to(found), {.device = accelerator(), .resume = saved});
    later.push(std::span(x).subspan(123));
    later.finish();
    CHECK(found == unbroken(make, x));
  }
}

TEST_CASE("a parameter that is set after a checkpoint has that value from there on") {
  const sluice::parameter<number> gain(2);
  const int_pipeline subject = scaled_sum_of_three(gain);
  const saved_bytes saved = checkpoint_after(subject, {1});
  subject.set(gain, 5);
  ints found(1);
  subject.run({ints{1, 1}}, {found}, {.device = accelerator(), .resume = saved});
  CHECK(found.back() == 2 + 5);
}
