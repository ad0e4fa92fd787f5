#include "filters/cascade.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <complex>
#include <numbers>

#include "filters/recursion.hpp"

namespace sluice::detail {
namespace {

using precise = long double;

/// The pole that is farther from 0.
std::complex<double> outer_pole(const biquad& section) {
  const double middle = -section.a1 / 2;
  const double squared_distance = std::fma(middle, middle, -section.a2);
  if (squared_distance < 0) return {middle, std::sqrt(-squared_distance)};
  return middle + std::copysign(std::sqrt(squared_distance), middle);
}

/// A pole on the unit circle, as of a running sum, may lie just outside it once its coefficients are rounded.
bool is_stable(const biquad& section) {
  constexpr double slack = 1e-13;
  return std::abs(section.a2) <= 1 + slack && std::abs(section.a1) <= 1 + section.a2 + slack;
}

}  // namespace

cascade::cascade(const std::string& name, std::span<const biquad> given) {
  if (given.empty() || given.size() > most_sections) {
    throw usage_error(fmt::format("{} takes 1 to {} sections, not {}", name, most_sections, given.size()));
  }
  for (const auto& [b0, b1, b2, a0, a1, a2] : given) {
    const biquad section{b0 / a0, b1 / a0, b2 / a0, 1, a1 / a0, a2 / a0};
    if (!std::isfinite(section.b0 + section.b1 + section.b2 + a0 + section.a1 + section.a2)) {
      throw usage_error(fmt::format(
          "{} needs finite coefficients and an a0 that is not 0, but section {} is ({}, {}, {}, {}, {}, {})", name,
          sections_.size(), b0, b1, b2, a0, a1, a2));
    }
    const std::complex<double> pole = outer_pole(section);
    if (!is_stable(section)) {
      throw usage_error(fmt::format("{} is unstable: section {} has a pole of magnitude {}, which is above 1", name,
                                    sections_.size(), std::abs(pole)));
    }
    sections_.push_back(section);
    angles_.push_back(std::arg(pole));
    radius_ = std::max(radius_, std::abs(pole));
  }
  constexpr int steps = 256;
  for (int step = 0; step <= steps; ++step) angles_.push_back(std::numbers::pi * step / steps);
}

double cascade::log_gain(double circle) const {
  double highest = -HUGE_VAL;
  for (const double angle : angles_) {
    const std::complex<double> delay = std::polar(1 / circle, -angle);
    double sum = 0;
    for (const biquad& each : sections_) {
      sum += std::log(std::abs(each.b0 + (each.b1 + each.b2 * delay) * delay)) -
             std::log(std::abs(1.0 + (each.a1 + each.a2 * delay) * delay));
    }
    highest = std::max(highest, sum);
  }
  return highest;
}

// By Cauchy's estimate, item n of the impulse response is at most `circle^n` times the gain on any circle that holds
// all poles. That also covers poles that repeat, and zeros.
std::int64_t cascade::settling_items(double tolerance) const {
  if (radius_ > 1 - 1e-11) return never_settles;
  const double circle = std::max(std::pow(radius_, 0.9), 0.1);
  const double excess = std::fmax(0, log_gain(circle) - log_gain(1));
  return static_cast<std::int64_t>(
      std::min<double>((std::log(tolerance) - excess) / std::log(circle) + 1, never_settles));
}

std::vector<double> cascade::steady_state() const {
  std::vector<double> state;
  precise in = 1;
  for (const biquad& each : sections_) {
    const precise out = in * (precise{each.b0} + each.b1 + each.b2) / (precise{1} + each.a1 + each.a2);
    state.insert(state.end(),
                 {static_cast<double>(out - each.b0 * in), static_cast<double>(each.b2 * in - each.a2 * out)});
    in = out;
  }
  return state;
}

std::vector<double> cascade::powers(std::int64_t items) const {
  const std::size_t order = 2 * sections_.size();
  std::vector<precise> matrix(order * order);
  for (std::size_t column = 0; column < order; ++column) {
    precise in = 0;
    for (std::size_t row = 0; row < order; row += 2) {
      const biquad& section = sections_[row / 2];
      const precise shear = shear_of(section);
      precise first = row == column ? 1 : 0;
      precise second = (row + 1 == column ? 1 : 0) - shear * first;
      advance_section(section, in, first, second);
      matrix[row * order + column] = first;
      matrix[(row + 1) * order + column] = second + shear * first;
    }
  }
  std::vector<double> all(matrix.begin(), matrix.end());
  for (; items > 1; items /= 2) {
    std::vector<precise> squared(matrix.size());
    for (std::size_t row = 0; row < order; ++row) {
      for (std::size_t inner = 0; inner <= (row | 1U); ++inner) {
        for (std::size_t column = 0; column <= (inner | 1U); ++column) {
          squared[row * order + column] += matrix[row * order + inner] * matrix[inner * order + column];
        }
      }
    }
    matrix = std::move(squared);
    all.insert(all.end(), matrix.begin(), matrix.end());
  }
  return all;
}

}  // namespace sluice::detail
