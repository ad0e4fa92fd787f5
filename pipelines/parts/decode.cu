#include "parts/decode.hpp"

#include "parts/components.hpp"
#include "parts/sweep.hpp"

namespace sluice::ready {
namespace {

/// The conversions that are ever asked for: NumPy's promotions, and any integer to float.
template <class From, class To>
constexpr bool widens =
    std::is_same_v<To, double> || (std::is_same_v<To, float> && !std::is_same_v<From, double>) ||
    (std::is_same_v<From, boolean> && !std::is_same_v<To, boolean>) ||
    (std::is_integral_v<From> && sizeof(To) > sizeof(From) && !(std::is_signed_v<From> && std::is_unsigned_v<To>));

template <class From, class To, class Out = To>
struct widen_body {
  const From* stored;
  io::scaling scaling;
  Out* out;

  SLUICE_FN void operator()(std::size_t index) const { out[index] = decoded<To>(stored[index], scaling); }
};

struct widening {
  encoding from;
  io::sample_type to;
  std::size_t channels;

  template <class Sweep>
  void operator()(Sweep sweep, const context& chunk, const std::byte* stored, void* out) const {
    const std::size_t count = chunk.input.known.count * channels * (io::is_complex(from.type) ? 2 : 1);
    with_component(from.type, [&](auto source) {
      with_component(to, [&](auto target) { convert(sweep, source, target, count, stored, out); });
    });
  }

  template <class Sweep, class From, class To>
  void convert(Sweep sweep, std::type_identity<From>, std::type_identity<To>, std::size_t count,
               const std::byte* stored, void* out) const {
    if constexpr (widens<From, To>) {
      const auto* const numbers = reinterpret_cast<const From*>(stored);
      if (io::is_complex(to) == io::is_complex(from.type)) {
        sweep(count, widen_body<From, To>{numbers, from.scaling, static_cast<To*>(out)});
      } else if constexpr (std::is_floating_point_v<To>) {
        sweep(count, widen_body<From, To, complex<To>>{numbers, from.scaling, static_cast<complex<To>*>(out)});
      }
    } else {
      throw error("these samples cannot be widened to that type");
    }
  }
};

std::size_t channels_of(const bytes& stored, encoding from) { return stored.shape().channels / io::size_of(from.type); }

template <class Value>
signal<Value> add_widening(const bytes& stored, encoding from, io::sample_type to) {
  const std::size_t channels = channels_of(stored, from);
  const stage_options declared{
      .name = "widen " + stored.name(), .shape = shape{channels * io::size_of(to) / sizeof(Value)}, .capturable = true};
  return custom<Value>(declared, sweeping{widening{from, to, channels}}, stored);
}

}  // namespace

bytes widen(const bytes& stored, encoding from, io::sample_type to) {
  return from.type == to ? stored : add_widening<std::byte>(stored, from, to);
}

template <class Value>
signal<Value> decode(const bytes& stored, encoding from) {
  return add_widening<Value>(stored, from, type_of<Value>);
}

template signal<float> decode(const bytes&, encoding);
template signal<double> decode(const bytes&, encoding);
template signal<complex<float>> decode(const bytes&, encoding);
template signal<complex<double>> decode(const bytes&, encoding);

}  // namespace sluice::ready
