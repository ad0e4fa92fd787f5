#pragma once

#include "plan/plan.hpp"

namespace sluice::detail {

inline region writing(region part) {
  part.writes = true;
  return part;
}

inline region covering(region part, coverage how) {
  part.covers = how;
  return part;
}

/// Whether a run could read an input and its history in the caller's array, which is in the device's memory.
bool can_read_history_in_place(const graph& source, const request& asked, bool on_cpu, std::size_t input);

/// Decides where each signal lives while a plan is lowered, and adds the copies that take it there.
class signal_places {
 public:
  /// Gives each input and output its route.
  signal_places(execution_plan& plan, const hardware& on);

  region new_buffer(home where, std::size_t bytes);
  operation& add_copy(std::string name, const region& from, const region& to);
  /// The most items of a clock in one job.
  [[nodiscard]] std::size_t capacity(int clock) const;
  /// Gives an operation a turn of its own, unless jobs are independent.
  void give_turn(operation& to);
  /// Lets an operation raise faults.
  void give_fault_flag(operation& to);

  /// Where a stage reads a signal, which it may trail.
  region read_by(const vertex& at, int signal);
  /// Where a stage writes a signal.
  region written_by(const vertex& at, int signal);
  /// Where a stage that works in place finds its first operand and leaves its output.
  region updated_by(const vertex& at);
  /// Writes `rule` around the stream in the buffers that a stage with an edge reads. Other stages share those, so the
  /// zeros must be put back after it.
  void write_edges_for(const vertex& at, sluice::edge rule);
  /// To be called once a device stage's operations have been added.
  void after_writing(int signal);
  /// Adds what takes the outputs to their ends, and what closes the job.
  void deliver_outputs();

  std::vector<region> record_extents;  ///< For each clock: where the device keeps its extent, if only it knows.

 private:
  struct whereabouts {
    region fresh;   ///< Where kernels reach the chunk's own items.
    region device;  ///< Where they reach them with their history.
    region host;    ///< Where the host reaches them.
  };

  [[nodiscard]] route route_of_input(std::size_t index) const;
  [[nodiscard]] route route_of_output(std::size_t index) const;
  void place_input(std::size_t index);
  /// How many whole frames a job can give the output's encoder, or 0.
  [[nodiscard]] std::size_t encoded_frames(std::size_t output) const;
  void add_encoder(std::size_t output);
  void add_decoder(std::size_t input, const region& decoded);
  void place_output(std::size_t index);
  region new_signal(int signal, home where, bool on_host);
  [[nodiscard]] bool on_host(const region& part) const { return plan_.buffers[part.buffer].on_host; }
  [[nodiscard]] bool touches_full_chunk(int signal) const;
  [[nodiscard]] bool has_long_history(int signal) const;
  [[nodiscard]] bool needs_own_buffer(int signal) const;
  [[nodiscard]] std::size_t window_bytes() const;
  [[nodiscard]] const std::string& name_of(int signal) const { return source_.edges[signal].description.name; }
  [[nodiscard]] region destination_of(int signal, bool from_host) const;
  region on_device(int signal);
  region on_host_side(int signal);
  operation& add_helper(stage code, int clock, std::vector<region> regions);
  void deliver(std::size_t output);
  void leave_on_device(std::size_t output);
  /// Brings the number of records to the host, and the records too if they fit `window`.
  void gather_records(int signal, const region& from, const region& window);

  execution_plan& plan_;
  const graph& source_;
  bool unified_;    // The host's memory is the device's.
  bool maps_host_;  // Kernels work on host memory where it lies.
  std::vector<whereabouts> places_;
  std::vector<region> input_regions_;
  std::vector<std::pair<int, int>> rewinds_;  // The signals with a long history, and their turns.
};

}  // namespace sluice::detail
