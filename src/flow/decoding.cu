#include "sluice/detail/decoding.hpp"

#include "sluice/detail/components.hpp"
#include "sluice/error.hpp"
#include "sluice/flow/generate.hpp"

namespace sluice::detail {
namespace {

/// The pairs that have code.
template <class From, class To>
constexpr bool decodes = std::is_floating_point_v<To> || (std::is_same_v<To, half> && !std::is_same_v<From, half>) ||
                         (std::is_integral_v<To> && std::is_same_v<From, boolean>) ||
                         (std::is_integral_v<From> && std::is_integral_v<To> && sizeof(To) > sizeof(From) &&
                          !(std::is_signed_v<From> && std::is_unsigned_v<To>));

/// Calls `visit` with the identities of the two types of components.
template <class Visit>
void with_components(const decoding& how, const Visit& visit) {
  with_component(how.from, [&]<class From>(std::type_identity<From> from) {
    with_component(how.to, [&]<class To>(std::type_identity<To> to) {
      if constexpr (decodes<From, To>) {
        visit(from, to);
      } else {
        throw error(std::string(to_string(how.from)) + " cannot be decoded as " + std::string(to_string(how.to)));
      }
    });
  });
}

/// Whether each component is followed by an imaginary part of zero.
bool adds_zeros(const decoding& how) { return sluice::is_complex(how.to) && !sluice::is_complex(how.from); }

template <class From, class To, bool AddsZeros>
void decode_on_cpu(const std::byte* __restrict stored, std::size_t count, scaling scale, std::byte* __restrict out) {
  vectorised([=] {
    for (std::size_t index = 0; index < count; ++index) {
      From value;
      std::memcpy(&value, stored + index * sizeof value, sizeof value);
      const To parts[2]{decoded<To>(value, scale), decoded<To>(std::uint8_t{0}, {})};
      constexpr std::size_t bytes = AddsZeros ? sizeof parts : sizeof(To);
      std::memcpy(out + index * bytes, parts, bytes);
    }
  });
}

#ifdef __CUDACC__
constexpr unsigned values_per_thread = 4;

template <class From, class To>
__global__ void __launch_bounds__(block_threads)
    decode_kernel(const From* __restrict__ stored, extent_ref items, std::size_t item_components, scaling scale,
                  bool adds_zeros, To* __restrict__ out) {
  const std::size_t count = items.get().count * item_components;
  constexpr std::size_t tile = block_threads * values_per_thread;
  for (std::size_t first = blockIdx.x * tile + threadIdx.x; first < count; first += gridDim.x * tile) {
    From loaded[values_per_thread];
#pragma unroll
    for (unsigned k = 0; k < values_per_thread; ++k) loaded[k] = stored[min(first + k * block_threads, count - 1)];
#pragma unroll
    for (unsigned k = 0; k < values_per_thread; ++k) {
      const std::size_t index = first + k * block_threads;
      if (index >= count) break;
      out[adds_zeros ? 2 * index : index] = decoded<To>(loaded[k], scale);
      if (adds_zeros) out[2 * index + 1] = decoded<To>(std::uint8_t{0}, {});
    }
  }
}
#endif

}  // namespace

bool widens_exactly(element_type from, element_type to) {
  if (from == to) return true;
  if (from < element_type::boolean || to <= element_type::boolean) return false;
  if (sluice::is_complex(from) != sluice::is_complex(to)) return false;
  if (from == element_type::boolean) return true;
  if (size_of(to) <= size_of(from)) return false;
  return is_floating(to) || (!is_floating(from) && (is_unsigned(from) || !is_unsigned(to)));
}

void decode(const decoding& how, std::span<const std::byte> stored, void* to) {
  with_components(how, [&]<class From, class To>(std::type_identity<From>, std::type_identity<To>) {
    auto* loop = decode_on_cpu<From, To, false>;
    if constexpr (std::is_floating_point_v<To>) loop = adds_zeros(how) ? decode_on_cpu<From, To, true> : loop;
    loop(stored.data(), stored.size() / sizeof(From), how.scale, static_cast<std::byte*>(to));
  });
}

void decode_components(element_type from, scaling scale, std::span<const std::byte> stored, std::vector<double>& to) {
  to.resize(stored.size() / size_of(component_of(from)));
  decode({component_of(from), element_type::f64, scale}, stored, to.data());
}

wire add_decoding(const wire& stored, const decoding& how, port result) {
  const std::size_t item_values = port_of(stored).item_bytes() / size_of(how.from);
  stage made{.name = "widen " + port_of(stored).name,
             .outputs = {std::move(result)},
             .reads = reading::items,
             .launches = {.capturable = true, .takes_records = true}};
  made.settings.add(to_string(how.from)).add(to_string(how.to)).add(std::as_bytes(std::span(&how.scale, 1)));
  made.cpu = [how, item_values](const call& arguments) {
    const std::size_t from_bytes = size_of(how.from);
    spread_over(arguments, arguments.in.get().count * item_values, 1U << 15U, [&](std::size_t begin, std::size_t end) {
      decode(how, {operand_at<std::byte>(arguments, 0) + begin * from_bytes, (end - begin) * from_bytes},
             static_cast<std::byte*>(arguments.buffers[1]) + begin * size_of(how.to));
    });
  };
#ifdef __CUDACC__
  made.cuda = [how, components = item_values * (sluice::is_complex(how.from) ? 2 : 1)](const call& arguments) {
    const unsigned blocks = blocks_for(arguments.in.known.count * components, block_threads * values_per_thread);
    with_components(how, [&]<class From, class To>(std::type_identity<From>, std::type_identity<To>) {
      decode_kernel<<<blocks, block_threads, 0, arguments.stream>>>(operand_at<From>(arguments, 0), arguments.in,
                                                                    components, how.scale, adds_zeros(how),
                                                                    static_cast<To*>(arguments.buffers[1]));
    });
  };
#endif
  return connect(std::move(made), {{stored}});
}

}  // namespace sluice::detail
