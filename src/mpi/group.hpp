#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace sluice::mpi::detail {

/// A private copy of a communicator, so that no message meets one of the caller's.
/// All members but `rank`, `size`, `leads` and `pass` are collective, and sleep while they wait for slower ranks.
class group {
 public:
  explicit group(MPI_Comm ranks);
  group(const group&) = delete;
  group& operator=(const group&) = delete;
  ~group();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool leads() const { return rank_ == 0; }
  [[nodiscard]] int rank_on_node() const;

  /// Replaces each value by its sum over the ranks.
  void add_up(std::span<std::uint64_t> values) const;
  /// Each rank's value, in order.
  [[nodiscard]] std::vector<std::uint64_t> collect(std::uint64_t value) const;
  void broadcast(std::string& text, int from) const;
  /// Copies `bytes`, of any length, from rank `from` to rank 0. Those two call it, with equal lengths.
  void pass(std::span<std::byte> bytes, int from) const;
  /// On rank 0, every rank's bytes in order.
  [[nodiscard]] std::vector<std::vector<std::byte>> gather(std::vector<std::byte> own) const;

  /// Returns if no rank has a failure, and otherwise throws the same one on all.
  void agree(const std::exception_ptr& failure) const;
  void together(const std::function<void()>& step) const;

 private:
  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace sluice::mpi::detail
