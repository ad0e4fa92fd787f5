// sluice::complex against std::complex.
#include <complex>

#include "shapes.hpp"

namespace {

using ours = sluice::complex<double>;
using theirs = std::complex<double>;
using sample = sluice::complex<std::int8_t>;

bool near(ours found, theirs expected) {
  return std::abs(theirs(found.real(), found.imag()) - expected) <= 1e-14 * std::abs(expected);
}

}  // namespace

TEST_CASE("complex arithmetic agrees with the standard library's") {
  const std::vector<float> parts = test::noise(2000, 1);
  for (std::size_t at = 0; at < parts.size(); at += 4) {
    const double scale = at % 8 == 0 ? 1 : 1e200;  // Its square overflows.
    const theirs a(parts[at], parts[at + 1]);
    const theirs b(parts[at + 2] * scale, parts[at + 3] * scale);
    const ours x(a.real(), a.imag());
    const ours y(b.real(), b.imag());
    ours z = x;
    CHECK(near(x / y, a / b));
    CHECK(near(2 / y, 2.0 / b));
    CHECK(near(z += y, a + b));
    CHECK(near(z *= x, (a + b) * a));
    CHECK(near(z /= 2, (a + b) * a / 2.0));
    CHECK(near((z = x) -= 3, a - 3.0));
    CHECK(near(abs(y), std::abs(b)));
    CHECK(near(arg(x), std::arg(a)));
  }
  CHECK(ours(1, -1) / ours(0, 0) == ours(INFINITY, -INFINITY));
  static_assert(!sluice::detail::standard_complex<ours> && sluice::detail::standard_complex<theirs>);
}

TEST_CASE("IQ samples keep their magnitude, and meet floating point in floating point") {
  using wide = sluice::complex<std::int16_t>;
  using single = sluice::complex<float>;
  CHECK(norm(sample(-128, -128)) == 32768);
  CHECK(norm(wide(-32768, -32768)) == 2147483648);
  CHECK(abs(sample(3, -4)) == 5);
  CHECK(sample(3, -5) * 0.5F == single(1.5F, -2.5F));
  CHECK(sluice::complex<std::uint8_t>(255, 0) - single(127.5F, 127.5F) == single(127.5F, -127.5F));
  CHECK(sample(100, 1) + conj(sample(100, 2)) == sample(-56, -1));
  CHECK(wide(-32768, -32768) * wide(-32768, -32768) == wide(0, 0));
}

TEST_CASE("signals of IQ samples have their element types, and complex signals divide") {
  using single = sluice::complex<float>;
  const auto x = sluice::input<sample>("x");
  const sluice::pipeline subject(sluice::inputs(x), sluice::outputs(x * x + 1, single(0, 50) / (x * 1.0F)));
  CHECK(subject.inputs()[0].type == sluice::element_type::ci8);
  std::vector<sample> squares;
  std::vector<single> ratios;
  subject.run({std::vector<sample>{{2, 2}, {0, -25}}}, {squares, ratios}, {.device = sluice::device::cpu()});
  CHECK(squares == std::vector<sample>{{1, 8}, {-112, 0}});
  CHECK(ratios == std::vector<single>{{12.5F, 12.5F}, {-2, 0}});
}
