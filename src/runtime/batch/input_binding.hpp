#pragma once

#include "runtime/arguments.hpp"
#include "runtime/control/run_context.hpp"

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
  [[nodiscard]] std::string title(std::size_t input) const;

  /// Prepares for the plan's routes.
  void open(const execution_plan& plan);
  /// Lends, copies or starts to upload the job's part of all the other inputs. Any number of threads may call it.
  void load(run_context& run, slot& claimed) const;

 private:
  const graph& source_;
  std::vector<any_input> inputs_;  // A copy, since a thread that outlasts a timeout may still look at it.
  std::optional<std::uint64_t> items_;
  std::uint64_t spare_bytes_ = 0;
  std::vector<std::size_t> ordered_;
  std::vector<host_end> ends_;
};

}  // namespace sluice::detail
