#include "jit/loops.hpp"

#include <math.h>

#include <bit>
#include <map>
#include <string>
#include <type_traits>
#include <utility>

#include "sluice/error.hpp"
#include "sluice/kernels/divider.hpp"
#include "sluice/kernels/operations.hpp"

namespace sluice::jit {
namespace {

using namespace detail::operations;

/// As `divider`, for dividends of 15 bits and divisors above 1. Its shift is a product too, which keeps vectors narrow.
struct narrow_divider {
  explicit narrow_divider(u32 divisor)
      : factor(((1U << (15 + std::bit_width(divisor - 1))) + divisor - 1) / divisor),
        shifter(1U << (16 - std::bit_width(divisor - 1))) {
    asm("" : "+r"(factor), "+r"(shifter), "+r"(zero));  // Or GCC would join the products in 32 bits.
  }

  [[nodiscard]] u16 quotient(u16 dividend) const { return high_half(high_half(2 * dividend, factor) ^ zero, shifter); }
  static u16 high_half(u16 a, u16 b) { return u32{a} * b >> 16U; }

  u16 factor;
  u16 shifter;
  u16 zero = 0;
};

/// `floor_divide` or `floored_remainder` by a divisor from 2 to 2^31 that is the same for all.
template <class T, bool GivesRest>
class by_constant {
 public:
  explicit by_constant(const void* divisors) : divider_(*static_cast<const T*>(divisors)) {}

  T operator()(T a, T b) const {
    // The complement of a negative number is not negative, and its quotient is the complement of the floored one.
    const T sign = is_signed<T> ? right_shift(a, T(8 * sizeof(T) - 1)) : 0;
    const T quotient = static_cast<T>(divider_.quotient(static_cast<T>(a ^ sign))) ^ sign;
    return GivesRest ? subtract(a, multiply(quotient, b)) : quotient;
  }

 private:
  static constexpr int digits = std::numeric_limits<T>::digits;

  std::conditional_t < digits < 16, narrow_divider,
      std::conditional_t<digits<32, detail::divider32, detail::divider64>> divider_;
};

template <class F, class... In, std::size_t... Index>
[[gnu::always_inline]] inline void apply(void* result, const void* const* arguments, std::size_t groups,
                                         std::index_sequence<Index...>) {
  const void* const from[] = {arguments[Index]...};
  auto* const to = static_cast<std::invoke_result_t<F, In...>*>(result);
  const F function = [&] {
    if constexpr (std::is_empty_v<F>) {
      return F();
    } else {
      return F(from[1]);
    }
  }();
#pragma GCC ivdep
  for (std::size_t at = 0; at < groups * group_values; ++at)
    to[at] = function(static_cast<const In*>(from[Index])[at]...);
}

template <class F, class... In>
void plain_loop(void* result, const void* const* arguments, std::size_t groups) {
  apply<F, In...>(result, arguments, groups, std::index_sequence_for<In...>());
}

#ifdef __x86_64__
template <class F, class... In>
[[gnu::target("avx2,fma,f16c"), gnu::flatten]] void wide_loop(void* result, const void* const* arguments,
                                                              std::size_t groups) {
  apply<F, In...>(result, arguments, groups, std::index_sequence_for<In...>());
}

template <class F, class... In>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma,f16c"), gnu::flatten]] void widest_loop(
    void* result, const void* const* arguments, std::size_t groups) {
  apply<F, In...>(result, arguments, groups, std::index_sequence_for<In...>());
}
#endif

enum class code : bool { scalar, vector };

template <code Code, class F, class... In>
loop best_loop() {
#ifdef __x86_64__
  if constexpr (Code == code::vector) {
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
      return widest_loop<F, In...>;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return wide_loop<F, In...>;
  }
#endif
  return plain_loop<F, In...>;
}

template <class... T>
struct types {};

constexpr types<f32, f64> floats;
constexpr types<u8, i8, u16, i16, u32, i32, u64, i64> integers;
constexpr types<u8, i8, u16, i16, u32, i32, u64, i64, f32, f64> numbers;
/// These serve the signed types too.
constexpr types<u8, u16, u32, u64> bits;
constexpr types<u8, u16, u32, u64, f32, f64> bits_and_floats;

template <class T>
constexpr int type_code = (is_floating<T> ? 'f'
                           : is_signed<T> ? 'i'
                                          : 'u') *
                              256 +
                          8 * sizeof(T);

class loop_table {
 public:
  loop_table();

  [[nodiscard]] loop find(std::string_view operation, std::string_view type) const {
    for (const char kind : {type.at(0), type.at(0) == 'i' ? 'u' : type.at(0)}) {
      const auto found = loops_.find({operation, kind * 256 + std::stoi(std::string(type.substr(1)))});
      if (found != loops_.end()) return found->second;
    }
    throw usage_error("a map has no operation " + std::string(operation) + " on " + std::string(type));
  }

 private:
  [[gnu::noinline]] void put(const char* operation, int type, loop found) { loops_[{operation, type}] = found; }

