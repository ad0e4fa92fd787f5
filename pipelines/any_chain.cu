// (A + B) + D for arrays of any types, each sum in the type that NumPy gives it.
#include <algorithm>

#include "parts/decode.hpp"
#include "parts/formats.hpp"
#include "parts/sweep.hpp"
#include "ready.hpp"
#include "sluice/flow/arithmetic.hpp"

namespace sluice::ready {
namespace {

using detail::with_component;
using io::sample_type;

/// The type of the numbers that a format stands for. NumPy has neither fractions nor complex numbers of integers.
sample_type number_type(const io::stream_format& format) {
  if (io::is_floating(format.type)) return format.type;
  return io::is_complex(format.type) ? sample_type::cf32 : format.scaled ? sample_type::f32 : format.type;
}

bool is_signed(sample_type type) {
  return with_component(type, []<class T>(std::type_identity<T>) { return std::is_signed_v<T>; });
}

/// The size of the smallest floating-point type that NumPy finds fit for this one's components.
std::size_t float_bytes(sample_type type) {
  return io::size_of(io::component_of(type)) * (io::is_floating(type) ? 1 : 2);
}

/// `numpy.promote_types`.
sample_type promoted(sample_type a, sample_type b) {
  using enum sluice::element_type;
  if (a == boolean || b == boolean) return std::max(a, b);
  const std::size_t needed = std::max(float_bytes(a), float_bytes(b));
  if (io::is_complex(a) || io::is_complex(b)) return needed <= 4 ? cf32 : cf64;
  if (io::is_floating(a) || io::is_floating(b)) return needed <= 2 ? f16 : needed == 4 ? f32 : f64;
  if (is_signed(a) == is_signed(b)) return std::max(a, b);
  const auto signed_for = [](sample_type type) {
    return type == u8 ? i16 : type == u16 ? i32 : type == u32 ? i64 : f64;
  };
  return is_signed(a) ? std::max(a, signed_for(b)) : std::max(b, signed_for(a));
}

/// Signed integers are added as unsigned ones, which wrap to the same bits.
template <class T>
using addend = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

template <class T>
struct add_body {
  const T* left;
  const T* right;
  T* out;

  SLUICE_FN void operator()(std::size_t index) const { out[index] = static_cast<T>(left[index] + right[index]); }
};

struct adding {
  sample_type type;
  std::size_t item_bytes;

  template <class Sweep>
  void operator()(Sweep sweep, const context& chunk, const void* left, const void* right, void* out) const {
    with_component(type, [&]<class Component>(std::type_identity<Component>) {
      using T = addend<Component>;
      sweep(chunk.input.known.count * item_bytes / sizeof(T),
            add_body<T>{static_cast<const T*>(left), static_cast<const T*>(right), static_cast<T*>(out)});
    });
  }
};

struct operand {
  bytes values;
  sample_type type;
};

operand numbers_of(const bytes& stored, const io::stream_format& format) {
  return {widen(stored, encoding_of(format), number_type(format)), number_type(format)};
}

operand add(const char* name, const operand& left, const operand& right) {
  const sample_type type = promoted(left.type, right.type);
  const bytes x = widen(left.values, {left.type}, type);
  const bytes y = widen(right.values, {right.type}, type);
  return {custom<std::byte>({.name = name, .capturable = true}, sweeping{adding{type, x.shape().width()}}, x, y), type};
}

/// A kernel for each sum, and one for each operand that must be widened.
any_pipeline in_steps(const io::stream_format& a, const io::stream_format& b, const io::stream_format& d) {
  const std::size_t width = elementwise_width(a);
  const bytes stored_a = stored_input(a.type, width, "A");
  const bytes stored_b = stored_input(b.type, width, "B");
  const bytes stored_d = stored_input(d.type, width, "D");
  const operand c = add("C", numbers_of(stored_a, a), numbers_of(stored_b, b));
  return pipeline(inputs(stored_a, stored_b, stored_d), outputs(add("Result", c, numbers_of(stored_d, d)).values));
}

template <class T>
any_pipeline in_one_kernel(sample_type type, std::size_t width) {
  const bytes a = stored_input(type, width, "A");
  const bytes b = stored_input(type, width, "B");
  const bytes d = stored_input(type, width, "D");
  const signal<T> result = stage("Result", viewed_as<T>(a) + viewed_as<T>(b) + viewed_as<T>(d));
  return pipeline(inputs(a, b, d), outputs(viewed_as<std::byte>(result)));
}

std::string shape_text(const io::stream_format& format) {
  std::string text;
  for (const std::uint64_t length : format.shape.value_or(shape_with_channels({io::unknown_length}, format))) {
    text += (text.empty() ? "" : ", ") + (length == io::unknown_length ? "n" : std::to_string(length));
  }
  return "(" + text + ")";
}

void require_same_shape(const char* name, const io::stream_format& one, const char* other_name,
                        const io::stream_format& other) {
  if (length_of(one) && length_of(other) ? one.shape == other.shape : one.channels == other.channels) return;
  throw error(std::string("chain needs equal shapes, but ") + name + " is " + shape_text(one) + " and " + other_name +
              " is " + shape_text(other));
}

}  // namespace

job chain(const io::stream_format& a, const io::stream_format& b, const io::stream_format& d,
          const chain_options& options) {
  require_same_shape("A", a, "B", b);
  require_same_shape("A", a, "D", d);
  require_same_shape("B", b, "D", d);
  const io::stream_format output{.type = promoted(promoted(number_type(a), number_type(b)), number_type(d)),
                                 .channels = a.channels,
                                 .shape = (length_of(a)   ? a
                                           : length_of(b) ? b
                                                          : d)
                                              .shape,
                                 .rate_hz = a.rate_hz,
                                 .centre_hz = a.centre_hz};
  const auto is_ready = [&](const io::stream_format& each) {
    return each.type == output.type && each.type == number_type(each);
  };
  const bool fuses = options.fuse && is_ready(a) && is_ready(b) && is_ready(d);
  const auto build = [&]<class Component>(std::type_identity<Component>) {
    if constexpr (std::is_arithmetic_v<Component>) {
      if (fuses) return in_one_kernel<addend<Component>>(a.type, elementwise_width(a));
    }
    return in_steps(a, b, d);
  };
  return {with_component(output.type, build), output};
}

}  // namespace sluice::ready
