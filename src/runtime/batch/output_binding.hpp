#pragma once

#include "runtime/batch/input_binding.hpp"
#include "runtime/batch/output_target.hpp"

namespace sluice::detail {

/// The outputs of a run into arrays and sinks.
class output_binding {
 public:
  /// Which outputs a run writes. A range keeps the others for the merge.
  enum class scope : std::uint8_t { all, fixed_rate, the_others };

  /// Checks the outputs against the graph and the input's length. `merges` says that ranges end apart.
  output_binding(const graph& source, std::span<const any_output> outputs, std::optional<std::uint64_t> input_items,
                 scope writes, bool merges);

  /// Whether an output is also an input. Throws `usage_error` for any overlap that would not work.
  [[nodiscard]] bool overwrites(std::span<const any_input> inputs) const;
  [[nodiscard]] std::vector<location> locations(const device_set& devices) const;
  /// The outputs whose sinks take what the device has compressed.
  [[nodiscard]] std::map<std::size_t, frame_encoder> encoded() const;

  /// Sizes the vectors. A run that resumes has had so many items of each output.
  void open(const execution_plan& plan, std::span<const std::uint64_t> items_so_far);
  /// Gives the slot the job's place in each array that the device writes itself.
  void lend(const execution_plan& plan, slot& claimed) const;
  /// Writes, or starts to fetch, the results of a job that has ended. Any number of threads may call it.
  void unload(run_context& run, slot& ended);
  /// Whether that leaves anything for `write_in_order`.
  [[nodiscard]] bool needs_order(const execution_plan& plan, const slot& finished) const;
  /// One thread at a time calls it, in the jobs' order.
  void write_in_order(run_context& run, slot& delivered);
  void append(std::size_t output, any_chunk more, const std::stop_token& stop);
  /// Gives the vectors their final lengths, however the run ended.
  void close();

  /// Null for an array.
  [[nodiscard]] sink* sink_of(std::size_t output) const { return bound_[output]->given().endpoint; }
  /// Tells the sinks of a checkpoint after so many items of each output, and returns what they want kept in it.
  [[nodiscard]] std::vector<std::vector<std::byte>> keep_sinks(std::span<const std::uint64_t> items,
                                                               std::uint64_t position) const;
  void resume_sinks(std::span<const std::uint64_t> items, std::vector<std::vector<std::byte>> kept) const;

  /// The records that a range kept for the merge.
  [[nodiscard]] const std::vector<std::byte>& kept(std::size_t output) const { return bound_[output]->kept; }

 private:
  struct bound_output : output_target {
    using output_target::output_target;

    bool in_scope = true;
    bool placed = false;  ///< Each result's place is known without those before it.
    host_end end;
    std::vector<std::byte> kept;
  };

  [[nodiscard]] std::string title(std::size_t output) const;
  [[nodiscard]] std::uint64_t offset_of(const slot& ended, std::size_t output) const;
  void place(run_context& run, slot& ended, std::size_t output);

  const graph& source_;
  bool merges_;
  std::vector<std::unique_ptr<bound_output>> bound_;
};

}  // namespace sluice::detail
