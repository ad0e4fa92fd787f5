#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sluice::detail {

/// A set of indices below a fixed bound.
class index_set {
 public:
  explicit index_set(std::size_t bound = 0) : words_((bound + 63) / 64) {}

  [[nodiscard]] bool contains(std::size_t index) const { return (words_[index / 64] >> (index % 64) & 1U) != 0; }
  void insert(std::size_t index) { words_[index / 64] |= std::uint64_t{1} << (index % 64); }
  void insert(const index_set& other) {
    for (std::size_t word = 0; word < words_.size(); ++word) words_[word] |= other.words_[word];
  }

 private:
  std::vector<std::uint64_t> words_;
};

}  // namespace sluice::detail
