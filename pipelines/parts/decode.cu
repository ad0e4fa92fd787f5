#include "parts/decode.hpp"

#include <array>

#include "parts/components.hpp"
#include "parts/sweep.hpp"

namespace sluice::ready {
namespace {

/// Reads stored components as numbers of another type.
template <class From, class To>
struct reader {
  const From* stored;
  io::scaling scaling;

  reader(const std::byte* data, io::scaling how) : stored(reinterpret_cast<const From*>(data)), scaling(how) {}

  SLUICE_FN To operator[](std::size_t index) const {
    const From x = stored[index];
    if constexpr (std::is_integral_v<From> && std::is_floating_point_v<To>) {
      using exact = std::conditional_t<(sizeof(From) > 2), double, To>;
      return static_cast<To>(static_cast<exact>(x) - static_cast<exact>(scaling.zero)) /
             static_cast<To>(scaling.full_scale);
    } else if constexpr (std::is_class_v<From> || std::is_class_v<To>) {
      return static_cast<To>(static_cast<float>(x));
    } else {
      return static_cast<To>(x);
    }
  }

  template <class Value>
  [[nodiscard]] SLUICE_FN Value sample(std::size_t index) const {
    if constexpr (std::is_same_v<Value, To>) {
      return (*this)[index];
    } else {
      return {(*this)[2 * index], (*this)[2 * index + 1]};
    }
  }
};

/// The conversions that are ever asked for: NumPy's promotions, and any integer to float.
template <class From, class To>
constexpr bool widens =
    std::is_same_v<To, double> || (std::is_same_v<To, float> && !std::is_same_v<From, double>) ||
    (std::is_same_v<From, boolean> && !std::is_same_v<To, boolean>) ||
    (std::is_integral_v<From> && sizeof(To) > sizeof(From) && !(std::is_signed_v<From> && std::is_unsigned_v<To>));

template <class From, class To, class Out = To>
struct widen_body {
  reader<From, To> from;
  Out* out;

  SLUICE_FN void operator()(std::size_t index) const { out[index] = from[index]; }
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
      const reader<From, To> numbers(stored, from.scaling);
      if (io::is_complex(to) == io::is_complex(from.type)) {
        sweep(count, widen_body<From, To>{numbers, static_cast<To*>(out)});
      } else if constexpr (std::is_floating_point_v<To>) {
        sweep(count, widen_body<From, To, complex<To>>{numbers, static_cast<complex<To>*>(out)});
      }
    } else {
      throw error("these samples cannot be widened to that type");
    }
  }
};

template <class From, class Value>
struct frames_body {
  reader<From, real_of<Value>> from;  // It starts `length - 1` items before the chunk.
  const real_of<Value>* taper;
  Value* out;
  extent_ref items;
  extent_ref frames;
  shape form;
  std::size_t hop;

  SLUICE_FN void operator()(std::size_t row, std::size_t bin) const {
    const std::uint64_t frame = frames.get().position + row / form.channels;
    const std::size_t first = frame * hop + form.length - 1 - items.get().position;
    const std::size_t index = (first + bin) * form.channels + row % form.channels;
    out[row * form.length + bin] = from.template sample<Value>(index) * taper[bin];
  }
};

struct framing_launch {
  encoding from;
  shape form;
  std::size_t hop;

  template <class Sweep, class Real, class Value>
  void operator()(Sweep sweep, const context& chunk, const std::byte* stored, const Real* taper, Value* out) const {
    const auto run = [&]<class From>(std::type_identity<From>) {
      sweep(chunk.output.known.count * form.channels, form.length,
            frames_body<From, Value>{{stored, from.scaling}, taper, out, chunk.input, chunk.output, form, hop});
    };
    if constexpr (std::is_same_v<Real, double>) {
      run(std::type_identity<double>());
    } else {
      with_component(from.type, run);
    }
  }
};

template <class From, class Value>
struct power_body {
  reader<From, double> from;
  double* out;

  SLUICE_FN void operator()(std::size_t index) const { out[index] = power_of(from.template sample<Value>(index)); }
};

/// On the CPU, looking a byte's square up beats dividing.
template <class From>
void power_by_table(const std::byte* stored, io::scaling scaling, std::size_t count, double* out) {
  std::array<double, 256> squares{};
  for (std::size_t bits = 0; bits < squares.size(); ++bits) {
    const auto component = static_cast<std::byte>(bits);
    squares[bits] = power_of(reader<From, double>(&component, scaling)[0]);
  }
  for (std::size_t index = 0; index < count; ++index) {
    out[index] = squares[std::to_integer<std::size_t>(stored[2 * index])] +
                 squares[std::to_integer<std::size_t>(stored[2 * index + 1])];
  }
}

struct power_launch {
  encoding from;
  std::size_t channels;

  template <class Sweep>
  void operator()(Sweep sweep, const context& chunk, const std::byte* stored, double* out) const {
    const std::size_t count = chunk.input.known.count * channels;
    with_component(from.type, [&]<class From>(std::type_identity<From>) {
      if constexpr (std::is_same_v<Sweep, cpu_sweep> && sizeof(From) == 1) {
        if (io::is_complex(from.type)) return power_by_table<From>(stored, from.scaling, count, out);
      }
      if (io::is_complex(from.type)) {
        sweep(count, power_body<From, complex<double>>{{stored, from.scaling}, out});
      } else {
        sweep(count, power_body<From, double>{{stored, from.scaling}, out});
      }
    });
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

template <class Value>
signal<Value> decode_frames(const bytes& stored, encoding from, const table<real_of<Value>>& taper,
                            std::size_t overlap) {
  const shape form{channels_of(stored, from), taper.size()};
  const std::size_t hop = form.length - overlap;
  const stage_options declared{.name = "frames",
                               .rate = {1, hop, form.length - 1},
                               .history = form.length - 1,
                               .shape = form,
                               .capturable = true,
                               .reads_position = true};
  return custom<Value>(declared, sweeping{framing_launch{from, form, hop}}, stored, taper);
}

signal<double> decode_power(const bytes& stored, encoding from) {
  const std::size_t channels = channels_of(stored, from);
  return custom<double>({.name = "power", .shape = shape{channels}, .capturable = true},
                        sweeping{power_launch{from, channels}}, stored);
}

template signal<float> decode(const bytes&, encoding);
template signal<double> decode(const bytes&, encoding);
template signal<complex<float>> decode(const bytes&, encoding);
template signal<complex<double>> decode(const bytes&, encoding);

template signal<float> decode_frames(const bytes&, encoding, const table<float>&, std::size_t);
template signal<double> decode_frames(const bytes&, encoding, const table<double>&, std::size_t);
template signal<complex<float>> decode_frames(const bytes&, encoding, const table<float>&, std::size_t);
template signal<complex<double>> decode_frames(const bytes&, encoding, const table<double>&, std::size_t);

}  // namespace sluice::ready
