#pragma once

#include <vector>

#include "plan/gaps.hpp"
#include "sluice/runtime/arguments.hpp"

namespace sluice::detail {

/// What a callback gets of results around gaps: the stretches of consecutive items whose positions were not lost. Each
/// call has the next stretch of every output, or an empty one.
class delivered_results {
 public:
  explicit delivered_results(const graph& source) : source_(&source), outputs_(source.outputs.size()) {}

  /// An output's results must be added in order, and each lie right after the one before. `gaps` may be null.
  void add(std::size_t output, const any_chunk& result, const chunk_gaps* gaps);

  [[nodiscard]] std::uint64_t items(std::size_t output) const;
  [[nodiscard]] std::size_t calls() const;
  /// One output's share in a call, if its first result lies at `data`.
  [[nodiscard]] any_chunk in_call(std::size_t call, std::size_t output, const std::byte* data) const;

 private:
  struct stretch {
    extent items;
    std::size_t offset_bytes;
  };
  struct kept {
    std::vector<stretch> stretches;
    std::size_t bytes = 0;
    std::uint64_t end = 0;
  };

  const graph* source_;
  std::vector<kept> outputs_;
};

}  // namespace sluice::detail
