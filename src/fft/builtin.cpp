// The CPU's transforms without FFTW. A length with a prime factor above 7 becomes a convolution, by Bluestein's method,
// and a real row of even length becomes a complex one of half that length.
#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>
#include <numbers>

#include "fft/stockham.hpp"
#include "fft/transform.hpp"
#include "sluice/device/vectors.hpp"
#include "sluice/kernels/portable.hpp"

namespace sluice::fft::detail {
namespace {

using stockham::planes;
using stockham::point;

/// Empty if the length has a larger prime factor. Fours come first, since they soon give long strides.
std::vector<std::size_t> radices_of(std::size_t length) {
  std::vector<std::size_t> radices;
  for (const std::size_t radix : {4, 2, 7, 5, 3}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? radices : std::vector<std::size_t>();
}

/// exp(-2 pi i k / n), as a product from two short tables.
class unit_roots {
 public:
  explicit unit_roots(std::size_t n) : n_(n) {
    const auto exact = [n](std::size_t k) {
      const long double angle = -2 * std::numbers::pi_v<long double> * k / n;
      const long double re = 4 * k % n == 0 ? std::round(std::cos(angle)) : std::cos(angle);
      const long double im = 4 * k % n == 0 ? std::round(std::sin(angle)) : std::sin(angle);
      return point<double>{static_cast<double>(re), static_cast<double>(im)};
    };
    for (std::size_t k = 0; k < std::min(n, fine_steps); ++k) fine_.push_back(exact(k));
    for (std::size_t k = 0; k < n; k += fine_steps) coarse_.push_back(exact(k));
  }

  template <class Real>
  [[nodiscard]] point<Real> at(std::size_t k) const {
    const point<double> root = coarse_[k % n_ / fine_steps] * fine_[k % n_ % fine_steps];
    return {static_cast<Real>(root.re), static_cast<Real>(root.im)};
  }

 private:
  static constexpr std::size_t fine_steps = 1024;

  std::size_t n_;
  std::vector<point<double>> fine_;
  std::vector<point<double>> coarse_;
};

template <class Real>
class builtin_plan final : public cpu_plan {
 public:
  explicit builtin_plan(const transform& what)
      : what_(what),
        is_halved_(what.is_real() && what.length % 2 == 0),
        points_(is_halved_ ? what.length / 2 : what.length),
        padded_(points_) {
    if (points_ != 1 && radices_of(points_).empty()) {
      for (padded_ = (2 * points_ + 14) / 16 * 16; radices_of(padded_).empty();) padded_ += 16;
    }
    values_ = allocate(padded_);
    spare_ = allocate(padded_);
    plan_passes();
    if (padded_ != points_) plan_chirp();
    if (!is_halved_) return;
    const unit_roots roots(what.length);
    halving_ = allocate(points_);
    for (std::size_t bin = 0; bin < points_; ++bin) halving_.store(bin, roots.at<Real>(bin));
  }

  void run(const void* input, void* output) override {
    const auto* const from = static_cast<const Real*>(input);
    auto* const to = static_cast<Real*>(output);
    sluice::detail::has_wide_vectors() ? run_wide(from, to) : run_narrow(from, to);
  }

 private:
  SLUICE_DETAIL_WIDE_VECTORS void run_wide(const Real* input, Real* output) { run_with<32>(input, output); }
  [[gnu::flatten]] void run_narrow(const Real* input, Real* output) { run_with<16>(input, output); }

  template <std::size_t VectorBytes>
  void run_with(const Real* input, Real* output) {
    read(input, what_.is_inverse() ? values_.swapped() : values_);
    const bool has_chirp = padded_ != points_;
    if (has_chirp) {
      multiply(values_, chirp_, points_);
      std::fill(values_.re + points_, values_.re + padded_, 0);
      std::fill(values_.im + points_, values_.im + padded_, 0);
    }
    for (int round = 0; round < (has_chirp ? 2 : 1); ++round) {
      stockham::run<VectorBytes>(passes_, values_, spare_);
      if (!has_chirp) break;
      if (round == 0) multiply(values_, chirp_spectrum_, padded_);
      values_ = values_.swapped();
    }
    if (has_chirp) multiply(values_, chirp_, points_);
    write(what_.is_inverse() ? values_.swapped() : values_, output);
  }

  static void multiply(planes<Real> values, planes<Real> factors, std::size_t count) {
#pragma GCC ivdep
    for (std::size_t at = 0; at < count; ++at) values.store(at, values.load(at) * factors.load(at));
  }

  static void split(const Real* pairs, planes<Real> to, std::size_t count) {
#pragma GCC ivdep
    for (std::size_t at = 0; at < count; ++at) to.store(at, point<Real>{pairs[2 * at], pairs[2 * at + 1]});
  }

  static void put(Real* pairs, std::size_t at, point<Real> value) {
    pairs[2 * at] = value.re;
    pairs[2 * at + 1] = value.im;
  }

  /// The imaginary parts of a real row's first bin, and of its last if the length is even, are ignored.
  void read(const Real* input, planes<Real> to) const {
    const std::size_t count = points_;
    if (what_.kind == kind::inverse_real && is_halved_) {
      const planes<Real> bins = spare_;
      const planes<Real> roots = halving_;
      split(input, bins, count);
      to.store(0, point<Real>{input[0] + input[2 * count], input[0] - input[2 * count]});
#pragma GCC ivdep
      for (std::size_t bin = 1; bin < count; ++bin) {
        const point<Real> own = bins.load(bin);
        const point<Real> mirrored = bins.load(count - bin).conjugate();
        to.store(bin, own + mirrored - ((own - mirrored) * roots.load(bin).conjugate()).times_minus_i());
      }
    } else if (what_.kind == kind::inverse_real) {
      split(input, to, what_.bins());
      to.im[0] = 0;
      for (std::size_t bin = 1; bin < what_.bins(); ++bin) to.store(count - bin, to.load(bin).conjugate());
    } else if (what_.kind == kind::forward_real && !is_halved_) {
      std::copy_n(input, count, to.re);
      std::fill_n(to.im, count, 0);
    } else {
      split(input, to, count);
    }
  }

  void write(planes<Real> from, Real* output) const {
    const std::size_t count = points_;
    if (what_.kind == kind::forward_real && is_halved_) {
      const planes<Real> roots = halving_;
      put(output, 0, {from.re[0] + from.im[0], 0});
      put(output, count, {from.re[0] - from.im[0], 0});
#pragma GCC ivdep
      for (std::size_t bin = 1; bin < count; ++bin) {
        const point<Real> own = from.load(bin);
        const point<Real> mirrored = from.load(count - bin).conjugate();
        put(output, bin, (own + mirrored + ((own - mirrored) * roots.load(bin)).times_minus_i()).scaled(Real{0.5}));
      }
    } else if (what_.kind == kind::inverse_real && !is_halved_) {
      std::copy_n(from.re, count, output);
    } else {
      const std::size_t pairs = what_.kind == kind::forward_real ? what_.bins() : count;
#pragma GCC ivdep
      for (std::size_t at = 0; at < pairs; ++at) put(output, at, from.load(at));
      if (what_.kind == kind::forward_real) output[1] = 0;
    }
  }

  /// Each plane starts at another cache line of a page, or strides of 4 KiB would put them all in one set of the cache.
  planes<Real> allocate(std::size_t count) {
    const auto plane = [&] {
      const std::size_t alignment = count * sizeof(Real) < 1024 ? 64 : 4096;
      const std::size_t offset = storage_.size() * 9 * 64 % alignment;
      std::vector<Real>& kept = storage_.emplace_back(count + (alignment + offset) / sizeof(Real));
      void* first = kept.data();
      std::size_t room = kept.size() * sizeof(Real);
      return static_cast<Real*>(std::align(alignment, 0, first, room)) + offset / sizeof(Real);
    };
    return {plane(), plane()};
  }

  void plan_passes() {
    const unit_roots roots(padded_);
    std::size_t stride = 1;
    for (const std::size_t radix : radices_of(padded_)) {
      const std::size_t groups = padded_ / stride / radix;
      stockham::pass<Real> step{radix, groups, stride, allocate((radix - 1) * groups), {}};
      for (std::size_t output = 1; output < radix; ++output) {
        for (std::size_t group = 0; group < groups; ++group) {
          step.twiddles.store((output - 1) * groups + group, roots.at<Real>(output * group * stride));
        }
      }
      for (std::size_t k = 0; k < radix; ++k) step.roots.at(k) = roots.at<Real>(k * groups * stride);
      passes_.push_back(step);
      stride *= radix;
    }
  }

  void plan_chirp() {
    const unit_roots roots(2 * points_);
    std::vector<point<double>> filter(padded_);
    chirp_ = allocate(points_);
    for (std::size_t at = 0; at < points_; ++at) {
      chirp_.store(at, roots.at<Real>(at * at));
      filter[at] = roots.at<double>(at * at).conjugate().scaled(1 / static_cast<double>(padded_));
      filter[(padded_ - at) % padded_] = filter[at];
    }
    std::vector<point<double>> bins(padded_);
    plan_on_cpu({kind::forward_complex, padded_, sizeof(double)})->run(filter.data(), bins.data());
    chirp_spectrum_ = allocate(padded_);
    for (std::size_t bin = 0; bin < padded_; ++bin) {
      chirp_spectrum_.store(bin, point<Real>{static_cast<Real>(bins[bin].re), static_cast<Real>(bins[bin].im)});
    }
  }

  transform what_;
  bool is_halved_;
  std::size_t points_;  // Of the complex transform.
  std::size_t padded_;  // Of the passes, which is more where there is a chirp.
  std::deque<std::vector<Real>> storage_;
  std::vector<stockham::pass<Real>> passes_;
  planes<Real> values_{};
  planes<Real> spare_{};
  planes<Real> halving_{};
  planes<Real> chirp_{};
  planes<Real> chirp_spectrum_{};
};

}  // namespace

const std::size_t cpu_products_per_point = 300;

std::shared_ptr<cpu_plan> plan_on_cpu(const transform& what) {
  if (what.real_bytes == sizeof(float)) return std::make_shared<builtin_plan<float>>(what);
  return std::make_shared<builtin_plan<double>>(what);
}

}  // namespace sluice::fft::detail
