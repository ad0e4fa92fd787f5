#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sluice/plan/stage.hpp"

namespace sluice::detail {

/// Stands for "none" among indices.
inline constexpr int none = -1;

/// Signals of one clock always have the same positions. Clock 0 is the input's; a parent comes before its children.
struct signal_clock {
  int parent = none;
  sluice::rate rate;
  sluice::yield yield = yield::fixed;
  record_bound most_records;
};

struct edge {
  port description;
  int producer = none;
  int clock = 0;
  std::size_t history = 0;  ///< The most that any reader needs.
  std::vector<int> readers;
};

struct vertex {
  struct use {
    int edge = none;
    int constant = none;
  };

  std::shared_ptr<const stage> what;
  std::vector<use> operands;
  std::vector<int> outputs;
  int in_clock = 0;
  int out_clock = 0;
};

/// A pipeline's definition, flattened and checked. Vertices are in an order that can run.
struct graph {
  std::vector<vertex> vertices;
  std::vector<edge> edges;
  std::vector<signal_clock> clocks;
  std::vector<std::shared_ptr<const constant>> constants;
  std::vector<int> inputs;
  std::vector<int> outputs;

  std::uint64_t warm_up = 0;  ///< Input items that a range needs before its own.
  std::string sequential;     ///< The name of a stage that cannot be split, if there is one.

  [[nodiscard]] const port& input(std::size_t index) const { return edges[inputs[index]].description; }
  [[nodiscard]] const port& output(std::size_t index) const { return edges[outputs[index]].description; }
  /// The stage that writes an output, or null for an input that passes through.
  [[nodiscard]] const stage* producer_of_output(std::size_t index) const;
  /// How many items a clock of fixed rate has after `input_items`.
  [[nodiscard]] std::uint64_t count(int clock, std::uint64_t input_items) const;
  /// The most items of a clock in a chunk of `input_items`.
  [[nodiscard]] std::size_t capacity(int clock, std::size_t input_items) const;
  /// Whether anything is carried from one chunk to the next.
  [[nodiscard]] bool remembers() const;
  /// Whether unrelated pieces of input can share a chunk.
  [[nodiscard]] bool batchable() const;
};

/// Throws `usage_error` for a definition that cannot run.
graph flatten(const std::vector<wire>& inputs, const std::vector<wire>& outputs);

/// Copies a graph's stages onto other inputs, and returns the copy's outputs.
std::vector<wire> instantiate(const graph& body, const std::vector<wire>& inputs);

/// Throws `usage_error`, with the stage's name, if the graph cannot be split into ranges.
void require_splittable(const graph& definition);

}  // namespace sluice::detail
