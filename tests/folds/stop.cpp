// Stopping in the middle of a chunk, which only the CPU can do.
#include <doctest/doctest.h>

#include "folds/hash.hpp"
#include "sluice/flow/histogram.hpp"
#include "sluice/flow/keys.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"

namespace {

using namespace test;

/// Asks for a stop, and counts the values that are still computed.
struct stopping {
  std::stop_source* source;
  std::size_t* calls;

  std::int32_t operator()(std::int32_t x) const {
    if (++*calls == 1) source->request_stop();
    return x;
  }
};

}  // namespace

TEST_CASE("a long chunk on the CPU gives up soon after a stop") {
  std::stop_source source;
  std::size_t calls = 0;
  const ints x(1'000'000);
  const auto in = sluice::input<std::int32_t>("x");
  const auto watched = sluice::map(stopping{&source, &calls}, in);
  const auto gives_up = [&]<class T>(const sluice::signal<T>& result) {
    source = {};
    calls = 0;
    std::vector<T> out;
    const sluice::schedule how{.device = sluice::device::cpu(), .chunk = sluice::whole, .stop = source.get_token()};
    CHECK_THROWS_AS(sluice::pipeline(sluice::inputs(in), sluice::outputs(result)).run({x}, {out}, how),
                    sluice::cancelled);
    CHECK((calls != 0 && calls < x.size() / 10));
  };
  gives_up(sluice::reduce(watched, hash{}));
  gives_up(sluice::histogram(watched, 4, 0, 1));
  gives_up(sluice::filter(watched, above{0}));
  gives_up(sluice::runs(watched, above{0}, hash{}));
  gives_up(sluice::scan(watched, hash{}));
  gives_up(sluice::reduce_every(watched, 3, hash{}));
  gives_up(sluice::scan_by_key(in, watched, hash{}, {.keys = 1}));
}
