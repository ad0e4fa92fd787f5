#pragma once

#include "runtime/exec/delivered_results.hpp"
#include "runtime/run/run_context.hpp"
#include "sluice/runtime/any_service.hpp"

namespace sluice::detail {

/// One message of a producer, from its sending until its results are in its arrays.
struct message {
  /// Adds what one of its chunks gave for one output. Results in device memory have been written already.
  void store(const graph& source, std::size_t output, const any_chunk& result, const chunk_gaps* gaps);

  receipt outcome;
  std::vector<any_output> outputs;
  std::vector<std::uint8_t> on_device;  ///< For each output, if there is a stream.
  std::optional<cuda_stream> stream;
  bool ends_stream = false;
  bool is_awaited = false;  ///< Its sender waits for it at once.

  result_callback on_result;
  std::vector<std::vector<std::byte>> storage;  ///< A callback's results, so that a slow one holds no slot.
  std::optional<delivered_results> delivered;   ///< What the callback gets of them.

  std::uint64_t items = 0;
  double born = 0;
  std::exception_ptr overflow;  ///< Its arrays were too short, which concerns nobody else.
  std::atomic<bool> complete = false;
};

/// Checks a message's arrays, for a lane whose next item is at `position`, and fills in `items` and `on_device`.
/// `found` gets where each input lies. Throws `usage_error`.
void check_message(run_context& run, message& sent, std::span<const any_input> inputs, std::uint64_t position,
                   std::vector<address>& found);

/// Whether results could overwrite input that has not been sent yet.
bool overwrites_input(const message& sent, std::span<const any_input> inputs);

}  // namespace sluice::detail
