#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "sluice/plan/schedule.hpp"
#include "sluice/plan/stage.hpp"
#include "sluice/runtime/any_service.hpp"
#include "sluice/runtime/arguments.hpp"
#include "sluice/runtime/checkpoint.hpp"
#include "sluice/runtime/report.hpp"

namespace sluice {

class any_constant;
class any_signal;

namespace detail {

class pipeline_state;

std::vector<wire> instantiate(const pipeline_state& body, const std::vector<wire>& inputs);
void set_parameter(pipeline_state& of, const constant& which, std::span<const std::byte> value);

// For a binding to another language, which knows best what was defined.
std::uint64_t fingerprint_of(pipeline_state& of);
void replace_fingerprint(pipeline_state& of, std::uint64_t fingerprint);
void set_lowering(pipeline_state& of, lowering how);
/// `made_by` is the same pipeline with maps before it that convert its inputs, and has made this version 1 checkpoint.
/// Returns it as `of` takes it, or unchanged if that is not so.
std::vector<std::byte> without_conversions(pipeline_state& of, const pipeline_state& made_by,
                                           std::span<const std::byte> checkpoint);

}  // namespace detail

/// What one range of a split run hands to `merge`.
struct partial {
  sluice::report report;
  std::vector<std::byte> bytes;  ///< Its records and partial summaries. Only the same program can read them.
};

/// A pipeline whose types are known only at run time. Every `pipeline<>` is one.
///
/// Copies share one definition, and the memory that it keeps for its next run. Any number of threads may run it at
/// once. A run throws `usage_error` before any data moves, `run_error` if it fails later, and `cancelled`.
class any_pipeline {
 public:
  /// From the signals of sluice/flow/untyped.hpp.
  any_pipeline(const std::vector<any_signal>& inputs, const std::vector<any_signal>& outputs);
  /// There is no move, so that no pipeline is ever empty.
  any_pipeline(const any_pipeline&) = default;
  any_pipeline& operator=(const any_pipeline&) = default;

  [[nodiscard]] std::vector<port> inputs() const;
  [[nodiscard]] std::vector<port> outputs() const;
  /// How many items an output of fixed rate, or a summary, has for an input of this length.
  [[nodiscard]] std::uint64_t output_items(std::size_t output, std::uint64_t input_items) const;

  /// The common length of these inputs, if any of them knows its own.
  [[nodiscard]] std::optional<std::uint64_t> input_items(std::span<const any_input> inputs) const;

  /// Runs over the whole of the inputs, and returns when the outputs are complete.
  report run(std::span<const any_input> inputs, std::span<const any_output> outputs, const schedule& how = {}) const;

  /// Queues a run over pinned or device arrays after the work in `stream`, and makes that stream's later work wait
  /// for it. The arrays must last until then; destroying the pipeline sooner waits for the run. It needs one GPU and no
  /// host stage, takes mode `streams` for `graph`, and ignores `timeout` and `observe`. A kernel's fault shows on
  /// `stream`, and a stage's own error comes out of the next call. A stream that is being captured is refused.
  void enqueue(cuda_stream stream, std::span<const any_input> inputs, std::span<const any_output> outputs,
               const schedule& how = {}) const;

  // `pipeline` documents these five.
  [[nodiscard]] any_live start(result_callback on_result, const schedule& how = {}) const;
  [[nodiscard]] any_live start(const schedule& how = {}) const;
  [[nodiscard]] any_live start_on_device(cuda_stream stream, result_callback on_result, const schedule& how = {}) const;
  [[nodiscard]] any_service serve(const schedule& how = {}) const;
  template <class Parameter>
  void set(const Parameter& which, const typename Parameter::setting& value) const {
    detail::set_parameter(*state_, *constant_of(which), Parameter::as_bytes(value));
  }
  void set(const any_constant& which, std::span<const std::byte> value) const;

  /// Says that what has changed since a checkpoint was taken, in the definition or in the input, is harmless. Returns
  /// the checkpoint as this pipeline takes it, or throws `usage_error` if the stages keep state of other sizes.
  [[nodiscard]] std::vector<std::byte> accept_changes(std::span<const std::byte> checkpoint) const;

  /// What `run` would do with these arguments. It reads and allocates nothing.
  [[nodiscard]] explanation explain(std::span<const any_input> inputs, std::span<const any_output> outputs,
                                    const schedule& how = {}) const;
  /// What `start` would do.
  [[nodiscard]] explanation explain_start(const schedule& how = {}) const;
  /// What `serve` would do.
  [[nodiscard]] explanation explain_serve(const schedule& how = {}) const;

  /// Divides an input into ranges for separate processes, on frame boundaries. Some may be empty.
  /// Throws `usage_error`, naming the stage, if the pipeline is sequential.
  [[nodiscard]] std::vector<extent> split(std::uint64_t input_items, unsigned ranges) const;
  /// Runs one range of the whole inputs, after warming up on what precedes it. Outputs of fixed rate go to their
  /// place in the whole output, or in order to a sink without random access. The other outputs wait for `merge`.
  [[nodiscard]] partial run_range(extent range, std::span<const any_input> inputs, std::span<const any_output> outputs,
                                  const schedule& how = {}) const;
  /// Writes the records and summaries, given the bytes of each range's `partial` in the ranges' order.
  report merge(std::span<const std::vector<std::byte>> partials, std::span<const any_output> outputs,
               const schedule& how = {}) const;

  /// What each of its runs, live runs and services that exist now has done so far, the oldest first.
  [[nodiscard]] std::vector<report> reports() const;

  /// Frees the memory, streams and threads that are kept for the next run.
  void release() const;

 protected:
  any_pipeline(const std::vector<detail::wire>& inputs, const std::vector<detail::wire>& outputs);

 private:
  friend const std::shared_ptr<detail::pipeline_state>& definition_of(const any_pipeline& of) { return of.state_; }

  std::shared_ptr<detail::pipeline_state> state_;
};

}  // namespace sluice