  template <int Arguments, code Code, class F, class... T>
  void add_all(const char* operation, F, types<T...>) {
    if constexpr (Arguments == 1) (put(operation, type_code<T>, best_loop<Code, F, T>()), ...);
    if constexpr (Arguments == 2) (put(operation, type_code<T>, best_loop<Code, F, T, T>()), ...);
    if constexpr (Arguments == 3) (put(operation, type_code<T>, best_loop<Code, F, T, T, T>()), ...);
  }
  template <class... T>
  void add_by_constant(types<T...>) {
    (put("floor_divide by constant", type_code<T>, best_loop<code::vector, by_constant<T, false>, T, T>()), ...);
    (put("floored_remainder by constant", type_code<T>, best_loop<code::vector, by_constant<T, true>, T, T>()), ...);
  }
  template <class F, class... T>
  void add_choice(const char* operation, F, types<T...>) {
    (put(operation, type_code<T>, best_loop<code::vector, F, T, T, u8>()), ...);
  }

  std::map<std::pair<std::string_view, int>, loop> loops_;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define NAMED(function) #function, [](auto... values) { return function(values...); }

loop_table::loop_table() {
  using enum code;
  add_all<2, vector>(NAMED(add), bits_and_floats);
  add_all<2, vector>(NAMED(subtract), bits_and_floats);
  add_all<2, vector>(NAMED(multiply), bits_and_floats);
  add_all<1, vector>(NAMED(negative), bits_and_floats);
  add_all<2, vector>(NAMED(equal), bits_and_floats);
  add_all<2, vector>(NAMED(not_equal), bits_and_floats);
  add_choice(NAMED(where), bits_and_floats);
  add_all<2, vector>(NAMED(bitwise_and), bits);
  add_all<2, vector>(NAMED(bitwise_or), bits);
  add_all<2, vector>(NAMED(bitwise_xor), bits);
  add_all<2, vector>(NAMED(left_shift), bits);
  add_all<2, vector>(NAMED(right_shift), integers);
  add_all<2, vector>(NAMED(less), numbers);
  add_all<2, vector>(NAMED(less_equal), numbers);
  add_all<2, vector>(NAMED(minimum), numbers);
  add_all<2, vector>(NAMED(maximum), numbers);
  add_all<2, vector>(NAMED(truncated_remainder), numbers);
  add_all<2, vector>(NAMED(floored_remainder), numbers);
  add_all<2, vector>(NAMED(floor_divide), numbers);
  add_by_constant(types<u8, i8, u16, i16, u32, i32, i64>());
  add_all<2, scalar>(NAMED(power), numbers);

  // A signed integer has the bits of the unsigned one, which the caller asks for in its place.
  add_all<1, vector>(NAMED(convert<u8>), numbers);
  add_all<1, vector>(NAMED(convert<u16>), numbers);
  add_all<1, vector>(NAMED(convert<u32>), numbers);
  add_all<1, vector>(NAMED(convert<u64>), numbers);
  add_all<1, vector>(NAMED(convert<i32>), floats);
  add_all<1, scalar>(NAMED(convert<i64>), floats);
  add_all<1, vector>(NAMED(convert<f32>), numbers);
  add_all<1, vector>(NAMED(convert<f64>), numbers);
  add_all<1, vector>(NAMED(from_half), types<u16>());
  add_all<1, vector>(NAMED(to_half), floats);
  add_all<1, vector>(NAMED(ordered_bits), floats);
  add_all<1, vector>(NAMED(from_ordered_bits), types<i32, i64>());

  add_all<2, vector>(NAMED(divide), floats);
  add_all<3, vector>(NAMED(fma), floats);
  add_all<1, vector>(NAMED(absolute), types<i8, i16, i32, i64>());
  add_all<2, vector>(NAMED(magnitude), floats);
  add_all<2, vector>(NAMED(copysign), floats);
  add_all<1, vector>(NAMED(fabs), floats);
  add_all<1, vector>(NAMED(sqrt), floats);
  add_all<1, vector>(NAMED(floor), floats);
  add_all<1, vector>(NAMED(ceil), floats);
  add_all<1, vector>(NAMED(trunc), floats);
  add_all<1, vector>(NAMED(rint), floats);
  add_all<2, scalar>(NAMED(atan2), floats);
  add_all<2, scalar>(NAMED(hypot), floats);
  add_all<1, scalar>(NAMED(cbrt), floats);
  add_all<1, scalar>(NAMED(exp), floats);
  add_all<1, scalar>(NAMED(exp2), floats);
  add_all<1, scalar>(NAMED(expm1), floats);
  add_all<1, scalar>(NAMED(log), floats);
  add_all<1, scalar>(NAMED(log2), floats);
  add_all<1, scalar>(NAMED(log10), floats);
  add_all<1, scalar>(NAMED(log1p), floats);
  add_all<1, scalar>(NAMED(sin), floats);
  add_all<1, scalar>(NAMED(cos), floats);
  add_all<1, scalar>(NAMED(tan), floats);
  add_all<1, scalar>(NAMED(asin), floats);
  add_all<1, scalar>(NAMED(acos), floats);
  add_all<1, scalar>(NAMED(atan), floats);
  add_all<1, scalar>(NAMED(sinh), floats);
  add_all<1, scalar>(NAMED(cosh), floats);
  add_all<1, scalar>(NAMED(tanh), floats);
  add_all<1, scalar>(NAMED(asinh), floats);
  add_all<1, scalar>(NAMED(acosh), floats);
  add_all<1, scalar>(NAMED(atanh), floats);
}

#undef NAMED

}  // namespace

loop find_loop(std::string_view operation, std::string_view type) {
  if (const loop found = find_vector_math(operation, type)) return found;
  // It is never destroyed, since other threads may define pipelines while the process ends.
  static const loop_table* const table = new loop_table();
  return table->find(operation, type);
}

}  // namespace sluice::jit
