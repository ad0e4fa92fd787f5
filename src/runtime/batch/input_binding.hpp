#pragma once

#include "runtime/pipeline/arguments.hpp"
#include "runtime/run/run_context.hpp"
#include "sluice/runtime/stored_form.hpp"

namespace sluice::detail {

/// The inputs of a run over arrays and sources.
class input_binding {
 public:
  /// Checks the inputs against the graph and each other.
  input_binding(const graph& source, std::span<const any_input> inputs);

  /// The length, if any input knows its own.
  [[nodiscard]] std::optional<std::uint64_t> items() const noexcept { return items_; }
  /// What the sources with random access have after their last whole item.
  [[nodiscard]] std::uint64_t spare_bytes() const noexcept { return spare_bytes_; }
  [[nodiscard]] std::span<const any_input> arguments() const noexcept { return inputs_; }
  /// The sources without random access.
  [[nodiscard]] const std::vector<std::size_t>& ordered() const noexcept { return ordered_; }
  [[nodiscard]] std::vector<location> locations(const device_set& devices) const;
  /// The inputs that a device had better decode, for that chunk or for one that is still to be chosen.
  [[nodiscard]] std::map<std::size_t, frame_sizes> compressed(std::optional<std::size_t> chunk) const;
  [[nodiscard]] std::string title(std::size_t input) const;
  /// What the compressed sources have read since this was made, and so many items of the other inputs.
  [[nodiscard]] std::uint64_t stored_bytes(std::uint64_t items) const;
  [[nodiscard]] bool may_lose() const noexcept { return !lossy_.empty(); }
  /// Those of `items` that have a byte that the input's source has lost.
  [[nodiscard]] stretches losses_of(std::size_t input, extent items) const;
  /// The same for each input. The readers of the sources without random access have asked those already.
  [[nodiscard]] std::vector<stretches> losses(extent items, std::vector<stretches> of_ordered) const;

  /// Prepares for the plan's routes.
  void open(const execution_plan& plan);
  /// Lends, copies or starts to upload the job's part of all the other inputs. Any number of threads may call it.
  void load(run_context& run, slot& claimed) const;
  /// The same for one compressed input. If it is read in order, its reader calls this.
  void load_packet(run_context& run, slot& claimed, std::size_t input) const;
  /// A source that is read in order then forgets what came before those items.
  std::unique_ptr<const packet> pack(std::size_t input, extent items) const;

 private:
  const graph& source_;
  std::vector<any_input> inputs_;  // A copy, since a thread that outlasts a timeout may still look at it.
  std::optional<std::uint64_t> items_;
  std::uint64_t spare_bytes_ = 0;
  std::vector<std::size_t> ordered_;
  std::vector<host_end> ends_;
  struct stored_input {
    stored_form* form = nullptr;
    std::uint64_t origin = 0;  // Where the run starts in it.
  };
  std::map<std::size_t, stored_input> stored_;
  std::map<std::size_t, std::uint64_t> lossy_;  // The sources that may lose bytes, and where the run starts in each.
  std::uint64_t read_before_ = 0;
};

}  // namespace sluice::detail
