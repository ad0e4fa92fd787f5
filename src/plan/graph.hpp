#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "plan/clocks.hpp"

namespace sluice::detail {

/// A signal.
struct edge {
  port description;
  int producer = none;
  int clock = 0;
  std::size_t history = 0;  ///< The most items before a chunk that any reader needs, also because it trails the signal.
  std::size_t padding = 0;  ///< The most zeros that any reader needs after the stream's end.
  std::vector<int> readers;
};

/// A stage in its place.
struct vertex {
  struct use {
    int edge = none;
    int constant = none;
    element_type type = element_type::opaque;  ///< In which the stage sees a signal, whose own may be bytes.
  };

  /// How an error names it.
  [[nodiscard]] std::string title() const { return "stage '" + name + "'"; }

  std::shared_ptr<const stage> what;
  std::string name;  ///< Its stage's, made distinct. Fingerprints do not read it.
  std::vector<use> operands;
  std::vector<int> outputs;
  int in_clock = 0;
  int out_clock = 0;
};

/// A pipeline's definition, flattened and checked. Vertices are in an order that can run.
struct graph {
  std::vector<vertex> vertices;
  std::vector<edge> edges;
  clock_set clocks;
  std::vector<std::shared_ptr<const constant>> constants;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<port> output_ports;  ///< A reshaped output has other dimensions than its edge.

  std::uint64_t warm_up = 0;  ///< Input items that a range needs before its own.
  std::string sequential;     ///< The name of a stage that cannot be split, if there is one.
  /// If set, the stages need to see only so many items at each end of a long gap.
  std::optional<std::uint64_t> gap_margin;

  [[nodiscard]] const port& input(std::size_t index) const { return edges[inputs[index]].description; }
  [[nodiscard]] const port& output(std::size_t index) const { return output_ports[index]; }
  [[nodiscard]] int output_clock(std::size_t index) const { return edges[outputs[index]].clock; }
  /// The bytes of one item of all the inputs.
  [[nodiscard]] std::size_t input_item_bytes() const;
  /// How many items an output has had after so many of the input. Records cannot be known, and count as none.
  [[nodiscard]] std::uint64_t output_items(std::size_t index, std::uint64_t input_items, bool ended) const;
  [[nodiscard]] bool is_on_host(int stage) const {
    return stage != none && vertices[stage].what->runs_on != processor::device;
  }
  [[nodiscard]] bool is_read_on_host(int signal) const;
  /// The first stage for which `matches(stage)` holds, or null.
  template <class Matches>
  [[nodiscard]] const vertex* find(const Matches& matches) const {
    const auto found = std::ranges::find_if(vertices, [&](const vertex& at) { return matches(*at.what); });
    return found == vertices.end() ? nullptr : &*found;
  }
  [[nodiscard]] const vertex* find_host_stage() const;
  [[nodiscard]] const vertex* find_look_ahead() const;
  /// Whether unrelated pieces of input can share a chunk.
  [[nodiscard]] bool batchable() const;
  /// What stages that group drop at the end of a stream of this length, a line each.
  [[nodiscard]] std::vector<std::string> dropped_at_end(std::uint64_t input_items) const;
};

/// Adds ` #2`, ` #3` and so on to the names that have come before.
void number_repeats(const std::vector<std::string*>& names);

/// Throws `usage_error` for a definition that cannot run.
graph flatten(const std::vector<wire>& inputs, const std::vector<wire>& outputs);

/// Copies a graph's stages onto other inputs, and returns the copy's outputs.
std::vector<wire> instantiate(const graph& body, const std::vector<wire>& inputs);

/// Throws `usage_error`, with the stage's name, if the graph cannot be split into ranges.
void require_splittable(const graph& definition);

}  // namespace sluice::detail
