// (A + B) + D for arrays of any types, each sum in the type that NumPy gives it.
#include <algorithm>

#include "parts/decode.hpp"
#include "parts/formats.hpp"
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

struct add {
  template <class T, class... Rest>
  SLUICE_FN T operator()(T total, Rest... rest) const {
    ((total = static_cast<T>(total + rest)), ...);
    return total;
  }
};

struct operand {
  bytes values;
  encoding stored;
};

/// One kernel, which decodes its operands.
template <class... Operands>
operand sum_of(const char* name, sample_type type, const Operands&... terms) {
  const auto store = [&](const auto&... values) { return viewed_as<std::byte>(stage(name, map(add{}, values...))); };
  const bytes total = with_component(type, [&]<class Component>(std::type_identity<Component>) {
    using T = addend<Component>;
    if constexpr (sizeof...(terms) == 3) {
      if (((terms.stored.type == type) && ...)) return store(viewed_as<T>(terms.values)...);
    }
    if constexpr (std::is_floating_point_v<T>) {
      if (io::is_complex(type)) return store(decode<complex<T>>(terms.values, terms.stored, type)...);
    }
    return store(decode<T>(terms.values, terms.stored, type)...);
  });
  return {total, {type}};
}

/// A scaled integer is a float32 before it is promoted further.
operand numbers_of(const bytes& stored, const io::stream_format& format, sample_type sum_type) {
  const sample_type type = number_type(format);
  if (type == format.type || !is_double(sum_type)) return {stored, encoding_of(format)};
  const port narrow = detail::typed_port("", type, detail::dims_of({stored.dims().count() / size_of(format.type)}));
  const detail::wire widened = detail::add_decoding(wire_of(stored), {format.type, type, format.scale()}, narrow);
  return {type == sample_type::f32 ? viewed_as<std::byte>(signal<float>(widened))
                                   : viewed_as<std::byte>(signal<complex<float>>(widened)),
          {type}};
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
  const sample_type first_type = promoted(number_type(a), number_type(b));
  const std::size_t width = elementwise_width(a);
  const bytes stored[] = {stored_input(a.type, width, "A"), stored_input(b.type, width, "B"),
                          stored_input(d.type, width, "D")};
  const operand x = numbers_of(stored[0], a, first_type);
  const operand y = numbers_of(stored[1], b, first_type);
  const operand z = numbers_of(stored[2], d, output.type);
  // C is stored if it is rounded, or wraps, in a narrower type than the result's.
  const operand result = options.fuse && first_type == output.type
                             ? sum_of("Result", output.type, x, y, z)
                             : sum_of("Result", output.type, sum_of("C", first_type, x, y), z);
  return {pipeline(inputs(stored[0], stored[1], stored[2]), outputs(result.values)), output};
}

}  // namespace sluice::ready
