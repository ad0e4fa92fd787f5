#pragma once

// Joins a gather's Body to its launcher. Besides what the kernels call, a Body has `bind(buffers)` for its operands
// after the first, `items_per_thread`, `rows`, and `on_cpu`, which does a tile's outputs.

#include "sluice/detail/gather_cpu.hpp"
#include "sluice/flow/expression.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/gather.cuh"
#endif

namespace sluice::detail {

/// For a stage whose history includes `rate.lead`.
item_range range_of(const stage& declared);

/// A Body without its types.
class gather_code {
 public:
  virtual ~gather_code() = default;

  /// Computes the outputs [begin, end). `values` points to that item of the first operand, and the others that those
  /// outputs read lie around it.
  virtual void on_cpu(const call& arguments, void* const* others, const gather_chunk& chunk, std::int64_t begin,
                      std::int64_t end, const void* values, std::int64_t item) const = 0;
  virtual void append_body(void* const* others, kernel_parameter& to) const = 0;
};

/// `declared` has its output, its rate and its reach. The input must be stored unless the plan has tiles.
wire add_gather(stage declared, const stage_input& input, const std::vector<operand>& others, const gather_plan& plan,
                std::unique_ptr<const gather_code> code, const gpu_code& kernels);

template <class T, class Out, class Body>
class typed_gather final : public gather_code {
 public:
  explicit typed_gather(const Body& unbound) : unbound_(unbound) {}

  void on_cpu(const call& arguments, void* const* others, const gather_chunk& chunk, std::int64_t begin,
              std::int64_t end, const void* values, std::int64_t item) const override {
    bound(others).on_cpu(arguments, chunk, begin, end, static_cast<const T*>(values), item,
                         static_cast<Out*>(arguments.buffers.back()));
  }
  void append_body(void* const* others, kernel_parameter& to) const override { to.append(bound(others)); }

 private:
  Body bound(void* const* others) const {
    Body body = unbound_;
    body.bind(others);
    return body;
  }

  Body unbound_;
};

inline namespace SLUICE_COMPILER {

template <class Evaluator, class Body, class Out, unsigned... Each>
gpu_code kernels_of_gather(std::integer_sequence<unsigned, Each...>) {
  [[maybe_unused]] constexpr unsigned wanted =
      (sizeof(typename Evaluator::value_type) <= most_tiled_value_bytes ? 1U << gather_in_tiles : 0) |
      (reader<Evaluator>::stored ? 1U << gather_in_place : 0);
  return SLUICE_DETAIL_KERNELS(wanted, gather_kernels<Evaluator, Body, Out, Each...>);
}

/// The first operand becomes a kernel of its own unless tiles pay and its edges are zeros.
template <class Out, class Body, signal_like X>
signal<Out> connect_gather(stage declared, const X& values, const std::vector<operand>& others, const Body& body) {
  using T = typename X::value_type;
  if constexpr (sizeof(T) > most_tiled_value_bytes && !std::is_same_v<X, signal<T>>) {
    return connect_gather<Out>(std::move(declared), signal<T>(values), others, body);
  } else {
    const auto input = fuse_input_across_chunks(values);
    using evaluator = typename decltype(input)::evaluator;
    const gather_plan plan(declared, input.values, declared.outputs[0].dims, Body::rows);
    if constexpr (!reader<evaluator>::stored) {
      if (plan.most_tile_items == 0 || declared.edge != sluice::edge::zero) {
        return connect_gather<Out>(std::move(declared), signal<T>(values), others, body);
      }
    }
    return signal<Out>(add_gather(
        std::move(declared), input, others, plan,
        std::unique_ptr<const gather_code>(new typed_gather<T, Out, Body>(body)),
        kernels_of_gather<evaluator, Body, Out>(std::make_integer_sequence<unsigned, Body::items_per_thread>())));
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
