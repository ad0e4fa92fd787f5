#pragma once

#include <mutex>

#include "sluice/flow/expression.hpp"

namespace sluice {

/// Whether a host stage sees chunks one at a time and in order, or in pieces, on several threads at once.
enum class order : std::uint8_t { serial, parallel };

inline namespace SLUICE_COMPILER {

/// A stage on the host: `function(position, inputs..., output)` gets `std::span`s, and writes an item for each.
/// Other chunks keep moving meanwhile. A serial function may change itself. All runs and producers share the one
/// copy and take turns with it, so what it remembers should start afresh at position 0, or be `carried` by a `custom`
/// stage.
template <class Out, class F, detail::signal_like... Inputs>
signal<Out> on_host(std::string name, order how, F function, const Inputs&... inputs) {
  static_assert(std::is_invocable_v<F&, std::uint64_t, std::span<const typename Inputs::value_type>..., std::span<Out>>,
                "sluice: a host stage is called with a position, a span for each input and a span for the output");
  std::vector<detail::operand> reads{detail::operand{wire_of(detail::signal_for<Inputs>(inputs))}...};
  detail::stage made{.name = std::move(name)};
  const shape form = detail::common_shape(made.name, reads);
  made.outputs = {detail::port_for<Out>(form)};
  made.runs_on = how == order::serial ? detail::processor::host_serial : detail::processor::host_parallel;
  made.cpu = [shared = std::make_shared<F>(std::move(function)), turn = std::make_shared<std::mutex>(),
              width = form.width(), how](const detail::call& arguments) {
    const auto piece = [&](std::size_t begin, std::size_t end) {
      [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        const std::size_t size = (end - begin) * width;
        (*shared)(arguments.in.known.position + begin,
                  std::span(detail::operand_at<typename Inputs::value_type>(arguments, Index) + begin * width, size)...,
                  std::span(static_cast<Out*>(arguments.buffers.back()) + begin * width, size));
      }(std::index_sequence_for<Inputs...>());
    };
    const std::size_t count = arguments.in.known.count;
    if (how == order::parallel) return detail::parallel_for(count, 1 + (std::size_t{1} << 16U) / width, piece);
    const std::lock_guard alone(*turn);
    piece(0, count);
  };
  return signal<Out>(detail::connect(std::move(made), std::move(reads)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
