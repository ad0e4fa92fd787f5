#pragma once

#include <atomic>
#include <mutex>

#include "sluice/flow/expression.hpp"

namespace sluice {

/// Whether a host stage sees chunks one at a time and in order, or in pieces, on several threads at once.
enum class order : std::uint8_t { serial, parallel };

namespace detail {

/// A host stage's function as it was given.
template <class F>
struct host_function {
  explicit host_function(F given) : function(std::move(given)) {}

  F function;
  std::mutex turn;  // Its copies may share what they refer to.
  std::atomic<bool> is_lent = false;
};

template <class F>
host_state host_state_of(const std::shared_ptr<host_function<F>>& given, const std::string& name) {
  host_state own;
  own.make = [given, name]() -> std::shared_ptr<void> {
    if constexpr (std::is_copy_constructible_v<F>) {
      return std::make_shared<F>(given->function);
    } else {
      if (given->is_lent.exchange(true)) {
        throw usage_error("the function of stage '" + name +
                          "' cannot be copied, and another run or producer has it; make it copyable");
      }
      return {&given->function, [given](void*) { given->is_lent = false; }};
    }
  };
  if constexpr (requires(F& function, std::span<const std::byte> saved) {
                  std::vector<std::byte>(function.save());
                  function.restore(saved);
                }) {
    own.save = [given](void* function) {
      const std::lock_guard alone(given->turn);
      return std::vector<std::byte>(static_cast<F*>(function)->save());
    };
    own.restore = [given](void* function, std::span<const std::byte> saved) {
      const std::lock_guard alone(given->turn);
      static_cast<F*>(function)->restore(saved);
    };
  }
  return own;
}

}  // namespace detail

inline namespace SLUICE_COMPILER {

/// A stage on the host: `function(position, inputs..., output)` gets `std::span`s, and writes an item for each.
/// Other chunks keep moving meanwhile. A serial function may change itself: each run and each producer starts with a
/// copy of the one that is given here, and the copies take turns. For checkpoints it needs the members
/// `std::vector<std::byte> save()` and `restore(std::span<const std::byte>)`.
template <class Out, class F, detail::signal_like... Inputs>
signal<Out> on_host(std::string name, order how, F function, const Inputs&... inputs) {
  static_assert(std::is_invocable_v<F&, std::uint64_t, std::span<const typename Inputs::value_type>..., std::span<Out>>,
                "sluice: a host stage is called with a position, a span for each input and a span for the output");
  std::vector<detail::operand> reads{detail::operand{wire_of(detail::signal_for<Inputs>(inputs))}...};
  detail::stage code{.name = std::move(name)};
  const shape form = detail::common_shape(code.name, reads);
  code.outputs = {detail::port_for<Out>(form, reads.empty() ? dims() : detail::port_of(reads.front().signal).dims)};
  code.settings = detail::digest_of(function);
  code.runs_on = how == order::serial ? detail::processor::host_serial : detail::processor::host_parallel;
  const auto shared = std::make_shared<detail::host_function<F>>(std::move(function));
  if (how == order::serial) code.on_host = detail::host_state_of(shared, code.name);
  code.cpu = [shared, width = form.width(), how](const detail::call& arguments) {
    F& own = how == order::serial ? *static_cast<F*>(arguments.resource) : shared->function;
    const auto piece = [&](std::size_t begin, std::size_t end) {
      [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        const std::size_t size = (end - begin) * width;
        own(arguments.in.known.position + begin,
            std::span(detail::operand_at<typename Inputs::value_type>(arguments, Index) + begin * width, size)...,
            std::span(static_cast<Out*>(arguments.buffers.back()) + begin * width, size));
      }(std::index_sequence_for<Inputs...>());
    };
    const std::size_t count = arguments.in.known.count;
    if (how == order::parallel) return detail::parallel_for(count, 1 + (std::size_t{1} << 16U) / width, piece);
    const std::lock_guard alone(shared->turn);
    piece(0, count);
  };
  return signal<Out>(detail::connect(std::move(code), std::move(reads)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
